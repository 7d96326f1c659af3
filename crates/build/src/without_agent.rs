//! The builds that need no agent: a branch that takes in the target, and a plain revert.

use anyhow::Result;
use relay_git::Merge;
use relay_paperwork::Stamps;
use relay_protocol::section;
use relay_worktree::Worktree;

use crate::job::Job;
use crate::steps::{self, check_out};
use crate::transcript::{listing, transcript};
use crate::work::{self, Work};
use crate::{BuildOutcome, FailedCommand, Refresh, SetupAndTest};

const REFRESHED: &str =
    "The branch or the target has moved since, and Relay merged the two with no agent.";

/// Merges the target into the branch at `tip` and tests the result, with no agent.
pub(crate) fn refresh(
    job: &Job,
    worktree: &mut Worktree,
    why: Refresh,
    tip: &str,
) -> Result<BuildOutcome> {
    let stamps = Stamps::of(job.project);
    let order = job.order;
    let report = job.brief.record.get(section::REPORT).unwrap_or_default();
    job.add_to_report(report.split(REFRESHED).next().unwrap_or_default());
    // The gate sends a conflict back to an agent.
    let Merge::Clean(tree) = stamps.merge(&order.target, tip)? else {
        return Ok(BuildOutcome::Passed(tip.into()));
    };
    let work =
        Work { base: order.target.clone(), tree: stamps.blank(&tree)?, conflicts: Vec::new() };
    job.add_to_report(REFRESHED);
    Ok(match test_without_agent(job, worktree, &work)? {
        Some(failure) => failure,
        None if why == Refresh::Pushed => BuildOutcome::Passed(tip.into()),
        None => publish(job, &work)?,
    })
}

/// Undoes the landings that the brief names, and tests the result. If either fails, the next attempt
/// has an agent.
pub(crate) fn revert(job: &Job, worktree: &mut Worktree) -> Result<BuildOutcome> {
    let stamps = Stamps::of(job.project);
    let Some(work) = work::reverted(stamps, &job.brief, &job.order.target)? else {
        let why =
            "the history no longer has the change that it is to take out; revert that with git";
        return Ok(BuildOutcome::Blocked(why.into()));
    };
    if !work.conflicts.is_empty() {
        let reason =
            format!("later changes conflict with the revert, in {}", work.conflicts.join(", "));
        return Ok(BuildOutcome::Failed { reason, target_fails: false });
    }
    let changes = stamps.git.differences(&stamps.blank(&work.base)?, &work.tree)?;
    if changes.is_empty() {
        return Ok(BuildOutcome::Unchanged);
    }
    let paths: Vec<String> = changes.iter().map(|change| change.path().to_owned()).collect();
    job.add_to_report(&format!(
        "Relay undid the change with no agent, in these files:\n\n{}",
        listing(&paths, 20)
    ));
    test_without_agent(job, worktree, &work)?.map_or_else(|| publish(job, &work), Ok)
}

/// Runs `setup` and `test` on the work, and returns their failure.
fn test_without_agent(
    job: &Job,
    worktree: &mut Worktree,
    work: &Work,
) -> Result<Option<BuildOutcome>> {
    check_out(job, worktree, Some(work))?;
    steps::claim_as_scrap(job, worktree)?;
    Ok(match job.commands().setup_and_test(worktree)? {
        SetupAndTest::SetupFailed(FailedCommand { command, run }) => {
            job.add_to_report(&transcript(&command, &run));
            Some(BuildOutcome::Failed {
                reason: format!("`setup` {}", run.end),
                target_fails: false,
            })
        }
        SetupAndTest::NoTest => None,
        SetupAndTest::Tested(result) => steps::judge_test(job, worktree, &result, "")?,
    })
}

fn publish(job: &Job, work: &Work) -> Result<BuildOutcome> {
    let stamps = Stamps::of(job.project);
    work::publish(stamps, job.order, &job.brief.title, &work.base, &work.tree)
        .map(BuildOutcome::Passed)
}
