//! What a pass has decided: the paperwork as it should be, and what to do once that is committed.

use chrono::{DateTime, Utc};
use relay_build::TargetHealth;
use relay_git::Oid;
use relay_intake::Item;
use relay_protocol::{BriefId, Halt, QueueState, Reason, Rebuild, Slot, Status, one_line};
use relay_role::NextWake;

use crate::setbacks::{Setbacks, backoff};
use crate::world::World;

/// Methods that change one brief take its position in `items`, which is fixed for the whole pass.
#[derive(Clone, Debug)]
pub(crate) struct PassPlan {
    /// The queue, in order. Those that are DONE are filed when this is committed.
    pub items: Vec<Item>,
    pub slot: Slot,
    pub setbacks: Setbacks,
    pub events: Vec<BriefEvent>,
    /// The briefs whose build starts in this pass.
    pub starts: Vec<BriefId>,
    /// The briefs whose running build is no longer wanted, and is cancelled.
    pub unwanted: Vec<BriefId>,
    /// Branches whose change is proved to have landed, at these commits.
    pub landed_branches: Vec<(String, Oid)>,
    /// Briefs that left the slot only to take in the target, and so go first.
    pub refreshed: Vec<BriefId>,
    /// What agents have cost in the budget day.
    pub spent_today: f64,
    pub next_wake: NextWake,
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
        let queued = |(id, text): &(BriefId, String)| BriefEvent {
            kind: "queued",
            id: id.clone(),
            text: text.clone(),
        };
        Self {
            items: world.intake.items.clone(),
            slot: world.slot.clone(),
            setbacks: world.setbacks.clone(),
            events: world.intake.news.iter().map(queued).collect(),
            starts: Vec::new(),
            unwanted: Vec::new(),
            landed_branches: Vec::new(),
            refreshed: Vec::new(),
            spent_today: world.spent_today,
            next_wake: NextWake::Idle,
        }
    }

    pub fn position(&self, id: &BriefId) -> Option<usize> {
        self.items.iter().position(|item| item.id == *id)
    }

    pub fn slot_is_taken(&self) -> bool {
        self.slot.holder().is_some()
    }

    pub fn holds_slot(&self, id: &BriefId) -> bool {
        self.slot.holder() == Some(id)
    }

    /// Whether a build of the brief is running, or starts in this pass.
    pub fn is_building(&self, world: &World, id: &BriefId) -> bool {
        world.is_building(id) || self.starts.contains(id)
    }

    /// The queue as it stands after the decisions so far.
    pub fn queue_state(&self, world: &World) -> QueueState {
        let briefs = self.items.iter().map(|item| (&item.id, &item.brief));
        QueueState::new(briefs, &world.done, &self.slot, |id| self.is_building(world, id))
    }

    pub fn add_event(&mut self, kind: &'static str, at: usize, text: impl AsRef<str>) {
        self.events.push(BriefEvent {
            kind,
            id: self.items[at].id.clone(),
            text: one_line(text.as_ref(), 600),
        });
    }

    /// Adds a halt, unless watch has one of the same kind: the words before the colon.
    pub fn halt(&mut self, cause: String) {
        let kind = cause.split(':').next().unwrap_or_default();
        if !self.slot.halts.iter().any(|halt| halt.role == "watch" && halt.cause.starts_with(kind))
        {
            self.slot.halts.push(Halt { role: "watch".into(), cause: one_line(&cause, 600) });
        }
    }

    /// Makes a brief WAITING, BLOCKED or DONE, as the reason says.
    pub fn end(&mut self, at: usize, reason: Reason, sentence: &str, now: DateTime<Utc>) {
        let brief = &mut self.items[at].brief;
        brief.end(reason, sentence, now);
        let kind = match brief.status {
            Status::Done(_) => "done",
            Status::Waiting(_) => "waiting",
            _ => "blocked",
        };
        let text = format!("is {}", brief.status);
        self.add_event(kind, at, text);
    }

    /// Has an agent work on a brief again, with no attempt spent. `why` is for the log.
    pub fn send_back(&mut self, at: usize, why: &str, feedback: &str) {
        self.add_event("again", at, format!("goes round again: {why}"));
        self.items[at].brief.send_back(feedback);
    }

    /// Has a brief built again although nothing failed. `why` is for the log.
    pub fn rebuild(&mut self, at: usize, why: &str, rebuild: Rebuild) {
        self.add_event("again", at, format!("goes round again: {why}"));
        self.items[at].brief.request_rebuild(rebuild);
    }

    /// Spends an attempt, and sets the delay before the next. After the last attempt the brief is
    /// blocked, and too many such briefs in a row cause a halt.
    pub fn fail(&mut self, world: &World, at: usize, cause: &str, details: &str) {
        let retry = &world.config.retry;
        let id = self.items[at].id.clone();
        let brief = &mut self.items[at].brief;
        brief.fail_attempt(cause, details);
        let attempts = brief.ledger.attempts;
        if attempts < retry.attempts {
            brief.ledger.retry_at = Some(world.now + backoff(retry.delay, attempts));
            let text = format!("failed attempt {attempts} of {}: {cause}", retry.attempts);
            return self.add_event("failed", at, text);
        }
        self.exhaust(world, at, cause);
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

    /// Blocks a brief that has no attempt left.
    pub fn exhaust(&mut self, world: &World, at: usize, cause: &str) {
        let attempts = self.items[at].brief.ledger.attempts;
        let plural = if attempts == 1 { "" } else { "s" };
        let sentence = format!("{attempts} attempt{plural} failed: {cause}");
        self.end(at, Reason::Exhausted, &sentence, world.now);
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
        item.brief.ledger.branch = free.next();
        item.brief.ledger.pr = None;
    }
}
