//! One ticket's file.

use std::sync::LazyLock;

use regex::Regex;
use relay_protocol::{BriefId, one_line};

use crate::fields::{self, Fields};

/// The status of a ticket that an agent may take.
pub const READY: &str = "ready-for-agent";
const DONE: [&str; 5] = ["done", "resolved", "completed", "complete", "closed"];

static FILE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)^(t?[0-9]{1,9}[a-z]?)(?:[-_. ]|$)").expect("a valid pattern")
});
static NUMBERED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)^(?:(?:ticket|issue) )?[#t]?[0-9]+[a-z]?\s*[—–:.·-]\s+")
        .expect("a valid pattern")
});

/// A ticket.
#[derive(Clone, Debug)]
pub struct Ticket {
    /// As its file's name spells it.
    pub id: BriefId,
    /// Its file's name without `.md`.
    pub stem: String,
    pub title: String,
    /// In lower case and with dashes; empty if it has none.
    pub status: String,
    pub text: String,
    pub(crate) fields: Fields,
}

impl Ticket {
    /// `None` if the name does not start with a number.
    pub fn read(stem: &str, text: &str) -> Option<Self> {
        let id = id_in(stem)?;
        let fields = fields::read(text);
        let slug = || stem[id.len()..].replace(['-', '_'], " ");
        let title =
            fields.title.as_deref().map_or_else(slug, |title| NUMBERED.replace(title, "").into());
        let status = fields.status.clone().map(|word| {
            one_line(&text[word].replace('\u{200b}', " "), 60)
                .to_lowercase()
                .replace([' ', '_'], "-")
        });
        let id = BriefId::parse(id)?;
        let title = one_line(&title, 200);
        let status = status.unwrap_or_default();
        Some(Self { id, stem: stem.into(), title, status, text: text.into(), fields })
    }

    pub fn is_done(&self) -> bool {
        DONE.contains(&self.status.as_str())
    }

    /// Its text with `done` for its status, and every other byte as it was.
    pub fn marked_done(&self) -> Option<String> {
        self.fields
            .status
            .as_ref()
            .map(|word| [&self.text[..word.start], "done", &self.text[word.end..]].concat())
    }

    /// Whether `written`, such as `2`, `#02` or `T02`, is its number.
    pub(crate) fn answers_to(&self, written: &str) -> bool {
        let bare = |id: &str| {
            id.trim_start_matches(['#', 't', 'T']).trim_start_matches('0').to_lowercase()
        };
        bare(&self.id.to_string()) == bare(written)
    }
}

/// The number that a file's name starts with.
pub(crate) fn id_in(name: &str) -> Option<&str> {
    Some(FILE.captures(name)?.get(1)?.as_str())
}
