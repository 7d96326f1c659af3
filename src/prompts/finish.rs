//! The one pull request at the end, and its merge if that was asked for.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use relay_forge::{Forge, Merging, Pull, retry_merge};
use relay_overnight::Event;
use relay_paperwork::{inert, inert_markers, product};
use relay_pr_gate::GateDecision;
use relay_project::Project;
use relay_role::Signals;

use super::PromptsArgs;
use super::plan::Plan;
use super::report::Prompts;
use crate::say;

pub(super) fn finish(
    project: &Project,
    plan: &Plan,
    args: &PromptsArgs,
    source: &mut Prompts,
    signals: &Signals,
) -> Result<()> {
    let batch = &plan.batch;
    let git = project.git();
    let head = project.base_tip()?;
    let mut tell = |event: Option<Event>, text: String| {
        if let Some(event) = event {
            source.journal.event(Event { message: Some(text.clone()), ..event });
        }
        source.journal.notify(&format!("🚨 {text}"));
        // The journal has the text, so a closed terminal loses nothing.
        let _ = say(&source.journal.clean(&text));
    };
    let fork = project
        .clone
        .tip(&batch.base_branch)?
        .map(|base| git.merge_base(&base, &head))
        .transpose()?
        .flatten();
    let is_empty = fork.map(|fork| product(git, &fork)).transpose()? == Some(product(git, &head)?);
    let Some(forge) = project.forge.as_ref().filter(|_| !args.here && !is_empty) else {
        let why = if args.here {
            "--continue opens none"
        } else if is_empty {
            "it changes nothing"
        } else {
            "there is no forge"
        };
        tell(None, format!("{} is finished, with no pull request: {why}.", batch.branch_name));
        return Ok(());
    };
    // A state that overnight-kit wrote has only the status.
    let doubt = |done: &relay_overnight::Completion| {
        let late = done
            .more
            .get("ci_status")
            .is_some_and(|status| status == "timeout")
            .then_some("CI did not finish in time");
        Some(format!(
            "{}: {}",
            done.id,
            done.more.get("flagged").and_then(|flags| flags.as_str()).or(late)?
        ))
    };
    let flags: Vec<String> = source.state.completions.iter().filter_map(doubt).collect();
    let flagged = (!flags.is_empty()).then(|| {
        format!(
            "## Flagged: look at these first\n\n{}\n\n",
            relay_protocol::fence(&flags.join("\n"))
        )
    });
    let body: String =
        (flagged.unwrap_or_default() + &batch.pr_body).chars().take(60_000).collect();
    let pull = forge.propose(
        &batch.branch_name,
        &batch.base_branch,
        &batch.pr_title,
        &inert_markers(&project.redact(&body)),
    )?;
    let pull = pull.map_err(|why| anyhow!("{} refuses the pull request: {why}", forge.name()))?;
    let event = |kind: &str| Some(Event { url: Some(pull.url.clone()), ..Event::new(kind) });
    tell(event("pr.opened"), format!("The pull request is open: {}", pull.url));
    let Some(method) = batch.merge_strategy.strip_prefix("auto-") else { return Ok(()) };
    let outcome = if flags.is_empty() {
        merge(project, forge, &pull, method, &head, signals)?
    } else {
        Err(flags.join("; "))
    };
    match outcome {
        Ok(how) => tell(event("pr.automerge"), format!("{how}: {}", pull.url)),
        Err(why) => tell(
            event("decision"),
            format!("It is not merged, and is left to you ({why}): {}", pull.url),
        ),
    }
    Ok(())
}

/// Waits for the pull request's own CI. The inner error is why it stays open.
fn merge(
    project: &Project,
    forge: &Forge,
    pull: &Pull,
    method: &str,
    head: &str,
    signals: &Signals,
) -> Result<Result<&'static str, String>> {
    let onto = project.aimed_at(&pull.base);
    let message = format!("{}\n\nPull request {}.", inert(&pull.title, 200), pull.number);
    let ask = |waited| -> Result<Option<Merging>> {
        ensure!(
            !signals.ending() && project.switch().is_none(),
            "the run was stopped before the merge"
        );
        Ok(match relay_pr_gate::ask_ci(&onto, head, waited)? {
            GateDecision::Wait(_) => None,
            GateDecision::Refuse(why) => Some(Merging::Refused(why)),
            GateDecision::Hold(why) => Some(Merging::Refused(why.join("; "))),
            GateDecision::Pass => Some(forge.merge_by(method, pull, head, &message)?),
        })
    };
    let pause = || {
        let paused = Instant::now();
        while paused.elapsed() < project.config.poll && !signals.ending() {
            thread::sleep(Duration::from_millis(25));
        }
        Ok(())
    };
    Ok(match retry_merge(project.config.ci.timeout, ask, pause)? {
        Merging::Merged(_) => Ok("It is merged"),
        Merging::Queued => Ok("It is in the merge queue"),
        Merging::Behind => Err(format!("it is behind {}", pull.base)),
        Merging::Later(why) | Merging::Refused(why) => Err(why),
    })
}
