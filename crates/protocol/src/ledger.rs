//! The header lines in which Relay records its work on a brief. Each has one exact form, and a line
//! in any other form is the owner's.

use std::ops::{Add, AddAssign};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::text::{is_hex_id, one_line, read_time, write_time};

const NO_BLOB: &str = "no blob";

/// What Relay has done about a brief so far.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ledger {
    pub source: Option<Source>,
    /// Attempts that were judged failed.
    pub attempts: u32,
    pub conflicts: u32,
    pub branch: Option<String>,
    pub pr: Option<u64>,
    pub verified: Option<Verified>,
    /// The commit whose holds a person lifted.
    pub approved: Option<String>,
    pub merged: Option<String>,
    /// The landed commit that was reverted.
    pub reverted: Option<String>,
    pub ended: Option<DateTime<Utc>>,
    pub retry_at: Option<DateTime<Utc>>,
    /// One word that names a build.
    pub build: Option<String>,
    pub spent: Option<Spent>,
}

/// Where a brief came from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Source {
    pub path: String,
    /// The id of every blob taken from it, oldest first.
    pub blobs: Vec<String>,
}

/// A build that passed, and the edition of the brief that it was built from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Verified {
    pub commit: String,
    pub edition: String,
    pub at: DateTime<Utc>,
}

/// What agents have cost. Dollars are written to four decimals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spent {
    pub usd: f64,
    /// Some of the sum was worked out from tokens, not reported.
    pub estimated: bool,
    pub input_tokens: u64,
    pub output_tokens: u64,
}

impl Ledger {
    /// Takes in a header line, if it has a ledger's name and Relay's form.
    pub(crate) fn take(&mut self, key: &str, value: &str) -> bool {
        self.read(key, value).is_some()
    }

    fn read(&mut self, key: &str, value: &str) -> Option<()> {
        match key {
            "source" => self.source = Some(Source::read(value)?),
            "attempts" => self.attempts = value.parse().ok()?,
            "conflicts" => self.conflicts = value.parse().ok()?,
            "branch" => self.branch = Some(word(value)?),
            "pr" => self.pr = Some(value.strip_prefix('#').unwrap_or(value).parse().ok()?),
            "verified" => self.verified = Some(Verified::read(value)?),
            "approved" => self.approved = Some(commit(value)?),
            "merged" => self.merged = Some(commit(value)?),
            "reverted" => self.reverted = Some(commit(value)?),
            "ended" => self.ended = Some(read_time(value)?),
            "retryat" => self.retry_at = Some(read_time(value)?),
            "build" => self.build = Some(word(value)?),
            "spent" => self.spent = Some(Spent::read(value)?),
            _ => return None,
        }
        Some(())
    }

    pub(crate) fn render(&self) -> String {
        let lines = [
            ("Source", self.source.as_ref().map(Source::write)),
            (
                "Attempts",
                (self.attempts > 0 || self.branch.is_some()).then(|| self.attempts.to_string()),
            ),
            ("Conflicts", (self.conflicts > 0).then(|| self.conflicts.to_string())),
            ("Branch", self.branch.clone()),
            ("PR", self.pr.map(|number| format!("#{number}"))),
            ("Verified", self.verified.as_ref().map(Verified::write)),
            ("Approved", self.approved.clone()),
            ("Merged", self.merged.clone()),
            ("Reverted", self.reverted.clone()),
            ("Ended", self.ended.map(write_time)),
            ("Retry-at", self.retry_at.map(write_time)),
            ("Build", self.build.clone()),
            ("Spent", self.spent.map(Spent::write)),
        ];
        // A malformed value is left out. It would be read back as the owner's words, and so change
        // the brief's edition.
        let line = |(name, value): (&str, Option<String>)| {
            let value =
                value.filter(|value| Self::default().take(&crate::label::key(name), value))?;
            Some(format!("{name}: {value}\n"))
        };
        lines.into_iter().filter_map(line).collect()
    }
}

pub(crate) fn word(value: &str) -> Option<String> {
    (!value.is_empty() && !value.contains(|c: char| c.is_whitespace() || c.is_control()))
        .then(|| value.into())
}

pub(crate) fn commit(value: &str) -> Option<String> {
    (is_hex_id(value) && [40, 64].contains(&value.len())).then(|| value.into())
}

impl Source {
    fn read(value: &str) -> Option<Self> {
        let (path, blobs) = value.strip_suffix(')')?.rsplit_once(" (")?;
        let blobs: Vec<String> =
            if blobs == NO_BLOB { Vec::new() } else { blobs.split(", ").map(Into::into).collect() };
        blobs.iter().all(|blob| is_hex_id(blob)).then_some(Self { path: unescaped(path)?, blobs })
    }

    fn write(&self) -> String {
        let blobs = if self.blobs.is_empty() { NO_BLOB.into() } else { self.blobs.join(", ") };
        format!("{} ({blobs})", escaped(&self.path))
    }
}

/// A path must come back exactly, so what a line cannot hold is percent-encoded rather than
/// dropped.
fn escaped(path: &str) -> String {
    let spell = |(at, c): (usize, char)| {
        let text = c.to_string();
        if c == ' ' && at > 0 || c != '%' && one_line(&text, 1) == text {
            return text;
        }
        text.bytes().map(|byte| format!("%{byte:02X}")).collect()
    };
    path.char_indices().map(spell).collect()
}

fn unescaped(path: &str) -> Option<String> {
    let mut pieces = path.split('%');
    let mut bytes = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        let (hex, rest) = piece.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(hex, 16).ok()?);
        bytes.extend(rest.bytes());
    }
    String::from_utf8(bytes).ok()
}

impl Verified {
    fn read(value: &str) -> Option<Self> {
        let [id, "edition", edition, "at", at] = value.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        Some(Self { commit: commit(id)?, edition: word(edition)?, at: read_time(at)? })
    }

    fn write(&self) -> String {
        format!("{} edition {} at {}", self.commit, self.edition, write_time(self.at))
    }
}

impl Spent {
    fn read(value: &str) -> Option<Self> {
        let exact = value.strip_prefix("about ");
        let (usd, tokens) = exact.unwrap_or(value).strip_prefix('$')?.split_once(", ")?;
        let (input, output) = tokens.strip_suffix(" out")?.split_once(" tokens in, ")?;
        Some(Self {
            usd: usd.parse().ok().filter(|usd: &f64| usd.is_finite() && *usd >= 0.0)?,
            estimated: exact.is_some(),
            input_tokens: input.parse().ok()?,
            output_tokens: output.parse().ok()?,
        })
    }

    fn write(self) -> String {
        let about = if self.estimated { "about " } else { "" };
        format!(
            "{about}${:.4}, {} tokens in, {} out",
            self.usd, self.input_tokens, self.output_tokens
        )
    }
}

impl Add for Spent {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            usd: self.usd + other.usd,
            estimated: self.estimated || other.estimated,
            input_tokens: self.input_tokens.saturating_add(other.input_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
        }
    }
}

impl AddAssign for Spent {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}
