//! Hands out worktrees, and saves those whose holder died.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use relay_git::Git;
use relay_process::Lock;
use relay_snapshot::disk;

use crate::worktree::{CLAIM, WORK, read_json};
use crate::{Claim, Worktree};

/// A folder of worktrees. Any number of processes may use it at once.
#[derive(Clone, Debug)]
pub struct Pool {
    dir: PathBuf,
    clone: Git,
}

/// What can be seen of a worktree without locking it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listed {
    pub name: String,
    pub path: PathBuf,
    pub in_use: bool,
    pub claim: Option<Claim>,
}

impl Pool {
    /// The pool in `dir`. The bare `clone` must never prune objects.
    pub fn new(dir: &Path, clone: &Git) -> Self {
        Self { dir: std::path::absolute(dir).unwrap_or_else(|_| dir.into()), clone: clone.clone() }
    }

    /// Locks a free worktree, or makes one. Claimed work in it is saved first; one that cannot be
    /// saved is passed over.
    pub fn take(&self) -> Result<Worktree> {
        let mut number = 0;
        loop {
            number += 1;
            let Some(mut worktree) = self.open(number)? else { continue };
            match worktree.save_and_unclaim() {
                Ok(_) => return Ok(worktree),
                Err(error) => tracing::warn!("{error:#}"),
            }
        }
    }

    /// Saves the claimed work of every worktree that nobody holds, and returns how many there were.
    pub fn rescue(&self) -> Result<usize> {
        let mut saved = 0;
        let mut failures = Vec::new();
        for number in
            self.numbers()?.into_iter().filter(|&number| self.folder(number).join(CLAIM).exists())
        {
            let save = || match self.open(number)? {
                Some(mut worktree) => worktree.save_and_unclaim(),
                None => Ok(false),
            };
            match save() {
                Ok(was_saved) => saved += usize::from(was_saved),
                Err(error) => failures.push(format!("{error:#}")),
            }
        }
        if failures.is_empty() { Ok(saved) } else { bail!("{}", failures.join("; ")) }
    }

    /// Every worktree, in order.
    pub fn list(&self) -> Vec<Listed> {
        let describe = |number: u32| Listed {
            name: number.to_string(),
            path: self.folder(number).join(WORK),
            in_use: Lock::is_held(self.folder(number).with_extension("lock")),
            claim: read_json(&self.folder(number).join(CLAIM)).ok().flatten(),
        };
        self.numbers().unwrap_or_default().into_iter().map(describe).collect()
    }

    /// Removes the free, unclaimed worktrees beyond the first `keep` of them, and returns how many
    /// went.
    pub fn trim(&self, keep: usize) -> Result<usize> {
        let spare =
            self.list().into_iter().filter(|listed| !listed.in_use && listed.claim.is_none());
        let mut removed = 0;
        for number in spare.skip(keep).filter_map(|listed| listed.name.parse().ok()) {
            // The lock file stays: removing it would let two processes each lock a file of that
            // name.
            if let Some(worktree) = self.open(number)?
                && !worktree.is_claimed()?
            {
                disk::remove(&self.folder(number))?;
                removed += 1;
            }
        }
        Ok(removed)
    }

    fn open(&self, number: u32) -> Result<Option<Worktree>> {
        let lock = Lock::try_take(self.folder(number).with_extension("lock"))?;
        lock.map(|lock| Worktree::open(number.to_string(), self.folder(number), &self.clone, lock))
            .transpose()
    }

    fn folder(&self, number: u32) -> PathBuf {
        self.dir.join(number.to_string())
    }

    fn numbers(&self) -> Result<Vec<u32>> {
        let entries = match fs::read_dir(&self.dir) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.with_context(|| format!("cannot read {}", self.dir.display()))?,
        };
        let mut numbers: Vec<u32> =
            entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect();
        numbers.sort_unstable();
        Ok(numbers)
    }
}
