//! What protects a branch, as far as a user who is no administrator can see.

use anyhow::Result;
use serde_json::Value;

use crate::Forge;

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
    /// What protects a branch. One that does not exist has no rules.
    pub fn rules(&self, branch: &str) -> Result<Rules> {
        self.backend().rules(self, branch)
    }

    /// Whether the branch takes only signed commits. Gitea shows that to administrators alone.
    pub fn requires_signatures(&self, branch: &str) -> Result<bool> {
        self.backend().requires_signatures(self, branch)
    }

    /// Whether a Gitea server has a key with which to sign the merges that it makes. GitHub always
    /// has.
    pub fn has_signing_key(&self) -> Result<bool> {
        self.backend().has_signing_key(self)
    }

    /// The commit at the tip of a branch, if there is such a branch.
    pub fn tip(&self, branch: &str) -> Result<Option<String>> {
        let commit = &self.branch(branch)?["commit"];
        Ok(commit["sha"].as_str().or(commit["id"].as_str()).map(str::to_owned))
    }

    /// Whether the repository is known to have Actions turned off. GitHub shows that to
    /// administrators alone.
    pub fn has_actions_off(&self) -> Result<bool> {
        self.backend().has_actions_off(self)
    }

    /// All that the forge shows of a branch. Null if there is no such branch.
    pub(crate) fn branch(&self, branch: &str) -> Result<Value> {
        let path: Vec<&str> = ["branches"].into_iter().chain(branch.split('/')).collect();
        Ok(self.api()?.find(&self.url(&path, &[]))?.unwrap_or_default())
    }

    /// Whether the token's user may push, and so open and merge pull requests.
    pub fn may_write(&self) -> Result<bool> {
        Ok(self.repository()?["permissions"]["push"] != false)
    }

    /// Whether this user may write to the repository. A deleted one has no login.
    pub fn is_writer(&self, login: &str) -> Result<bool> {
        if login.is_empty() {
            return Ok(false);
        }
        let answer = self
            .api()?
            .find(&self.url(&["collaborators", login, "permission"], &[]))?
            .unwrap_or_default();
        Ok(matches!(answer["permission"].as_str(), Some("owner" | "admin" | "write")))
    }
}
