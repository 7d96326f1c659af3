//! What the slot shows a person while it is free, and the lines on the rest of the queue.
//!
//! The text follows from the paperwork alone, never from which processes are alive, so that it costs no extra commit.

use std::time::Duration;

use chrono::{DateTime, Utc};
use relay_intake::Item;
use relay_protocol::{Slot, Status, Verification, one_line, section};
use relay_role::Rest;

use super::schedule::is_building;
use crate::desk::Desk;
use crate::world::World;

/// How many briefs the slot lists.
const LISTED: usize = 20;

/// A slot about the brief, with nothing left of the last one but what belongs to the whole queue.
pub(crate) fn about(world: &World, old: &Slot, item: &Item) -> Slot {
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
pub(crate) fn ended(world: &World, desk: &mut Desk, at: usize, verification: Verification, report: &str) {
    if desk.slot_is_taken() {
        return;
    }
    let outcome = desk.told.last().map(|told| format!("it {}", told.text));
    let mut slot = Slot { verification: Some(verification), outcome, ..about(world, &desk.slot, &desk.items[at]) };
    slot.sections.set(section::NOW, "…");
    slot.sections.set(section::REPORT, report);
    desk.slot = slot;
}

pub(crate) fn show(world: &World, desk: &mut Desk) {
    let started =
        |item: &&Item| world.builds.iter().find(|build| build.order.id == item.id).map(|build| build.order.started);
    let building = desk.items.iter().filter(|item| item.brief.status == Status::Open && is_building(world, desk, item));
    let oldest = building.min_by_key(|item| started(item).unwrap_or(world.now));
    if !desk.slot_is_taken() {
        if let Some(item) = oldest {
            desk.slot = Slot { verification: Some(Verification::Pending), ..about(world, &desk.slot, item) };
        }
        desk.slot.sections.set(section::NOW, now(world, desk));
    }
    let lines = desk.items.iter().filter(|item| !matches!(item.brief.status, Status::Done(_)));
    let count = world.intake.problems.len() + lines.clone().count();
    let lines =
        lines.map(|item| format!("- #{} {}: {}", item.id, one_line(&item.brief.title, 60), state(world, desk, item)));
    let problems =
        world.intake.problems.iter().map(|problem| format!("- Unreadable: {}", one_line(&problem.to_string(), 300)));
    let mut lines: Vec<String> = problems.chain(lines).take(LISTED).collect();
    lines.extend((count > LISTED).then(|| format!("- and {} more", count - LISTED)));
    desk.slot.sections.set(section::QUEUE, lines.join("\n"));
    if desk.spent_today > 0.0 {
        desk.slot.set_spent_on(world.day(), desk.spent_today);
    } else {
        desk.slot.sections.remove(section::SPENDING);
    }
    desk.slot.due = due(world, desk);
}

fn now(world: &World, desk: &Desk) -> String {
    let open = desk.items.iter().any(|item| item.brief.status == Status::Open);
    let pending = desk.slot.brief.as_ref().filter(|_| desk.slot.verification == Some(Verification::Pending));
    let pending = pending.and_then(|id| desk.position(id)).filter(|&at| desk.items[at].brief.status == Status::Open);
    match (desk.setbacks.pause.as_ref().filter(|_| open), pending) {
        _ if !desk.slot.halts.is_empty() => {
            "Relay has halted. Run `relay resume`, or delete each Halt line above.".into()
        }
        (Some(pause), _) => one_line(&format!("Relay is {}", pause.describe()), 600),
        _ if open && world.config.budget.closed_until(world.now).is_some() => {
            "Relay waits for its working window.".into()
        }
        (_, Some(at)) => format!("Brief {} is being built.", desk.items[at].id),
        _ if open => "Nothing is being built just now; the queue below says why.".into(),
        _ => "Nothing is left to build.".into(),
    }
}

fn state(world: &World, desk: &Desk, item: &Item) -> String {
    let (ledger, blockers) = (&item.brief.ledger, desk.blockers(world, item));
    match &item.brief.status {
        Status::Open if desk.holds_slot(&item.id) => "in the slot".into(),
        Status::Open if !blockers.is_empty() => {
            format!("waits for {}", blockers.iter().map(|id| format!("#{id}")).collect::<Vec<_>>().join(", "))
        }
        Status::Open if ledger.verified.is_some() => "passed, and waits for the slot".into(),
        Status::Open if ledger.branch.is_some() => {
            format!("attempt {} of {}", ledger.attempts + 1, world.config.retry.attempts)
        }
        Status::Open => "queued".into(),
        status => one_line(&status.to_string(), 200),
    }
}

/// By when the file should have changed again. It is written with the next commit, and causes none.
fn due(world: &World, desk: &Desk) -> Option<DateTime<Utc>> {
    let config = &world.config;
    let setup = if config.setup.is_some() { config.setup_timeout } else { Duration::ZERO };
    let test = if config.test.is_some() { config.test_timeout } else { Duration::ZERO };
    // Each rerun first waits for the other tests, and after a failure all of it is done again on the target.
    let runs = config.rules.test_reruns.min(100) * 2 + 1;
    let checks = 2 * (setup + test * runs) + config.watchdog.silent_after;
    match &desk.rest {
        _ if desk.slot_is_taken() && desk.slot.commit == world.slot.commit && world.slot.outcome.is_none() => {
            world.slot.due
        }
        _ if desk.slot_is_taken() => {
            Some(world.now + checks + config.review.serve_timeout + config.review_waits(world.has_forge))
        }
        Rest::Busy(..) => Some(world.now + config.agent.timeout + checks),
        Rest::Until(time, _) => Some(*time + config.agent.timeout + checks),
        _ => None,
    }
}
