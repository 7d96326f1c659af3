//! What a pass has decided: the paperwork as it should be, and what to do once that is committed.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use relay_build::TargetHealth;
use relay_git::Oid;
use relay_intake::Item;
use relay_protocol::{
    Brief, BriefId, Halt, HaltKind, QueueState, Reason, Rebuild, Slot, Status, one_line,
};
use relay_role::NextWake;

use crate::setbacks::Setbacks;
use crate::world::World;

const ROLE: &str = "watch";

/// The decisions of one pass. A method that takes a `BriefId` expects that brief to be in `items`.
#[derive(Clone, Debug)]
pub(crate) struct PassPlan {
    /// The queue, in order. Those that are DONE are filed when this is committed.
    pub items: Vec<Item>,
    /// Where each brief is in `items`. No brief is added, removed or moved during a pass.
    positions: HashMap<BriefId, usize>,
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
        let items = &world.intake.items;
        Self {
            items: items.clone(),
            positions: items.iter().map(|item| item.id.clone()).zip(0..).collect(),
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

    /// The names of all briefs, in the order of the queue.
    pub fn ids(&self) -> Vec<BriefId> {
        self.items.iter().map(|item| item.id.clone()).collect()
    }

    /// The brief with this name, if it is in the queue.
    pub fn find(&self, id: &BriefId) -> Option<&Item> {
        self.positions.get(id).map(|&position| &self.items[position])
    }

    pub fn item(&self, id: &BriefId) -> &Item {
        &self.items[self.positions[id]]
    }

    pub fn brief(&self, id: &BriefId) -> &Brief {
        &self.item(id).brief
    }

    pub fn brief_mut(&mut self, id: &BriefId) -> &mut Brief {
        &mut self.items[self.positions[id]].brief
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

    pub fn add_event(&mut self, kind: &'static str, id: &BriefId, text: impl AsRef<str>) {
        self.events.push(BriefEvent { kind, id: id.clone(), text: one_line(text.as_ref(), 600) });
    }

    /// Adds a halt, unless watch already has one of this kind.
    pub fn halt(&mut self, kind: HaltKind, details: &str) {
        if self.slot.halts.iter().any(|halt| halt.is(ROLE, kind)) {
            return;
        }
        let mut halt = Halt::new(ROLE, kind, details);
        halt.cause = one_line(&halt.cause, 600);
        self.slot.halts.push(halt);
    }

    /// Removes watch's own halt of this kind.
    pub fn lift_halt(&mut self, kind: HaltKind) {
        self.slot.halts.retain(|halt| !halt.is(ROLE, kind));
    }

    /// Makes a brief WAITING, BLOCKED or DONE, as the reason says.
    pub fn end(&mut self, id: &BriefId, reason: Reason, sentence: &str, now: DateTime<Utc>) {
        let brief = self.brief_mut(id);
        brief.end(reason, sentence, now);
        let kind = match brief.status {
            Status::Done(_) => "done",
            Status::Waiting(_) => "waiting",
            _ => "blocked",
        };
        let text = format!("is {}", brief.status);
        self.add_event(kind, id, text);
    }

    /// Has an agent work on a brief again, with no attempt spent. `why` is for the log.
    pub fn send_back(&mut self, id: &BriefId, why: &str, feedback: &str) {
        self.add_event("again", id, format!("goes round again: {why}"));
        self.brief_mut(id).send_back(feedback);
    }

    /// Has a brief built again although nothing failed. `why` is for the log.
    pub fn rebuild(&mut self, id: &BriefId, why: &str, rebuild: Rebuild) {
        self.add_event("again", id, format!("goes round again: {why}"));
        self.brief_mut(id).request_rebuild(rebuild);
    }

    /// Spends an attempt, and sets the delay before the next. After the last attempt the brief is
    /// blocked, and too many such briefs in a row cause a halt.
    pub fn fail(&mut self, world: &World, id: &BriefId, cause: &str, details: &str) {
        let retry = &world.config.retry;

        let brief = self.brief_mut(id);
        brief.fail_attempt(cause, details);
        let attempts = brief.ledger.attempts;
        if attempts < retry.attempts {
            brief.ledger.retry_at = Some(world.now + retry.delay_after(attempts));
            let text = format!("failed attempt {attempts} of {}: {cause}", retry.attempts);
            return self.add_event("failed", id, text);
        }
        self.exhaust(world, id, cause);
        // A red target explains the failure, and has a halt of its own.
        if matches!(world.target_health, TargetHealth::Red(_)) {
            return;
        }
        self.slot.exhausted += 1;
        if retry.halt_after.is_some_and(|halt_after| self.slot.exhausted >= halt_after) {
            let count = self.slot.exhausted;
            let details = format!("{count} in a row ran out of attempts; see `relay logs {id}`");
            self.halt(HaltKind::BriefsKeepFailing, &details);
        }
    }

    /// Blocks a brief that has no attempt left.
    pub fn exhaust(&mut self, world: &World, id: &BriefId, cause: &str) {
        let attempts = self.brief(id).ledger.attempts;
        let plural = if attempts == 1 { "" } else { "s" };
        let sentence = format!("{attempts} attempt{plural} failed: {cause}");
        self.end(id, Reason::Exhausted, &sentence, world.now);
    }

    /// Gives a brief a branch that is new: neither on the remote nor one that it had before.
    pub fn new_branch(&mut self, world: &World, id: &BriefId) {
        let brief = self.brief_mut(id);
        let title = relay_protocol::slug(&brief.title);
        let name = format!("{}{}-{title}", world.config.branch_prefix, id.key())
            .trim_end_matches('-')
            .to_owned();
        let old = brief.ledger.branch.as_deref();
        let round = |old: &str| old.strip_prefix(&name)?.strip_prefix('-')?.parse::<u32>().ok();
        let first = old.map_or(1, |old| round(old).unwrap_or(1).saturating_add(1));
        let names = (first..)
            .map(|round| if round == 1 { name.clone() } else { format!("{name}-{round}") });
        let reserved = [Some(&world.config.integration_branch), world.config.paperwork.as_ref()];
        let mut free = names
            .filter(|name| !world.branches.contains_key(name) && !reserved.contains(&Some(name)));
        brief.ledger.branch = free.next();
        brief.ledger.pr = None;
    }
}
