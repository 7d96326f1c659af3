//! Sends alerts, progress and the digest to the owner's sinks, such as Slack or email.
//!
//! It never decides what deserves an alert, and never takes a message for sent before its sink has
//! accepted it. A kill between the two sends the message twice rather than not at all.
//!
//! Start reading at [`Alerts`]. Raising an alert writes to an outbox on disk, and [`Alerts::flush`]
//! delivers from it. `outbox.rs` decides what is due, `delivery.rs` runs the deliveries, and
//! `send.rs` speaks to each kind of sink.

mod delivery;
mod message;
mod outbox;
mod payload;
mod send;
mod store;
mod text;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use chrono::{DateTime, Utc};
use relay_config::{Config, Sink, SinkLevel};
use relay_process::Marker;

use crate::message::{Event, Message};
pub use crate::message::{Level, Open};
use crate::outbox::Outbox;
use crate::store::Store;
pub use crate::text::redact;

/// A handle on one folder's alerts. Any number of threads and processes may hold one.
#[derive(Clone)]
pub struct Alerts {
    store: Store,
    routes: Arc<[Route]>,
    project: String,
    secrets: Arc<[String]>,
    marker: Marker,
    command_dir: PathBuf,
    command_env: Arc<[(String, String)]>,
}

/// A sink and its name in the outbox, such as `slack` or `slack 2`. The name does not depend on the
/// address, so a sink keeps its backlog when its address is corrected.
struct Route {
    name: String,
    sink: Sink,
}

impl Route {
    fn all(sinks: &[Sink]) -> Vec<Self> {
        let route = |(index, sink): (usize, &Sink)| {
            let kind = sink.channel.kind();
            let same_kind = sinks[..index].iter().filter(|earlier| earlier.channel.kind() == kind);
            let name = match same_kind.count() {
                0 => kind.to_owned(),
                earlier => format!("{kind} {}", earlier + 1),
            };
            Self { name, sink: sink.clone() }
        };
        sinks.iter().enumerate().map(route).collect()
    }
}

impl Alerts {
    /// Keeps its files in `dir`. Each message is headed by `project`; sinks' commands carry
    /// `marker`.
    pub fn new(dir: &Path, config: &Config, project: &str, marker: Marker) -> Self {
        Self {
            store: Store::new(dir),
            routes: Route::all(&config.alerts).into(),
            project: text::fit(&project.replace(char::is_control, " "), 100, char::len_utf8),
            secrets: config.secrets().into(),
            marker,
            command_dir: ".".into(),
            command_env: config.command_env().into(),
        }
    }

    /// Runs sinks' commands in `dir`, the owner's checkout, and not in the current folder.
    #[must_use]
    pub fn run_commands_in(self, dir: &Path) -> Self {
        Self { command_dir: dir.to_owned(), ..self }
    }

    /// Opens the alert for `cause`, a stable key such as `blocked:62`, and says whether it is new.
    ///
    /// Raising an open cause only updates its text, unless it has become urgent. This waits for the
    /// network only if the outbox cannot be written, and fails only if the alert could then be
    /// neither kept nor sent.
    pub fn raise(&self, cause: &str, level: Level, text: &str) -> Result<bool> {
        let cause = self.clean(cause);
        let text = self.clean(text);
        let already_sent =
            self.store.sent_at_level(&cause).is_some_and(|already_sent| already_sent >= level);
        let (new, saved) = self.store.update(|outbox| {
            if already_sent {
                outbox.record_as_sent(&cause, level, &text, Utc::now());
            }
            outbox.raise(&cause, level, &text, &self.routes, Utc::now())
        });
        if new && saved.is_err() {
            self.send_unsaved(&cause, saved)?;
            self.store.mark_sent(&cause, Some(level));
        }
        Ok(new)
    }

    /// Closes the alert and sends one recovery message, if it was open.
    pub fn clear(&self, cause: &str, text: &str) -> Result<()> {
        self.close(cause, Some(text))
    }

    /// Closes the alert with no recovery message.
    pub fn forget(&self, cause: &str) -> Result<()> {
        self.close(cause, None)
    }

    /// Tells the sinks whose level is `progress`.
    pub fn progress(&self, text: &str) -> Result<()> {
        if !self.routes.iter().any(|route| route.sink.level == SinkLevel::Progress) {
            return Ok(());
        }
        let message =
            Message::new(Event::Progress, "", Level::Normal, &self.clean(text), Utc::now());
        self.store.update(|outbox| outbox.queue(message, &self.routes)).1
    }

    /// Sends the morning digest to the sinks that take normal alerts.
    pub fn digest(&self, text: &str) -> Result<()> {
        let message = Message::new(Event::Digest, "", Level::Normal, &self.clean(text), Utc::now());
        self.store.update(|outbox| outbox.queue(message, &self.routes)).1
    }

    /// The alerts that have not been cleared, oldest first.
    pub fn open(&self) -> Vec<Open> {
        self.store.read().open().cloned().collect()
    }

    /// How many messages some sink has still to get.
    pub fn depth(&self) -> usize {
        self.store.read().undelivered(&self.routes).count()
    }

    /// When the oldest of those was written.
    pub fn oldest_undelivered(&self) -> Option<DateTime<Utc>> {
        self.store.read().undelivered(&self.routes).map(|message| message.at).min()
    }

    /// Each sink whose last delivery failed, and why.
    pub fn failing_sinks(&self) -> Vec<(String, String)> {
        let outbox = self.store.read();
        self.routes
            .iter()
            .filter_map(|route| Some((route.name.clone(), outbox.trouble(route)?.to_owned())))
            .collect()
    }

    /// Delivers what is due, to all sinks side by side. With nothing due, it only reads one file.
    pub fn flush(&self) {
        self.flush_at(&Utc::now);
    }

    /// Sends a test message straight to each sink, whatever its level.
    pub fn test_sinks(&self) -> Vec<(String, Result<()>)> {
        let message =
            Message::new(Event::Test, "", Level::Normal, "Alerts reach you here.", Utc::now());
        let test = |route: &Route| {
            let sent =
                self.send(&route.sink.channel, &message).map_err(|failure| anyhow!(failure.why));
            if sent.is_ok() && self.store.read().trouble(route).is_some() {
                // The sink works again, so its backlog need not wait. If this cannot be saved,
                // the backlog only goes out later.
                let _ = self.store.update(|outbox| outbox.clear_retry_delay(route));
            }
            (route.name.clone(), sent)
        };
        delivery::in_parallel(&self.routes, test)
    }

    fn close(&self, cause: &str, recovery: Option<&str>) -> Result<()> {
        let cause = self.clean(cause);
        let already_sent = self.store.sent_at_level(&cause);
        if already_sent.is_none() && !self.store.read().open().any(|open| open.cause == cause) {
            return Ok(());
        }
        let recovery = recovery.map(|text| self.clean(text));
        let ((), saved) = self.store.update(|outbox: &mut Outbox| {
            if let Some(level) = self.store.sent_at_level(&cause) {
                outbox.record_as_sent(&cause, level, "", Utc::now());
                self.store.mark_sent(&cause, None);
            }
            outbox.close(&cause, recovery.as_deref(), &self.routes, Utc::now());
        });
        if saved.is_err() { self.send_unsaved(&cause, saved) } else { Ok(()) }
    }

    /// Sends at once what could not be saved, since it would be lost if this process ended.
    fn send_unsaved(&self, cause: &str, saved: Result<()>) -> Result<()> {
        self.flush();
        let waiting =
            self.store.read().undelivered(&self.routes).any(|message| message.cause == cause);
        if waiting || self.routes.is_empty() { saved } else { Ok(()) }
    }

    /// Secrets are removed before the text is cut, since half of one would no longer be recognised.
    fn clean(&self, text: &str) -> String {
        let text = relay_process::plain_text(&redact(text, &self.secrets));
        let text = text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "");
        text::fit(redact(&text, &self.secrets).trim(), 8000, char::len_utf8)
    }
}

impl std::fmt::Debug for Alerts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Alerts").field("project", &self.project).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests;
