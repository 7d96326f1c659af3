//! Finding, opening and editing pull requests.

use anyhow::{Context, Result, bail};
use relay_http::{Method, Url};
use serde_json::{Value, json};

use crate::backend::Query;
use crate::{Forge, text};

/// A pull request as the forge last showed it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pull {
    pub number: u64,
    pub state: PullState,
    pub branch: String,
    /// The commit at its head.
    pub head: String,
    /// The branch that it is to be merged into.
    pub base: String,
    /// Its branch is in another repository.
    pub fork: bool,
    pub draft: bool,
    /// The forge will not merge it before its branch holds the base's tip.
    pub behind: bool,
    pub title: String,
    pub body: String,
    /// Its page.
    pub url: String,
    /// Its id in GitHub's GraphQL.
    pub node: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum PullState {
    #[default]
    Open,
    Closed,
    /// As this commit.
    Merged(String),
}

impl Forge {
    /// `None` if there is no pull request of that number.
    pub fn pull(&self, number: u64) -> Result<Option<Pull>> {
        let Some(pull) = self.api()?.find(&self.url(&["pulls", &number.to_string()], &[]))? else {
            // A repository that the token may not see gives a 404 too.
            return self.repository().map(|_| None);
        };
        self.read_pull(&pull).map(Some)
    }

    /// Like [`Self::pull`], but it is an error if the pull request does not exist.
    pub fn known_pull(&self, number: u64) -> Result<Pull> {
        self.pull(number)?.with_context(|| format!("{} has no pull request #{number}", self.repo()))
    }

    /// All that the forge shows of a pull request that exists.
    pub(crate) fn pull_json(&self, number: u64) -> Result<Value> {
        self.api()?.get(&self.url(&["pulls", &number.to_string()], &[]))
    }

    /// The open pull request from a branch of this repository.
    pub fn open_pull_from(&self, branch: &str) -> Result<Option<Pull>> {
        let query = self.backend().open_pulls_query(&self.0.location.owner, branch);
        let listed = self.api()?.list(&self.pulls_url(&query), "", &|_| false)?;
        let pulls = listed.iter().map(|pull| self.read_pull(pull)).collect::<Result<Vec<_>>>()?;
        Ok(pulls.into_iter().find(|pull| pull.branch == branch && !pull.fork))
    }

    /// Whether a pull request from `branch` into `base` was closed, unmerged, with `head` at its
    /// tip.
    pub fn has_closed_pull_at(&self, branch: &str, base: &str, head: &str) -> Result<bool> {
        if self.open_pull_from(branch)?.is_some() {
            return Ok(false);
        }
        let query = self.backend().closed_pulls_query(&self.0.location.owner, branch, base);
        // The first page is enough, since the branch is new.
        let listed = self.api()?.list(&self.pulls_url(&query), "", &|_| true)?;
        let pulls = listed.iter().map(|pull| self.read_pull(pull)).collect::<Result<Vec<_>>>()?;
        Ok(pulls.iter().any(|pull| {
            pull.state == PullState::Closed && pull.branch == branch && pull.head == head
        }))
    }

    /// The open pull request from `branch`, which is opened if there is none. The inner error is
    /// the forge's refusal.
    pub fn propose(
        &self,
        branch: &str,
        base: &str,
        title: &str,
        body: &str,
    ) -> Result<Result<Pull, String>> {
        if let Some(pull) = self.open_pull_from(branch)? {
            return Ok(Ok(pull));
        }
        let api = self.api()?;
        let url = self.url(&["pulls"], &[]);
        let answer = api.send(
            Method::POST,
            &url,
            Some(&json!({"head": branch, "base": base, "title": title, "body": body})),
        );
        if let Some(answer) = answer.as_ref().ok().filter(|answer| answer.ok()) {
            return self.read_pull(&api.json(&url, answer)?).map(Ok);
        }
        // The reply may have been lost, or someone else was quicker.
        match (self.open_pull_from(branch)?, answer?) {
            (Some(pull), _) => Ok(Ok(pull)),
            (None, answer) if matches!(answer.status, 409 | 422) => Ok(Err(answer.message())),
            (None, answer) => api.json(&url, &answer).map(|_| Err(answer.message())),
        }
    }

    /// Sets `title`, `body`, `base` or `state`. Doing so twice is harmless.
    pub fn edit(&self, pull: &Pull, field: &str, value: &str) -> Result<()> {
        let api = self.api()?;
        let url = self.url(&["pulls", &pull.number.to_string()], &[]);
        api.json(&url, &api.send(Method::PATCH, &url, Some(&json!({ field: value })))?).map(drop)
    }

    fn pulls_url(&self, query: &Query) -> Url {
        let query: Vec<_> = query.iter().map(|(name, value)| (*name, value.as_str())).collect();
        self.list_url(&["pulls"], &query)
    }

    pub(crate) fn read_pull(&self, pull: &Value) -> Result<Pull> {
        let head = &pull["head"];
        let base = &pull["base"];
        // Before a merge, `merge_commit_sha` names a test merge, so it is read only afterwards.
        let state =
            match (pull["merged_at"].is_string() || pull["merged"] == true, pull["state"].as_str())
            {
                (true, _) => PullState::Merged(text(&pull["merge_commit_sha"])),
                (false, Some("open")) => PullState::Open,
                (false, Some("closed")) => PullState::Closed,
                _ => bail!(
                    "{} shows a pull request in a form that Relay does not know; check `forge`",
                    self.name()
                ),
            };
        Ok(Pull {
            number: pull["number"].as_u64().unwrap_or_default(),
            state,
            branch: self.backend().head_branch(pull),
            head: text(&head["sha"]),
            base: text(&base["ref"]),
            fork: head["repo"]["id"] != base["repo"]["id"],
            draft: pull["draft"] == true,
            behind: pull["mergeable_state"] == "behind",
            title: text(&pull["title"]),
            body: text(&pull["body"]).replace("\r\n", "\n"),
            url: text(&pull["html_url"]),
            node: text(&pull["node_id"]),
        })
    }
}
