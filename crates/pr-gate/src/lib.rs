//! Says whether a change may merge, and if not, why.
//!
//! It never merges, pushes or edits anything, and never runs the change's code.
//!
//! Start reading at [`rule`]. `gather.rs` asks git for the facts, `judge.rs` decides on them, and
//! `consult.rs` adds what the forge and its CI say. [`scope`], [`weakening`] and `enforced.rs` find
//! the reasons to hold a change for its owner.

mod answer;
mod ci;
mod compat;
mod consult;
mod counted;
pub mod diff;
mod enforced;
mod gather;
mod judge;
pub mod scope;
mod shell;
#[cfg(test)]
mod tests;
mod texts;
pub mod weakening;

use std::time::Duration;

use anyhow::Result;
use relay_paperwork::Papers;
use relay_project::Project;

pub use crate::compat::*;
pub use answer::{Answer, Candidate, GateDecision, Ruling};
pub use consult::waited;
pub use diff::{FileChange, conflict_markers};
pub use scope::scope_holds;
pub use weakening::weakenings;

/// Judges the change in the slot, as of the last fetch. `what` is the branch, or the pull request
/// as `#N` or `N`, that the caller means to merge: a verdict for any other is refused.
pub fn ask(project: &Project, papers: &Papers, what: Option<&str>) -> Result<Answer> {
    Ok(rule(project, papers, what)?.answer)
}

/// The same, with people's objections told apart from the other holds.
pub fn rule(project: &Project, papers: &Papers, what: Option<&str>) -> Result<Ruling> {
    let slot = &papers.slot;
    // By its exact name, since git would read `main~1` as a commit.
    let head = project.clone.branches()?.remove(slot.branch.as_deref().unwrap_or_default());
    let base = project.base_tip()?;
    let target = project.target_tip()?;
    let gather =
        |head: String| gather::branch(project.git(), &project.config, &base, &target, &head);
    let mut branch = head.map(gather).transpose()?;
    if let Some(judge::Branch { trial: judge::Trial::Clean { candidate, holds, .. }, .. }) =
        &mut branch
    {
        holds.extend(enforced::holds(project, candidate)?);
    }
    let mut facts = judge::Facts {
        slot,
        asked: what,
        target: project.target(),
        needs_evidence: project.config.needs_evidence,
        branch,
        forge: Default::default(),
    };
    if let Ok((candidate, _)) = judge::admit(&facts) {
        facts.forge = consult::consult(project, papers, candidate)?;
    }
    Ok(Ruling { answer: judge::judge(&facts), objections: facts.forge.objections })
}

/// The candidate that the commit `change` would be on the commit `target`, and whether the gate
/// would hold it for what it touches. `None` if the two do not merge. No forge is asked.
pub fn foresee(project: &Project, target: &str, change: &str) -> Result<Option<(Candidate, bool)>> {
    let base = project.base_tip()?;
    Ok(match gather::branch(project.git(), &project.config, &base, target, change)?.trial {
        judge::Trial::Clean { candidate, holds, .. } => Some((candidate, !holds.is_empty())),
        _ => None,
    })
}

/// What CI alone says of the commit `head`, which is for the target and was pushed `waited` ago.
pub fn ask_ci(project: &Project, head: &str, waited: Duration) -> Result<GateDecision> {
    let findings = consult::ask_ci(project, head, &project.target_tip()?, waited)?;
    let doubts = [findings.holds, findings.warnings].concat();
    Ok(match findings.stop {
        Some(decision) => decision,
        None if doubts.is_empty() => GateDecision::Pass,
        None => GateDecision::Hold(doubts),
    })
}
