//! Records what builds have left.

use relay_agent::{Ending, Usage};
use relay_build::{Order, Outcome, Refresh, Trial, Verdict};
use relay_protocol::{Spent, Status, Verification, Verified, section};

use crate::desk::{Desk, EDITED};
use crate::setbacks::{BLOCK_AFTER, Death, LEAST_WAIT, Pause, UNKNOWN_RESET, growing};
use crate::world::{Build, State, World};

pub(crate) fn record(world: &World, desk: &mut Desk) {
    for build in &world.builds {
        let order = &build.order;
        let at =
            desk.position(&order.id).filter(|&at| desk.items[at].brief.ledger.build.as_ref() != Some(&order.serial));
        let current = at.filter(|&at| {
            let brief = &desk.items[at].brief;
            brief.status == Status::Open && brief.ledger.branch.as_ref() == Some(&order.branch)
        });
        let wanted = current.filter(|&at| desk.items[at].brief.edition() == order.edition);
        let usage = match &build.state {
            State::Running => {
                desk.unwanted.extend(wanted.is_none().then(|| order.id.clone()));
                continue;
            }
            State::Ended(outcome) => outcome.usage,
            State::Died(usage) => *usage,
        };
        let Some(at) = at else { continue };
        let before = desk.items[at].brief.clone();
        add_cost(desk, at, usage);
        if world.spending_fault.is_some() {
            // The home could not count it, so the paperwork must.
            desk.spent_today += usage.usd;
        }
        desk.items[at].brief.ledger.pr = build.opened.or(before.ledger.pr);
        match (&build.state, wanted) {
            (State::Ended(outcome), Some(_)) => judged(world, desk, at, build, outcome),
            (_, Some(_)) if world.switch.is_some() => {}
            (_, Some(_)) => died(world, desk, at, "its build died with no result", true),
            (_, None) if current.is_some() => desk.send_round(at, "it was edited", EDITED),
            (_, None) => {}
        }
        // The serial keeps a crash from counting this twice. With nothing to count, no commit is spent on it.
        let brief = &mut desk.items[at].brief;
        if *brief != before {
            brief.ledger.build = Some(order.serial.clone());
        }
    }
}

fn add_cost(desk: &mut Desk, at: usize, Usage { usd, estimated, input_tokens, output_tokens }: Usage) {
    if usd > 0.0 || input_tokens > 0 || output_tokens > 0 {
        *desk.items[at].brief.ledger.spent.get_or_insert_default() +=
            Spent { usd, estimated, input_tokens, output_tokens };
    }
}

fn judged(world: &World, desk: &mut Desk, at: usize, build: &Build, outcome: &Outcome) {
    let Build { order, observations, .. } = build;
    if let Some(note) = &observations.flaky {
        desk.items[at].brief.record.set(section::FLAKY, note);
        desk.tell("flaky", at, "has a flaky test, which passed when it was run again alone; no attempt is spent");
    }
    let verification = match &outcome.verdict {
        Verdict::Interrupted if matches!(observations.target, Some(Trial::Red(_))) => {
            return desk.tell("paused", at, format!("waits, with no attempt spent: `test` is red on {}", world.target));
        }
        Verdict::Interrupted => {
            return desk.tell("interrupted", at, "was stopped; its work is saved, and no attempt is spent");
        }
        Verdict::Broken(cause) => return died(world, desk, at, cause, false),
        Verdict::Unavailable(ending) => return pause(world, desk, at, order, ending),
        Verdict::Passed(commit) => {
            let brief = &mut desk.items[at].brief;
            // CI is waited for from the push.
            let passed = if world.has_forge { world.now } else { outcome.ended };
            brief.ledger.verified =
                Some(Verified { commit: commit.clone(), edition: order.edition.clone(), at: passed });
            brief.record.remove(section::FEEDBACK);
            // A build with no agent leaves the change, and so its holds, as they were.
            if order.refresh.is_none() {
                brief.record.set(section::HOLDS, observations.holds.join("\n"));
            }
            if order.refresh == Some(Refresh::Behind) {
                // It is the change that was approved, and all that is new in it is on the target already.
                brief.ledger.approved = brief.ledger.approved.take().map(|_| commit.clone());
                desk.refreshed.push(order.id.clone());
            }
            desk.tell("passed", at, format!("passed attempt {}, as {}", order.attempt, relay_git::short(commit)));
            None
        }
        Verdict::Unchanged => {
            desk.slot.exhausted = 0;
            desk.end(at, Status::Done("it needed no change".into()), world.now);
            Some(Verification::Pass)
        }
        Verdict::Failed { reason, .. } => {
            desk.fail(world, at, reason, &outcome.report);
            Some(Verification::Fail(reason.clone()))
        }
        Verdict::Blocked(reason) => {
            desk.items[at].brief.record.set(section::FEEDBACK, format!("The last attempt stopped, since {reason}"));
            desk.end(at, Status::Blocked(reason.clone()), world.now);
            Some(Verification::Fail(reason.clone()))
        }
    };
    desk.setbacks.deaths.remove(&order.id.key());
    let provider = world.config.agent.resolve(order.model.as_deref()).0.to_string();
    desk.setbacks.aside.retain(|name, pause| *name != provider || pause.until > order.started);
    // A build that began before the pause and got through says nothing about the time after it.
    desk.setbacks
        .pause
        .take_if(|pause| pause.until <= order.started || pause.needs_a_person() && pause.pid != world.pid);
    // What a failed attempt reported is in the feedback already.
    let report = if matches!(outcome.verdict, Verdict::Failed { .. }) { "" } else { &outcome.report };
    desk.items[at].brief.record.set(section::REPORT, report);
    if let Some(verification) = verification {
        super::display::ended(world, desk, at, verification, &outcome.report);
    }
}

/// `killed`: nothing suggests that it will happen again, so the first wait is short.
fn died(world: &World, desk: &mut Desk, at: usize, cause: &str, killed: bool) {
    let key = desk.items[at].id.key();
    let count = desk.setbacks.deaths.get(&key).map_or(0, |death| death.count) + 1;
    if count >= BLOCK_AFTER {
        desk.setbacks.deaths.remove(&key);
        return desk.end(at, Status::Blocked(format!("{count} builds in a row came to nothing: {cause}")), world.now);
    }
    let delay = growing(world.config.retry.delay, count);
    let delay = if killed && count == 1 { delay.min(LEAST_WAIT) } else { delay };
    desk.setbacks.deaths.insert(key, Death { count, until: world.now + delay, cause: cause.into() });
    desk.tell("died", at, format!("will start again, with no attempt spent: {cause}"));
}

fn pause(world: &World, desk: &mut Desk, at: usize, order: &Order, ending: &Ending) {
    let agent = &world.config.agent;
    let provider = agent.resolve(order.model.as_deref()).0;
    let listed = order.model.as_ref().is_some_and(|model| agent.models.contains(model));
    let stand_in = agent
        .providers()
        .into_iter()
        .find(|other| listed && *other != provider && !desk.setbacks.is_aside(*other, world.now));
    if let (Ending::NoCredit(message), None) = (ending, stand_in) {
        return desk.halt(format!("the agent has no credit: {message}"));
    }
    let same = |pause: &&Pause| std::mem::discriminant(&pause.ending) == std::mem::discriminant(ending);
    let count = desk.setbacks.pause.as_ref().filter(same).map_or(0, |pause| pause.count) + 1;
    let soon = world.now + growing(world.config.retry.delay.max(LEAST_WAIT), count);
    let until = match ending {
        Ending::UsageLimit { resets_at: Some(reset), .. } if *reset > world.now => *reset + LEAST_WAIT,
        Ending::UsageLimit { resets_at: None, .. } => world.now + UNKNOWN_RESET,
        Ending::LoginExpired(_) | Ending::CannotStart(_) => {
            world.now + growing(world.config.poll.max(LEAST_WAIT), count.min(3))
        }
        _ => soon,
    };
    let pause = Pause { ending: ending.clone(), until, count, pid: world.pid };
    if let Some(other) = stand_in {
        // Each try of a service that is down costs minutes of its CLI's own retries.
        let until = if matches!(ending, Ending::UsageLimit { .. }) { until } else { world.now + UNKNOWN_RESET };
        desk.setbacks.aside.insert(provider.to_string(), Pause { until, ..pause });
        return desk.tell("failover", at, format!("goes to {other}, with no attempt spent: {ending}"));
    }
    // With every provider out, the first to come back ends the wait.
    let back = desk.setbacks.aside.values().map(|aside| aside.until).filter(|back| *back > world.now).min();
    if let Some(back) = back.filter(|back| *back < until) {
        desk.setbacks.aside.insert(provider.to_string(), pause.clone());
        desk.setbacks.pause = Some(Pause { until: back, ..pause });
    } else {
        desk.setbacks.pause = Some(pause);
    }
    if count == 1 {
        desk.tell("paused", at, format!("waits, with no attempt spent: {ending}"));
    }
}
