//! The checks of one commit, and the commit statuses that every forge has.

use std::collections::BTreeMap;

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde_json::Value;

use crate::{Forge, text, time};

/// How the statuses of hosts begin, in lower case.
const HOSTS: [&str; 5] = ["netlify", "deploy/netlify", "vercel", "cloudflare", "render"];

/// The newest run of one check.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Check {
    pub name: String,
    pub state: CheckState,
    /// It is a host's report on a deploy, and so not a test.
    pub by_host: bool,
    /// The check's own description of its result.
    pub summary: String,
    pub url: String,
    pub started: Option<DateTime<Utc>>,
    /// Set for a job of GitHub Actions, which has a log.
    pub job: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CheckState {
    #[default]
    Pending,
    Passed,
    /// It did not run, and does not block a merge.
    Skipped,
    Failed,
    /// It ended with no verdict on the code: cancelled, never started, or in a state that Relay
    /// does not know.
    Broken,
}

impl Forge {
    /// The newest run of each check of a commit.
    pub fn checks(&self, commit: &str) -> Result<Vec<Check>> {
        self.backend().checks(self, commit)
    }

    /// The checks that were reported as commit statuses.
    pub(crate) fn statuses(&self, commit: &str) -> Result<Vec<Check>> {
        // The combined `state` is not read: with no statuses GitHub's is pending, and Gitea's
        // covers one page.
        let statuses = self.list(&["commits", commit, "status"], &[], "statuses")?;
        Ok(newest(&statuses, |status| text(&status["context"])).map(from_status).collect())
    }
}

/// The item with the highest id for each key.
pub(crate) fn newest(
    items: &[Value],
    key: impl Fn(&Value) -> String,
) -> impl Iterator<Item = &Value> {
    let mut sorted: Vec<&Value> = items.iter().collect();
    sorted.sort_by_key(|item| item["id"].as_u64());
    sorted.into_iter().map(|item| (key(item), item)).collect::<BTreeMap<_, _>>().into_values()
}

pub(crate) fn is_host(name: &str) -> bool {
    let name = name.to_lowercase();
    HOSTS.iter().any(|host| {
        name.strip_prefix(host).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
    })
}

fn from_status(status: &Value) -> Check {
    let name = text(&status["context"]);
    let summary = text(&status["description"]);
    let says = |words: &[&str]| words.iter().any(|word| summary.to_lowercase().contains(word));
    let state = match status["state"].as_str().or(status["status"].as_str()).unwrap_or_default() {
        "pending" => CheckState::Pending,
        // Hosts report a cancelled build as a success, and Gitea Actions does the same for a
        // skipped job.
        "success"
            if is_host(&name) && says(&["cancel", "skipped"]) || summary == "Has been skipped" =>
        {
            CheckState::Skipped
        }
        "success" => CheckState::Passed,
        "skipped" | "warning" => CheckState::Skipped,
        "failure" | "error" if !says(&["has been cancelled"]) => CheckState::Failed,
        _ => CheckState::Broken,
    };
    let url = text(&status["target_url"]);
    let started = time(&status["created_at"]);
    Check { by_host: is_host(&name), name, state, summary, url, started, job: None }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::CheckState::*;
    use super::*;

    #[test]
    fn a_hosts_cancelled_build_is_not_green() {
        let read = |context: &str, description: &str| {
            let check = from_status(
                &json!({"context": context, "state": "success", "description": description}),
            );
            (check.state, check.by_host)
        };
        assert_eq!(
            read("netlify/shop/deploy-preview", "Deploy Preview canceled."),
            (Skipped, true)
        );
        assert_eq!(read("Vercel – shop", "Canceled by Ignored Build Step"), (Skipped, true));
        assert_eq!(read("Vercel", "Deployment has completed"), (Passed, true));
        assert_eq!(read("renderer tests", "90 passed, 2 skipped"), (Passed, false));
    }
}
