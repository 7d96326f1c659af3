//! Says whether a change may merge. It changes nothing.

mod answer;
mod ci;
mod consult;
pub mod diff;
mod gather;
mod judge;
pub mod scope;
mod shell;
#[cfg(test)]
mod tests;
mod texts;
pub mod weakening;

use anyhow::Result;
use relay_paperwork::Papers;
use relay_project::Project;

pub use answer::{Answer, Candidate, Verdict};
pub use consult::waited;
pub use diff::{FileChange, conflict_markers};
pub use scope::scope_holds;
pub use weakening::weakenings;

/// Judges the change in the slot, as of the last fetch. `what` is the branch, or the pull request as `#N` or `N`,
/// that the caller means to merge: a verdict for any other is refused.
pub fn ask(project: &Project, papers: &Papers, what: Option<&str>) -> Result<Answer> {
    let slot = &papers.slot;
    // By its exact name, since git would read `main~1` as a commit.
    let head = project.clone.branches()?.remove(slot.branch.as_deref().unwrap_or_default());
    let (base, target) = (project.base_tip()?, project.target_tip()?);
    let gather = |head: String| gather::branch(project.git(), &project.config, &base, &target, &head);
    let branch = head.map(gather).transpose()?;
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
    Ok(judge::judge(&facts))
}
