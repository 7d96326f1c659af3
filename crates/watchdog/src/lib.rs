//! The role that notices when Relay has stalled. It runs in a process of its own, and knows the
//! other roles only by the files that they leave.
//!
//! It never restarts a role, and changes no paperwork but its own `Halt:` line.
//!
//! Start with the pass in this file: it gathers facts, has `judge.rs` judge them, and makes the
//! open alerts match.

mod disk;
mod errors;
mod judge;
mod memory;
mod ping;
mod production;
mod remote;
mod stalls;
mod sweep;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use chrono::Utc;
use relay_config::Config;
use relay_home::Home;
use relay_paperwork::alert_on_halts;
use relay_process::{Lock, awake_clock, boot_id};
use relay_project::{Alarm, Project};
use relay_role::{NextWake, PassContext, Role};
use relay_status::{Facts, all_roles};

pub use crate::disk::lift_passed_halt;
use crate::judge::{FAMILY, Observations, judge};
use crate::memory::Memory;

/// The watchdog.
#[derive(Debug, Default)]
pub struct Watchdog {
    /// Also kept here, for when the disk is too full to hold it.
    memory: Option<Memory>,
}

impl Role for Watchdog {
    fn name(&self) -> &'static str {
        "watchdog"
    }

    fn on_timer(&self) -> bool {
        true
    }

    fn pass(&mut self, context: &PassContext) -> Result<NextWake> {
        let project = context.project;
        // With `--follow`, there is no need to ask a remote that has just answered another role.
        let fresh = self
            .memory
            .as_ref()
            .map_or(Duration::ZERO, |_| project.config.watchdog.every.min(project.config.poll));
        let memory = self.memory.get_or_insert_with(|| Memory::load(&project.home));
        context.doing("looking");
        let is_healthy = check_all(context, memory, fresh);
        start_digest(project);
        let saved = memory.save(&project.home);
        let is_healthy = is_healthy?;
        // When something is wrong, a failed save is probably a full disk, which has its own alert.
        if is_healthy {
            saved?;
        }
        Ok(NextWake::Until(
            Utc::now() + time_to_next_pass(&project.config, memory),
            "waiting for the next look".into(),
        ))
    }
}

/// The time until the next look, which comes early if the remote's silence would become an alarm
/// before it.
fn time_to_next_pass(config: &Config, memory: &Memory) -> Duration {
    let every = config.watchdog.every;
    let alarm_at = memory.remote_silent_since.map(|since| since + remote::silence_limit(config));
    alarm_at.and_then(|time| time.checked_sub(awake_clock())).map_or(every, |left| left.min(every))
}

/// The outside service that each role is in a call to, for those that are.
fn calls(home: &Home) -> BTreeMap<&'static str, String> {
    let call = |role| Some((role, std::fs::read_to_string(home.call_note(role)).ok()?));
    all_roles().filter_map(call).collect()
}

/// Runs every check, and returns whether all is well. A step that fails does not stop the others.
fn check_all(context: &PassContext, memory: &mut Memory, fresh: Duration) -> Result<bool> {
    let project = context.project;
    // Sweep both before the fetch, which may hang, and after it, since it may bring a switch.
    sweep::enforce_switch(context);
    let remote = remote::ask(context, fresh, &mut memory.remote_silent_since);
    sweep::enforce_switch(context);
    let disk = disk::guard(context);
    let production = production::probe(context);
    if context.ending() {
        return Ok(true);
    }
    // This covers a `Halt:` line whose writer died before raising the alert. It fails only if the
    // paperwork cannot be read, which is judged below.
    let _ = alert_on_halts(project);
    let seen = Observations {
        facts: Facts::gather(project),
        awake: awake_clock(),
        boot: boot_id(),
        remote,
        calls: calls(&project.home),
        low_disk: disk.as_ref().is_ok_and(|low| *low),
        production,
        last_backup: relay_snapshot::Store::new(&project.backup_dir()).last_checked(),
        undelivered: project.alerts.oldest_undelivered(),
        failing_sinks: project.alerts.failing_sinks(),
    };
    let verdict = judge(&seen, &project.config, &memory.history);
    memory.history = verdict.history;
    let raised = set_alarms(context, &seen, FAMILY, &verdict.alarms);
    let probed = verdict
        .production
        .map_or(Ok(()), |alarms| set_alarms(context, &seen, production::FAMILY, &alarms));
    let new_errors = memory.errors.report(project, &seen.facts);
    // Errors are returned only now, after every step has run.
    disk?;
    raised?;
    probed?;
    let has_new_errors = new_errors?;
    let is_healthy = verdict.is_healthy && !has_new_errors;
    // With no ping set, the call only clears the alert of an earlier one.
    if is_healthy || project.config.watchdog.ping.is_none() {
        ping::ping(context, &mut memory.ping_failing)?;
    }
    Ok(is_healthy)
}

/// The digest is a process of its own, since an agent may write part of it. Until it has gone out,
/// each pass starts one.
fn start_digest(project: &Project) {
    if project.digest_is_due() && !Lock::is_held(project.home.lock("digest")) {
        let args = ["digest".into(), "--if-due".into()].into_iter().chain(project.settings_flag());
        let env = project.child_env(&project.marker("digest"));
        let log = project.home.path("logs/digest.out");
        if let Err(error) = relay_process::spawn_detached(
            relay_project::program("relay"),
            args,
            &project.checkout,
            &env,
            &log,
        ) {
            tracing::warn!("the digest does not start: {error:#}");
        }
    }
}

/// Logs each new alarm as well, for an owner who has set no sink.
fn set_alarms(
    context: &PassContext,
    seen: &Observations,
    family: &str,
    alarms: &[Alarm],
) -> Result<()> {
    for alarm in alarms.iter().filter(|alarm| !seen.is_open(family, &alarm.key)) {
        context.record_event("alarm", None, &alarm.text);
    }
    context.project.set_alarms(family, alarms)
}
