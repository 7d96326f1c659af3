//! How the Claude Code CLI is started.

use relay_process::{Signal, Spec};
use serde_json::json;

use crate::{Inquiry, Request};

pub(crate) const PROGRAM: &str = "claude";
/// The most that the CLI takes on standard input, less room for [`PREAMBLE`].
pub(crate) const LONGEST_PROMPT: usize = 10_000_000;
/// A prompt that starts with a slash would run as a slash command, and succeed with no model call.
const PREAMBLE: &str = "Your task:\n\n";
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
    args.extend(request.guard.as_deref().map(|guard| format!("--settings={}", guarded(guard))));

    let program = request.command.as_deref().unwrap_or(PROGRAM);
    let mut spec = Spec::program(program, args, &request.dir, &request.marker, request.timeout);
    spec.stdin = Some(format!("{PREAMBLE}{}", request.prompt).into_bytes());
    // On SIGINT it prints its cost; on SIGTERM it does not.
    spec.first_signal = Signal::Interrupt;
    // A background task would keep it alive after its result.
    spec.env.push(("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS".into(), "1".into()));
    if request.guard.is_some() {
        spec.env.extend(HOOKS_OFF.map(|name| (name.into(), "0".into())));
    }
    spec
}

/// Settings that put `guard` before every tool that runs a shell command. They outrank the worktree's own.
fn guarded(guard: &str) -> serde_json::Value {
    // Only exit 2 denies, so any other failure is turned into it; `onFailure` covers a guard that hangs.
    let command = format!(
        "(\n{guard}\n)\ncase $? in 0) ;; 2) exit 2 ;; *) echo \"Relay's guard could not run\" >&2; exit 2 ;; esac"
    );
    json!({
        "disableAllHooks": false,
        "hooks": {"PreToolUse": [{
            "matcher": "Bash|Monitor",
            "hooks": [{"type": "command", "command": command, "timeout": 60, "onFailure": "block"}],
        }]},
    })
}
