//! The steps that an attempt takes more than once: the check-out, and tests of the change and
//! of the target.

use anyhow::Result;
use relay_git::{Limit, Oid};
use relay_paperwork::Stamps;
use relay_worktree::{Claim, Extras, Worktree};

use crate::job::Job;
use crate::transcript::{failed_tests_note, transcript};
use crate::work::{self, Work};
use crate::{BuildOutcome, TargetTests, TestResult, Trial, flaky_note};

/// Returns the target's commit that the worktree then holds, and the files that conflict.
pub(crate) fn check_out(
    job: &Job,
    worktree: &mut Worktree,
    work: Option<&Work>,
) -> Result<(Oid, Vec<String>)> {
    let project = job.project;
    let start = work::start(Stamps::of(project), work, &job.order.target)?;
    let extras = Extras {
        checkout: &project.checkout,
        copy: &project.config.copy,
        remote_url: &project.clone.remote().url,
        limit: Limit { timeout: project.config.setup_timeout, cancel: &|| job.cancelled() },
    };
    job.allow_git();
    worktree.check_out(&start.head, &job.order.branch, &extras)?;
    let mut conflicts = work.map(|work| work.conflicts.clone()).unwrap_or_default();
    if let Some(target) = start.merge {
        conflicts.extend(worktree.merge(&target)?);
    }
    Ok((start.base, conflicts))
}

/// Marks what is written from now on as no part of the work, even if this process dies meanwhile.
pub(crate) fn claim_as_scrap(job: &Job, worktree: &mut Worktree) -> Result<()> {
    worktree.claim(&Claim {
        reference: format!("refs/relay/scrap/{}", job.dir.key),
        message: "After a test".into(),
    })
}

/// Adds the change's `test` to the report, and returns the failure if it failed. `reason_prefix`
/// starts the failure's reason.
pub(crate) fn judge_test(
    job: &Job,
    worktree: &mut Worktree,
    result: &TestResult,
    reason_prefix: &str,
) -> Result<Option<BuildOutcome>> {
    let command = &result.command;
    job.add_to_report(&format!(
        "Relay ran `test` itself:\n\n{}",
        transcript(command, &result.last)
    ));
    if let Some(failure) = &result.flaky_failure {
        job.observe(|observed| {
            observed.flaky = Some(job.project.redact(&flaky_note(command, failure)))
        });
    }
    if result.last.ok() {
        return Ok(None);
    }
    let failed = result.failed_tests();
    if !failed.is_empty() {
        job.add_to_report(&failed_tests_note(&failed));
    }
    let on_target = try_target(job, worktree)?;
    if let Some(Trial::Red(failure)) = &on_target {
        job.add_to_report(&red_target_remark(job, failure));
    }
    let target_fails = matches!(on_target, Some(Trial::Red(_)));
    Ok(Some(BuildOutcome::Failed {
        reason: format!("{reason_prefix}`test` {}", result.last.end),
        target_fails,
    }))
}

/// What `test` does on the target without the change. Unless that is known, the worktree is used to
/// find out.
pub(crate) fn try_target(job: &Job, worktree: &mut Worktree) -> Result<Option<Trial>> {
    let run = || -> Result<Option<Trial>> {
        job.note("── the target, without the change");
        check_out(job, worktree, None)?;
        Ok(Trial::after(job.project, &job.commands().setup_and_test(worktree)?))
    };
    let trial =
        TargetTests::of(job.project).try_once(&job.order.target, &|| job.cancelled(), run)?;
    job.observe(|observed| observed.target.clone_from(&trial));
    Ok(trial)
}

/// What an agent is told of a red target.
pub(crate) fn red_target_remark(job: &Job, failure: &str) -> String {
    // A cluster's worker does not know the name of the target.
    let target = if job.worker.is_some() { "the target" } else { job.project.target() };
    crate::red_target_note(target, failure)
}
