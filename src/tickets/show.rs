//! The dry run, `progress.md` and the summary.

use anyhow::Result;
use relay_paperwork::Papers;
use relay_project::Project;
use relay_protocol::{Brief, Status};
use relay_tickets::{Blocker, Feature, Step, TicketOutlook};
use serde_json::json;

use super::report::Tickets;
use crate::exit::{HALTED, TROUBLE};
use crate::{batch, templates};

pub(super) fn json(feature: &Feature, steps: &[Step]) -> String {
    let ticket = |Step { ticket, blockers, verdict }: &Step| {
        let numbered = blockers.iter().filter(|blocker| matches!(blocker, Blocker::Ticket { .. }));
        let waiting = if let TicketOutlook::Waits(why) = verdict { Some(why) } else { None };
        let blocked_by: Vec<String> = numbered.map(ToString::to_string).collect();
        json!({"id": ticket.id, "title": ticket.title, "status": ticket.status, "blocked_by": blocked_by, "waiting": waiting})
    };
    let unread: Vec<_> =
        feature.unread.iter().map(|(file, why)| json!({"file": file, "cause": why})).collect();
    format!(
        "{:#}",
        json!({"tickets": steps.iter().map(ticket).collect::<Vec<_>>(), "unread": unread})
    )
}

pub(super) fn rehearsal(
    project: &Project,
    feature: &Feature,
    steps: &[Step],
    briefs: &[Brief],
) -> Result<String> {
    let mut lines = vec![format!("Tickets of {}:", feature.name)];
    let mut order: Vec<Vec<String>> = Vec::new();
    for Step { ticket, blockers, verdict } in steps {
        let blockers: Vec<String> = blockers.iter().map(ToString::to_string).collect();
        let after = if blockers.is_empty() {
            String::new()
        } else {
            format!(", blocked by {}", blockers.join(", "))
        };
        lines.push(format!("  {} {} ({}{after})", ticket.id, ticket.title, status(&ticket.status)));
        match verdict {
            TicketOutlook::Waits(why) => lines.push(format!("     waits: {why}")),
            TicketOutlook::Runs { depth, .. } => {
                order.resize(order.len().max(depth + 1), Vec::new());
                order[*depth].push(ticket.id.to_string());
            }
            TicketOutlook::Done | TicketOutlook::NotReady => {}
        }
    }
    lines.extend(unread(feature).map(|line| format!("  {line}")));
    let first = briefs.iter().find(|brief| brief.blocked_by.is_empty());
    let Some(first) = first else {
        return Ok(relay_process::plain_text(&(lines.join("\n") + "\n\nNo ticket can run.")));
    };
    lines.push("\nOrder; each starts as soon as its own blockers have landed:".into());
    lines.extend((1..).zip(&order).map(|(number, ids)| format!("  {number}. {}", ids.join(", "))));
    let config = &project.config;
    let or_none = |command: &Option<String>| command.clone().unwrap_or_else(|| "none".into());
    lines.push(format!(
        "\nSetup: {}\nTest: {}\nLands on: {}",
        or_none(&config.setup),
        or_none(&config.test),
        project.base
    ));
    lines.push(format!(
        "\nThe first prompt:\n\n{}",
        relay_build::first_prompt(project, templates::PROMPT, first)?
    ));
    Ok(relay_process::plain_text(&lines.join("\n")))
}

fn status(word: &str) -> &str {
    if word.is_empty() { "no status" } else { word }
}

fn unread(feature: &Feature) -> impl Iterator<Item = String> {
    feature.unread.iter().map(|(file, why)| format!("{file} is not read: {why}"))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum TicketProgress {
    Done,
    Failed,
    Left,
    /// Not for an agent.
    Other,
}

fn state(papers: &Papers, step: &Step) -> (TicketProgress, String) {
    let (after, brief) = match (&step.verdict, batch::find(papers, &step.ticket.id)) {
        (TicketOutlook::Done, _) => return (TicketProgress::Done, "done".into()),
        (TicketOutlook::NotReady, _) => {
            return (TicketProgress::Other, status(&step.ticket.status).into());
        }
        (TicketOutlook::Waits(why), _) => return (TicketProgress::Left, format!("waits: {why}")),
        (TicketOutlook::Runs { .. }, None) => return (TicketProgress::Left, "not started".into()),
        (TicketOutlook::Runs { after, .. }, Some((_, brief))) => (after, brief),
    };
    let blockers: Vec<String> =
        after.iter().filter(|id| !papers.is_done(id)).map(ToString::to_string).collect();
    match &brief.status {
        Status::Done(remark) if remark.is_empty() => (TicketProgress::Done, "done".into()),
        Status::Done(remark) => (TicketProgress::Done, format!("done, {remark}")),
        Status::Blocked(why) => (
            TicketProgress::Failed,
            format!("failed: {}", why.split(", and `retry.conflicts`").next().unwrap_or(why)),
        ),
        Status::Waiting(why) => (TicketProgress::Left, format!("waits: {why}")),
        _ if !blockers.is_empty() => {
            (TicketProgress::Left, format!("waits for {}", blockers.join(", ")))
        }
        _ if brief.ledger.branch.is_some() => {
            (TicketProgress::Left, format!("in attempt {}", brief.ledger.attempts + 1))
        }
        _ => (TicketProgress::Left, "not started".into()),
    }
}

pub(super) fn progress(papers: &Papers, source: &Tickets) -> String {
    let line = |step: &Step| {
        let (state, text) = state(papers, step);
        format!(
            "- [{}] {} {}: {text}\n",
            if state == TicketProgress::Done { 'x' } else { ' ' },
            step.ticket.id,
            step.ticket.title
        )
    };
    format!(
        "# Progress of {}\n\n{}",
        source.feature.name,
        source.steps.iter().map(line).collect::<String>()
    )
}

/// With the exit code.
pub(super) fn summary(project: &Project, papers: &Papers, source: &Tickets) -> (String, u8) {
    let steps = source.steps.iter().filter(|step| step.verdict != TicketOutlook::Done);
    let states: Vec<(&Step, (TicketProgress, String))> =
        steps.map(|step| (step, state(papers, step))).collect();
    let count =
        |wanted: TicketProgress| states.iter().filter(|(_, (state, _))| *state == wanted).count();
    let lines = states
        .iter()
        .map(|(Step { ticket, .. }, (_, text))| format!("{} {}: {text}", ticket.id, ticket.title));
    let mut lines: Vec<String> = lines.chain(unread(&source.feature)).collect();
    let failed = count(TicketProgress::Failed);
    let left = count(TicketProgress::Left);
    let counts = [(failed, "failed"), (left, "left")].into_iter().filter(|(count, _)| *count > 0);
    lines.push(
        counts.fold(format!("{} done", count(TicketProgress::Done)), |line, (count, word)| {
            format!("{line}, {count} {word}")
        }) + ".",
    );
    if failed > 0 {
        lines.push(format!(
            "Their logs are in {}. The same command tries them again.",
            source.feature.dir.join("logs").display()
        ));
    }
    let halted = papers.halted(project);
    lines.extend(halted.iter().map(|cause| format!("Halted: {cause}")));
    let code = if halted.is_some() {
        HALTED
    } else {
        u8::from(failed + left + source.feature.unread.len() > 0) * TROUBLE
    };
    (relay_process::plain_text(&lines.join("\n")), code)
}
