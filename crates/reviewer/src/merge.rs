//! Has the forge merge a reviewed change. What it merged is then found and recorded as after a crash.

use std::time::{Duration, Instant};

use relay_forge::{Forge, Merging, Pull, PullState, Queue};
use relay_paperwork::{Intent, Papers};
use relay_pr_gate::Verdict;
use relay_protocol::Review;
use relay_role::{Rest, Shift};

use crate::case::Case;
use crate::land::{self, Approval};
use crate::record::Entry;
use crate::{Pause, Step, pull};

/// The longest gap between two looks at CI, a preview or the merge queue.
pub(crate) const GLANCE: Duration = Duration::from_secs(15);
/// How long a forge may keep saying "later".
const PATIENCE: Duration = Duration::from_mins(1);

/// `None` once it is merged, or else the verdict that takes the place of the pass. `gate` is what the gate said before
/// the review. The caller holds the landing lock.
pub(crate) fn merge(
    shift: &Shift,
    forge: &Forge,
    case: &Case,
    approval: &Approval,
    gate: &Verdict,
    entry: &Entry,
) -> Step<Option<Review>> {
    let (project, candidate, started) = (shift.project, approval.candidate, Instant::now());
    let intent = Intent { change: candidate.change.clone(), tree: candidate.tree.clone(), mends: approval.mends };
    pull::describe(shift, case, entry, Some(intent))?;
    let held = |why: String| {
        Ok(Some(Review::Hold(format!("{} will not merge it ({why}); see to that, or merge it yourself", forge.name()))))
    };
    loop {
        project.fetch(&|| shift.interrupted())?;
        let papers = land::require_current(shift, case, candidate, &project.target_tip()?)?;
        let pull = forge.known_pull(case.slot.pr.unwrap_or_default())?;
        // CI may have been started again, or the pull request moved, during the review.
        if relay_pr_gate::ask(project, &papers, None)?.verdict != *gate || pull.base != project.target() {
            return Err(Pause::Rest(Rest::Again));
        } else if pull.draft {
            return held("it is a draft".into());
        }
        match forge.merge(
            &pull,
            &candidate.change,
            &land::message(&relay_paperwork::Messages::of(project), approval),
        )? {
            Merging::Merged(_) => return Ok(None),
            Merging::Queued => return follow(shift, forge, case, &pull),
            Merging::Behind => {
                return Ok(Some(Review::Fail(format!(
                    "{}the forge merges only a branch that is up to date",
                    Review::BEHIND
                ))));
            }
            Merging::Later(_) if started.elapsed() < PATIENCE => {
                shift.sleep(Duration::from_secs(1), &|| shift.interrupted())
            }
            Merging::Later(why) | Merging::Refused(why) => {
                // A push may have been the cause.
                project.fetch(&|| shift.interrupted())?;
                return land::require_current(shift, case, candidate, &project.target_tip()?).and_then(|_| held(why));
            }
        };
    }
}

/// The pull request that a reviewer left in the merge queue when it died.
pub(crate) fn left_in_queue(forge: &Forge, case: &Case) -> Step<Option<Pull>> {
    let pull = case.slot.pr.map(|number| forge.pull(number)).transpose()?.flatten();
    let Some(pull) = pull.filter(|pull| pull.state == PullState::Open && Intent::of(pull).is_some()) else {
        return Ok(None);
    };
    Ok(forge.is_queued(&pull)?.then_some(pull))
}

/// Stays with it in the merge queue, and takes it out when nothing may merge any more.
pub(crate) fn follow(shift: &Shift, forge: &Forge, case: &Case, pull: &Pull) -> Step<Option<Review>> {
    let (project, cancel) = (shift.project, || shift.interrupted());
    shift.doing(&format!("#{}: in the merge queue", case.id));
    let wanted = || Papers::read(project).is_ok_and(|papers| papers.halted(project).is_none() && case.stands(&papers));
    let pause = || {
        // A fetch that fails leaves the last paperwork in force.
        let _ = project.fetch(&cancel);
        wanted() && shift.sleep(project.config.poll.min(GLANCE), &cancel)
    };
    Ok(match forge.follow_queue(pull, project.config.ci.timeout, &pause)? {
        Queue::Merged(_) => None,
        Queue::Dropped => {
            Some(Review::Fail("the merge queue dropped it: its checks failed there, or a person took it out".into()))
        }
        Queue::Withdrawn if cancel() || !wanted() => return Err(Pause::Interrupted),
        Queue::Withdrawn => {
            Some(Review::Hold("it was still in the merge queue after `ci.timeout`, and was taken out".into()))
        }
    })
}
