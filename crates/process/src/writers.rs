//! Whether a program is still writing a file.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::platform;

/// How long one look at all processes is relied on.
const FRESH: Duration = Duration::from_millis(20);

/// Whether a process that we may look at has the file open for writing. Always false on macOS.
pub fn is_being_written(path: impl AsRef<Path>) -> bool {
    Writers::default().have_open(path.as_ref())
}

/// Answers [`is_being_written`] for many files, without a look at all processes for each.
#[derive(Debug, Default)]
pub struct Writers {
    files: Vec<PathBuf>,
    looked: Option<Instant>,
}

impl Writers {
    pub fn have_open(&mut self, path: &Path) -> bool {
        let Ok(path) = path.canonicalize() else { return false };
        if self.looked.is_none_or(|at| at.elapsed() > FRESH) {
            self.files = platform::files_being_written();
            self.looked = Some(Instant::now());
        }
        self.files.contains(&path)
    }
}
