//! A lock that the kernel releases when its holder dies, so that none is ever stale.
//!
//! It is a byte-range lock on an open file, so it can be queried without being taken. The length of
//! the range is the holder's process id, which lets a query name the holder. The file's content is
//! not used.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use anyhow::{Context, Result};

use crate::platform::{self, LockCall};

/// Held until it is dropped. It excludes other threads as well as other processes; children do not
/// inherit it.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    /// Takes the lock, or returns `None` if someone holds it. Makes the file and its folder.
    pub fn try_take(path: impl AsRef<Path>) -> Result<Option<Self>> {
        match Self::acquire(path.as_ref(), LockCall::Try) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
            taken => taken.map(Some).with_context(|| cannot_lock(path.as_ref())),
        }
    }

    /// Waits for the lock.
    pub fn take(path: impl AsRef<Path>) -> Result<Self> {
        Self::acquire(path.as_ref(), LockCall::Wait).with_context(|| cannot_lock(path.as_ref()))
    }

    /// Whether someone holds it. A lock that cannot be asked about counts as held.
    pub fn is_held(path: impl AsRef<Path>) -> bool {
        !matches!(query_holder(path.as_ref()), Ok(None))
    }

    /// The process that holds it now.
    pub fn holder(path: impl AsRef<Path>) -> Option<u32> {
        query_holder(path.as_ref()).ok().flatten().filter(|&pid| pid != 0)
    }

    fn acquire(path: &Path, call: LockCall) -> io::Result<Self> {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let file = File::options().create(true).truncate(false).write(true).open(path)?;
        platform::lock_range(&file, call, std::process::id())?;
        Ok(Self(file))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough: a child that another thread is starting shares the file until it
        // execs. If this fails, the lock ends then.
        let _ = platform::lock_range(&self.0, LockCall::Release, 0);
    }
}

fn query_holder(path: &Path) -> io::Result<Option<u32>> {
    match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        file => platform::lock_range(&file?, LockCall::Ask, 1),
    }
}

fn cannot_lock(path: &Path) -> String {
    format!("cannot lock {}; check that its folder is writable and on a local disk", path.display())
}
