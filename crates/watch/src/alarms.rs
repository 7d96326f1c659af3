//! The alerts that follow from the queue. Each lasts as long as its cause.

use anyhow::Result;
use chrono::TimeDelta;
use relay_agent::Ending;
use relay_build::TargetHealth;
use relay_project::{Alarm, Project};
use relay_protocol::{Reason, Status};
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
    project.set_alarms("brief", &brief_alarms(project.settings_flag().as_deref(), plan))?;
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

/// `settings_flag` is the flag that commands need to find the briefs of a batch.
fn brief_alarms(settings_flag: Option<&str>, plan: &PassPlan) -> Vec<Alarm> {
    let flag = settings_flag
        .map(|flag| format!(" {}", relay_process::shell_quote(flag)))
        .unwrap_or_default();
    let mut alarms = Vec::new();
    for item in &plan.items {
        let id = &item.id;
        let brief = &item.brief;
        let name = format!("#{id} ({})", relay_protocol::one_line(&brief.title, 80));
        let lost =
            plan.setbacks.lost_builds.get(&id.key()).filter(|lost| lost.count >= ALERT_AFTER);
        let text = match (&brief.status, lost) {
            (Status::Open, Some(lost)) => {
                let text = format!(
                    "Builds of {name} keep coming to nothing: {}\nSee `relay{flag} logs {id}`.",
                    lost.cause
                );
                alarms.push(Alarm::normal(format!("{} builds", id.key()), text));
                continue;
            }
            // A status that a person set needs no alert.
            _ if brief.ledger.ended.is_none() => continue,
            // A delivery is a success, and a revert has the alert of its halt.
            _ if matches!(brief.reason(), Some(Reason::Delivered | Reason::Reverted)) => continue,
            (Status::Blocked(reason), _) => {
                format!(
                    "{name} is BLOCKED: {reason}\nSee `relay{flag} logs {id}`; `relay{flag} retry {id}` starts it again."
                )
            }
            (Status::Waiting(reason), _) => format!("{name} is WAITING: {reason}"),
            _ => continue,
        };
        alarms.push(Alarm::normal(id.key(), text));
    }
    alarms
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
