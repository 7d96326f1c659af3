//! A brief: the owner's words, with Relay's header lines above them and its record below.

mod body;
mod header;
mod read;
mod record;
mod values;

use std::collections::BTreeMap;

use relay_checks::Check;

use crate::id::write_name;
use crate::label::key;
use crate::lifecycle::StoredReasons;
use crate::text::{digest, one_line};
use crate::{BriefId, Kind, Ledger, Problem, Sections, Status};

/// The most bytes that the owner's part of a brief may have.
pub const MAX_BRIEF: usize = 1024 * 1024;
/// The most bytes that a brief's file may have, with Relay's ledger and record.
pub const MAX_BRIEF_FILE: usize = 3 * MAX_BRIEF;

/// A request for one change. [`Brief::render`] writes the first five fields; the other public
/// ones are read from the owner's words, and changing them has no effect on the file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Brief {
    pub id: Option<BriefId>,
    pub title: String,
    pub status: Status,
    pub ledger: Ledger,
    pub record: Sections,
    pub model: Option<String>,
    pub specialist: Option<String>,
    pub blocked_by: Vec<BriefId>,
    pub owns: Vec<String>,
    pub target_pr: Option<u64>,
    pub checks: Vec<Check>,
    /// The boxes of the Completion Signal, each on one line.
    pub signal: Vec<String>,
    kind: Option<Kind>,
    pub(crate) reasons: StoredReasons,
    /// The file without `Status`, `Brief`, the ledger and the record.
    words: String,
    line_numbers: HeaderLineNumbers,
}

/// The line number of each header line, by key. Line numbers do not change what a brief says, so
/// any two values compare as equal.
#[derive(Clone, Debug, Default)]
struct HeaderLineNumbers(BTreeMap<String, usize>);

impl PartialEq for HeaderLineNumbers {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// A line of the file, and its number there.
#[derive(Clone, Debug)]
struct Line {
    number: usize,
    text: String,
}

impl Brief {
    /// Reads a brief. `path` names the file in a problem, and gives the title when nothing else
    /// does.
    pub fn parse(path: &str, bytes: &[u8]) -> Result<Self, Problem> {
        read::brief(path, bytes).map_err(|problem| Problem { file: path.into(), ..problem })
    }

    /// An OPEN brief with these header lines. Its text is below a heading, where no line of it can
    /// be a header line.
    pub fn from_outside(title: &str, header: &[(&str, &str)], body: &str) -> Result<Self, Problem> {
        let lines: String =
            header.iter().map(|(name, value)| format!("{name}: {value}\n")).collect();
        let text = format!("Status: OPEN\n{lines}\n## The work\n\n{body}");
        let mut brief = Self::parse("its text", text.as_bytes())?.into_drop();
        brief.title = one_line(title, 200);
        Ok(brief)
    }

    /// What the owner wrote, without the `Status` and `Brief` lines.
    pub fn words(&self) -> &str {
        &self.words
    }

    /// The file as Relay keeps it.
    pub fn render(&self) -> String {
        let own_lines = self.reasons.render() + &self.ledger.render();
        self.with_lines(&own_lines) + &record::render(&self.record)
    }

    /// The `Status` and `Brief` lines and the owner's words, without the ledger and the record.
    pub fn text(&self) -> String {
        self.with_lines("")
    }

    /// A short digest of the title and the owner's words, which nothing that Relay writes changes.
    /// An answer or a note makes a new edition too.
    pub fn edition(&self) -> String {
        // Editors strip trailing spaces by themselves, and that is no reason to build again.
        let lines: Vec<&str> = self.words.lines().map(str::trim_end).collect();
        let notes = "\n+".repeat(self.decisions().iter().filter(|it| it.guides()).count());
        digest(&format!("{}\n{}{notes}", one_line(&self.title, usize::MAX), lines.join("\n")))
    }

    /// `text`, and after it the proof if there is one that `text` does not already give.
    pub fn with_proof(&self, text: &str) -> String {
        match self.proof().map(ToString::to_string).filter(|proof| !text.contains(proof)) {
            Some(proof) if text.is_empty() => proof,
            Some(proof) => format!("{text} · {proof}"),
            None => text.to_owned(),
        }
    }

    /// What the `Kind` line says. With none, or one that Relay does not know, it is a feature.
    pub fn kind(&self) -> Kind {
        self.kind.unwrap_or_default()
    }

    /// The brief as a person may hand it in: with no ledger and no record.
    pub fn into_drop(mut self) -> Self {
        self.keep_history_of(&Self::default());
        self
    }

    /// The line, in the file that was parsed, of the first header line with this name.
    pub fn line_of(&self, name: &str) -> Option<usize> {
        self.line_numbers.0.get(&key(name)).copied()
    }

    fn with_lines(&self, ledger: &str) -> String {
        let name = write_name(self.id.as_ref(), &one_line(&self.title, usize::MAX));
        let header = format!("Status: {}\nBrief: {name}\n{ledger}", self.status_line());
        if self.words.is_empty() {
            return header;
        }
        let gap = if header::starts_with_setting(&self.words) { "" } else { "\n" };
        format!("{header}{gap}{}\n", self.words)
    }
}
