//! GitHub's check runs, and the workflows that have no job yet.

use anyhow::Result;
use serde_json::Value;

use crate::checks::{is_host, newest};
use crate::{Check, CheckState, Forge, text, time};

pub(super) fn check_runs(forge: &Forge, commit: &str) -> Result<Vec<Check>> {
    // Workflows are listed first. One that ends between the two lists is then pending, rather than
    // absent from both.
    let workflows = forge.list(&["actions", "runs"], &[("head_sha", commit)], "workflow_runs")?;
    let runs =
        forge.list(&["commits", commit, "check-runs"], &[("filter", "latest")], "check_runs")?;
    Ok(from_runs(&workflows, &runs))
}

fn from_runs(workflows: &[Value], runs: &[Value]) -> Vec<Check> {
    let workflow_of = |run: &Value| workflows.iter().find(|workflow| belongs_to(run, workflow));
    let identity = |run: &Value| {
        let source = workflow_of(run).map_or_else(|| run["app"]["id"].to_string(), trigger);
        format!("{source} {}", run["name"])
    };
    let mut checks = Vec::new();
    for run in newest(runs, identity) {
        let is_outdated = workflow_of(run)
            .is_some_and(|workflow| is_replaced(workflow, workflows) || is_running_again(workflow));
        if !is_outdated {
            checks.push(to_check(run, run_state(run)));
        }
    }
    // A job that waits for another has no check run yet, and a workflow that cannot start has none
    // at all. The workflow then stands in for its jobs.
    for workflow in workflows.iter().filter(|workflow| !is_replaced(workflow, workflows)) {
        let has_jobs = runs.iter().any(|run| belongs_to(run, workflow));
        match run_state(workflow) {
            CheckState::Pending => checks.push(to_check(workflow, CheckState::Pending)),
            _ if has_jobs => {}
            // With no job, a failure says nothing about the code.
            CheckState::Failed => checks.push(to_check(workflow, CheckState::Broken)),
            state => checks.push(to_check(workflow, state)),
        }
    }
    checks
}

fn belongs_to(run: &Value, workflow: &Value) -> bool {
    run["check_suite"]["id"] == workflow["check_suite_id"]
}

/// Which workflow this is a run of, and which event started it.
fn trigger(workflow: &Value) -> String {
    format!("{} {}", workflow["workflow_id"], workflow["event"])
}

/// A push and a pull request each start the workflow, and neither run replaces the other unless it
/// was cancelled.
fn is_replaced(old: &Value, workflows: &[Value]) -> bool {
    let was_cancelled = old["conclusion"] == "cancelled";
    let mut later = workflows.iter().filter(|new| new["id"].as_u64() > old["id"].as_u64());
    later.any(|new| {
        trigger(new) == trigger(old) || (was_cancelled && new["workflow_id"] == old["workflow_id"])
    })
}

/// While a workflow is run again, its old failures are still listed.
fn is_running_again(workflow: &Value) -> bool {
    run_state(workflow) == CheckState::Pending && workflow["run_attempt"].as_u64() > Some(1)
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

/// Reads a check run, or a run of a workflow.
fn to_check(run: &Value, state: CheckState) -> Check {
    let output = ["title", "summary"].iter().filter_map(|part| run["output"][part].as_str());
    let mut summary = output.collect::<Vec<_>>().join("\n");
    if state == CheckState::Broken {
        summary = format!("{} {summary}", text(&run["conclusion"])).trim().into();
    }
    Check {
        name: text(&run["name"]),
        state,
        by_host: is_host(&text(&run["app"]["slug"])),
        summary,
        url: text(&run["html_url"]),
        started: time(&run["started_at"]).or(time(&run["run_started_at"])),
        job: run["id"].as_u64().filter(|_| run["app"]["slug"] == "github-actions"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::CheckState::*;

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
        let first = workflow(1, 7, "push", "failure");
        let jobs = [job(1, 1, "failure"), job(2, 2, "success")];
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
}
