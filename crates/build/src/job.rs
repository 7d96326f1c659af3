//! What every step of a build needs: its limits, its log, and the signs of life that it gives.

use std::cell::{Cell, RefCell};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, Utc};
use relay_agent::Usage;
use relay_config::Hooks;
use relay_home::{BuildDir, Home, Progress, Pulse, write_json};
use relay_process::Marker;
use relay_project::Project;
use relay_protocol::Brief;

use crate::commands::Caller;
use crate::remote::status::WorkerReporter;
use crate::{Commands, Observations, Order, SpendingMeter, TargetTests};

pub(crate) struct Job<'a> {
    pub project: &'a Project,
    pub dir: &'a BuildDir,
    pub order: &'a Order,
    pub brief: Brief,
    pub marker: Marker,
    pub log: PathBuf,
    pub meter: SpendingMeter<'a>,
    /// Set on a cluster's worker.
    pub worker: Option<WorkerReporter>,
    window_ends: Option<DateTime<Utc>>,
    signalled: &'a dyn Fn() -> bool,
    pulse: Pulse,
    progress: RefCell<Progress>,
    usage: Cell<Usage>,
    report: RefCell<Vec<String>>,
    observations: RefCell<Observations>,
    cancelled: Cell<bool>,
}

impl<'a> Job<'a> {
    pub fn new(
        project: &'a Project,
        dir: &'a BuildDir,
        order: &'a Order,
        signalled: &'a dyn Fn() -> bool,
    ) -> Result<Self> {
        let config = &project.config;
        let logs = project.home.brief_logs(&dir.key);
        fs::create_dir_all(&logs)?;
        let attempt = order.attempt;
        let model = order.model.clone();
        let started = order.started;
        Ok(Self {
            project,
            dir,
            order,
            brief: Brief::parse("brief.md", order.brief.as_bytes())?,
            marker: crate::marker(project, &dir.key),
            log: logs.join(format!("{}-attempt-{attempt}.log", started.format("%Y%m%dT%H%M%S%3f"))),
            meter: SpendingMeter::new(project, &order.serial, started),
            worker: dir.preamble().exists().then(WorkerReporter::new),
            window_ends: config.budget.window_ends(started),
            signalled,
            pulse: dir.pulse(config.watchdog.silent_after),
            progress: RefCell::new(Progress { attempt, model, started, ..Progress::default() }),
            usage: Cell::default(),
            report: RefCell::default(),
            observations: RefCell::default(),
            cancelled: Cell::new(false),
        })
    }

    /// Whether to save the work and end. The build looks at the switches itself, so they act with
    /// the watcher dead.
    pub fn cancelled(&self) -> bool {
        self.pulse.tick();
        self.worker.iter().for_each(|worker| worker.tick(self));
        let cancelled = self.cancelled.get()
            || self.meter.must_stop()
            || (self.signalled)()
            || self.project.switch().is_some()
            || self.dir.cancel().exists()
            || !self.dir.order().exists()
            || self.window_ends.is_some_and(|end| Utc::now() >= end);
        self.cancelled.set(cancelled);
        cancelled
    }

    /// Announces work with git that cannot be cut short, and may take long in a large repository.
    pub fn allow_git(&self) {
        self.pulse.allow(Duration::from_mins(10));
    }

    pub fn stage(&self, stage: &str) {
        self.note(&format!("── {stage}"));
        self.show(stage, "");
    }

    /// Says where the build stands, with no line in its log.
    pub fn show(&self, stage: &str, action: &str) {
        self.pulse.working(stage, None);
        let mut progress = self.progress.borrow_mut();
        if progress.stage != stage || !action.is_empty() {
            progress.stage = stage.into();
            progress.action = action.into();
            self.publish(&progress);
        }
    }

    fn publish(&self, progress: &Progress) {
        // Progress is only for display, so a full disk must not end the build here.
        let _ = self.dir.set_progress(progress);
    }

    pub fn progress(&self) -> Progress {
        self.progress.borrow().clone()
    }

    /// Records what the agent has done and cost so far, so that a kill loses neither.
    pub fn advance(&self, action: &str, usage: Usage) {
        if self.usage.replace(usage).usd != usage.usd {
            self.meter.record(usage.usd);
        }
        let mut progress = self.progress.borrow_mut();
        progress.action = self.project.redact(action);
        progress.usd = usage.usd;
        progress.estimated = usage.estimated;
        self.publish(&progress);
    }

    pub fn usage(&self) -> Usage {
        self.usage.get()
    }

    /// Adds a line of Relay's own to the build's log.
    pub fn note(&self, line: &str) {
        // A full disk costs the line, and not the build.
        let _ = relay_process::append_to_log(&self.log, format!("{line}\n").as_bytes());
    }

    /// Adds a part to the report.
    pub fn add_to_report(&self, text: &str) {
        self.report.borrow_mut().push(self.project.redact(text.trim()));
    }

    pub fn report(&self) -> String {
        self.report.borrow().join("\n\n")
    }

    pub fn leave(&self) {
        self.pulse.leave();
    }

    pub fn observe(&self, note: impl FnOnce(&mut Observations)) {
        note(&mut self.observations.borrow_mut());
    }

    pub fn observations(&self) -> Observations {
        self.observations.borrow().clone()
    }

    /// Leaves the observations for watch. A trial of the target that a cluster's worker made is
    /// remembered here too.
    pub fn save_observations(&self) -> Result<()> {
        let observations = self.observations();
        if let Some(trial) = &observations.target {
            TargetTests::of(self.project).record(&self.order.target, trial)?;
        }
        if observations == Observations::default() {
            return Ok(());
        }
        write_json(&self.dir.observations(), &observations)
    }

    /// Gives a cluster's worker what only this machine has: the owner's hooks, and what is known of
    /// the target's tests.
    pub fn equip_worker(&self, workers_checkout: &Path, workers_home: &Home) -> Result<()> {
        if self.project.config.rules.hooks == Hooks::Run {
            crate::hooks::copy_owners_hooks(&self.project.checkout, workers_checkout)?;
        }
        TargetTests::of(self.project).copy_to(workers_home)
    }

    /// The door through which this build runs its commands.
    pub fn commands(&self) -> Commands<'_> {
        let project = self.project;
        let caller = if self.worker.is_some() { Caller::WorkerBuild } else { Caller::Build };
        Commands::of(project, self.marker.clone(), || self.cancelled())
            .called_by(caller)
            .logging_to(&self.log)
            .announcing(|stage| self.stage(stage))
    }
}
