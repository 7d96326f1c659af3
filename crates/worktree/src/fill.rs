//! Makes a folder hold exactly the files of a commit, and the caches that may stay.
//!
//! A worktree that is used again is mostly as Relay's index has it. One pass over its files shows
//! that, and then only what differs between the two commits is touched. In any doubt, every file is
//! checked against the commit.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::Result;
use relay_git::{Comparison, IndexFile};
use relay_snapshot::disk;
use relay_snapshot::files::{self, GITLINK, Index, Item};

use crate::worktree::join;
use crate::{Worktree, sweep};

/// A folder that holds its commit.
struct Filled {
    index: Index,
    /// The folders that were kept since they may be caches.
    spared: Vec<String>,
}

impl Worktree {
    /// What the folder `at` holds besides the files of Relay's index, if those are all unchanged.
    /// `like` is any id of the repository.
    pub(crate) fn compare_with_index(&self, at: &str, like: &str) -> Option<Comparison> {
        IndexFile::read(&self.kept_index(at), like)?.compare(&self.root(at))
    }

    /// Fills the folder `at`, but for its submodules, which it returns. `known` is a comparison
    /// that still holds, if there is one.
    pub(crate) fn fill(
        &self,
        at: &str,
        commit: &str,
        known: Option<Comparison>,
    ) -> Result<Vec<Item>> {
        let root = self.root(at);
        let inside =
            |path: &String| Some(Path::new(path).strip_prefix(at).ok()?.to_str()?.to_owned());
        let caches = self.state.caches.iter().filter_map(inside).collect();
        let comparison = known.or_else(|| self.compare_with_index(at, commit));
        // Whatever fails in the short way is met again in the thorough one.
        let updated =
            comparison.and_then(|it| self.update(at, commit, &it, &caches).ok().flatten());
        let Filled { index, spared } = match updated {
            Some(filled) => filled,
            None => self.reset(at, commit, &caches)?,
        };
        let ignored = index.folders_with_ignored_content(&spared)?;
        for folder in spared {
            if !ignored.contains(&folder) || self.is_copied(join(at, &folder).as_bytes()) {
                disk::remove(&root.join(folder))?;
            }
        }
        index.keep(&self.kept_index(at))?;
        match IndexFile::read(&self.kept_index(at), commit) {
            Some(index) => {
                Ok(index.submodules().map(|(path, id)| Item::new(GITLINK, &id, path)).collect())
            }
            None => files::list_commit(&self.clone, commit),
        }
    }

    /// Removes what is untracked, and writes only the files that the commit has otherwise than the
    /// index. `None` if it is not plain whether a cache may stay.
    fn update(
        &self,
        at: &str,
        commit: &str,
        comparison: &Comparison,
        caches: &BTreeSet<String>,
    ) -> Result<Option<Filled>> {
        let root = self.root(at);
        let mut spared = Vec::new();
        for path in &comparison.untracked {
            let place = files::below(&root, path);
            let text = String::from_utf8_lossy(path).into_owned();
            let is_cache = sweep::is_cache(&text) || caches.contains(&text);
            if !disk::is_folder(&place) || !is_cache && !sweep::holds_cache(&text, caches) {
                disk::remove(&place)?;
            } else if is_cache && self.has_room_for(commit, &text)? {
                disk::grant(&place, 0o700)?;
                spared.push(text);
            } else {
                return Ok(None);
            }
        }
        let index = self.index(at)?;
        // Unlike `--reset`, `-m` looks only at the files that it changes.
        index.git.run(&["read-tree", "-m", "-u", commit])?;
        Ok(Some(Filled { index, spared }))
    }

    /// Whether the commit has the folder that `path` is in, and nothing at `path` itself.
    fn has_room_for(&self, commit: &str, path: &str) -> Result<bool> {
        let has_parent = match path.rsplit_once('/') {
            Some((parent, _)) => {
                self.clone.entries(commit, &[parent])?.iter().any(|it| it.is_tree())
            }
            None => true,
        };
        Ok(has_parent && self.clone.entries(commit, &[path])?.is_empty())
    }

    /// Checks every file against the commit.
    fn reset(&self, at: &str, commit: &str, caches: &BTreeSet<String>) -> Result<Filled> {
        let wanted = files::list_commit_with_folders(&self.clone, commit)?;
        let (spared, changed) = sweep::sweep(&self.root(at), &wanted, caches)?;
        let read_tree = || {
            let index = self.index(at)?;
            // Without this, a file that was only touched would be written again.
            if fs::metadata(self.kept_index(at))
                .is_ok_and(|kept| (kept.mtime(), kept.mtime_nsec()) <= changed)
            {
                index
                    .git
                    .attempt(&["update-index", "-q", "--ignore-submodules", "--refresh"], &[])?;
            }
            index.git.run(&["read-tree", "--reset", "-u", commit]).map(|_| index)
        };
        // If the kept index is damaged, the second try starts without it.
        let index = read_tree()
            .or_else(|_| disk::remove(&self.kept_index(at)).and_then(|()| read_tree()))?;
        Ok(Filled { index, spared })
    }
}
