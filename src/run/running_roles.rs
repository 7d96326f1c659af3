//! The roles of one run, each on a thread, and the watchdog in a process of its own.

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::Result;
use relay_build::GRACE;
use relay_paperwork::Papers;
use relay_process::{Lock, Marker};
use relay_project::{Project, role_command};
use relay_protocol::Turn;
use relay_role::{NextWake, Options, Report, Role, Runner, Signals};
use relay_status::Screen;

/// How long a run that is over waits for a snapshot to finish. One that is cut short harms nothing.
const LAST_SNAPSHOT: Duration = Duration::from_secs(1);

/// How often the screen is drawn and the roles are looked at, and how often while nothing moves.
const REDRAW: Duration = Duration::from_millis(200);
const STILL: Duration = Duration::from_secs(20);

/// How long the start of a run may wait for the remote before the watchdog is started ahead of the
/// roles.
const SLOW_START: Duration = Duration::from_millis(500);

/// The scope of a canary that a stopped run has left behind.
const HANDED_OVER: &str = "handed-over";

pub(crate) struct RunningRoles<'a> {
    project: &'a Project,
    options: Options,
    signals: &'a Signals,
    runners: Vec<Runner>,
    /// `None` where a timer or a service has that role.
    backup: Option<Runner>,
    hired: Instant,
    has_watchdog: Cell<bool>,
    /// Set when the working window closes on a run that has `stages`.
    pub dawn: Arc<AtomicBool>,
}

type Reports = Arc<Mutex<Vec<Report>>>;

impl<'a> RunningRoles<'a> {
    /// Takes the locks of the roles that move the paperwork; fails if one is running already.
    pub fn start(project: &'a Project, options: Options, signals: &'a Signals) -> Result<Self> {
        project.marker(HANDED_OVER).sweep(GRACE);
        let roles: [Box<dyn Role>; 3] = [
            Box::<relay_watch::Watch>::default(),
            Box::<relay_reviewer::Reviewer>::default(),
            Box::<relay_canary::Canary>::default(),
        ];
        let routine = Box::<relay_routine::Routine>::default();
        let dawn = Arc::clone(&routine.dawn);
        let routine: Option<Box<dyn Role>> = project.config.routine.is_on().then_some(routine);
        let roles = roles.into_iter().chain(routine);
        let runners = roles
            .map(|role| Runner::new(role, project, options, signals))
            .collect::<Result<_>>()?;
        let backup = Runner::new(
            Box::new(relay_backup::Backup),
            project,
            Options { take_over: false, ..options },
            signals,
        )
        .ok();
        Ok(Self {
            project,
            options,
            signals,
            runners,
            backup,
            hired: Instant::now(),
            has_watchdog: Cell::new(false),
            dawn,
        })
    }

    /// Keeps the roles' heartbeats going while the run waits to begin, and has the watchdog watch a
    /// wait that lasts. Says whether the process has been asked to end.
    pub fn wait_to_begin(&self) -> bool {
        self.runners.iter().chain(&self.backup).for_each(Runner::tick);
        if self.hired.elapsed() >= SLOW_START {
            self.start_watchdog();
        }
        self.signals.ending()
    }

    /// Ends a run that never began.
    pub fn abort(self) {
        if self.has_watchdog.get() {
            self.project.marker("watchdog").sweep(GRACE);
        }
        self.runners.into_iter().chain(self.backup).for_each(Runner::dismiss);
    }

    /// Works until nothing can move, a signal comes or `go_on` says no. Returns what the roles were
    /// left waiting for.
    pub fn work(mut self, screen: &Screen, go_on: &mut dyn FnMut() -> bool) -> Vec<String> {
        let project = self.project;
        let signals = self.signals;
        let reports: Reports =
            Arc::new(Mutex::new(vec![
                Report { rest: NextWake::Again, saw: None };
                self.runners.len()
            ]));
        let threads: Vec<_> = self
            .runners
            .drain(..)
            .enumerate()
            .map(|(at, runner)| follow(runner, at, &reports))
            .collect();
        let backup = self.backup.take().map(|runner| thread::spawn(move || runner.follow(&|_| {})));
        self.start_watchdog();

        let mut drawn = Instant::now();
        let mut stalls = loop {
            let now = reports.lock().unwrap_or_else(PoisonError::into_inner).clone();
            if signals.ending()
                || !go_on()
                || threads.iter().any(JoinHandle::is_finished)
                || !self.options.follow && is_over(project, &now)
            {
                break stalls(&now);
            }
            let is_drawn = drawn.elapsed() >= REDRAW;
            if is_drawn {
                screen.refresh(project);
                drawn = Instant::now();
            }
            // A role's report ends the wait.
            let is_still = self.options.follow
                && is_drawn
                && !now.iter().any(|report| report.rest.is_moving());
            signals.park(if is_still { STILL } else { REDRAW });
        };
        signals.finish();
        let signalled = signals.exit_code().is_some();
        if !signalled {
            // The watchdog may be the one that is delivering the run's last alert.
            project.alerts.drain();
        }
        project.marker("watchdog").sweep(GRACE);
        if signalled {
            relay_watch::end_builds(project);
        }
        if threads.into_iter().filter_map(|thread| thread.join().err()).count() > 0 {
            stalls
                .push("a role crashed, which is a fault in Relay; run it again to carry on".into());
        }
        if signalled {
            // Watch may have started one more before it saw the signal.
            relay_watch::end_builds(project);
            self.hand_over_canary();
        }
        let ended = Instant::now();
        while backup.as_ref().is_some_and(|thread| !thread.is_finished())
            && ended.elapsed() < LAST_SNAPSHOT
        {
            thread::sleep(Duration::from_millis(10));
        }
        stalls
    }

    /// It outlives a run that is killed, which is when it is needed. The next run replaces it.
    /// Where a timer or a service has a watchdog, the run leaves it to that.
    fn start_watchdog(&self) {
        if self.has_watchdog.replace(true) {
            return;
        }
        let marker = self.project.marker("watchdog");
        marker.sweep(GRACE);
        if !Lock::is_held(self.project.home.lock("watchdog")) {
            self.detach("watchdog", &["--follow"], &marker);
        }
    }

    /// A signal acts like `.halt`, under which a merge is still judged, and reverted if need be.
    fn hand_over_canary(&self) {
        let waiting =
            Papers::read(self.project).is_ok_and(|papers| papers.slot.turn() == Turn::Canary);
        if waiting && self.project.switch() != Some(relay_project::Switch::Stop) {
            tracing::warn!(
                "a merge has yet to be judged, so the canary goes on alone; `relay halt --stop` ends it"
            );
            self.detach("canary", &[], &self.project.marker(HANDED_OVER));
        }
    }

    fn detach(&self, role: &str, flags: &[&str], marker: &Marker) {
        let (program, mut args) = role_command(role);
        args.extend(flags.iter().map(ToString::to_string).chain(self.project.settings_flag()));
        let env = self.project.child_env(marker);
        // The role writes its own log; this file gets only what it prints.
        let printed = self.project.home.path(&format!("logs/{role}.out"));
        if let Err(error) =
            relay_process::spawn_detached(program, args, &self.project.checkout, &env, &printed)
        {
            tracing::error!("the {role} is not running: {error:#}");
        }
    }
}

fn follow(runner: Runner, at: usize, reports: &Reports) -> JoinHandle<()> {
    let reports = Arc::clone(reports);
    let main = thread::current();
    thread::spawn(move || {
        runner.follow(&|report| {
            reports.lock().unwrap_or_else(PoisonError::into_inner)[at] = report;
            main.unpark();
        });
    })
}

/// Whether every role is idle, and has seen all that the others did.
fn is_over(project: &Project, reports: &[Report]) -> bool {
    if reports.iter().any(|report| report.rest.is_moving()) {
        return false;
    }
    let branches = Report::branches(project);
    reports.iter().all(|report| report.saw == branches)
}

fn stalls(reports: &[Report]) -> Vec<String> {
    let mut stalls: Vec<String> = reports
        .iter()
        .filter(|report| matches!(report.rest, NextWake::Stuck(_)))
        .map(|report| report.rest.describe())
        .collect();
    stalls.dedup();
    stalls
}
