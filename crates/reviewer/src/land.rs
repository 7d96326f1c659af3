//! Puts a reviewed candidate on the target, as one commit.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};
use relay_git::{Git, Oid};
use relay_paperwork::{
    CHANGE_TRAILER, FLAG_TRAILER, MENDS_TRAILER, Messages, Papers, REVERT_TRAILER, graft, inert,
    product,
};
use relay_pr_gate::Candidate;
use relay_project::{Alarm, BranchMove, Cancel, JointPush, Project, Push};
use relay_protocol::BriefId;
use relay_role::{NextWake, PassContext};

use crate::submission::Submission;
use crate::{NoResult, ReviewResult, limits};

const TRIES: usize = 40;

/// A candidate that passed, and what its commit must say.
#[derive(Clone, Debug)]
pub(crate) struct Approval<'a> {
    pub id: &'a BriefId,
    pub title: &'a str,
    pub candidate: &'a Candidate,
    pub flags: Vec<String>,
    pub mends: bool,
    /// The landings that it takes out again.
    pub reverts: &'a [String],
}

/// Lands it, or asks for another pass if what the review rests on has moved. The caller holds the
/// landing lock.
pub(crate) fn land(
    context: &PassContext,
    submission: &Submission,
    approval: &Approval,
) -> ReviewResult<Oid> {
    let project = context.project;
    let cancel = || context.ending();
    for _ in 0..TRIES {
        match land_without_fetch(context, submission, approval)? {
            Some((commit, JointPush::Landed)) => return Ok(commit),
            Some((_, JointPush::Raced)) => {}
            Some((_, JointPush::Declined)) | None => break,
        }
    }
    project.fetch(&|| context.interrupted())?;
    for _ in 0..TRIES {
        // Read before the checks: another role's fetch may move the clone's refs at any time.
        let expected = project.clone.tip(project.target())?;
        let tip = expected.clone().map_or_else(|| project.base_tip(), Ok)?;
        require_current(context, submission, approval.candidate, &tip)?;
        let commit = signed_commit(project, &tip, approval, &cancel)?;
        match project.push(&commit, project.target(), expected.as_deref(), &cancel)? {
            Push::Landed => return Ok(commit),
            Push::Raced => {}
            Push::Refused(reason) => {
                let text = format!(
                    "#{} passed its review but cannot land: {}",
                    submission.id,
                    refusal(project, &reason)
                );
                return Err(NoResult::Stalled(Alarm::urgent("landing", text)));
            }
        }
    }
    Err(anyhow!(
        "{} moved {TRIES} times while Relay tried to land; look for what keeps pushing",
        project.target()
    )
    .into())
}

/// Makes the landing, and a push of it that fails if the remote has moved any branch on which the
/// review rests. `None` if there can be no such push.
fn land_without_fetch(
    context: &PassContext,
    submission: &Submission,
    approval: &Approval,
) -> ReviewResult<Option<(Oid, JointPush)>> {
    let project = context.project;
    if !project.clone.can_push_together() {
        return Ok(None);
    }
    let cancel = || context.ending();
    let target = project.target();
    let change = submission.slot.branch.as_deref().unwrap_or_default();
    let mut moves = Vec::new();
    for branch in BTreeSet::from([target, change, &project.base, &project.paperwork]) {
        let Some(tip) = project.clone.tip(branch)? else { return Ok(None) };
        moves.push(BranchMove::staying(branch, &tip));
    }
    let landing = moves.iter_mut().find(|it| it.branch == target);
    let Some(BranchMove { from: Some(tip), to, .. }) = landing else { return Ok(None) };
    require_current(context, submission, approval.candidate, tip)?;
    let commit = signed_commit(project, tip, approval, &cancel)?;
    *to = Some(commit.clone());
    Ok(Some((commit, project.push_together(&moves, &cancel)?)))
}

/// Asks for another pass unless all that the review rests on is as it was, with the target at
/// `tip`.
pub(crate) fn require_current(
    context: &PassContext,
    submission: &Submission,
    candidate: &Candidate,
    tip: &str,
) -> ReviewResult<Papers> {
    let project = context.project;
    let papers = Papers::read(context.project)?;
    project.mirror_switches()?;
    limits::require_no_halt(project, &papers)?;
    let head = project.clone.tip(submission.slot.branch.as_deref().unwrap_or_default())?;
    let same = head.as_ref() == Some(&candidate.change)
        && product(project.git(), tip)? == candidate.before;
    if same && submission.stands(&papers) && !context.interrupted() {
        Ok(papers)
    } else {
        Err(NoResult::NextWake(NextWake::Again))
    }
}

/// Why a push to the target was refused, and what to do.
pub(crate) fn refusal(project: &Project, reason: &str) -> String {
    let remote = project.clone.remote();
    let target = project.target();
    if remote.is_checkout() {
        format!(
            "your edits to {target} in the checkout are in the way; commit or stash them. Git says: {reason}"
        )
    } else {
        format!(
            "{remote} refuses the push to {target}; allow it, or change `deliver`. Git says: {reason}"
        )
    }
}

/// The commit that lands the change on `tip`, as it is pushed.
pub(crate) fn signed_commit(
    project: &Project,
    tip: &str,
    approval: &Approval,
    cancel: Cancel,
) -> Result<Oid> {
    project.signed(&commit(project.git(), &Messages::of(project), tip, approval)?, cancel)
}

/// The candidate's product with the paperwork of `tip`, as a commit on `tip`.
pub(crate) fn commit(
    git: &Git,
    messages: &Messages,
    tip: &str,
    approval: &Approval,
) -> Result<Oid> {
    git.commit(&graft(git, &approval.candidate.tree, tip)?, &[tip], &message(messages, approval))
}

pub(crate) fn message(messages: &Messages, approval: &Approval) -> String {
    let Approval { id, title, candidate, flags, mends, reverts } = approval;
    let mut trailers = vec![(CHANGE_TRAILER, format!("#{id} {}", candidate.change))];
    trailers.extend(flags.iter().map(|flag| (FLAG_TRAILER, inert(flag, 600))));
    trailers.extend(reverts.iter().map(|landing| (REVERT_TRAILER, landing.clone())));
    if *mends {
        trailers.push((MENDS_TRAILER, "yes".into()));
    }
    messages.change(id, title, &trailers)
}
