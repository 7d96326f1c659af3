//! A line for each brief: the same values in the overview and on the live screen.

use chrono::{DateTime, Utc};
use relay_home::Heartbeat;
use relay_intake::Item;
use relay_protocol::{Brief, BriefId, Reason, Spent, Status};
use relay_role::local_time;
use serde::Serialize;

use crate::words::{cost, fit, since};
use crate::{Facts, Queue, Stage};

/// Removes secrets and control characters from text that Relay did not write.
pub(crate) type Sanitise<'a> = &'a dyn Fn(&str) -> String;

/// An unfinished brief.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct BriefRow {
    pub id: String,
    pub title: String,
    pub path: String,
    pub status: &'static str,
    pub stage: &'static str,
    /// What it is doing or waiting for.
    pub detail: String,
    pub attempt: Option<u32>,
    pub model: Option<String>,
    pub since: Option<DateTime<Utc>>,
    pub usd: f64,
    pub estimated: bool,
    pub branch: Option<String>,
    pub next: Option<String>,
}

/// A finished brief.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct DoneRow {
    pub id: Option<String>,
    pub title: String,
    /// What its status says, and its proof.
    pub reason: String,
    /// It landed flagged or unverified, and that has not been dealt with.
    pub attention: bool,
    pub ended: Option<DateTime<Utc>>,
    pub usd: f64,
    pub estimated: bool,
}

impl BriefRow {
    /// Every brief of the queue that is neither DONE nor REJECTED.
    pub(crate) fn all(facts: &Facts, checks_ahead: &[Heartbeat], sanitise: Sanitise) -> Vec<Self> {
        let Ok(queue) = &facts.queue else { return Vec::new() };
        let unfinished = facts.stages().into_iter().filter(|(item, _)| !item.brief.is_finished());
        let row = |(item, stage): (&Item, Stage)| {
            let mut row = Self::of(facts, queue, item, &stage, sanitise);
            let about = format!("#{}: ", item.id);
            let check = checks_ahead.iter().find_map(|beat| beat.doing.strip_prefix(&about));
            if let (Stage::Passed, Some(doing)) = (stage, check) {
                row.detail = format!("checked ahead: {}; {}", sanitise(doing), row.detail);
            }
            row
        };
        unfinished.map(row).collect()
    }

    fn of(facts: &Facts, queue: &Queue, item: &Item, stage: &Stage, sanitise: Sanitise) -> Self {
        let brief = &item.brief;
        let ledger = &item.brief.ledger;
        let progress = facts.build(&item.id).and_then(|build| build.progress.as_ref());
        let (word, detail) = describe(facts, queue, item, stage);
        let detail =
            if matches!(stage, Stage::Parked) { brief.with_proof(&detail) } else { detail };
        let spent = ledger.spent.unwrap_or_default();
        let passed = ledger.verified.as_ref().map(|verified| verified.at);
        let (attempt, since) = match stage {
            Stage::Parked => (Some(ledger.attempts).filter(|failed| *failed > 0), ledger.ended),
            Stage::Passed | Stage::Slot(_) => (Some(ledger.attempts + 1), passed),
            _ => (ledger.branch.as_ref().map(|_| ledger.attempts + 1), None),
        };
        Self {
            id: item.id.to_string(),
            title: sanitise(&brief.title),
            path: sanitise(&item.path),
            status: brief.status.word(),
            stage: word,
            detail: sanitise(&detail),
            attempt: progress.map(|progress| progress.attempt).or(attempt),
            model: progress.and_then(|progress| progress.model.as_deref()).map(sanitise),
            since: progress.map(|progress| progress.started).or(since),
            usd: spent.usd + progress.map_or(0.0, |progress| progress.usd),
            estimated: spent.estimated || progress.is_some_and(|progress| progress.estimated),
            branch: ledger.branch.as_deref().map(sanitise),
            next: match word {
                "blocked" | "held" => {
                    brief.choices().first().map(|verb| format!("relay {}", verb.words(&item.id)))
                }
                _ => None,
            },
        }
    }

    /// Number, title, stage, attempt, time and cost.
    pub(crate) fn cells(&self, now: DateTime<Utc>, title_width: usize) -> Vec<String> {
        vec![
            format!("#{}", self.id),
            fit(&self.title, title_width),
            self.stage.into(),
            self.attempt.map(|attempt| format!("attempt {attempt}")).unwrap_or_default(),
            self.since.map(|time| since(time, now)).unwrap_or_default(),
            cost(Spent { usd: self.usd, estimated: self.estimated, ..Spent::default() }),
        ]
    }
}

/// The stage's word in the JSON, and a phrase for a person.
fn describe(facts: &Facts, queue: &Queue, item: &Item, stage: &Stage) -> (&'static str, String) {
    let wait_or = |role: &str, usual: &str| match (facts.closed_until, facts.stated_wait(role)) {
        _ if facts.is_halted() => "waits for the halt to be lifted".into(),
        (Some(time), _) => format!("waits for the working window, at {}", local_time(time)),
        (_, Some(beat)) => beat.doing.clone(),
        _ => usual.to_owned(),
    };
    match stage {
        Stage::Parked => parked(&item.brief),
        Stage::Dropped => ("dropped", "waits for watch to take it in".into()),
        Stage::Ready => ("queued", wait_or("watch", "waits for watch to start it")),
        Stage::OutOfMoney => ("queued", "waits for the next budget day".into()),
        Stage::Queued => ("queued", "waits for its turn".into()),
        Stage::Blockers(ids) => ("queued", format!("waits for {}", numbers(ids))),
        Stage::Overlaps(id) => ("queued", format!("waits for #{id}, which owns the same files")),
        Stage::Retry(time) => ("queued", format!("tries again at {}", local_time(*time))),
        Stage::Starting => ("preparing", String::new()),
        Stage::Building => match facts.build(&item.id).and_then(|build| build.progress.as_ref()) {
            Some(progress) if progress.stage == "agent" => ("agent", progress.action.clone()),
            Some(progress) if progress.stage == "setup" => ("setup", String::new()),
            Some(progress) if progress.stage == "test" => ("test", String::new()),
            progress => {
                ("preparing", progress.map(|progress| progress.action.clone()).unwrap_or_default())
            }
        },
        Stage::Frozen => ("frozen", "its build lives, but has missed its deadline".into()),
        Stage::Died => {
            ("died", wait_or("watch", "its build left no result; watch starts it again"))
        }
        Stage::Built => ("built", "waits for watch to record the result".into()),
        Stage::Passed => match queue.turn() {
            Some((holder, _)) => ("passed", format!("waits for the slot, which #{holder} holds")),
            None => ("passed", wait_or("watch", "waits for the slot")),
        },
        Stage::Slot(role) => {
            let word = match *role {
                "reviewer" => "review",
                "canary" => "canary",
                _ => "filing",
            };
            let said = facts.says_of(role, &item.id).map(str::to_owned);
            (word, said.unwrap_or_else(|| wait_or(role, &format!("waits for {role}"))))
        }
    }
}

fn parked(brief: &Brief) -> (&'static str, String) {
    let word = match brief.status {
        Status::Waiting(_) if brief.reason() == Some(Reason::Delivered) => "delivered",
        Status::Waiting(_) => "held",
        Status::Blocked(_) => "blocked",
        _ => "draft",
    };
    (word, brief.status.reason().into())
}

pub(crate) fn numbers<'a>(ids: impl IntoIterator<Item = &'a BriefId>) -> String {
    const NAMED: usize = 5;
    let all: Vec<String> = ids.into_iter().map(|id| format!("#{id}")).collect();
    match all.len().saturating_sub(NAMED) {
        0 => all.join(", "),
        more => format!("{} and {more} more", all[..NAMED].join(", ")),
    }
}

impl DoneRow {
    /// How many of the newest finished briefs are always shown.
    pub(crate) const ALWAYS_SHOWN: usize = 5;

    /// Newest first: the last few, and all that need a look.
    pub(crate) fn recent(
        queue: &Queue,
        needs_a_look: &dyn Fn(&Brief) -> bool,
        sanitise: Sanitise,
    ) -> Vec<Self> {
        let unfiled = queue.items.iter().map(|item| &item.brief).filter(|it| it.is_finished());
        let row = |brief| Self { attention: needs_a_look(brief), ..Self::of(brief, sanitise) };
        let mut rows: Vec<Self> = queue.done.iter().chain(unfiled).map(row).collect();
        rows.sort_by_key(|row| row.ended);
        let newest_first = rows.into_iter().rev().enumerate();
        let wanted = newest_first.filter(|(at, row)| *at < Self::ALWAYS_SHOWN || row.attention);
        wanted.map(|(_, row)| row).collect()
    }

    fn of(brief: &Brief, sanitise: Sanitise) -> Self {
        let reason =
            &if brief.is_rejected() { brief.status_line() } else { brief.status.reason().into() };
        let spent = brief.ledger.spent.unwrap_or_default();
        Self {
            id: brief.id.as_ref().map(ToString::to_string),
            title: sanitise(&brief.title),
            reason: sanitise(&brief.with_proof(reason)),
            attention: false,
            ended: brief.ledger.ended,
            usd: spent.usd,
            estimated: spent.estimated,
        }
    }
}
