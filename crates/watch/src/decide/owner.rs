//! Follows what a person has done: opened a brief again, edited it, or merged its branch.

use relay_config::Config;
use relay_intake::Item;
use relay_protocol::{BriefId, Ledger, Reason, Rebuild, Status};

use super::slot::{Landing, finish};
use crate::plan::PassPlan;
use crate::world::World;

/// Whether Relay could have given the brief its `Branch`. This keeps a brief from sending work to
/// any other branch.
pub(crate) fn owns_branch(config: &Config, item: &Item) -> bool {
    let Some(branch) = &item.brief.ledger.branch else { return false };
    let rest = branch.strip_prefix(&config.branch_prefix);
    let rest = rest.and_then(|rest| rest.strip_prefix(&item.id.key()));
    let plain = |rest: &str| rest.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    rest.is_some_and(|rest| (rest.is_empty() || rest.starts_with('-')) && plain(rest))
}

pub(crate) fn follow(world: &World, plan: &mut PassPlan) {
    for id in &plan.ids() {
        let item = plan.item(id);
        let has_foreign_branch =
            item.brief.ledger.branch.is_some() && !owns_branch(&world.config, item);
        let is_target_pr = world.has_forge && item.brief.target_pr.is_some();
        if item.brief.status == Status::Open && has_foreign_branch && !is_target_pr {
            let ledger = &mut plan.brief_mut(id).ledger;
            *ledger = Ledger { source: ledger.source.take(), ..Ledger::default() };
        }
        if plan.holds_slot(id) {
            continue;
        }
        let brief = plan.brief_mut(id);
        let is_edited = brief.is_edited_since_pass();
        if let Some(commit) = world.landed.get(id) {
            brief.ledger.merged = Some(commit.clone());
            let into = world.pull_of(brief).map_or(&world.target, |pull| &pull.base);
            let landing = Landing {
                reason: Reason::Landed,
                sentence: format!("merged into {into} by a person"),
                is_outdated: is_edited || brief.rebuild() == Some(Rebuild::Edited),
            };
            finish(world, plan, id, &landing);
        } else if brief.is_reopened() {
            reopen(world, plan, id);
        } else if brief.status == Status::Open && is_edited {
            plan.rebuild(id, "it was edited", Rebuild::Edited);
        }
    }
}

/// Setting a brief back to OPEN gives it fresh attempts. After `relay approve` it keeps the commit
/// that passed instead.
fn reopen(world: &World, plan: &mut PassPlan, id: &BriefId) {
    plan.setbacks.lost_builds.remove(&id.key());
    let brief = plan.brief_mut(id);
    brief.resume();
    if brief.is_approved() && !brief.is_edited_since_pass() {
        return plan.add_event("approved", id, "is approved");
    }
    brief.reset_attempts();
    let ledger = &mut brief.ledger;
    if let (Some(spent), Some(cap)) = (ledger.spent, world.config.budget.usd_per_brief)
        && spent.usd >= cap
    {
        ledger.spent = None;
    }
    if ledger.merged.is_some() {
        if world.reverted.contains(id) {
            ledger.reverted.clone_from(&ledger.merged);
        }
        brief.begin_follow_up();
        plan.new_branch(world, id);
    }
    plan.add_event("reopened", id, "is open again, with fresh attempts");
}
