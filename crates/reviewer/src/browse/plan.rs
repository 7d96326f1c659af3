//! What the browser is told to do.

use std::collections::HashMap;
use std::path::Path;

use relay_browser::{Check, Options, Plan, SignIn};
use relay_checks::Step;
use relay_config::Config;
use relay_git::Git;

use crate::preview::Deployed;

/// The largest file that an `upload` step can send.
const LARGEST_UPLOAD: usize = 10 << 20;

pub(super) fn plan(
    config: &Config,
    candidate: &Deployed,
    control: Option<&Deployed>,
    checks: &[Check],
    evidence: &Path,
    visitor: &SignIn,
) -> Plan {
    Plan {
        candidate: candidate.url.clone(),
        control: control.map(|site| site.url.clone()),
        pages: config.review.pages.clone(),
        checks: checks.to_vec(),
        evidence: evidence.into(),
        schemes: config.review.schemes.clone(),
        sign_ins: [Some(candidate), control]
            .map(|side| visitor.clone().with_cookies(side.map_or(&[], |side| &side.cookies))),
    }
}

/// `read` gives the files that `upload` steps name.
pub(super) fn options(
    config: &Config,
    checks: &[Check],
    read: &dyn Fn(&str) -> Option<Vec<u8>>,
) -> Options {
    let mut uploads = HashMap::new();
    for step in checks.iter().flat_map(|check| &check.steps) {
        if let Step::Upload { file, text: None, .. } = step {
            let content = read(file).filter(|bytes| bytes.len() <= LARGEST_UPLOAD);
            uploads.extend(content.map(|bytes| (file.clone(), bytes)));
        }
    }
    let mut options = Options::default();
    options.allow.clone_from(&config.proof.browser.allow);
    options.uploads = uploads;
    options
}

/// A file that cannot be read fails its step, which says so.
pub(super) fn upload(git: &Git, tree: &str, path: &str) -> Option<Vec<u8>> {
    git.file(tree, path).ok()?
}
