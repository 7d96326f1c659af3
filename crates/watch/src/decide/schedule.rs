//! Which briefs start now, and when to look again.

use chrono::{DateTime, Utc};
use relay_intake::Item;
use relay_protocol::{Brief, Status, owns_overlap};
use relay_role::NextWake;

use crate::plan::{PassPlan, refresh};
use crate::setbacks::{Setbacks, growing};
use crate::world::{BuildState, Obstacle, World};

/// The halts that watch lifts by itself, once their cause has passed.
const DAILY_BUDGET: &str = "daily budget";
const LOW_DISK: &str = "low disk";

/// The model of the next attempt: each failed one moves it to the right, unless the brief names one
/// that is not listed. One whose provider cannot work gives way to the next that can.
pub(crate) fn model(world: &World, setbacks: &Setbacks, brief: &Brief) -> Option<String> {
    let (agent, models) = (&world.config.agent, &world.config.agent.models);
    if let Some(model) = world.config.retry.model.as_ref().filter(|_| brief.ledger.attempts > 0) {
        return Some(model.clone());
    }
    let by_specialist = || world.roster.choose(brief)?.specialist.model;
    let by_stage = || world.config.routine.stages.as_ref()?.feature.clone();
    let first = match &brief.model.clone().or_else(by_specialist).or_else(by_stage) {
        None => 0,
        Some(named) => match models.iter().position(|model| model.eq_ignore_ascii_case(named)) {
            Some(position) => position,
            None => return Some(named.clone()),
        },
    };
    let (earlier, later) = models.split_at(
        first.saturating_add(brief.ledger.attempts as usize).min(models.len().checked_sub(1)?),
    );
    let works = |entry: &&String| !setbacks.is_aside(agent.resolve(Some(entry)).0, world.now);
    later.iter().chain(earlier.iter().rev()).find(works).or(later.first()).cloned()
}

pub(crate) fn is_building(world: &World, plan: &PassPlan, item: &Item) -> bool {
    let running = world
        .builds
        .iter()
        .any(|build| build.order.id == item.id && matches!(build.state, BuildState::Running));
    running || plan.starts.contains(&item.id)
}

pub(crate) fn start(world: &World, plan: &mut PassPlan) {
    let (config, budget) = (&world.config, &world.config.budget);
    let out_of_money = budget.usd_per_day.filter(|cap| world.spent_today >= *cap);
    let passing = [
        (DAILY_BUDGET, out_of_money.is_some()),
        (LOW_DISK, matches!(world.obstacle, Some(Obstacle::LowDisk(_)))),
    ];
    for (kind, lasts) in passing {
        plan.slot
            .halts
            .retain(|halt| lasts || halt.role != "watch" || !halt.cause.starts_with(kind));
    }
    let running =
        world.builds.iter().filter(|build| matches!(build.state, BuildState::Running)).count();
    let halted = world.switch.is_some() || !plan.slot.halts.is_empty();
    let mut waits: Vec<NextWake> = Vec::new();
    waits.extend(
        world
            .intake
            .unsettled
            .map(|wait| NextWake::Busy(Some(world.now + wait), "a brief is being written".into())),
    );
    // A reviewer that lets go without landing leaves no event to wake on.
    let soon = Some(world.now + std::time::Duration::from_millis(250));
    waits.extend(
        world
            .slot_is_locked
            .then(|| NextWake::Busy(soon, "waiting for the reviewer to let go".into())),
    );
    let has_begun = |item: &Item| {
        item.brief.ledger.branch.is_some()
            || is_passed(plan, item)
            || is_building(world, plan, item)
    };
    let mut begun: Vec<usize> =
        (0..plan.items.len()).filter(|&at| has_begun(&plan.items[at])).collect();
    for at in 0..plan.items.len() {
        if halted
            || !is_ready(world, plan, at, &begun)
            || refresh(&plan.items[at].brief).is_none() && is_spent(world, plan, at)
        {
            continue;
        }
        if let Some(cap) = out_of_money.filter(|_| refresh(&plan.items[at].brief).is_none()) {
            // A halt also stops merges, so what has been paid for lands first.
            if running == 0 && !plan.slot_is_taken() {
                let spent = world.spent_today;
                plan.halt(format!(
                    "{DAILY_BUDGET}: ${spent:.2} of ${cap:.2} is spent; work resumes on the next budget day"
                ));
            }
        } else if let Some(Obstacle::LowDisk(cause)) = &world.obstacle {
            plan.halt(format!("{LOW_DISK}: {cause}"));
        } else if let Some(wait) = wait(world, plan, &plan.items[at]) {
            waits.push(wait);
        } else if running + plan.starts.len() < config.parallel
            || refresh(&plan.items[at].brief).is_some()
        {
            begin(world, plan, at);
            begun.push(at);
        }
    }
    plan.rest = rest(world, plan, running + plan.starts.len(), waits);
}

fn is_passed(plan: &PassPlan, item: &Item) -> bool {
    item.brief.ledger.verified.is_some() || plan.holds_slot(&item.id)
}

/// Whether only time, money or room could keep the brief from starting. Only one that has `begun`
/// can be in its way.
fn is_ready(world: &World, plan: &PassPlan, at: usize, begun: &[usize]) -> bool {
    let (item, passed) = (&plan.items[at], |item: &Item| is_passed(plan, item));
    let in_the_way = |other: &Item| {
        // One that is between attempts keeps its paths from newcomers, but two such must not wait
        // for each other.
        let between = other.brief.ledger.branch.is_some() && item.brief.ledger.branch.is_none();
        let open = other.brief.status == Status::Open && plan.blockers(world, other).is_empty();
        let under_way = is_building(world, plan, other)
            || plan.holds_slot(&other.id)
            || open && (passed(other) || between);
        let same_branch =
            item.brief.target_pr.is_some() && item.brief.ledger.branch == other.brief.ledger.branch;
        other.id != item.id
            && under_way
            && (same_branch || owns_overlap(&item.brief.owns, &other.brief.owns))
    };
    item.brief.status == Status::Open
        && !passed(item)
        && !is_building(world, plan, item)
        && plan.blockers(world, item).is_empty()
        && !begun.iter().any(|&other| in_the_way(&plan.items[other]))
}

/// Blocks a brief that may not be built at all, and says whether it did.
fn is_spent(world: &World, plan: &mut PassPlan, at: usize) -> bool {
    let (item, config) = (&plan.items[at], &world.config);
    let spent = item.brief.ledger.spent.unwrap_or_default().usd;
    let reason = if let Some(cap) = config.budget.usd_per_brief.filter(|cap| spent >= *cap) {
        format!(
            "over budget: ${spent:.2} spent of budget.usd_per_brief, ${cap:.2}; `relay retry {}` grants that again",
            item.id
        )
    } else if let Some(fault) = world.roster.fault(&item.brief) {
        format!("its specialist cannot be read: {fault}; then run `relay retry {}`", item.id)
    } else if let Some(number) = item.brief.target_pr.filter(|_| !world.has_forge) {
        format!("Target-PR #{number} needs a forge, and this repository has none; remove that line")
    } else if item.brief.ledger.attempts >= config.retry.attempts {
        plan.exhaust(world, at, "retry.attempts allows no more");
        return true;
    } else {
        return false;
    };
    plan.end(at, Status::Blocked(reason), world.now);
    true
}

fn wait(world: &World, plan: &PassPlan, item: &Item) -> Option<NextWake> {
    let ahead = |time: &DateTime<Utc>| *time > world.now;
    if let Some(opens) = world.config.budget.closed_until(world.now) {
        return Some(NextWake::Until(opens, "waiting for the working window".into()));
    }
    let needs_agent = refresh(&item.brief).is_none();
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
        // With no reviewer to end it, this is a stall like any other, and the watchdog's to report.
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
    let restart = plan.setbacks.deaths.get(&item.id.key()).map(|death| death.until);
    // A wait that is longer than any that Relay sets comes from a clock that was put back.
    let longest = growing(world.config.retry.delay, u32::MAX);
    let is_possible =
        |time: &DateTime<Utc>| !relay_role::is_too_far_ahead(*time, world.now, longest);
    let until = item
        .brief
        .ledger
        .retry_at
        .filter(is_possible)
        .max(restart.filter(is_possible))
        .filter(ahead)?;
    Some(NextWake::Until(until, format!("#{} waits to be tried again", item.id)))
}

fn begin(world: &World, plan: &mut PassPlan, at: usize) {
    if plan.items[at].brief.ledger.branch.is_none() {
        plan.new_branch(world, at);
    }
    let brief = &plan.items[at].brief;
    let on = model(world, &plan.setbacks, brief)
        .map(|model| format!(", on {model}"))
        .unwrap_or_default();
    let by = world.roster.choose(brief).map(|route| format!(", as {route}")).unwrap_or_default();
    let text = format!(
        "starts attempt {} of {}{on}{by}",
        brief.ledger.attempts + 1,
        world.config.retry.attempts
    );
    let text =
        if refresh(brief).is_some() { "is tested again, with no agent".into() } else { text };
    // Trying whether the agent is back is no news.
    if plan
        .setbacks
        .pause
        .as_ref()
        .is_none_or(|pause| !pause.needs_a_person() || pause.pid != world.pid)
    {
        plan.add_event("started", at, text);
    }
    plan.starts.push(plan.items[at].id.clone());
}

fn rest(world: &World, plan: &PassPlan, building: usize, waits: Vec<NextWake>) -> NextWake {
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
    if building > 0 {
        let names = plan
            .items
            .iter()
            .filter(|item| is_building(world, plan, item))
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
