//! The wrap-up: what has happened since the last goes into the vault and the agent log.

use anyhow::Result;
use chrono::{TimeDelta, Utc};
use relay_paperwork::Papers;
use relay_protocol::{Brief, Status, one_line, section, slug};
use relay_role::PassContext;

use crate::stages::{FEATURE, STAGE};
use crate::state::{LogEntry, RoutineState};
use crate::vault::{self, Note};
use crate::{board, checks};

/// The most gotchas that are kept from one report.
const GOTCHAS: usize = 10;

/// The items, or else the paragraphs, under a report's heading `Gotchas`.
pub(crate) fn gotchas(report: &str) -> Vec<String> {
    let is_heading =
        |line: &&str| line.trim_matches(['#', '*', ':', ' ']).eq_ignore_ascii_case("gotchas");
    let lines = report.lines().skip_while(|line| !is_heading(line)).skip(1);
    let mut items = vec![String::new()];
    for line in lines
        .map(str::trim)
        .take_while(|line| !["#", "```", "Relay ran "].iter().any(|end| line.starts_with(end)))
    {
        let item = line
            .trim_start_matches(char::is_numeric)
            .split_once(' ')
            .filter(|(mark, _)| ["-", "*", "+", ".", ")"].contains(mark));
        match (item, items.last_mut()) {
            (None, Some(last)) if !line.is_empty() => *last += &format!(" {line}"),
            _ => items.push(item.map_or("", |(_, text)| text).into()),
        }
    }
    let says =
        |item: &String| !["", "none", "n/a"].contains(&item.to_lowercase().trim_end_matches('.'));
    items.iter().map(|item| one_line(item, 500)).filter(says).take(GOTCHAS).collect()
}

pub(crate) fn wrap_up(
    context: &PassContext,
    state: &mut RoutineState,
    papers: &Papers,
) -> Result<()> {
    let project = context.project;
    let date = state.night.date;
    let now = Utc::now();
    let Some(horizon) = state.since.map(|since| since.max(now - TimeDelta::days(30))) else {
        return Ok(());
    };
    let is_recent = |brief: &&Brief| {
        brief.ledger.branch.is_some() && brief.ledger.ended.is_none_or(|ended| ended >= horizon)
    };
    let logged = std::mem::take(&mut state.logged);
    let mut notes = Vec::new();
    let mut work = Vec::new();
    for brief in board::all(papers)?.map(|(_, brief)| brief).filter(is_recent) {
        let id = brief.id.as_ref().map(ToString::to_string).unwrap_or_default();
        let (standing, mark) = match &brief.status {
            Status::Open => {
                ("is not finished; its work is saved".into(), state.night.began.to_string())
            }
            Status::Draft => ("was dropped".into(), "dropped".into()),
            status => {
                (format!("is {status}"), format!("{} {:?}", status.word(), brief.ledger.ended))
            }
        };
        let usd = brief.ledger.spent.unwrap_or_default().usd;
        let before = logged.get(&id).cloned().unwrap_or_default();
        state.logged.insert(id.clone(), (mark.clone(), usd));
        if before.0 == mark {
            continue;
        }
        let title = one_line(&brief.title, 100);
        let stage = brief.record.get(STAGE).unwrap_or(FEATURE);
        work.push(LogEntry {
            stage: stage.into(),
            text: format!("#{id} {title} {standing}"),
            usd: (usd - before.1).max(0.0),
        });
        let reports = [section::REPORT, section::FEEDBACK]
            .into_iter()
            .filter_map(|name| brief.record.get(name));
        let name = Some(slug(&title))
            .filter(|name| !name.is_empty())
            .unwrap_or_else(|| format!("brief-{}", slug(&id)));
        notes.push((
            id.clone(),
            Note {
                name,
                title,
                gotchas: reports.flat_map(gotchas).collect(),
                history: format!("#{id} {standing}"),
            },
        ));
    }
    if work.is_empty() && state.entries.is_empty() {
        return Ok(());
    }
    let setbacks = project.home.events().into_iter().filter(|event| {
        event.time > state.heard && ["refused", "reverted"].contains(&&*event.kind)
    });
    for event in setbacks {
        let note = notes.iter_mut().find(|(id, _)| Some(id) == event.brief.as_ref());
        note.into_iter().for_each(|(_, note)| {
            note.gotchas.push(format!("On {date}: {}", one_line(&event.text, 500)))
        });
    }
    let mut entries = [std::mem::take(&mut state.entries), work].concat();
    let order = ["Security scan", "Bug triage", "Code review", FEATURE, "QA"];
    entries.sort_by_key(|entry| order.iter().position(|stage| *stage == entry.stage));
    let parts = entries
        .iter()
        .map(|LogEntry { stage, text, usd }| format!("### {stage} (${usd:.2})\n\n{text}"));
    let mut parts: Vec<String> = parts.collect();
    let conflicts = checks::unmerged(project)?
        .into_iter()
        .filter(|(.., conflicts)| *conflicts)
        .map(|(name, ..)| name);
    let conflicts = conflicts.collect::<Vec<_>>().join(", ");
    parts.extend((!conflicts.is_empty()).then(|| {
        format!("### Left unmerged\n\nThese conflict with {}: {conflicts}", project.target())
    }));
    let line = |entry: &LogEntry| {
        format!("{}: {}", entry.stage, one_line(entry.text.lines().next().unwrap_or_default(), 120))
    };
    let summary = one_line(&entries.iter().map(line).collect::<Vec<_>>().join("; "), 600);
    let notes: Vec<Note> = notes.into_iter().map(|(_, note)| note).collect();
    if let Err(error) = vault::write(context, date, (&summary, &parts.join("\n\n")), &notes) {
        let text = project.redact(&format!(
            "The vault was not pushed, which the next wrap-up tries again: {error:#}"
        ));
        context.record_event("stage", None, &text);
        parts.push(format!("### Memory\n\n{text}"));
    }
    let total = entries.iter().fold(0.0, |total, entry| total + entry.usd);
    state.heard = now;
    state.save(
        context,
        "the agent log",
        Some(&format!("## The night of {date} (${total:.2})\n\n{}", parts.join("\n\n"))),
    )?;
    context.record_event(
        "stage",
        None,
        &format!(
            "the night of {date} is in the agent log, on {}",
            project.config.routine.log_branch
        ),
    );
    Ok(())
}
