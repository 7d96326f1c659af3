//! How the Claude Code CLI is started.

use relay_process::{Signal, Spec};
use serde_json::json;

use crate::{Inquiry, Request};

/// Either of these in the CLI's environment turns every hook off, without a word.
const HOOKS_OFF: [&str; 2] = ["CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"];
/// With any setting source, the hooks of the change under review would run.
const READ_ONLY: [&str; 5] =
    ["--tools=Read,Grep,Glob", "--permission-mode=dontAsk", "--strict-mcp-config", "--setting-sources", ""];

pub(crate) fn spec(request: &Request) -> Spec {
    let fixed = ["-p", "--output-format", "stream-json", "--verbose"];
    let mut args = Vec::from(fixed.map(str::to_owned));
    match &request.inquiry {
        None => args.push("--dangerously-skip-permissions".into()),
        Some(Inquiry { evidence, schema }) => {
            args.extend(READ_ONLY.map(str::to_owned));
            args.extend([format!("--add-dir={}", evidence.display()), format!("--json-schema={schema}")]);
        }
    }
    // Joined by `=`, so that a model named in a brief cannot pass for an option.
    args.extend(request.model.as_ref().map(|model| format!("--model={model}")));
    args.extend(request.max_usd.filter(|usd| usd.is_finite()).map(|usd| format!("--max-budget-usd={usd}")));
    args.extend(request.max_turns.map(|turns| format!("--max-turns={turns}")));
    args.extend(request.hook().map(|hook| format!("--settings={}", guarded(&hook))));

    let mut spec = request.cli(args);
    // On SIGINT it prints its cost; on SIGTERM it does not.
    spec.first_signal = Signal::Interrupt;
    // A background task would keep it alive after its result.
    spec.env.push(("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS".into(), "1".into()));
    if request.guard.is_some() {
        spec.env.extend(HOOKS_OFF.map(|name| (name.into(), "0".into())));
    }
    spec
}

/// Settings that put `command` before every tool that runs a shell command. They outrank the worktree's own.
fn guarded(command: &str) -> serde_json::Value {
    // `onFailure` covers a guard that hangs.
    json!({
        "disableAllHooks": false,
        "hooks": {"PreToolUse": [{
            "matcher": "Bash|Monitor",
            "hooks": [{"type": "command", "command": command, "timeout": 60, "onFailure": "block"}],
        }]},
    })
}
