//! The first line of `relay status`. It shows the most serious state that applies, and "Idle" if
//! none does.

use relay_alerts::Level;
use relay_home::Liveness;
use relay_project::Switch;
use relay_protocol::{HaltKind, Status};
use relay_role::local_time;

use crate::rows::numbers;
use crate::words::since;
use crate::{Facts, OverallState, Queue, Stage};

/// A state, the reason for it, and the command to run next.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Headline {
    pub state: OverallState,
    pub why: String,
    pub next: Option<String>,
}

fn new_headline(state: OverallState, why: impl Into<String>, next: Option<&str>) -> Headline {
    Headline { state, why: why.into(), next: next.map(Into::into) }
}

pub(crate) fn headline(facts: &Facts) -> Headline {
    let mut headline = state_of_relay(facts);
    let mut halts = facts.queue.iter().flat_map(|queue| &queue.slot.halts);
    if halts.any(|halt| halt.kind() == Some(HaltKind::NotRecovered)) {
        headline.why = format!("production has NOT recovered; {}", headline.why);
    }
    headline
}

fn state_of_relay(facts: &Facts) -> Headline {
    let broken = broken(facts);
    if let Some(switch) = facts.switch {
        let state =
            if switch == Switch::Stop { OverallState::Stopped } else { OverallState::Halted };
        let also = broken.map(|broken| format!("; also, {}", broken.why)).unwrap_or_default();
        return new_headline(
            state,
            format!("{} is set{also}", switch.file()),
            Some("relay resume"),
        );
    }
    match (broken, &facts.queue) {
        (Some(broken), _) => broken,
        (None, Err(error)) => {
            new_headline(OverallState::Unknown, format!("the queue cannot be read: {error}"), None)
        }
        (None, Ok(queue)) if !queue.slot.halts.is_empty() => {
            let causes: Vec<String> = queue.slot.halts.iter().map(ToString::to_string).collect();
            new_headline(OverallState::Halted, causes.join("; "), Some("relay resume"))
        }
        (None, Ok(queue)) => unattended(facts, queue)
            .or_else(|| working(facts, queue))
            .or_else(|| waiting(facts, queue))
            .unwrap_or_else(|| idle(facts)),
    }
}

fn broken(facts: &Facts) -> Option<Headline> {
    let named = |wanted: fn(&Liveness) -> bool| {
        let roles: Vec<_> = facts.roles.iter().filter(|(_, liveness)| wanted(liveness)).collect();
        let last = roles.iter().filter_map(|(_, liveness)| Some(liveness.heartbeat()?.at)).max()?;
        Some((
            roles.iter().map(|(role, _)| *role).collect::<Vec<_>>().join(", "),
            since(last, facts.now),
        ))
    };
    if let Some((roles, time)) = named(|liveness| matches!(liveness, Liveness::Dead(_))) {
        return Some(new_headline(
            OverallState::Dead,
            format!("{roles} died, last seen {time} ago"),
            Some("relay run"),
        ));
    }
    if let Some((roles, time)) = named(|liveness| matches!(liveness, Liveness::Frozen(_))) {
        return Some(new_headline(
            OverallState::Frozen,
            format!("{roles} gave no sign for {time}"),
            Some("relay run --take-over"),
        ));
    }
    facts.builds.iter().find_map(|build| match &build.liveness {
        Liveness::Frozen(beat) => {
            let why = format!(
                "the build of #{} gave no sign for {}",
                build.key,
                since(beat.at, facts.now)
            );
            Some(new_headline(OverallState::Frozen, why, Some(&format!("kill -9 {}", beat.pid))))
        }
        _ => None,
    })
}

/// Work that waits for a role that is not there.
fn unattended(facts: &Facts, queue: &Queue) -> Option<Headline> {
    let absent = |role: &&str| match facts.role(role) {
        Liveness::Running(_) => false,
        // A timer's pass has just run, and says what the next will wait for.
        Liveness::Left(beat) => {
            facts.stated_wait(role).is_none() || (facts.now - beat.at).num_minutes() >= 5
        }
        _ => true,
    };
    let stages = facts.stages();
    let turns = stages.iter().filter_map(|(item, stage)| match stage {
        Stage::Retry(_) => Some((&item.id, "watch")),
        _ => Some((&item.id, stage.turn(queue)?)),
    });
    let turns: Vec<_> =
        queue.turn().into_iter().chain(turns).filter(|(_, role)| absent(role)).collect();
    let (_, role) = *turns.first()?;
    let mut ids: Vec<_> = turns.iter().filter(|turn| turn.1 == role).map(|turn| turn.0).collect();
    ids.dedup();
    let mut why = format!("work waits for {role} ({})", numbers(ids));
    if let Some(beat) = facts.role(role).heartbeat() {
        why += &format!(", which last ran {} ago", since(beat.at, facts.now));
    }
    if let Some(runner) = queue.slot.runner.as_ref().filter(|runner| **runner != facts.machine) {
        why += &format!("; the paperwork was last run on {runner}");
    }
    Some(new_headline(OverallState::NotRunning, why, Some("relay run")))
}

fn working(facts: &Facts, queue: &Queue) -> Option<Headline> {
    let stages = facts.stages();
    let building: Vec<_> =
        stages.iter().filter(|(_, stage)| *stage == Stage::Building).map(|row| &row.0.id).collect();
    let mut work = Vec::new();
    if !building.is_empty() {
        work.push(format!("building {}", numbers(building)));
    }
    if let Some((id, role)) = queue.turn()
        && facts.says_of(role, id).is_some()
        && facts.stated_wait(role).is_none()
    {
        work.push(format!("#{id} is with {role}"));
    }
    (!work.is_empty()).then(|| new_headline(OverallState::Working, work.join("; "), None))
}

fn waiting(facts: &Facts, queue: &Queue) -> Option<Headline> {
    let wait = |why: String| Some(new_headline(OverallState::Waiting, why, None));
    let stages = facts.stages();
    let turn = queue
        .turn()
        .or_else(|| stages.iter().find_map(|(item, stage)| Some((&item.id, stage.turn(queue)?))));
    if let Some((id, role)) = turn {
        return wait(match (facts.stated_wait(role), facts.closed_until) {
            (Some(beat), _) => format!("{role}: {}", beat.doing),
            (None, Some(time)) => format!("the working window opens at {}", local_time(time)),
            (None, None) => format!("{role} has yet to take up #{id}"),
        });
    }
    for (item, stage) in &stages {
        if let Stage::Retry(time) = stage {
            return wait(format!("#{} tries again at {}", item.id, local_time(*time)));
        }
    }
    if let Some(problem) = queue.problems.first() {
        return wait(format!("{} cannot be taken as it is", problem.file));
    }
    let with = |wanted: fn(&Status) -> bool| {
        let items = stages.iter().map(|(item, _)| item).filter(|item| !item.brief.is_rejected());
        let ids: Vec<_> =
            items.filter(|item| wanted(&item.brief.status)).map(|item| &item.id).collect();
        (!ids.is_empty()).then_some(ids)
    };
    if let Some(ids) = with(|status| matches!(status, Status::Blocked(_) | Status::Waiting(_))) {
        return wait(format!("for you, on {}", numbers(ids)));
    }
    if let Some(ids) = with(|status| *status == Status::Open) {
        return wait(format!("nothing can start ({})", numbers(ids)));
    }
    let stuck = facts
        .roles
        .iter()
        .find_map(|(role, _)| Some((role, facts.stated_wait(role).filter(|beat| beat.stuck)?)));
    if let Some((role, beat)) = stuck {
        return wait(format!("{role}: {}", beat.doing));
    }
    let urgent = facts.alerts.iter().find(|alert| alert.level == Level::Urgent)?;
    wait(format!("for you: {}", urgent.text.lines().next().unwrap_or_default()))
}

fn idle(facts: &Facts) -> Headline {
    let watched = match facts.role("watch") {
        Liveness::Running(_) => String::new(),
        Liveness::Left(beat) if !beat.follow => {
            format!("; watch last ran {} ago", since(beat.at, facts.now))
        }
        _ => ", and Relay is not running".into(),
    };
    new_headline(
        OverallState::Idle,
        format!("nothing is queued{watched}"),
        Some("relay add \"what to build\""),
    )
}
