//! A held worktree, its claim, and what Relay remembers about it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use relay_git::{Comparison, Git, Oid};
use relay_process::Lock;
use relay_snapshot::files::{self, Index};
use relay_snapshot::glance::View;
use relay_snapshot::{disk, objects};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(crate) const CLAIM: &str = "claim.json";
pub(crate) const WORK: &str = "work";
pub(crate) const STATE: &str = "state.json";
/// This file is written when a worktree is released. Only its modification time is used.
const RELEASED: &str = "released";

/// For how long a worktree that nobody has touched since its release is taken to stay so.
const COMPARISON_HOLDS_FOR: Duration = Duration::from_millis(250);

/// Where a worktree's files are to be saved.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    /// A full ref in the clone.
    pub reference: String,
    /// The message of the saving commit.
    pub message: String,
}

/// A worktree that this process holds. Dropping it frees the lock and keeps the claim.
#[derive(Debug)]
pub struct Worktree {
    name: String,
    folder: PathBuf,
    pub(crate) path: PathBuf,
    pub(crate) clone: Git,
    pub(crate) state: WorktreeRecord,
    /// What [`Self::is_touched`] found, and when. A check-out just after it need not look again.
    last_comparison: Mutex<Option<(Instant, Comparison)>>,
    _lock: Lock,
}

/// What was put into the worktree, as opposed to what the agent did.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct WorktreeRecord {
    /// The commit checked out or made by a clean merge. None until a check-out has finished.
    pub base: Option<Oid>,
    /// A commit whose merge was left with conflicts.
    pub merging: Option<Oid>,
    /// The files before `setup`, if not those of `base`.
    pub start: Option<Oid>,
    /// The files after `setup`.
    pub set_up: Option<Oid>,
    /// The commit checked out in each submodule, at any depth.
    pub submodules: BTreeMap<String, Oid>,
    /// The files of each submodule after `setup`.
    pub submodules_set_up: BTreeMap<String, Oid>,
    pub copied: Vec<String>,
    /// Ignored folders that `setup` made.
    pub caches: BTreeSet<String>,
    /// Dependency folders that `setup` made, and the project does not ignore.
    pub unignored: Vec<String>,
    pub checkout: PathBuf,
    /// Kept off the disk, since it may hold a password.
    #[serde(skip)]
    pub remote_url: String,
    #[serde(skip)]
    pub timeout: Duration,
}

impl Worktree {
    pub(crate) fn open(name: String, folder: PathBuf, clone: &Git, lock: Lock) -> Result<Self> {
        fs::create_dir_all(&folder).with_context(|| disk::unwritable(&folder))?;
        // A git that outlived its parent may still be writing here; the next holder will finish the
        // job.
        let _ = disk::remove(&folder.join("tmp"));
        let state = read_json(&folder.join(STATE)).ok().flatten().unwrap_or_default();
        Ok(Self {
            name,
            path: folder.join(WORK),
            folder,
            clone: objects::careful(clone),
            state,
            last_comparison: Mutex::new(None),
            _lock: lock,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Unique in its pool.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The worktree's own repository, and never one above it.
    pub fn git(&self) -> Git {
        repository(&self.path)
    }

    /// Marks the files as work that must be saved before the worktree is used again, even after a
    /// crash.
    pub fn claim(&mut self, claim: &Claim) -> Result<()> {
        let name = &claim.reference;
        ensure!(
            relay_git::is_ref_name(name),
            "cannot save work at {name:?}, which is not the full name of a ref"
        );
        self.base()?;
        disk::replace(&self.folder.join(CLAIM), &serde_json::to_vec(claim)?)
    }

    /// Drops the claim without saving, and frees the worktree.
    pub fn release(self) -> Result<()> {
        self.drop_claim()?;
        // If this write fails, the worktree counts as touched, which is the safe answer.
        let _ = disk::write(&self.folder.join(RELEASED), b"\n");
        Ok(())
    }

    /// Whether it may hold something that was never saved: it has changed since its last holder
    /// released it.
    pub fn is_touched(&self) -> bool {
        let released = fs::metadata(self.folder.join(RELEASED)).and_then(|file| file.modified());
        let caches = self.state.caches.iter().chain(&self.state.unignored);
        if !self.path.exists() {
            return false;
        }
        let Ok(released) = released else { return true };
        let mut view = View::of_worktree(&self.path, caches);
        let comparison =
            self.state.base.as_ref().and_then(|base| self.compare_with_index("", base));
        if let Some(comparison) = &comparison {
            let untracked = comparison.untracked.iter().map(|path| files::below(&self.path, path));
            // A link cannot change without its folder, and must not be followed.
            let is_looked_at = |path: &PathBuf| !view.skipped.contains(path) && !path.is_symlink();
            view.roots = untracked.filter(is_looked_at).collect();
        }
        let is_touched = comparison.as_ref().is_some_and(|it| it.changed > released)
            || view.glance().is_none_or(|glance| glance.changed > released);
        *self.last_comparison.lock().unwrap_or_else(PoisonError::into_inner) =
            comparison.filter(|_| !is_touched).map(|comparison| (Instant::now(), comparison));
        is_touched
    }

    /// The comparison that [`Self::is_touched`] made, if that was a moment ago.
    pub(crate) fn take_fresh_comparison(&mut self) -> Option<Comparison> {
        let (made, comparison) = self.last_comparison.get_mut().ok()?.take()?;
        (made.elapsed() < COMPARISON_HOLDS_FOR).then_some(comparison)
    }

    /// Saves claimed work and drops the claim. Returns whether there was any.
    pub(crate) fn save_and_unclaim(&mut self) -> Result<bool> {
        if !self.is_claimed()? {
            return Ok(false);
        }
        // With the folder gone there is nothing to save, and an empty tree would hide the save
        // before.
        if disk::is_folder(&self.path)
            && let Err(error) = self.save()
        {
            if !self.has_damaged_records() {
                return Err(error);
            }
            self.quarantine()?;
            return Ok(false);
        }
        self.drop_claim().map(|()| true)
    }

    /// The file that says what was put into the worktree. [`crate::snapshot`] reads it.
    pub fn record(&self) -> PathBuf {
        self.folder.join(STATE)
    }

    /// Removes from `.git` what would lead git elsewhere: links, and the file that names another
    /// folder for its settings and hooks.
    pub fn cut_ways_out(&self) -> Result<()> {
        let mut folders = vec![self.path.join(".git")];
        disk::remove(&folders[0].join("commondir"))?;
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(&folder).with_context(|| disk::unwritable(&folder))? {
                let entry = entry?;
                match entry.file_type()? {
                    kind if kind.is_dir() => folders.push(entry.path()),
                    kind if kind.is_file() => {}
                    _ => disk::remove(&entry.path())?,
                }
            }
        }
        Ok(())
    }

    /// Whether the claim is unreadable, or the commit that the work started from is unknown or
    /// incomplete.
    fn has_damaged_records(&self) -> bool {
        let is_claim_damaged =
            disk::read(&self.folder.join(CLAIM)).is_ok() && self.read_claim().is_err();
        let is_whole =
            |base: &Oid| objects::reach(&self.clone, std::slice::from_ref(base), &[]).is_ok();
        is_claim_damaged || !self.state.base.as_ref().is_some_and(is_whole)
    }

    /// Moves the worktree and its records to the folder `damaged` beside the pool, and starts
    /// afresh in their place.
    fn quarantine(&mut self) -> Result<()> {
        let pool = self.folder.parent().unwrap_or(&self.folder);
        let trash = pool.with_file_name("damaged");
        let moved = fs::create_dir_all(&trash).and_then(|()| {
            let place = tempfile::Builder::new().prefix("worktree-").tempdir_in(&trash)?.keep();
            fs::rename(&self.folder, &place)?;
            fs::create_dir(&self.folder).map(|()| place)
        });
        let place = moved.with_context(|| disk::unwritable(&trash))?;
        tracing::warn!(
            "the records of a worktree are damaged; its unsaved files are kept in {}",
            place.display()
        );
        self.state = WorktreeRecord::default();
        Ok(())
    }

    pub(crate) fn is_claimed(&self) -> Result<bool> {
        Ok(disk::read(&self.folder.join(CLAIM))?.is_some())
    }

    pub(crate) fn read_claim(&self) -> Result<Claim> {
        read_json(&self.folder.join(CLAIM))?.context("the worktree has no claim")
    }

    pub(crate) fn base(&self) -> Result<Oid> {
        self.state
            .base
            .clone()
            .with_context(|| format!("nothing is checked out in {}", self.path.display()))
    }

    pub(crate) fn write_state(&self) -> Result<()> {
        disk::replace(&self.folder.join(STATE), &serde_json::to_vec(&self.state)?)
    }

    /// The folder of the submodule `at`; the empty path is the worktree itself.
    pub(crate) fn root(&self, at: &str) -> PathBuf {
        if at.is_empty() { self.path.clone() } else { self.path.join(at) }
    }

    /// Relay's index of the files in `at`. It writes objects straight into the clone.
    pub(crate) fn index(&self, at: &str) -> Result<Index> {
        Index::open(
            self.clone.dir(),
            &self.root(at),
            &self.folder.join("tmp"),
            Some(&self.kept_index(at)),
        )
    }

    pub(crate) fn kept_index(&self, at: &str) -> PathBuf {
        self.folder.join("indexes").join(at).join(".index")
    }

    /// Discards a check-out that never finished. Its git process may have outlived Relay and still
    /// be writing files. The folder is renamed first, so that those files cannot end up in the next
    /// check-out.
    pub(crate) fn discard_unfinished_checkout(&self) -> Result<()> {
        if disk::is_folder(&self.path) {
            let scratch = self.folder.join("tmp");
            let trash = fs::create_dir_all(&scratch).and_then(|()| tempfile::tempdir_in(&scratch));
            let moved = trash.and_then(|trash| {
                disk::grant(&self.path, 0o700)?;
                fs::rename(&self.path, trash.path().join(WORK))
            });
            moved.with_context(|| disk::unwritable(&self.folder))?;
        }
        Ok(())
    }

    fn drop_claim(&self) -> Result<()> {
        disk::remove(&self.folder.join(CLAIM))?;
        // A claim that came back after a power cut would save the next user's files as this work.
        Ok(fs::File::open(&self.folder)?.sync_all()?)
    }
}

/// The repository whose files are in `root`.
pub(crate) fn repository(root: &Path) -> Git {
    Git::split(&root.join(".git"), root)
}

/// The path `path` of the submodule `at`, from the top of the worktree.
pub(crate) fn join(at: &str, path: &str) -> String {
    if at.is_empty() { path.into() } else { format!("{at}/{path}") }
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let parsed = disk::read(path)?.map(|bytes| serde_json::from_slice(&bytes)).transpose();
    parsed.with_context(|| format!("{} is damaged", path.display()))
}
