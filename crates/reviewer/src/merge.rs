//! Has the forge merge a reviewed change. What it merged is then found and recorded as after a
//! crash.

mod twin;

use std::time::{Duration, Instant};

use anyhow::Context;
use relay_forge::{Forge, Merging, Pull, PullState, Queue, retry_merge};
use relay_paperwork::{Intent, Messages, Papers};
use relay_pr_gate::GateDecision;
use relay_project::Project;
use relay_protocol::Review;
use relay_role::{NextWake, PassContext};

pub(crate) use self::twin::delete_twins;
use crate::land::{self, Approval};
use crate::record::ReviewRecord;
use crate::submission::Submission;
use crate::verdict::{AfterQueue, QueueFacts, after_queue};
use crate::{NoResult, ReviewResult, pull};

/// The longest gap between two looks at CI, a preview or the merge queue.
pub(crate) const LONGEST_POLL: Duration = Duration::from_secs(15);
/// How long a forge may keep saying "later".
const PATIENCE: Duration = Duration::from_mins(1);

/// What ends the tries to merge before the forge has given its answer.
enum NotMerged {
    Verdict(Review),
    NoResult(NoResult),
}

impl<E: Into<NoResult>> From<E> for NotMerged {
    fn from(why: E) -> Self {
        Self::NoResult(why.into())
    }
}

/// `None` once it is merged, or else the verdict that takes the place of the pass. `gate` is what
/// the gate said before the review. The caller holds the landing lock.
pub(crate) fn merge(
    context: &PassContext,
    forge: &Forge,
    submission: &Submission,
    approval: &Approval,
    gate: &GateDecision,
    entry: &ReviewRecord,
) -> ReviewResult<Option<Review>> {
    let project = context.project;
    let candidate = approval.candidate;
    let intent = Intent {
        change: candidate.change.clone(),
        tree: candidate.tree.clone(),
        mends: approval.mends,
    };
    pull::describe(context, submission, entry, Some(intent))?;
    // During the review, CI may have been started again, a person may have objected, or the target
    // may have moved.
    let require_unchanged = || -> ReviewResult<Pull> {
        crate::review::require_no_new_decision(context, submission)?;
        project.fetch(&|| context.interrupted())?;
        let papers = land::require_current(context, submission, candidate, &project.target_tip()?)?;
        let pull = forge.known_pull(submission.slot.pr.unwrap_or_default())?;
        if relay_pr_gate::ask(project, &papers, None)?.verdict != *gate
            || pull.base != project.target()
        {
            return Err(NoResult::NextWake(NextWake::Again));
        }
        Ok(pull)
    };
    // The pull request that the forge was last asked to merge.
    let mut asked = None;
    let ask = |_| -> Result<Option<Merging>, NotMerged> {
        let mut pull = Pull { head: candidate.change.clone(), ..require_unchanged()? };
        if twin::is_needed(project, forge, approval)? {
            pull = twin::prepare(context, forge, &pull, approval)?.map_err(NotMerged::Verdict)?;
            // The forge looks for objections only on the pull request that it merges.
            require_unchanged()?;
        }
        let message = land::message(&Messages::of(project), approval);
        let answer = forge.merge(&pull, &pull.head, &message)?;
        asked = Some(pull);
        Ok(Some(answer))
    };
    let pause = || {
        // If this is cut short, the next `require_unchanged` ends the loop.
        context.sleep(Duration::from_secs(1), &|| context.interrupted());
        Ok(())
    };
    match retry_merge(PATIENCE, ask, pause) {
        Err(NotMerged::Verdict(verdict)) => Ok(Some(verdict)),
        Err(NotMerged::NoResult(why)) => Err(why),
        Ok(Merging::Merged(_)) => Ok(None),
        Ok(Merging::Queued) => {
            let pull = asked.context("the forge queued a pull request that it was not given")?;
            follow(context, forge, submission, &pull)
        }
        Ok(Merging::Behind) => {
            let why = "the forge merges only a branch that is up to date";
            Ok(Some(Review::Fail(format!("{}{why}", Review::BEHIND))))
        }
        Ok(Merging::Later(why) | Merging::Refused(why)) => {
            // A push or an objection may have been the cause.
            require_unchanged()?;
            Ok(Some(Review::Hold(format!(
                "{} will not merge it ({why}); see to that, or merge it yourself",
                forge.name()
            ))))
        }
    }
}

/// The pull request that a reviewer left in the merge queue when it died.
pub(crate) fn left_in_queue(
    project: &Project,
    forge: &Forge,
    submission: &Submission,
) -> ReviewResult<Option<Pull>> {
    let pull = submission.slot.pr.map(|number| forge.pull(number)).transpose()?.flatten();
    let Some(pull) =
        pull.filter(|pull| pull.state == PullState::Open && Intent::of(pull).is_some())
    else {
        return Ok(None);
    };
    let twins = twin::open_twins(project, forge, &pull.head)?;
    for pull in [pull].into_iter().chain(twins) {
        if forge.is_queued(&pull)? {
            return Ok(Some(pull));
        }
    }
    Ok(None)
}

/// Waits while the pull request is in the merge queue, and takes it out when nothing may merge any
/// more or a person objects. Returns the verdict if it was not merged.
pub(crate) fn follow(
    context: &PassContext,
    forge: &Forge,
    submission: &Submission,
    pull: &Pull,
) -> ReviewResult<Option<Review>> {
    let project = context.project;
    let cancel = || context.interrupted();
    let started = Instant::now();
    context.doing(&format!("#{}: in the merge queue", submission.id));
    let wanted = || {
        Papers::read(project)
            .is_ok_and(|papers| papers.halted(project).is_none() && submission.stands(&papers))
    };
    // Where a twin is queued, people may still object on the brief's own pull request.
    let original = submission.slot.pr.filter(|number| *number != pull.number);
    let is_unopposed =
        || original.is_none_or(|number| forge.objections(number).is_ok_and(|all| all.is_empty()));
    let pause = || {
        // A fetch that fails leaves the last paperwork in force.
        let _ = project.fetch(&cancel);
        wanted() && is_unopposed() && context.sleep(project.config.poll.min(LONGEST_POLL), &cancel)
    };
    let end = forge.follow_queue(pull, project.config.ci.timeout, &pause)?;
    let facts = QueueFacts {
        objected: end == Queue::Dropped && !forge.objections(pull.number)?.is_empty(),
        stopped: end == Queue::Withdrawn && (cancel() || !wanted()),
        timed_out: started.elapsed() >= project.config.ci.timeout,
    };
    match after_queue(&end, facts) {
        AfterQueue::Merged => Ok(None),
        AfterQueue::Verdict(review) => Ok(Some(review)),
        AfterQueue::Stopped => Err(NoResult::Interrupted),
        AfterQueue::ReviewAgain => Err(NoResult::NextWake(NextWake::Again)),
    }
}
