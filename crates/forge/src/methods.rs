//! Which ways of merging a repository and its rules allow.

use anyhow::Result;
use serde_json::Value;

use crate::{Forge, Kind};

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
}

impl Forge {
    /// The way in which Relay, or the merge queue, merges into `branch`.
    pub fn merge_method(&self, branch: &str) -> Result<MergeMethod> {
        let ruleset = self.ruleset(branch)?;
        if let Some(queue) = ruleset.iter().find(|rule| rule["type"] == "merge_queue") {
            return Ok(match queue["parameters"]["merge_method"].as_str() {
                Some("MERGE") => MergeMethod::Merge,
                Some("REBASE") => MergeMethod::Rebase,
                _ => MergeMethod::Squash,
            });
        }
        let repository = self.api()?.get(&self.url(&[], &[]))?;
        let mut allowed = allowed(self.kind(), &repository, &ruleset);
        if allowed == [MergeMethod::Merge, MergeMethod::Rebase]
            && self.classic_rule(branch)?["requiresLinearHistory"] == true
        {
            allowed.remove(0);
        }
        // With none allowed, the forge's refusal tells the owner so.
        Ok(allowed.first().copied().unwrap_or(MergeMethod::Squash))
    }
}

/// The methods that may be used, best first.
fn allowed(kind: Kind, repository: &Value, ruleset: &[Value]) -> Vec<MergeMethod> {
    let switches: &[(MergeMethod, &str)] = match kind {
        Kind::Github => &[
            (MergeMethod::Squash, "allow_squash_merge"),
            (MergeMethod::Merge, "allow_merge_commit"),
            (MergeMethod::Rebase, "allow_rebase_merge"),
        ],
        Kind::Gitea => &[
            (MergeMethod::Squash, "allow_squash_merge"),
            (MergeMethod::Merge, "allow_merge_commits"),
            (MergeMethod::Rebase, "allow_rebase"),
            (MergeMethod::RebaseMerge, "allow_rebase_explicit"),
        ],
    };
    let switched_on = switches
        .iter()
        .filter(|(_, switch)| repository[switch] != false)
        .map(|(method, _)| *method);
    switched_on.filter(|method| !ruleset.iter().any(|rule| forbids(rule, *method))).collect()
}

fn forbids(rule: &Value, method: MergeMethod) -> bool {
    if rule["type"] == "required_linear_history" {
        return method == MergeMethod::Merge;
    }
    let listed = rule["parameters"]["allowed_merge_methods"].as_array();
    listed.is_some_and(|names| !names.contains(&method.name().into()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::MergeMethod::{Merge, Rebase, RebaseMerge, Squash};
    use super::*;

    #[test]
    fn a_method_must_be_allowed_by_the_repository_and_by_every_rule() {
        let no_squash = json!({"allow_squash_merge": false});
        let linear = json!({"type": "required_linear_history"});
        let only_rebase =
            json!({"type": "pull_request", "parameters": {"allowed_merge_methods": ["rebase"]}});
        assert_eq!(allowed(Kind::Github, &json!({}), &[]), [Squash, Merge, Rebase]);
        assert_eq!(allowed(Kind::Github, &no_squash, &[]), [Merge, Rebase]);
        assert_eq!(allowed(Kind::Github, &no_squash, &[linear]), [Rebase]);
        assert_eq!(allowed(Kind::Github, &json!({}), &[only_rebase]), [Rebase]);
        let gitea = json!({"allow_squash_merge": false, "allow_merge_commits": false, "allow_rebase": false});
        assert_eq!(allowed(Kind::Gitea, &gitea, &[]), [RebaseMerge]);
    }
}
