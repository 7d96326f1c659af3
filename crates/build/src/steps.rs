//! The steps that an attempt takes more than once: the check-out, `setup` and `test`.

use anyhow::{Result, ensure};
use relay_git::{Limit, Oid};
use relay_paperwork::Stamps;
use relay_process::Finished;
use relay_worktree::{Claim, Extras, Worktree};

use crate::job::Job;
use crate::shell::transcript;
use crate::work::{self, Work};
use crate::{BuildOutcome, TargetTests, TestResult, Trial, flaky_note, run_isolated};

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

/// How `setup` ended, if it failed. A run that a stop cut short says nothing, and is an error.
pub(crate) fn setup(job: &Job, worktree: &Worktree) -> Result<Option<Finished>> {
    let config = &job.project.config;
    let Some(command) = &config.setup else { return Ok(None) };
    job.stage("setup");
    let run = run_isolated(&job.spec(command, worktree.path(), config.setup_timeout), &|| {
        job.cancelled()
    })?;
    ensure!(run.ok() || !job.cancelled(), "stopped");
    Ok(Some(run).filter(|run| !run.ok()))
}

pub(crate) fn setup_transcript(job: &Job, run: &Finished) -> String {
    transcript(job.project.config.setup.as_deref().unwrap_or("setup"), run)
}

/// Tests the change, and returns the failure if `test` fails. `cut_short` is how the failure's
/// reason starts.
pub(crate) fn test(
    job: &Job,
    worktree: &mut Worktree,
    cut_short: &str,
) -> Result<Option<BuildOutcome>> {
    let Some(command) = &job.project.config.test else { return Ok(None) };
    let result = run_test(job, worktree, command)?;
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
    let on_target = try_target(job, worktree)?;
    if let Some(Trial::Red(failure)) = &on_target {
        job.add_to_report(&red_target_remark(job, failure));
    }
    let target_fails = matches!(on_target, Some(Trial::Red(_)));
    Ok(Some(BuildOutcome::Failed {
        reason: format!("{cut_short}`test` {}", result.last.end),
        target_fails,
    }))
}

/// What `test` does on the target without the change. Unless that is known, the worktree is used to
/// find out.
pub(crate) fn try_target(job: &Job, worktree: &mut Worktree) -> Result<Option<Trial>> {
    let Some(command) = &job.project.config.test else { return Ok(None) };
    let run = || -> Result<Option<Trial>> {
        job.note("── the target, without the change");
        check_out(job, worktree, None)?;
        if setup(job, worktree)?.is_some() {
            return Ok(None);
        }
        worktree.after_setup()?;
        Ok(Some(Trial::of(job.project, command, &run_test(job, worktree, command)?.last)))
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

fn run_test(job: &Job, worktree: &Worktree, command: &str) -> Result<TestResult> {
    job.stage("test");
    let spec = job.spec(command, worktree.path(), job.project.config.test_timeout);
    let result = job.test_runner(&|| job.cancelled())?.run(&spec, worktree)?;
    ensure!(result.last.ok() || !job.cancelled(), "stopped");
    Ok(result)
}
