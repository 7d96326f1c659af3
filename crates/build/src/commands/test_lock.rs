//! Lets any number of a project's tests run together, or one alone.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};

const LOOK_EVERY: Duration = Duration::from_millis(25);

/// Whether other tests may run at the same time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Shared,
    Alone,
}

/// A lock across processes. The kernel releases it when its holder dies.
#[derive(Clone, Debug)]
pub(crate) struct TestLock {
    path: PathBuf,
}

/// The lock, until this is dropped.
#[derive(Debug)]
pub(crate) struct Held(File);

impl TestLock {
    /// One lock for the checkout, so that it covers batches too, which have homes of their own.
    pub fn of_checkout(checkout: &Path) -> Result<Self> {
        Self::named(&relay_home::digest(&checkout.to_string_lossy()))
    }

    /// One lock for all the jobs on a cluster's worker, each of which has a checkout of its own.
    pub fn of_worker() -> Result<Self> {
        Self::named("worker")
    }

    fn named(name: &str) -> Result<Self> {
        Ok(Self { path: relay_process::shared_dir()?.join(format!("tests-{name}")) })
    }

    /// Waits for the lock. `None` if `cancel` ended the wait; it is asked many times a second.
    pub fn take(&self, access: Access, cancel: &dyn Fn() -> bool) -> Result<Option<Held>> {
        // Whoever waits holds the entrance, so that a stream of new tests cannot keep a rerun
        // waiting for ever.
        let Some(_entrance) =
            wait_for(&self.path.with_extension("entrance"), Access::Alone, cancel)?
        else {
            return Ok(None);
        };
        wait_for(&self.path, access, cancel)
    }
}

/// Waits for the lock on one file, which is made if need be.
pub(crate) fn wait_for(
    path: &Path,
    access: Access,
    cancel: &dyn Fn() -> bool,
) -> Result<Option<Held>> {
    let trouble = || {
        format!(
            "cannot lock {}; check that its folder is writable and on a local disk",
            path.display()
        )
    };
    let file = File::options()
        .create(true)
        .truncate(false)
        .read(true)
        .write(true)
        .open(path)
        .with_context(trouble)?;
    loop {
        let tried = match access {
            Access::Shared => file.try_lock_shared(),
            Access::Alone => file.try_lock(),
        };
        match tried {
            Ok(()) => return Ok(Some(Held(file))),
            Err(TryLockError::WouldBlock) if cancel() => return Ok(None),
            Err(TryLockError::WouldBlock) => thread::sleep(LOOK_EVERY),
            Err(TryLockError::Error(error)) => return Err(error).with_context(trouble),
        }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        // A child that another thread is starting shares the file until it execs. If this fails,
        // that ends the lock.
        let _ = self.0.unlock();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_share_the_lock_and_a_rerun_that_waits_goes_before_newcomers() {
        let folder = tempfile::tempdir().unwrap();
        let lock = TestLock { path: folder.path().join("tests") };
        let at_once = |access| lock.take(access, &|| true).unwrap();
        let running = [at_once(Access::Shared).unwrap(), at_once(Access::Shared).unwrap()];
        let newcomer_must_wait = || {
            assert!(at_once(Access::Shared).is_none());
            true
        };
        assert!(lock.take(Access::Alone, &newcomer_must_wait).unwrap().is_none());
        drop(running);
        let alone = at_once(Access::Alone).unwrap();
        assert!(at_once(Access::Shared).is_none());
        drop(alone);
        assert!(at_once(Access::Shared).is_some());
    }
}
