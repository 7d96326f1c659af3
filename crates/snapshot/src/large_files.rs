//! Saves the content of the Git LFS files that were never pushed. Commits and the index hold only
//! pointers to it.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use relay_git::{Edit, Git, LargeFile};

use crate::files::Index;
use crate::{Store, objects};

/// The folder that holds the content, in a repository and in a snapshot's `git` folder alike.
pub(crate) const FOLDER: &str = "lfs";

/// The large files that only this repository has, among those that `revisions` reach.
pub(crate) fn unpushed(git: &Git, git_dir: &Path, revisions: &[&str]) -> Result<Vec<LargeFile>> {
    if !git_dir.join(FOLDER).exists() {
        return Ok(Vec::new());
    }
    let mut files = git.large_files_reached(&[revisions, &["--not", "--remotes"]].concat())?;
    files.retain(|file| file.is_in(git_dir));
    Ok(files)
}

impl Store {
    /// Stores the content of `files`, and returns the edits that add it to a snapshot. `last` is
    /// the `git` folder of the previous snapshot; content that it has is reused.
    pub(crate) fn save_large_files(
        &self,
        git_dir: &Path,
        files: &[LargeFile],
        last: Option<&str>,
    ) -> Result<Vec<Edit>> {
        let mut edits = Vec::new();
        let mut unsaved = Vec::new();
        for location in files.iter().map(LargeFile::location).collect::<BTreeSet<_>>() {
            let known = last
                .map(|last| self.git.entries(last, &[&location]))
                .transpose()?
                .unwrap_or_default();
            match known.first() {
                Some(entry) => edits.push(entry.edit()),
                None => unsaved.push(location),
            }
        }
        if !unsaved.is_empty() {
            let git = objects::careful(&Git::split(self.git.dir(), git_dir));
            let args = ["hash-object", "-w", "--no-filters", "--stdin-paths"];
            let ids =
                objects::ids_in(&git.feed(&args, objects::lines(&unsaved).as_bytes())?.stdout);
            for (location, id) in unsaved.into_iter().zip(ids) {
                edits.push((location, Some(("100644".into(), id))));
            }
        }
        Ok(edits)
    }

    /// Writes the content that a snapshot's `git` folder holds into a restored repository.
    pub(crate) fn restore_large_files(&self, git_folder: &str, git_dir: &Path) -> Result<()> {
        let Some(content) = self.git.entries(git_folder, &[FOLDER])?.pop() else { return Ok(()) };
        let place = git_dir.join(FOLDER);
        std::fs::create_dir_all(&place)?;
        let index = Index::open(self.git.dir(), &place, &self.scratch(), None)?;
        index.git.run(&["read-tree", "--reset", "-u", &content.id]).map(drop)
    }
}
