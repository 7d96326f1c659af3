//! Alerts that follow from a state, so that a crash can neither lose one nor leave one open.

use anyhow::Result;
use relay_alerts::Level;

use crate::Project;

/// Something that is wrong now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Alarm {
    /// Identifies it within its family. It stays the same when the text changes.
    pub key: String,
    pub level: Level,
    pub text: String,
}

impl Alarm {
    pub fn urgent(key: impl Into<String>, text: impl Into<String>) -> Self {
        Self { key: key.into(), level: Level::Urgent, text: text.into() }
    }

    pub fn normal(key: impl Into<String>, text: impl Into<String>) -> Self {
        Self { key: key.into(), level: Level::Normal, text: text.into() }
    }
}

impl Project {
    /// Makes `alarms` the open alerts of `family`: raises the new ones, and clears those that are
    /// over.
    pub fn set_alarms(&self, family: &str, alarms: &[Alarm]) -> Result<()> {
        let prefix = format!("{family}:");
        let open = self.alerts.open();
        for alarm in alarms {
            let cause = format!("{prefix}{}", alarm.key);
            if !open.iter().any(|open| open.cause == cause && open.level >= alarm.level) {
                self.alerts.raise(&cause, alarm.level, &self.redact(&alarm.text))?;
            }
        }
        for open in open {
            let Some(key) = open.cause.strip_prefix(&prefix) else { continue };
            if alarms.iter().all(|alarm| alarm.key != key) {
                let what =
                    relay_protocol::one_line(open.text.lines().next().unwrap_or_default(), 200);
                self.alerts.clear(&open.cause, &format!("No longer so: {what}"))?;
            }
        }
        Ok(())
    }
}
