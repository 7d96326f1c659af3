//! Follows what has become of each brief's pull request.

use relay_forge::{Pull, PullState};
use relay_intake::Item;
use relay_protocol::{BriefId, Reason, Rebuild, Status};

use crate::plan::PassPlan;
use crate::world::World;

pub(crate) fn follow(world: &World, plan: &mut PassPlan) {
    for id in &plan.ids() {
        let brief = plan.brief(id);
        if plan.holds_slot(id)
            || world.landed.contains_key(id)
            || !matches!(brief.status, Status::Open | Status::Waiting(_))
        {
            continue;
        }
        let is_target_pr = brief.target_pr.is_some();
        if let Some(number) = brief.target_pr.or(brief.ledger.pr)
            && let Some(pull) = world.pulls.get(&number)
        {
            if is_target_pr {
                follow_target_pr(world, plan, id, number, pull.as_ref());
            } else {
                follow_own(world, plan, id, pull.as_ref());
            }
        }
        if let Some((why, rebuild)) = needed_rebuild(world, plan.item(id)) {
            let brief = plan.brief_mut(id);
            brief.resume();
            brief.ledger.conflicts = 0;
            plan.rebuild(id, why, rebuild);
        }
    }
}

/// Why a change that waits for a person must be tested again, if it must.
fn needed_rebuild(world: &World, Item { id, brief, .. }: &Item) -> Option<(&'static str, Rebuild)> {
    // If a person set the brief to WAITING, only a person opens it again.
    let reason = brief.reason();
    let is_left_by_relay =
        matches!(reason, Some(Reason::Held | Reason::Delivered)) && brief.ledger.ended.is_some();
    if !is_left_by_relay || world.switch.is_some() {
        return None;
    }
    let tip = brief.ledger.branch.as_ref().and_then(|branch| world.branches.get(branch));
    let passed = brief.ledger.verified.as_ref().map(|verified| &verified.commit);
    let has_moved = passed.zip(tip).is_some_and(|(passed, tip)| passed != tip);
    if has_moved && world.has_forge {
        Some(("a person pushed to its branch", Rebuild::Pushed))
    } else if reason == Some(Reason::Delivered) && world.outdated.contains(id) {
        Some(("its stamps are out of date", Rebuild::Behind))
    } else {
        None
    }
}

/// Follows a pull request that Relay opened.
fn follow_own(world: &World, plan: &mut PassPlan, id: &BriefId, pull: Option<&Pull>) {
    let brief = plan.brief_mut(id);
    let reopened = brief.is_reopened();
    match pull.filter(|pull| Some(&pull.branch) == brief.ledger.branch.as_ref()) {
        Some(pull) if pull.state == PullState::Closed && !reopened => {
            brief.ledger.verified = None;
            let sentence = format!(
                "a person closed its pull request, #{}; `relay retry {id}` opens another",
                pull.number
            );
            plan.end(id, Reason::Obstacle, &sentence, world.now);
        }
        Some(pull) if pull.state != PullState::Closed => {}
        _ => brief.ledger.pr = None,
    }
}

/// Follows a `Target-PR`. Its branch is read from the forge on each pass, so that a brief cannot
/// send work to any other branch.
fn follow_target_pr(
    world: &World,
    plan: &mut PassPlan,
    id: &BriefId,
    number: u64,
    pull: Option<&Pull>,
) {
    let why = match pull {
        None => "does not exist; fix that line",
        Some(Pull { state: PullState::Closed, .. }) => {
            "is closed; open it again, or remove that line"
        }
        Some(Pull { state: PullState::Merged(_), .. }) => {
            "is merged already; remove that line to build on the target"
        }
        Some(pull) if pull.fork => "comes from a fork, to which Relay does not push",
        Some(pull) if world.reserved.contains(&pull.branch) => {
            "is from a branch that Relay never builds on"
        }
        Some(pull) if !world.branches.contains_key(&pull.base) => "is for a branch that is gone",
        Some(pull) => {
            let brief = plan.brief_mut(id);
            if brief.ledger.branch.as_ref() != Some(&pull.branch) {
                brief.forget_pass();
            }
            brief.ledger.branch = Some(pull.branch.clone());
            brief.ledger.pr = Some(number);
            return;
        }
    };
    plan.brief_mut(id).ledger.verified = None;
    plan.end(id, Reason::Obstacle, &format!("Target-PR #{number} {why}"), world.now);
}
