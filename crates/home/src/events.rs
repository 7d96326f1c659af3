//! `events.jsonl` and the roles' logs: what happened, in order. No decision rests on them.

use std::fs;

use chrono::{DateTime, SecondsFormat, Utc};
use serde::{Deserialize, Serialize};

use crate::Home;
use crate::store::append_line;

/// One line of `events.jsonl`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    pub time: DateTime<Utc>,
    pub role: String,
    /// One word, such as `queued`, `started`, `merged` or `blocked`.
    pub kind: String,
    pub brief: Option<String>,
    pub text: String,
}

impl Home {
    /// Adds the event. A full disk loses it, and stops nothing.
    pub fn record(&self, event: &Event) {
        if let Ok(line) = serde_json::to_string(event) {
            // No decision rests on an event, and a full disk has its own alert.
            let _ = append_line(&self.path("events.jsonl"), &line);
        }
    }

    /// Every event that can be read, oldest first.
    pub fn events(&self) -> Vec<Event> {
        let bytes = fs::read(self.path("events.jsonl")).unwrap_or_default();
        bytes
            .split(|&byte| byte == b'\n')
            .filter_map(|line| serde_json::from_slice(line).ok())
            .collect()
    }

    /// Adds one line to a role's log.
    pub fn log(&self, role: &str, level: &str, line: &str) {
        let now = Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true);
        // There is nowhere to report that the log cannot be written.
        let _ = append_line(&self.role_log(role), &format!("{now} {level} {line}"));
    }
}
