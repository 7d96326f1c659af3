//! The owner's views of a night: the digest, one brief, and the parts that `relay web` shares.
//!
//! It never changes the paperwork and never sends anything. A source that cannot be read is listed,
//! so that it does not look like a quiet night.
//!
//! Start with [`Morning`], which has a [`Card`] for each brief. `gather.rs` fills it from a repository
//! and `import.rs` from other tools; `text.rs` and [`html`] show it.

mod card;
mod change;
mod compat;
mod gather;
pub mod html;
mod import;
mod morning;
mod text;

use std::path::PathBuf;

use chrono::{DateTime, Utc};
use serde::Serialize;

pub use crate::card::{Card, NextStep};
pub use crate::change::Change;
pub use crate::morning::Morning;

/// All that happened in a span of time, and all that still waits for a person.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Digest {
    pub since: DateTime<Utc>,
    pub until: DateTime<Utc>,
    /// The repositories and other sources that it covers.
    pub sources: Vec<String>,
    /// A summary that an agent wrote.
    pub summary: Option<String>,
    pub needs_you: Vec<Item>,
    pub shipped: Vec<Item>,
    pub reverted: Vec<Item>,
    /// Agents' sessions outside Relay.
    pub sessions: Vec<Item>,
    /// Briefs that are queued or under way.
    pub open: usize,
    pub usd: f64,
    /// Whether some of that was worked out from tokens.
    pub estimated: bool,
    pub timeline: Vec<Moment>,
}

/// One line of the digest.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Item {
    pub source: String,
    /// One word, from those that `docs/digest.md` lists.
    pub kind: &'static str,
    pub brief: Option<String>,
    pub title: String,
    pub detail: String,
    pub usd: Option<f64>,
    pub screenshots: Vec<Shots>,
}

/// One view of a page, without the change and with it.
#[derive(Clone, Debug, Serialize)]
pub struct Shots {
    pub name: String,
    pub control: Option<PathBuf>,
    pub candidate: PathBuf,
}

/// Something that happened.
#[derive(Clone, Debug, Serialize)]
pub struct Moment {
    pub time: DateTime<Utc>,
    pub source: String,
    pub brief: Option<String>,
    pub kind: String,
    pub text: String,
}

impl Digest {
    /// An empty digest for the time from `since` until now.
    pub fn new(since: DateTime<Utc>) -> Self {
        Self { since, until: Utc::now(), ..Self::default() }
    }

    /// Notes a source that could not be read, which must not pass for a quiet night.
    pub fn add_unread(&mut self, source: &str, why: &str) {
        let title = format!("{source} could not be read");
        let detail = relay_protocol::one_line(why, 300);
        self.needs_you.push(Item {
            source: source.into(),
            kind: "unread",
            title,
            detail,
            ..Item::default()
        });
    }

    fn add_source(&mut self, source: &str) {
        if !self.sources.iter().any(|known| known == source) {
            self.sources.push(source.into());
        }
    }
}
