//! Which briefs start now, and when to look again.

use chrono::{DateTime, Utc};
use relay_intake::Item;
use relay_protocol::{Brief, BriefId, HaltKind, Limits, Reason, Wait};
use relay_role::NextWake;

use crate::plan::PassPlan;
use crate::setbacks::Setbacks;
use crate::world::{Obstacle, World};

/// The model for the next attempt. Each failed attempt moves one step along `agent.models`, unless
/// the brief names a model that is not listed. Models whose provider cannot work are skipped.
pub(crate) fn model(world: &World, setbacks: &Setbacks, brief: &Brief) -> Option<String> {
    let agent = &world.config.agent;
    let models = &world.config.agent.models;
    if let Some(model) = world.config.retry.model.as_ref().filter(|_| brief.ledger.attempts > 0) {
        return Some(model.clone());
    }
    let by_specialist = || world.roster.choose(brief)?.specialist.model;
    let by_stage = || world.config.routine.stages.as_ref()?.feature.clone();
    let chosen = brief.model.clone().or_else(by_specialist).or_else(by_stage);
    let first = match &chosen {
        None => 0,
        Some(named) => match models.iter().position(|model| model.eq_ignore_ascii_case(named)) {
            Some(position) => position,
            None => return Some(named.clone()),
        },
    };
    let last = models.len().checked_sub(1)?;
    let current = first.saturating_add(brief.ledger.attempts as usize).min(last);
    let (earlier, later) = models.split_at(current);
    let works = |entry: &&String| !setbacks.is_unavailable(agent.resolve(Some(entry)).0, world.now);
    later.iter().chain(earlier.iter().rev()).find(works).or(later.first()).cloned()
}

/// Starts each brief that may start, in the order of the queue, and sets the time of the next pass.
pub(crate) fn start(world: &World, plan: &mut PassPlan) {
    lift_passed_halts(world, plan);
    let mut waits = Vec::new();
    if let Some(wait) = world.intake.unsettled {
        waits.push(NextWake::Busy(Some(world.now + wait), "a brief is being written".into()));
    }
    if world.slot_is_locked {
        // A reviewer that releases the lock without landing leaves no event to wake on.
        let soon = world.now + std::time::Duration::from_millis(250);
        waits.push(NextWake::Busy(Some(soon), "waiting for the reviewer to let go".into()));
    }
    let winds_up_next = |item: &Item| {
        item.brief.is_rejected()
            && !world.wound_up.contains(&item.id)
            && !world.is_building(&item.id)
            && !plan.holds_slot(&item.id)
    };
    if world.switch.is_none() && plan.items.iter().any(winds_up_next) {
        waits.push(NextWake::Until(world.now, "filing a rejected brief".into()));
    }
    if world.switch.is_none() && plan.slot.halts.is_empty() {
        waits.extend(start_briefs(world, plan));
    }
    plan.next_wake = next_wake(world, plan, waits);
}

/// Returns what the briefs that could not start are waiting for.
fn start_briefs(world: &World, plan: &mut PassPlan) -> Vec<NextWake> {
    let mut queue = plan.queue_state(world);
    let mut waits = Vec::new();
    for id in &plan.ids() {
        let item = plan.item(id);
        let answer = queue.may_start(&item.id, &item.brief, limits(world, plan, item));
        if matches!(answer, Err(Wait::NotQueued(_) | Wait::Blockers(_) | Wait::Overlaps(_))) {
            continue;
        }

        if item.brief.needs_agent() && block_if_unbuildable(world, plan, id) {
            queue.release(id);
        } else if answer == Err(Wait::OutOfMoney) {
            halt_for_budget(world, plan);
        } else if let Some(Obstacle::LowDisk(cause)) = &world.obstacle {
            plan.halt(HaltKind::LowDisk, cause);
        } else if let Some(wait) = shared_wait(world, plan, plan.item(id)) {
            waits.push(wait);
        } else if let Err(Wait::Retry(time)) = answer {
            waits.push(NextWake::Until(time, format!("#{id} waits to be tried again")));
        } else if answer.is_ok() {
            begin(world, plan, id);
            queue.start(id, plan.brief(id));
        }
    }
    waits
}

fn limits(world: &World, plan: &PassPlan, item: &Item) -> Limits {
    // Ignore a wait longer than any that Relay sets. It means that the clock was put back.
    let longest = world.config.retry.longest_delay();
    let is_possible =
        |time: &DateTime<Utc>| !relay_role::is_too_far_ahead(*time, world.now, longest);
    let after_lost_build = plan.setbacks.lost_builds.get(&item.id.key()).map(|lost| lost.until);
    let after_failure = item.brief.ledger.retry_at;
    Limits {
        now: world.now,
        retry_at: after_failure.filter(is_possible).max(after_lost_build.filter(is_possible)),
        is_out_of_money: spent_budget(world).is_some(),
        room: world.config.parallel.saturating_sub(world.running_count() + plan.starts.len()),
    }
}

/// The day's budget, if all of it is spent.
fn spent_budget(world: &World) -> Option<f64> {
    world.config.budget.usd_per_day.filter(|cap| world.spent_today >= *cap)
}

fn halt_for_budget(world: &World, plan: &mut PassPlan) {
    // A halt also stops merges, so wait until the work that was already paid for has landed.
    let is_idle = world.running_count() == 0 && !plan.slot_is_taken();
    if is_idle && let Some(cap) = spent_budget(world) {
        let spent = world.spent_today;
        plan.halt(
            HaltKind::DailyBudget,
            &format!("${spent:.2} of ${cap:.2} is spent; work resumes on the next budget day"),
        );
    }
}

/// Lifts the halts whose cause has gone away.
fn lift_passed_halts(world: &World, plan: &mut PassPlan) {
    if spent_budget(world).is_none() {
        plan.lift_halt(HaltKind::DailyBudget);
    }
    if !matches!(world.obstacle, Some(Obstacle::LowDisk(_))) {
        plan.lift_halt(HaltKind::LowDisk);
    }
}

/// Blocks a brief that may not be built at all, and says whether it did.
fn block_if_unbuildable(world: &World, plan: &mut PassPlan, id: &BriefId) -> bool {
    let item = plan.item(id);
    let config = &world.config;
    let spent = item.brief.ledger.spent.unwrap_or_default().usd;

    if let Some(cap) = config.budget.usd_per_brief.filter(|cap| spent >= *cap) {
        let sentence = format!(
            "over budget: ${spent:.2} spent of budget.usd_per_brief, ${cap:.2}; \
             `relay retry {id}` grants that again"
        );
        plan.end(id, Reason::OverBudget, &sentence, world.now);
    } else if let Some(fault) = world.roster.fault(&item.brief) {
        let sentence =
            format!("its specialist cannot be read: {fault}; then run `relay retry {id}`");
        plan.end(id, Reason::Obstacle, &sentence, world.now);
    } else if let Some(number) = item.brief.target_pr.filter(|_| !world.has_forge) {
        let sentence = format!(
            "Target-PR #{number} needs a forge, and this repository has none; remove that line"
        );
        plan.end(id, Reason::Obstacle, &sentence, world.now);
    } else if item.brief.ledger.attempts >= config.retry.attempts {
        plan.exhaust(world, id, "retry.attempts allows no more");
    } else {
        return false;
    }
    true
}

/// A wait whose cause is outside the queue: the clock, the agent or the target.
fn shared_wait(world: &World, plan: &PassPlan, item: &Item) -> Option<NextWake> {
    let ahead = |time: &DateTime<Utc>| *time > world.now;
    if let Some(opens) = world.config.budget.closed_until(world.now) {
        return Some(NextWake::Until(opens, "waiting for the working window".into()));
    }
    let needs_agent = item.brief.needs_agent();
    if let Some(fault) = world
        .spending_fault
        .as_ref()
        .filter(|_| needs_agent && world.config.budget.usd_per_day.is_some())
    {
        return Some(NextWake::Stuck(format!("paused: {fault}")));
    }
    match plan.setbacks.pause.as_ref().filter(|pause| ahead(&pause.until) && needs_agent) {
        Some(pause) if !pause.needs_a_person() => {
            return Some(NextWake::Until(pause.until, pause.describe()));
        }
        Some(pause) if pause.pid == world.pid => return Some(NextWake::Stuck(pause.describe())),
        _ => {}
    }
    if let Some(Obstacle::StaleTarget { reviewer_at_work }) = world.obstacle {
        // If no reviewer is running, this is a stall, which the watchdog reports.
        let text = format!("waiting for the reviewer to merge the base into {}", world.target);
        return Some(if reviewer_at_work {
            NextWake::Busy(Some(world.now + world.config.poll), text)
        } else {
            NextWake::Idle
        });
    }
    if super::red_target::holds_back(world, plan, item) {
        return Some(NextWake::Stuck(format!("waiting for `test` to pass on {}", world.target)));
    }
    None
}

fn begin(world: &World, plan: &mut PassPlan, id: &BriefId) {
    if plan.brief(id).ledger.branch.is_none() {
        plan.new_branch(world, id);
    }
    let brief = plan.brief(id);
    let on = model(world, &plan.setbacks, brief)
        .map(|model| format!(", on {model}"))
        .unwrap_or_default();
    let by = world.roster.choose(brief).map(|route| format!(", as {route}")).unwrap_or_default();
    let text = format!(
        "starts attempt {} of {}{on}{by}",
        brief.ledger.attempts + 1,
        world.config.retry.attempts
    );
    let text = match brief.rebuild() {
        _ if brief.needs_agent() => text,
        None => "is made and tested, with no agent".into(),
        Some(_) => "is tested again, with no agent".into(),
    };
    // A start that only tests whether the agent is back is not logged.
    let pause = plan.setbacks.pause.as_ref();
    let only_tests_agent =
        pause.is_some_and(|pause| pause.needs_a_person() && pause.pid == world.pid);
    if !only_tests_agent {
        plan.add_event("started", id, text);
    }
    plan.starts.push(id.clone());
}

fn next_wake(world: &World, plan: &PassPlan, waits: Vec<NextWake>) -> NextWake {
    let time = |wait: &NextWake| match wait {
        NextWake::Until(time, _) | NextWake::Busy(Some(time), _) => Some(*time),
        _ => None,
    };
    let soonest = waits.iter().filter(|wait| time(wait).is_some()).min_by_key(|wait| time(wait));
    let causes = world
        .switch
        .iter()
        .map(ToString::to_string)
        .chain(plan.slot.halts.iter().map(ToString::to_string));
    let causes: Vec<String> = causes.collect();
    if world.running_count() + plan.starts.len() > 0 {
        let names = plan
            .items
            .iter()
            .filter(|item| plan.is_building(world, &item.id))
            .map(|item| format!("#{}", item.id));
        NextWake::Busy(
            soonest.and_then(time),
            format!("building {}", names.collect::<Vec<_>>().join(", ")),
        )
    } else if !causes.is_empty() {
        NextWake::Halted(causes.join("; "))
    } else {
        soonest
            .or(waits.iter().find(|wait| matches!(wait, NextWake::Stuck(_))))
            .cloned()
            .unwrap_or(NextWake::Idle)
    }
}
