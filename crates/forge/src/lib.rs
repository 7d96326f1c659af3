//! Pull requests, issues, comments, checks and branch rules on GitHub, Gitea and Forgejo.
//!
//! A request that gets no answer is always an error, never an empty list or a refusal. It never
//! merges a commit other than the one that it was given.
//!
//! Start reading at [`Forge`], whose methods are spread over the files by subject. What differs
//! between forges is behind the trait in `backend.rs`, which `github.rs` and `gitea.rs` implement.

mod backend;
mod checks;
mod comments;
mod gitea;
mod github;
mod issues;
mod locate;
mod logs;
mod merge;
mod merge_retry;
mod methods;
mod objections;
mod pulls;
mod queue;
mod reviews;
mod rules;
mod ssh;
mod token;

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use chrono::{DateTime, Utc};
use relay_config::Config;
use relay_http::{Api, Url};
use serde_json::Value;

use crate::backend::Backend;
pub use crate::checks::{Check, CheckState};
pub use crate::comments::Comment;
pub use crate::github::board::{Board, Card, CardKind};
pub use crate::issues::{Issue, IssueAct, IssueEvent};
use crate::locate::Location;
pub use crate::merge::Merging;
pub use crate::merge_retry::retry_merge;
pub use crate::methods::MergeMethod;
pub use crate::objections::Objection;
pub use crate::pulls::{Pull, PullState};
pub use crate::queue::Queue;
pub use crate::reviews::{ChangeRequest, ReviewComment};
pub use crate::rules::Rules;

/// The family of forges that an API belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Github,
    Gitea,
}

/// One repository on a forge. Its clones share a connection, and what is known of the rate limit.
#[derive(Clone, Debug)]
pub struct Forge(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    location: Location,
    token: token::Source,
    api: OnceLock<Api>,
}

impl Forge {
    /// The forge of the remote at this address, if it has one. The forge is not asked anything yet.
    pub fn of(config: &Config, remote: &str) -> Result<Option<Self>> {
        let Some(location) = locate::locate(&config.forge, remote, &ssh::host_name)? else {
            return Ok(None);
        };
        let token = token::Source::new(config, &location);
        Ok(Some(Self(Arc::new(Inner { location, token, api: OnceLock::new() }))))
    }

    pub fn kind(&self) -> Kind {
        self.0.location.kind
    }

    pub fn name(&self) -> &'static str {
        self.backend().name()
    }

    /// Whether hosts can record their deployments here, in the form that GitHub has for them.
    pub fn has_deployments(&self) -> bool {
        self.backend().has_deployments()
    }

    /// Which kind of token has all the rights that Relay needs, as a hint.
    pub fn token_advice(&self) -> &'static str {
        self.backend().token_advice()
    }

    /// As `owner/name`.
    pub fn repo(&self) -> String {
        format!("{}/{}", self.0.location.owner, self.0.location.name)
    }

    /// Fails if there is no token.
    pub fn api(&self) -> Result<&Api> {
        if let Some(api) = self.0.api.get() {
            return Ok(api);
        }
        let hint =
            format!("{}, with the right to write to {}", self.0.token.how_to_set(), self.repo());
        let api = Api::new(self.name(), &self.0.token.read(self.name())?, hint);
        Ok(self.0.api.get_or_init(|| self.backend().configure(api)))
    }

    /// An address below the repository's in the API.
    pub fn url(&self, path: &[&str], query: &[(&str, &str)]) -> Url {
        let Location { api, owner, name, .. } = &self.0.location;
        relay_http::address(api, &[&["repos", owner.as_str(), name], path].concat(), query)
    }

    /// The address of a list, with the largest pages that the forge gives.
    pub fn list_url(&self, path: &[&str], query: &[(&str, &str)]) -> Url {
        self.url(path, &[query, &[self.backend().page_size()]].concat())
    }

    /// The page on which a person reads a pull request.
    pub fn pull_page(&self, number: u64) -> String {
        format!("{}/{}/{number}", self.repository_page(), self.backend().pulls_folder())
    }

    /// The page that lists the open pull requests.
    pub fn pulls_page(&self) -> String {
        format!("{}/pulls", self.repository_page())
    }

    /// The page on which a person reads an issue.
    pub fn issue_page(&self, number: u64) -> String {
        format!("{}/issues/{number}", self.repository_page())
    }

    /// The API is either below the site, or on a host of its own whose name starts with `api.`.
    fn repository_page(&self) -> String {
        let api = self.0.location.api.as_str().trim_end_matches('/');
        let site = match api.rsplit_once("/api/v") {
            Some((site, _)) => site.to_owned(),
            None => api.replacen("://api.", "://", 1),
        };
        format!("{site}/{}", self.repo())
    }

    fn backend(&self) -> &'static dyn Backend {
        self.kind().backend()
    }

    /// All that the forge shows of the repository itself.
    fn repository(&self) -> Result<Value> {
        self.api()?.get(&self.url(&[], &[]))
    }

    fn list(&self, path: &[&str], query: &[(&str, &str)], key: &str) -> Result<Vec<Value>> {
        self.api()?.list(&self.list_url(path, query), key, &|_| false)
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn time(value: &Value) -> Option<DateTime<Utc>> {
    value.as_str()?.parse().ok()
}
