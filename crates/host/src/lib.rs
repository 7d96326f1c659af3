//! Asks the service that deploys the repository where a commit's preview is, which commit is live,
//! and how many deploys were built.
//!
//! It never starts or changes a deploy, and never takes a cancelled or skipped build for a ready
//! one.
//!
//! Start reading at [`Host`], which `netlify.rs`, `vercel.rs` and `forge.rs` implement. [`of`]
//! chooses among them.

mod access;
mod compat;
mod forge;
mod netlify;
mod vercel;

use std::fmt;
use std::sync::Arc;

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use relay_config::Config;
use relay_forge::Forge;
use relay_http::{Api, Url};
use serde_json::Value;

pub use crate::access::{PreviewAccess, check_access};
#[allow(deprecated, reason = "the old names are exported on purpose")]
pub use crate::compat::*;
pub use crate::forge::reported_preview;

/// What has become of a commit's preview.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Preview {
    /// At this address.
    Ready(String),
    /// It is being built.
    Awaited,
    /// The host has not heard of the commit, or not yet.
    Unknown,
    /// The build failed, and the change is the cause.
    Failed(String),
    /// The host chose not to build it.
    NotBuilt(String),
}

/// A service that deploys.
pub trait Host: fmt::Debug + Send + Sync {
    fn preview(&self, commit: &str) -> Result<Preview>;

    /// The id of the commit that production serves.
    fn live(&self) -> Result<String>;

    /// How many deploys since then count against the owner's plan. `None` if it keeps no list of
    /// them.
    fn deploys_since(&self, since: DateTime<Utc>) -> Result<Option<usize>>;

    /// Why the host makes no previews for pull requests into this branch, and what to do. `None` if
    /// it makes them.
    fn no_previews_into(&self, _branch: &str) -> Result<Option<String>> {
        Ok(None)
    }
}

/// The host that the settings name. This sends no request.
pub fn of(config: &Config, forge: Option<&Forge>) -> Result<Option<Arc<dyn Host>>> {
    let service = |name, variable, set: &Option<String>, usual| -> Result<Service> {
        let api = config
            .credential(variable)
            .map(|token| Api::new(name, token, format!("check {variable} and `host`")));
        Ok(Service { name, variable, api, base: Url::parse(set.as_deref().unwrap_or(usual))? })
    };
    Ok(Some(match &config.host {
        None => return Ok(None),
        Some(relay_config::Host::Forge) => {
            let none = "relay.yaml: `host: forge` needs a forge\nhint: set `forge`, or name Netlify or Vercel as the host";
            Arc::new(forge.context(none)?.clone())
        }
        Some(relay_config::Host::Netlify { site, api }) => {
            let service =
                service("Netlify", "NETLIFY_AUTH_TOKEN", api, "https://api.netlify.com/api/v1")?;
            Arc::new(netlify::Netlify { service, site: site.clone() })
        }
        Some(relay_config::Host::Vercel { project, team, api }) => {
            let service = service("Vercel", "VERCEL_TOKEN", api, "https://api.vercel.com")?;
            Arc::new(vercel::Vercel { service, project: project.clone(), team: team.clone() })
        }
    }))
}

#[derive(Debug)]
struct Service {
    name: &'static str,
    variable: &'static str,
    api: Option<Api>,
    base: Url,
}

impl Service {
    fn api(&self) -> Result<&Api> {
        let missing = || {
            format!(
                "there is no token for {}; put {}=… in Relay's env file",
                self.name, self.variable
            )
        };
        self.api.as_ref().with_context(missing)
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Whether something was made before `since`.
fn is_older(item: &Value, since: DateTime<Utc>) -> bool {
    text(&item["created_at"]).parse::<DateTime<Utc>>().is_ok_and(|made| made < since)
}
