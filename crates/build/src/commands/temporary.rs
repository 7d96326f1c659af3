//! A command's own `$TMPDIR`.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use relay_snapshot::disk;

/// An empty folder, which is removed when this is dropped.
pub(super) struct TemporaryFolder(PathBuf);

impl TemporaryFolder {
    /// The folder is not in the home, because the path of a socket may have only about 100 bytes.
    /// Its name follows from the worktree, so that the next command there clears away what a killed
    /// one left.
    pub fn for_worktree(worktree: &Path) -> Result<Self> {
        let name = format!("relay-{}", relay_home::digest(&worktree.to_string_lossy()));
        let path = std::env::temp_dir().join(name);
        disk::remove(&path)?;
        DirBuilder::new().mode(0o700).create(&path).with_context(|| disk::unwritable(&path))?;
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for TemporaryFolder {
    fn drop(&mut self) {
        // If this fails, the next command in the worktree tries again and reports it.
        let _ = disk::remove(&self.0);
    }
}
