//! What a person is told after a decision.

use relay_git::short;
use relay_paperwork::Papers;
use relay_project::Project;
use relay_protocol::{BriefId, Decision, Status};

use crate::revision::Decided;

pub(crate) fn write(
    project: &Project,
    papers: &Papers,
    id: &BriefId,
    decision: &Decision,
    decided: &Decided,
) -> String {
    let brief = &decided.brief;
    let is_open = brief.status == Status::Open;
    let word = brief.status_word();
    let blockers = brief.blocked_by.iter().filter(|blocker| !papers.is_done(blocker));
    let blockers: Vec<String> = blockers.map(|blocker| format!("#{blocker}")).collect();
    match (decision, &decided.revert) {
        (Decision::Approve(_), _) if is_open => {
            let commit = short(brief.ledger.approved.as_deref().unwrap_or_default());
            format!("#{id} is approved at {commit}, which must still pass its tests and checks.")
        }
        (Decision::Approve(_), _) if !brief.landings().is_empty() => {
            format!("#{id} is accepted as it landed.")
        }
        (Decision::Answer(_), _) if is_open => format!("#{id} is OPEN, with your answer."),
        (Decision::Retry { note }, _) if is_open => {
            let with = if note.is_empty() { "" } else { ", with your note" };
            let follow_up = match brief.landings().is_empty() {
                true => "",
                false => " What has landed stays, and this is a follow-up to it.",
            };
            format!("#{id} is OPEN{with}.{follow_up}")
        }
        (Decision::Reject { .. }, _) if brief.is_follow_up() => {
            format!("The follow-up of #{id} is rejected. What had landed before stays.")
        }
        (Decision::Reject { .. }, _) if brief.ledger.branch.is_some() => {
            format!("#{id} is {word}. Its work is kept, and `relay diff {id}` shows it.")
        }
        (Decision::Revert, Some(revert)) => format!(
            "#{revert} takes #{id} out of {}, tested like any other change.",
            project.target()
        ),
        (Decision::Revert, None) => format!("#{id} has been reverted already."),
        (Decision::First, _) if !is_open => {
            format!("#{id} is first in the queue, but it is {word}.")
        }
        (Decision::First, _) if !blockers.is_empty() => {
            format!("#{id} is first in the queue, but waits for {}.", blockers.join(", "))
        }
        (Decision::First, _) => format!("#{id} is first in the queue."),
        (Decision::Hold, _) => format!("#{id} is {}.", brief.status_line()),
        _ => format!("#{id} is {word}."),
    }
}
