//! The pull request of the change under review.

use anyhow::Result;
use relay_forge::{Pull, PullState};
use relay_paperwork::{Description, Intent, Revision, ensure_branch, propose, update};
use relay_protocol::{Review, section};
use relay_role::{NextWake, PassContext};

use crate::record::ReviewRecord;
use crate::submission::{Submission, same_change};
use crate::{NoResult, ReviewResult};

/// Sees that the slot names a pull request, and that it is for the target. The inner error is the
/// forge's refusal.
pub(crate) fn prepare(
    context: &PassContext,
    submission: &Submission,
) -> ReviewResult<Result<(), String>> {
    let project = context.project;
    let cancel = || context.interrupted();
    let (Some(forge), Some(branch)) = (project.pulls(), &submission.slot.branch) else {
        return Ok(Ok(()));
    };
    if let Some(number) = submission.slot.pr {
        // `deliver` may have changed, and a forge moves a pull request whose base is deleted.
        let astray = |pull: &Pull| {
            pull.state == PullState::Open && pull.branch == *branch && pull.base != project.target()
        };
        if let Some(pull) = forge.pull(number)?.filter(astray) {
            ensure_branch(project, &cancel)?;
            forge.edit(&pull, "base", project.target())?;
        }
        return Ok(Ok(()));
    }
    let pull = match propose(
        project,
        forge,
        (&submission.id, submission.title(), branch),
        &description(submission, ""),
        &cancel,
    )? {
        Ok(pull) => pull,
        Err(why) => return Ok(Err(why)),
    };
    update(project, &cancel, |papers| {
        let slot = relay_protocol::Slot { pr: Some(pull.number), ..papers.slot.clone() };
        Ok(same_change(&papers.slot, &submission.slot)
            .then(|| Revision::new(format!("pull request of brief {}", submission.id)).slot(&slot)))
    })?;
    Err(NoResult::NextWake(NextWake::Again))
}

/// Writes the review into the pull request, if there is one.
pub(crate) fn describe(
    context: &PassContext,
    submission: &Submission,
    entry: &ReviewRecord,
    intent: Option<Intent>,
) -> Result<()> {
    let project = context.project;
    let (Some(forge), Some(number)) = (&project.forge, submission.slot.pr) else { return Ok(()) };
    // Read now, since a person may have written in it during the review.
    let ours = |pull: &Pull| !pull.fork && Some(&pull.branch) == submission.slot.branch.as_ref();
    let Some(pull) = forge.pull(number)?.filter(ours) else { return Ok(()) };
    let flags = entry.flags.iter().map(|flag| format!("\nFlagged: {flag}")).collect::<String>();
    let verdict = if entry.review == Review::Pass {
        format!("PASS{flags}")
    } else {
        entry.review.to_string()
    };
    let proof = entry.proof.iter().map(|proof| format!("\nProof: {proof}")).collect::<String>();
    let review = format!(
        "{verdict}{proof}\nCommit: {}\n\n{}",
        submission.slot.commit.as_deref().unwrap_or_default(),
        entry.section
    );
    Description { intent, ..description(submission, &review) }.write(project, forge, &pull)
}

fn description<'a>(submission: &'a Submission, review: &'a str) -> Description<'a> {
    let report = submission.slot.sections.get(section::REPORT).unwrap_or_default();
    Description { brief: submission.brief.as_ref(), report, review, intent: None }
}
