//! Names from earlier releases, kept for programs that were written against them. Relay itself uses
//! none of them.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use relay_agent::{Outcome, Progress, Request};
use relay_config::{Agent, Config};
use relay_process::{Marker, Spec};
use relay_project::Project;

use crate::Commands;

#[deprecated(note = "renamed to `BuildOutcome`")]
pub type Verdict = crate::BuildOutcome;

#[deprecated(note = "use `Commands`")]
pub fn shell(
    config: &Config,
    command: &str,
    dir: &Path,
    marker: &Marker,
    timeout: Duration,
) -> Spec {
    Commands::new(config, dir, marker.clone(), || false).spec(command, dir, timeout)
}

#[deprecated(note = "use `Commands::ask`")]
pub fn agent_request(
    project: &Project,
    (agent, entry): (&Agent, Option<&str>),
    prompt: String,
    worktree: &Path,
    marker: Marker,
    log: &Path,
) -> Request {
    Commands::new(&project.config, &project.checkout, marker, || false)
        .logging_to(log)
        .agent_request(agent, entry, prompt, worktree)
}

#[deprecated(note = "use `Commands::ask`")]
pub fn ask(
    request: Request,
    schema: serde_json::Value,
    evidence: &Path,
    cancel: &dyn Fn() -> bool,
    on_progress: &mut dyn FnMut(&Progress),
) -> Result<Outcome> {
    crate::commands::agents::run_for_answer(
        request,
        schema,
        evidence,
        &|_, spec, _| Ok(spec),
        cancel,
        on_progress,
    )
}
