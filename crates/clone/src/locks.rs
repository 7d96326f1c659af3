//! Clears the lock files that a killed git left in the clone.

use std::fs;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

/// A running git holds a ref's lock for milliseconds, so a lock of this age is stale.
const STALE: Duration = Duration::from_secs(2);

pub(crate) fn clear_stale(repository: &Path) {
    let mut locks: Vec<PathBuf> = children(repository).filter(|path| is_lock(path)).collect();
    collect_locks(&repository.join("refs"), &mut locks);
    let started = Instant::now();
    for lock in locks {
        while let Ok(modified) = fs::metadata(&lock).and_then(|metadata| metadata.modified()) {
            if modified.elapsed().unwrap_or_default().max(started.elapsed()) > STALE {
                // If the lock stays, the git command that meets it reports that.
                let _ = fs::remove_file(&lock);
                break;
            }
            thread::sleep(Duration::from_millis(5));
        }
    }
}

/// Adds the lock files in `folder`, at any depth.
fn collect_locks(folder: &Path, locks: &mut Vec<PathBuf>) {
    for path in children(folder) {
        if is_lock(&path) {
            locks.push(path);
        } else if path.is_dir() {
            collect_locks(&path, locks);
        }
    }
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn is_lock(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "lock")
}
