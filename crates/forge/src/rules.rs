//! What protects a branch, as far as a user who is no administrator can see.

use anyhow::Result;
use serde_json::Value;

use crate::{Forge, Kind, text};

/// The rules of one branch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rules {
    /// A push to it may be refused.
    pub protected: bool,
    /// The checks that a merge needs. On Gitea each is a glob.
    pub required: Vec<String>,
    /// A person must approve each pull request.
    pub approvals: bool,
    pub queue: bool,
    pub no_squash: bool,
}

impl Forge {
    /// A branch that does not exist has none.
    pub fn rules(&self, branch: &str) -> Result<Rules> {
        let path = |start: &[&'static str]| -> Vec<&str> { start.iter().copied().chain(branch.split('/')).collect() };
        let shown = self.api()?.find(&self.url(&path(&["branches"]), &[]))?.unwrap_or_default();
        let texts = |list: &Value| list.as_array().into_iter().flatten().map(text).collect::<Vec<_>>();
        if self.kind() == Kind::Gitea {
            let checked = shown["enable_status_check"] == true;
            return Ok(Rules {
                protected: shown["protected"] == true && shown["user_can_push"] != true,
                required: if checked { texts(&shown["status_check_contexts"]) } else { Vec::new() },
                approvals: shown["required_approvals"].as_u64() > Some(0),
                ..Rules::default()
            });
        }
        let classic = &shown["protection"]["required_status_checks"];
        let required = if classic["enforcement_level"] == "off" { Vec::new() } else { texts(&classic["contexts"]) };
        let mut rules = Rules { protected: shown["protected"] == true, required, ..Rules::default() };
        // A private repository on the free plan has no rulesets, and answers 403; an old server answers 404.
        let url = self.list_url(&path(&["rules", "branches"]), &[]);
        if matches!(self.api()?.read(&url)?.status, 403 | 404) {
            return Ok(rules);
        }
        for rule in self.api()?.list(&url, "", &|_| false)? {
            let (kind, details) = (text(&rule["type"]), &rule["parameters"]);
            rules.protected |=
                ["pull_request", "required_status_checks", "merge_queue", "update"].contains(&kind.as_str());
            rules.queue |= kind == "merge_queue";
            rules.approvals |= details["required_approving_review_count"].as_u64() > Some(0);
            rules.no_squash |=
                details["allowed_merge_methods"].as_array().is_some_and(|all| !all.contains(&"squash".into()));
            let checks = details["required_status_checks"].as_array().into_iter().flatten();
            rules.required.extend(checks.map(|check| text(&check["context"])));
        }
        Ok(rules)
    }

    /// Whether the token's user may push, and so open and merge pull requests.
    pub fn may_write(&self) -> Result<bool> {
        Ok(self.api()?.get(&self.url(&[], &[]))?["permissions"]["push"] != false)
    }
}
