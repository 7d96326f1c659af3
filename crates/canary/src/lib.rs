//! Judges a merge in production, and reverts it if it broke something.
//!
//! It reverts only Relay's own merges, each at most once, and never a revert. Only `.stop` or a
//! signal ends a watch without a verdict.
//!
//! Start at `judgement.rs`, which decides from rounds of probes, with no I/O. `merge_watch.rs`
//! feeds it, and `revert.rs` acts on a bad verdict.

mod judgement;
mod merge_watch;
mod observe;
mod pull;
mod record;
mod revert;
#[cfg(test)]
mod tests;
mod undone;

use anyhow::Result;
use relay_git::{Commit, short};
use relay_paperwork::{Papers, alert_on_halts, awaits_recovery};
use relay_project::{Alarm, Cancel, Project, Switch};
use relay_protocol::{BriefId, Slot, Turn};
use relay_role::{NextWake, PassContext, Role};

use crate::merge_watch::MergeWatch;
use crate::record::{Finding, record};
use crate::undone::undone_by;

/// The canary. What it did is in the base's history.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Canary {}

impl Role for Canary {
    fn name(&self) -> &'static str {
        "canary"
    }

    fn process_scope(&self) -> Option<&'static str> {
        Some("canary")
    }

    fn pass(&mut self, context: &PassContext) -> Result<NextWake> {
        let project = context.project;
        alert_on_halts(project)?;
        if project.switch() == Some(Switch::Stop) {
            return Ok(NextWake::Halted(Switch::Stop.to_string()));
        }
        let papers = Papers::read(project)?;
        if awaits_recovery(&papers.slot) {
            return Ok(NextWake::Halted(papers.halted(project).unwrap_or_default()));
        }
        let slot = papers.slot;
        let (Turn::Canary, Some(id)) = (slot.turn(), &slot.brief) else {
            project.set_alarms("canary", &[])?;
            return Ok(NextWake::Idle);
        };
        let cancel = || context.ending() || project.switch() == Some(Switch::Stop);
        let Some(finding) = judge(context, id, &slot, &cancel)? else { return Ok(NextWake::Again) };
        let recorded = record(context, id, &slot, &finding, &cancel);
        let bad = matches!(
            finding.verdict,
            relay_protocol::Canary::Reverted(_) | relay_protocol::Canary::Unknown(_)
        );
        if recorded.is_err() && bad && !cancel() {
            // A remote that refuses a revert may also refuse the `Halt:` line. That line would have
            // raised the alert, so raise one here.
            project.set_alarms(
                "canary",
                &[Alarm::urgent("unfinished", format!("#{id} {}", finding.summary))],
            )?;
        }
        recorded.map(|()| NextWake::Again)
    }
}

fn judge(
    context: &PassContext,
    id: &BriefId,
    slot: &Slot,
    cancel: Cancel,
) -> Result<Option<Finding>> {
    use relay_protocol::Canary::{Skipped, Unknown};
    let project = context.project;
    let git = context.project.git();
    let merged = slot.merged.as_deref().unwrap_or_default();
    let skipped = |why: &str| {
        let summary = format!("was not watched: {why}.");
        Ok(Some(Finding::new(Skipped(why.into()), summary, String::new())))
    };
    if commit_on(project, &project.base, merged)?.is_none() {
        project.fetch(cancel)?;
    }
    let Some(merge) = commit_on(project, &project.base, merged)? else {
        if commit_on(project, &project.config.integration_branch, merged)?.is_some() {
            return skipped("it landed on the integration branch, which is not deployed");
        }
        let why = format!("its merge, {}, is not on {}", short(merged), project.base);
        let summary = format!("is not verified: {why}. Find out what became of it.");
        return Ok(Some(Finding::new(Unknown(why), summary, String::new())));
    };
    if project.config.canary.probes.is_empty()
        && undone_by(git, &project.base_tip()?, &merge)?.is_none()
    {
        return skipped("no probes are set");
    }
    context.doing(&format!("#{id}: waiting for the deploy"));
    MergeWatch { context, id, slot, merge: &merge, cancel }.run()
}

fn commit_on(project: &Project, branch: &str, id: &str) -> Result<Option<Commit>> {
    let git = project.git();
    match (git.commit_id(id)?, project.clone.tip(branch)?) {
        (Some(id), Some(tip)) if git.is_ancestor(&id, &tip)? => Ok(git.log(&["-1", &id])?.pop()),
        _ => Ok(None),
    }
}
