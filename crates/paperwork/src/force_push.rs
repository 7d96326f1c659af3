//! A force push that takes briefs or landings away halts Relay until the owner has said whether it
//! was meant.
//!
//! The clone notices each rewrite of the base, the integration branch and the paperwork's, and
//! keeps the old tip.

mod loss;
mod recover;

use anyhow::Result;
use relay_process::Lock;
use relay_project::{Cancel, Project, RewriteStage};
use relay_protocol::{Halt, HaltKind, Slot};

use self::loss::Loss;
pub use self::recover::recover;
use crate::{Revision, update};

const ROLE: &str = "reviewer";

/// Whether a force push has halted Relay. The paperwork may then be an old version, on which no
/// role may act.
pub fn awaits_recovery(slot: &Slot) -> bool {
    slot.halts.iter().any(is_for_force_push)
}

fn is_for_force_push(halt: &Halt) -> bool {
    halt.is(ROLE, HaltKind::ForcePush)
}

/// Adds a halt for losses that are not reported yet, so that Relay halts from the fetch that showed
/// them.
pub(crate) fn add_unreported_halt(project: &Project, slot: &mut Slot) -> Result<()> {
    let losses = Loss::all(project, RewriteStage::Found)?;
    if !losses.is_empty() && !awaits_recovery(slot) {
        let what: Vec<String> = losses.iter().map(Loss::describe).collect();
        let cause = format!(
            "{}. `relay recover` brings that back; `relay resume` goes on without it.",
            what.join(", and ")
        );
        slot.halts.push(Halt::new(ROLE, HaltKind::ForcePush, &project.redact(&cause)));
    }
    Ok(())
}

/// Writes that halt into the paperwork, where the owner can see and lift it. Rewrites that took
/// nothing are settled.
pub fn report_force_pushes(project: &Project, cancel: Cancel) -> Result<()> {
    let clone = &project.clone;
    if clone.rewrites(RewriteStage::Found)?.is_empty() {
        return Ok(());
    }
    let Some(_lock) = Lock::try_take(project.home.lock("force-push"))? else { return Ok(()) };
    let found = clone.rewrites(RewriteStage::Found)?;
    let losses = Loss::all(project, RewriteStage::Found)?;
    if !losses.is_empty() {
        // The owner has gone on without what earlier force pushes took, so `relay recover` must
        // leave that alone.
        if !awaits_recovery(&crate::Papers::as_stored(project)?.slot) {
            for earlier in clone.rewrites(RewriteStage::Reported)? {
                clone.advance_rewrite(&earlier, RewriteStage::Settled)?;
            }
        }
        update(project, cancel, |papers| {
            Ok(Some(Revision::new("halt after a force push").slot(&papers.slot)))
        })?;
    }
    for rewrite in found {
        let took_something = losses.iter().any(|loss| loss.rewrite == rewrite);
        let stage = if took_something { RewriteStage::Reported } else { RewriteStage::Settled };
        clone.advance_rewrite(&rewrite, stage)?;
    }
    Ok(())
}
