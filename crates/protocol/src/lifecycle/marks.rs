//! The header lines that decisions leave: `First`, `Landed` and `Reverts`.

use std::cmp::Reverse;

use chrono::{DateTime, Utc};

use super::Reason;
use crate::ledger::commit;
use crate::text::{read_time, write_time};
use crate::{Brief, BriefId, NEXT_STEPS, Problem, Source, Status, section};

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Marks {
    /// When the owner put it at the head of the queue.
    pub first: Option<DateTime<Utc>>,
    /// The landings before the present round of work, oldest first.
    pub landed: Vec<String>,
    pub reverts: Option<RevertOf>,
}

/// What a brief that `relay revert` made takes out of the target.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RevertOf {
    pub brief: BriefId,
    /// Oldest first.
    pub landings: Vec<String>,
}

/// A brief's place in the queue, before its file's name counts. The least goes first.
pub type Priority = Reverse<(Option<DateTime<Utc>>, bool)>;

impl Marks {
    pub fn read(&mut self, key: &str, value: &str) -> Option<()> {
        let commits = |list: &str| list.split(", ").map(commit).collect::<Option<Vec<_>>>();
        match key {
            "first" => self.first = Some(read_time(value)?),
            "landed" => self.landed = commits(value)?,
            "reverts" => {
                let (brief, list) = value.strip_prefix('#')?.split_once(' ')?;
                let brief = BriefId::parse(brief)?;
                self.reverts = Some(RevertOf { brief, landings: commits(list)? });
            }
            _ => return None,
        }
        Some(())
    }

    pub fn render(&self) -> String {
        let first = self.first.map(|time| format!("First: {}\n", write_time(time)));
        let landed =
            (!self.landed.is_empty()).then(|| format!("Landed: {}\n", self.landed.join(", ")));
        let reverts = self.reverts.as_ref().map(|RevertOf { brief, landings }| {
            format!("Reverts: #{brief} {}\n", landings.join(", "))
        });
        [first, landed, reverts].into_iter().flatten().collect()
    }
}

impl Brief {
    /// What `relay first` named last goes first, then what was written into `NEXT-STEPS.md`.
    pub fn priority(&self) -> Priority {
        let source = self.ledger.source.as_ref();
        Reverse((self.reasons.marks.first, source.is_some_and(|it| it.path == NEXT_STEPS)))
    }

    /// Whether `relay first` has named it.
    pub fn is_first(&self) -> bool {
        self.reasons.marks.first.is_some()
    }

    /// The commits by which it landed and which are not known to be reverted, oldest first.
    pub fn landings(&self) -> Vec<String> {
        let last =
            self.ledger.merged.iter().filter(|it| Some(*it) != self.ledger.reverted.as_ref());
        self.reasons.marks.landed.iter().chain(last).cloned().collect()
    }

    /// Whether the present work adds to a change of this brief that has landed.
    pub fn is_follow_up(&self) -> bool {
        !self.reasons.marks.landed.is_empty()
    }

    /// Makes room for another landing. The last one stays on record, unless it was reverted.
    pub fn begin_follow_up(&mut self) {
        self.reasons.marks.landed = self.landings();
        self.ledger.merged = None;
    }

    /// Makes it DONE by its earlier landings, and says whether it has any.
    pub fn drop_follow_up(&mut self, sentence: &str, now: DateTime<Utc>) -> bool {
        let Some(last) = self.reasons.marks.landed.pop() else { return false };
        self.ledger.merged = Some(last);
        self.ledger.reverted = None;
        self.end(Reason::Landed, sentence, now);
        true
    }

    /// Records that a person has had these commits taken out of the target. A finished brief with no
    /// landing left is REJECTED, and a retry applies its change again.
    pub fn take_out(&mut self, is_out: impl Fn(&str) -> bool, sentence: &str, now: DateTime<Utc>) {
        self.reasons.marks.landed.retain(|landing| !is_out(landing));
        let is_last_out = self.ledger.merged.as_deref().is_some_and(is_out);
        if !is_last_out || !matches!(self.status, Status::Done(_)) {
            return;
        }
        if !self.drop_follow_up(&format!("its follow-up was {sentence}"), now) {
            self.ledger.reverted.clone_from(&self.ledger.merged);
            self.end(Reason::Rejected, sentence, now);
        }
    }

    /// The brief `id`, which takes these landings of the brief `of` out of the target.
    pub fn revert(
        id: BriefId,
        of: &BriefId,
        title: &str,
        landings: Vec<String>,
    ) -> Result<Self, Problem> {
        let body = format!(
            "The owner has asked for the change of brief {of} to be taken out again. Relay has \
             undone it in your worktree. Make the rest work without it: keep every later change, \
             and bring nothing of it back."
        );
        let mut brief = Self::from_outside(&format!("Revert: {title}"), &[], &body)?;
        brief.id = Some(id);
        brief.ledger.source = Some(Source { path: format!("revert of {of}"), blobs: Vec::new() });
        brief.reasons.marks.reverts = Some(RevertOf { brief: of.clone(), landings });
        Ok(brief)
    }

    /// What it takes out of the target, if `relay revert` made it.
    pub fn reverts(&self) -> Option<&RevertOf> {
        self.reasons.marks.reverts.as_ref()
    }

    /// Whether it is a revert that git alone can make: nothing went wrong, and nobody added a note.
    pub fn is_plain_revert(&self) -> bool {
        self.reverts().is_some()
            && self.record.get(section::FEEDBACK).is_none()
            && self.guidance().is_empty()
    }
}
