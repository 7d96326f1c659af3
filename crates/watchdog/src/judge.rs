//! Decides which alarms to raise, with no I/O. Every wait is measured on the awake clock, which
//! stops while the machine sleeps.

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::{DateTime, Utc};
use relay_alerts::Level;
use relay_config::Config;
use relay_home::{Heartbeat, Liveness};
use relay_project::Alarm;
use relay_role::local_time;
use relay_status::{Facts, span};
use serde::{Deserialize, Serialize};

use crate::production::{self, Production};
use crate::remote::{Contact, silence_limit};
use crate::stalls;

/// The prefix of the alerts that this file decides.
pub(crate) const FAMILY: &str = "watchdog";

/// All that one pass found.
#[derive(Clone, Debug)]
pub(crate) struct Observations {
    pub facts: Facts,
    pub awake: Duration,
    pub boot: String,
    pub remote: Contact,
    /// The outside service that each role is in a call to.
    pub calls: BTreeMap<&'static str, String>,
    pub low_disk: bool,
    pub production: Production,
    pub last_backup: Option<DateTime<Utc>>,
    /// When the oldest message in the outbox was written.
    pub undelivered: Option<DateTime<Utc>>,
    pub failing_sinks: Vec<(String, String)>,
}

/// What the judge knows of earlier passes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct History {
    /// Since when each symptom has lasted, on the awake clock.
    pub since: BTreeMap<String, Duration>,
    /// Whether production has been healthy since the canary's present halt.
    pub recovered: bool,
    /// When the disk was last found low, on the awake clock.
    #[serde(default)]
    pub disk_low_at: Option<Duration>,
}

#[derive(Debug)]
pub(crate) struct Assessment {
    pub alarms: Vec<Alarm>,
    /// `None` leaves production's alert as it is.
    pub production: Option<Vec<Alarm>>,
    pub is_healthy: bool,
    pub history: History,
}

/// Something that is an alarm once it has lasted. Several may share one alarm's key.
#[derive(Debug)]
pub(crate) struct Symptom {
    pub alarm: Alarm,
    /// A value that changes with any progress. A change starts the wait again.
    pub progress_key: String,
    /// How long it may last before it raises the alarm.
    pub grace: Duration,
    /// Another alert covers it, or the owner chose it. It raises no alert, and does not resolve one
    /// either.
    pub explained: bool,
}

impl Observations {
    pub fn is_open(&self, family: &str, key: &str) -> bool {
        self.facts.alerts.iter().any(|open| open.cause == format!("{family}:{key}"))
    }

    /// Why nothing can be known of the paperwork as it is now.
    pub fn remote_trouble(&self) -> Option<&str> {
        match &self.remote {
            Contact::Answered => self.facts.queue.as_ref().err().map(String::as_str),
            Contact::Failed(error) => Some(error),
            Contact::Pending { .. } => Some("a fetch or a push has not ended"),
        }
    }

    /// Whether the role is dead, frozen or failing, each of which has an alert of its own.
    pub fn is_broken(&self, role: &str) -> bool {
        let liveness = self.facts.role(role);
        let ended = matches!(liveness, Liveness::Left(beat) if beat.follow);
        matches!(liveness, Liveness::Dead(_) | Liveness::Frozen(_))
            || self.is_open(&format!("failing {role}"), "pass")
            || (!ended && liveness.heartbeat().and_then(failure).is_some())
    }

    /// Every role but the watchdog, whose own silence only the ping can show.
    fn others(&self) -> impl Iterator<Item = &(&'static str, Liveness)> {
        self.facts.roles.iter().filter(|(role, _)| *role != "watchdog")
    }
}

/// The error with which a role's last pass ended.
pub(crate) fn failure(beat: &Heartbeat) -> Option<&str> {
    beat.doing.strip_prefix("failing: ")
}

pub(crate) fn judge(seen: &Observations, config: &Config, before: &History) -> Assessment {
    let grace = config.watchdog.silent_after;
    let disk_low_at = if seen.low_disk { Some(seen.awake) } else { before.disk_low_at };
    // Heartbeats cannot be written to a full disk, and need a moment to catch up once there is
    // room.
    let are_beats_stale = disk_low_at.is_some_and(|time| seen.awake.saturating_sub(time) < grace);
    let mut freezes = silent_roles(seen, grace, |liveness| matches!(liveness, Liveness::Frozen(_)));
    freezes.extend(frozen_builds(seen));
    for freeze in &mut freezes {
        freeze.explained |= are_beats_stale;
    }
    let mut symptoms = silent_roles(seen, grace, |liveness| matches!(liveness, Liveness::Dead(_)));
    symptoms.extend(freezes);
    symptoms.extend(unanswered_calls(seen));
    symptoms.extend(failing_timers(seen, grace));
    symptoms.extend(stalls::symptoms(seen, config));
    symptoms.extend(
        [remote(seen, config), backups(seen, config), outbox(seen, grace)].into_iter().flatten(),
    );

    let mut history = History { disk_low_at, ..History::default() };
    let mut lasted = |symptom: &Symptom| {
        let name = format!("{} {}", symptom.alarm.key, symptom.progress_key);
        let since = before.since.get(&name).copied().unwrap_or(seen.awake);
        if symptom.explained {
            return false;
        }
        history.since.insert(name, since);
        seen.awake.saturating_sub(since) >= symptom.grace
    };
    let (lasting, recent): (Vec<_>, Vec<_>) = symptoms.iter().partition(|symptom| lasted(symptom));
    let mut alarms: Vec<Alarm> = Vec::new();
    let still_open = recent.into_iter().filter(|symptom| seen.is_open(FAMILY, &symptom.alarm.key));
    for symptom in lasting.into_iter().chain(still_open) {
        if alarms.iter().all(|alarm| alarm.key != symptom.alarm.key) {
            alarms.push(symptom.alarm.clone());
        }
    }

    let canary_halt = seen
        .facts
        .queue
        .iter()
        .flat_map(|queue| &queue.slot.halts)
        .any(|halt| halt.role == "canary");
    let is_reported_by_canary =
        (canary_halt && !before.recovered) || seen.is_open("canary", "unfinished");
    let production = match &seen.production {
        Production::NotProbed => None,
        Production::Healthy => Some(Vec::new()),
        Production::Failing(failures) => {
            let mut symptom = failing_production(seen, failures, grace);
            symptom.explained = is_reported_by_canary;
            lasted(&symptom).then(|| vec![symptom.alarm])
        }
    };
    history.recovered = canary_halt && (before.recovered || seen.production == Production::Healthy);

    let judged_here = |cause: &str| {
        cause.split(':').next().is_some_and(|family| {
            family == FAMILY || (family == production::FAMILY && production.is_some())
        })
    };
    let urgent = seen
        .facts
        .alerts
        .iter()
        .any(|open| open.level == Level::Urgent && !judged_here(&open.cause));
    let has_trouble = seen.low_disk
        || seen.remote_trouble().is_some()
        || matches!(seen.production, Production::Failing(_));
    Assessment {
        is_healthy: alarms.is_empty() && !urgent && !has_trouble,
        alarms,
        production,
        history,
    }
}

/// One symptom for each process, since `relay run` holds every role in one.
fn silent_roles(
    seen: &Observations,
    grace: Duration,
    is_silent: fn(&Liveness) -> bool,
) -> Vec<Symptom> {
    let mut processes: BTreeMap<u32, Vec<(&str, &Liveness, &Heartbeat)>> = BTreeMap::new();
    for (role, liveness) in seen.others() {
        let is_in_call = matches!(liveness, Liveness::Frozen(_)) && seen.calls.contains_key(role);
        if let Some(beat) = liveness.heartbeat().filter(|_| is_silent(liveness) && !is_in_call) {
            processes.entry(beat.pid).or_default().push((role, liveness, beat));
        }
    }
    let symptom = |(pid, roles): (u32, Vec<(&str, &Liveness, &Heartbeat)>)| {
        let names = roles.iter().map(|(role, ..)| *role).collect::<Vec<_>>().join(", ");
        let (role, liveness, beat) = roles[0];
        let last = format!("Its last sign was at {} ({})", local_time(beat.at), beat.doing);
        let text = match liveness {
            Liveness::Frozen(_) => format!(
                "{names}: frozen. Process {pid} lives, but has missed its own deadline.\n{last}. End it with \
                 `kill -9 {pid}`, and start Relay again."
            ),
            _ => format!(
                "{names}: dead. Process {pid} is gone, and nothing has started another.\n{last}. See `relay logs \
                 {role}`, and start Relay again."
            ),
        };
        let level = if names == "backup" { Level::Normal } else { Level::Urgent };
        // Until its heartbeat is overdue, wait, so that a service manager can restart the process.
        // The same holds after a boot.
        let overdue =
            roles.iter().any(|(.., beat)| beat.boot == seen.boot && seen.awake > beat.due);
        Symptom {
            alarm: Alarm { key: format!("process {pid}"), level, text },
            progress_key: String::new(),
            grace: if overdue { Duration::ZERO } else { grace },
            explained: seen.facts.switch.is_some() && names != "backup",
        }
    };
    processes.into_iter().map(symptom).collect()
}

/// A role writes no heartbeat during a call to a forge or a host. The alarm lasts while the role
/// keeps trying and failing.
fn unanswered_calls(seen: &Observations) -> Vec<Symptom> {
    const KEY: &str = "no answer";
    let is_frozen = |role: &str| matches!(seen.facts.role(role), Liveness::Frozen(_));
    // If a role that is in no call is frozen as well, it is the process that has stopped.
    let is_process_frozen =
        seen.others().any(|(role, _)| is_frozen(role) && !seen.calls.contains_key(role));
    let symptom = |(role, liveness): &(&str, Liveness)| {
        let (Liveness::Running(beat) | Liveness::Frozen(beat)) = liveness else { return None };
        let call = seen.calls.get(role);
        if call.is_none() && failure(beat).is_none() {
            return None;
        }
        let service = call.map_or("an outside service", String::as_str);
        let text = format!(
            "{role} has had no answer from {service} since {}.\nCheck the network and that service's status; Relay \
             keeps trying.",
            local_time(beat.at)
        );
        let is_reported = is_process_frozen
            || seen.is_open(&format!("failing {role}"), "pass")
            || seen.is_open(FAMILY, "remote");
        let explained =
            call.is_none() || !is_frozen(role) || is_reported || seen.facts.switch.is_some();
        Some(Symptom {
            alarm: Alarm::urgent(KEY, text),
            progress_key: String::new(),
            grace: Duration::ZERO,
            explained,
        })
    };
    seen.others().filter_map(symptom).collect()
}

fn frozen_builds(seen: &Observations) -> impl Iterator<Item = Symptom> {
    seen.facts.builds.iter().filter_map(|build| {
        let Liveness::Frozen(beat) = &build.liveness else { return None };
let key = &build.key;
        let text = format!(
            "The build of #{key} is frozen.\nIts last sign was at {}. End it with `kill -9 {}`; watch then starts it \
             again, on the same work.",
            local_time(beat.at),
            beat.pid
        );
let alarm = Alarm::urgent(format!("build {key}"), text);
let explained = seen.facts.switch.is_some();
        Some(Symptom { alarm, progress_key: String::new(), grace: Duration::ZERO, explained })
    })
}

/// A role that runs with `--follow` reports its own failures. One that a timer starts cannot know
/// how long they have lasted.
fn failing_timers(seen: &Observations, grace: Duration) -> impl Iterator<Item = Symptom> {
    seen.others().filter_map(move |(role, liveness)| {
        let error = failure(liveness.heartbeat().filter(|beat| beat.left && !beat.follow)?)?;
        let level = if *role == "backup" { Level::Normal } else { Level::Urgent };
        let alarm = Alarm {
            key: format!("failing {role}"),
            level,
            text: format!("{role} cannot do its work: {error}"),
        };
        let held_up =
            *role != "backup" && (seen.facts.switch.is_some() || seen.remote_trouble().is_some());
        Some(Symptom {
            alarm,
            progress_key: String::new(),
            grace,
            explained: held_up || seen.low_disk,
        })
    })
}

fn remote(seen: &Observations, config: &Config) -> Option<Symptom> {
    let trouble = seen.remote_trouble()?;
    // A frozen role may hold the clone's lock.
    let frozen = seen.others().any(|(_, liveness)| matches!(liveness, Liveness::Frozen(_)));
    let is_reported = seen.is_open("failing watch", "pass") || seen.is_open(FAMILY, "no answer");
    let explained = is_reported || frozen || seen.low_disk || seen.facts.switch.is_some();
    if let Contact::Pending { silent_for } = seen.remote {
        // A role that is stuck in a transfer cannot report it. The wait was already counted while
        // the remote was asked.
        let text = format!(
            "The remote has not answered for {}, so nothing starts or lands.\nCheck the network, and that `git fetch` \
             and `git push` work; Relay keeps trying.",
            span(silent_for)
        );
        let grace =
            if silent_for >= silence_limit(config) { Duration::ZERO } else { Duration::MAX };
        return Some(Symptom {
            alarm: Alarm::urgent("remote", text),
            progress_key: "pending".into(),
            grace,
            explained,
        });
    }
    let text = format!("Relay cannot reach its paperwork, so nothing starts or lands: {trouble}");
    // A watch that runs with `--follow` reports this itself.
    let watch_reports_it = matches!(seen.facts.role("watch"), Liveness::Running(beat) if beat.follow || seen.facts.queue.is_err());
    let grace = config.watchdog.silent_after;
    Some(Symptom {
        alarm: Alarm::urgent("remote", text),
        progress_key: String::new(),
        grace,
        explained: explained || watch_reports_it,
    })
}

fn backups(seen: &Observations, config: &Config) -> Option<Symptom> {
    let last = seen
        .last_backup
        .map_or("There is none yet".into(), |time| format!("The last was at {}", local_time(time)));
    let text = format!(
        "Backups are not being taken.\n{last}. Run `relay backup` to see why, or `relay service install`."
    );
    let grace = 2 * config.backup.every + config.watchdog.silent_after;
    let fresh = seen
        .last_backup
        .and_then(|time| (seen.facts.now - time).to_std().ok())
        .is_some_and(|age| age < grace);
    if fresh && seen.is_open(FAMILY, "backup") {
        return None;
    }
    let stopped = matches!(seen.facts.role("backup"), Liveness::Left(beat) if beat.follow);
    let explained = stopped || seen.is_broken("backup") || seen.low_disk;
    Some(Symptom {
        alarm: Alarm::normal("backup", text),
        progress_key: format!("{:?}", seen.last_backup),
        grace,
        explained,
    })
}

/// The symptom for undelivered alerts. It reaches the sinks that still work. If none does, the
/// missing ping tells the owner.
fn outbox(seen: &Observations, grace: Duration) -> Option<Symptom> {
    let oldest = seen.undelivered?;
    let sinks: String =
        seen.failing_sinks.iter().map(|(sink, why)| format!("\n{sink}: {why}")).collect();
    let text = format!(
        "Alerts have not been delivered since {}.{sinks}\nCheck `alerts` in relay.yaml; `relay doctor` tries each sink.",
        local_time(oldest)
    );
    Some(Symptom {
        alarm: Alarm::normal("outbox", text),
        progress_key: oldest.to_string(),
        grace,
        explained: false,
    })
}

fn failing_production(seen: &Observations, failures: &[String], grace: Duration) -> Symptom {
    // With the remote gone too, the likelier cause is this machine's network, which is slow to
    // return after sleep.
    let (grace, doubt) = match seen.remote {
        Contact::Answered => (Duration::ZERO, ""),
        _ => (grace, " The remote does not answer either, so this machine may be offline."),
    };
    let text = format!(
        "Production fails its probes: {}\nLook at it now. Nothing merges meanwhile, unless `relay approve N` lets a brief through to fix it.{doubt}",
        failures.join("; ")
    );
    Symptom {
        alarm: Alarm::urgent("down", text),
        progress_key: String::new(),
        grace,
        explained: false,
    }
}
