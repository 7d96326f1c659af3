//! GitHub, hosted or as Enterprise Server.

pub(crate) mod board;
mod checks;
mod conversation;
mod queue;
mod rules;

use std::time::Duration;

use anyhow::Result;
use relay_http::{Api, Method, Url};
use serde_json::{Value, json};

use crate::backend::{Backend, MergeQueue, MergeRequest, Query, TokenPlaces};
use crate::{Check, Forge, Issue, IssueEvent, MergeMethod, Pull, ReviewComment, Rules, text};

pub(crate) struct Github;

impl Backend for Github {
    fn name(&self) -> &'static str {
        "GitHub"
    }

    fn recognizes(&self, host: &str) -> bool {
        host.split('.').any(|label| label == "github") || is_hosted(host)
    }

    fn default_api(&self, host: &str, site: &Url) -> String {
        if is_hosted(host) { format!("https://api.{host}") } else { format!("{site}api/v3") }
    }

    /// A token that is meant for github.com is never sent to an Enterprise Server.
    fn token_places(&self, api_host: &str) -> TokenPlaces {
        let hosted = api_host.strip_prefix("api.").filter(|host| is_hosted(host));
        let variables = match hosted {
            Some(_) => ["GH_TOKEN", "GITHUB_TOKEN"],
            None => ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"],
        };
        TokenPlaces { variables, gh_host: Some(hosted.unwrap_or(api_host).into()) }
    }

    fn token_advice(&self) -> &'static str {
        "use a classic token with the scope `repo`"
    }

    fn configure(&self, api: Api) -> Api {
        api.header("accept", "application/vnd.github+json")
            // The next version drops `merge_commit_sha`.
            .header("x-github-api-version", "2022-11-28")
            .paced(Duration::from_secs(1))
    }

    fn page_size(&self) -> (&'static str, &'static str) {
        ("per_page", "100")
    }

    fn open_pulls_query(&self, owner: &str, branch: &str) -> Query {
        vec![("state", "open".into()), ("head", format!("{owner}:{branch}"))]
    }

    fn closed_pulls_query(&self, owner: &str, branch: &str, base: &str) -> Query {
        vec![
            ("state", "closed".into()),
            ("base", base.into()),
            ("head", format!("{owner}:{branch}")),
        ]
    }

    fn head_branch(&self, pull: &Value) -> String {
        text(&pull["head"]["ref"])
    }

    fn is_draft(&self, pull: &Value) -> bool {
        pull["draft"] == true
    }

    /// GitHub has no other way to ask.
    fn is_likely_writer(&self, _forge: &Forge, _login: &str) -> Result<bool> {
        Ok(true)
    }

    fn checks(&self, forge: &Forge, commit: &str) -> Result<Vec<Check>> {
        let mut checks = forge.statuses(commit)?;
        checks.extend(checks::check_runs(forge, commit)?);
        Ok(checks)
    }

    fn job_of(&self, _forge: &Forge, _commit: &str, check: &Check) -> Result<Option<u64>> {
        Ok(check.job)
    }

    fn has_actions_off(&self, forge: &Forge) -> Result<bool> {
        let api = forge.api()?;
        let url = forge.url(&["actions", "permissions"], &[]);
        let answer = api.read(&url)?;
        Ok(answer.ok() && api.json(&url, &answer)?["enabled"] == false)
    }

    fn rules(&self, forge: &Forge, branch: &str) -> Result<Rules> {
        rules::read(forge, branch)
    }

    fn requires_signatures(&self, forge: &Forge, branch: &str) -> Result<bool> {
        rules::requires_signatures(forge, branch)
    }

    fn has_signing_key(&self, _forge: &Forge) -> Result<bool> {
        Ok(true)
    }

    fn merge_method(&self, forge: &Forge, branch: &str) -> Result<MergeMethod> {
        rules::merge_method(forge, branch)
    }

    fn merge_request(&self, merge: &MergeRequest) -> (Method, Value) {
        let body = json!({
            "sha": merge.head,
            "merge_method": merge.method,
            "commit_title": merge.title,
            "commit_message": merge.body,
        });
        (Method::PUT, body)
    }

    fn merge_command(&self, _forge: &Forge, pull: &Pull, method: MergeMethod) -> String {
        format!("gh pr merge {} --{} --admin", pull.url, method.name())
    }

    fn pulls_folder(&self) -> &'static str {
        "pull"
    }

    fn review_comments(&self, forge: &Forge, pull: u64) -> Result<Vec<ReviewComment>> {
        conversation::review_comments(forge, pull)
    }

    fn issue_events(&self, forge: &Forge, issue: &Issue) -> Result<Vec<IssueEvent>> {
        conversation::issue_events(forge, issue)
    }

    fn merge_queue(&self) -> Option<&dyn MergeQueue> {
        Some(self)
    }

    fn has_boards(&self) -> bool {
        true
    }

    fn has_deployments(&self) -> bool {
        true
    }
}

/// Whether GitHub itself runs the site on this host.
fn is_hosted(host: &str) -> bool {
    host == "github.com" || host.ends_with(".ghe.com")
}

impl Forge {
    /// Runs a query of GitHub's. The inner error is its refusal, which comes with status 200.
    pub fn graphql(&self, query: &str, variables: &Value) -> Result<Result<Value, String>> {
        let api = self.api()?;
        let mut url = self.0.location.api.clone();
        let root = url.path().trim_end_matches('/').trim_end_matches("/v3");
        url.set_path(&format!("{root}/graphql"));
        let request = json!({"query": query, "variables": variables});
        let answer = api.send(Method::POST, &url, Some(&request))?;
        let mut body = api.json(&url, &answer)?;
        let refused = body["errors"].as_array().is_some_and(|errors| !errors.is_empty());
        Ok(if refused { Err(answer.message()) } else { Ok(body["data"].take()) })
    }
}
