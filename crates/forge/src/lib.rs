//! Pull requests, checks and branch rules on GitHub, Gitea and Forgejo.
//!
//! An error means that nobody knows. It is never an empty list, and never a refusal.

mod board;
mod checks;
mod locate;
mod logs;
mod merge;
mod methods;
mod objections;
mod pulls;
mod queue;
mod rules;
mod ssh;
mod token;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, Utc};
use relay_config::Config;
use relay_http::{Api, Url};
use serde_json::Value;

pub use crate::board::{Board, Card, CardKind};
pub use crate::checks::{Check, CheckState};
use crate::locate::Location;
pub use crate::merge::Merging;
pub use crate::methods::MergeMethod;
pub use crate::objections::Objection;
pub use crate::pulls::{Pull, PullState};
pub use crate::queue::Queue;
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
        Ok(locate::locate(&config.forge, remote, &ssh::host_name)?.map(|location| {
            Self(Arc::new(Inner {
                token: token::Source::new(config, &location),
                location,
                api: OnceLock::new(),
            }))
        }))
    }

    pub fn kind(&self) -> Kind {
        self.0.location.kind
    }

    pub fn name(&self) -> &'static str {
        match self.kind() {
            Kind::Github => "GitHub",
            Kind::Gitea => "Gitea",
        }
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
        Ok(self.0.api.get_or_init(|| match self.kind() {
            Kind::Github => api
                .header("accept", "application/vnd.github+json")
                // The next version drops `merge_commit_sha`.
                .header("x-github-api-version", "2022-11-28")
                .paced(Duration::from_secs(1)),
            Kind::Gitea => api,
        }))
    }

    /// An address below the repository's in the API.
    pub fn url(&self, path: &[&str], query: &[(&str, &str)]) -> Url {
        let Location { api, owner, name, .. } = &self.0.location;
        relay_http::address(api, &[&["repos", owner.as_str(), name], path].concat(), query)
    }

    /// The same for a list, with the largest pages that the forge gives.
    pub fn list_url(&self, path: &[&str], query: &[(&str, &str)]) -> Url {
        let size = if self.kind() == Kind::Github { ("per_page", "100") } else { ("limit", "50") };
        self.url(path, &[query, &[size]].concat())
    }

    fn list(&self, path: &[&str], query: &[(&str, &str)], key: &str) -> Result<Vec<Value>> {
        self.api()?.list(&self.list_url(path, query), key, &|_| false)
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn time(value: &Value) -> Option<DateTime<Utc>> {
    value.as_str()?.parse().ok()
}
