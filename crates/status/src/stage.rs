//! Where each brief stands, and who must move it on.

use chrono::{DateTime, Utc};
use relay_home::Liveness;
use relay_intake::Item;
use relay_protocol::{BriefId, Status, owns_overlap};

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
        let mut stages: Vec<_> =
            queue.items.iter().map(|item| (item, self.alone(queue, item))).collect();
        let under_way = |(item, stage): &&(&Item, Stage)| match stage {
            Stage::Ready | Stage::Dropped | Stage::Blockers(_) => false,
            Stage::Parked => {
                matches!(item.brief.status, Status::Waiting(_))
                    && item.brief.ledger.branch.is_some()
            }
            _ => true,
        };
        let mut ahead: Vec<&Item> =
            stages.iter().filter(under_way).map(|(item, _)| *item).collect();
        let mut room = self.parallel.saturating_sub(self.builds.len());
        for (item, stage) in stages.iter_mut().filter(|(_, stage)| *stage == Stage::Ready) {
            if let Some(other) =
                ahead.iter().find(|other| owns_overlap(&other.brief.owns, &item.brief.owns))
            {
                *stage = Stage::Overlaps(other.id.clone());
            } else if self.out_of_money {
                *stage = Stage::OutOfMoney;
            } else if room == 0 {
                *stage = Stage::Queued;
            } else {
                room -= 1;
                ahead.push(item);
            }
        }
        stages
    }

    /// The stage that follows from the brief itself, whatever the others do.
    fn alone(&self, queue: &Queue, item: &Item) -> Stage {
        let (id, brief) = (&item.id, &item.brief);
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
        let blockers: Vec<_> =
            brief.blocked_by.iter().filter(|id| !queue.done_ids.contains(id)).cloned().collect();
        match brief.ledger.retry_at {
            _ if brief.status != Status::Open => Stage::Parked,
            _ if queue.dropped.contains(id) => Stage::Dropped,
            _ if !blockers.is_empty() => Stage::Blockers(blockers),
            _ if brief.ledger.verified.is_some() => Stage::Passed,
            Some(time) if time > self.now => Stage::Retry(time),
            _ => Stage::Ready,
        }
    }
}
