//! Formats a message for each service. It stays within the service's limits, mentions nobody and
//! has no markup.

use serde_json::{Value, json};

use crate::message::{Event, Message};
use crate::text::fit;

pub(crate) fn webhook(message: &Message, project: &str) -> Value {
    json!({
        "project": project,
        "event": message.event_name(),
        "level": message.level_name(),
        "cause": message.cause,
        "title": message.title(project),
        "text": message.text,
        "time": message.at,
    })
}

pub(crate) fn slack(message: &Message, project: &str) -> Value {
    let cost = |c: char| if "&<>".contains(c) { "&amp;".len() } else { c.len_utf16() };
    let text = fit(&message.whole(project), 3900, cost)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    json!({"text": text, "mrkdwn": false, "parse": "none", "unfurl_links": false, "unfurl_media": false})
}

/// Discord has no switch for plain text, but formats nothing inside a code block.
pub(crate) fn discord(message: &Message, project: &str) -> Value {
    const SUPPRESS_EMBEDS: u32 = 1 << 2;
    let text = fit(&message.whole(project).replace('`', "'"), 1990, char::len_utf16);
    json!({"content": format!("```\n{text}\n```"), "allowed_mentions": {"parse": []}, "flags": SUPPRESS_EMBEDS})
}

/// ntfy accepts a message of 4,095 bytes, and about twice that as JSON. So escape characters count
/// towards the limit.
pub(crate) fn ntfy(message: &Message, project: &str, topic: &str) -> Value {
    let cost = |c: char| c.len_utf8() + usize::from("\"\\\n\t".contains(c));
    let priority = match message.event {
        _ if message.should_wake() => 5,
        Event::Progress | Event::Recovery => 2,
        Event::Alert | Event::Reminder | Event::Digest | Event::Test => 3,
    };
    let text = fit(&message.text, 4000, cost);
    json!({"topic": topic, "title": message.title(project), "message": text, "priority": priority})
}

pub(crate) fn subject(message: &Message, project: &str) -> String {
    let first_line = message.text.lines().next().unwrap_or_default().replace('\t', " ");
    format!("{}: {}", message.title(project), fit(&first_line, 80, |_| 1))
}
