//! Tells that a repository has not changed from the sizes and times of its files, with no git and
//! no file read.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// Folders of `.git` whose content either never changes under its name, or is not saved.
const BULK: [&str; 4] = ["objects", "lfs", "modules", "worktrees"];
/// A file that changed within a tick of the file system's clock could change again and keep its
/// time.
const TICK: Duration = Duration::from_millis(20);
const COARSE_TICK: Duration = Duration::from_secs(2);

/// What to look at: all that is at or below `roots`, and not at or below `skipped`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct View {
    pub roots: Vec<PathBuf>,
    pub skipped: BTreeSet<PathBuf>,
}

/// What a view showed.
pub struct Glance {
    digest: sha1_smol::Sha1,
    /// The last change to anything in it.
    pub changed: SystemTime,
}

impl View {
    /// The files in `root` and the state in its `.git`, less the folders `skipped`.
    pub fn of_worktree(root: &Path, skipped: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let bulk = BULK.map(|name| root.join(".git").join(name));
        Self {
            roots: vec![root.into()],
            skipped: skipped.into_iter().map(|path| root.join(path)).chain(bulk).collect(),
        }
    }

    /// `None` if something in it cannot be looked at.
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
        for entry in found.is_dir().then(|| fs::read_dir(path)).transpose()?.into_iter().flatten() {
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
    /// Equal for two glances only if nothing changed between them.
    pub fn digest(&self) -> String {
        self.digest.digest().to_string()
    }

    /// Whether everything was already so at `time`, and any later change will show.
    pub fn predates(&self, time: SystemTime) -> bool {
        let is_coarse = self
            .changed
            .duration_since(SystemTime::UNIX_EPOCH)
            .is_ok_and(|at| at.subsec_nanos() == 0);
        self.changed + if is_coarse { COARSE_TICK } else { TICK } < time
    }
}
