//! What a person can say about a brief, and what that changes in it.

use chrono::{DateTime, SubsecRound, Utc};

use super::journal::{Decided, Speaker, Verb, tidy};
use super::{BlockCause, Reason};
use crate::{Brief, BriefId, Status, section};

/// The most bytes of an answer, a note or a reason.
pub const MAX_NOTE: usize = 16 * 1024;

/// What the owner says about a brief, wherever they say it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision {
    /// Lift the holds of the change that was shown, or accept one that landed with doubts.
    Approve(Shown),
    /// Work on it again. The note may be empty.
    Retry {
        note: String,
    },
    Answer(String),
    /// Give it up. The reason may be empty.
    Reject {
        reason: String,
    },
    /// Take its landed change out of the target.
    Revert,
    /// Put it at the head of the queue.
    First,
    /// Stop work on it until the owner says more.
    Hold,
    /// File it as DONE, and land nothing.
    Done,
}

/// Which change the person who approves has seen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shown {
    /// Whichever has passed now.
    Present,
    /// The commit whose id starts with this.
    Commit(String),
    /// The one that had passed at this time.
    AsOf(DateTime<Utc>),
}

/// What a decision must know beyond the brief itself.
#[derive(Clone, Debug, Default)]
pub struct Standing {
    pub holds_slot: bool,
    /// The commit by which it has landed, while it still holds the slot.
    pub just_landed: Option<String>,
    /// It is in `queue/done/`.
    pub is_filed: bool,
    /// No brief is ahead of it.
    pub is_at_head: bool,
    /// Its landings have a revert that is under way or has landed.
    pub has_revert: bool,
    /// Where its branch is on the remote.
    pub tip: Option<String>,
}

/// What came of a decision that was not refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Recorded,
    /// It had been said before, or was so already. The brief is unchanged.
    AlreadySo,
}

/// Why a decision does not apply, and what to do instead.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refused(pub String);

impl std::fmt::Display for Refused {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Refused {}

fn refuse<T>(why: String) -> Result<T, Refused> {
    Err(Refused(why))
}

impl Decision {
    /// The decision that a verb makes with this text, which is the commit for an approval.
    pub fn new(verb: Verb, text: &str) -> Self {
        let text = text.trim().to_owned();
        match verb {
            Verb::Approve if text.is_empty() => Self::Approve(Shown::Present),
            Verb::Approve => Self::Approve(Shown::Commit(text)),
            Verb::Retry => Self::Retry { note: text },
            Verb::Answer => Self::Answer(text),
            Verb::Reject => Self::Reject { reason: text },
            Verb::Revert => Self::Revert,
            Verb::First => Self::First,
            Verb::Hold => Self::Hold,
            Verb::Done => Self::Done,
        }
    }

    pub fn verb(&self) -> Verb {
        match self {
            Self::Approve(_) => Verb::Approve,
            Self::Retry { .. } => Verb::Retry,
            Self::Answer(_) => Verb::Answer,
            Self::Reject { .. } => Verb::Reject,
            Self::Revert => Verb::Revert,
            Self::First => Verb::First,
            Self::Hold => Verb::Hold,
            Self::Done => Verb::Done,
        }
    }

    /// The person's own words, if it has any.
    pub fn words(&self) -> Option<&str> {
        match self {
            Self::Retry { note: text } | Self::Answer(text) | Self::Reject { reason: text } => {
                Some(text)
            }
            _ => None,
        }
    }
}

impl Brief {
    /// Applies a decision to the brief `id`, and records it. A refusal changes nothing.
    pub fn decide(
        &mut self,
        id: &BriefId,
        decision: &Decision,
        by: &Speaker,
        standing: &Standing,
    ) -> Result<Effect, Refused> {
        let exact_time = by.at;
        let by = &Speaker { at: by.at.trunc_subsecs(0), ..by.clone() };
        let words = decision.words().unwrap_or_default();
        if words.len() > MAX_NOTE {
            return refuse(format!(
                "the text is over {} KB\nhint: shorten it, or put the material into the brief",
                MAX_NOTE / 1024
            ));
        }
        let earlier = self.decisions();
        if by.channel.is_unique() && earlier.iter().any(|it| it.by.channel == by.channel) {
            return Ok(Effect::AlreadySo);
        }
        let mut entry = Decided::new(decision.verb(), by, "", words);
        let last = earlier.last().filter(|last| last.verb == entry.verb);
        let is_repeat = last.is_some_and(|last| last.text == entry.text);
        let effect = match decision {
            Decision::Approve(shown) => {
                let effect = self.on_approve(id, shown, by, standing, last)?;
                entry.text = self.ledger.approved.clone().unwrap_or_default();
                effect
            }
            Decision::Retry { .. }
                if is_repeat && entry.guides() && self.status == Status::Open =>
            {
                Effect::AlreadySo
            }
            Decision::Retry { .. } => self.on_retry(&entry, standing),
            Decision::Answer(_) if is_repeat && self.question().is_none() => Effect::AlreadySo,
            Decision::Answer(_) => {
                entry.question = self.on_answer(id, &entry.text)?;
                Effect::Recorded
            }
            Decision::Reject { .. } => self.on_reject(id, &entry, standing)?,
            Decision::Revert => self.on_revert(id, standing)?,
            Decision::First => self.on_first(id, exact_time, standing)?,
            Decision::Hold => self.on_hold(id, by, standing)?,
            Decision::Done if matches!(self.status, Status::Done(_)) => Effect::AlreadySo,
            Decision::Done => {
                self.end(Reason::DeclaredDone, "on the owner's word", by.at);
                Effect::Recorded
            }
        };
        if effect == Effect::Recorded {
            self.add_decision(entry);
        }
        Ok(effect)
    }

    /// The agent's question, whole, while the brief waits for the answer.
    pub fn question(&self) -> Option<&str> {
        if self.reason() != Some(Reason::Question) {
            return None;
        }
        // Earlier releases kept it only in the status.
        let (BlockCause::Question(short) | BlockCause::Obstacle(short)) =
            BlockCause::read(self.status.reason());
        Some(self.record.get(section::QUESTION).unwrap_or(short))
    }

    /// The decisions that suit the brief as it stands, the likeliest first.
    pub fn choices(&self) -> Vec<Verb> {
        use Verb::{Answer, Approve, First, Hold, Reject, Retry, Revert};
        let has_passed = self.ledger.verified.is_some();
        let may_revert = !self.landings().is_empty() && self.reverts().is_none();
        let all: &[Verb] = match (&self.status, self.reason()) {
            (_, Some(Reason::Rejected)) => &[Retry],
            (_, Some(Reason::Question)) => &[Answer, Reject],
            (_, Some(Reason::Delivered | Reason::ByOwner)) => &[Retry, Reject],
            (_, Some(reason)) if reason.is_doubtful() => &[Approve, Retry, Revert],
            (Status::Waiting(_), _) if has_passed => &[Approve, Retry, Reject],
            (Status::Waiting(_) | Status::Blocked(_) | Status::Draft, _) => &[Retry, Reject],
            (Status::Done(_), _) => &[Retry, Revert],
            (Status::Open, _) if self.ledger.branch.is_none() => &[First, Hold, Reject],
            (Status::Open, _) => &[Retry, Hold, Reject],
        };
        all.iter().copied().filter(|verb| *verb != Revert || may_revert).collect()
    }

    /// The commit that an approval would be of: the one that passed, or else the one that landed.
    pub fn commit_to_approve(&self) -> Option<&str> {
        let passed = self.ledger.verified.as_ref().map(|verified| verified.commit.as_str());
        passed.or(self.ledger.merged.as_deref())
    }

    /// What follows `relay` to say this of the brief as it stands.
    pub fn command(&self, id: &BriefId, verb: Verb) -> String {
        match self.commit_to_approve().filter(|_| verb == Verb::Approve) {
            Some(commit) => format!("{} --commit {}", verb.words(id), short(commit)),
            None => verb.words(id),
        }
    }

    /// `last` is the last decision, if that was an approval.
    fn on_approve(
        &mut self,
        id: &BriefId,
        shown: &Shown,
        by: &Speaker,
        standing: &Standing,
        last: Option<&Decided>,
    ) -> Result<Effect, Refused> {
        if matches!(self.status, Status::Done(_)) {
            return self.accept(id, shown, by, last.is_some());
        }
        if self.reason() == Some(Reason::Delivered) {
            return refuse(format!("#{id} is not held: it is {}", self.status.reason()));
        }
        let Some(passed) = self.ledger.verified.clone().filter(|_| !self.is_edited_since_pass())
        else {
            return refuse(format!(
                "#{id} has no commit that passed its build, so there is nothing to approve\n\
                 hint: `relay show {id}` says what it waits for"
            ));
        };
        let newest = standing.tip.as_ref().unwrap_or(&passed.commit);
        let was_shown = match shown {
            Shown::Present => true,
            Shown::Commit(start) => is_named(&passed.commit, start)?,
            Shown::AsOf(time) => passed.at.trunc_subsecs(0) <= *time,
        };
        if !was_shown {
            return newer_commit(id, newest);
        }
        if *newest != passed.commit {
            return refuse(format!(
                "#{id} is not approved: its branch has a newer commit, {}, which has not been \
                 tested\nhint: approve it once it is held again; `relay retry {id}` has it built",
                short(newest)
            ));
        }
        if self.is_approved() && self.status == Status::Open {
            return Ok(Effect::AlreadySo);
        }
        self.approve(passed.commit);
        Ok(Effect::Recorded)
    }

    /// Approves a change that has landed, which settles its doubts.
    fn accept(
        &mut self,
        id: &BriefId,
        shown: &Shown,
        by: &Speaker,
        was_approved: bool,
    ) -> Result<Effect, Refused> {
        if !self.reason().is_some_and(Reason::is_doubtful) {
            let again = was_approved.then_some(Effect::AlreadySo);
            return again.ok_or_else(|| Refused(format!("#{id} is DONE already")));
        }
        if let (Shown::Commit(start), Some(landing)) = (shown, &self.ledger.merged)
            && !is_named(landing, start)?
        {
            return newer_commit(id, landing);
        }
        let sentence = format!("accepted by {}; it was {}", by.name, self.status.reason());
        self.end(Reason::Landed, &sentence, self.ledger.ended.unwrap_or(by.at));
        Ok(Effect::Recorded)
    }

    fn on_retry(&mut self, entry: &Decided, standing: &Standing) -> Effect {
        let is_under_way = self.ledger.retry_at.is_none() || standing.holds_slot;
        if !entry.guides() && self.status == Status::Open && is_under_way {
            return Effect::AlreadySo;
        }
        let only_lifts_hold = !entry.guides() && self.reason() == Some(Reason::ByOwner);
        // OPEN with an `Ended` line is what gives fresh attempts.
        if !only_lifts_hold && (self.ledger.branch.is_some() || standing.is_filed) {
            self.ledger.ended.get_or_insert(entry.by.at);
        }
        self.reopen();
        self.ledger.approved = None;
        Effect::Recorded
    }

    /// Returns the question.
    fn on_answer(&mut self, id: &BriefId, answer: &str) -> Result<String, Refused> {
        let Some(question) = self.question().map(tidy) else {
            return refuse(format!(
                "#{id} has asked no question\nhint: `relay retry {id} --note \"…\"` sends it back \
                 with your words"
            ));
        };
        if answer.is_empty() {
            return refuse(format!(
                "the answer is empty\nhint: `relay show {id}` has the question"
            ));
        }
        self.reopen();
        self.set_feedback("");
        self.record.remove(section::QUESTION);
        Ok(question)
    }

    fn on_reject(
        &mut self,
        id: &BriefId,
        entry: &Decided,
        standing: &Standing,
    ) -> Result<Effect, Refused> {
        if self.is_rejected() {
            return Ok(Effect::AlreadySo);
        }
        self.require_unfinished(id, standing)?;
        let why = if entry.text.is_empty() { String::new() } else { format!(": {}", entry.text) };
        self.forget_pass();
        self.end(Reason::Rejected, &format!("by {}{why}", entry.by.name), entry.by.at);
        Ok(Effect::Recorded)
    }

    /// Only checks. The revert is a brief of its own, which the caller adds.
    fn on_revert(&self, id: &BriefId, standing: &Standing) -> Result<Effect, Refused> {
        if let Some(of) = self.reverts() {
            return refuse(format!(
                "#{id} is itself a revert\nhint: `relay retry {}` brings that change back",
                of.brief
            ));
        }
        let has_landed = !self.landings().is_empty() || standing.just_landed.is_some();
        match has_landed {
            true if standing.has_revert => Ok(Effect::AlreadySo),
            true => Ok(Effect::Recorded),
            false if self.ledger.reverted.is_some() => Ok(Effect::AlreadySo),
            false => refuse(format!(
                "#{id} has not landed, so there is nothing to revert\n\
                 hint: `relay reject {id}` gives it up"
            )),
        }
    }

    fn on_first(
        &mut self,
        id: &BriefId,
        now: DateTime<Utc>,
        standing: &Standing,
    ) -> Result<Effect, Refused> {
        if standing.is_filed || self.is_rejected() {
            return refuse(format!(
                "#{id} is {}, and not in the queue\nhint: `relay retry {id}` opens it again",
                self.status_word()
            ));
        }
        if standing.is_at_head && self.is_first() {
            return Ok(Effect::AlreadySo);
        }
        self.reasons.marks.first = Some(now.trunc_subsecs(3));
        Ok(Effect::Recorded)
    }

    fn on_hold(
        &mut self,
        id: &BriefId,
        by: &Speaker,
        standing: &Standing,
    ) -> Result<Effect, Refused> {
        self.require_unfinished(id, standing)?;
        if self.status != Status::Open && self.reason() != Some(Reason::Held) {
            return Ok(Effect::AlreadySo);
        }
        // With no `Ended` line it raises no alert, and later goes on from where it was.
        self.resume();
        self.ledger.approved = None;
        let sentence = format!("on hold by {}; `relay retry {id}` lets it go on", by.name);
        self.set_status(Reason::ByOwner, &sentence);
        Ok(Effect::Recorded)
    }

    fn require_unfinished(&self, id: &BriefId, standing: &Standing) -> Result<(), Refused> {
        let is_done = matches!(self.status, Status::Done(_));
        if standing.just_landed.is_some() || is_done && self.ledger.merged.is_some() {
            refuse(format!("#{id} has landed\nhint: `relay revert {id}` takes it out again"))
        } else if is_done {
            refuse(format!("#{id} is DONE already, and landed nothing"))
        } else {
            Ok(())
        }
    }
}

fn is_named(commit: &str, start: &str) -> Result<bool, Refused> {
    if !crate::text::is_hex_id(start) {
        let quoted = crate::problem::quoted(start);
        return refuse(format!("{quoted} is not a commit\nhint: give at least its first 7 digits"));
    }
    Ok(commit.starts_with(&start.to_lowercase()))
}

fn newer_commit<T>(id: &BriefId, newest: &str) -> Result<T, Refused> {
    refuse(format!(
        "#{id} is not approved: it has a newer commit, {}, than the one that you were shown\n\
         hint: look at it with `relay diff {id}`, then approve it",
        short(newest)
    ))
}

fn short(commit: &str) -> &str {
    commit.get(..8).unwrap_or(commit)
}
