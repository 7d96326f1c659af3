//! What the slot shows a person while it is free, and the lines on the rest of the queue.
//!
//! The text follows from the paperwork alone, never from which processes are alive, so that it
//! costs no extra commit.

use std::time::Duration;

use chrono::{DateTime, Utc};
use relay_config::ProofMode;
use relay_intake::Item;
use relay_protocol::{BriefId, QueueState, Slot, Status, Verification, one_line, section};
use relay_role::NextWake;

use crate::plan::PassPlan;
use crate::world::World;

/// How many briefs the slot lists.
const LISTED: usize = 20;

/// A new slot for the brief. From the old slot it keeps only what belongs to the whole queue.
pub(crate) fn slot_for(world: &World, old: &Slot, item: &Item) -> Slot {
    Slot {
        brief: Some(item.id.clone()),
        title: item.brief.title.clone(),
        branch: item.brief.ledger.branch.clone(),
        pr: item.brief.ledger.pr,
        deliver: Some(world.config.deliver),
        exhausted: old.exhausted,
        halts: old.halts.clone(),
        runner: old.runner.clone(),
        ..Slot::default()
    }
}

/// Shows an attempt that ended without reaching the slot.
pub(crate) fn ended(
    world: &World,
    plan: &mut PassPlan,
    id: &BriefId,
    verification: Verification,
    report: &str,
) {
    if plan.slot_is_taken() {
        return;
    }
    let outcome = plan.events.last().map(|event| format!("it {}", event.text));
    let mut slot = Slot {
        verification: Some(verification),
        outcome,
        ..slot_for(world, &plan.slot, plan.item(id))
    };
    slot.sections.set(section::NOW, "…");
    slot.sections.set(section::REPORT, report);
    plan.slot = slot;
}

pub(crate) fn show(world: &World, plan: &mut PassPlan) {
    let started = |item: &&Item| {
        world.builds.iter().find(|build| build.order.id == item.id).map(|build| build.order.started)
    };
    let building = plan
        .items
        .iter()
        .filter(|item| item.brief.status == Status::Open && plan.is_building(world, &item.id));
    let oldest = building.min_by_key(|item| started(item).unwrap_or(world.now));
    if !plan.slot_is_taken() {
        if let Some(item) = oldest {
            plan.slot = Slot {
                verification: Some(Verification::Pending),
                ..slot_for(world, &plan.slot, item)
            };
        }
        plan.slot.sections.set(section::NOW, now_text(world, plan));
    }
    let lines = plan.items.iter().filter(|item| !item.brief.is_finished());
    let count = world.intake.problems.len() + lines.clone().count();
    let queue = plan.queue_state(world);
    let lines = lines.map(|item| {
        format!(
            "- #{} {}: {}",
            item.id,
            one_line(&item.brief.title, 60),
            describe(world, plan, &queue, item)
        )
    });
    let problems = world
        .intake
        .problems
        .iter()
        .map(|problem| format!("- Unreadable: {}", one_line(&problem.to_string(), 300)));
    let mut lines: Vec<String> = problems.chain(lines).take(LISTED).collect();
    if count > LISTED {
        lines.push(format!("- and {} more", count - LISTED));
    }
    plan.slot.sections.set(section::QUEUE, lines.join("\n"));
    if plan.spent_today > 0.0 {
        plan.slot.set_spent_on(world.day(), plan.spent_today);
    } else {
        plan.slot.sections.remove(section::SPENDING);
    }
    plan.slot.due = due(world, plan);
}

/// The text of the slot's "Now" section.
fn now_text(world: &World, plan: &PassPlan) -> String {
    let open = plan.items.iter().any(|item| item.brief.status == Status::Open);
    let pending =
        plan.slot.brief.as_ref().filter(|_| plan.slot.verification == Some(Verification::Pending));
    let pending =
        pending.and_then(|id| plan.find(id)).filter(|item| item.brief.status == Status::Open);
    match (plan.setbacks.pause.as_ref().filter(|_| open), pending) {
        _ if !plan.slot.halts.is_empty() => {
            "Relay has halted. Run `relay resume`, or delete each Halt line above.".into()
        }
        (Some(pause), _) => one_line(&format!("Relay is {}", pause.describe()), 600),
        _ if open && world.config.budget.closed_until(world.now).is_some() => {
            "Relay waits for its working window.".into()
        }
        (_, Some(item)) => format!("Brief {} is being built.", item.id),
        _ if open => "Nothing is being built just now; the queue below says why.".into(),
        _ => "Nothing is left to build.".into(),
    }
}

fn describe(world: &World, plan: &PassPlan, queue: &QueueState, item: &Item) -> String {
    let ledger = &item.brief.ledger;
    let blockers = queue.blockers(&item.brief);
    match &item.brief.status {
        Status::Open if plan.holds_slot(&item.id) => "in the slot".into(),
        Status::Open if !blockers.is_empty() => {
            format!(
                "waits for {}",
                blockers.iter().map(|id| format!("#{id}")).collect::<Vec<_>>().join(", ")
            )
        }
        Status::Open if ledger.verified.is_some() => "passed, and waits for the slot".into(),
        Status::Open if ledger.branch.is_some() => {
            format!("attempt {} of {}", ledger.attempts + 1, world.config.retry.attempts)
        }
        Status::Open => "queued".into(),
        status => one_line(&status.to_string(), 200),
    }
}

/// The time by which the slot should have changed again. It is written with the next commit, and
/// never causes one.
fn due(world: &World, plan: &PassPlan) -> Option<DateTime<Utc>> {
    let config = &world.config;
    let setup = if config.setup.is_some() { config.setup_timeout } else { Duration::ZERO };
    let test = if config.test.is_some() { config.test_timeout } else { Duration::ZERO };
    // Each rerun first waits for the other tests, and after a failure all of it is done again on
    // the target.
    let runs = config.rules.test_reruns.min(100) * 2 + 1;
    // The proof tests two more trees.
    let trees = if config.proof.mode() == ProofMode::Off { 2 } else { 4 };
    let checks = trees * (setup + test * runs) + config.watchdog.silent_after;
    let review_waits = if world.has_forge {
        config.review_waits_on_forge()
    } else {
        config.review_waits_without_forge()
    };
    match &plan.next_wake {
        _ if plan.slot_is_taken()
            && plan.slot.commit == world.slot.commit
            && world.slot.outcome.is_none() =>
        {
            world.slot.due
        }
        _ if plan.slot_is_taken() => {
            Some(world.now + checks + config.review.serve_timeout + review_waits)
        }
        NextWake::Busy(..) => Some(world.now + config.agent.timeout + checks),
        NextWake::Until(time, _) => Some(*time + config.agent.timeout + checks),
        _ => None,
    }
}
