//! `COWORK-STATUS.md`: the one verdict, and whose turn it is.

mod halt;
mod proof;
mod read;
mod spending;

use chrono::{DateTime, Utc};

use crate::id::write_name;
use crate::text::{MAX_VALUE, one_line, printable, write_time};
use crate::{BriefId, Canary, Deliver, Review, Sections, Verification};

pub use halt::{Halt, HaltKind};
pub(crate) use read::{is_halt, is_header_name};

/// The change that holds the slot, what each role has said of it, and the halts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Slot {
    pub brief: Option<BriefId>,
    pub title: String,
    pub branch: Option<String>,
    pub pr: Option<u64>,
    /// Full when Relay wrote it; a person may have written as few as seven digits.
    pub commit: Option<String>,
    pub deliver: Option<Deliver>,
    pub verification: Option<Verification>,
    pub review: Option<Review>,
    pub merged: Option<String>,
    pub canary: Option<Canary>,
    /// The holds of a change that landed anyway.
    pub flagged: Option<String>,
    /// A person lifted the holds of this commit.
    pub approved: bool,
    /// The change was allowed to land in order to fix production.
    pub mends: bool,
    /// The edition of the brief that was built.
    pub edition: Option<String>,
    /// Set once watch has freed the slot.
    pub outcome: Option<String>,
    /// Briefs in a row that ran out of attempts.
    pub exhausted: u32,
    pub halts: Vec<Halt>,
    pub runner: Option<String>,
    pub written: Option<DateTime<Utc>>,
    /// When the next change to the file is due.
    pub due: Option<DateTime<Utc>>,
    pub sections: Sections,
}

/// The role that must act next on the slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    Free,
    Reviewer,
    Canary,
    Watch,
}

/// The word for a way of delivering, as in the settings.
pub fn deliver_name(deliver: Deliver) -> &'static str {
    match deliver {
        Deliver::Integrate => "integrate",
        Deliver::Merge => "merge",
        Deliver::Pr => "pr",
    }
}

impl Slot {
    /// Reads any file at all. A line that cannot be read gives no verdict, and is kept in the
    /// Report section.
    pub fn parse(bytes: &[u8]) -> Self {
        read::slot(&printable(&String::from_utf8_lossy(bytes)))
    }

    /// The file: header lines, then the sections.
    pub fn render(&self) -> String {
        let title = one_line(&self.title, MAX_VALUE - 100);
        let named = self.brief.is_some() || !title.is_empty();
        let change = [
            ("Brief", named.then(|| write_name(self.brief.as_ref(), &title))),
            ("Branch", self.branch.clone()),
            ("PR", self.pr.map(|number| format!("#{number}"))),
            ("Commit", self.commit.clone()),
            ("Deliver", self.deliver.map(|deliver| deliver_name(deliver).into())),
            ("Verification", self.verification.as_ref().map(ToString::to_string)),
            ("Proof", self.proof().as_ref().map(ToString::to_string)),
            ("Review", self.review.as_ref().map(ToString::to_string)),
            ("Merged", self.merged.clone()),
            ("Canary", self.canary.as_ref().map(ToString::to_string)),
            ("Flagged", self.flagged.clone()),
            ("Approved", self.approved.then(|| "yes".into())),
            ("Mends", self.mends.then(|| "yes".into())),
            ("Outcome", self.outcome.clone()),
        ];
        let halts = self.halts.iter().map(|halt| ("Halt", Some(halt.to_string())));
        let bookkeeping = [
            ("Exhausted", (self.exhausted > 0).then(|| self.exhausted.to_string())),
            ("Edition", self.edition.clone()),
            ("Runner", self.runner.clone()),
            ("Written", self.written.map(write_time)),
            ("Due", self.due.map(write_time)),
        ];
        let line = |(name, value): (&str, Option<String>)| {
            Some(format!("{}\n", one_line(&format!("{name}: {}", value?), MAX_VALUE + 100)))
        };
        let lines: Vec<String> =
            change.into_iter().chain(halts).chain(bookkeeping).filter_map(line).collect();
        // Blank lines separate the header lines. Markdown would join adjacent lines, and its other
        // line breaks would add characters to the value.
        lines.join("\n") + &self.written_sections().render()
    }

    /// The brief whose change is being reviewed or watched. A free slot may still show a brief.
    pub fn holder(&self) -> Option<&BriefId> {
        self.brief.as_ref().filter(|_| self.turn() != Turn::Free)
    }

    /// Whose turn it is, from the header alone. Halts make no difference.
    pub fn turn(&self) -> Turn {
        let named = self.brief.is_some() && self.branch.is_some();
        if !named || self.verification != Some(Verification::Pass) || self.outcome.is_some() {
            return Turn::Free;
        }
        match self.review {
            None => Turn::Reviewer,
            Some(Review::Fail(_) | Review::Hold(_)) => Turn::Watch,
            Some(Review::Pass) if self.canary.is_some() => Turn::Watch,
            Some(Review::Pass) if self.merged.is_some() => Turn::Canary,
            Some(Review::Pass) if self.deliver == Some(Deliver::Pr) => Turn::Watch,
            Some(Review::Pass) => Turn::Reviewer,
        }
    }
}
