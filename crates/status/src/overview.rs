//! The overview as values. Its JSON is a public interface, described in `docs/status.md`: only ever
//! add to it.

use chrono::{DateTime, Utc};
use relay_alerts::{Alerts, Open};
use relay_config::Config;
use relay_home::Liveness;
use relay_paperwork::Places;
use relay_project::Project;
use relay_protocol::Problem;
use serde::Serialize;

use crate::facts::spent_on;
use crate::headline::headline;
use crate::rows::{BriefRow, DoneRow, Sanitise};
use crate::words::safe_line;
use crate::{Facts, Queue, RollUp, needs_a_look};

/// How things are, in a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum OverallState {
    Working,
    Idle,
    Waiting,
    Halted,
    Stopped,
    /// Work waits for a role that is not running.
    NotRunning,
    Dead,
    Frozen,
    /// The paperwork cannot be read.
    Unknown,
}

/// All that `relay status` shows.
#[derive(Clone, Debug, Serialize)]
pub struct Overview {
    pub version: u32,
    pub time: DateTime<Utc>,
    pub state: OverallState,
    pub headline: String,
    /// The command to run next.
    pub next: Option<String>,
    pub remote: Remote,
    pub switch: Option<&'static str>,
    pub halts: Vec<String>,
    pub slot: Option<SlotRow>,
    /// `None` if the paperwork cannot be read, which is not an empty queue.
    pub briefs: Option<Vec<BriefRow>>,
    pub drafts: Vec<String>,
    pub problems: Vec<Problem>,
    pub done: Vec<DoneRow>,
    pub roll_up: Option<RollUp>,
    pub roles: Vec<RoleRow>,
    pub spend: Spend,
    pub alerts: Vec<Open>,
    pub outbox: Outbox,
    pub last_backup: Option<DateTime<Utc>>,
    pub home: String,
    pub warnings: Vec<String>,
}

/// How fresh the paperwork is.
#[derive(Clone, Debug, Serialize)]
pub struct Remote {
    pub answered: bool,
    pub error: Option<String>,
    pub fetched: Option<DateTime<Utc>>,
}

/// The change that holds the slot.
#[derive(Clone, Debug, Serialize)]
pub struct SlotRow {
    pub brief: String,
    pub title: String,
    pub turn: &'static str,
    pub branch: Option<String>,
    pub commit: Option<String>,
    pub review: Option<String>,
    pub merged: Option<String>,
    pub canary: Option<String>,
    pub due: Option<DateTime<Utc>>,
}

/// A role's last sign of life.
#[derive(Clone, Debug, Serialize)]
pub struct RoleRow {
    pub name: &'static str,
    pub state: &'static str,
    pub doing: Option<String>,
    pub stuck: bool,
    pub follow: bool,
    pub pid: Option<u32>,
    pub seen: Option<DateTime<Utc>>,
}

/// What agents have cost in this budget day.
#[derive(Clone, Debug, Serialize)]
pub struct Spend {
    pub usd: f64,
    /// False if the record of it cannot be read, and `usd` is only the least that it can be.
    pub complete: bool,
    pub limit: Option<f64>,
    pub since: DateTime<Utc>,
}

/// Where alerts go, and how many have yet to get there.
#[derive(Clone, Debug, Serialize)]
pub struct Outbox {
    pub sinks: usize,
    pub depth: usize,
}

impl Overview {
    /// `unreachable` is why the last fetch failed, if it did.
    pub fn of(project: &Project, facts: &Facts, unreachable: Option<&str>) -> Self {
        let sanitise: Sanitise = &|text| safe_line(project, text);
        let config = &project.config;
        let now = facts.now;
        let nothing = Queue::default();
        let queue = facts.queue.as_ref().unwrap_or(&nothing);
        let headline = headline(facts);
        let day = config.budget.day_start(now);
        let checks_ahead = project.home.task_heartbeats("reviewer");
        let briefs = facts.queue.is_ok().then(|| BriefRow::all(facts, &checks_ahead, sanitise));
        // Where this fails, so has the reading of the queue.
        let places = Places::of(project).ok();
        let for_a_brief = briefs.iter().flatten().find_map(|row| row.next.clone());
        let problem = |problem: &Problem| {
            let [file, cause, hint] =
                [&problem.file, &problem.cause, &problem.hint].map(|text| sanitise(text));
            Problem { file, line: problem.line, cause, hint }
        };
        Self {
            version: 1,
            time: now,
            state: headline.state,
            headline: format!("{}: {}", headline.state.label(), sanitise(&headline.why)),
            next: headline.next.or(for_a_brief),
            remote: Remote {
                answered: unreachable.is_none(),
                error: unreachable.map(sanitise),
                fetched: project
                    .clone
                    .age()
                    .and_then(|age| now.checked_sub_signed(chrono::TimeDelta::from_std(age).ok()?)),
            },
            switch: facts.switch.map(|switch| switch.file()),
            halts: queue.slot.halts.iter().map(|halt| sanitise(&halt.to_string())).collect(),
            slot: SlotRow::of(queue, sanitise),
            briefs,
            drafts: queue.drafts.iter().map(|path| sanitise(path)).collect(),
            problems: queue.problems.iter().map(problem).collect(),
            done: DoneRow::recent(
                queue,
                &|brief| needs_a_look(project, places.as_ref(), brief),
                sanitise,
            ),
            roll_up: places.as_ref().and_then(|places| RollUp::of(project, places)),
            roles: facts
                .roles
                .iter()
                .map(|(name, liveness)| RoleRow::of(name, liveness, sanitise))
                .collect(),
            spend: Spend {
                usd: spent_on(&project.home, &facts.queue, day),
                complete: project.home.try_spent(day).is_ok(),
                limit: config.budget.usd_per_day,
                since: day,
            },
            alerts: facts
                .alerts
                .iter()
                .map(|open| Open { text: sanitise(&open.text), ..open.clone() })
                .collect(),
            outbox: Outbox { sinks: config.alerts.len(), depth: project.alerts.depth() },
            last_backup: relay_snapshot::Store::new(&project.backup_dir()).last_checked(),
            home: project.home.root().display().to_string(),
            warnings: warnings(config, &project.alerts).iter().map(|text| sanitise(text)).collect(),
        }
    }
}

fn warnings(config: &Config, alerts: &Alerts) -> Vec<String> {
    if config.alerts.is_empty() {
        return vec![
            "no alert sink is set, so nothing can wake you; add `alerts` to relay.yaml".into(),
        ];
    }
    let failing = alerts.failing_sinks().into_iter();
    failing.map(|(sink, why)| format!("alerts do not reach {sink}: {why}")).collect()
}

impl OverallState {
    /// The word that the headline starts with.
    pub fn label(self) -> &'static str {
        match self {
            Self::Working => "Working",
            Self::Idle => "Idle",
            Self::Waiting => "Waiting",
            Self::Halted => "Halted",
            Self::Stopped => "Stopped",
            Self::NotRunning => "Not running",
            Self::Dead => "DEAD",
            Self::Frozen => "FROZEN",
            Self::Unknown => "Unknown",
        }
    }
}

impl SlotRow {
    fn of(queue: &Queue, sanitise: Sanitise) -> Option<Self> {
        let (id, turn) = queue.turn()?;
        let slot = &queue.slot;
        Some(Self {
            brief: id.to_string(),
            title: sanitise(&slot.title),
            turn,
            branch: slot.branch.as_deref().map(sanitise),
            commit: slot.commit.clone(),
            review: slot.review.as_ref().map(|review| sanitise(&review.to_string())),
            merged: slot.merged.clone(),
            canary: slot.canary.as_ref().map(|canary| sanitise(&canary.to_string())),
            due: slot.due,
        })
    }
}

impl RoleRow {
    fn of(name: &'static str, liveness: &Liveness, sanitise: Sanitise) -> Self {
        let beat = liveness.heartbeat();
        Self {
            name,
            state: match liveness {
                Liveness::NeverRan => "never_ran",
                Liveness::Running(_) => "running",
                Liveness::Frozen(_) => "frozen",
                Liveness::Dead(_) => "dead",
                Liveness::Left(_) => "left",
            },
            doing: beat.map(|beat| sanitise(&beat.doing)),
            stuck: beat.is_some_and(|beat| beat.stuck),
            follow: beat.is_some_and(|beat| beat.follow),
            pid: beat.map(|beat| beat.pid),
            seen: beat.map(|beat| beat.at),
        }
    }
}
