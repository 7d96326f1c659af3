//! The pull request of the change under review.

use std::path::Path;

use anyhow::Result;
use relay_forge::{Forge, Pull, PullState};
use relay_git::short;
use relay_home::Pictures;
use relay_paperwork::{Description, Intent, Revision, ensure_branch, propose, update};
use relay_project::Project;
use relay_protocol::{Review, fence, section};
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
    let review = format!(
        "{verdict}\nCommit: {}\n\n{}",
        submission.slot.commit.as_deref().unwrap_or_default(),
        entry.section
    );
    let proof =
        entry.proof.iter().map(|proof| format!("## Proof\n\n{}", fence(&proof.to_string())));
    let pictures = pictures(project, forge, submission, number);
    let opening: Vec<String> = proof.chain(pictures).collect();
    Description { intent, ..description(submission, &review) }.write_after(
        project,
        forge,
        &pull,
        &opening.join("\n\n"),
    )
}

/// The first views without the change and with it, as a table, if the browser took any.
fn pictures(
    project: &Project,
    forge: &Forge,
    submission: &Submission,
    pull: u64,
) -> Option<String> {
    const SHOWN: usize = 3;
    let commit = submission.slot.commit.as_deref()?;
    let all = project.home.pictures(&submission.id.key(), Some(commit));
    let cell = |file: &Path| -> Result<Option<String>> {
        let name = format!("{}-{}", short(commit), file.file_name().unwrap_or_default().display());
        let address = forge.attach_picture(pull, &name, &std::fs::read(file)?)?;
        Ok(address.map(|address| format!("![{name}]({address})")))
    };
    let row = |view: &Pictures| -> Result<Option<String>> {
        let before = view.before.as_deref().map(cell).transpose()?.flatten().unwrap_or_default();
        Ok(cell(&view.after)?.map(|after| format!("\n| {} | {before} | {after} |", view.name)))
    };
    let elsewhere = format!("`relay web` shows all {} views.", all.len());
    let text = match all.iter().take(SHOWN).map(row).collect::<Result<Option<String>>>() {
        _ if all.is_empty() => return None,
        Ok(Some(rows)) => format!("| View | Before | After |\n|---|---|---|{rows}\n\n{elsewhere}"),
        Ok(None) => format!("{}'s API takes no pictures. {elsewhere}", forge.name()),
        // Pictures are not worth holding up a merge for.
        Err(error) => {
            tracing::warn!("the pictures of #{} are not attached: {error:#}", submission.id);
            format!("The pictures could not be attached. {elsewhere}")
        }
    };
    Some(format!("## Pictures\n\n{text}"))
}

fn description<'a>(submission: &'a Submission, review: &'a str) -> Description<'a> {
    let report = submission.slot.sections.get(section::REPORT).unwrap_or_default();
    Description { brief: submission.brief.as_ref(), report, review, intent: None }
}
