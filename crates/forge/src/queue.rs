//! Following a pull request through a merge queue.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use crate::{Forge, Pull, PullState};

/// How a stay in the merge queue ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Queue {
    Merged(String),
    /// The queue, or a person, took it out.
    Dropped,
    /// Relay took it out, since its time was up, a person objected, or it was told to stop.
    Withdrawn,
}

impl Forge {
    /// Whether the pull request is in a merge queue now.
    pub fn is_queued(&self, pull: &Pull) -> Result<bool> {
        self.backend().merge_queue().map_or(Ok(false), |queue| queue.contains(self, pull))
    }

    /// Waits until a pull request has left the queue. `pause` waits before each further look, and
    /// says whether to go on.
    pub fn follow_queue(
        &self,
        pull: &Pull,
        limit: Duration,
        pause: &dyn Fn() -> bool,
    ) -> Result<Queue> {
        let started = Instant::now();
        let mut ended = Queue::Dropped;
        // The queue would merge over an objection, so Relay also withdraws when it cannot
        // read the objections.
        let is_unopposed =
            || self.objections(pull.number).is_ok_and(|objections| objections.is_empty());
        while let Some(queue) = self.backend().merge_queue()
            && queue.contains(self, pull)?
        {
            if ended == Queue::Withdrawn {
                bail!(
                    "#{} cannot be taken out of the merge queue; take it out by hand",
                    pull.number
                );
            } else if started.elapsed() > limit || !is_unopposed() || !pause() {
                queue.remove(self, pull)?;
                ended = Queue::Withdrawn;
            }
        }
        Ok(match self.known_pull(pull.number)?.state {
            PullState::Merged(commit) => Queue::Merged(commit),
            _ => ended,
        })
    }
}
