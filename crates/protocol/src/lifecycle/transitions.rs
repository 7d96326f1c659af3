//! The steps of a brief's life. Each changes the status, the ledger and the reasons together.
//!
//! A pass and an approval belong to one commit, so every step that asks for new work forgets both.

use chrono::{DateTime, SubsecRound, Utc};

use super::stored::Stored;
use super::{Reason, Rebuild};
use crate::{Brief, Status, Verified, one_line, section};

/// The most characters of the sentence in a status that Relay writes.
const MAX_SENTENCE: usize = 600;

impl Brief {
    /// Whether the owner has approved the very commit that passed.
    pub fn is_approved(&self) -> bool {
        let passed = self.ledger.verified.as_ref().map(|verified| &verified.commit);
        passed.is_some() && passed == self.ledger.approved.as_ref()
    }

    /// Whether the brief was edited after the commit that passed was built.
    pub fn is_edited_since_pass(&self) -> bool {
        self.ledger.verified.as_ref().is_some_and(|verified| verified.edition != self.edition())
    }

    /// Whether it had ended and is OPEN again, and watch has yet to take that in.
    pub fn is_reopened(&self) -> bool {
        self.status == Status::Open && self.ledger.ended.is_some()
    }

    /// Records a build that passed. The brief now waits for the slot.
    pub fn pass(&mut self, verified: Verified) {
        self.ledger.verified = Some(verified);
        self.set_feedback("");
    }

    /// Spends an attempt, and keeps what went wrong for the next one.
    pub fn fail_attempt(&mut self, cause: &str, details: &str) {
        self.ledger.attempts = self.ledger.attempts.saturating_add(1);
        let attempt = self.ledger.attempts;
        self.send_back(&format!("Attempt {attempt} failed: {cause}\n\n{details}"));
    }

    /// Asks for another build by an agent, which is given `feedback`. No attempt is spent.
    pub fn send_back(&mut self, feedback: &str) {
        self.forget_pass();
        self.ledger.retry_at = None;
        self.set_feedback(feedback);
    }

    /// Asks for another build although nothing failed. No attempt is spent.
    pub fn request_rebuild(&mut self, rebuild: Rebuild) {
        self.send_back(rebuild.feedback());
        self.reasons.rebuild = Some(Stored::new(rebuild, rebuild.feedback()));
    }

    /// Makes the brief WAITING, BLOCKED or DONE, as the reason says. `sentence` is for people.
    pub fn end(&mut self, reason: Reason, sentence: &str, now: DateTime<Utc>) {
        self.set_status(reason, sentence);
        self.ledger.ended = Some(now.trunc_subsecs(0));
        self.ledger.retry_at = None;
        if self.is_finished() {
            self.reasons.marks.first = None;
        }
    }

    /// Sets aside a brief that its batch no longer asks for. It has not ended, so it raises no
    /// alert, and carries on with the same attempts if it is asked for again.
    pub fn withdraw(&mut self) {
        self.set_status(Reason::Withdrawn, "its source no longer asks for it");
    }

    /// Sets the status to OPEN, as a person would. The `Ended` line stays, so that watch sees that
    /// the brief was reopened and gives it fresh attempts.
    pub fn reopen(&mut self) {
        self.status = Status::Open;
        self.reasons.reason = None;
    }

    /// Lifts the holds of one commit, and opens the brief so that the commit is reviewed again.
    pub fn approve(&mut self, commit: String) {
        self.reopen();
        self.ledger.approved = Some(commit);
    }

    /// Takes the brief back into work: it is OPEN, and no longer counts as ended.
    pub fn resume(&mut self) {
        self.reopen();
        self.ledger.ended = None;
    }

    /// Forgets the failures and the pass so far. The work on the branch is kept.
    pub fn reset_attempts(&mut self) {
        self.forget_pass();
        self.ledger.attempts = 0;
        self.ledger.conflicts = 0;
        self.reasons.proof = None;
        self.ledger.retry_at = None;
    }

    /// Forgets the commit that passed and its approval, so that it cannot take the slot again.
    pub fn forget_pass(&mut self) {
        self.ledger.verified = None;
        self.ledger.approved = None;
    }

    /// Replaces what the next attempt is told. An empty text removes it.
    pub fn set_feedback(&mut self, feedback: &str) {
        self.record.set(section::FEEDBACK, feedback);
        self.reasons.rebuild = None;
    }

    /// Carries over all that Relay has recorded in an earlier version of this brief.
    pub fn keep_history_of(&mut self, earlier: &Self) {
        let is_rejected = self.is_rejected();
        self.ledger = earlier.ledger.clone();
        self.record = earlier.record.clone();
        self.reasons = earlier.reasons.clone();
        if is_rejected {
            self.mark_rejected();
        }
    }

    pub(super) fn set_status(&mut self, reason: Reason, sentence: &str) {
        self.status = reason.status(one_line(sentence, MAX_SENTENCE));
        self.reasons.reason = Some(Stored::new(reason, &self.status.to_string()));
    }
}
