//! What the lines of Claude Code's `stream-json` output mean.

use chrono::DateTime;
use serde_json::Value;

use crate::api_error::{ApiError, ErrorKind};
use crate::event::{Conclusion, Cost, Event, FinalReport, Limit, ReplyTokens, Speaker, ToolCall};
use crate::price::Tokens;
use crate::providers::{count, items, text, tool_output};
use crate::{Usage, Window};

pub(super) fn parse(line: &Value) -> Option<Vec<Event>> {
    Some(match text(&line["type"]) {
        "system" => system(line).into_iter().collect(),
        "assistant" => assistant(line),
        "user" => items(&line["message"]["content"]).map(tool_result).collect(),
        "result" => result(line),
        "rate_limit_event" => vec![Event::Limit(limit(&line["rate_limit_info"]))],
        "stream_event" | "tool_progress" => Vec::new(),
        _ => return None,
    })
}

/// The likely cost of a message of Anthropic's API whose content is `written` bytes long.
pub fn estimate(message: &Value, written: usize) -> Usage {
    api_tokens(&message["usage"]).estimate(text(&message["model"]), written)
}

fn system(line: &Value) -> Option<Event> {
    match text(&line["subtype"]) {
        "init" => Some(Event::Started(text(&line["model"]).into())),
        "informational" => Some(Event::Notice(text(&line["content"]).into())),
        "api_retry" => {
            let retry = line["attempt"].as_u64().unwrap_or(1);
            let status = line["error_status"].as_u64();
            Some(Event::Retry(ApiError::retried(error_kind(line), status, retry)))
        }
        _ => None,
    }
}

fn assistant(line: &Value) -> Vec<Event> {
    let message = &line["message"];
    let speaker =
        if line["parent_tool_use_id"].is_null() { Speaker::MainAgent } else { Speaker::SubAgent };
    if line["error"].is_string() || line["is_api_error_message"] == true {
        let words = items(&message["content"]).map(|block| text(&block["text"])).collect();
        return vec![Event::ApiFailure(speaker, api_error(line, words))];
    }
    let content = |block: &Value| match text(&block["type"]) {
        "text" => Event::Text(speaker, text(&block["text"]).into()),
        "tool_use" => {
            Event::ToolCall(ToolCall::with_arguments(text(&block["name"]), &block["input"]))
        }
        _ => Event::Thinking,
    };
    let mut events: Vec<Event> = items(&message["content"]).map(content).collect();
    if message["usage"].is_object() {
        events.push(Event::Cost(Cost::UnpricedReply(reply_tokens(message))));
    }
    events
}

fn tool_result(block: &Value) -> Event {
    Event::ToolResult { output: tool_output(&block["content"]), failed: block["is_error"] == true }
}

fn result(line: &Value) -> Vec<Event> {
    let mut events = Vec::new();
    let report = final_report(line);
    if let Some(usd) = report.usd.filter(|usd| *usd >= 0.0) {
        let session = text(&line["session_id"]).into();
        let usage = Usage { usd, ..session_tokens(line) };
        events.push(Event::Cost(Cost::SessionTotal { session, usage }));
    }
    for denial in items(&line["permission_denials"]) {
        let tool = denial["tool_name"].as_str().unwrap_or("an unnamed tool");
        events.push(Event::ToolDenied(tool.into()));
    }
    events.push(Event::Ended(report));
    events
}

/// The `subtype` of a result is "success" on every API error, so it is not read.
fn final_report(result: &Value) -> FinalReport {
    let reason = text(&result["terminal_reason"]);
    // When Claude Code reaches one of its own limits, it gives `errors` and no `result`.
    let message = result["result"].as_str().unwrap_or_else(|| text(&result["errors"][0]));
    let conclusion = match reason {
        "budget_exhausted" => Conclusion::OverBudget,
        "" | "completed" if result["is_error"] != true => {
            if result["num_turns"] == 0 {
                Conclusion::NeverAsked
            } else {
                Conclusion::Completed
            }
        }
        "" => Conclusion::Error(message.into()),
        _ => Conclusion::Error(format!("{message} ({reason})")),
    };
    let blames_api = reason == "api_error" || result["api_error_status"].is_u64();
    FinalReport {
        conclusion,
        message: message.into(),
        api_error: blames_api.then(|| api_error(result, message.into())),
        answer: result.get("structured_output").cloned(),
        usd: result["total_cost_usd"].as_f64(),
    }
}

fn api_error(line: &Value, message: String) -> ApiError {
    ApiError {
        kind: error_kind(line),
        status: line["api_error_status"].as_u64(),
        message,
        retry: 0,
    }
}

fn error_kind(line: &Value) -> ErrorKind {
    match text(&line["error"]) {
        "usage_limit" => ErrorKind::UsageLimit,
        "rate_limit" => ErrorKind::RateLimit,
        "billing_error" => ErrorKind::Billing,
        "authentication_failed" => ErrorKind::Login,
        "server_error" => ErrorKind::Server,
        "overloaded" => ErrorKind::Overloaded,
        other => ErrorKind::Other(other.into()),
    }
}

fn limit(info: &Value) -> Limit {
    let resets_at = |window: &Value| DateTime::from_timestamp(window["resetsAt"].as_i64()?, 0);
    let read = |window: &Value| {
        Some(Window { share: window["utilization"].as_f64()?, resets_at: resets_at(window) })
    };
    let fullest = values(&info["unifiedWindows"])
        .chain([info])
        .filter_map(read)
        .max_by(|a, b| a.share.total_cmp(&b.share).then(a.resets_at.cmp(&b.resets_at)));
    // With extra usage turned on, the window is "rejected" and the run goes on.
    let is_refused = info["status"] == "rejected" && info["isUsingOverage"] != true;
    let refused = is_refused.then(|| Window { share: 1.0, resets_at: resets_at(info) });
    Limit { fullest, refused }
}

fn reply_tokens(message: &Value) -> ReplyTokens {
    let length = |block: &Value| match block.get("input") {
        Some(input) => input.to_string().len(),
        None => text(&block["text"]).len() + text(&block["thinking"]).len(),
    };
    ReplyTokens {
        id: message["id"].as_str().map(Into::into),
        model: text(&message["model"]).into(),
        tokens: api_tokens(&message["usage"]),
        content_bytes: items(&message["content"]).map(length).sum(),
    }
}

/// The tokens of a result, with no price. `modelUsage` includes sub-agents, which `usage` leaves
/// out.
fn session_tokens(result: &Value) -> Usage {
    let of_model = |usage: &Value| Tokens {
        input: count(&usage["inputTokens"]),
        output: count(&usage["outputTokens"]),
        cache_read: count(&usage["cacheReadInputTokens"]),
        cache_write: count(&usage["cacheCreationInputTokens"]),
    };
    values(&result["modelUsage"])
        .map(|usage| of_model(usage).priced(0.0))
        .reduce(|sum, usage| sum + usage)
        .unwrap_or_else(|| api_tokens(&result["usage"]).priced(0.0))
}

fn api_tokens(usage: &Value) -> Tokens {
    Tokens {
        input: count(&usage["input_tokens"]),
        output: count(&usage["output_tokens"]),
        cache_read: count(&usage["cache_read_input_tokens"]),
        cache_write: count(&usage["cache_creation_input_tokens"]),
    }
}

fn values(object: &Value) -> impl Iterator<Item = &Value> {
    object.as_object().into_iter().flat_map(|object| object.values())
}
