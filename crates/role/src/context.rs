//! What a pass is given.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use chrono::Utc;
use relay_home::{Event, Pulse, RunMode};
use relay_project::Project;

use crate::Signals;

/// The role of a command that a person or an agent runs. The switches do not stop it.
const COMMAND: &str = "command";

/// What a role can use during one pass. Each call to [`Self::ending`] also updates the heartbeat.
#[derive(Debug)]
pub struct PassContext<'a> {
    pub project: &'a Project,
    /// Whether this runner may take the paperwork from another machine.
    pub take_over: bool,
    pub(crate) role: &'static str,
    pub(crate) pulse: &'a Pulse,
    pub(crate) signals: &'a Signals,
}

impl PassContext<'_> {
    /// Does `work` for a command that is no role but shares a role's code. Its heartbeat goes into
    /// the project's home, so that should be a scratch one.
    pub fn for_command<T>(
        project: &Project,
        signals: &Signals,
        work: impl FnOnce(&PassContext) -> T,
    ) -> T {
        let role = COMMAND;
        let pulse = project.home.start_heartbeat(role, Duration::from_mins(1), RunMode::Once);
        work(&PassContext { project, take_over: false, role, pulse: &pulse, signals })
    }

    /// The same pass, with another view of the project.
    pub fn on<'b>(&'b self, project: &'b Project) -> PassContext<'b> {
        PassContext { project, ..*self }
    }

    /// Whether the process has been asked to end.
    pub fn ending(&self) -> bool {
        self.pulse.tick();
        self.signals.ending()
    }

    /// Whether work must end now: on a signal, `.halt` or `.stop`.
    pub fn interrupted(&self) -> bool {
        self.ending() || self.role != COMMAND && self.project.switch().is_some()
    }

    /// Says what the role is doing, for `relay status`.
    pub fn doing(&self, text: &str) {
        self.pulse.working(&self.project.redact(text), None);
    }

    /// Announces a step that may take `time` without updating the heartbeat, so that the role is
    /// not reported as frozen.
    pub fn allow(&self, time: Duration) {
        self.pulse.allow(time);
    }

    /// Fetches now.
    pub fn fetch(&self) -> Result<()> {
        self.project.fetch(&|| self.ending())
    }

    /// Waits. False if `cancel` cut that short.
    pub fn sleep(&self, time: Duration, cancel: &dyn Fn() -> bool) -> bool {
        let started = Instant::now();
        while !cancel() {
            self.pulse.tick();
            let Some(left) = time.checked_sub(started.elapsed()) else { return true };
            thread::sleep(left.min(Duration::from_millis(25)));
        }
        false
    }

    /// Logs what happened, and adds it to `events.jsonl`. `brief` is an identity without its `#`.
    pub fn record_event(&self, kind: &str, brief: Option<&dyn std::fmt::Display>, text: &str) {
        let brief = brief.map(ToString::to_string);
        let text = self.project.redact(text);
        match &brief {
            Some(brief) => tracing::info!("#{brief} {text}"),
            None => tracing::info!("{text}"),
        }
        self.project.home.record(&Event {
            time: Utc::now(),
            role: self.role.into(),
            kind: kind.into(),
            brief,
            text,
        });
    }
}
