//! The loop around a role's pass.

use std::time::{Duration, Instant};

use anyhow::Result;
use chrono::Utc;
use relay_home::{Liveness, Machine, Pulse, RunMode};
use relay_http::Limited;
use relay_project::{Alarm, Project};

use crate::locks::{IfHeld, Locks, lock_paths};
use crate::wake::Wake;
use crate::{Deadline, NextWake, PassContext, Role, SILENCE_ALERTS, Signals};

/// How a role is run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub follow: bool,
    pub take_over: bool,
}

/// The state of a role that runs pass after pass.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    pub rest: NextWake,
    /// The remote's branches as they were before the pass; if they differ now, another pass is
    /// coming.
    pub saw: Option<String>,
}

/// A role that holds its lock.
pub struct Runner {
    role: Box<dyn Role>,
    project: Project,
    options: Options,
    signals: Signals,
    pulse: Pulse,
    locks: Locks,
    /// What keeps going wrong, and since when.
    failing: Option<(String, Instant)>,
    /// Whether the remote has answered this runner.
    fetched: bool,
    /// Whether the last pass had nothing to do, and so has left no process behind.
    was_idle: bool,
}

impl Runner {
    /// Fails if the role is running already.
    pub fn new(
        role: Box<dyn Role>,
        project: &Project,
        options: Options,
        signals: &Signals,
    ) -> Result<Self> {
        let if_held = if options.take_over { IfHeld::TakeOver } else { IfHeld::Fail };
        let paths = lock_paths(&project.home, project.runner_key(), &*role)?;
        let locks = Locks::take(paths, role.name(), if_held)?;
        let mode = if options.follow { RunMode::Follow } else { RunMode::Once };
        let patience = project.config.watchdog.silent_after;
        let pulse = project.home.start_heartbeat(role.name(), patience, mode);
        let pulse = restoring_locks(&locks, pulse);
        let project = project.clone();
        let signals = signals.clone();
        Ok(Self {
            role,
            project,
            options,
            signals,
            pulse,
            locks,
            failing: None,
            fetched: false,
            was_idle: false,
        })
    }

    /// Moves the heartbeat of a role whose first pass has to wait.
    pub fn tick(&self) {
        self.pulse.tick();
    }

    /// Ends a role that will make no pass after all, so that it is not reported as dead.
    pub fn dismiss(self) {
        self.pulse.leave();
    }

    /// Does all that can be done now.
    pub fn once(mut self) -> Result<NextWake> {
        crate::log::ROLE.set(self.role.name());
        let mut next_wake = Ok(NextWake::Again);
        while matches!(next_wake, Ok(NextWake::Again)) && !self.signals.ending() {
            next_wake = self.pass();
        }
        match &next_wake {
            Ok(next_wake @ NextWake::Stuck(_)) => self.pulse.stuck(&next_wake.describe(), None),
            Ok(next_wake) => self.pulse.working(&next_wake.describe(), next_wake.until()),
            Err(error) => {
                tracing::error!("{error:#}");
                self.pulse.stuck(&self.project.redact(&format!("failing: {error:#}")), None);
            }
        }
        self.pulse.leave();
        next_wake
    }

    /// Runs pass after pass until a signal, telling `report` where it stands.
    pub fn follow(mut self, report: &dyn Fn(Report)) {
        crate::log::ROLE.set(self.role.name());
        let mut wake = if self.role.on_timer() {
            Wake::never()
        } else {
            Wake::on_file_events(&self.project.checkout, &self.project.home)
        };
        let mut previous = NextWake::Idle;
        // With the checkout gone there is nobody left to work for.
        while !self.signals.ending() && self.project.checkout.exists() {
            report(Report { rest: NextWake::Again, saw: None });
            wake.arm(&self.project.checkout, &self.project.home);
            let saw = Report::branches(&self.project);
            let began = Instant::now();
            let calendar = Utc::now();
            let next_wake = self.reopen().and_then(|()| self.pass());
            if self.signals.ending() {
                break;
            }
            let next_wake = self.handle_failure(next_wake);
            let moved = || !self.role.on_timer() && Report::branches(&self.project) != saw;
            if next_wake == NextWake::Again || (self.failing.is_none() && moved()) {
                continue;
            }
            if next_wake != previous && self.failing.is_none() && !self.role.on_timer() {
                match &next_wake {
                    NextWake::Stuck(text) => tracing::warn!("{text}"),
                    NextWake::Until(_, text) if matches!(&previous, NextWake::Until(_, last) if last == text) =>
                        {}
                    NextWake::Until(..) => tracing::info!("{}", next_wake.describe()),
                    _ => {}
                }
            }
            let doing = self.project.redact(&next_wake.describe());
            if self.failing.is_some() || matches!(next_wake, NextWake::Stuck(_)) {
                self.pulse.stuck(&doing, next_wake.until());
            } else {
                self.pulse.working(&doing, next_wake.until());
            }
            report(Report { rest: next_wake.clone(), saw });
            // The wait is counted from the start of the pass, in case the clock was put back during
            // the pass.
            let deadline =
                next_wake.until().map(|time| Deadline::counted_from(time, calendar, began));
            self.wait(&next_wake, deadline, &wake);
            previous = next_wake;
        }
        self.pulse.leave();
    }

    fn pass(&mut self) -> Result<NextWake> {
        let project = &self.project;
        let role = self.role.name();
        let context = PassContext {
            project,
            take_over: self.options.take_over,
            role,
            pulse: &self.pulse,
            signals: &self.signals,
        };
        relay_process::note_calls_in(project.home.call_note(role));
        if !self.role.on_timer() {
            // Where the config folder cannot be written, the host name alone says which machine
            // this is.
            let _ = Machine::remember();
            let fresh = if self.fetched && self.failing.is_none() {
                project.config.poll
            } else {
                Duration::ZERO
            };
            project.fetch_unless(fresh, &|| context.ending())?;
            self.fetched = true;
        }
        if let Some(scope) = self.role.process_scope()
            && !self.was_idle
        {
            project.marker(scope).sweep(Duration::from_secs(2));
        }
        self.was_idle = false;
        let next_wake = match self.role.pass(&context).map_err(anyhow::Error::downcast::<Limited>) {
            Ok(next_wake) => next_wake,
            Err(Ok(limit)) => return Ok(NextWake::Until(limit.until, limit.to_string())),
            Err(Err(error)) => return Err(error),
        };
        self.was_idle = next_wake == NextWake::Idle;
        self.options.take_over = false;
        Ok(next_wake)
    }

    /// Reads the settings again. If they are now invalid, the last good ones stay in force.
    fn reopen(&mut self) -> Result<()> {
        let opened = self.project.reopen();
        let fault = opened
            .as_ref()
            .err()
            .map(|error| format!("The last good settings stay in force. {error:#}"));
        if let Ok(project) = opened {
            if project.home != self.project.home {
                self.pulse.leave();
                let patience = project.config.watchdog.silent_after;
                let pulse =
                    project.home.start_heartbeat(self.role.name(), patience, RunMode::Follow);
                self.pulse = restoring_locks(&self.locks, pulse);
            }
            self.project = project;
        }
        self.project.set_alarms(
            "settings",
            fault.map(|text| Alarm::normal("unreadable", text)).as_slice(),
        )?;
        let paths = lock_paths(&self.project.home, self.project.runner_key(), &*self.role)?;
        self.locks.renew(paths, self.role.name())
    }

    /// Turns a failed pass into a wait. At first it is retried after a short delay. If it keeps
    /// failing, the role is stuck and raises an alert.
    fn handle_failure(&mut self, next_wake: Result<NextWake>) -> NextWake {
        let role = self.role.name();
        let config = &self.project.config;
        let error = match next_wake {
            Ok(next_wake) => {
                if self.failing.take().is_some() {
                    tracing::info!("working again");
                }
                // If the alert cannot be cleared, the next pass clears it.
                let _ = self.project.set_alarms(&format!("failing {role}"), &[]);
                return next_wake;
            }
            Err(error) => format!("{error:#}"),
        };
        if let Some(switch) = self.project.switch().filter(|_| !self.role.on_timer()) {
            self.failing = Some((error, Instant::now()));
            return NextWake::Halted(switch.to_string());
        }
        let (last_error, since) =
            self.failing.take().unwrap_or_else(|| (String::new(), Instant::now()));
        if last_error != error {
            // This is only a warning, since the watchdog alerts on logged errors and the failure
            // may be temporary. A lasting failure gets its own alert below.
            tracing::warn!("{error}");
        }
        self.failing = Some((error.clone(), since));
        // A remote that has never answered is more likely a mistake than an outage.
        if since.elapsed() < config.watchdog.silent_after && (self.fetched || self.options.follow) {
            let delay = since
                .elapsed()
                .clamp(Duration::from_millis(250), Duration::from_secs(30))
                .min(config.poll);
            return NextWake::Until(Utc::now() + delay, format!("failing: {error}; trying again"));
        }
        // All roles that fetch fail when the remote is down. Only watch reports that, to avoid
        // duplicates.
        let has_fetched_since = self.project.clone.age().is_some_and(|age| age < since.elapsed());
        if (role == "watch" || self.role.on_timer() || has_fetched_since)
            && !self.watchdog_reports_cause()
        {
            let alarm = Alarm::urgent("pass", format!("{role} cannot do its work: {error}"));
            // If the alert cannot be stored, the next failed pass raises it again.
            let _ = self.project.set_alarms(&format!("failing {role}"), &[alarm]);
        }
        NextWake::Stuck(format!("failing: {error}"))
    }

    /// Whether the watchdog reports what makes passes fail: a low disk, or a remote or service that
    /// does not answer.
    fn watchdog_reports_cause(&self) -> bool {
        let project = &self.project;
        let is_watching = match project.home.liveness("watchdog") {
            Liveness::Running(_) => true,
            Liveness::Left(beat) => !beat.follow && !beat.is_overdue(),
            _ => false,
        };
        let is_low = |place| {
            relay_process::free_bytes(place)
                .is_ok_and(|free| free < project.config.watchdog.min_free)
        };
        let is_disk_low = is_low(project.home.root()) || is_low(&project.checkout);
        let is_silent =
            project.alerts.open().iter().any(|open| SILENCE_ALERTS.contains(&open.cause.as_str()));
        is_watching && (is_disk_low || is_silent)
    }

    fn wait(&self, next_wake: &NextWake, deadline: Option<Deadline>, wake: &Wake) {
        let started = Instant::now();
        let poll = self.project.config.poll;
        // The next fetch is due one poll after the last, whichever role made it.
        let age = self.project.clone.age().filter(|_| self.failing.is_none()).unwrap_or_default();
        let longest = match next_wake {
            NextWake::Until(..) if self.role.on_timer() => Duration::MAX,
            _ if self.role.on_timer() => poll,
            _ => poll.saturating_sub(age),
        };
        // A build that is killed causes no file event, so running builds are polled.
        let running = if matches!(next_wake, NextWake::Busy(..)) {
            self.project.home.builds()
        } else {
            Vec::new()
        };
        let check_interval =
            if running.is_empty() { self.pulse.period() } else { Duration::from_millis(200) };
        loop {
            let timed = deadline.map(|deadline| deadline.left());
            let left =
                longest.saturating_sub(started.elapsed()).min(timed.unwrap_or(Duration::MAX));
            if wake.woken() || self.signals.ending() {
                return;
            }
            self.signals.park(left.clamp(Duration::from_millis(5), check_interval));
            self.pulse.tick();
            if left.is_zero() || running.iter().any(|build| !build.is_running()) {
                return;
            }
        }
    }
}

/// Has each beat take the locks again, if they were deleted along with the home.
fn restoring_locks(locks: &Locks, pulse: Pulse) -> Pulse {
    let locks = locks.clone();
    pulse.before_each_beat(move || locks.restore())
}

impl Report {
    /// The remote's branches as Relay's clone has them now.
    pub fn branches(project: &Project) -> Option<String> {
        project.clone.branches().ok().map(|branches| format!("{branches:?}"))
    }
}
