//! Makes Claude Code's events, so that the other CLIs' are read, judged and shown by the same code.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

static STATUS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:^|status:? )([45]\d\d)\b").expect("a valid pattern"));

/// These CLIs give an error of the API only as prose. The first kind with one of its words wins.
const KINDS: [(&str, &[&str]); 4] = [
    ("usage_limit", &["usage limit", "account's rate limit"]),
    (
        "billing_error",
        &[
            "quota exceeded",
            "insufficient_quota",
            "credit balance",
            "insufficient credits",
            "out of credits",
            "spend cap",
            "to use codex with your chatgpt plan",
        ],
    ),
    (
        "authentication_failed",
        &["missing environment variable", "no api key", "sign in again", "not logged in"],
    ),
    (
        "server_error",
        &[
            "high demand",
            "overloaded",
            "at capacity",
            "capacity is unavailable",
            "high load",
            "error while reading the server response",
            "stream disconnected",
            "stream ended",
            "connection",
            "terminated",
            "timed out",
            "fetch failed",
        ],
    ),
];

pub(crate) fn started(cli: &str) -> Value {
    json!({"type": "system", "subtype": "init", "model": cli})
}

pub(crate) fn said(words: &str) -> Value {
    json!({"type": "assistant", "message": {"content": [{"type": "text", "text": words}]}})
}

pub(crate) fn call(tool: &str, input: &Value) -> Value {
    json!({"type": "assistant", "message": {"content": [{"type": "tool_use", "name": tool, "input": input}]}})
}

pub(crate) fn result(content: &Value, is_error: bool) -> Value {
    json!({"type": "user", "message": {"content": [{"type": "tool_result", "content": content, "is_error": is_error}]}})
}

/// With no `usd`, the cost is estimated from the tokens.
pub(crate) fn spent([input, output, read, written]: [u64; 4], model: &str, usd: f64) -> Value {
    let usage = json!({"input_tokens": input, "output_tokens": output, "cache_read_input_tokens": read, "cache_creation_input_tokens": written});
    json!({"type": "assistant", "message": {"model": model, "usage": usage, "usd": usd}})
}

pub(crate) fn finished() -> Value {
    json!({"type": "result", "is_error": false})
}

pub(crate) fn failed(message: &str) -> Vec<Value> {
    let (kind, status) = classify(message);
    let mut error = said(message);
    (error["error"], error["api_error_status"]) = (kind.into(), status.into());
    vec![error, json!({"type": "result", "is_error": true, "result": message})]
}

pub(crate) fn retry(message: &str) -> Value {
    let (kind, status) = classify(message);
    json!({"type": "system", "subtype": "api_retry", "error": kind, "error_status": status})
}

fn classify(message: &str) -> (&'static str, Option<u64>) {
    let (lower, status) =
        (message.to_lowercase(), STATUS.captures(message).and_then(|found| found[1].parse().ok()));
    // A refusal of the request is no outage, whatever words it quotes.
    let kinds = &KINDS[..if matches!(status, Some(400..500)) { 3 } else { 4 }];
    (
        kinds
            .iter()
            .find(|(_, words)| words.iter().any(|word| lower.contains(word)))
            .map_or("error", |(kind, _)| kind),
        status,
    )
}
