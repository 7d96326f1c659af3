//! Asks the remote, and measures for how long it has been silent.
//!
//! Every fetch and push holds the lock of Relay's clone, so the watchdog's own fetch waits behind
//! any that hangs. While it waits, it looks for signs of progress, which tell a long transfer from
//! a dead one.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use relay_config::Config;
use relay_process::{Traffic, awake_clock};
use relay_project::Project;
use relay_role::{PassContext, Report};

/// A healthy remote can take this long on a busy machine, whatever `silent_after` is.
const SHORTEST_WAIT: Duration = Duration::from_secs(3);
/// The rest of a look does not wait for the remote any longer than this.
const LONGEST_WAIT: Duration = Duration::from_mins(1);
const SAMPLE_EVERY: Duration = Duration::from_millis(250);

/// What came of asking the remote.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Contact {
    Answered,
    Failed(String),
    /// No fetch has ended yet, and nothing has moved for this long.
    Pending {
        silent_for: Duration,
    },
}

/// How long the remote may be silent before that raises an alarm.
pub(crate) fn silence_limit(config: &Config) -> Duration {
    config.watchdog.silent_after.max(SHORTEST_WAIT)
}

/// The longest that one step of a look waits for a silent remote.
pub(crate) fn patience(config: &Config) -> Duration {
    silence_limit(config).min(LONGEST_WAIT)
}

/// Fetches, unless someone has within `fresh`. `silent_since`, on the awake clock, is carried from
/// look to look.
pub(crate) fn ask(
    context: &PassContext,
    fresh: Duration,
    silent_since: &mut Option<Duration>,
) -> Contact {
    let project = context.project;
    // A recent fetch says nothing of a transfer that began after it.
    let fresh = if project.clone.is_transferring() || silent_since.is_some() {
        Duration::ZERO
    } else {
        fresh
    };
    let began = awake_clock();
    let wait = Cell::new(Wait { began, silent_since: silent_since.take().unwrap_or(began) });
    let progress = RefCell::new(Progress::new(project));
    let gave_up = Cell::new(false);
    let cancel = || {
        if progress.borrow_mut().is_made() {
            wait.set(Wait { began, silent_since: awake_clock() });
        }
        gave_up.set(wait.get().is_over(awake_clock(), silence_limit(&project.config)));
        context.ending() || gave_up.get()
    };
    match project.fetch_unless(fresh, &cancel) {
        Ok(()) => Contact::Answered,
        Err(_) if gave_up.get() => {
            let since = *silent_since.insert(wait.get().silent_since);
            Contact::Pending { silent_for: awake_clock().saturating_sub(since) }
        }
        Err(error) => Contact::Failed(project.redact(&format!("{error:#}"))),
    }
}

/// One look's wait for the remote, on the awake clock.
#[derive(Clone, Copy)]
pub(crate) struct Wait {
    pub began: Duration,
    /// The last sign of progress, which may be from an earlier look.
    pub silent_since: Duration,
}

impl Wait {
    /// The wait ends when the silence is long enough for an alarm. After that alarm, each pass
    /// waits for the full time again.
    pub fn is_over(self, now: Duration, limit: Duration) -> bool {
        let was_alarm = self.silent_since + limit <= self.began;
        let alarm_at = limit + if was_alarm { self.began } else { self.silent_since };
        now >= alarm_at.clamp(self.began + SHORTEST_WAIT, self.began + LONGEST_WAIT)
    }
}

/// Signs that a transfer by any role is making progress, or has ended well.
struct Progress<'a> {
    project: &'a Project,
    sampled: Instant,
    traffic: Traffic,
    branches: Option<String>,
}

impl<'a> Progress<'a> {
    fn new(project: &'a Project) -> Self {
        Self {
            project,
            sampled: Instant::now(),
            traffic: Traffic::default(),
            branches: Report::branches(project),
        }
    }

    /// Whether there is a new sign.
    fn is_made(&mut self) -> bool {
        let interval = self.sampled.elapsed();
        if interval < SAMPLE_EVERY {
            return false;
        }
        self.sampled = Instant::now();
        // Git's HTTP helper polls a dead connection too, but passes on only what really arrives.
        let carries_data =
            |program: &str| program.starts_with("git") && !program.starts_with("git-remote");
        let has_moved = self.traffic.has_moved(self.project.git().dir(), carries_data);
        let has_fetched = self.project.clone.age().is_some_and(|age| age < interval);
        let before = std::mem::replace(&mut self.branches, Report::branches(self.project));
        has_moved || has_fetched || before != self.branches
    }
}
