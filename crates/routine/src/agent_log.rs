//! Works out what a wrap-up writes into the agent log and the vault. No I/O.

use chrono::{DateTime, NaiveDate, TimeDelta, Utc};
use relay_home::Event;
use relay_protocol::{Brief, Status, one_line, section, slug};

use crate::code_review::CODE_REVIEW;
use crate::qa::QA;
use crate::scan::SECURITY_SCAN;
use crate::stages::{FEATURE, STAGE, TRIAGE};
use crate::state::{LogEntry, RoutineState};
use crate::vault::Note;

/// The most gotchas that are kept from one report.
const MOST_GOTCHAS: usize = 10;
/// A brief that ended longer ago than this is no longer looked at.
const RECENT: TimeDelta = TimeDelta::days(30);
const ORDER: [&str; 5] = [SECURITY_SCAN, TRIAGE, CODE_REVIEW, FEATURE, QA];

/// What has become of one brief since it was last logged.
#[derive(Clone, Debug)]
pub(crate) struct BriefUpdate {
    id: String,
    entry: LogEntry,
    note: Note,
}

/// What one wrap-up writes.
#[derive(Clone, Debug, Default)]
pub(crate) struct NightLog {
    pub date: NaiveDate,
    /// The whole night in one line.
    pub summary: String,
    /// Each starts with its heading.
    pub sections: Vec<String>,
    pub notes: Vec<Note>,
    usd: f64,
}

/// The briefs that stand differently than when they were last logged. The state then has them as
/// logged.
pub(crate) fn take_updates<'a>(
    state: &mut RoutineState,
    briefs: impl Iterator<Item = &'a Brief>,
    now: DateTime<Utc>,
) -> Vec<BriefUpdate> {
    let Some(first_run) = state.since else { return Vec::new() };
    let oldest = first_run.max(now - RECENT);
    let is_recent = |brief: &&Brief| {
        brief.ledger.branch.is_some() && brief.ledger.ended.is_none_or(|ended| ended >= oldest)
    };
    let logged = std::mem::take(&mut state.logged);
    let mut updates = Vec::new();
    for brief in briefs.filter(is_recent) {
        let id = brief.id.as_ref().map(ToString::to_string).unwrap_or_default();
        let key = status_key(brief, state.night.began);
        let usd = brief.ledger.spent.unwrap_or_default().usd;
        let (logged_key, logged_usd) = logged.get(&id).cloned().unwrap_or_default();
        if key != logged_key {
            updates.push(BriefUpdate::of(brief, &id, (usd - logged_usd).max(0.0)));
        }
        state.logged.insert(id, (key, usd));
    }
    updates
}

/// A brief is logged again when this changes: each time that it ends, and each night that it is
/// open.
fn status_key(brief: &Brief, night_began: DateTime<Utc>) -> String {
    match &brief.status {
        Status::Open => night_began.to_string(),
        Status::Draft => "dropped".into(),
        status => format!("{} {:?}", status.word(), brief.ledger.ended),
    }
}

impl BriefUpdate {
    fn of(brief: &Brief, id: &str, usd: f64) -> Self {
        let outcome = match &brief.status {
            Status::Open => "is not finished; its work is saved".into(),
            Status::Draft => "was dropped".into(),
            status => format!("is {status}"),
        };
        let title = one_line(&brief.title, 100);
        let stage = brief.record.get(STAGE).unwrap_or(FEATURE).into();
        let entry = LogEntry { stage, text: format!("#{id} {title} {outcome}"), usd };
        let mut name = slug(&title);
        if name.is_empty() {
            name = format!("brief-{}", slug(id));
        }
        let reports = [section::REPORT, section::FEEDBACK].map(|name| brief.record.get(name));
        let gotchas = reports.into_iter().flatten().flat_map(gotchas).collect();
        let note = Note { name, title, gotchas, history: format!("#{id} {outcome}") };
        Self { id: id.into(), entry, note }
    }
}

impl NightLog {
    /// `events` are all that the home has. A refusal or a revert that is new among them becomes a
    /// gotcha of its brief.
    pub fn compose(state: &RoutineState, updates: Vec<BriefUpdate>, events: &[Event]) -> Self {
        let date = state.night.date;
        let is_new_setback = |event: &&Event| {
            event.time > state.events_until && ["refused", "reverted"].contains(&&*event.kind)
        };
        let mut entries = state.entries.clone();
        let mut notes = Vec::new();
        for BriefUpdate { id, entry, mut note } in updates {
            let own = events.iter().filter(|event| event.brief.as_ref() == Some(&id));
            for setback in own.filter(is_new_setback) {
                note.gotchas.push(format!("On {date}: {}", one_line(&setback.text, 500)));
            }
            entries.push(entry);
            notes.push(note);
        }
        entries.sort_by_key(|entry| ORDER.iter().position(|stage| *stage == entry.stage));
        let headlines: Vec<String> = entries.iter().map(headline).collect();
        let section =
            |LogEntry { stage, text, usd }: &LogEntry| format!("### {stage} (${usd:.2})\n\n{text}");
        Self {
            date,
            summary: one_line(&headlines.join("; "), 600),
            sections: entries.iter().map(section).collect(),
            notes,
            // `sum` of no entries would be -0.0.
            usd: entries.iter().fold(0.0, |total, entry| total + entry.usd),
        }
    }

    pub fn add_section(&mut self, heading: &str, text: &str) {
        self.sections.push(format!("### {heading}\n\n{text}"));
    }

    /// The night's part of the agent log.
    pub fn text(&self) -> String {
        format!(
            "## The night of {} (${:.2})\n\n{}",
            self.date,
            self.usd,
            self.sections.join("\n\n")
        )
    }
}

fn headline(entry: &LogEntry) -> String {
    let first_line = entry.text.lines().next().unwrap_or_default();
    format!("{}: {}", entry.stage, one_line(first_line, 120))
}

/// The items, or else the paragraphs, under a report's heading `Gotchas`.
pub(crate) fn gotchas(report: &str) -> Vec<String> {
    let is_heading =
        |line: &str| line.trim_matches(['#', '*', ':', ' ']).eq_ignore_ascii_case("gotchas");
    let is_end = |line: &str| ["#", "```", "Relay ran "].iter().any(|end| line.starts_with(end));
    let below = report.lines().skip_while(|line| !is_heading(line)).skip(1);
    let mut items = vec![String::new()];
    for line in below.map(str::trim).take_while(|line| !is_end(line)) {
        match (list_item(line), items.last_mut()) {
            (None, Some(last)) if !line.is_empty() => *last += &format!(" {line}"),
            (item, _) => items.push(item.unwrap_or_default().into()),
        }
    }
    let has_content =
        |item: &String| !["", "none", "n/a"].contains(&item.to_lowercase().trim_end_matches('.'));
    items.iter().map(|item| one_line(item, 500)).filter(has_content).take(MOST_GOTCHAS).collect()
}

/// The text after a bullet or a number, if the line starts with one.
fn list_item(line: &str) -> Option<&str> {
    let (mark, text) = line.trim_start_matches(char::is_numeric).split_once(' ')?;
    ["-", "*", "+", ".", ")"].contains(&mark).then_some(text)
}

#[cfg(test)]
mod tests {
    use relay_protocol::{Reason, Spent};

    use super::*;

    fn open_brief(usd: f64) -> Brief {
        let mut brief =
            Brief::parse("queue/a.md", "Brief: #7 — Add a cart\n\nDo it.".as_bytes()).unwrap();
        brief.ledger.branch = Some("relay/7".into());
        brief.ledger.spent = Some(Spent { usd, ..Spent::default() });
        brief
    }

    fn first_night(now: DateTime<Utc>) -> RoutineState {
        let mut state = RoutineState::default();
        state.since = Some(now - TimeDelta::hours(1));
        state
    }

    #[test]
    fn a_brief_is_logged_when_it_stands_differently_with_only_its_new_cost() {
        let now = Utc::now();
        let mut state = first_night(now);
        let mut logged = |brief: &Brief| {
            let updates = take_updates(&mut state, [brief].into_iter(), now);
            NightLog::compose(&state, updates, &[]).sections.concat()
        };
        let unfinished =
            "### Feature work ($1.00)\n\n#7 Add a cart is not finished; its work is saved";
        assert_eq!(logged(&open_brief(1.0)), unfinished);
        assert_eq!(logged(&open_brief(1.0)), "");
        let mut brief = open_brief(3.5);
        brief.end(Reason::Exhausted, "it failed", now - TimeDelta::hours(2));
        assert_eq!(take_updates(&mut first_night(now), [&brief].into_iter(), now).len(), 0);
        brief.ledger.ended = Some(now);
        assert!(logged(&brief).starts_with("### Feature work ($2.50)\n\n#7 Add a cart is BLOCKED"));
    }

    #[test]
    fn stages_are_in_the_nights_order_and_their_costs_add_up() {
        let now = Utc::now();
        let mut state = first_night(now);
        let entry =
            |stage: &str| LogEntry { stage: stage.into(), text: "Fine.\nMore.".into(), usd: 0.5 };
        state.entries = vec![entry(QA), entry(SECURITY_SCAN)];
        let updates = take_updates(&mut state, [&open_brief(1.0)].into_iter(), now);
        let log = NightLog::compose(&state, updates, &[]);
        assert!(log.summary.starts_with("Security scan: Fine.; Feature work: #7"), "{log:?}");
        assert!(log.summary.ends_with("; QA: Fine."), "{log:?}");
        assert!(log.text().starts_with("## The night of 1970-01-01 ($2.00)\n\n### Security scan"));
    }
}
