//! Processes that run beside the caller, or outlive it.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result};

use crate::output::{Tail, open_log};
use crate::run::Running;
use crate::spec::GIT_LOCATION;
use crate::{End, Spec, platform};

/// A server or driver. It ends, with its descendants, when this is dropped or at the spec's limits.
pub struct Background {
    pid: u32,
    tail: Tail,
    end: Arc<OnceLock<End>>,
    stop: Arc<AtomicBool>,
    supervisor: Option<JoinHandle<()>>,
}

impl Background {
    /// Starts the command and returns at once.
    pub fn start(spec: &Spec) -> Result<Self> {
        let running = Running::start(spec)?;
        let pid = running.pid;
        let tail = running.tail.clone();
        let end = Arc::new(OnceLock::new());
        let stop = Arc::new(AtomicBool::new(false));
        let spec = spec.clone();
        let ended = end.clone();
        let stopped = stop.clone();
        let supervisor = thread::spawn(move || {
            let finished = running.finish(&spec, &|| stopped.load(Ordering::Relaxed), None);
            // Only this thread sets the value, so that cannot fail.
            let _ = ended.set(finished.map_or(End::Stopped, |finished| finished.end));
        });
        Ok(Self { pid, tail, end, stop, supervisor: Some(supervisor) })
    }

    /// The id of the process, and of its group.
    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// The last 8 KB that it has printed so far.
    pub fn tail(&self) -> String {
        self.tail.text()
    }

    /// How it ended, if it has.
    pub fn exited(&self) -> Option<End> {
        self.end.get().copied()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        if let Some(supervisor) = self.supervisor.take() {
            // A panic in that thread has been printed, and a second one here could abort.
            let _ = supervisor.join();
        }
    }
}

/// Starts a process that outlives the caller, in a session of its own, with its output appended to
/// `log`.
pub fn spawn_detached(
    program: impl AsRef<OsStr>,
    args: impl IntoIterator<Item = impl AsRef<OsStr>>,
    dir: &Path,
    env: &[(OsString, OsString)],
    log: &Path,
) -> Result<u32> {
    let log = open_log(log)?;
    let mut command = Command::new(&program);
    for name in GIT_LOCATION {
        command.env_remove(name);
    }
    command.args(args).current_dir(dir).envs(env.iter().cloned());
    command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
    platform::own_session(&mut command);
    let mut child = command.spawn().with_context(|| {
        format!(
            "cannot start {} in {}; check that both exist",
            program.as_ref().display(),
            dir.display()
        )
    })?;
    let pid = child.id();
    thread::spawn(move || child.wait());
    Ok(pid)
}

/// Keeps the machine from sleeping until it is dropped, or this process dies.
pub struct Awake(Child);

/// Asks the system not to sleep. `None` where it has no program for that.
pub fn keep_awake() -> Option<Awake> {
    // The request lasts as long as `cat`, which ends when its input closes.
    let (program, args) = platform::STAY_AWAKE;
    let mut command = Command::new(program);
    command.args(args).arg("cat").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    platform::own_session(&mut command);
    command.spawn().ok().map(Awake)
}

impl Drop for Awake {
    fn drop(&mut self) {
        // These fail only if the process has already ended.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
