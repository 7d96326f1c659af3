//! Which phase each brief is in, and whether it may start.

use std::collections::HashSet;

use chrono::{DateTime, Utc};

use super::Reason;
use crate::{Brief, BriefId, Slot, Status, owns_overlap};

/// Where a brief stands. A reason is `None` where a person wrote the status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Draft,
    /// It is OPEN and needs a build.
    Queued,
    Building,
    /// Its build passed, and it waits for the slot.
    Passed,
    /// It holds the slot, and has not been merged.
    InReview,
    /// It holds the slot, and has been merged.
    Watching,
    Waiting(Option<Reason>),
    Blocked(Option<Reason>),
    Done(Option<Reason>),
}

/// Why a brief may not start now. Where several apply, the first in this list is given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wait {
    /// It is in this phase, which needs no build.
    NotQueued(Phase),
    /// These briefs of its `Blocked-by` are not done.
    Blockers(Vec<BriefId>),
    /// This brief is under way, and owns some of the same files or works on the same branch.
    Overlaps(BriefId),
    /// The day's budget is spent.
    OutOfMoney,
    /// Its next attempt is due at this time.
    Retry(DateTime<Utc>),
    /// As many builds are running as `parallel` allows.
    NoRoom,
}

/// What limits a start, apart from the other briefs.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub now: DateTime<Utc>,
    /// The earliest time for this brief's next build.
    pub retry_at: Option<DateTime<Utc>>,
    pub is_out_of_money: bool,
    /// How many more builds may run.
    pub room: usize,
}

/// The queue at one moment: what is done, what is being built, and which files are taken.
#[derive(Clone, Debug)]
pub struct QueueState {
    done: HashSet<BriefId>,
    building: HashSet<BriefId>,
    /// The brief that holds the slot, and its phase there.
    in_slot: Option<(BriefId, Phase)>,
    claims: Vec<Claim>,
}

/// The files and the branch of a brief that is under way.
#[derive(Clone, Debug)]
struct Claim {
    id: BriefId,
    owns: Vec<String>,
    branch: Option<String>,
    is_between_attempts: bool,
}

impl QueueState {
    /// `briefs` is the queue, and `filed` are the finished briefs that it names as blockers.
    pub fn new<'a>(
        briefs: impl Iterator<Item = (&'a BriefId, &'a Brief)> + Clone,
        filed: &[BriefId],
        slot: &Slot,
        is_building: impl Fn(&BriefId) -> bool,
    ) -> Self {
        let phase_in_slot = if slot.merged.is_some() { Phase::Watching } else { Phase::InReview };
        let mut state = Self {
            done: filed.iter().cloned().collect(),
            building: HashSet::new(),
            in_slot: slot.holder().map(|id| (id.clone(), phase_in_slot)),
            claims: Vec::new(),
        };
        for (id, brief) in briefs.clone() {
            if matches!(brief.status, Status::Done(_)) {
                state.done.insert(id.clone());
            } else {
                state.done.remove(id);
            }
            if is_building(id) {
                state.building.insert(id.clone());
            }
        }
        // The canary may still revert the change in the slot, whatever its status says.
        if let Some(holder) = slot.holder() {
            state.done.remove(holder);
        }
        state.claims = briefs.filter_map(|(id, brief)| state.claim(id, brief)).collect();
        state
    }

    /// The brief's phase. Holding the slot or having a running build overrides the status, which a
    /// person may change at any time.
    pub fn phase(&self, id: &BriefId, brief: &Brief) -> Phase {
        if let Some((_, phase)) = self.in_slot.as_ref().filter(|(holder, _)| holder == id) {
            return *phase;
        }
        if self.building.contains(id) {
            return Phase::Building;
        }
        match brief.status {
            Status::Draft => Phase::Draft,
            Status::Open if brief.ledger.verified.is_some() => Phase::Passed,
            Status::Open => Phase::Queued,
            Status::Waiting(_) => Phase::Waiting(brief.reason()),
            Status::Blocked(_) => Phase::Blocked(brief.reason()),
            Status::Done(_) => Phase::Done(brief.reason()),
        }
    }

    /// The briefs of its `Blocked-by` that are not done.
    pub fn blockers(&self, brief: &Brief) -> Vec<BriefId> {
        brief.blocked_by.iter().filter(|id| !self.done.contains(id)).cloned().collect()
    }

    /// Whether a build of this brief may start now. What stops every brief alike, such as a halt
    /// or a usage limit, is for the caller to check.
    pub fn may_start(&self, id: &BriefId, brief: &Brief, limits: Limits) -> Result<(), Wait> {
        let phase = self.phase(id, brief);
        if phase != Phase::Queued {
            return Err(Wait::NotQueued(phase));
        }
        let blockers = self.blockers(brief);
        if !blockers.is_empty() {
            return Err(Wait::Blockers(blockers));
        }
        if let Some(claim) = self.claims.iter().find(|claim| claim.keeps_out(id, brief)) {
            return Err(Wait::Overlaps(claim.id.clone()));
        }
        if limits.is_out_of_money && brief.needs_agent() {
            return Err(Wait::OutOfMoney);
        }
        if let Some(time) = limits.retry_at.filter(|time| *time > limits.now) {
            return Err(Wait::Retry(time));
        }
        if limits.room == 0 && brief.needs_agent() {
            return Err(Wait::NoRoom);
        }
        Ok(())
    }

    /// Notes that a build of the brief starts. Later briefs that own the same files must then wait.
    pub fn start(&mut self, id: &BriefId, brief: &Brief) {
        self.building.insert(id.clone());
        self.release(id);
        self.claims.extend(self.claim(id, brief));
    }

    /// Notes that the brief has ended, which frees its files.
    pub fn release(&mut self, id: &BriefId) {
        self.claims.retain(|claim| claim.id != *id);
    }

    /// A brief that waits for a person or for a blocker claims nothing: that wait may be long.
    fn claim(&self, id: &BriefId, brief: &Brief) -> Option<Claim> {
        let is_unblocked = || self.blockers(brief).is_empty();
        let is_between_attempts = match self.phase(id, brief) {
            Phase::Building | Phase::InReview | Phase::Watching => false,
            Phase::Passed if is_unblocked() => false,
            Phase::Queued if brief.ledger.branch.is_some() && is_unblocked() => true,
            _ => return None,
        };
        Some(Claim {
            id: id.clone(),
            owns: brief.owns.clone(),
            branch: brief.ledger.branch.clone(),
            is_between_attempts,
        })
    }
}

impl Claim {
    fn keeps_out(&self, id: &BriefId, brief: &Brief) -> bool {
        // Two briefs that are both between attempts must not wait for each other.
        let has_begun = brief.ledger.branch.is_some();
        if self.id == *id || self.is_between_attempts && has_begun {
            return false;
        }
        let shares_branch = brief.target_pr.is_some() && brief.ledger.branch == self.branch;
        shares_branch || owns_overlap(&brief.owns, &self.owns)
    }
}
