//! Follows what has become of each brief's pull request.

use relay_forge::{Pull, PullState};
use relay_protocol::Status;

use crate::plan::{PUSHED, PassPlan, STALE};
use crate::world::World;

pub(crate) fn follow(world: &World, plan: &mut PassPlan) {
    for at in 0..plan.items.len() {
        let (id, brief) = (&plan.items[at].id, &plan.items[at].brief);
        if plan.holds_slot(id)
            || world.landed.contains_key(id)
            || !matches!(brief.status, Status::Open | Status::Waiting(_))
        {
            continue;
        }
        let (outdated, asked) = (world.outdated.contains(id), brief.target_pr);
        let number = asked.or(brief.ledger.pr);
        match number.zip(number.and_then(|number| world.pulls.get(&number))) {
            Some((number, pull)) if asked.is_some() => {
                adopt(world, plan, at, number, pull.as_ref())
            }
            Some((_, pull)) => own(world, plan, at, pull.as_ref()),
            None => {}
        }
        let brief = &plan.items[at].brief;
        let tip = brief.ledger.branch.as_ref().and_then(|branch| world.branches.get(branch));
        let moved = brief
            .ledger
            .verified
            .as_ref()
            .zip(tip)
            .is_some_and(|(verified, tip)| verified.commit != *tip);
        // One that a person set to WAITING is theirs to open again.
        let waits = matches!(brief.status, Status::Waiting(_))
            && brief.ledger.ended.is_some()
            && world.switch.is_none();
        let (why, feedback) = match () {
            () if waits && moved && world.has_forge => ("a person pushed to its branch", PUSHED),
            () if waits && outdated && brief.status.is_delivered() => {
                ("its stamps are out of date", STALE)
            }
            () => continue,
        };
        let brief = &mut plan.items[at].brief;
        (brief.status, brief.ledger.ended, brief.ledger.conflicts) = (Status::Open, None, 0);
        plan.send_round(at, why, feedback);
    }
}

/// A pull request that Relay opened.
fn own(world: &World, plan: &mut PassPlan, at: usize, pull: Option<&Pull>) {
    let (id, brief) = (plan.items[at].id.clone(), &mut plan.items[at].brief);
    let reopened = brief.status == Status::Open && brief.ledger.ended.is_some();
    match pull.filter(|pull| Some(&pull.branch) == brief.ledger.branch.as_ref()) {
        Some(pull) if pull.state == PullState::Closed && !reopened => {
            brief.ledger.verified = None;
            let reason = format!(
                "a person closed its pull request, #{}; `relay retry {id}` opens another",
                pull.number
            );
            plan.end(at, Status::Blocked(reason), world.now);
        }
        Some(pull) if pull.state != PullState::Closed => {}
        _ => brief.ledger.pr = None,
    }
}

/// A `Target-PR`. Its branch is the forge's word on each pass, so that a brief cannot send work to
/// any other.
fn adopt(world: &World, plan: &mut PassPlan, at: usize, number: u64, pull: Option<&Pull>) {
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
            let ledger = &mut plan.items[at].brief.ledger;
            if ledger.branch.as_ref() != Some(&pull.branch) {
                (ledger.verified, ledger.approved) = (None, None);
            }
            (ledger.branch, ledger.pr) = (Some(pull.branch.clone()), Some(number));
            return;
        }
    };
    plan.items[at].brief.ledger.verified = None;
    plan.end(at, Status::Blocked(format!("Target-PR #{number} {why}")), world.now);
}
