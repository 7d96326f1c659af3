//! Netlify's API.

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use relay_http::address;
use serde_json::Value;

use crate::{Host, Preview, Service, is_older, text};

#[derive(Debug)]
pub(crate) struct Netlify {
    pub service: Service,
    pub site: String,
}

impl Host for Netlify {
    /// The list has no filter by commit, and a preview under review is among the newest hundred.
    fn preview(&self, commit: &str) -> Result<Preview> {
        let url =
            address(&self.service.base, &["sites", &self.site, "deploys"], &[("per_page", "100")]);
        let deploys = self.service.api()?.list(&url, "", &|_| true)?;
        let mut previews = deploys
            .iter()
            .filter(|deploy| deploy["commit_ref"] == commit && deploy["context"] != "production");
        Ok(previews
            .clone()
            .find(|deploy| is_built(deploy))
            .or(previews.next())
            .map_or(Preview::Unknown, preview))
    }

    fn live(&self) -> Result<String> {
        let site =
            self.service.api()?.get(&address(&self.service.base, &["sites", &self.site], &[]))?;
        let commit = site["published_deploy"]["commit_ref"].as_str().map(Into::into);
        commit.context("Netlify's published deploy names no commit; deploy the site from git")
    }

    fn deploys_since(&self, since: DateTime<Utc>) -> Result<Option<usize>> {
        let query = [("production", "true"), ("per_page", "100")];
        let url = address(&self.service.base, &["sites", &self.site, "deploys"], &query);
        let deploys = self.service.api()?.list(&url, "", &|deploy| is_older(deploy, since))?;
        // One that is under way counts until it has failed or been skipped.
        let costs =
            |deploy: &&Value| matches!(preview(deploy), Preview::Ready(_) | Preview::Awaited);
        let recent = deploys
            .iter()
            .filter(|deploy| deploy["context"] == "production" && !is_older(deploy, since));
        Ok(Some(recent.filter(costs).count()))
    }

    fn no_previews_into(&self, branch: &str) -> Result<Option<String>> {
        let site =
            self.service.api()?.get(&address(&self.service.base, &["sites", &self.site], &[]))?;
        if is_deployed(&site["build_settings"], branch) {
            return Ok(None);
        }
        Ok(Some(format!(
            "Netlify makes no preview for a pull request into {branch}, since it does not deploy that branch; add it \
             to the branch deploys, under Build & deploy > Branches and deploy contexts"
        )))
    }
}

/// An empty `allowed_branches` means every branch. A name in it may end with a wildcard.
fn is_deployed(build_settings: &Value, branch: &str) -> bool {
    let allowed = build_settings["allowed_branches"].as_array().map_or(&[][..], Vec::as_slice);
    let covers = |name: &str| {
        name.strip_suffix('*').map_or(name == branch, |start| branch.starts_with(start))
    };
    build_settings["repo_branch"] == branch
        || allowed.is_empty()
        || allowed.iter().map(text).any(covers)
}

fn is_built(deploy: &Value) -> bool {
    deploy["state"] == "ready" && deploy["skipped"] != true
}

fn preview(deploy: &Value) -> Preview {
    let state = text(&deploy["state"]);
    let error_message = text(&deploy["error_message"]);
    if is_built(deploy) {
        // The address of the pull request's preview moves with each push; this one does not.
        let fixed =
            format!("https://{}--{}.netlify.app", text(&deploy["id"]), text(&deploy["name"]));
        Preview::Ready(deploy["links"]["permalink"].as_str().map_or(fixed, Into::into))
    } else if deploy["skipped"] == true
        || state == "rejected"
        || error_message.to_lowercase().contains("cancel")
    {
        Preview::NotBuilt(
            format!("Netlify skipped or cancelled the build. {error_message}").trim().into(),
        )
    } else if state == "error" {
        Preview::Failed(format!("Netlify says: {error_message}"))
    } else {
        Preview::Awaited
    }
}
