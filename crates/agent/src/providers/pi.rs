//! pi: how it is started, and what the output of `pi --mode json` means.
//!
//! It exits with 0 whatever the model's service said, so only its events tell of a failure.

use std::io;
use std::path::Path;

use anyhow::Result;
use relay_process::{End, Spec};
use serde_json::Value;

use super::{Adapter, count, failed_before_first_reply, items, text, tool_output};
use crate::event::{Cost, Event, ReplyTokens, Speaker, ToolCall};
use crate::preflight::{Env, check_version, find_program};
use crate::price::Tokens;
use crate::state::RunState;
use crate::{Ending, Provider, Request};

/// The types of line that hold nothing that Relay uses.
const BOOKKEEPING: [&str; 13] = [
    "agent_start",
    "agent_end",
    "agent_settled",
    "turn_start",
    "turn_end",
    "message_start",
    "message_update",
    "message_end",
    "tool_execution_update",
    "entry_appended",
    "auto_retry_end",
    "compaction_start",
    "compaction_end",
];

pub(super) struct Pi;

impl Adapter for Pi {
    fn preflight(&self, command: Option<&str>, env: &Env) -> Result<String> {
        let program = find_program(command.unwrap_or("pi"), "@earendil-works/pi-coding-agent")?;
        check_version(&program, env)
    }

    fn spec(&self, request: &Request, scratch: &Path) -> io::Result<Spec> {
        let mut args = vec!["-p", "--mode", "json", "--no-session"];
        args.extend(request.model.iter().flat_map(|model| ["--model", model]));
        args.extend(request.thinking.iter().flat_map(|level| ["--thinking", level]));
        match request.inquiry {
            Some(_) => args.extend(["--tools", "read,grep,find,ls", "--no-approve", "--no-mcp"]),
            None => args.push("--approve"),
        }
        let extension = scratch.join("guard.js").display().to_string();
        let hook = request.hook();
        if hook.is_some() {
            std::fs::write(&extension, include_str!("pi-guard.js"))?;
            args.extend(["--extension", &extension]);
        }
        let mut spec = request.cli(args.into_iter().map(str::to_owned).collect());
        spec.env.extend(hook.map(|hook| ("RELAY_GUARD".into(), hook.into())));
        Ok(spec)
    }

    fn parse(&self, line: &Value) -> Option<Vec<Event>> {
        Some(match text(&line["type"]) {
            "session" => vec![Event::Started("pi".into())],
            "message_end" if line["message"]["role"] == "assistant" => reply(&line["message"]),
            "tool_execution_start" => {
                let call = ToolCall::with_arguments(text(&line["toolName"]), &line["args"]);
                vec![Event::ToolCall(call)]
            }
            "tool_execution_end" => vec![Event::ToolResult {
                output: tool_output(&line["result"]["content"]),
                failed: line["isError"] == true,
            }],
            "auto_retry_start" => vec![Event::retry(text(&line["errorMessage"]))],
            kind if BOOKKEEPING.contains(&kind) => Vec::new(),
            _ => return None,
        })
    }

    /// pi announces its session before it finds that it has no key.
    fn judge_exit(&self, end: End, state: &RunState) -> Option<Ending> {
        failed_before_first_reply(Provider::Pi, end, state)
    }

    fn login_advice(&self) -> &'static str {
        "`pi` and then /login as the user that runs Relay, or replace the model's key"
    }
}

fn reply(message: &Value) -> Vec<Event> {
    let mut events = vec![Event::Cost(cost(message))];
    let words: String = items(&message["content"]).map(|block| text(&block["text"])).collect();
    if !words.is_empty() {
        events.push(Event::Text(Speaker::MainAgent, words));
    }
    match text(&message["stopReason"]) {
        "toolUse" => {}
        "stop" => events.push(Event::completed()),
        reason => {
            let stopped = format!("the reply stopped early ({reason})");
            events.extend(Event::failure(message["errorMessage"].as_str().unwrap_or(&stopped)));
        }
    }
    events
}

fn cost(message: &Value) -> Cost {
    let usage = &message["usage"];
    let tokens = Tokens {
        input: count(&usage["input"]),
        output: count(&usage["output"]),
        cache_read: count(&usage["cacheRead"]),
        cache_write: count(&usage["cacheWrite"]),
    };
    // pi reports a price of 0 for a model whose price it does not know.
    match usage["cost"]["total"].as_f64() {
        Some(usd) if usd > 0.0 => Cost::PricedReply(tokens.priced(usd)),
        _ => {
            let model = text(&message["model"]).into();
            Cost::UnpricedReply(ReplyTokens { model, tokens, ..ReplyTokens::default() })
        }
    }
}
