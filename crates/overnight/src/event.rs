//! `events.jsonl`.

use chrono::{DateTime, SecondsFormat, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One line.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub ts: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub branch: String,
    pub project: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<EventPrompt>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sha: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
}

/// The prompt that an event is about. `index` counts from 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct EventPrompt {
    pub id: String,
    pub label: String,
    pub index: usize,
    pub total: usize,
}

impl Event {
    /// One of this type, now.
    pub fn new(kind: &str) -> Self {
        Self { ts: stamp(Utc::now()), kind: kind.into(), ..Self::default() }
    }

    /// The lines that can be read.
    pub fn read_all(text: &str) -> Vec<Self> {
        text.trim_start_matches('\u{feff}')
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }
}

pub(crate) fn stamp(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}
