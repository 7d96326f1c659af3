//! Every check of one commit: statuses, check runs, and workflows that have no job yet.

use std::collections::BTreeMap;

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde_json::Value;

use crate::{Forge, Kind, text, time};

/// How the statuses of hosts begin, in lower case.
const HOSTS: [&str; 5] = ["netlify", "deploy/netlify", "vercel", "cloudflare", "render"];

/// The newest run of one check.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Check {
    pub name: String,
    pub state: CheckState,
    /// It is a host's word on a deploy, and so no test.
    pub by_host: bool,
    /// What it says of itself.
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
    /// It did not run, and stands in nobody's way.
    Skipped,
    Failed,
    /// It ended with no word on the code: cancelled, never started, or in a state that Relay does
    /// not know.
    Broken,
}

impl Forge {
    pub fn checks(&self, commit: &str) -> Result<Vec<Check>> {
        // The combined `state` is not read: with no statuses GitHub's is pending, and Gitea's
        // covers one page.
        let statuses = self.list(&["commits", commit, "status"], &[], "statuses")?;
        let mut checks: Vec<Check> =
            newest(&statuses, |status| text(&status["context"])).map(from_status).collect();
        if self.kind() == Kind::Gitea {
            return Ok(checks);
        }
        // Workflows first: one that ends between the two lists is then pending, rather than absent
        // from both.
        let workflows =
            self.list(&["actions", "runs"], &[("head_sha", commit)], "workflow_runs")?;
        let runs =
            self.list(&["commits", commit, "check-runs"], &[("filter", "latest")], "check_runs")?;
        checks.extend(from_runs(&workflows, &runs));
        Ok(checks)
    }
}

/// The item with the highest id for each key.
fn newest(items: &[Value], key: impl Fn(&Value) -> String) -> impl Iterator<Item = &Value> {
    let mut sorted: Vec<&Value> = items.iter().collect();
    sorted.sort_by_key(|item| item["id"].as_u64());
    sorted.into_iter().map(|item| (key(item), item)).collect::<BTreeMap<_, _>>().into_values()
}

fn is_host(name: &str) -> bool {
    let name = name.to_lowercase();
    HOSTS.iter().any(|host| {
        name.strip_prefix(host).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
    })
}

fn from_status(status: &Value) -> Check {
    let (name, summary) = (text(&status["context"]), text(&status["description"]));
    let says = |words: &[&str]| words.iter().any(|word| summary.to_lowercase().contains(word));
    let state = match status["state"].as_str().or(status["status"].as_str()).unwrap_or_default() {
        "pending" => CheckState::Pending,
        // Hosts call a build that they cancelled a success, and Gitea Actions a job that it
        // skipped.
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
    let (url, started) = (text(&status["target_url"]), time(&status["created_at"]));
    Check { by_host: is_host(&name), name, state, summary, url, started, job: None }
}

fn run_state(run: &Value) -> CheckState {
    match run["conclusion"].as_str().unwrap_or_default() {
        _ if run["status"] != "completed" => CheckState::Pending,
        "success" => CheckState::Passed,
        "skipped" | "neutral" => CheckState::Skipped,
        "failure" | "timed_out" => CheckState::Failed,
        _ => CheckState::Broken,
    }
}

fn from_runs(workflows: &[Value], runs: &[Value]) -> Vec<Check> {
    // A push and a pull request each start the workflow, and neither run replaces the other unless
    // it was cancelled.
    let line = |workflow: &Value| format!("{} {}", workflow["workflow_id"], workflow["event"]);
    let replaced = |old: &Value| {
        let cancelled = old["conclusion"] == "cancelled";
        let same = |new: &&Value| {
            line(new) == line(old) || cancelled && new["workflow_id"] == old["workflow_id"]
        };
        workflows.iter().filter(same).any(|new| new["id"].as_u64() > old["id"].as_u64())
    };
    let workflow_of = |run: &Value| {
        workflows.iter().find(|workflow| workflow["check_suite_id"] == run["check_suite"]["id"])
    };
    // While a workflow is run again, its old failures are still listed.
    let again = |workflow: &Value| {
        run_state(workflow) == CheckState::Pending && workflow["run_attempt"].as_u64() > Some(1)
    };
    let key = |run: &Value| {
        format!(
            "{} {}",
            workflow_of(run).map_or_else(|| run["app"]["id"].to_string(), line),
            run["name"]
        )
    };
    let current = newest(runs, key).filter(|run| {
        workflow_of(run).is_none_or(|workflow| !replaced(workflow) && !again(workflow))
    });
    let check = |run: &Value| Check {
        name: text(&run["name"]),
        state: run_state(run),
        by_host: is_host(&text(&run["app"]["slug"])),
        summary: [&run["output"]["title"], &run["output"]["summary"]]
            .into_iter()
            .filter_map(Value::as_str)
            .collect::<Vec<_>>()
            .join("\n"),
        url: text(&run["html_url"]),
        started: time(&run["started_at"]).or(time(&run["run_started_at"])),
        job: run["id"].as_u64().filter(|_| run["app"]["slug"] == "github-actions"),
    };
    // A job that waits for another has no check run yet, and a workflow that cannot start has none
    // at all.
    let unaccounted = |workflow: &&Value| {
        let has_jobs =
            runs.iter().any(|run| run["check_suite"]["id"] == workflow["check_suite_id"]);
        !replaced(workflow) && (run_state(workflow) == CheckState::Pending || !has_jobs)
    };
    let whole = |workflow: &Value| match check(workflow) {
        check if check.state == CheckState::Failed => Check { state: CheckState::Broken, ..check },
        check => check,
    };
    let explained = |(mut check, run): (Check, &Value)| {
        if check.state == CheckState::Broken {
            check.summary = format!("{} {}", text(&run["conclusion"]), check.summary).trim().into();
        }
        check
    };
    let workflows =
        workflows.iter().filter(unaccounted).map(|workflow| (whole(workflow), workflow));
    current.map(|run| (check(run), run)).chain(workflows).map(explained).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::CheckState::*;
    use super::*;

    fn status(conclusion: &str) -> &str {
        if conclusion.is_empty() { "queued" } else { "completed" }
    }

    fn workflow(suite: u64, id: u64, event: &str, conclusion: &str) -> Value {
        json!({"id": suite, "check_suite_id": suite, "workflow_id": id, "event": event, "name": "CI",
               "status": status(conclusion), "conclusion": conclusion, "run_attempt": 1})
    }

    fn job(id: u64, suite: u64, conclusion: &str) -> Value {
        json!({"id": id, "name": "test", "check_suite": {"id": suite}, "status": status(conclusion), "conclusion": conclusion})
    }

    fn states(workflows: &[Value], runs: &[Value]) -> Vec<CheckState> {
        from_runs(workflows, runs).iter().map(|check| check.state).collect()
    }

    #[test]
    fn only_a_later_run_of_the_same_workflow_replaces_a_failure() {
        let (first, jobs) =
            (workflow(1, 7, "push", "failure"), [job(1, 1, "failure"), job(2, 2, "success")]);
        assert_eq!(states(&[first.clone(), workflow(2, 7, "push", "success")], &jobs), [Passed]);
        assert_eq!(
            states(&[first.clone(), workflow(2, 8, "push", "success")], &jobs),
            [Failed, Passed]
        );
        assert_eq!(
            states(&[first.clone(), workflow(2, 7, "pull_request", "success")], &jobs),
            [Passed, Failed]
        );
        let cancelled =
            [workflow(1, 7, "push", "cancelled"), workflow(2, 7, "pull_request", "success")];
        assert_eq!(states(&cancelled, &[job(1, 1, "cancelled"), job(2, 2, "success")]), [Passed]);

        let mut again = workflow(1, 7, "push", "");
        again["run_attempt"] = 2.into();
        assert_eq!(states(&[again], &jobs[..1]), [Pending]);
    }

    #[test]
    fn a_workflow_counts_until_it_ends_and_what_is_unknown_never_passes() {
        assert_eq!(
            states(&[workflow(1, 7, "push", "")], &[job(1, 1, "success")]),
            [Passed, Pending]
        );
        assert_eq!(states(&[workflow(1, 7, "push", "startup_failure")], &[]), [Broken]);
        assert_eq!(states(&[], &[job(1, 1, "splendid")]), [Broken]);
    }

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
