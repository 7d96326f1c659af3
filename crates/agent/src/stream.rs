//! Reads Claude Code's `stream-json` output, and what the other CLIs' is translated to, into facts.
//! No I/O and no decisions.

use std::collections::{BTreeMap, HashMap};

use chrono::{DateTime, Utc};
use relay_process::{Stream, plain_text};
use serde_json::Value;

use crate::render::{action, one_line};
use crate::{Progress, Provider, Usage, Window, codex, pi, price};

const LAST_WORDS: usize = 4000;

/// What a line of this provider's output says, if it is an event. A command may print Claude
/// Code's.
pub(crate) fn events(provider: Provider, line: &str) -> Option<Vec<Value>> {
    let known = [
        "system",
        "assistant",
        "user",
        "result",
        "rate_limit_event",
        "stream_event",
        "tool_progress",
    ];
    let event = serde_json::from_str::<Value>(line).ok()?;
    match provider {
        Provider::Codex => codex::events(&event),
        Provider::Pi => pi::events(&event),
        Provider::Claude | Provider::Command => {
            known.contains(&text(&event["type"])).then(|| vec![event])
        }
    }
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The content blocks of an `assistant` or `user` event.
pub(crate) fn blocks(event: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    event["message"]["content"].as_array().into_iter().flatten()
}

/// What a `result` event says. The CLI's own limits are in `errors`, and have no `result`.
pub(crate) fn result_text(event: &Value) -> &str {
    event["result"].as_str().or(event["errors"][0].as_str()).unwrap_or_default()
}

/// A failure that the CLI itself marked as the API's. Only such a message may be searched for
/// phrases.
#[derive(Clone, Debug, Default)]
pub(crate) struct ApiError {
    /// Such as `rate_limit` or `authentication_failed`.
    pub kind: String,
    pub status: Option<u64>,
    pub message: String,
    /// Which retry this is; 0 once the CLI has given up.
    pub retry: u64,
}

/// What the closing `result` event said. Its `subtype` is "success" on every API error, so that is
/// not read.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Conclusion {
    Completed,
    /// It succeeded without calling the model, as after a slash command.
    NeverAsked,
    OverBudget,
    Error(String),
}

/// All that the stream has established so far.
#[derive(Default)]
pub(crate) struct Reader {
    pub events: usize,
    /// How many events showed the conversation going on.
    pub steps: usize,
    /// Cleared when the conversation goes on after all.
    pub conclusion: Option<Conclusion>,
    /// Cleared when the model answers again.
    pub api_error: Option<ApiError>,
    /// The window that the subscription was last refused for.
    pub refused: Option<Window>,
    pub window: Option<Window>,
    pub denied: Vec<String>,
    answer: Option<Value>,
    action: String,
    last_message: String,
    plain_output: String,
    /// By session. Each result holds its session's running total, so a later one replaces an
    /// earlier one.
    reported: BTreeMap<String, Usage>,
    /// For the messages since the last result.
    estimate: Usage,
    /// By message id: the CLI repeats a message's usage with each of its content blocks.
    counted: HashMap<String, (usize, Usage)>,
}

impl Reader {
    pub fn read(&mut self, provider: Provider, stream: Stream, line: &str) {
        match (stream == Stream::Stdout).then(|| events(provider, line)).flatten() {
            Some(events) => events.into_iter().for_each(|event| self.take(event)),
            None => self.plain(line),
        }
    }

    fn take(&mut self, event: Value) {
        self.events += 1;
        if let Some(action) = action(&event) {
            self.action = one_line(&action, 120);
        }
        match (text(&event["type"]), text(&event["subtype"])) {
            ("assistant", _) => self.assistant(&event),
            ("user", _) => self.steps += 1,
            ("result", _) => self.result(&event),
            ("rate_limit_event", _) => self.rate_limit(&event["rate_limit_info"]),
            ("system", "init") => self.conclusion = None,
            ("system", "api_retry") => {
                let (kind, status) =
                    (text(&event["error"]).to_owned(), event["error_status"].as_u64());
                let message = status
                    .map_or("no answer from the API".to_owned(), |status| format!("HTTP {status}"));
                self.api_error = Some(ApiError {
                    kind,
                    status,
                    message,
                    retry: event["attempt"].as_u64().unwrap_or(1),
                });
            }
            _ => {}
        }
    }

    pub fn usage(&self) -> Usage {
        self.reported.values().fold(self.estimate, |sum, session| sum + *session)
    }

    pub fn progress(&self) -> Progress {
        Progress { action: self.action.clone(), usage: self.usage() }
    }

    pub fn last_words(&self) -> String {
        let words =
            if self.last_message.is_empty() { &self.plain_output } else { &self.last_message };
        plain_text(end_of(words, LAST_WORDS).trim())
    }

    /// The answer to an inquiry. Only Claude Code sets it apart; the others give it as their last
    /// message.
    pub fn answer(&self) -> Option<Value> {
        let object = self.last_message.find('{').zip(self.last_message.rfind('}'));
        self.answer.clone().or_else(|| {
            serde_json::from_str(
                object.and_then(|(start, end)| self.last_message.get(start..=end))?,
            )
            .ok()
        })
    }

    /// The end of what was printed outside events, as one line.
    pub fn complaint(&self) -> String {
        one_line(end_of(&self.plain_output, 400), 400)
    }

    fn plain(&mut self, line: &str) {
        let line = end_of(line, LAST_WORDS);
        if !line.trim().is_empty() {
            self.action = one_line(line, 120);
        }
        self.plain_output.extend([line, "\n"]);
        if self.plain_output.len() > 2 * LAST_WORDS {
            self.plain_output = end_of(&self.plain_output, LAST_WORDS).to_owned();
        }
    }

    fn assistant(&mut self, event: &Value) {
        let words: String = blocks(event).map(|block| text(&block["text"])).collect();
        let by_main_agent = event["parent_tool_use_id"].is_null();
        if event["error"].is_string() || event["is_api_error_message"] == true {
            // A sub-agent's failure is only a tool result to the main agent, which may carry on.
            if by_main_agent {
                let (kind, status) =
                    (text(&event["error"]).to_owned(), event["api_error_status"].as_u64());
                self.api_error =
                    Some(ApiError { kind, status, message: one_line(&words, 400), retry: 0 });
            }
            return;
        }
        self.steps += 1;
        self.conclusion = None;
        self.api_error = None;
        self.count(event);
        if by_main_agent && !words.is_empty() {
            self.last_message = words;
        }
    }

    fn count(&mut self, event: &Value) {
        let message = &event["message"];
        if !message["usage"].is_object() {
            return;
        }
        if let Some(usd) = message["usd"].as_f64().filter(|usd| *usd > 0.0) {
            let so_far = self.reported.entry(String::new()).or_default();
            *so_far = *so_far + Usage { usd, ..tokens(message) };
            return;
        }
        let mut unnamed = Default::default();
        let (written, before) = match message["id"].as_str() {
            Some(id) => self.counted.entry(id.to_owned()).or_default(),
            None => &mut unnamed,
        };
        let length = |block: &Value| match block.get("input") {
            Some(input) => input.to_string().len(),
            None => text(&block["text"]).len() + text(&block["thinking"]).len(),
        };
        *written += blocks(event).map(length).sum::<usize>();
        let now = price::estimate(message, *written);
        let added = Usage {
            usd: (now.usd - before.usd).max(0.0),
            estimated: now.usd > 0.0,
            input_tokens: now.input_tokens.saturating_sub(before.input_tokens),
            output_tokens: now.output_tokens.saturating_sub(before.output_tokens),
        };
        *before = *before + added;
        self.estimate = self.estimate + added;
    }

    fn result(&mut self, event: &Value) {
        self.answer = event.get("structured_output").cloned();
        if let Some(usd) = event["total_cost_usd"].as_f64().filter(|usd| *usd >= 0.0) {
            self.reported
                .insert(text(&event["session_id"]).to_owned(), Usage { usd, ..tokens(event) });
            self.estimate = Usage::default();
            self.counted.clear();
        }
        for denial in event["permission_denials"].as_array().into_iter().flatten() {
            let tool = one_line(denial["tool_name"].as_str().unwrap_or("an unnamed tool"), 80);
            if !self.denied.contains(&tool) {
                self.denied.push(tool);
            }
        }
        let (reason, said) = (text(&event["terminal_reason"]), result_text(event));
        let status = event["api_error_status"].as_u64();
        self.conclusion = Some(if reason == "budget_exhausted" {
            Conclusion::OverBudget
        } else if event["is_error"] == true || !matches!(reason, "" | "completed") {
            if reason == "api_error" || status.is_some() {
                let error = self.api_error.get_or_insert_default();
                (error.status, error.message, error.retry) =
                    (status.or(error.status), one_line(said, 400), 0);
            }
            Conclusion::Error(one_line(&format!("{said} {}", bracketed(reason)), 400))
        } else {
            self.api_error = None;
            if !said.is_empty() {
                self.last_message = said.to_owned();
            }
            if event["num_turns"] == 0 { Conclusion::NeverAsked } else { Conclusion::Completed }
        });
    }

    fn rate_limit(&mut self, info: &Value) {
        let reset =
            |window: &Value| DateTime::<Utc>::from_timestamp(window["resetsAt"].as_i64()?, 0);
        let windows = info["unifiedWindows"]
            .as_object()
            .into_iter()
            .flat_map(|windows| windows.values())
            .chain([info]);
        let fullest = windows
            .filter_map(|window| {
                Some(Window { share: window["utilization"].as_f64()?, resets_at: reset(window) })
            })
            .max_by(|a, b| a.share.total_cmp(&b.share).then(a.resets_at.cmp(&b.resets_at)));
        // With extra usage turned on, the window is "rejected" and the run goes on.
        let refused = info["status"] == "rejected" && info["isUsingOverage"] != true;
        self.refused = refused.then(|| Window { share: 1.0, resets_at: reset(info) });
        self.window = fullest.or(self.refused).or(self.window);
    }
}

/// The tokens of a result. `modelUsage` includes sub-agents, which `usage` leaves out.
fn tokens(result: &Value) -> Usage {
    let read = |counts: &Value, input: [&str; 3], output: &str| Usage {
        input_tokens: input
            .iter()
            .filter_map(|name| counts[name].as_u64())
            .fold(0, u64::saturating_add),
        output_tokens: counts[output].as_u64().unwrap_or(0),
        ..Usage::default()
    };
    let models = result["modelUsage"].as_object().into_iter().flat_map(|models| models.values());
    models
        .map(|model| {
            read(
                model,
                ["inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"],
                "outputTokens",
            )
        })
        .reduce(|sum, model| sum + model)
        .unwrap_or_else(|| {
            let input = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
            read(&result["usage"], input, "output_tokens")
        })
}

fn bracketed(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("({text})") }
}

fn end_of(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}
