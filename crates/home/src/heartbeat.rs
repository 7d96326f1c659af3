//! Heartbeats. Only a loop that is working updates its heartbeat, and each beat says when the next
//! is due.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use relay_process::{Lock, awake_clock, boot_id};
use serde::{Deserialize, Serialize};

use crate::store::overwrite_json;
use crate::{Home, read_json, write_json};

/// The last sign of life of a role or a build.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Heartbeat {
    pub pid: u32,
    pub at: DateTime<Utc>,
    pub doing: String,
    /// Whether the process is waiting for something that has no known end.
    pub stuck: bool,
    /// The known end of what it is waiting for.
    pub until: Option<DateTime<Utc>>,
    /// Set when the process exits normally.
    pub left: bool,
    /// Whether it was started to keep running, rather than for one pass.
    pub follow: bool,
    pub boot: String,
    /// When the next beat is due, on the clock that stands still while the machine sleeps.
    pub due: Duration,
}

/// How long a process was started to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunMode {
    /// It does the work that is there now, and exits.
    Once,
    /// It keeps running until it is asked to end.
    Follow,
}

/// Whether a role or a build is at work.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Liveness {
    NeverRan,
    Running(Heartbeat),
    /// Its process lives, but has missed its own deadline.
    Frozen(Heartbeat),
    /// Its process is gone, and did not exit normally.
    Dead(Heartbeat),
    Left(Heartbeat),
}

impl Heartbeat {
    /// Whether the deadline that it states has passed.
    pub fn is_overdue(&self) -> bool {
        self.boot != boot_id() || awake_clock() > self.due
    }
}

impl Liveness {
    pub(crate) fn of(lock: &std::path::Path, heartbeat: &std::path::Path) -> Self {
        // The lock is read first, since a process records its normal exit before it releases the
        // lock.
        let holder = Lock::holder(lock);
        match read_json::<Heartbeat>(heartbeat) {
            None => Self::NeverRan,
            Some(beat) if beat.left => Self::Left(beat),
            Some(beat) if holder.is_none() && !Lock::is_held(lock) => Self::Dead(beat),
            Some(beat) if holder == Some(beat.pid) && beat.is_overdue() => Self::Frozen(beat),
            Some(beat) => Self::Running(beat),
        }
    }

    pub fn heartbeat(&self) -> Option<&Heartbeat> {
        match self {
            Self::NeverRan => None,
            Self::Running(beat) | Self::Frozen(beat) | Self::Dead(beat) | Self::Left(beat) => {
                Some(beat)
            }
        }
    }
}

impl Home {
    pub fn liveness(&self, role: &str) -> Liveness {
        Liveness::of(&self.lock(role), &self.heartbeat(role))
    }

    /// The writer of a role's heartbeat. Each beat promises the next within `patience`.
    pub fn start_heartbeat(&self, role: &str, patience: Duration, mode: RunMode) -> Pulse {
        Pulse::new(self.heartbeat(role), patience, mode)
    }

    /// The writer of the heartbeat of a role's background task.
    pub fn start_task_heartbeat(&self, role: &str, task: &str, patience: Duration) -> Pulse {
        Pulse::new(self.tasks(role).join(format!("{task}.json")), patience, RunMode::Once)
    }

    /// The heartbeats of the background tasks of a role that is running.
    pub fn task_heartbeats(&self, role: &str) -> Vec<Heartbeat> {
        let Liveness::Running(owner) = self.liveness(role) else { return Vec::new() };
        let files = std::fs::read_dir(self.tasks(role)).into_iter().flatten().flatten();
        let beats = files.filter_map(|file| read_json::<Heartbeat>(&file.path()));
        beats.filter(|beat| beat.pid == owner.pid).collect()
    }

    /// Removes the heartbeats that an earlier process of the role left for its tasks.
    pub fn forget_tasks(&self, role: &str) {
        // What cannot be removed is told apart by its process id.
        let _ = std::fs::remove_dir_all(self.tasks(role));
    }

    fn tasks(&self, role: &str) -> PathBuf {
        self.path("heartbeats").join(format!("{role}-tasks"))
    }

    /// The file that names the outside service which a role is waiting for, while it waits.
    pub fn call_note(&self, role: &str) -> PathBuf {
        self.path("heartbeats").join(format!("{role}.call"))
    }

    fn heartbeat(&self, role: &str) -> PathBuf {
        self.path("heartbeats").join(format!("{role}.json"))
    }
}

/// Writes a heartbeat. Write errors are ignored: the heartbeat then grows stale, and the watchdog
/// reports that.
pub struct Pulse {
    path: PathBuf,
    patience: Duration,
    state: Mutex<(Heartbeat, Instant)>,
    before_beat: Option<Box<dyn Fn() + Send + Sync + RefUnwindSafe + UnwindSafe>>,
}

impl fmt::Debug for Pulse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pulse").field("path", &self.path).finish_non_exhaustive()
    }
}

/// The shortest time allowed between two beats. One local git command or probe can take this long
/// on a busy machine.
const MIN_PATIENCE: Duration = Duration::from_secs(2);

impl Pulse {
    pub(crate) fn new(path: PathBuf, patience: Duration, mode: RunMode) -> Self {
        let beat = Heartbeat {
            pid: std::process::id(),
            at: Utc::now(),
            doing: "starting".into(),
            stuck: false,
            until: None,
            left: false,
            follow: mode == RunMode::Follow,
            boot: boot_id(),
            due: Duration::ZERO,
        };
        let pulse = Self {
            path,
            patience: patience.max(MIN_PATIENCE),
            state: Mutex::new((beat, Instant::now())),
            before_beat: None,
        };
        pulse.write(Duration::ZERO, |_| true);
        pulse
    }

    /// Runs `action` before each beat is written.
    #[must_use]
    pub fn before_each_beat(
        self,
        action: impl Fn() + Send + Sync + RefUnwindSafe + UnwindSafe + 'static,
    ) -> Self {
        Self { before_beat: Some(Box::new(action)), ..self }
    }

    /// Writes a beat if one is due. This is cheap enough for the innermost loop.
    pub fn tick(&self) {
        self.write(Duration::ZERO, |_| false);
    }

    /// The time from one beat to the next.
    pub fn period(&self) -> Duration {
        (self.patience / 8).min(Duration::from_secs(20))
    }

    /// Records what the loop is doing. If that is a wait with a known end, the watchdog leaves the
    /// process alone `until` then.
    pub fn working(&self, doing: &str, until: Option<DateTime<Utc>>) {
        self.update(|beat| Heartbeat { doing: doing.into(), stuck: false, until, ..beat });
    }

    /// Records why the loop cannot make progress. `until` is when it tries again, if that is known.
    pub fn stuck(&self, doing: &str, until: Option<DateTime<Utc>>) {
        self.update(|beat| Heartbeat { doing: doing.into(), stuck: true, until, ..beat });
    }

    /// Extends the deadline by `time`, for a step during which no beat can be written.
    pub fn allow(&self, time: Duration) {
        self.write(time, |_| true);
    }

    /// Records that the process is exiting normally.
    pub fn leave(&self) {
        self.update(|beat| Heartbeat { left: true, ..beat });
    }

    /// The last beat.
    pub fn last(&self) -> Heartbeat {
        self.state.lock().unwrap_or_else(PoisonError::into_inner).0.clone()
    }

    /// Removes the heartbeat of a task that nobody waits for any more.
    pub fn remove(&self) {
        // One that stays is removed when the role next starts.
        let _ = std::fs::remove_file(&self.path);
    }

    /// Changes the heartbeat, and writes it at once if it differs from the last one.
    fn update(&self, change: impl FnOnce(Heartbeat) -> Heartbeat) {
        self.write(Duration::ZERO, |beat| {
            let updated = change(beat.clone());
            let has_changed = updated != *beat;
            *beat = updated;
            has_changed
        });
    }

    /// Writes the heartbeat if `change` returns true or a beat is due. The next beat gets `extra`
    /// time.
    fn write(&self, extra: Duration, change: impl FnOnce(&mut Heartbeat) -> bool) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let (beat, written) = &mut *state;
        if change(beat) || written.elapsed() >= self.period() {
            beat.at = Utc::now();
            beat.due = awake_clock() + self.patience + extra;
            *written = Instant::now();
            if let Some(action) = &self.before_beat {
                action();
            }
            // A beat that fails both ways grows stale, and the watchdog reports that.
            let _ = write_json(&self.path, beat).or_else(|_| overwrite_json(&self.path, beat));
        }
    }
}
