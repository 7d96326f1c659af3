//! Reads what hosts report to the forge: deployments on GitHub, and commit statuses on any forge.

use anyhow::{Result, bail, ensure};
use chrono::{DateTime, Utc};
use relay_forge::{CheckState, Forge};
use serde_json::Value;

use crate::{Host, Preview, is_older, text};

impl Host for Forge {
    fn preview(&self, commit: &str) -> Result<Preview> {
        let reported = reported_preview(self, commit)?;
        if !self.has_deployments() || matches!(reported, Preview::NotBuilt(_)) {
            return Ok(reported);
        }
        let deployments =
            self.api()?
                .list(&self.list_url(&["deployments"], &[("sha", commit)]), "", &|_| true)?;
        let Some(deployment) = deployments
            .iter()
            .find(|deployment| deployment["sha"] == commit && !is_production(deployment))
        else {
            return Ok(reported);
        };
        let status = statuses(self, deployment)?.into_iter().next().unwrap_or_default();
        let address = text(&status["environment_url"]);
        let description = text(&status["description"]);
        Ok(match text(&status["state"]) {
            "success" if !address.is_empty() => Preview::Ready(address.into()),
            "success" => Preview::NotBuilt("its deployment names no address".into()),
            "inactive" => Preview::NotBuilt("its deployment is inactive".into()),
            "failure" | "error" => {
                Preview::Failed(format!("{description} {}", text(&status["log_url"])))
            }
            _ => Preview::Awaited,
        })
    }

    fn live(&self) -> Result<String> {
        for deployment in production(self, &is_production)? {
            let statuses = statuses(self, &deployment)?;
            if statuses.first().is_some_and(|status| status["state"] == "success") {
                return Ok(text(&deployment["sha"]).to_owned());
            }
        }
        bail!("GitHub lists no production deployment that is live; name the host itself in `host`",)
    }

    fn deploys_since(&self, since: DateTime<Utc>) -> Result<Option<usize>> {
        if !self.has_deployments() {
            return Ok(None);
        }
        let mut count = 0;
        let deployments = production(self, &|deployment| is_older(deployment, since))?;
        for deployment in deployments.iter().filter(|deployment| !is_older(deployment, since)) {
            if statuses(self, deployment)?.iter().any(|status| status["state"] == "success") {
                count += 1;
            }
        }
        Ok(Some(count))
    }
}

/// What a host's status on the commit says. The address is empty if the status leads to the host's
/// own pages.
pub fn reported_preview(forge: &Forge, commit: &str) -> Result<Preview> {
    let mut checks = forge.checks(commit)?;
    let is_preview = |name: &str| name.to_lowercase().ends_with("preview");
    checks.retain(|check| check.by_host || is_preview(&check.name));
    // Netlify adds checks of its own, such as for redirects, which are often skipped.
    checks.sort_by_key(|check| (!is_preview(&check.name), check.state == CheckState::Skipped));
    let Some(check) = checks.into_iter().next() else { return Ok(Preview::Unknown) };
    let description = format!("{} says: {}", check.name, check.summary);
    Ok(match check.state {
        CheckState::Pending => Preview::Awaited,
        CheckState::Passed => {
            Preview::Ready(if is_preview(&check.name) { check.url } else { String::new() })
        }
        CheckState::Failed => Preview::Failed(description),
        CheckState::Skipped | CheckState::Broken => Preview::NotBuilt(description),
    })
}

/// The production deployments, newest first. Reading stops after the page on which `enough` accepts
/// an item.
fn production(forge: &Forge, enough: &dyn Fn(&Value) -> bool) -> Result<Vec<Value>> {
    ensure!(
        forge.has_deployments(),
        "{} keeps no deployments; give `canary.revision` an address",
        forge.name()
    );
    Ok(forge
        .api()?
        .list(&forge.list_url(&["deployments"], &[]), "", enough)?
        .into_iter()
        .filter(is_production)
        .collect())
}

fn is_production(deployment: &Value) -> bool {
    let environment = text(&deployment["environment"]).to_lowercase();
    deployment["production_environment"] == true
        || environment.starts_with("production")
        || environment == "github-pages"
}

/// Newest first.
fn statuses(forge: &Forge, deployment: &Value) -> Result<Vec<Value>> {
    let url = forge.list_url(&["deployments", &deployment["id"].to_string(), "statuses"], &[]);
    forge.api()?.list(&url, "", &|_| true)
}
