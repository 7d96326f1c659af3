//! Shows an agent's events to a person.

use relay_process::plain_text;

use crate::Provider;
use crate::event::{Conclusion, Event, FinalReport};
use crate::providers::adapter;

const TOOL_OUTPUT_LINES: usize = 6;

/// One line of an agent's log as a person would read it. Plain output stays as it is; bookkeeping
/// gives `None`.
pub fn render_log_line(line: &str) -> Option<String> {
    let Some(events) = parse_in_any_format(line) else { return Some(plain_text(line)) };
    let shown: Vec<String> = events.iter().filter_map(render).collect();
    (!shown.is_empty()).then(|| plain_text(&shown.join("\n")))
}

/// A log holds what the agent printed, and does not say which provider that was.
fn parse_in_any_format(line: &str) -> Option<Vec<Event>> {
    let json = serde_json::from_str(line).ok()?;
    Provider::ALL.into_iter().find_map(|(_, provider)| adapter(provider).parse(&json))
}

fn render(event: &Event) -> Option<String> {
    match event {
        Event::Started(name) => Some(format!("== started {name}")),
        Event::Text(..) | Event::ApiFailure(..) => action(event),
        Event::ToolCall(_) => Some(format!("> {}", action(event)?)),
        Event::ToolResult { output, failed: true } => indented(output, "  ! "),
        Event::ToolResult { output, failed: false } => indented(output, "    "),
        Event::Retry(_) => Some(format!("== {}", action(event)?)),
        Event::Notice(notice) => Some(format!("== {notice}")),
        Event::Ended(report) => Some(closing_line(report)),
        Event::Bridged(_)
        | Event::Thinking
        | Event::ToolDenied(_)
        | Event::Cost(_)
        | Event::Limit(_) => None,
    }
}

/// What an event shows the agent doing, if anything.
pub(crate) fn action(event: &Event) -> Option<String> {
    match event {
        Event::Text(_, words) => Some(words.clone()),
        Event::ApiFailure(_, error) => Some(error.message.clone()),
        Event::ToolCall(call) => Some(match &call.subject {
            Some(subject) => format!("{}: {subject}", call.name),
            None => call.name.clone(),
        }),
        Event::Retry(error) => {
            Some(format!("retrying the model ({}, try {})", error.kind, error.retry))
        }
        _ => None,
    }
}

/// The first lines of a tool's output, each after `indent`.
fn indented(output: &str, indent: &str) -> Option<String> {
    let shown = output.lines().take(TOOL_OUTPUT_LINES);
    let mut lines: Vec<_> = shown.map(|line| format!("{indent}{}", one_line(line, 200))).collect();
    let left_out = output.lines().count() - lines.len();
    if left_out > 0 {
        lines.push(format!("{indent}… {left_out} more"));
    }
    (!lines.is_empty()).then(|| lines.join("\n"))
}

fn closing_line(report: &FinalReport) -> String {
    let cost = report.usd.map(|usd| format!(" (${usd:.2})")).unwrap_or_default();
    match report.conclusion {
        Conclusion::Completed | Conclusion::NeverAsked => format!("== finished{cost}"),
        Conclusion::OverBudget | Conclusion::Error(_) => {
            format!("== ended with an error{cost}: {}", report.message)
        }
    }
}

/// `text` on one line of at most `limit` characters, with no terminal escapes.
pub(crate) fn one_line(text: &str, limit: usize) -> String {
    let line = plain_text(text).split_whitespace().collect::<Vec<_>>().join(" ");
    match line.chars().nth(limit) {
        Some(_) => line.chars().take(limit - 1).chain(['…']).collect(),
        None => line,
    }
}
