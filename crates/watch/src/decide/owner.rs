//! Follows what a person has done: opened a brief again, edited it, or merged its branch.

use relay_config::Config;
use relay_intake::Item;
use relay_protocol::{Ledger, Status, section};

use crate::plan::{EDITED, PassPlan};
use crate::world::World;

/// Whether the brief's `Branch` is one that Relay would have given it. A brief cannot send work to
/// any other.
pub(crate) fn owns_branch(config: &Config, item: &Item) -> bool {
    let rest = item
        .brief
        .ledger
        .branch
        .as_ref()
        .and_then(|branch| branch.strip_prefix(&config.branch_prefix));
    let rest = rest.and_then(|rest| rest.strip_prefix(&item.id.key()));
    let plain = |rest: &str| rest.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    rest.is_some_and(|rest| (rest.is_empty() || rest.starts_with('-')) && plain(rest))
}

pub(crate) fn follow(world: &World, plan: &mut PassPlan) {
    for at in 0..plan.items.len() {
        let item = &mut plan.items[at];
        let id = item.id.clone();
        let foreign = item.brief.ledger.branch.is_some() && !owns_branch(&world.config, item);
        if item.brief.status == Status::Open
            && foreign
            && !(world.has_forge && item.brief.target_pr.is_some())
        {
            item.brief.ledger =
                Ledger { source: item.brief.ledger.source.take(), ..Ledger::default() };
        }
        if plan.holds_slot(&id) {
            continue;
        }
        let brief = &plan.items[at].brief;
        let edited = brief
            .ledger
            .verified
            .as_ref()
            .is_some_and(|verified| verified.edition != brief.edition());
        if let Some(commit) = world.landed.get(&id) {
            let edited = edited || brief.record.get(section::FEEDBACK) == Some(EDITED);
            plan.items[at].brief.ledger.merged = Some(commit.clone());
            let into =
                world.pull_of(&plan.items[at].brief).map_or(&world.target, |pull| &pull.base);
            super::slot::finish(world, plan, at, format!("merged into {into} by a person"), edited);
        } else if brief.status == Status::Open && brief.ledger.ended.is_some() {
            reopen(world, plan, at, edited);
        } else if brief.status == Status::Open && edited {
            plan.send_round(at, "it was edited", EDITED);
        }
    }
}

/// Setting a brief back to OPEN gives it fresh attempts; `relay approve` also keeps its passing
/// commit.
fn reopen(world: &World, plan: &mut PassPlan, at: usize, edited: bool) {
    let item = &mut plan.items[at];
    let ledger = &mut item.brief.ledger;
    ledger.ended = None;
    plan.setbacks.deaths.remove(&item.id.key());
    if !edited
        && ledger
            .verified
            .as_ref()
            .is_some_and(|verified| ledger.approved.as_ref() == Some(&verified.commit))
    {
        return plan.add_event("approved", at, "is approved");
    }
    (ledger.attempts, ledger.conflicts, ledger.verified, ledger.approved, ledger.retry_at) =
        (0, 0, None, None, None);
    if ledger
        .spent
        .zip(world.config.budget.usd_per_brief)
        .is_some_and(|(spent, cap)| spent.usd >= cap)
    {
        ledger.spent = None;
    }
    if let Some(merged) = ledger.merged.take() {
        if world.reverted.contains(&item.id) {
            ledger.reverted = Some(merged);
        }
        plan.new_branch(world, at);
    }
    plan.add_event("reopened", at, "is open again, with fresh attempts");
}
