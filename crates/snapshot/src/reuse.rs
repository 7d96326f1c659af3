//! Takes a repository's part over from the last snapshot where it has not changed.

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
struct Seen {
    view: View,
    digest: String,
    trees: (Option<Oid>, Option<Oid>),
}

impl Store {
    /// The part `name` of a snapshot, if that has it with its history.
    pub(crate) fn part_of(&self, snapshot: Option<&Snapshot>, name: &str) -> Option<Part> {
        let tree = &snapshot?.tree;
        let folder = |folder: &str| self.git.entries(tree, &[&format!("{name}/{folder}")]).ok();
        let git = folder("git")?.pop()?.id;
        let files = folder("files")?.pop().map(|entry| entry.id);
        let commits = objects::ids_in(&self.git.file(&git, "commits").ok()??).into_iter().collect();
        Some(Part { git: Some(git), files, commits, gaps: Vec::new() })
    }

    /// The same, if the repository in `root` is still just as it was then.
    pub(crate) fn unchanged(
        &self,
        snapshot: Option<&Snapshot>,
        name: &str,
        root: &Path,
    ) -> Option<Part> {
        let seen: Seen = serde_json::from_slice(&disk::read(&self.seen(name)).ok()??).ok()?;
        let part = self
            .part_of(snapshot, name)
            .filter(|part| (&part.git, &part.files) == (&seen.trees.0, &seen.trees.1))?;
        (seen.view.roots.first()? == root && seen.view.glance()?.digest() == seen.digest)
            .then_some(part)
    }

    /// Notes how the repository looks, unless it may have changed since its saving `began`.
    pub(crate) fn remember(
        &self,
        name: &str,
        part: &Part,
        view: View,
        began: SystemTime,
    ) -> Result<()> {
        let Some(glance) =
            view.glance().filter(|glance| glance.predates(began) && part.gaps.is_empty())
        else {
            return Ok(());
        };
        let seen =
            Seen { view, digest: glance.digest(), trees: (part.git.clone(), part.files.clone()) };
        // A path that is not UTF-8 cannot be noted, which only costs time.
        serde_json::to_vec(&seen).map_or(Ok(()), |bytes| disk::write(&self.seen(name), &bytes))
    }

    fn seen(&self, name: &str) -> PathBuf {
        self.dir.join("cache/seen").join(name)
    }
}
