//! Relay's own bare clone, and its fetches and pushes. Its copy of the remote's branches moves only
//! by a fetch, or by a push that took effect.
//!
//! It never forces a push, and changes the owner's files only by a fast-forward. Start reading at
//! [`Repository`], then `push.rs`.

mod address;
mod checkout;
mod large_files;
mod locks;
mod push;
mod remote;
mod repair;
mod rewrites;
mod together;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use relay_git::{Git, Limit, Oid, Signer};
use relay_process::Lock;

pub use crate::push::Push;
pub use crate::remote::Remote;
pub use crate::rewrites::{Rewrite, RewriteStage};
pub use crate::together::{BranchMove, JointPush};

/// Where the clone keeps the remote's branches.
pub const BRANCHES: &str = "refs/remotes/origin/";

/// The first fetch brings the whole history.
const FIRST_FETCH: Duration = Duration::from_mins(30);
const TRANSFER: Duration = Duration::from_mins(5);

/// Relay calls this many times a second while it waits for the remote. Returning true ends the
/// wait.
pub type Cancel<'a> = &'a dyn Fn() -> bool;

/// A handle on the clone. Any number of threads and processes may hold one.
#[derive(Clone, Debug)]
pub struct Repository {
    git: Git,
    remote: Remote,
    checkout: Git,
    signer: Signer,
    /// The branches that are checked for force pushes.
    watched: Vec<String>,
}

impl Repository {
    /// Writes nothing to disk. The first fetch creates the clone.
    pub fn new(dir: &Path, checkout: &Git, remote: Remote) -> Result<Self> {
        let settings = remote::Setting::all(checkout)?;
        let signer = Signer::new(
            checkout.dir(),
            settings.iter().map(|it| (it.key.as_str(), it.value.as_str())),
        );
        let git = remote::with_owners_settings(Git::own(dir), &remote, &settings);
        Ok(Self { git, remote, checkout: checkout.clone(), signer, watched: Vec::new() })
    }

    /// How the checkout signs its commits.
    pub fn signer(&self) -> &Signer {
        &self.signer
    }

    pub fn git(&self) -> &Git {
        &self.git
    }

    pub fn remote(&self) -> &Remote {
        &self.remote
    }

    /// How long ago the remote last answered a fetch; `None` if it never has.
    pub fn age(&self) -> Option<Duration> {
        Some(
            fs::metadata(self.fetch_time_file())
                .ok()?
                .modified()
                .ok()?
                .elapsed()
                .unwrap_or(Duration::MAX),
        )
    }

    /// Where a branch was at the last fetch or push. `None` means that the remote did not have it.
    pub fn tip(&self, branch: &str) -> Result<Option<Oid>> {
        self.ensure_fetched()?;
        self.git.commit_id(&format!("{BRANCHES}{branch}"))
    }

    /// Every branch of the remote, as last seen.
    pub fn branches(&self) -> Result<BTreeMap<String, Oid>> {
        self.ensure_fetched()?;
        self.git.refs(BRANCHES)
    }

    /// Brings every branch up to date.
    pub fn fetch(&self, cancel: Cancel) -> Result<()> {
        self.fetch_unless(Duration::ZERO, cancel).map(drop)
    }

    /// Like [`Self::fetch`], unless the last fetch is more recent than `fresh`. Returns whether it
    /// fetched.
    pub fn fetch_unless(&self, fresh: Duration, cancel: Cancel) -> Result<bool> {
        let is_due = || self.age().is_none_or(|age| age >= fresh);
        if !is_due() {
            return Ok(false);
        }
        let _lock = self.lock(cancel)?;
        // All roles poll at the same time, so another may have fetched while this one waited.
        if !is_due() {
            return Ok(false);
        }
        self.fetch_locked(cancel)?;
        Ok(true)
    }

    /// Packs loose objects once there are many. Nothing is pruned: worktrees borrow objects from
    /// the clone.
    pub fn pack(&self, cancel: Cancel) -> Result<()> {
        let args = [
            "-c",
            "gc.auto=6700",
            "-c",
            "gc.autoDetach=false",
            "gc",
            "--auto",
            "--quiet",
            "--prune=never",
        ];
        self.git.within(&args, Limit { timeout: FIRST_FETCH, cancel }).map(drop)
    }

    /// Fails before the first fetch, so that an empty clone is not mistaken for a remote with no
    /// branches.
    fn ensure_fetched(&self) -> Result<()> {
        ensure!(
            self.age().is_some(),
            "{} has not been reached yet; check the network and `git fetch`",
            self.remote
        );
        Ok(())
    }

    fn fetch_locked(&self, cancel: Cancel) -> Result<()> {
        if !self.looks_damaged() {
            match self.fetch_branches(cancel) {
                Err(error) if !cancel() && self.is_to_blame_for(&error) => {}
                fetched => return fetched,
            }
        }
        let repair = self.begin_repair()?;
        // Without this flag, the remote would leave out what the clone's refs claim to have.
        self.run_fetch(&["--refetch"], cancel)?;
        self.finish_repair(&repair)?;
        self.finish_fetch()
    }

    fn fetch_branches(&self, cancel: Cancel) -> Result<()> {
        self.create()?;
        self.look_for_rewrites()?;
        self.run_fetch(&[], cancel)?;
        self.finish_fetch()
    }

    fn run_fetch(&self, flags: &[&str], cancel: Cancel) -> Result<()> {
        let timeout = if self.age().is_some() { TRANSFER } else { FIRST_FETCH };
        let refspec = format!("+refs/heads/*:{BRANCHES}*");
        let options = [
            "fetch",
            "--quiet",
            "--prune",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
        ];
        // A remote that is the owner's own repository may be shallow.
        let args =
            [&options[..], flags, &["--update-shallow", "--", &self.remote.url, &refspec]].concat();
        let unreachable = || {
            format!(
                "cannot fetch from {}; check that `git fetch` works with no prompt",
                self.remote
            )
        };
        let output = self.git.within(&args, Limit { timeout, cancel }).with_context(unreachable)?;
        ensure!(output.ok(), "{}: {}", unreachable(), output.complaint());
        Ok(())
    }

    fn finish_fetch(&self) -> Result<()> {
        self.look_for_rewrites()?;
        fs::write(self.fetch_time_file(), "\n")
            .context("cannot write to Relay's clone; check that the disk has room")
    }

    /// Sees that the clone is there and has this commit of the checkout's, without asking the remote.
    pub fn take_from_checkout(&self, commit: &str) -> Result<()> {
        self.create()?;
        if self.git.commit_id(commit)?.is_none() {
            self.borrow(commit)?;
        }
        Ok(())
    }

    fn create(&self) -> Result<()> {
        let dir = self.git.dir();
        if !["HEAD", "config", "objects", "refs"].iter().all(|name| dir.join(name).exists()) {
            fs::create_dir_all(dir)
                .with_context(|| format!("cannot make {}; check RELAY_HOME", dir.display()))?;
            let format = self.checkout.run(&["rev-parse", "--show-object-format"])?;
            let format = format!("--object-format={format}");
            self.git.run(&["init", "--quiet", "--bare", "--template=", &format])?;
        }
        self.git.enable_lfs()
    }

    /// Whether a fetch or a push is under way, in any process.
    pub fn is_transferring(&self) -> bool {
        Lock::is_held(self.lock_file())
    }

    fn lock_file(&self) -> PathBuf {
        self.git.dir().with_extension("lock")
    }

    /// Waits for the clone's lock. Parallel fetches would fail on each other's ref locks, and a
    /// slow one could move a ref back.
    fn lock(&self, cancel: Cancel) -> Result<Lock> {
        let started = Instant::now();
        loop {
            if let Some(lock) = Lock::try_take(self.lock_file())? {
                locks::clear_stale(self.git.dir());
                return Ok(lock);
            }
            if cancel() {
                bail!("stopped while waiting for Relay's clone");
            }
            std::thread::sleep(
                (started.elapsed() / 10).clamp(Duration::from_millis(1), Duration::from_millis(25)),
            );
        }
    }

    fn fetch_time_file(&self) -> PathBuf {
        self.git.dir().join("fetched")
    }
}
