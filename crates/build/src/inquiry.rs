//! Puts a question to an agent that only reads.

use std::path::Path;

use anyhow::{Result, bail};
use relay_agent::{Ending, Inquiry, Outcome, Progress, Request};
use relay_config::Agent;
use relay_project::Project;
use serde_json::Value;

use crate::{GRACE, agent_request};

/// Runs `request` for an answer in `schema`. It may also read `evidence`, and a command writes its
/// answer there.
pub fn ask(
    mut request: Request,
    schema: Value,
    evidence: &Path,
    cancel: &dyn Fn() -> bool,
    on_progress: &mut dyn FnMut(&Progress),
) -> Result<Outcome> {
    let file = evidence.join("answer.json");
    relay_home::remove_file(&file)?;
    request.prompt += &format!("\n\nAnswer in this JSON Schema:\n\n{schema}\n");
    request.env.extend([
        ("RELAY_MODEL".into(), request.model.clone().unwrap_or_default().into()),
        ("RELAY_ANSWER".into(), file.clone().into()),
    ]);
    request.inquiry = Some(Inquiry { evidence: evidence.into(), schema });
    let mut outcome = relay_agent::run(&request, cancel, on_progress);
    request.marker.sweep(GRACE);
    outcome.answer = relay_home::read_json(&file).or(outcome.answer);
    Ok(outcome)
}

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
    let agent: &Agent = project.config.review.agent.as_ref().unwrap_or(&project.config.agent);
    let (marker, evidence) = (
        project.marker("inquiry").child(&std::process::id().to_string()),
        scratch.join("evidence"),
    );
    std::fs::create_dir_all(&evidence)?;
    let mut request = agent_request(
        project,
        (agent, agent.models.last().map(String::as_str)),
        prompt.into(),
        dir,
        marker,
        &scratch.join("agent.log"),
    );
    request.max_usd = project.config.budget.usd_per_brief;
    match ask(request, schema, &evidence, cancel, &mut |_| {})? {
        Outcome { ending: Ending::Finished, answer, .. } => Ok(answer),
        Outcome { ending, .. } => bail!("{}", project.redact(&ending.to_string())),
    }
}
