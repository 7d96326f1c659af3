//! Builds an agent's command, and puts questions to agents that only read.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use anyhow::Result;
use relay_agent::{Inquiry, Outcome, Progress, Provider, Request};
use relay_config::Agent;
use relay_process::{Spec, shell_quote};
use relay_protocol::BriefId;
use relay_sandbox::Policy;
use serde_json::Value;

use super::Commands;
use crate::{GRACE, SpendingMeter};

/// The file in which an agent that is a plain command writes its answer.
const ANSWER: &str = "answer.json";

/// A question for an agent that only reads.
#[derive(Debug)]
pub struct Question<'a> {
    pub agent: &'a Agent,
    /// An entry like those of the agent's `models`.
    pub model: Option<&'a str>,
    pub prompt: String,
    /// The JSON Schema of the answer.
    pub schema: Value,
    /// The folder that the agent works in.
    pub dir: &'a Path,
    /// A second folder that it may read. An agent that is a plain command writes its answer there.
    pub evidence: &'a Path,
    /// The brief that the question is about.
    pub brief: Option<&'a BriefId>,
    /// Counts the cost against the day's cap. Without one, only `usd_per_brief` limits it.
    pub meter: Option<&'a SpendingMeter<'a>>,
}

impl Commands<'_> {
    /// Asks a fresh agent. The outcome says how it ended, also if it was stopped.
    pub fn ask(&self, question: Question) -> Result<Outcome> {
        let Question { agent, model, prompt, schema, dir, evidence, brief, meter } = question;
        fs::create_dir_all(evidence)?;
        let mut request = self.agent_request(agent, model, prompt, dir);
        if let Some(brief) = brief {
            request.env.push(("RELAY_BRIEF".into(), brief.to_string().into()));
        }
        let left_today = meter.map(SpendingMeter::left).transpose()?.flatten();
        request.max_usd =
            self.config.budget.usd_per_brief.into_iter().chain(left_today).reduce(f64::min);
        let cancel = || (self.cancel)() || meter.is_some_and(SpendingMeter::must_stop);
        let record = |usd| {
            if let Some(meter) = meter {
                meter.record(usd);
            }
        };
        let mut on_progress = |progress: &Progress| record(progress.usage.usd);
        let wrap = |request: &Request, spec, scratch: &Path| {
            self.confine_agent(request, spec, scratch, |policy| {
                policy.read.push(evidence.into());
                policy.write.push(evidence.join(ANSWER));
            })
        };
        let outcome = run_for_answer(request, schema, evidence, &wrap, &cancel, &mut on_progress)?;
        record(outcome.usage.usd);
        Ok(outcome)
    }

    /// A run of the executor. It runs `setup` and `test` itself, so it gets their variables too.
    pub(crate) fn executor_request(
        &self,
        model: Option<&str>,
        prompt: String,
        worktree: &Path,
        variables: Vec<(OsString, OsString)>,
    ) -> Request {
        let mut request = self.agent_request(&self.config.agent, model, prompt, worktree);
        request.env = [self.variables_for(""), request.env, variables].concat();
        request.max_turns = self.config.agent.max_turns;
        let relay = shell_quote(&relay_project::program("relay").to_string_lossy());
        request.guard = Some(format!("{relay} guard --build"));
        request
    }

    /// Runs the executor. `on_tick` is called many times a second while it works.
    pub(crate) fn run_executor(
        &self,
        request: &Request,
        let_in: &dyn Fn(&mut Policy),
        on_tick: &dyn Fn(),
        on_progress: &mut dyn FnMut(&Progress),
    ) -> Outcome {
        let cancel = || {
            on_tick();
            (self.cancel)()
        };
        let wrap = |spec, scratch: &Path| self.confine_agent(request, spec, scratch, let_in);
        relay_agent::run_wrapped(request, &wrap, &cancel, on_progress)
    }

    /// A run of `agent` in `dir`, with its own key and none of the owner's other credentials.
    pub(crate) fn agent_request(
        &self,
        agent: &Agent,
        model: Option<&str>,
        prompt: String,
        dir: &Path,
    ) -> Request {
        let (provider, model) = agent.resolve(model);
        let log = self.log.as_deref().unwrap_or(Path::new("/dev/null"));
        let mut request = Request::new(provider, prompt, dir, self.marker.clone(), log);
        request.command = agent_command(self.checkout, agent, provider, Some(dir));
        request.model = model.map(Into::into);
        request.timeout = agent.timeout;
        request.silence = agent.silence;
        request.max_usage = self.config.budget.usage;
        request.env = self.config.agent_env();
        request.env_remove = self.withheld_from("");
        // `setup` may need the SSH agent for a private dependency. An agent could only push with
        // it.
        request.env_remove.push("SSH_AUTH_SOCK".into());
        if provider == Provider::Command && agent.acp_command().is_some() {
            request.use_acp(&relay_project::program("relay"));
        }
        request
    }
}

/// Runs `request` for an answer in `schema`.
pub(crate) fn run_for_answer(
    mut request: Request,
    schema: Value,
    evidence: &Path,
    wrap: &dyn Fn(&Request, Spec, &Path) -> Result<Spec>,
    cancel: &dyn Fn() -> bool,
    on_progress: &mut dyn FnMut(&Progress),
) -> Result<Outcome> {
    let file = evidence.join(ANSWER);
    // It is empty and not absent, so that a sandbox can let in this one file.
    relay_home::write_file(&file, b"")?;
    request.prompt += &format!("\n\nAnswer in this JSON Schema:\n\n{schema}\n");
    request.env.extend([
        ("RELAY_MODEL".into(), request.model.clone().unwrap_or_default().into()),
        ("RELAY_ANSWER".into(), file.clone().into()),
    ]);
    request.inquiry = Some(Inquiry { evidence: evidence.into(), schema });
    let wrap = |spec, scratch: &Path| wrap(&request, spec, scratch);
    let mut outcome = relay_agent::run_wrapped(&request, &wrap, cancel, on_progress);
    request.marker.sweep(GRACE);
    outcome.answer = relay_home::read_json(&file).or(outcome.answer);
    Ok(outcome)
}

/// `agent.command` as it is run. A script that the owner has not committed is missing from the
/// worktree, so the checkout's is named in its place.
pub(crate) fn agent_command(
    checkout: &Path,
    agent: &Agent,
    provider: Provider,
    worktree: Option<&Path>,
) -> Option<String> {
    let command = agent.command_of(provider)?;
    let in_checkout = |path: &str| checkout.join(path).display().to_string();
    if provider != Provider::Command {
        let is_script = command.contains('/') && checkout.join(command).is_file();
        return Some(if is_script { in_checkout(command) } else { command.into() });
    }
    let mut words: Vec<String> = command.split(' ').map(str::to_owned).collect();
    for (index, script) in scripts_in_checkout(checkout, command) {
        let is_in_worktree = worktree.is_some_and(|dir| dir.join(script).exists());
        if script.contains(['/', '.']) && !is_in_worktree {
            words[index] = shell_quote(&in_checkout(script));
        }
    }
    Some(words.join(" "))
}

/// The files of the checkout that an agent's command runs, each with its place among the words. The
/// first word is the program, and the second may be the script that an interpreter is given.
pub(crate) fn scripts_in_checkout<'a>(checkout: &Path, command: &'a str) -> Vec<(usize, &'a str)> {
    let first_words = command.split(' ').take(2).enumerate();
    first_words.filter(|(_, word)| checkout.join(word).is_file()).collect()
}
