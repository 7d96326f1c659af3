//! The steps of one attempt, in order.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use relay_config::{NoChange, RetryFrom};
use relay_git::{Limit, Merge, Oid};
use relay_paperwork::Stamps;
use relay_process::Finished;
use relay_protocol::{Report, fence, one_line, section};
use relay_worktree::{Claim, Extras, Worktree};

use crate::backup::Backup;
use crate::job::Job;
use crate::judge::{self, Left};
use crate::work::{self, Work};
use crate::{GRACE, Refresh, Templates, Verdict, executor, leaks, prompt};

const REFRESHED: &str = "The branch or the target has moved since, and Relay merged the two with no agent.";

pub(crate) fn run(job: &Job, templates: Templates) -> Result<Verdict> {
    let (stamps, config, order) = (Stamps::of(job.project), &job.project.config, job.order);
    job.stage("preparing");
    job.allow_git();
    let pool = job.project.build_pool();
    // What a build that was killed left in its worktree is where this one starts.
    pool.rescue()?;
    let mut worktree = pool.take()?;
    let mut backup = Backup::begin(job, &worktree)?;
    if let (Some(why), Some(tip)) = (order.refresh, &order.pushed) {
        backup.finish(job)?;
        let verdict = refresh(job, &mut worktree, why, tip)?;
        return worktree.release().map(|()| verdict);
    }
    let earlier = work::earlier(stamps, order, &job.brief, config.retry.from == RetryFrom::Fresh)?;
    let (base, remarks) = prepare(job, &mut worktree, earlier.as_ref())?;
    let prompt = prompt::write(job, templates, &remarks)?;
    backup.finish(job)?;
    ensure!(!job.cancelled(), "stopped");

    worktree.claim(&work::claim(order, &base, order.pushed.as_deref()))?;
    job.stage("agent");
    let outcome = executor::run(job, &worktree, prompt)?;
    if outcome.ending != relay_agent::Ending::Finished {
        job.note(&format!("== {}", outcome.ending));
    }
    // Nothing may still be writing when the work is saved.
    job.marker.sweep(GRACE);
    relay_process::end_descendants(GRACE);
    let text = executor::report(job, worktree.path());
    job.add_to_report(&text.clone().unwrap_or_else(|| last_words(&outcome.last_words)));
    job.allow_git();
    let saved = worktree.save()?;
    job.post.iter().try_for_each(|post| post.export(job))?;
    let tree = stamps.blank(&saved.tree)?;
    // What `test` writes is no part of the work, even if this process dies meanwhile.
    worktree.claim(&scrap(job))?;

    let leaks = if job.cancelled() { Vec::new() } else { leaks::added(job.project, &stamps.blank(&base)?, &tree)? };
    let report = text.as_deref().map(Report::parse);
    let left = Left {
        ending: &outcome.ending,
        denied: &outcome.denied,
        changed: tree != stamps.blank(&base)?,
        edited_submodules: &saved.edited_submodules,
        leaks: &leaks,
        report: report.as_ref(),
        signal: &job.brief.signal,
        must_vouch: config.test.is_none() && config.needs_evidence,
        no_change_is_done: config.no_change == NoChange::Done,
    };
    let verdict = match judge::before_test(&left) {
        // A halt may have killed the agent before the build saw the switch.
        Some(Verdict::Failed { .. }) if job.cancelled() => Verdict::Interrupted,
        Some(Verdict::Failed { reason, .. }) if !config.retry.agent_failures => Verdict::Blocked(reason),
        Some(verdict) => verdict,
        None => match test(job, &mut worktree, &judge::cut_short(&outcome.ending))? {
            Some(failure) => failure,
            // The search for credentials may have been skipped.
            None if job.cancelled() => Verdict::Interrupted,
            None if left.changed => Verdict::Passed(work::publish(stamps, order, &job.brief.title, &base, &tree)?),
            None => Verdict::Unchanged,
        },
    };
    let no_room = relay_process::free_bytes(worktree.path())? < config.watchdog.min_free;
    worktree.release()?;
    // On a full disk, anything fails.
    Ok(if no_room && matches!(verdict, Verdict::Failed { .. }) { Verdict::Interrupted } else { verdict })
}

/// Merges the target into the branch at `tip` and tests the result, with no agent.
fn refresh(job: &Job, worktree: &mut Worktree, why: Refresh, tip: &str) -> Result<Verdict> {
    let (stamps, order) = (Stamps::of(job.project), job.order);
    let report = job.brief.record.get(section::REPORT).unwrap_or_default();
    job.add_to_report(report.split(REFRESHED).next().unwrap_or_default());
    // The gate sends a conflict back to an agent.
    let Merge::Clean(tree) = stamps.merge(&order.target, tip)? else { return Ok(Verdict::Passed(tip.into())) };
    let work = Work { base: order.target.clone(), tree: stamps.blank(&tree)?, conflicts: Vec::new() };
    check_out(job, worktree, Some(&work))?;
    worktree.claim(&scrap(job))?;
    job.add_to_report(REFRESHED);
    if let Some(failure) = setup(job, worktree)? {
        job.add_to_report(&shown(job, "setup", &failure));
        return Ok(Verdict::Failed { reason: format!("`setup` {}", failure.end), target_fails: false });
    }
    worktree.after_setup()?;
    Ok(match test(job, worktree, "")? {
        Some(failure) => failure,
        None if why == Refresh::Pushed => Verdict::Passed(tip.into()),
        None => Verdict::Passed(work::publish(stamps, order, &job.brief.title, &work.base, &work.tree)?),
    })
}

fn scrap(job: &Job) -> Claim {
    Claim { reference: format!("refs/relay/scrap/{}", job.dir.key), message: "After a test".into() }
}

/// Fills the worktree and runs `setup`. Returns the target's commit that it holds, and what the agent should know.
fn prepare(job: &Job, worktree: &mut Worktree, earlier: Option<&Work>) -> Result<(Oid, Vec<String>)> {
    let (mut base, mut conflicts) = check_out(job, worktree, earlier)?;
    let mut remarks: Vec<String> =
        earlier.iter().map(|_| "The worktree holds the work so far. Carry on from it.".into()).collect();
    if let Some(failure) = setup(job, worktree)? {
        // It is the agent's to mend only if the work so far is what broke it.
        if earlier.is_none() || fails_on_target(job, worktree, setup)? {
            bail!("`setup` {}: {}", failure.end, one_line(failure.tail.trim().lines().last().unwrap_or_default(), 300));
        }
        (base, conflicts) = check_out(job, worktree, earlier)?;
        remarks.push(format!(
            "The project's setup fails on that work. Mend that first.\n\n{}",
            shown(job, "setup", &failure)
        ));
    }
    if job.project.config.setup.is_some() {
        worktree.after_setup()?
    } else {
        worktree.without_a_setup()?
    }
    if !conflicts.is_empty() {
        let files = fence(&conflicts.join("\n"));
        remarks.push(format!(
            "What has landed meanwhile was merged in, and left conflict markers in these files. Resolve each \
             conflict, keeping what both sides meant.\n\n{files}"
        ));
    }
    Ok((base, remarks))
}

/// Returns the target's commit that the worktree then holds, and the files that conflict.
fn check_out(job: &Job, worktree: &mut Worktree, work: Option<&Work>) -> Result<(Oid, Vec<String>)> {
    let project = job.project;
    let start = work::start(Stamps::of(project), work, &job.order.target)?;
    let limit = Limit { timeout: project.config.setup_timeout, cancel: &|| job.cancelled() };
    let (checkout, copy, remote_url) = (&project.checkout, &project.config.copy, &project.clone.remote().url);
    job.allow_git();
    worktree.check_out(&start.head, &job.order.branch, &Extras { checkout, copy, remote_url, limit })?;
    let merged = start.merge.map(|target| worktree.merge(&target)).transpose()?;
    Ok((
        start.base,
        work.into_iter().flat_map(|work| work.conflicts.clone()).chain(merged.into_iter().flatten()).collect(),
    ))
}

/// How `setup` ended, if it failed.
fn setup(job: &Job, worktree: &Worktree) -> Result<Option<Finished>> {
    let config = &job.project.config;
    Ok(step(job, worktree, "setup", config.setup.as_deref(), config.setup_timeout)?.filter(|run| !run.ok()))
}

/// The failure, if `test` fails.
fn test(job: &Job, worktree: &mut Worktree, cut_short: &str) -> Result<Option<Verdict>> {
    let config = &job.project.config;
    let run_test =
        |job: &Job, worktree: &Worktree| step(job, worktree, "test", config.test.as_deref(), config.test_timeout);
    let Some(run) = run_test(job, worktree)? else { return Ok(None) };
    job.add_to_report(&format!("Relay ran `test` itself:\n\n{}", shown(job, "test", &run)));
    if run.ok() {
        return Ok(None);
    }
    let on_target = |job: &Job, worktree: &Worktree| match setup(job, worktree)? {
        None => Ok(run_test(job, worktree)?.filter(|run| !run.ok())),
        Some(_) => Ok(None),
    };
    let target_fails = config.retry.halt_after.is_some()
        && job.order.attempt >= config.retry.attempts
        && fails_on_target(job, worktree, on_target)?;
    Ok(Some(Verdict::Failed { reason: format!("{cut_short}`test` {}", run.end), target_fails }))
}

fn fails_on_target(
    job: &Job,
    worktree: &mut Worktree,
    run: impl Fn(&Job, &Worktree) -> Result<Option<Finished>>,
) -> Result<bool> {
    job.note("── the same, on the target without the change");
    check_out(job, worktree, None)?;
    Ok(run(job, worktree)?.is_some())
}

/// Runs a command, if it is set. One that a stop cut short says nothing, and is an error.
fn step(
    job: &Job,
    worktree: &Worktree,
    name: &str,
    command: Option<&str>,
    limit: Duration,
) -> Result<Option<Finished>> {
    let Some(command) = command else { return Ok(None) };
    job.stage(name);
    let run = job.shell(command, worktree.path(), limit)?;
    ensure!(run.ok() || !job.cancelled(), "stopped");
    Ok(Some(run))
}

/// A command and the end of its output, as a code block.
fn shown(job: &Job, name: &str, run: &Finished) -> String {
    let config = &job.project.config;
    let command = if name == "setup" { &config.setup } else { &config.test };
    let output = format!("$ {}\n{}", command.as_deref().unwrap_or(name), relay_process::plain_text(&run.tail));
    fence(&format!("{}\n[{}]", output.trim_end(), run.end))
}

fn last_words(words: &str) -> String {
    match words.trim() {
        "" => "The agent wrote no report.".into(),
        words => format!("The agent wrote no report. Its last words:\n\n{}", fence(words)),
    }
}
