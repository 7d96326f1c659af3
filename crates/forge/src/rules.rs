//! What protects a branch, as far as a user who is no administrator can see.

use anyhow::{Result, bail};
use serde_json::{Value, json};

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

/// The rules of a ruleset that can refuse an ordinary push. Those against force pushes and deletion
/// cannot.
const AGAINST_PUSHES: [&str; 7] = [
    "pull_request",
    "required_status_checks",
    "required_deployments",
    "merge_queue",
    "update",
    "workflows",
    "code_scanning",
];
const CLASSIC_RULE: &str = "query($owner: String!, $name: String!, $ref: String!) {
  repository(owner: $owner, name: $name) { ref(qualifiedName: $ref) {
    refUpdateRule { requiresSignatures requiresLinearHistory }
  } }
}";

impl Forge {
    /// A branch that does not exist has none.
    pub fn rules(&self, branch: &str) -> Result<Rules> {
        let shown = self.branch(branch)?;
        let texts =
            |list: &Value| list.as_array().into_iter().flatten().map(text).collect::<Vec<_>>();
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
        let required = if classic["enforcement_level"] == "off" {
            Vec::new()
        } else {
            texts(&classic["contexts"])
        };
        // `protected` is true under any ruleset too. Only classic protection sets
        // `protection.enabled`.
        let protected = shown["protected"] == true && shown["protection"]["enabled"] != false;
        let mut rules = Rules { protected, required, ..Rules::default() };
        for rule in self.ruleset(branch)? {
            let kind = text(&rule["type"]);
            let details = &rule["parameters"];
            rules.protected |= AGAINST_PUSHES.contains(&kind.as_str());
            rules.queue |= kind == "merge_queue";
            rules.approvals |= details["required_approving_review_count"].as_u64() > Some(0);
            rules.no_squash |= details["allowed_merge_methods"]
                .as_array()
                .is_some_and(|all| !all.contains(&"squash".into()));
            let checks = details["required_status_checks"].as_array().into_iter().flatten();
            rules.required.extend(checks.map(|check| text(&check["context"])));
        }
        Ok(rules)
    }

    /// Whether the branch takes only signed commits. Gitea shows that to administrators alone.
    pub fn requires_signatures(&self, branch: &str) -> Result<bool> {
        if self.kind() == Kind::Github {
            let by_ruleset =
                self.ruleset(branch)?.iter().any(|rule| rule["type"] == "required_signatures");
            return Ok(by_ruleset || self.classic_rule(branch)?["requiresSignatures"] == true);
        }
        let name = text(&self.branch(branch)?["effective_branch_protection_name"]);
        if name.is_empty() {
            return Ok(false);
        }
        let protection = self.api()?.find(&self.url(&["branch_protections", &name], &[]))?;
        Ok(protection.is_some_and(|protection| protection["require_signed_commits"] == true))
    }

    /// Whether a Gitea server has a key with which to sign the merges that it makes. GitHub always
    /// has.
    pub fn has_signing_key(&self) -> Result<bool> {
        if self.kind() == Kind::Github {
            return Ok(true);
        }
        for file in ["signing-key.gpg", "signing-key.pub"] {
            let answer = self.api()?.read(&self.url(&[file], &[]))?;
            if answer.ok() && !answer.text.trim().is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The commit at the tip of a branch, if there is such a branch.
    pub fn tip(&self, branch: &str) -> Result<Option<String>> {
        let commit = &self.branch(branch)?["commit"];
        Ok(commit["sha"].as_str().or(commit["id"].as_str()).map(str::to_owned))
    }

    /// Whether the repository is known to have Actions turned off. GitHub shows that to
    /// administrators alone.
    pub fn has_actions_off(&self) -> Result<bool> {
        let api = self.api()?;
        if self.kind() == Kind::Gitea {
            return Ok(api.get(&self.url(&[], &[]))?["has_actions"] == false);
        }
        let url = self.url(&["actions", "permissions"], &[]);
        let answer = api.read(&url)?;
        Ok(answer.ok() && api.json(&url, &answer)?["enabled"] == false)
    }

    /// Null if there is no such branch.
    fn branch(&self, branch: &str) -> Result<Value> {
        let path: Vec<&str> = ["branches"].into_iter().chain(branch.split('/')).collect();
        Ok(self.api()?.find(&self.url(&path, &[]))?.unwrap_or_default())
    }

    /// The rules that GitHub's rulesets put on a branch.
    pub(crate) fn ruleset(&self, branch: &str) -> Result<Vec<Value>> {
        if self.kind() == Kind::Gitea {
            return Ok(Vec::new());
        }
        let path: Vec<&str> = ["rules", "branches"].into_iter().chain(branch.split('/')).collect();
        let url = self.list_url(&path, &[]);
        // A private repository on the free plan has no rulesets, and answers 403; an old server
        // answers 404.
        if matches!(self.api()?.read(&url)?.status, 403 | 404) {
            return Ok(Vec::new());
        }
        self.api()?.list(&url, "", &|_| false)
    }

    /// What only GraphQL shows of GitHub's classic protection to a user who is no administrator.
    /// Null if there is none.
    pub(crate) fn classic_rule(&self, branch: &str) -> Result<Value> {
        if self.kind() == Kind::Gitea || self.branch(branch)?["protected"] != true {
            return Ok(Value::Null);
        }
        let location = &self.0.location;
        let variables = json!({"owner": location.owner, "name": location.name, "ref": format!("refs/heads/{branch}")});
        match self.graphql(CLASSIC_RULE, &variables)? {
            Ok(data) => Ok(data["repository"]["ref"]["refUpdateRule"].clone()),
            Err(why) => bail!(
                "GitHub does not show what protects {branch} ({why}); check the token's rights"
            ),
        }
    }

    /// Whether the token's user may push, and so open and merge pull requests.
    pub fn may_write(&self) -> Result<bool> {
        Ok(self.api()?.get(&self.url(&[], &[]))?["permissions"]["push"] != false)
    }
}
