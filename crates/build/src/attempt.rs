//! The steps of one attempt, in order.

use anyhow::{Result, bail, ensure};
use relay_agent::Ending;
use relay_git::Oid;
use relay_paperwork::Stamps;
use relay_protocol::{Report, fence, one_line, section};
use relay_worktree::Worktree;

use crate::backup::Backup;
use crate::hooks::TargetHooks;
use crate::job::Job;
use crate::steps::{self, check_out};
use crate::transcript::transcript;
use crate::verify::Verifier;
use crate::work::{self, Work};
use crate::{BuildOutcome, GRACE, TargetHealth, TargetTests, Templates, Trial};
use crate::{FailedCommand, Stopped, executor, may_start_on_red_target, prompt, without_agent};

pub(crate) fn run(job: &Job, templates: Templates) -> Result<BuildOutcome> {
    // A cluster's worker has had no preflight.
    if let Some(Err(error)) = job.project.config.sandbox.is_on().then(relay_sandbox::check) {
        return Ok(BuildOutcome::Unavailable(Ending::CannotStart(format!("{error:#}"))));
    }
    job.stage("preparing");
    job.allow_git();
    let pool = job.project.build_pool();
    // What a build that was killed left in its worktree is where this one starts.
    pool.rescue()?;
    let mut worktree = pool.take()?;
    let mut backup = Backup::begin(job, &worktree)?;
    let verdict = match (job.order.refresh, &job.order.pushed) {
        (Some(why), Some(tip)) => {
            backup.finish(job)?;
            without_agent::refresh(job, &mut worktree, why, tip)?
        }
        _ if job.brief.is_plain_revert() => {
            backup.finish(job)?;
            without_agent::revert(job, &mut worktree)?
        }
        _ if waits_for_green_target(job, &mut worktree)? => BuildOutcome::Interrupted,
        _ => build(job, &mut worktree, &mut backup, templates)?,
    };
    if job.project.config.sandbox.is_on()
        && let Some(note) = relay_sandbox::refusals_note(&job.log)
    {
        job.add_to_report(&note);
    }
    let no_room =
        relay_process::free_bytes(worktree.path())? < job.project.config.watchdog.min_free;
    worktree.release()?;
    // On a full disk, anything fails.
    Ok(if no_room && matches!(verdict, BuildOutcome::Failed { .. }) {
        BuildOutcome::Interrupted
    } else {
        verdict
    })
}

/// A target that was red is tried again, once it has changed, before an agent is paid to build on
/// it.
fn waits_for_green_target(job: &Job, worktree: &mut Worktree) -> Result<bool> {
    let health = TargetTests::of(job.project).health(&job.order.target)?;
    if health == TargetHealth::NotKnownRed || may_start_on_red_target(&job.brief) {
        return Ok(false);
    }
    Ok(matches!(steps::try_target(job, worktree)?, Some(Trial::Red(_))))
}

/// Prepares the worktree, runs the agent, and verifies what it leaves.
fn build(
    job: &Job,
    worktree: &mut Worktree,
    backup: &mut Backup,
    templates: Templates,
) -> Result<BuildOutcome> {
    let order = job.order;
    let retry_from = job.project.config.retry.from;
    let earlier = work::earlier(Stamps::of(job.project), order, &job.brief, retry_from)?;
    let (base, mut remarks) = prepare(job, worktree, earlier.as_ref())?;
    let hooks = TargetHooks::find(job)?;
    if let Some(program) = hooks.as_ref().and_then(|hooks| hooks.missing_program(worktree.path())) {
        return Ok(BuildOutcome::Unavailable(Ending::CannotStart(format!(
            "the repository's hooks need {program}, which is not installed; install it, have `setup` do so, or set \
             `hooks: skip`"
        ))));
    }
    if hooks.is_some() {
        remarks.push("Relay also runs the repository's commit hooks on your whole change.".into());
    }
    // The feedback of an earlier attempt says so itself.
    if let TargetHealth::Red(failure) = TargetTests::of(job.project).health(&order.target)?
        && job.brief.record.get(section::FEEDBACK).is_none()
    {
        remarks.push(steps::red_target_remark(job, &failure));
    }
    let prompt = prompt::write(job, templates, &remarks)?;
    backup.finish(job)?;
    ensure!(!job.cancelled(), Stopped);
    let left_today = job.meter.left()?;

    worktree.claim(&work::claim(order, &base, order.pushed.as_deref()))?;
    job.stage("agent");
    let outcome = executor::run(job, worktree, &base, prompt, left_today)?;
    if outcome.ending != Ending::Finished {
        job.note(&format!("== {}", outcome.ending));
    }
    // Nothing may still be writing when the work is saved.
    job.marker.sweep(GRACE);
    relay_process::end_descendants(GRACE);
    // What cannot be removed now goes after the next attempt.
    let _ = relay_snapshot::disk::remove(&executor::check_home(job));
    let text = executor::report(job.dir, worktree.path());
    job.add_to_report(&text.clone().unwrap_or_else(|| last_words(&outcome.last_words)));
    let report = text.as_deref().map(Report::parse);
    let earlier_tree = earlier.as_ref().map(|work| work.tree.as_str());
    let hooks = hooks.as_ref();
    Verifier { job, worktree, hooks, base: &base, earlier_tree, agent: &outcome, report }.verdict()
}

/// Fills the worktree and runs `setup`. Returns the target's commit that it holds, and what the
/// agent should know.
fn prepare(
    job: &Job,
    worktree: &mut Worktree,
    earlier: Option<&Work>,
) -> Result<(Oid, Vec<String>)> {
    let (mut base, mut conflicts) = check_out(job, worktree, earlier)?;
    let mut remarks: Vec<String> = earlier
        .iter()
        .map(|_| "The worktree holds the work so far. Carry on from it.".into())
        .collect();
    if let Some(FailedCommand { command, run: failure }) = job.commands().setup(worktree)? {
        // It is the agent's to fix only if the work so far is what broke it.
        if earlier.is_none() || setup_fails_on_target(job, worktree)? {
            bail!(
                "`setup` {}: {}",
                failure.end,
                one_line(failure.tail.trim().lines().last().unwrap_or_default(), 300)
            );
        }
        (base, conflicts) = check_out(job, worktree, earlier)?;
        worktree.after_setup()?;
        let shown = transcript(&command, &failure);
        remarks.push(format!("The project's setup fails on that work. Fix that first.\n\n{shown}"));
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

fn setup_fails_on_target(job: &Job, worktree: &mut Worktree) -> Result<bool> {
    job.note("── the same, on the target without the change");
    check_out(job, worktree, None)?;
    Ok(job.commands().setup(worktree)?.is_some())
}

fn last_words(words: &str) -> String {
    match words.trim() {
        "" => "The agent wrote no report.".into(),
        words => format!("The agent wrote no report. Its last words:\n\n{}", fence(words)),
    }
}
