//! What every step of a build needs: its limits, its log, and the signs of life that it gives.

use std::cell::{Cell, RefCell};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, Utc};
use relay_agent::Usage;
use relay_home::{BuildDir, Progress, Pulse};
use relay_process::{Finished, Marker, Spec};
use relay_project::Project;
use relay_protocol::Brief;

use crate::Order;
use crate::remote::news::Post;

pub(crate) struct Job<'a> {
    pub project: &'a Project,
    pub dir: &'a BuildDir,
    pub order: &'a Order,
    pub brief: Brief,
    pub marker: Marker,
    pub log: PathBuf,
    /// The start of the budget day that pays for it.
    pub day: DateTime<Utc>,
    /// Set on a cluster's worker.
    pub post: Option<Post>,
    window_ends: Option<DateTime<Utc>>,
    signalled: &'a dyn Fn() -> bool,
    pulse: Pulse,
    progress: RefCell<Progress>,
    usage: Cell<Usage>,
    report: RefCell<Vec<String>>,
    cancelled: Cell<bool>,
}

impl<'a> Job<'a> {
    pub fn new(
        project: &'a Project,
        dir: &'a BuildDir,
        order: &'a Order,
        signalled: &'a dyn Fn() -> bool,
    ) -> Result<Self> {
        let (config, logs) = (&project.config, project.home.brief_logs(&dir.key));
        fs::create_dir_all(&logs)?;
        let (attempt, model, started) = (order.attempt, order.model.clone(), order.started);
        Ok(Self {
            project,
            dir,
            order,
            brief: Brief::parse("brief.md", order.brief.as_bytes())?,
            marker: crate::marker(project, &dir.key),
            log: logs.join(format!("{}-attempt-{attempt}.log", started.format("%Y%m%dT%H%M%S%3f"))),
            day: config.budget.day_start(started),
            post: dir.preamble().exists().then(Post::new),
            window_ends: config.budget.window_ends(started),
            signalled,
            pulse: dir.pulse(config.watchdog.silent_after),
            progress: RefCell::new(Progress { attempt, model, started, ..Progress::default() }),
            usage: Cell::default(),
            report: RefCell::default(),
            cancelled: Cell::new(false),
        })
    }

    /// Whether to save the work and end. The build looks at the switches itself, so they act with the watcher dead.
    pub fn cancelled(&self) -> bool {
        self.pulse.tick();
        self.post.iter().for_each(|post| post.tick(self));
        let cancelled = self.cancelled.get()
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
        self.pulse.doing(stage, false);
        let mut progress = self.progress.borrow_mut();
        if progress.stage != stage || !action.is_empty() {
            (progress.stage, progress.action) = (stage.into(), action.into());
            let _ = self.dir.set_progress(&progress);
        }
    }

    pub fn progress(&self) -> Progress {
        self.progress.borrow().clone()
    }

    /// Records what the agent has done and cost so far, so that a kill loses neither.
    pub fn advance(&self, action: &str, usage: Usage) {
        if self.usage.replace(usage).usd != usage.usd {
            let _ = self.project.home.spend(self.day, &self.order.serial, usage.usd);
            let today =
                self.project.config.budget.usd_per_day.is_some_and(|cap| self.project.home.spent(self.day) > cap);
            self.cancelled.set(self.cancelled.get() || today);
        }
        let mut progress = self.progress.borrow_mut();
        (progress.action, progress.usd, progress.estimated) = (self.project.redact(action), usage.usd, usage.estimated);
        let _ = self.dir.set_progress(&progress);
    }

    pub fn usage(&self) -> Usage {
        self.usage.get()
    }

    /// Adds a line of Relay's own to the build's log.
    pub fn note(&self, line: &str) {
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

    /// Runs one of the owner's commands in a worktree.
    pub fn shell(&self, command: &str, dir: &Path, timeout: Duration) -> Result<Finished> {
        let mut spec = Spec::shell(command, dir, &self.marker, timeout);
        (spec.env, spec.env_remove, spec.log) = (self.env(command), self.withheld(command), Some(self.log.clone()));
        relay_process::run(&spec, &|| self.cancelled())
    }

    /// The variables that the owner's commands name.
    pub fn env(&self, command: &str) -> Vec<(OsString, OsString)> {
        let withheld = self.withheld(command);
        let named = self.project.config.command_env().into_iter().map(|(name, value)| (name.into(), value.into()));
        named.filter(|(name, _)| !withheld.contains(name)).collect()
    }

    /// The variables that `command` does not get.
    pub fn withheld(&self, command: &str) -> Vec<OsString> {
        self.project.config.withheld_from(command).into_iter().map(OsString::from).collect()
    }
}
