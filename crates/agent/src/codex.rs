//! How the Codex CLI is started, and what its events mean.

use std::path::Path;

use relay_process::Spec;
use serde_json::{Value, json};

use crate::stream::text;
use crate::{Request, translate};

/// `scratch` is a folder that lasts as long as the run.
pub(crate) fn spec(request: &Request, scratch: &Path) -> std::io::Result<Spec> {
    // With no network it would otherwise try for ever. A login shell would reset PATH.
    let fixed = [
        "exec",
        "--json",
        "--disable",
        "unbounded_connection_retries",
        "-c",
        "allow_login_shell=false",
    ];
    let mut args = Vec::from(fixed.map(str::to_owned));
    args.extend(request.model.as_ref().map(|model| format!("--model={model}")));
    if let Some(inquiry) = &request.inquiry {
        let schema = scratch.join("schema.json");
        std::fs::write(&schema, inquiry.schema.to_string())?;
        args.extend(
            ["--sandbox=read-only", "-c", "approval_policy=\"never\"", "--disable", "hooks"]
                .map(str::to_owned),
        );
        args.push(format!("--output-schema={}", schema.display()));
    } else {
        args.push("--dangerously-bypass-approvals-and-sandbox".into());
    }
    if let Some(hook) = request.hook() {
        // A JSON string is a TOML one too. A hook that is not trusted is skipped without a word.
        let hook = format!(
            r#"{{type="command", command={}, timeout=60, onFailure="block"}}"#,
            json!(hook)
        );
        args.extend(
            ["--enable", "hooks", "--dangerously-bypass-hook-trust", "-c"].map(str::to_owned),
        );
        args.push(format!(r#"hooks.PreToolUse=[{{matcher="Bash", hooks=[{hook}]}}]"#));
    }
    Ok(request.cli(args))
}

/// `None` if it is no event of Codex's.
pub(crate) fn events(event: &Value) -> Option<Vec<Value>> {
    let (item, usage) = (&event["item"], &event["usage"]);
    Some(match (text(&event["type"]), text(&item["type"])) {
        ("thread.started", _) => vec![translate::started("codex")],
        ("item.started", "command_execution") => {
            vec![translate::call("Bash", &json!({"command": item["command"]}))]
        }
        ("item.completed", "command_execution") => {
            vec![translate::result(&item["aggregated_output"], item["exit_code"] != 0)]
        }
        ("item.completed", "file_change") => {
            vec![translate::call("Edit", &json!({"file_path": item["changes"][0]["path"]}))]
        }
        ("item.completed", "agent_message") => vec![translate::said(text(&item["text"]))],
        ("turn.completed", _) => {
            let count = |name: &str| usage[name].as_u64().unwrap_or(0);
            let cached = count("cached_input_tokens");
            let tokens =
                [count("input_tokens").saturating_sub(cached), count("output_tokens"), cached, 0];
            vec![translate::spent(tokens, "", 0.0), translate::finished()]
        }
        ("turn.failed", _) => translate::failed(text(&event["error"]["message"])),
        // It reports its retries so, also in a run that then succeeds.
        ("error", _) if text(&event["message"]).starts_with("Reconnecting") => {
            vec![translate::retry(text(&event["message"]))]
        }
        ("error" | "turn.started" | "item.started" | "item.updated" | "item.completed", _) => {
            Vec::new()
        }
        _ => return None,
    })
}
