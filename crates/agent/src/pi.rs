//! How pi is started, and what its events mean. It exits 0 whatever the model's service said.

use std::path::Path;

use relay_process::Spec;
use serde_json::Value;

use crate::stream::{blocks, text};
use crate::{Request, translate};

#[rustfmt::skip]
const BOOKKEEPING: [&str; 13] = [
    "agent_start", "agent_end", "agent_settled", "turn_start", "turn_end", "message_start", "message_update",
    "message_end", "tool_execution_update", "entry_appended", "auto_retry_end", "compaction_start", "compaction_end",
];

/// `scratch` is a folder that lasts as long as the run.
pub(crate) fn spec(request: &Request, scratch: &Path) -> std::io::Result<Spec> {
    let mut args = vec!["-p", "--mode", "json", "--no-session"];
    args.extend(request.model.iter().flat_map(|model| ["--model", model]));
    args.extend(request.thinking.iter().flat_map(|level| ["--thinking", level]));
    match request.inquiry {
        Some(_) => args.extend(["--tools", "read,grep,find,ls", "--no-approve", "--no-mcp"]),
        None => args.push("--approve"),
    }
    let (extension, hook) = (scratch.join("guard.js").display().to_string(), request.hook());
    if hook.is_some() {
        std::fs::write(&extension, include_str!("pi-guard.js"))?;
        args.extend(["--extension", &extension]);
    }
    let mut spec = request.cli(args.into_iter().map(str::to_owned).collect());
    spec.env.extend(hook.map(|hook| ("RELAY_GUARD".into(), hook.into())));
    Ok(spec)
}

/// `None` if it is no event of pi's.
pub(crate) fn events(event: &Value) -> Option<Vec<Value>> {
    Some(match text(&event["type"]) {
        "session" => vec![translate::started("pi")],
        "message_end" if event["message"]["role"] == "assistant" => reply(event),
        "tool_execution_start" => vec![translate::call(text(&event["toolName"]), &event["args"])],
        "tool_execution_end" => {
            vec![translate::result(&event["result"]["content"], event["isError"] == true)]
        }
        "auto_retry_start" => vec![translate::retry(text(&event["errorMessage"]))],
        kind => return BOOKKEEPING.contains(&kind).then(Vec::new),
    })
}

fn reply(event: &Value) -> Vec<Value> {
    let (message, usage) = (&event["message"], &event["message"]["usage"]);
    let tokens = ["input", "output", "cacheRead", "cacheWrite"]
        .map(|name| usage[name].as_u64().unwrap_or(0));
    let mut events = vec![translate::spent(
        tokens,
        text(&message["model"]),
        usage["cost"]["total"].as_f64().unwrap_or(0.0),
    )];
    let words: String = blocks(event).map(|block| text(&block["text"])).collect();
    events.extend((!words.is_empty()).then(|| translate::said(&words)));
    events.extend(match text(&message["stopReason"]) {
        "toolUse" => Vec::new(),
        "stop" => vec![translate::finished()],
        other => translate::failed(
            message["errorMessage"]
                .as_str()
                .unwrap_or(&format!("the reply stopped early ({other})")),
        ),
    });
    events
}
