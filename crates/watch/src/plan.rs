//! What a pass has decided: the paperwork as it should be, and what to do once that is committed.

use chrono::{DateTime, SubsecRound, Utc};
use relay_build::{Refresh, TargetHealth};
use relay_git::Oid;
use relay_intake::Item;
use relay_protocol::{Brief, BriefId, Halt, Slot, Status, Turn, one_line, section};
use relay_role::NextWake;

use crate::setbacks::{Setbacks, growing};
use crate::world::World;

/// How a reason starts, where others go by it.
pub(crate) const DELIVERED: &str = Status::DELIVERED;
pub const CONFLICT: &str = "it conflicts with";
pub(crate) const REVERTED: &str = "reverted";
/// What the next attempt is told after an edit.
pub(crate) const EDITED: &str =
    "The brief was edited after the work so far was begun. Bring that work in line with it.";

/// What stands in that place when the next build needs no agent.
pub(crate) const STALE: &str = "Nothing. The target is being merged into the branch.";
pub(crate) const PUSHED: &str =
    "Nothing. A person has pushed to the branch, which is being tested again.";

/// Why the brief's next build needs no agent, if it needs none.
pub(crate) fn refresh(brief: &Brief) -> Option<Refresh> {
    match brief.record.get(section::FEEDBACK).filter(|_| brief.status == Status::Open)? {
        STALE => Some(Refresh::Behind),
        PUSHED => Some(Refresh::Pushed),
        _ => None,
    }
}

/// Whether the status is that of a brief which ran out of attempts.
pub fn is_exhausted(status: &Status) -> bool {
    matches!(status, Status::Blocked(reason) if reason.trim_start_matches(char::is_numeric).starts_with(" attempt"))
}

#[derive(Clone, Debug)]
pub(crate) struct PassPlan {
    /// The queue, in order. Those that are DONE are filed when this is committed.
    pub items: Vec<Item>,
    pub slot: Slot,
    pub setbacks: Setbacks,
    pub events: Vec<BriefEvent>,
    /// Builds to start, and builds that nobody wants any more.
    pub starts: Vec<BriefId>,
    pub unwanted: Vec<BriefId>,
    /// Branches whose change is proved to have landed, at these commits.
    pub spent_branches: Vec<(String, Oid)>,
    /// Briefs that left the slot only to take in the target, and so go first.
    pub refreshed: Vec<BriefId>,
    /// What agents have cost in the budget day.
    pub spent_today: f64,
    pub rest: NextWake,
}

/// Something that happened, for the log and the commit message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct BriefEvent {
    pub kind: &'static str,
    pub id: BriefId,
    pub text: String,
}

impl PassPlan {
    pub fn new(world: &World) -> Self {
        let events = |(id, text): &(BriefId, String)| BriefEvent {
            kind: "queued",
            id: id.clone(),
            text: text.clone(),
        };
        Self {
            items: world.intake.items.clone(),
            slot: world.slot.clone(),
            setbacks: world.setbacks.clone(),
            events: world.intake.news.iter().map(events).collect(),
            starts: Vec::new(),
            unwanted: Vec::new(),
            spent_branches: Vec::new(),
            refreshed: Vec::new(),
            spent_today: world.spent_today,
            rest: NextWake::Idle,
        }
    }

    pub fn position(&self, id: &BriefId) -> Option<usize> {
        self.items.iter().position(|item| item.id == *id)
    }

    pub fn slot_is_taken(&self) -> bool {
        self.slot.turn() != Turn::Free
    }

    pub fn holds_slot(&self, id: &BriefId) -> bool {
        self.slot_is_taken() && self.slot.brief.as_ref() == Some(id)
    }

    pub fn is_done(&self, world: &World, id: &BriefId) -> bool {
        let done = |at: usize| matches!(self.items[at].brief.status, Status::Done(_));
        self.position(id).map_or_else(|| world.done.contains(id), done) && !self.holds_slot(id)
    }

    /// The blockers of a brief that are not done.
    pub fn blockers<'a>(&self, world: &World, item: &'a Item) -> Vec<&'a BriefId> {
        item.brief.blocked_by.iter().filter(|id| !self.is_done(world, id)).collect()
    }

    pub fn add_event(&mut self, kind: &'static str, at: usize, text: impl AsRef<str>) {
        self.events.push(BriefEvent {
            kind,
            id: self.items[at].id.clone(),
            text: one_line(text.as_ref(), 600),
        });
    }

    pub fn halt(&mut self, cause: String) {
        let kind = cause.split(':').next().unwrap_or_default();
        if !self.slot.halts.iter().any(|halt| halt.role == "watch" && halt.cause.starts_with(kind))
        {
            self.slot.halts.push(Halt { role: "watch".into(), cause: one_line(&cause, 600) });
        }
    }

    /// Gives a brief a status that Relay does not leave by itself.
    pub fn end(&mut self, at: usize, status: Status, now: DateTime<Utc>) {
        let reason = one_line(status.reason(), 600);
        let (kind, status) = match status {
            Status::Done(_) => ("done", Status::Done(reason)),
            Status::Waiting(_) => ("waiting", Status::Waiting(reason)),
            _ => ("blocked", Status::Blocked(reason)),
        };
        self.add_event(kind, at, format!("is {status}"));
        let brief = &mut self.items[at].brief;
        (brief.status, brief.ledger.ended, brief.ledger.retry_at) =
            (status, Some(now.trunc_subsecs(0)), None);
    }

    /// Has a brief built again, with no attempt spent.
    pub fn send_round(&mut self, at: usize, why: &str, feedback: &str) {
        self.add_event("again", at, format!("goes round again: {why}"));
        let brief = &mut self.items[at].brief;
        (brief.ledger.verified, brief.ledger.approved, brief.ledger.retry_at) = (None, None, None);
        brief.record.set(section::FEEDBACK, feedback);
    }

    /// Spends an attempt. After the last, the brief is blocked, and a run of such briefs is a halt.
    pub fn fail(&mut self, world: &World, at: usize, reason: &str, details: &str) {
        let (retry, id) = (&world.config.retry, self.items[at].id.clone());
        let brief = &mut self.items[at].brief;
        (brief.ledger.verified, brief.ledger.approved) = (None, None);
        brief.ledger.attempts = brief.ledger.attempts.saturating_add(1);
        let attempts = brief.ledger.attempts;
        brief
            .record
            .set(section::FEEDBACK, format!("Attempt {attempts} failed: {reason}\n\n{details}"));
        if attempts < retry.attempts {
            brief.ledger.retry_at = Some(world.now + growing(retry.delay, attempts));
            return self.add_event(
                "failed",
                at,
                format!("failed attempt {attempts} of {}: {reason}", retry.attempts),
            );
        }
        self.exhaust(world, at, reason);
        // A red target explains the failure, and has a halt of its own.
        if matches!(world.target_health, TargetHealth::Red(_)) {
            return;
        }
        self.slot.exhausted += 1;
        if retry.halt_after.is_some_and(|halt_after| self.slot.exhausted >= halt_after) {
            let count = self.slot.exhausted;
            self.halt(format!(
                "briefs keep failing: {count} in a row ran out of attempts; see `relay logs {id}`"
            ));
        }
    }

    pub fn exhaust(&mut self, world: &World, at: usize, reason: &str) {
        let attempts = self.items[at].brief.ledger.attempts;
        let plural = if attempts == 1 { "" } else { "s" };
        self.end(
            at,
            Status::Blocked(format!("{attempts} attempt{plural} failed: {reason}")),
            world.now,
        );
    }

    /// Gives a brief a branch that is new: neither on the remote nor one that it had before.
    pub fn new_branch(&mut self, world: &World, at: usize) {
        let item = &mut self.items[at];
        let title = relay_protocol::slug(&item.brief.title);
        let name = format!("{}{}-{title}", world.config.branch_prefix, item.id.key())
            .trim_end_matches('-')
            .to_owned();
        let old = item.brief.ledger.branch.as_deref();
        let round = |old: &str| old.strip_prefix(&name)?.strip_prefix('-')?.parse::<u32>().ok();
        let first = old.map_or(1, |old| round(old).unwrap_or(1).saturating_add(1));
        let names = (first..)
            .map(|round| if round == 1 { name.clone() } else { format!("{name}-{round}") });
        let reserved = [Some(&world.config.integration_branch), world.config.paperwork.as_ref()];
        let mut free = names
            .filter(|name| !world.branches.contains_key(name) && !reserved.contains(&Some(name)));
        (item.brief.ledger.branch, item.brief.ledger.pr) = (free.next(), None);
    }
}
