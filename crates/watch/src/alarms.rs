//! The alerts that follow from the queue. Each lasts as long as its cause.

use anyhow::Result;
use chrono::TimeDelta;
use relay_agent::Ending;
use relay_build::TargetHealth;
use relay_intake::Item;
use relay_project::{Alarm, Project};
use relay_protocol::{BlockCause, Brief, BriefId, Reason, Status, Verb};
use relay_role::local_time;

use crate::plan::PassPlan;
use crate::setbacks::ALERT_AFTER;
use crate::world::World;

/// With no working window, a wait longer than this is taken to outlast the night.
const NIGHT: TimeDelta = TimeDelta::hours(6);

pub(crate) fn set_alarms(project: &Project, world: &World, plan: &PassPlan) -> Result<()> {
    relay_paperwork::alert_on_halts(project)?;
    if world.switch.is_some() {
        return Ok(());
    }
    project.set_alarms("unreadable", &unreadable_alarms(world))?;
    project.set_alarms("target", red_target_alarm(world).as_slice())?;
    relay_build::alert_on_spending(project, world.spending_fault.as_deref())?;
    project.set_alarms("brief", &brief_alarms(project, plan))?;
    let replaced = plan.setbacks.unavailable.iter().filter(|(_, pause)| pause.needs_a_person());
    let replaced = replaced.map(|(name, pause)| {
        Alarm::normal(name, format!("Another agent stands in for {name}: {}", pause.ending))
    });
    project.set_alarms("provider", &replaced.collect::<Vec<_>>())?;
    project.set_alarms("agent", agent_alarm(world, plan).as_slice())
}

/// One alarm for each cause, however many files it keeps out of the queue.
fn unreadable_alarms(world: &World) -> Vec<Alarm> {
    let causes = world
        .intake
        .problems
        .iter()
        .filter(|problem| !world.intake.repeats.contains(&problem.file));
    causes.map(|problem| Alarm::normal(&problem.file, problem.to_string())).collect()
}

/// The alarm for failing tests on the target. It stays open until they are known to pass.
fn red_target_alarm(world: &World) -> Option<Alarm> {
    const SHOWN_LINES: usize = 15;
    let (TargetHealth::Red(failure) | TargetHealth::WasRed(failure)) = &world.target_health else {
        return None;
    };
    let lines: Vec<&str> = failure.lines().collect();
    let end = lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n");
    Some(Alarm::urgent(
        "red",
        format!("The tests are red: {}.\n{end}", crate::decide::red_target_advice(world)),
    ))
}

fn brief_alarms(project: &Project, plan: &PassPlan) -> Vec<Alarm> {
    // Commands need this flag to find the briefs of a batch.
    let flag =
        project.settings_flag().map(|flag| format!(" {}", relay_process::shell_quote(&flag)));
    let relay = format!("relay{}", flag.unwrap_or_default());
    let mut alarms = Vec::new();
    for Item { id, brief, .. } in &plan.items {
        let name = format!("#{id} ({})", relay_protocol::one_line(&brief.title, 80));
        let link = || relay_paperwork::link(project, brief).map(|link| format!("\n{link}"));
        let lost =
            plan.setbacks.lost_builds.get(&id.key()).filter(|lost| lost.count >= ALERT_AFTER);
        let what = match (&brief.status, lost) {
            (Status::Open, Some(lost)) => {
                let text = format!(
                    "Builds of {name} keep coming to nothing: {}\nSee `{relay} logs {id}`.{}",
                    lost.cause,
                    link().unwrap_or_default()
                );
                alarms.push(Alarm::normal(format!("{} builds", id.key()), text));
                continue;
            }
            // A status that a person set needs no alert.
            _ if brief.ledger.ended.is_none() || brief.is_rejected() => continue,
            // A delivery is a success, and a revert has the alert of its halt.
            _ if matches!(brief.reason(), Some(Reason::Delivered | Reason::Reverted)) => continue,
            (Status::Blocked(reason), _) => match brief.question() {
                Some(question) => format!("BLOCKED: {}", BlockCause::Question(question)),
                None => format!("BLOCKED: {reason}"),
            },
            (Status::Waiting(reason), _) => format!("WAITING: {reason}"),
            _ => continue,
        };
        let how = how_to_answer(project, &relay, id, brief);
        let text = format!("{name} is {what}\n{how}{}", link().unwrap_or_default());
        alarms.push(Alarm::normal(id.key(), text));
    }
    alarms
}

/// The exact command for the likeliest decision, and the comment that does the same.
fn how_to_answer(project: &Project, relay: &str, id: &BriefId, brief: &Brief) -> String {
    let verb = brief.choices().first().copied().unwrap_or(Verb::Retry);
    let has_thread =
        !project.is_batch() && !relay_paperwork::forge_links(project, brief).is_empty();
    let comment = match (has_thread, verb) {
        (false, _) => String::new(),
        (true, Verb::Answer) => ", or comment `/relay answer your answer`".into(),
        (true, _) => format!(", or comment `/relay {}`", verb.name()),
    };
    format!(
        "See `{relay} show {id}`. To go on, run `{relay} {}`{comment}.",
        brief.command(id, verb)
    )
}

fn agent_alarm(world: &World, plan: &PassPlan) -> Option<Alarm> {
    let pause = plan
        .setbacks
        .pause
        .as_ref()
        .filter(|_| plan.items.iter().any(|item| item.brief.status == Status::Open))?;
    let morning = world.config.budget.window_ends(world.now).unwrap_or(world.now + NIGHT);
    match &pause.ending {
        Ending::UsageLimit { .. } if pause.until > morning => {
            let until = local_time(pause.until);
            Some(Alarm::urgent(
                "limit",
                format!("Nothing is built until the agent's usage limit resets, at {until}."),
            ))
        }
        Ending::Outage(cause) if pause.count >= ALERT_AFTER => Some(Alarm::normal(
            "outage",
            format!("The agent's service keeps failing. Relay goes on trying: {cause}"),
        )),
        ending if pause.needs_a_person() => {
            Some(Alarm::urgent("paused", format!("Relay is paused: {ending}")))
        }
        _ => None,
    }
}
