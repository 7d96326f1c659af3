//! How the Claude Code CLI is started.

use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use relay_process::{Signal, Spec};
use serde_json::{Map, Value, json};

use crate::{Inquiry, Request};

/// Either of these in the CLI's environment turns every hook off, without a word.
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

/// `scratch` is a folder that lasts as long as the run.
pub(crate) fn spec(request: &Request, scratch: &Path) -> io::Result<Spec> {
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
    // Joined by `=`, so that a model named in a brief cannot pass for an option.
    args.extend(request.model.as_ref().map(|model| format!("--model={model}")));
    args.extend(
        request.max_usd.filter(|usd| usd.is_finite()).map(|usd| format!("--max-budget-usd={usd}")),
    );
    args.extend(request.max_turns.map(|turns| format!("--max-turns={turns}")));
    let guard = request.hook().map(|hook| guarded(&hook));
    if request.inquiry.is_some() {
        let mut settings = connection_settings(request);
        settings.extend(guard.iter().filter_map(Value::as_object).flat_map(Map::clone));
        // They may hold keys, and any user can read a command line.
        let file = scratch.join("settings.json");
        let mut private =
            fs::File::options().write(true).create_new(true).mode(0o600).open(&file)?;
        private.write_all(Value::Object(settings).to_string().as_bytes())?;
        args.push(format!("--settings={}", file.display()));
    } else {
        args.extend(guard.map(|settings| format!("--settings={settings}")));
    }

    let mut spec = request.cli(args);
    // On SIGINT it prints its cost; on SIGTERM it does not.
    spec.first_signal = Signal::Interrupt;
    // A background task would keep it alive after its result.
    spec.env.push(("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS".into(), "1".into()));
    if request.guard.is_some() {
        spec.env.extend(HOOKS_OFF.map(|name| (name.into(), "0".into())));
    }
    Ok(spec)
}

/// Empty if the user's settings are missing or are not JSON, when Claude Code goes without them
/// too.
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
fn guarded(command: &str) -> Value {
    // `onFailure` covers a guard that hangs.
    json!({
        "disableAllHooks": false,
        "hooks": {"PreToolUse": [{
            "matcher": "Bash|Monitor",
            "hooks": [{"type": "command", "command": command, "timeout": 60, "onFailure": "block"}],
        }]},
    })
}
