//! `relay doctor`: finds, before the night, what would spoil it.

mod checks;
mod hooks;
mod repository;
mod services;

use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::Context;
use relay_project::Project;

use self::checks::CHECKS;
pub(crate) use self::repository::preflight;
pub(crate) use self::services::on_forge;
use crate::exit::{Exit, TROUBLE};
use crate::{say, service};

pub(crate) enum Finding {
    Fine(String),
    Warning(String),
    Failure(String),
}

impl Finding {
    pub fn line(&self, project: &Project, name: &str) -> String {
        let (word, text) = match self {
            Self::Fine(text) => ("ok", text),
            Self::Warning(text) => ("warn", text),
            Self::Failure(text) => ("FAIL", text),
        };
        let text = relay_process::plain_text(&project.redact(text))
            .trim()
            .replace('\n', &format!("\n{:17}", ""));
        format!("{word:<5} {name:<10} {text}")
    }
}

/// Whether `setup` and `test` are run too.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Trial {
    None,
    InSandbox,
}

impl Trial {
    pub fn wanted(is_asked_for: bool) -> Self {
        if is_asked_for { Self::InSandbox } else { Self::None }
    }
}

/// Becomes a doctor that has only what a service would have.
pub(crate) fn as_service(project: &Project, trial: Trial) -> Exit {
    say(
        "Checking with only the variables that a service has; `relay doctor --here` uses this shell's.\n",
    )?;
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["doctor", "--here"]).args(project.settings_flag());
    command.args((trial == Trial::InSandbox).then_some("--sandbox"));
    // The marks only say whose descendant this is.
    let marks =
        std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("RELAY_MARK_"));
    Err(command.env_clear().envs(marks).envs(service::environment::whole(project)).exec())
        .context("cannot run relay")?
}

pub(crate) fn here(project: &Project, trial: Trial) -> Exit {
    let mut failures = 0;
    let trial = (trial == Trial::InSandbox).then_some(checks::SANDBOX_TRIAL);
    for (name, check) in CHECKS.into_iter().chain(trial) {
        for finding in check(project) {
            failures += usize::from(matches!(finding, Finding::Failure(_)));
            say(&finding.line(project, name))?;
        }
    }
    match failures {
        0 => say("\nRelay is ready. `relay drill` proves that its guards fire on this machine."),
        _ => say(&format!("\n{failures} to fix before Relay is left alone.")).map(|_| TROUBLE),
    }
}
