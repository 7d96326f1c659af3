//! The review's own examination, for `relay check`: of work that is not committed yet.

use std::path::Path;

use anyhow::{Context, Result, bail};
use relay_config::OnHold;
use relay_pr_gate::Candidate;
use relay_protocol::{Brief, BriefId, Review, Slot};
use relay_role::PassContext;

use crate::preview::PreviewLookup;
use crate::submission::Submission;
use crate::verdict::{Decision, decide};
use crate::workspace::ReviewWorkspace;
use crate::{NoResult, examine};

/// What the review would say of the tests, the browser and the proof.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Checked {
    pub review: Review,
    /// What ran and what it showed, in markdown.
    pub notes: String,
}

/// Examines the candidate in the worktrees of the context's project. Screenshots and the log go
/// into `evidence`.
pub fn check_change(
    context: &PassContext,
    brief: Option<Brief>,
    candidate: &Candidate,
    evidence: &Path,
) -> Result<Checked> {
    let named = brief.as_ref().and_then(|brief| brief.id.clone());
    let id = named.or_else(|| BriefId::parse("check")).context("the brief has no identity")?;
    let submission = Submission { id, slot: Slot::default(), brief };
    let workspace = ReviewWorkspace {
        log: evidence.join("check.log"),
        all_evidence: evidence.into(),
        ..ReviewWorkspace::new(context, &submission.id)
    };
    let examined = examine::examine(&workspace, &submission, candidate, PreviewLookup::NotWanted);
    let findings = match examined {
        Ok(findings) => findings,
        Err(NoResult::Failed(error)) => return Err(error),
        Err(NoResult::Stalled(alarm)) => bail!("the review would say: {}", alarm.text),
        Err(NoResult::Interrupted | NoResult::NextWake(_)) => bail!("the check was stopped"),
    };
    let review = match decide(&findings, OnHold::Wait) {
        Decision::Pass(_) => Review::Pass,
        Decision::Fail(why) => Review::Fail(why),
        Decision::Hold(holds) => Review::Hold(holds.join("; ")),
    };
    // The first note names commits, and this change has none.
    let notes = context.project.redact(&findings.notes[1..].join("\n\n"));
    Ok(Checked { review, notes })
}
