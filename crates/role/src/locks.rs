//! One runner of each role on a machine.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use relay_home::Home;
use relay_process::Lock;

use crate::Role;

/// How long a runner that is taken over has to save its work and end.
const TAKE_OVER_GRACE: Duration = Duration::from_secs(15);

/// What to do if another process holds a lock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum IfHeld {
    Fail,
    /// End that process, and take the lock.
    TakeOver,
}

/// A role's locks: one in the home, and for a role that writes paperwork one that every home
/// shares. Copies share them.
#[derive(Clone, Debug)]
pub(crate) struct Locks(Arc<Mutex<Vec<(PathBuf, Lock)>>>);

impl Locks {
    pub(crate) fn take(paths: Vec<PathBuf>, role: &str, if_held: IfHeld) -> Result<Self> {
        let mut locks = Vec::new();
        for path in paths {
            let started = Instant::now();
            let lock = loop {
                match (Lock::try_take(&path)?, Lock::holder(&path)) {
                    (Some(lock), _) => break lock,
                    (None, Some(holder)) if if_held == IfHeld::Fail => bail!(
                        "another {role} is running on this paperwork, as process {holder}\n\
                         hint: leave it to its work, or pass --take-over to end it and carry on here"
                    ),
                    (None, Some(holder)) if started.elapsed() < TAKE_OVER_GRACE => {
                        relay_process::terminate(holder)
                    }
                    (None, Some(holder)) => relay_process::kill(holder),
                    (None, None) => {}
                }
                thread::sleep(Duration::from_millis(50));
            };
            locks.push((path, lock));
        }
        Ok(Self(Arc::new(Mutex::new(locks))))
    }

    /// Takes again any lock whose file was deleted. Without its lock, a running role would be
    /// reported as dead.
    pub(crate) fn restore(&self) {
        for (path, held) in self.0.lock().unwrap_or_else(PoisonError::into_inner).iter_mut() {
            // Where this fails, the next pass's renewal reports it.
            if !path.exists()
                && let Ok(Some(lock)) = Lock::try_take(&path)
            {
                *held = lock;
            }
        }
    }

    /// Takes again any lock whose file was deleted, or whose place the settings have moved.
    pub(crate) fn renew(&self, paths: Vec<PathBuf>, role: &str) -> Result<()> {
        let mut locks = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        for (held, path) in locks.iter_mut().zip(paths) {
            if held.0 != path || Lock::holder(&path) != Some(std::process::id()) {
                let Some(lock) = Lock::try_take(&path)? else {
                    bail!("another {role} has started; end one of the two")
                };
                *held = (path, lock);
            }
        }
        Ok(())
    }
}

/// The files that a role locks. A role that runs on a timer writes no paperwork, so it needs only
/// the lock in its own home.
pub(crate) fn lock_paths(home: &Home, runner_key: &str, role: &dyn Role) -> Result<Vec<PathBuf>> {
    let name = role.name();
    let mut paths = Vec::new();
    if !role.on_timer() {
        paths.push(relay_process::shared_dir()?.join(format!("{runner_key}-{name}")));
    }
    paths.push(home.lock(name));
    Ok(paths)
}
