//! Alerts, and the messages that tell of them.

use chrono::{DateTime, Utc};
use relay_config::SinkLevel;
use serde::{Deserialize, Serialize};

/// How much an alert matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Normal,
    /// Production is down, money is burning, or the night has stopped.
    Urgent,
}

/// An alert that has not been cleared.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Open {
    pub cause: String,
    pub level: Level,
    pub text: String,
    pub since: DateTime<Utc>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Event {
    Alert,
    Reminder,
    Recovery,
    Progress,
    Digest,
    Test,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Message {
    pub event: Event,
    pub cause: String,
    /// A recovery has the level of its alert, so that it reaches the same sinks.
    pub level: Level,
    pub text: String,
    pub at: DateTime<Utc>,
}

impl Message {
    pub fn new(event: Event, cause: &str, level: Level, text: &str, at: DateTime<Utc>) -> Self {
        Self { event, cause: cause.to_owned(), level, text: text.to_owned(), at }
    }

    pub fn rank(&self) -> SinkLevel {
        match (self.event, self.level) {
            (Event::Progress, _) => SinkLevel::Progress,
            (_, Level::Normal) => SinkLevel::Normal,
            (_, Level::Urgent) => SinkLevel::Urgent,
        }
    }

    /// Whether it should wake someone. Good news never does.
    pub fn should_wake(&self) -> bool {
        self.level == Level::Urgent && self.event != Event::Recovery
    }

    pub fn level_name(&self) -> &'static str {
        match self.rank() {
            SinkLevel::Progress => "progress",
            SinkLevel::Normal => "normal",
            SinkLevel::Urgent => "urgent",
        }
    }

    pub fn event_name(&self) -> &'static str {
        match self.event {
            Event::Alert => "alert",
            Event::Reminder => "reminder",
            Event::Recovery => "recovery",
            Event::Progress => "progress",
            Event::Digest => "digest",
            Event::Test => "test",
        }
    }

    pub fn title(&self, project: &str) -> String {
        let what = match self.event {
            Event::Alert if self.should_wake() => "URGENT",
            Event::Reminder => "still URGENT",
            Event::Recovery => "recovered",
            Event::Alert | Event::Progress | Event::Digest | Event::Test => self.event_name(),
        };
        format!("Relay, {project}: {what}")
    }

    /// The title and the text, for sinks with one field.
    pub fn whole(&self, project: &str) -> String {
        format!("{}\n{}", self.title(project), self.text)
    }
}
