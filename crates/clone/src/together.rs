//! Moves several branches in one push, all or none.
//!
//! A push costs a connection, whatever it holds. A branch that stays where it is can take part too:
//! the push then fails if that branch has moved, which spares a fetch before it.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use relay_git::{Limit, Oid};

use crate::push::PUSH;
use crate::{Cancel, Repository, TRANSFER};

/// One branch's part in a push. `None` means that there is no such branch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BranchMove {
    pub branch: String,
    pub from: Option<Oid>,
    pub to: Option<Oid>,
}

/// The result of a push of several branches. After an error it is unknown until the next fetch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JointPush {
    Landed,
    /// A branch had moved. The clone now has its new tip: read again and decide again.
    Raced,
    /// Nothing has moved. Push the branches one by one, which also tells why one is refused.
    Declined,
}

impl BranchMove {
    pub fn new(branch: &str, from: Option<&str>, to: Option<&str>) -> Self {
        Self { branch: branch.into(), from: from.map(Oid::from), to: to.map(Oid::from) }
    }

    /// Makes the push depend on the branch being still at `tip`.
    pub fn staying(branch: &str, tip: &str) -> Self {
        Self::new(branch, Some(tip), Some(tip))
    }

    fn is_a_change(&self) -> bool {
        self.from != self.to
    }
}

impl Repository {
    /// Whether [`Self::push_together`] is worth trying.
    pub fn can_push_together(&self) -> bool {
        !self.remote.is_checkout()
            && self.remote.push_url == self.remote.url
            && !self.no_atomic_push_file().exists()
    }

    /// Makes all the moves or none. Each branch is named once, and none loses a commit unless it is
    /// deleted. The clone's own refs follow in this order.
    pub fn push_together(&self, moves: &[BranchMove], cancel: Cancel) -> Result<JointPush> {
        if !self.can_push_together() || !self.prepare_moves(moves, cancel)? {
            return Ok(JointPush::Declined);
        }
        let _lock = self.lock(cancel)?;
        if self.has_any_moved(moves)? {
            return Ok(JointPush::Raced);
        }
        let leases = moves.iter().map(|it| crate::push::lease(&it.branch, it.from.as_deref()));
        let refspec = |it: &BranchMove| {
            format!("{}:refs/heads/{}", it.to.as_deref().unwrap_or_default(), it.branch)
        };
        let leases: Vec<String> = leases.collect();
        let refspecs: Vec<String> = moves.iter().map(refspec).collect();
        let mut args = PUSH.to_vec();
        args.push("--atomic");
        args.extend(leases.iter().map(String::as_str));
        args.extend(["--", &self.remote.push_url]);
        args.extend(refspecs.iter().map(String::as_str));
        let output = self.git.within(&args, Limit { timeout: TRANSFER, cancel })?;
        if output.ok() {
            for it in moves.iter().filter(|it| it.is_a_change()) {
                self.note_pushed(&it.branch, it.to.as_deref())?;
            }
            return Ok(JointPush::Landed);
        }
        if output.stderr.contains("does not support --atomic") {
            // Without the file, the next push finds that out again.
            let _ = fs::write(self.no_atomic_push_file(), "\n");
        }
        self.fetch_locked(cancel)?;
        self.joint_outcome(moves)
    }

    /// Uploads the large files. Returns false if that fails, or if a move would be a force push.
    fn prepare_moves(&self, moves: &[BranchMove], cancel: Cancel) -> Result<bool> {
        for it in moves.iter().filter(|it| it.is_a_change()) {
            let Some(commit) = &it.to else { continue };
            if !self.is_forward(it.from.as_deref(), commit)?
                || self.send_large_files(commit, cancel)?.is_some()
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn has_any_moved(&self, moves: &[BranchMove]) -> Result<bool> {
        for it in moves {
            if self.tip(&it.branch)? != it.from {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Reads the outcome from the branches, since a push may take effect and lose its answer.
    fn joint_outcome(&self, moves: &[BranchMove]) -> Result<JointPush> {
        let mut has_landed = true;
        for it in moves.iter().filter(|it| it.is_a_change()) {
            has_landed &= match (&it.to, self.tip(&it.branch)?) {
                (Some(commit), Some(tip)) => self.git.is_ancestor(commit, &tip)?,
                (wanted, found) => *wanted == found,
            };
        }
        Ok(match (has_landed, self.has_any_moved(moves)?) {
            (true, _) => JointPush::Landed,
            (false, true) => JointPush::Raced,
            (false, false) => JointPush::Declined,
        })
    }

    /// This file is there once the remote has said that it has no atomic pushes.
    fn no_atomic_push_file(&self) -> PathBuf {
        self.git.dir().join("no-atomic-push")
    }
}
