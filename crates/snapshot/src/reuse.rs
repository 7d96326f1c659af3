//! Reuses a repository's part of the last snapshot, if the repository has not changed.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use relay_git::Oid;
use serde::{Deserialize, Serialize};

use crate::glance::View;
use crate::take::Part;
use crate::{Snapshot, Store, disk, objects};

/// How a repository looked when it was saved as these trees.
#[derive(Serialize, Deserialize)]
struct Fingerprint {
    view: View,
    digest: String,
    trees: (Option<Oid>, Option<Oid>),
}

impl Store {
    /// The part `name` of a snapshot. `None` if the snapshot lacks that part or its history.
    pub(crate) fn part_of(&self, snapshot: Option<&Snapshot>, name: &str) -> Option<Part> {
        let tree = &snapshot?.tree;
        let folder = |folder: &str| self.git.entries(tree, &[&format!("{name}/{folder}")]).ok();
        let git = folder("git")?.pop()?.id;
        let files = folder("files")?.pop().map(|entry| entry.id);
        let commits = objects::ids_in(&self.git.file(&git, "commits").ok()??).into_iter().collect();
        Some(Part { git: Some(git), files, commits, gaps: Vec::new() })
    }

    /// Like [`Self::part_of`], but only if the repository in `root` has not changed since.
    pub(crate) fn unchanged(
        &self,
        snapshot: Option<&Snapshot>,
        name: &str,
        root: &Path,
    ) -> Option<Part> {
        let fingerprint: Fingerprint =
            serde_json::from_slice(&disk::read(&self.fingerprint_file(name)).ok()??).ok()?;
        let part = self.part_of(snapshot, name)?;
        let (git, files) = &fingerprint.trees;
        if part.git != *git || part.files != *files || fingerprint.view.roots.first()? != root {
            return None;
        }
        (fingerprint.view.glance()?.digest() == fingerprint.digest).then_some(part)
    }

    /// Stores the repository's fingerprint, unless it may have changed since the save `began`.
    pub(crate) fn remember(
        &self,
        name: &str,
        part: &Part,
        view: View,
        began: SystemTime,
    ) -> Result<()> {
        let Some(glance) = view.glance() else { return Ok(()) };
        if !glance.predates(began) || !part.gaps.is_empty() {
            return Ok(());
        }
        let fingerprint = Fingerprint {
            view,
            digest: glance.digest(),
            trees: (part.git.clone(), part.files.clone()),
        };
        // A path that is not UTF-8 cannot be noted, which only costs time.
        serde_json::to_vec(&fingerprint)
            .map_or(Ok(()), |bytes| disk::write(&self.fingerprint_file(name), &bytes))
    }

    fn fingerprint_file(&self, name: &str) -> PathBuf {
        self.dir.join("cache/seen").join(name)
    }
}
