//! Where each brief stands, and who must move it on.

use std::collections::HashSet;

use chrono::{DateTime, Utc};
use relay_home::Liveness;
use relay_intake::Item;
use relay_protocol::{BriefId, Limits, Phase, QueueState, Wait};

use crate::{Facts, Queue};

/// Where a brief of the queue stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Its status is not OPEN, so it is with a person or finished.
    Parked,
    /// Handed in, and not yet in the paperwork.
    Dropped,
    /// Nothing keeps it from starting.
    Ready,
    Blockers(Vec<BriefId>),
    Retry(DateTime<Utc>),
    /// Its `Owns` overlaps that of a brief that is under way.
    Overlaps(BriefId),
    /// The day's budget is spent.
    OutOfMoney,
    /// `parallel` briefs are ahead of it.
    Queued,
    /// Its build is ordered, and has given no sign of life yet.
    Starting,
    Building,
    Frozen,
    /// Its build is gone, and left no result.
    Died,
    /// Its build has ended, and watch has yet to record that.
    Built,
    /// It passed, and waits for the slot.
    Passed,
    /// It holds the slot, and it is this role's turn.
    Slot(&'static str),
}

impl Stage {
    /// The role that must act next, if nothing else is in the way.
    pub fn turn(&self, queue: &Queue) -> Option<&'static str> {
        match self {
            Self::Dropped | Self::Ready | Self::Starting | Self::Died | Self::Built => {
                Some("watch")
            }
            Self::Passed if queue.turn().is_none() => Some("watch"),
            Self::Slot(role) => Some(role),
            _ => None,
        }
    }
}

impl Facts {
    /// Each brief of the queue with its stage. Halts and the working window make no difference.
    pub fn stages(&self) -> Vec<(&Item, Stage)> {
        let Ok(queue) = &self.queue else { return Vec::new() };
        let briefs = queue.items.iter().map(|item| (&item.id, &item.brief));
        let mut state =
            QueueState::new(briefs, &queue.done_ids, &queue.slot, |id| self.build(id).is_some());
        let mut room = self.parallel.saturating_sub(self.builds.len());
        let dropped: HashSet<&BriefId> = queue.dropped.iter().collect();
        let mut stages = Vec::new();
        for item in &queue.items {
            let stage = self.stage(queue, &state, item, room, &dropped);
            // Watch will start this one first, and those after it must allow for that.
            if stage == Stage::Ready {
                state.start(&item.id, &item.brief);
                room = room.saturating_sub(1);
            }
            stages.push((item, stage));
        }
        stages
    }

    /// The lifecycle's answer, with what this machine knows of the brief's build.
    fn stage(
        &self,
        queue: &Queue,
        state: &QueueState,
        item: &Item,
        room: usize,
        dropped: &HashSet<&BriefId>,
    ) -> Stage {
        let Item { id, brief, .. } = item;
        if let Some((_, role)) = queue.turn().filter(|(holder, _)| *holder == id) {
            return Stage::Slot(role);
        }
        if let Some(build) = self.build(id) {
            return match build.liveness {
                _ if build.ended => Stage::Built,
                Liveness::NeverRan => Stage::Starting,
                Liveness::Running(_) => Stage::Building,
                Liveness::Frozen(_) => Stage::Frozen,
                Liveness::Dead(_) | Liveness::Left(_) => Stage::Died,
            };
        }
        let limits = Limits {
            now: self.now,
            retry_at: brief.ledger.retry_at,
            is_out_of_money: self.out_of_money,
            room,
        };
        match state.may_start(id, brief, limits) {
            Err(Wait::NotQueued(phase)) if phase != Phase::Passed => Stage::Parked,
            _ if dropped.contains(id) => Stage::Dropped,
            Err(Wait::NotQueued(_)) => match state.blockers(brief) {
                blockers if blockers.is_empty() => Stage::Passed,
                blockers => Stage::Blockers(blockers),
            },
            Err(Wait::Blockers(ids)) => Stage::Blockers(ids),
            Err(Wait::Overlaps(other)) => Stage::Overlaps(other),
            Err(Wait::OutOfMoney) => Stage::OutOfMoney,
            Err(Wait::Retry(time)) => Stage::Retry(time),
            Err(Wait::NoRoom) => Stage::Queued,
            Ok(()) => Stage::Ready,
        }
    }
}
