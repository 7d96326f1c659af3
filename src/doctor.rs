//! `relay doctor`: finds, before the night, what would spoil it.

mod checks;
mod hooks;
mod repository;
mod services;
mod slot;

use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::Context;
use relay_project::Project;
use relay_role::Signals;

use self::checks::CHECKS;
pub(crate) use self::repository::preflight;
pub(crate) use self::services::on_forge;
use crate::cli::Trials;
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

/// Becomes a doctor that has only what a service would have.
pub(crate) fn as_service(project: &Project, trials: Trials) -> Exit {
    say(
        "Checking with only the variables that a service has; `relay doctor --here` uses this shell's.\n",
    )?;
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["doctor", "--here"]).args(project.settings_flag());
    command.args(trials.sandbox.then_some("--sandbox"));
    command.args(trials.commands.then_some("--try"));
    // The marks only say whose descendant this is.
    let marks =
        std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("RELAY_MARK_"));
    Err(command.env_clear().envs(marks).envs(service::environment::whole(project)).exec())
        .context("cannot run relay")?
}

pub(crate) fn here(project: &Project, trials: Trials) -> Exit {
    let mut failures = 0;
    let trial = trials.sandbox.then_some(checks::SANDBOX_TRIAL);
    for (name, check) in CHECKS.into_iter().chain(trial) {
        for finding in check(project) {
            failures += usize::from(matches!(finding, Finding::Failure(_)));
            say(&finding.line(project, name))?;
        }
    }
    if trials.commands {
        failures += crate::trial::try_commands(project, &Signals::catch()?)?;
    }
    match failures {
        0 => say("\nRelay is ready. `relay drill` proves that its guards fire on this machine."),
        _ => say(&format!("\n{failures} to fix before Relay is left alone.")).map(|_| TROUBLE),
    }
}
