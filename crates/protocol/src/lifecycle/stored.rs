//! The `Reason` and `Rebuild` header lines, as in `Reason: held (3f2a9c81d04e)`.
//!
//! The digest in brackets is of the sentence that Relay wrote at the same time: the status, or the
//! feedback. Once a person changes that sentence the digest no longer fits, and the line counts for
//! nothing.
//!
//! The `Proof` line is kept with them: it is what the last review found. So are the lines of
//! `marks.rs`.

use super::marks::Marks;
use super::{Reason, Rebuild, sentences};
use crate::label::key;
use crate::status::REJECTED;
use crate::text::{digest, is_hex_id};
use crate::{Brief, Proof, Status, section};

/// Those lines of one brief.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct StoredReasons {
    pub(super) reason: Option<Stored<Reason>>,
    pub(super) rebuild: Option<Stored<Rebuild>>,
    pub(super) proof: Option<Proof>,
    pub(super) marks: Marks,
}

/// A value, and the digest of the sentence that it belongs to.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Stored<T> {
    value: T,
    digest: String,
}

impl Brief {
    /// Why Relay gave the brief its status. It is `None` for OPEN and DRAFT, and for a status that
    /// a person wrote.
    pub fn reason(&self) -> Option<Reason> {
        match &self.reasons.reason {
            Some(stored) => stored.value_for(&self.status.to_string()),
            None => sentences::reason(&self.status),
        }
    }

    /// Why the brief is to be built again, if that is not because something failed.
    pub fn rebuild(&self) -> Option<Rebuild> {
        let feedback = self.record.get(section::FEEDBACK)?;
        match &self.reasons.rebuild {
            Some(stored) => stored.value_for(feedback),
            None => sentences::rebuild(feedback),
        }
    }

    /// What the last review found of the change's proof.
    pub fn proof(&self) -> Option<&Proof> {
        self.reasons.proof.as_ref()
    }

    /// Keeps a review's finding, as it will read from the file.
    pub fn set_proof(&mut self, proof: Option<&Proof>) {
        self.reasons.proof = proof.and_then(|proof| Proof::read(&proof.to_string()));
    }

    /// Whether the next build runs an agent. Otherwise it only merges and tests.
    pub fn needs_agent(&self) -> bool {
        !matches!(self.rebuild(), Some(Rebuild::Behind | Rebuild::Pushed))
            && !self.is_plain_revert()
    }

    pub fn is_rejected(&self) -> bool {
        matches!(self.status, Status::Blocked(_)) && self.reason() == Some(Reason::Rejected)
    }

    /// Whether it is DONE or REJECTED, and so belongs in `queue/done/`.
    pub fn is_finished(&self) -> bool {
        matches!(self.status, Status::Done(_)) || self.is_rejected()
    }

    /// The first word of its `Status` line.
    pub fn status_word(&self) -> &'static str {
        if self.is_rejected() { REJECTED } else { self.status.word() }
    }

    /// The value of its `Status` line.
    pub fn status_line(&self) -> String {
        self.status.to_string().replacen(self.status.word(), self.status_word(), 1)
    }

    /// Notes that its `Status` line says REJECTED.
    pub(crate) fn mark_rejected(&mut self) {
        self.reasons.reason = Some(Stored::new(Reason::Rejected, &self.status.to_string()));
    }
}

impl StoredReasons {
    /// Takes in a header line, if it has one of their names and Relay's form.
    pub fn take(&mut self, key: &str, value: &str) -> bool {
        self.read(key, value).is_some()
    }

    fn read(&mut self, key: &str, value: &str) -> Option<()> {
        match key {
            "reason" => self.reason = Some(Stored::read(value, Reason::NAMES)?),
            "rebuild" => self.rebuild = Some(Stored::read(value, Rebuild::NAMES)?),
            "proof" => self.proof = Some(Proof::read(value)?),
            _ => self.marks.read(key, value)?,
        }
        Some(())
    }

    pub fn render(&self) -> String {
        let reason = self.reason.as_ref().and_then(|it| it.line("Reason", Reason::NAMES));
        let rebuild = self.rebuild.as_ref().and_then(|it| it.line("Rebuild", Rebuild::NAMES));
        let proof = self.proof.as_ref().map(|proof| format!("Proof: {proof}\n"));
        reason.into_iter().chain(rebuild).chain(proof).chain([self.marks.render()]).collect()
    }
}

impl<T: Copy + PartialEq> Stored<T> {
    pub fn new(value: T, sentence: &str) -> Self {
        Self { value, digest: digest_of_words(sentence) }
    }

    fn value_for(&self, sentence: &str) -> Option<T> {
        (self.digest == digest_of_words(sentence)).then_some(self.value)
    }

    fn read(text: &str, names: &[(T, &str)]) -> Option<Self> {
        let (name, digest) = text.strip_suffix(')')?.split_once(" (")?;
        let (value, _) = names.iter().find(|(_, known)| *known == name)?;
        is_hex_id(digest).then(|| Self { value: *value, digest: digest.into() })
    }

    fn line(&self, label: &str, names: &[(T, &str)]) -> Option<String> {
        let (_, name) = names.iter().find(|(value, _)| *value == self.value)?;
        Some(format!("{label}: {name} ({})\n", self.digest))
    }
}

/// Only letters and digits count, so an editor that wraps a line or swaps a dash changes nothing.
fn digest_of_words(sentence: &str) -> String {
    digest(&key(sentence))
}
