//! Clears the lock files that a killed git left in the clone.

use std::fs;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

/// A living git holds a ref's lock for milliseconds.
const STALE: Duration = Duration::from_secs(2);

pub(crate) fn clear_stale(repository: &Path) {
    let mut locks = Vec::new();
    find(repository, false, &mut locks);
    find(&repository.join("refs"), true, &mut locks);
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

fn find(folder: &Path, below: bool, locks: &mut Vec<PathBuf>) {
    for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
        if path.extension().is_some_and(|extension| extension == "lock") {
            locks.push(path);
        } else if below && path.is_dir() {
            find(&path, below, locks);
        }
    }
}
