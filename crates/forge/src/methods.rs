//! Which ways of merging a repository and its rules allow.

use anyhow::Result;
use serde_json::Value;

use crate::Forge;

/// A way to merge a pull request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MergeMethod {
    Squash,
    Merge,
    /// Replays the commits with their own messages, and drops whatever a merge commit among them
    /// holds.
    Rebase,
    /// Gitea's rebase that ends with a merge commit.
    RebaseMerge,
}

impl MergeMethod {
    /// Its name in the API, and in `gh` and `tea`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Squash => "squash",
            Self::Merge => "merge",
            Self::Rebase => "rebase",
            Self::RebaseMerge => "rebase-merge",
        }
    }

    /// The first of `allowed`. With none, Relay tries a squash, so that the forge's refusal tells
    /// the owner what is wrong.
    pub(crate) fn best_of(allowed: &[Self]) -> Self {
        allowed.first().copied().unwrap_or(Self::Squash)
    }
}

impl Forge {
    /// The way in which Relay, or the merge queue, merges into `branch`.
    pub fn merge_method(&self, branch: &str) -> Result<MergeMethod> {
        self.backend().merge_method(self, branch)
    }
}

/// The methods whose setting the repository has not turned off.
pub(crate) fn switched_on(
    switches: &[(MergeMethod, &str)],
    repository: &Value,
) -> Vec<MergeMethod> {
    let on = switches.iter().filter(|(_, setting)| repository[setting] != false);
    on.map(|(method, _)| *method).collect()
}
