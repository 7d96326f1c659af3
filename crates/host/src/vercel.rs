//! Vercel's API.

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use relay_http::address;
use serde_json::Value;

use crate::{Host, Preview, Service, text};

/// Counting stops here, which is above any daily cap.
const MAX_COUNTED: usize = 5000;

#[derive(Debug)]
pub(crate) struct Vercel {
    pub service: Service,
    pub project: String,
    pub team: Option<String>,
}

impl Vercel {
    /// One page, newest first, and the time before which the next begins.
    fn deployments(&self, query: &[(&str, &str)]) -> Result<(Vec<Value>, Option<i64>)> {
        let mut query = [&[("projectId", self.project.as_str()), ("limit", "100")], query].concat();
        if let Some(team) = &self.team {
            let key = if team.starts_with("team_") { "teamId" } else { "slug" };
            query.push((key, team));
        }
        let page = self.service.api()?.get(&address(
            &self.service.base,
            &["v7", "deployments"],
            &query,
        ))?;
        let listed = page["deployments"]
            .as_array()
            .context("Vercel answers with no list of deployments; check `host`")?;
        Ok((listed.clone(), page["pagination"]["next"].as_i64()))
    }
}

impl Host for Vercel {
    fn preview(&self, commit: &str) -> Result<Preview> {
        let (listed, _) = self.deployments(&[("sha", commit)])?;
        let mut previews = listed.iter().filter(|deployment| {
            deployment["target"] != "production"
                && commit_of(deployment).is_none_or(|id| id == commit)
        });
        let Some(deployment) = previews
            .clone()
            .find(|deployment| deployment["readyState"] == "READY")
            .or(previews.next())
        else {
            return Ok(Preview::Unknown);
        };
        Ok(match text(&deployment["readyState"]) {
            "READY" => Preview::Ready(format!(
                "{}://{}",
                self.service.base.scheme(),
                text(&deployment["url"])
            )),
            "ERROR" => Preview::Failed(format!(
                "Vercel says: {} {}",
                text(&deployment["errorMessage"]),
                text(&deployment["inspectorUrl"])
            )),
            state @ ("CANCELED" | "BLOCKED" | "DELETED") => {
                Preview::NotBuilt(format!("Vercel's deployment is {state}"))
            }
            _ => Preview::Awaited,
        })
    }

    fn live(&self) -> Result<String> {
        let (listed, _) = self.deployments(&[("target", "production"), ("state", "READY")])?;
        let live = listed.iter().find(|deployment| {
            deployment["readySubstate"].as_str().is_none_or(|state| state == "PROMOTED")
        });
        live.and_then(commit_of)
            .map(Into::into)
            .context("Vercel has no promoted deployment that names a commit; deploy from git")
    }

    /// Previews and ignored builds count too.
    fn deploys_since(&self, since: DateTime<Utc>) -> Result<Option<usize>> {
        let since = since.timestamp_millis().to_string();
        let (first, mut next) = self.deployments(&[("since", &since)])?;
        let mut count = first.len();
        while let Some(until) = next.filter(|_| count < MAX_COUNTED) {
            let (page, after) =
                self.deployments(&[("since", &since), ("until", &until.to_string())])?;
            count += page.len();
            next = if page.is_empty() { None } else { after };
        }
        Ok(Some(count))
    }
}

/// From `githubCommitSha` and its like.
fn commit_of(deployment: &Value) -> Option<&str> {
    deployment["meta"].as_object()?.iter().find(|(name, _)| name.ends_with("CommitSha"))?.1.as_str()
}
