//! Gitea, and Forgejo, which has the same API.

mod conversation;

use anyhow::Result;
use relay_http::{Method, Url};
use serde_json::{Value, json};

use crate::backend::{Backend, MergeRequest, Query, TokenPlaces};
use crate::methods::switched_on;
use crate::{
    Check, Forge, Issue, IssueEvent, MergeMethod, Pull, ReviewComment, Rules, items, text,
};

/// How the title of a draft begins, in lower case. Older servers have no `draft` field.
const DRAFT_PREFIXES: [&str; 2] = ["wip:", "[wip]"];
/// Each way to merge, best first, with the repository's setting that allows it.
const MERGE_SWITCHES: [(MergeMethod, &str); 4] = [
    (MergeMethod::Squash, "allow_squash_merge"),
    (MergeMethod::Merge, "allow_merge_commits"),
    (MergeMethod::Rebase, "allow_rebase"),
    (MergeMethod::RebaseMerge, "allow_rebase_explicit"),
];

pub(crate) struct Gitea;

impl Backend for Gitea {
    fn name(&self) -> &'static str {
        "Gitea"
    }

    fn recognizes(&self, host: &str) -> bool {
        host.split('.').any(|label| ["gitea", "forgejo", "codeberg"].contains(&label))
    }

    fn default_api(&self, _host: &str, site: &Url) -> String {
        format!("{site}api/v1")
    }

    fn token_places(&self, _api_host: &str) -> TokenPlaces {
        TokenPlaces { variables: ["GITEA_TOKEN", "FORGEJO_TOKEN"], gh_host: None }
    }

    fn token_advice(&self) -> &'static str {
        "use a token with the scopes `write:repository` and `write:issue`"
    }

    fn page_size(&self) -> (&'static str, &'static str) {
        ("limit", "50")
    }

    /// Gitea cannot filter by the branch that a pull request comes from.
    fn open_pulls_query(&self, _owner: &str, _branch: &str) -> Query {
        vec![("state", "open".into())]
    }

    fn closed_pulls_query(&self, _owner: &str, _branch: &str, base: &str) -> Query {
        vec![
            ("state", "closed".into()),
            ("base_branch", base.into()),
            ("sort", "recentupdate".into()),
        ]
    }

    /// Once the branch is deleted, Gitea keeps its name only in the label.
    fn head_branch(&self, pull: &Value) -> String {
        text(&pull["head"]["label"])
    }

    fn is_draft(&self, pull: &Value) -> bool {
        let title = text(&pull["title"]).to_lowercase();
        pull["draft"] == true || DRAFT_PREFIXES.iter().any(|prefix| title.starts_with(prefix))
    }

    /// Gitea shows permissions only to administrators. Its assignees are the people who may write.
    fn is_likely_writer(&self, forge: &Forge, login: &str) -> Result<bool> {
        let api = forge.api()?;
        let url = forge.url(&["assignees"], &[]);
        let answer = api.read(&url)?;
        if !answer.ok() {
            return Ok(true);
        }
        let assignees = api.json(&url, &answer)?;
        Ok(assignees.as_array().is_none_or(|users| users.iter().any(|user| user["login"] == login)))
    }

    fn checks(&self, forge: &Forge, commit: &str) -> Result<Vec<Check>> {
        forge.statuses(commit)
    }

    /// Gitea Actions names a status `workflow / job (event)`.
    fn job_of(&self, forge: &Forge, commit: &str, check: &Check) -> Result<Option<u64>> {
        if !check.url.contains("/actions/runs/") {
            return Ok(None);
        }
        let url = forge.list_url(&["actions", "jobs"], &[("status", "failure")]);
        let failed = forge.api()?.find(&url)?.unwrap_or_default();
        let is_this_check = |job: &&Value| {
            job["head_sha"] == commit
                && check.name.contains(&format!(" / {} (", text(&job["name"])))
        };
        Ok(items(&failed["jobs"]).filter(is_this_check).filter_map(|job| job["id"].as_u64()).max())
    }

    fn has_actions_off(&self, forge: &Forge) -> Result<bool> {
        Ok(forge.repository()?["has_actions"] == false)
    }

    fn rules(&self, forge: &Forge, branch: &str) -> Result<Rules> {
        let branch = forge.branch(branch)?;
        let mut rules = Rules {
            protected: branch["protected"] == true && branch["user_can_push"] != true,
            approvals: branch["required_approvals"].as_u64() > Some(0),
            ..Rules::default()
        };
        if branch["enable_status_check"] == true {
            rules.required.extend(items(&branch["status_check_contexts"]).map(text));
        }
        Ok(rules)
    }

    fn requires_signatures(&self, forge: &Forge, branch: &str) -> Result<bool> {
        let name = text(&forge.branch(branch)?["effective_branch_protection_name"]);
        if name.is_empty() {
            return Ok(false);
        }
        let protection = forge.api()?.find(&forge.url(&["branch_protections", &name], &[]))?;
        Ok(protection.is_some_and(|protection| protection["require_signed_commits"] == true))
    }

    fn has_signing_key(&self, forge: &Forge) -> Result<bool> {
        for file in ["signing-key.gpg", "signing-key.pub"] {
            let answer = forge.api()?.read(&forge.url(&[file], &[]))?;
            if answer.ok() && !answer.text.trim().is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn merge_method(&self, forge: &Forge, _branch: &str) -> Result<MergeMethod> {
        Ok(MergeMethod::best_of(&switched_on(&MERGE_SWITCHES, &forge.repository()?)))
    }

    /// Gitea ignores GitHub's `sha`, and would merge whatever the head is.
    fn merge_request(&self, merge: &MergeRequest) -> (Method, Value) {
        let body = json!({
            "head_commit_id": merge.head,
            "Do": merge.method,
            "MergeTitleField": merge.title,
            "MergeMessageField": merge.body,
        });
        (Method::POST, body)
    }

    fn pulls_folder(&self) -> &'static str {
        "pulls"
    }

    fn review_comments(&self, forge: &Forge, pull: u64) -> Result<Vec<ReviewComment>> {
        conversation::review_comments(forge, pull)
    }

    fn issue_events(&self, forge: &Forge, issue: &Issue) -> Result<Vec<IssueEvent>> {
        conversation::issue_events(forge, issue)
    }

    fn attach_picture(
        &self,
        forge: &Forge,
        pull: u64,
        name: &str,
        png: &[u8],
    ) -> Result<Option<String>> {
        conversation::attach_picture(forge, pull, name, png).map(Some)
    }

    fn merge_command(&self, forge: &Forge, pull: &Pull, method: MergeMethod) -> String {
        format!("tea pulls merge --repo {} --style {} {}", forge.repo(), method.name(), pull.number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::github::Github;

    #[test]
    fn a_title_makes_a_draft_only_on_gitea() {
        let titled = json!({"title": "[WIP] Add it"});
        assert!(Gitea.is_draft(&titled));
        assert!(!Github.is_draft(&titled));
        assert!(!Gitea.is_draft(&json!({"title": "Wipe the cache"})));
    }

    #[test]
    fn a_rebase_with_a_merge_commit_is_the_last_resort() {
        let repository = json!({"allow_squash_merge": false, "allow_merge_commits": false, "allow_rebase": false});
        assert_eq!(switched_on(&MERGE_SWITCHES, &repository), [MergeMethod::RebaseMerge]);
    }
}
