//! Any shell command that reads the prompt from standard input.

use std::io;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use relay_process::{End, Spec, which};
use serde_json::Value;

use super::Adapter;
use super::claude::Claude;
use crate::event::Event;
use crate::preflight::{Env, run_briefly};
use crate::render::one_line;
use crate::state::RunState;
use crate::{Ending, Request, acp};

const NO_COMMAND: &str = "agent.provider is `command`, but there is no command. Set agent.command.";
/// `EX_TEMPFAIL` of sysexits.h.
const TRY_LATER: i32 = 75;

pub(super) struct ShellCommand;

impl Adapter for ShellCommand {
    fn preflight(&self, command: Option<&str>, _env: &Env) -> Result<String> {
        let command = command.filter(|command| !command.trim().is_empty()).context(NO_COMMAND)?;
        let shell = Path::new("/bin/sh");
        let (parsed, _) = run_briefly(shell, &["-n", "-c", command], &[])?;
        ensure!(
            parsed.ok(),
            "agent.command is not valid shell: {}. Correct it in relay.yaml.",
            one_line(&parsed.tail, 200)
        );
        // A relative path is looked up in the worktree, and anything but a plain word only when the
        // shell runs it.
        let word = command.split_whitespace().next().unwrap_or_default();
        let is_plain = word.chars().all(|c| c.is_alphanumeric() || "_-./".contains(c));
        let is_relative_path = word.contains('/') && !word.starts_with('/');
        if !is_plain || is_relative_path || command.contains("()") {
            return Ok("agent.command is valid shell; its program is looked up when it runs".into());
        }
        let found = if word.starts_with('/') {
            which(word).is_some()
        } else {
            run_briefly(shell, &["-c", r#"command -v -- "$1""#, "sh", word], &[])?.0.ok()
        };
        ensure!(
            found,
            "agent.command runs {word}, which is missing or not executable. Install it, or give \
             its full path."
        );
        Ok(format!("agent.command runs {word}"))
    }

    fn refusal(&self, request: &Request) -> Option<Ending> {
        let is_missing = request.command.as_deref().is_none_or(|command| command.trim().is_empty());
        is_missing.then(|| Ending::CannotStart(NO_COMMAND.into()))
    }

    fn spec(&self, request: &Request, _scratch: &Path) -> io::Result<Spec> {
        let command = request.command.as_deref().unwrap_or_default();
        let mut spec = Spec::shell(command, &request.dir, &request.marker, request.timeout);
        if request.acp_command().is_some() {
            spec.env.push((acp::MODEL.into(), request.model.clone().unwrap_or_default().into()));
            spec.env.extend(request.inquiry.as_ref().map(|_| (acp::READ_ONLY.into(), "1".into())));
        }
        Ok(Spec { stdin: Some(request.prompt.clone().into_bytes()), ..spec })
    }

    /// A command may be the bridge, or wrap Claude Code and pass its output on.
    fn parse(&self, line: &Value) -> Option<Vec<Event>> {
        acp::line::parse(line).or_else(|| Claude.parse(line))
    }

    fn judge_exit(&self, end: End, state: &RunState) -> Option<Ending> {
        let output = state.output_suffix();
        match end {
            End::Exited(126 | 127) => Some(Ending::CannotStart(format!(
                "agent.command {end}{output}. Check that it exists, is executable and is on PATH."
            ))),
            End::Exited(TRY_LATER) => Some(Ending::Outage(format!(
                "agent.command asked to be run again later (exit code 75){output}"
            ))),
            // Qwen Code retries a refused request for long, and in silence.
            End::Silent if state.bridged.is_some() && state.steps == 0 => Some(Ending::Outage(
                "The agent's model never answered. If this lasts, run the agent by hand.".into(),
            )),
            // A command need not print any event.
            End::Exited(0) if state.conclusion.is_none() && state.api_error.is_none() => {
                Some(Ending::Finished)
            }
            _ => None,
        }
    }

    fn login_advice(&self) -> &'static str {
        Claude.login_advice()
    }
}
