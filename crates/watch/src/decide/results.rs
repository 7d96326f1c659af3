//! Records the results of the builds that have ended.

use relay_agent::{Ending, Usage};
use relay_build::{BuildOutcome, Order, Outcome, Refresh, Trial};
use relay_config::backoff;
use relay_intake::Item;
use relay_protocol::{
    BlockCause, Brief, BriefId, HaltKind, Reason, Rebuild, Spent, Status, Verification, Verified,
    section,
};

use crate::plan::PassPlan;
use crate::setbacks::{BLOCK_AFTER, LostBuilds, MIN_WAIT, Pause, UNKNOWN_RESET};
use crate::world::{Build, BuildState, World};

/// Why a build neither passed nor failed.
#[derive(Clone, Copy)]
enum LostBuild<'a> {
    /// Its process died. Nothing suggests that this will happen again, so the first wait is short.
    Killed,
    /// It reported that it could not do its work, for this cause.
    Broken(&'a str),
}

/// Whether the brief is still as it was when this build was ordered, and has no result from it yet.
pub(crate) fn awaits_result(item: &Item, order: &Order) -> bool {
    item.id == order.id
        && !is_recorded(&item.brief, order)
        && is_open_on_branch(&item.brief, order)
        && item.brief.edition() == order.edition
}

fn is_recorded(brief: &Brief, order: &Order) -> bool {
    brief.ledger.build.as_ref() == Some(&order.serial)
}

fn is_open_on_branch(brief: &Brief, order: &Order) -> bool {
    brief.status == Status::Open && brief.ledger.branch.as_ref() == Some(&order.branch)
}

pub(crate) fn record(world: &World, plan: &mut PassPlan) {
    for build in &world.builds {
        let order = &build.order;
        let id = &order.id;
        let is_wanted = plan.find(id).is_some_and(|item| awaits_result(item, order));
        let usage = match &build.state {
            BuildState::Running => {
                if !is_wanted {
                    plan.unwanted.push(order.id.clone());
                }
                continue;
            }
            BuildState::Ended(outcome) => outcome.usage,
            BuildState::Died(usage) => *usage,
        };
        if plan.find(id).is_none() {
            continue;
        }
        let brief = plan.brief_mut(id);
        if is_recorded(brief, order) {
            continue;
        }
        let before = brief.clone();
        add_cost(brief, usage);
        brief.ledger.pr = build.opened.or(before.ledger.pr);
        if world.spending_fault.is_some() {
            // The cost could not be recorded in the home, so it is added to the paperwork's total.
            plan.spent_today += usage.usd;
        }
        if is_wanted {
            match &build.state {
                BuildState::Ended(outcome) => record_outcome(world, plan, id, build, outcome),
                // Under a switch, Relay itself has ended the build.
                _ if world.switch.is_some() => {}
                _ => record_lost_build(world, plan, id, LostBuild::Killed),
            }
        } else if is_open_on_branch(&before, order) {
            plan.rebuild(id, "it was edited", Rebuild::Edited);
        }
        // The serial keeps this build from being counted again after a crash. It is left out if
        // nothing changed, to save a commit.
        let brief = plan.brief_mut(id);
        if *brief != before {
            brief.ledger.build = Some(order.serial.clone());
        }
    }
}

fn add_cost(brief: &mut Brief, usage: Usage) {
    let Usage { usd, estimated, input_tokens, output_tokens } = usage;
    if usd > 0.0 || input_tokens > 0 || output_tokens > 0 {
        *brief.ledger.spent.get_or_insert_default() +=
            Spent { usd, estimated, input_tokens, output_tokens };
    }
}

fn record_outcome(
    world: &World,
    plan: &mut PassPlan,
    id: &BriefId,
    build: &Build,
    outcome: &Outcome,
) {
    let Build { order, observations, .. } = build;
    if let Some(note) = &observations.flaky {
        plan.brief_mut(id).record.set(section::FLAKY, note);
        plan.add_event(
            "flaky",
            id,
            "has a flaky test, which passed when it was run again alone; no attempt is spent",
        );
    }
    let verification = match &outcome.verdict {
        BuildOutcome::Interrupted if matches!(observations.target, Some(Trial::Red(_))) => {
            return plan.add_event(
                "paused",
                id,
                format!("waits, with no attempt spent: `test` is red on {}", world.target),
            );
        }
        BuildOutcome::Interrupted => {
            return plan.add_event(
                "interrupted",
                id,
                "was stopped; its work is saved, and no attempt is spent",
            );
        }
        BuildOutcome::Broken(cause) => {
            return record_lost_build(world, plan, id, LostBuild::Broken(cause));
        }
        BuildOutcome::Unavailable(ending) => return pause(world, plan, id, order, ending),
        BuildOutcome::Passed(commit) => {
            let brief = plan.brief_mut(id);
            // On a forge, the wait for CI starts at the push, which is now.
            let passed = if world.has_forge { world.now } else { outcome.ended };
            // The owner asked for exactly this commit, also where it removes the change's tests.
            if order.refresh.is_none() && brief.is_plain_revert() {
                brief.ledger.approved = Some(commit.clone());
            }
            brief.pass(Verified {
                commit: commit.clone(),
                edition: order.edition.clone(),
                at: passed,
            });
            // A build with no agent leaves the change, and so its holds, as they were.
            if order.refresh.is_none() {
                brief.record.set(section::HOLDS, observations.holds.join("\n"));
            }
            if order.refresh == Some(Refresh::Behind) {
                // Only the target was merged in, so an approval carries over to the new commit.
                brief.ledger.approved = brief.ledger.approved.take().map(|_| commit.clone());
                plan.refreshed.push(order.id.clone());
            }
            plan.add_event(
                "passed",
                id,
                format!("passed attempt {}, as {}", order.attempt, relay_git::short(commit)),
            );
            None
        }
        BuildOutcome::Unchanged => {
            plan.slot.exhausted = 0;
            plan.end(id, Reason::Unchanged, "it needed no change", world.now);
            Some(Verification::Pass)
        }
        BuildOutcome::Failed { reason, .. } => {
            plan.fail(world, id, reason, &outcome.report);
            Some(Verification::Fail(reason.clone()))
        }
        BuildOutcome::Blocked(reason) => {
            let brief = plan.brief_mut(id);
            brief.set_feedback(&format!("The last attempt stopped, since {reason}"));
            let cause = BlockCause::read(reason);
            if let BlockCause::Question(question) = cause {
                brief.record.set(section::QUESTION, question);
            }
            plan.end(id, cause.reason(), reason, world.now);
            Some(Verification::Fail(reason.clone()))
        }
    };
    plan.setbacks.lost_builds.remove(&order.id.key());
    let provider = world.config.agent.resolve(order.model.as_deref()).0.to_string();
    plan.setbacks
        .unavailable
        .retain(|name, pause| *name != provider || pause.until > order.started);
    // Only a build that started after the pause shows that the agent works again.
    plan.setbacks.pause.take_if(|pause| {
        let is_from_earlier_run = pause.needs_a_person() && pause.pid != world.pid;
        pause.until <= order.started || is_from_earlier_run
    });
    // What a failed attempt reported is in the feedback already.
    let report =
        if matches!(outcome.verdict, BuildOutcome::Failed { .. }) { "" } else { &outcome.report };
    plan.brief_mut(id).record.set(section::REPORT, report);
    if let Some(verification) = verification {
        super::display::ended(world, plan, id, verification, &outcome.report);
    }
}

/// Has the brief start again after a delay, with no attempt spent, unless that keeps happening.
fn record_lost_build(world: &World, plan: &mut PassPlan, id: &BriefId, loss: LostBuild) {
    let cause = match loss {
        LostBuild::Killed => "its build died with no result",
        LostBuild::Broken(cause) => cause,
    };
    let key = id.key();
    let count = plan.setbacks.lost_builds.get(&key).map_or(0, |lost| lost.count) + 1;
    if count >= BLOCK_AFTER {
        plan.setbacks.lost_builds.remove(&key);
        let sentence = format!("{count} builds in a row came to nothing: {cause}");
        return plan.end(id, Reason::Obstacle, &sentence, world.now);
    }
    let delay = world.config.retry.delay_after(count);
    let delay =
        if matches!(loss, LostBuild::Killed) && count == 1 { delay.min(MIN_WAIT) } else { delay };
    plan.setbacks
        .lost_builds
        .insert(key, LostBuilds { count, until: world.now + delay, cause: cause.into() });
    plan.add_event("died", id, format!("will start again, with no attempt spent: {cause}"));
}

/// The agent cannot work. Another provider takes over if there is one; otherwise all builds wait.
fn pause(world: &World, plan: &mut PassPlan, id: &BriefId, order: &Order, ending: &Ending) {
    let agent = &world.config.agent;
    let provider = agent.resolve(order.model.as_deref()).0;
    let listed = order.model.as_ref().is_some_and(|model| agent.models.contains(model));
    let fallback = agent.providers().into_iter().find(|other| {
        listed && *other != provider && !plan.setbacks.is_unavailable(*other, world.now)
    });
    if let (Ending::NoCredit(message), None) = (ending, fallback) {
        return plan.halt(HaltKind::NoCredit, message);
    }
    let has_same_cause =
        |pause: &&Pause| std::mem::discriminant(&pause.ending) == std::mem::discriminant(ending);
    let count =
        plan.setbacks.pause.as_ref().filter(has_same_cause).map_or(0, |pause| pause.count) + 1;
    let next_try = world.now + backoff(world.config.retry.delay.max(MIN_WAIT), count);
    let until = match ending {
        Ending::UsageLimit { resets_at: Some(reset), .. } if *reset > world.now => {
            *reset + MIN_WAIT
        }
        Ending::UsageLimit { resets_at: None, .. } => world.now + UNKNOWN_RESET,
        Ending::LoginExpired(_) | Ending::CannotStart(_) => {
            world.now + backoff(world.config.poll.max(MIN_WAIT), count.min(3))
        }
        _ => next_try,
    };
    let pause = Pause { ending: ending.clone(), until, count, pid: world.pid };
    if let Some(other) = fallback {
        // Each try of a service that is down costs minutes of its CLI's own retries.
        let until = if matches!(ending, Ending::UsageLimit { .. }) {
            until
        } else {
            world.now + UNKNOWN_RESET
        };
        plan.setbacks.unavailable.insert(provider.to_string(), Pause { until, ..pause });
        return plan.add_event(
            "failover",
            id,
            format!("goes to {other}, with no attempt spent: {ending}"),
        );
    }
    // When no provider can work, the wait ends as soon as the first one is back.
    let first_back = plan
        .setbacks
        .unavailable
        .values()
        .map(|unavailable| unavailable.until)
        .filter(|first_back| *first_back > world.now)
        .min();
    if let Some(first_back) = first_back.filter(|first_back| *first_back < until) {
        plan.setbacks.unavailable.insert(provider.to_string(), pause.clone());
        plan.setbacks.pause = Some(Pause { until: first_back, ..pause });
    } else {
        plan.setbacks.pause = Some(pause);
    }
    if count == 1 {
        plan.add_event("paused", id, format!("waits, with no attempt spent: {ending}"));
    }
}
