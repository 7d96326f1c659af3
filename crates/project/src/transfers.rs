//! Fetches and pushes, which respect the switches and pass on those that were pushed.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::{BranchMove, Cancel, JointPush, Project, Push, Switch};

impl Project {
    /// Fetches, and lets running builds see any switch that was pushed.
    pub fn fetch(&self, cancel: Cancel) -> Result<()> {
        self.fetch_unless(Duration::ZERO, cancel)
    }

    /// Like [`Self::fetch`], unless the last fetch is more recent than `fresh`.
    pub fn fetch_unless(&self, fresh: Duration, cancel: Cancel) -> Result<()> {
        if self.clone.fetch_unless(fresh, cancel)? { self.mirror_switches() } else { Ok(()) }
    }

    /// Pushes as a compare-and-swap, unless `.stop` forbids it.
    pub fn push(
        &self,
        commit: &str,
        branch: &str,
        expected: Option<&str>,
        cancel: Cancel,
    ) -> Result<Push> {
        self.ensure_may_push()?;
        let push = self.clone.push(commit, branch, expected, cancel)?;
        self.mirror_switches()?;
        Ok(push)
    }

    /// Makes all the moves in one push or none of them, unless `.stop` forbids it.
    pub fn push_together(&self, moves: &[BranchMove], cancel: Cancel) -> Result<JointPush> {
        self.ensure_may_push()?;
        let push = self.clone.push_together(moves, cancel)?;
        self.mirror_switches()?;
        Ok(push)
    }

    fn ensure_may_push(&self) -> Result<()> {
        let stopped = self.switch() == Some(Switch::Stop) && !self.despite_stop;
        ensure!(!stopped, "nothing is pushed while .stop is set; `relay resume` lifts it");
        Ok(())
    }
}
