//! Shows an agent's events to a person.

use relay_process::plain_text;
use serde_json::Value;

use crate::Provider;
use crate::stream::{blocks, events, result_text, text};

/// One line of an agent's log as a person would read it. Plain output stays as it is; bookkeeping
/// gives `None`.
pub fn render_log_line(line: &str) -> Option<String> {
    let read = [Provider::Claude, Provider::Codex, Provider::Pi]
        .into_iter()
        .find_map(|provider| events(provider, line));
    let Some(events) = read else { return Some(plain_text(line)) };
    let shown: Vec<String> = events.into_iter().flat_map(show).collect();
    (!shown.is_empty()).then(|| plain_text(&shown.join("\n")))
}

fn show(event: Value) -> Vec<String> {
    match text(&event["type"]) {
        "assistant" => blocks(&event).filter_map(said).collect(),
        "user" => blocks(&event).filter_map(tool_result).collect(),
        "system" => notice(&event).into_iter().collect(),
        "result" => {
            let cost = event["total_cost_usd"]
                .as_f64()
                .map(|usd| format!(" (${usd:.2})"))
                .unwrap_or_default();
            match event["is_error"] == true {
                true => vec![format!("== ended with an error{cost}: {}", result_text(&event))],
                false => vec![format!("== finished{cost}")],
            }
        }
        _ => Vec::new(),
    }
}

fn said(block: &Value) -> Option<String> {
    match text(&block["type"]) {
        "text" => Some(text(&block["text"]).to_owned()),
        "tool_use" => Some(format!("> {}", tool_call(block))),
        _ => None,
    }
}

fn tool_result(block: &Value) -> Option<String> {
    const SHOWN: usize = 6;
    let content = block["content"].as_str().or(block["content"][0]["text"].as_str())?;
    let lead = if block["is_error"] == true { "  ! " } else { "    " };
    let mut lines: Vec<_> =
        content.lines().take(SHOWN).map(|line| format!("{lead}{}", one_line(line, 200))).collect();
    if let more @ 1.. = content.lines().skip(SHOWN).count() {
        lines.push(format!("{lead}… {more} more"));
    }
    (!lines.is_empty()).then(|| lines.join("\n"))
}

fn notice(event: &Value) -> Option<String> {
    match text(&event["subtype"]) {
        "init" => Some(format!("== started {}", text(&event["model"]))),
        "api_retry" => Some(format!("== {}", retry(event))),
        "informational" => Some(format!("== {}", text(&event["content"]))),
        _ => None,
    }
}

/// What an event shows the agent doing, if anything.
pub(crate) fn action(event: &Value) -> Option<String> {
    match (text(&event["type"]), text(&event["subtype"])) {
        ("assistant", _) => blocks(event).rev().find_map(|block| match text(&block["type"]) {
            "tool_use" => Some(tool_call(block)),
            _ => block["text"].as_str().map(str::to_owned),
        }),
        ("system", "api_retry") => Some(retry(event)),
        _ => None,
    }
}

fn retry(event: &Value) -> String {
    format!(
        "retrying the model ({}, try {})",
        text(&event["error"]),
        event["attempt"].as_u64().unwrap_or(1)
    )
}

fn tool_call(block: &Value) -> String {
    let subjects = ["command", "file_path", "path", "pattern", "url", "query", "description"];
    match subjects.iter().find_map(|key| block["input"][key].as_str()) {
        Some(subject) => format!("{}: {subject}", text(&block["name"])),
        None => text(&block["name"]).to_owned(),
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
