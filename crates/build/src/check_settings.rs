//! The settings that `relay check` goes by inside a build.
//!
//! It cannot read relay.yaml there, which may be untracked or name secrets that the agent lacks.

use std::time::Duration;

use anyhow::Result;
use relay_config::{excerpt, overlay};
use relay_project::Project;
use serde_json::json;

/// These are passed on as the owner wrote them.
const AS_WRITTEN: [&str; 9] = [
    "setup",
    "test",
    "test_reruns",
    "proof",
    "scope.tests",
    "review.allow",
    "review.reset",
    "review.stamp",
    "review.serve",
];

/// The text of a settings file for the agent's worktree, which has no remote.
pub(crate) fn text(project: &Project) -> Result<String> {
    let config = &project.config;
    let review = &config.review;
    let millis = |time: Duration| format!("{}ms", time.as_millis());
    let schemes: Vec<_> = review.schemes.iter().map(|scheme| format!("{scheme:?}")).collect();
    let filled_in = json!({
        "remote": "none",
        "base": "main",
        "sign": "never",
        "copy": config.copy,
        "setup_timeout": millis(config.setup_timeout),
        "test_timeout": millis(config.test_timeout),
        "test_report": config.proof.test_report,
        "review": {
            "schemes": schemes,
            "pages": review.pages,
            "webdriver": review.webdriver,
            "browser": review.browser,
            "driver": review.driver,
            "patience": millis(review.patience),
            "serve_timeout": millis(review.serve_timeout),
        },
    });
    Ok(overlay(&excerpt(&project.settings, &AS_WRITTEN)?, filled_in)?)
}
