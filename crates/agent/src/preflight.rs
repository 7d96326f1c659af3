//! What can be known about an agent before any brief is given to it. No model is called.

use std::env;
use std::ffi::OsString;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use relay_process::{Finished, Marker, Spec, Stream, is_root, run_lines, which};
use serde_json::Value;

use crate::Provider;
use crate::render::one_line;
use crate::run::NO_COMMAND;
use crate::stream::text;

/// Variables that the agent gets besides those of this process.
type Env = [(OsString, OsString)];

/// One line on what will pay for the agent, going by this process's environment and `more`.
/// `None` if Relay cannot know.
pub fn billing(provider: Provider, more: &Env) -> Option<String> {
    let is_set = |name: &str| {
        env::var_os(name).is_some_and(|value| !value.is_empty())
            || more.iter().any(|(added, _)| added == name)
    };
    match provider {
        Provider::Claude => Some(claude_billing(is_set)),
        Provider::Codex | Provider::Pi | Provider::Command => None,
    }
}

fn claude_billing(is_set: impl Fn(&str) -> bool) -> String {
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

/// Checks that the agent can start, and says in one line what was found. An error names the fix.
pub fn preflight(provider: Provider, command: Option<&str>, more: &Env) -> Result<String> {
    match provider {
        Provider::Claude => {
            check_claude(&find(command.unwrap_or("claude"), "@anthropic-ai/claude-code")?, more)
        }
        // With a key of another provider's, Codex says that it is not logged in and works all the
        // same.
        Provider::Codex => check_version(&find(command.unwrap_or("codex"), "@openai/codex")?, more),
        Provider::Pi => {
            check_version(&find(command.unwrap_or("pi"), "@earendil-works/pi-coding-agent")?, more)
        }
        Provider::Command => {
            check_command(command.filter(|command| !command.trim().is_empty()).context(NO_COMMAND)?)
        }
    }
}

fn find(name: &str, package: &str) -> Result<PathBuf> {
    which(name).with_context(|| {
        format!(
            "{name} was not found. Install it with `npm install -g {package}`, or set agent.command to its full path."
        )
    })
}

fn check_version(program: &Path, more: &Env) -> Result<String> {
    let ((finished, version), name) = (ask(program, &["--version"], more)?, program.display());
    ensure!(
        finished.ok(),
        "`{name} --version` {} ({}). Install it again, on a current Node.js.",
        finished.end,
        one_line(&finished.tail, 200)
    );
    Ok(format!("{name}, {}; its login is not known before it runs", one_line(&version, 60)))
}

fn check_claude(program: &Path, more: &Env) -> Result<String> {
    let name = program.display();
    ensure!(
        !is_root(),
        "Claude Code refuses to work unattended as root. Run Relay as an ordinary user."
    );
    let (finished, stdout) = ask(program, &["auth", "status"], more)?;
    let status: Value = serde_json::from_str(&stdout).unwrap_or_default();
    match status["loggedIn"].as_bool() {
        Some(true) => {
            Ok(format!("{}, logged in ({})", program.display(), text(&status["authMethod"])))
        }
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

fn check_command(command: &str) -> Result<String> {
    let shell = Path::new("/bin/sh");
    let (parsed, _) = ask(shell, &["-n", "-c", command], &[])?;
    ensure!(
        parsed.ok(),
        "agent.command is not valid shell: {}. Correct it in relay.yaml.",
        one_line(&parsed.tail, 200)
    );
    // A relative path is looked up in the worktree, and anything but a plain word only when the
    // shell runs it.
    let word = command.split_whitespace().next().unwrap_or_default();
    let plain = word.chars().all(|c| c.is_alphanumeric() || "_-./".contains(c));
    if !plain || command.contains("()") || word.contains('/') && !word.starts_with('/') {
        return Ok("agent.command is valid shell; its program is looked up when it runs".to_owned());
    }
    let found = match word.starts_with('/') {
        true => which(word).is_some(),
        false => ask(shell, &["-c", r#"command -v -- "$1""#, "sh", word], &[])?.0.ok(),
    };
    ensure!(
        found,
        "agent.command runs {word}, which is missing or not executable. Install it, or give its full path."
    );
    Ok(format!("agent.command runs {word}"))
}

/// Runs a program that should answer at once, and returns its standard output too.
fn ask(program: &Path, args: &[&str], more: &Env) -> Result<(Finished, String)> {
    let mut spec = Spec::program(
        program,
        args,
        Path::new("."),
        &Marker::new("preflight", ""),
        Duration::from_secs(60),
    );
    spec.env = more.to_vec();
    let mut stdout = String::new();
    let finished = run_lines(&spec, &|| false, &mut |stream, line| {
        if stream == Stream::Stdout {
            stdout.push_str(line);
        }
        if stdout.len() > 1 << 20 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    Ok((finished, stdout))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn billing_names_the_key_that_outranks_the_subscription() {
        let both =
            claude_billing(|name| ["ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"].contains(&name));
        assert!(both.starts_with("ANTHROPIC_API_KEY is set"), "{both}");
        assert!(claude_billing(|name| name == "CLAUDE_CODE_OAUTH_TOKEN").starts_with("No API key"));
    }
}
