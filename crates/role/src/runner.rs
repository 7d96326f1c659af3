//! The loop around a role's pass.

use std::time::{Duration, Instant};

use anyhow::Result;
use chrono::Utc;
use relay_home::{Liveness, Machine, Pulse, RunMode};
use relay_http::Limited;
use relay_project::{Alarm, Project};

use crate::locks::{IfHeld, LockScope, Locks};
use crate::wake::Wake;
use crate::{Deadline, NextWake, PassContext, Role, SILENCE_ALERTS, Signals};

/// How a role is run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub follow: bool,
    pub take_over: bool,
}

/// Where a following role stands.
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
        let locks = Locks::take(project, role.name(), lock_scope(&*role), if_held)?;
        let mode = if options.follow { RunMode::Follow } else { RunMode::Once };
        let patience = project.config.watchdog.silent_after;
        let pulse = project.home.start_heartbeat(role.name(), patience, mode);
        let pulse = keeping(&locks, pulse);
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

    /// Ends a role that will make no pass after all, so that it does not pass for dead.
    pub fn dismiss(self) {
        self.pulse.leave();
    }

    /// Does all that can be done now.
    pub fn once(mut self) -> Result<NextWake> {
        crate::log::ROLE.set(self.role.name());
        let mut rest = Ok(NextWake::Again);
        while matches!(rest, Ok(NextWake::Again)) && !self.signals.ending() {
            rest = self.pass();
        }
        match &rest {
            Ok(rest @ NextWake::Stuck(_)) => self.pulse.stuck(&rest.describe(), None),
            Ok(rest) => self.pulse.working(&rest.describe(), rest.until()),
            Err(error) => {
                tracing::error!("{error:#}");
                self.pulse.stuck(&self.project.redact(&format!("failing: {error:#}")), None);
            }
        }
        self.pulse.leave();
        rest
    }

    /// Runs pass after pass until a signal, telling `report` where it stands.
    pub fn follow(mut self, report: &dyn Fn(Report)) {
        crate::log::ROLE.set(self.role.name());
        let mut wake =
            if self.role.on_timer() { Wake::never() } else { Wake::on_file_events(&self.project) };
        let mut said = NextWake::Idle;
        // With the checkout gone there is nobody left to work for.
        while !self.signals.ending() && self.project.checkout.exists() {
            report(Report { rest: NextWake::Again, saw: None });
            wake.arm(&self.project);
            let saw = Report::branches(&self.project);
            let began = Instant::now();
            let calendar = Utc::now();
            let rest = self.reopen().and_then(|()| self.pass());
            if self.signals.ending() {
                break;
            }
            let rest = self.digest(rest);
            let moved = || !self.role.on_timer() && Report::branches(&self.project) != saw;
            if rest == NextWake::Again || (self.failing.is_none() && moved()) {
                continue;
            }
            if rest != said && self.failing.is_none() && !self.role.on_timer() {
                match &rest {
                    NextWake::Stuck(text) => tracing::warn!("{text}"),
                    NextWake::Until(_, text) if matches!(&said, NextWake::Until(_, last) if last == text) =>
                        {}
                    NextWake::Until(..) => tracing::info!("{}", rest.describe()),
                    _ => {}
                }
            }
            let doing = self.project.redact(&rest.describe());
            if self.failing.is_some() || matches!(rest, NextWake::Stuck(_)) {
                self.pulse.stuck(&doing, rest.until());
            } else {
                self.pulse.working(&doing, rest.until());
            }
            report(Report { rest: rest.clone(), saw });
            // Reckoned from the start of the pass, in case the clock was put back during it.
            let deadline = rest.until().map(|time| Deadline::reckoned(time, calendar, began));
            self.rest(&rest, deadline, &wake);
            said = rest;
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
        let rest = match self.role.pass(&context).map_err(anyhow::Error::downcast::<Limited>) {
            Ok(rest) => rest,
            Err(Ok(limit)) => return Ok(NextWake::Until(limit.until, limit.to_string())),
            Err(Err(error)) => return Err(error),
        };
        self.was_idle = rest == NextWake::Idle;
        self.options.take_over = false;
        Ok(rest)
    }

    /// Settings that have gone wrong leave the last good ones in force.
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
                self.pulse = keeping(&self.locks, pulse);
            }
            self.project = project;
        }
        self.project.set_alarms(
            "settings",
            fault.map(|text| Alarm::normal("unreadable", text)).as_slice(),
        )?;
        self.locks.renew(&self.project, self.role.name(), lock_scope(&*self.role))
    }

    /// Turns an error into a wait: a short one at first, and one with no end once it has lasted.
    fn digest(&mut self, rest: Result<NextWake>) -> NextWake {
        let role = self.role.name();
        let config = &self.project.config;
        let error = match rest {
            Ok(rest) => {
                if self.failing.take().is_some() {
                    tracing::info!("working again");
                }
                // If the alert cannot be cleared, the next pass clears it.
                let _ = self.project.set_alarms(&format!("failing {role}"), &[]);
                return rest;
            }
            Err(error) => format!("{error:#}"),
        };
        if let Some(switch) = self.project.switch().filter(|_| !self.role.on_timer()) {
            self.failing = Some((error, Instant::now()));
            return NextWake::Halted(switch.to_string());
        }
        let (last, since) = self.failing.take().unwrap_or_else(|| (String::new(), Instant::now()));
        if last != error {
            // An error would have the watchdog raise an alert for what may pass; one that lasts
            // gets its own below.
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
        // The three roles that fetch would all say the same of a remote that is gone.
        let has_fetched_since = self.project.clone.age().is_some_and(|age| age < since.elapsed());
        if (role == "watch" || self.role.on_timer() || has_fetched_since) && !self.watchdog_tells()
        {
            let alarm = Alarm::urgent("pass", format!("{role} cannot do its work: {error}"));
            // If the alert cannot be stored, the next failed pass raises it again.
            let _ = self.project.set_alarms(&format!("failing {role}"), &[alarm]);
        }
        NextWake::Stuck(format!("failing: {error}"))
    }

    /// Whether the watchdog reports what makes passes fail: a low disk, or a remote or service that
    /// does not answer.
    fn watchdog_tells(&self) -> bool {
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

    fn rest(&self, rest: &NextWake, deadline: Option<Deadline>, wake: &Wake) {
        let started = Instant::now();
        let poll = self.project.config.poll;
        // The next fetch is due one poll after the last, whichever role made it.
        let age = self.project.clone.age().filter(|_| self.failing.is_none()).unwrap_or_default();
        let longest = match rest {
            NextWake::Until(..) if self.role.on_timer() => Duration::MAX,
            _ if self.role.on_timer() => poll,
            _ => poll.saturating_sub(age),
        };
        // A build that is killed leaves no file to wake on.
        let running = if matches!(rest, NextWake::Busy(..)) {
            self.project.home.builds()
        } else {
            Vec::new()
        };
        let glance =
            if running.is_empty() { self.pulse.period() } else { Duration::from_millis(200) };
        loop {
            let timed = deadline.map(|deadline| deadline.left());
            let left =
                longest.saturating_sub(started.elapsed()).min(timed.unwrap_or(Duration::MAX));
            if wake.woken() || self.signals.ending() {
                return;
            }
            self.signals.park(left.clamp(Duration::from_millis(5), glance));
            self.pulse.tick();
            if left.is_zero() || running.iter().any(|build| !build.is_running()) {
                return;
            }
        }
    }
}

/// A role that runs on a timer writes no paperwork, so each home may have one.
fn lock_scope(role: &dyn Role) -> LockScope {
    if role.on_timer() { LockScope::Home } else { LockScope::Paperwork }
}

/// Has each beat take the locks again, if they were deleted along with the home.
fn keeping(locks: &Locks, pulse: Pulse) -> Pulse {
    let locks = locks.clone();
    pulse.before_each_beat(move || locks.restore())
}

impl Report {
    /// The remote's branches as Relay's clone has them now.
    pub fn branches(project: &Project) -> Option<String> {
        project.clone.branches().ok().map(|branches| format!("{branches:?}"))
    }
}
