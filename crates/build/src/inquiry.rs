//! Puts a question to an agent outside any build or review, as `relay plan` and the digest do.

use std::path::Path;

use anyhow::{Result, bail};
use relay_agent::{Ending, Outcome};
use relay_project::Project;
use serde_json::Value;

use crate::{Commands, Question};

/// Asks the reviewing agent, or else the executor on its strongest model, in `dir`. Any ending but
/// a clean one is an error.
pub fn inquire(
    project: &Project,
    prompt: &str,
    schema: Value,
    dir: &Path,
    scratch: &Path,
    cancel: &dyn Fn() -> bool,
) -> Result<Option<Value>> {
    let config = &project.config;
    let agent = config.review.agent.as_ref().unwrap_or(&config.agent);
    let marker = project.marker("inquiry").child(&std::process::id().to_string());
    let commands = Commands::of(project, marker, cancel).logging_to(&scratch.join("agent.log"));
    let question = Question {
        agent,
        model: agent.models.last().map(String::as_str),
        prompt: prompt.into(),
        schema,
        dir,
        evidence: &scratch.join("evidence"),
        brief: None,
        meter: None,
    };
    match commands.ask(question)? {
        Outcome { ending: Ending::Finished, answer, .. } => Ok(answer),
        Outcome { ending, .. } => bail!("{}", project.redact(&ending.to_string())),
    }
}
