//! Claude Code: how it is started. `claude/output.rs` reads what it prints.

mod output;

use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Result, bail, ensure};
use relay_process::{End, Signal, Spec, is_root};
use serde_json::{Map, Value, json};

pub use self::output::estimate;
use super::{Adapter, text};
use crate::event::Event;
use crate::preflight::{Env, find_program, run_briefly};
use crate::render::one_line;
use crate::state::RunState;
use crate::{Ending, Inquiry, Request};

const MAX_PROMPT_BYTES: usize = 10_000_000;
/// Either of these in the CLI's environment silently turns every hook off.
const HOOKS_OFF: [&str; 2] = ["CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"];
/// With any setting source, the hooks of the change under review would run.
const READ_ONLY: [&str; 5] = [
    "--tools=Read,Grep,Glob",
    "--permission-mode=dontAsk",
    "--strict-mcp-config",
    "--setting-sources",
    "",
];
/// The user's settings that say how to reach the model and log in. A read-only run gets these, and
/// no others.
const CONNECTION: [&str; 9] = [
    "apiKeyHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
    "gcpAuthRefresh",
    "proxyAuthHelper",
    "forceLoginMethod",
    "forceLoginOrgUUID",
    "modelOverrides",
    "env",
];

pub(super) struct Claude;

impl Adapter for Claude {
    fn preflight(&self, command: Option<&str>, env: &Env) -> Result<String> {
        let program = find_program(command.unwrap_or("claude"), "@anthropic-ai/claude-code")?;
        let name = program.display();
        ensure!(
            !is_root(),
            "Claude Code refuses to work unattended as root. Run Relay as an ordinary user."
        );
        let (finished, stdout) = run_briefly(&program, &["auth", "status"], env)?;
        let status: Value = serde_json::from_str(&stdout).unwrap_or_default();
        match status["loggedIn"].as_bool() {
            Some(true) => Ok(format!("{name}, logged in ({})", text(&status["authMethod"]))),
            Some(false) => bail!(
                "Claude Code is not logged in. Run `claude auth login` as this user, or set ANTHROPIC_API_KEY or \
             CLAUDE_CODE_OAUTH_TOKEN; for a service, in Relay's env file."
            ),
            None => bail!(
                "Could not ask whether Claude Code is logged in: `{name} auth status` {} ({}). Run `claude update`.",
                finished.end,
                one_line(&finished.tail, 200)
            ),
        }
    }

    fn refusal(&self, request: &Request) -> Option<Ending> {
        let too_long = "The prompt is over Claude Code's limit of 10 MB. Shorten the brief.";
        (request.prompt.len() > MAX_PROMPT_BYTES).then(|| Ending::Failed(too_long.into()))
    }

    fn spec(&self, request: &Request, scratch: &Path) -> io::Result<Spec> {
        let fixed = ["-p", "--output-format", "stream-json", "--verbose"];
        let mut args = Vec::from(fixed.map(str::to_owned));
        match &request.inquiry {
            None => args.push("--dangerously-skip-permissions".into()),
            Some(Inquiry { evidence, schema }) => {
                args.extend(READ_ONLY.map(str::to_owned));
                args.extend([
                    format!("--add-dir={}", evidence.display()),
                    format!("--json-schema={schema}"),
                ]);
            }
        }
        // The value is joined by `=`, so that a model name from a brief cannot be read as an
        // option.
        args.extend(request.model.as_ref().map(|model| format!("--model={model}")));
        if let Some(usd) = request.max_usd.filter(|usd| usd.is_finite()) {
            args.push(format!("--max-budget-usd={usd}"));
        }
        args.extend(request.max_turns.map(|turns| format!("--max-turns={turns}")));
        let guard = request.hook().map(|hook| guard_settings(&hook));
        if request.inquiry.is_some() {
            let mut settings = connection_settings(request);
            settings.extend(guard.iter().filter_map(Value::as_object).flat_map(Map::clone));
            // The settings go into a file, since they may hold keys and any user can read a command
            // line.
            let file = scratch.join("settings.json");
            let mut private =
                fs::File::options().write(true).create_new(true).mode(0o600).open(&file)?;
            private.write_all(Value::Object(settings).to_string().as_bytes())?;
            args.push(format!("--settings={}", file.display()));
        } else {
            args.extend(guard.map(|settings| format!("--settings={settings}")));
        }

        let mut spec = request.cli(args);
        // Claude Code prints its cost on SIGINT, but not on SIGTERM.
        spec.first_signal = Signal::Interrupt;
        // A background task would keep it alive after its result.
        spec.env.push(("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS".into(), "1".into()));
        if request.guard.is_some() {
            spec.env.extend(HOOKS_OFF.map(|name| (name.into(), "0".into())));
        }
        Ok(spec)
    }

    fn parse(&self, line: &Value) -> Option<Vec<Event>> {
        output::parse(line)
    }

    fn judge_exit(&self, end: End, state: &RunState) -> Option<Ending> {
        (matches!(end, End::Exited(1..=127)) && !state.printed_events).then(|| {
            let output = state.output_suffix();
            Ending::CannotStart(format!(
                "Claude Code {end} before it began{output}. It needs a current version \
                 (`claude update`) and a user other than root."
            ))
        })
    }

    fn login_advice(&self) -> &'static str {
        "`claude auth login` as the user that runs Relay, or replace ANTHROPIC_API_KEY or \
         CLAUDE_CODE_OAUTH_TOKEN"
    }

    fn billing(&self, is_set: &dyn Fn(&str) -> bool) -> Option<String> {
        Some(billing(is_set))
    }

    fn enforces_spending_cap(&self) -> bool {
        true
    }

    fn may_linger(&self) -> bool {
        true
    }
}

fn billing(is_set: impl Fn(&str) -> bool) -> String {
    let clouds = ["CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"];
    let keys = ["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"];
    if let Some(cloud) = clouds.into_iter().find(|name| is_set(name)) {
        format!("{cloud} is set, so that cloud account is billed per token, not a subscription.")
    } else if let Some(key) = keys.into_iter().find(|name| is_set(name)) {
        format!("{key} is set, so that key is billed per token. Unset it to use a subscription.")
    } else {
        "No API key is set, so Claude Code uses the subscription or account that it is logged in to.".to_owned()
    }
}

/// The user's [`CONNECTION`] settings. Empty if their file is missing or is not JSON, in which case
/// Claude Code ignores it too.
fn connection_settings(request: &Request) -> Map<String, Value> {
    let variable = |name: &str| {
        let added =
            request.env.iter().rfind(|(added, _)| added == name).map(|(_, value)| value.clone());
        added.or_else(|| env::var_os(name)).filter(|value| !value.is_empty()).map(PathBuf::from)
    };
    let folder = variable("CLAUDE_CONFIG_DIR")
        .or_else(|| Some(variable("HOME").or_else(env::home_dir)?.join(".claude")));
    let text = folder
        .and_then(|folder| fs::read_to_string(folder.join("settings.json")).ok())
        .unwrap_or_default();
    let mut settings: Map<String, Value> =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default();
    settings.retain(|key, _| CONNECTION.contains(&key.as_str()));
    settings
}

/// Settings that put `command` before every tool that runs a shell command. They outrank the
/// worktree's own.
fn guard_settings(command: &str) -> Value {
    // `onFailure` covers a guard that hangs.
    json!({
        "disableAllHooks": false,
        "hooks": {"PreToolUse": [{
            "matcher": "Bash|Monitor",
            "hooks": [{"type": "command", "command": command, "timeout": 60, "onFailure": "block"}],
        }]},
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn billing_names_the_key_that_outranks_the_subscription() {
        let both = billing(|name| ["ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"].contains(&name));
        assert!(both.starts_with("ANTHROPIC_API_KEY is set"), "{both}");
        assert!(billing(|name| name == "CLAUDE_CODE_OAUTH_TOKEN").starts_with("No API key"));
    }
}
