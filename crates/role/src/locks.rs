//! One runner of each role on a machine.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use relay_process::Lock;
use relay_project::Project;

/// How long a runner that is taken over has to save its work and end.
const HAND_OVER: Duration = Duration::from_secs(15);

/// A role's locks: one in the home, and for a role that writes paperwork one that every home
/// shares. Copies share them.
#[derive(Clone, Debug)]
pub(crate) struct Locks(Arc<Mutex<Vec<(PathBuf, Lock)>>>);

impl Locks {
    pub(crate) fn take(
        project: &Project,
        role: &str,
        shared: bool,
        take_over: bool,
    ) -> Result<Self> {
        let mut locks = Vec::new();
        for path in paths(project, role, shared)? {
            let started = Instant::now();
            let lock = loop {
                match (Lock::try_take(&path)?, Lock::holder(&path)) {
                    (Some(lock), _) => break lock,
                    (None, Some(holder)) if !take_over => bail!(
                        "another {role} is running on this paperwork, as process {holder}\n\
                         hint: leave it to its work, or pass --take-over to end it and carry on here"
                    ),
                    (None, Some(holder)) if started.elapsed() < HAND_OVER => {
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

    /// Takes again any lock whose file was deleted. Without its lock, a role that beats would pass
    /// for dead.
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
    pub(crate) fn renew(&self, project: &Project, role: &str, shared: bool) -> Result<()> {
        let mut locks = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        for (held, path) in locks.iter_mut().zip(paths(project, role, shared)?) {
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

fn paths(project: &Project, role: &str, shared: bool) -> Result<Vec<PathBuf>> {
    let everywhere = shared.then(relay_process::shared_dir).transpose()?;
    let everywhere = everywhere.map(|dir| dir.join(format!("{}-{role}", project.runner_key())));
    Ok(everywhere.into_iter().chain([project.home.lock(role)]).collect())
}
