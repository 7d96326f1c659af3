//! The Codex CLI: how it is started, and what the output of `codex exec --json` means.

use std::io;
use std::path::Path;

use anyhow::Result;
use relay_process::{End, Spec};
use serde_json::{Value, json};

use super::{Adapter, count, failed_before_first_reply, text, tool_output};
use crate::event::{Cost, Event, ReplyTokens, Speaker, ToolCall};
use crate::preflight::{Env, check_version, find_program};
use crate::price::Tokens;
use crate::state::RunState;
use crate::{Ending, Provider, Request};

const MAX_PROMPT_CHARS: usize = 1_048_000;

pub(super) struct Codex;

impl Adapter for Codex {
    /// The login is not checked. With another service's key, Codex says that it is not logged in
    /// and works all the same.
    fn preflight(&self, command: Option<&str>, env: &Env) -> Result<String> {
        check_version(&find_program(command.unwrap_or("codex"), "@openai/codex")?, env)
    }

    fn refusal(&self, request: &Request) -> Option<Ending> {
        let too_long =
            "The prompt is over Codex's limit of a million characters. Shorten the brief.";
        (request.prompt.chars().count() > MAX_PROMPT_CHARS).then(|| Ending::Failed(too_long.into()))
    }

    fn spec(&self, request: &Request, scratch: &Path) -> io::Result<Spec> {
        // Without these options, Codex retries forever when there is no network, and its login
        // shell resets PATH.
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
            // A JSON string is a TOML one too. A hook that is not trusted is skipped silently.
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

    fn parse(&self, line: &Value) -> Option<Vec<Event>> {
        let item = &line["item"];
        Some(match text(&line["type"]) {
            "thread.started" => vec![Event::Started("codex".into())],
            "item.started" if item["type"] == "command_execution" => {
                vec![tool_call("Bash", &item["command"])]
            }
            "item.completed" => completed_item(item).into_iter().collect(),
            "turn.completed" => vec![cost(&line["usage"]), Event::completed()],
            "turn.failed" => Event::failure(text(&line["error"]["message"])).into(),
            // Codex reports a retry as an error, even in a run that then succeeds.
            "error" if text(&line["message"]).starts_with("Reconnecting") => {
                vec![Event::retry(text(&line["message"]))]
            }
            "error" | "turn.started" | "item.started" | "item.updated" => Vec::new(),
            _ => return None,
        })
    }

    fn judge_exit(&self, end: End, state: &RunState) -> Option<Ending> {
        failed_before_first_reply(Provider::Codex, end, state)
    }

    fn login_advice(&self) -> &'static str {
        "`codex login` as the user that runs Relay, or replace its key"
    }
}

fn completed_item(item: &Value) -> Option<Event> {
    match text(&item["type"]) {
        "command_execution" => Some(Event::ToolResult {
            output: tool_output(&item["aggregated_output"]),
            failed: item["exit_code"] != 0,
        }),
        "file_change" => Some(tool_call("Edit", &item["changes"][0]["path"])),
        "agent_message" => Some(Event::Text(Speaker::MainAgent, text(&item["text"]).into())),
        _ => None,
    }
}

fn tool_call(name: &str, subject: &Value) -> Event {
    Event::ToolCall(ToolCall { name: name.into(), subject: subject.as_str().map(Into::into) })
}

/// Codex names neither a price nor a model.
fn cost(usage: &Value) -> Event {
    let cache_read = count(&usage["cached_input_tokens"]);
    let tokens = Tokens {
        input: count(&usage["input_tokens"]).saturating_sub(cache_read),
        output: count(&usage["output_tokens"]),
        cache_read,
        cache_write: 0,
    };
    Event::Cost(Cost::UnpricedReply(ReplyTokens { tokens, ..ReplyTokens::default() }))
}
