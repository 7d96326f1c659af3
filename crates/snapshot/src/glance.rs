//! Detects whether a repository has changed from the sizes and times of its files. It starts no git
//! and reads no file's content.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// Folders of `.git` that need no check: their files either never change, or are not saved.
const SKIPPED_GIT_FOLDERS: [&str; 4] = ["objects", "lfs", "modules", "worktrees"];
/// A file that changed within a tick of the file system's clock could change again and keep its
/// time.
const TICK: Duration = Duration::from_millis(20);
const COARSE_TICK: Duration = Duration::from_secs(2);

/// The files to check: everything in `roots`, except what is in `skipped`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct View {
    pub roots: Vec<PathBuf>,
    pub skipped: BTreeSet<PathBuf>,
}

/// A fingerprint of the files in a [`View`].
pub struct Glance {
    digest: sha1_smol::Sha1,
    /// The last change to anything in it.
    pub changed: SystemTime,
}

impl View {
    /// The files in `root` and the state in its `.git`, less the folders `skipped`.
    pub fn of_worktree(root: &Path, skipped: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let bulk = SKIPPED_GIT_FOLDERS.map(|name| root.join(".git").join(name));
        Self {
            roots: vec![root.into()],
            skipped: skipped.into_iter().map(|path| root.join(path)).chain(bulk).collect(),
        }
    }

    /// Takes the fingerprint. `None` if the metadata of some file cannot be read.
    pub fn glance(&self) -> Option<Glance> {
        let mut glance = Glance { digest: sha1_smol::Sha1::new(), changed: SystemTime::UNIX_EPOCH };
        for root in &self.roots {
            match fs::metadata(root) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                found => self.add(root, &found.ok()?, &mut glance).ok()?,
            }
        }
        Some(glance)
    }

    fn add(&self, path: &Path, found: &Metadata, glance: &mut Glance) -> io::Result<()> {
        let changed =
            Duration::new(found.ctime().unsigned_abs(), found.ctime_nsec().try_into().unwrap_or(0));
        glance.changed = glance.changed.max(SystemTime::UNIX_EPOCH + changed);
        glance.digest.update(path.file_name().unwrap_or_default().as_bytes());
        for number in
            [found.ino(), found.len(), found.mtime().unsigned_abs(), changed.as_nanos() as u64]
        {
            glance.digest.update(&number.to_le_bytes());
        }
        if !found.is_dir() {
            return Ok(());
        }
        for entry in fs::read_dir(path)? {
            let entry = entry?;
            let path = entry.path();
            let found = entry.metadata()?;
            if !(found.is_dir() && self.skipped.contains(&path)) {
                self.add(&path, &found, glance)?;
            }
        }
        Ok(())
    }
}

impl Glance {
    /// Two digests are equal only if no file changed between them.
    pub fn digest(&self) -> String {
        self.digest.digest().to_string()
    }

    /// Whether the last change was at least one clock tick before `time`, so that any later change
    /// alters the digest.
    pub fn predates(&self, time: SystemTime) -> bool {
        let is_coarse = self
            .changed
            .duration_since(SystemTime::UNIX_EPOCH)
            .is_ok_and(|at| at.subsec_nanos() == 0);
        self.changed + if is_coarse { COARSE_TICK } else { TICK } < time
    }
}
