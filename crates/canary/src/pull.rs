//! The revert by pull request, for a base that refuses a push.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use relay_forge::{CheckState, Forge, Merging, Pull, PullState, Queue, retry_merge};
use relay_git::{Commit, short};
use relay_paperwork::{CHANGE_TRAILER, Intent};
use relay_project::{Alarm, Cancel, Push};
use relay_protocol::Slot;
use relay_role::PassContext;

use crate::revert::Revert;

/// How long a forge may keep saying "later".
const MERGE_RETRY_LIMIT: Duration = Duration::from_mins(1);

/// Whether the forge shows that a merge with no trailer, such as a merge queue makes, is the
/// reviewer's.
pub(crate) fn forge_confirms(forge: Option<&Forge>, slot: &Slot, merge: &Commit) -> Result<bool> {
    let asked = forge.zip(slot.pr).filter(|_| merge.trailers(CHANGE_TRAILER).next().is_none());
    let pull = asked.map(|(forge, number)| forge.pull(number)).transpose()?.flatten();
    let intent = pull
        .filter(|pull| pull.state == PullState::Merged(merge.id.clone()))
        .as_ref()
        .and_then(Intent::of);
    Ok(intent.is_some_and(|intent| Some(intent.change) == slot.commit))
}

/// Has the forge merge `commit`, which reverts `merge` on the base's tip.
pub(crate) fn revert(
    context: &PassContext,
    forge: &Forge,
    merge: &Commit,
    commit: &str,
    cancel: Cancel,
) -> Result<Revert> {
    let project = context.project;
    let git = context.project.git();
    let settings = &context.project.config;
    let branch = format!("{}revert-{}", settings.branch_prefix, short(&merge.id));
    let made = git.log(&["-1", commit])?.pop().context("the revert is gone from Relay's clone")?;
    // An earlier pass may have pushed one, on an earlier tip.
    let pushed = project.clone.tip(&branch)?;
    let head = match &pushed {
        None => commit.to_owned(),
        Some(pushed) if git.is_ancestor(&made.parents[0], pushed)? => pushed.clone(),
        Some(pushed) => project.signed(
            &git.commit(&git.tree_id(commit)?, &[pushed, &made.parents[0]], &made.message)?,
            cancel,
        )?,
    };
    match project.push(&head, &branch, pushed.as_deref(), cancel)? {
        Push::Landed => {}
        Push::Raced => bail!("{branch} moved while Relay pushed the revert to it"),
        Push::Refused(why) => {
            return Ok(Revert::Refused(format!(
                "the remote refused the revert, on {branch} too: {why}"
            )));
        }
    }
    let pull = match forge.propose(
        &branch,
        &project.base,
        made.subject(),
        made.message.split_once('\n').map_or("", |(_, body)| body.trim()),
    )? {
        Ok(pull) => pull,
        Err(why) => {
            return Ok(Revert::Impossible(format!(
                "{} refused a pull request from {branch}: {why}",
                forge.name()
            )));
        }
    };
    Ok(match merge_revert(context, forge, &pull, &head, &made.message, cancel)? {
        Ok(merged) => {
            project.fetch(cancel)?;
            // The revert has landed, so a branch that stays behind does no harm.
            let _ = project.clone.delete(&branch, &head, cancel);
            Revert::By(merged)
        }
        Err(why) => Revert::Impossible(format!(
            "the revert is not merged ({why}). Merge it now: `{}`",
            forge.merge_command(&pull)
        )),
    })
}

/// Asks the forge to merge the revert, and keeps asking while required checks are still running.
fn merge_revert(
    context: &PassContext,
    forge: &Forge,
    pull: &Pull,
    head: &str,
    message: &str,
    cancel: Cancel,
) -> Result<Result<String, String>> {
    let project = context.project;
    let settings = &context.project.config;
    let started = Instant::now();
    let pause = || {
        if started.elapsed() > settings.canary.down_for {
            let text = format!(
                "Production is broken, and its revert waits for its checks. To merge it now: `{}`",
                forge.merge_command(pull)
            );
            // An alert that cannot be raised must not stop the revert. The next pause tries again.
            let _ = project.set_alarms("canary", &[Alarm::urgent("unfinished", text)]);
        }
        context.sleep(settings.canary.interval.max(Duration::from_secs(1)), cancel)
    };
    let ask = |waited: Duration| -> Result<Option<Merging>> {
        // The checks are read first, so that a refusal is final only if they had ended before it.
        let checks = forge.checks(head)?;
        let required = forge.rules(&pull.base)?.required;
        let may_start = checks.len() < required.len() && waited < settings.ci.appear;
        let is_pending = checks.iter().any(|check| check.state == CheckState::Pending);
        let awaits_checks = !required.is_empty() && (may_start || is_pending);
        Ok(match forge.merge(pull, head, message)? {
            Merging::Refused(_) if awaits_checks && waited < settings.ci.timeout => None,
            answer => Some(answer),
        })
    };
    let pause_or_stop = || {
        ensure!(pause(), "stopped");
        Ok(())
    };
    match retry_merge(MERGE_RETRY_LIMIT, ask, pause_or_stop)? {
        Merging::Merged(commit) => Ok(Ok(commit)),
        Merging::Queued => {
            let ended = forge.follow_queue(pull, settings.ci.timeout, &pause)?;
            ensure!(!cancel(), "stopped");
            Ok(match ended {
                Queue::Merged(commit) => Ok(commit),
                _ => Err("it did not get through the merge queue".into()),
            })
        }
        // The next pass brings the branch up to date.
        Merging::Behind => bail!("the base moved under the revert"),
        // An error makes the canary alert and keep trying.
        Merging::Later(why) => {
            bail!(
                "{} is not ready to merge it ({why}): `{}`",
                forge.name(),
                forge.merge_command(pull)
            )
        }
        Merging::Refused(why) => Ok(Err(why)),
    }
}
