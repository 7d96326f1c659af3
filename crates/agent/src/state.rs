//! Adds up an agent's events into what is known about its run. No I/O and no decisions.

use std::collections::{BTreeMap, HashMap};

use relay_process::{Stream, plain_text};
use serde_json::Value;

use crate::api_error::ApiError;
use crate::event::{Conclusion, Cost, Event, FinalReport, ReplyTokens, Speaker};
use crate::providers::adapter;
use crate::render::{action, one_line};
use crate::{Progress, Provider, Usage, Window};

const LAST_WORDS_BYTES: usize = 4000;
const ACTION_CHARS: usize = 120;
const ERROR_CHARS: usize = 400;

/// All that an agent's output has established so far.
#[derive(Default)]
pub(crate) struct RunState {
    /// Whether any line was in the provider's format.
    pub printed_events: bool,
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
    /// The name of the agent, if it is behind the bridge.
    pub bridged: Option<String>,
    answer: Option<Value>,
    action: String,
    last_message: String,
    /// The end of what was printed outside events.
    plain_output: String,
    spending: Spending,
}

impl RunState {
    pub fn read_line(&mut self, provider: Provider, stream: Stream, line: &str) {
        let json = if stream == Stream::Stdout { serde_json::from_str(line).ok() } else { None };
        match json.and_then(|json| adapter(provider).parse(&json)) {
            Some(events) => {
                self.printed_events = true;
                events.into_iter().for_each(|event| self.apply(event));
            }
            None => self.add_plain_output(line),
        }
    }

    pub fn usage(&self) -> Usage {
        self.spending.total()
    }

    pub fn progress(&self) -> Progress {
        Progress { action: self.action.clone(), usage: self.usage() }
    }

    pub fn last_words(&self) -> String {
        let words =
            if self.last_message.is_empty() { &self.plain_output } else { &self.last_message };
        plain_text(end_of(words, LAST_WORDS_BYTES).trim())
    }

    /// The answer to an inquiry: the one in the final report, or else the JSON object in the last
    /// message.
    pub fn answer(&self) -> Option<Value> {
        self.answer.clone().or_else(|| {
            let start = self.last_message.find('{')?;
            let end = self.last_message.rfind('}')?;
            serde_json::from_str(self.last_message.get(start..=end)?).ok()
        })
    }

    /// A colon and the end of the plain output, to append to a message. Empty if there was none.
    pub fn output_suffix(&self) -> String {
        let output = one_line(end_of(&self.plain_output, ERROR_CHARS), ERROR_CHARS);
        if output.is_empty() { output } else { format!(": {output}") }
    }

    fn apply(&mut self, event: Event) {
        if let Some(action) = action(&event) {
            self.action = one_line(&action, ACTION_CHARS);
        }
        match event {
            Event::Started(_) => self.conclusion = None,
            Event::Bridged(agent) => self.bridged = Some(agent),
            Event::Text(speaker, words) => {
                self.model_replied();
                if speaker == Speaker::MainAgent && !words.is_empty() {
                    self.last_message = words;
                }
            }
            Event::Thinking | Event::ToolCall(_) => self.model_replied(),
            Event::ToolResult { .. } => self.steps += 1,
            Event::ToolDenied(tool) => {
                let tool = one_line(&tool, 80);
                if !self.denied.contains(&tool) {
                    self.denied.push(tool);
                }
            }
            Event::Cost(cost) => {
                if matches!(cost, Cost::PricedReply(_) | Cost::UnpricedReply(_)) {
                    self.model_replied();
                }
                self.spending.add(cost);
            }
            Event::Limit(limit) => {
                self.refused = limit.refused;
                self.window = limit.fullest.or(limit.refused).or(self.window);
            }
            Event::Retry(error) | Event::ApiFailure(Speaker::MainAgent, error) => {
                self.set_api_error(error);
            }
            // A sub-agent's failure is only a tool result to the main agent, which may carry on.
            Event::ApiFailure(Speaker::SubAgent, _) | Event::Notice(_) => {}
            Event::Ended(report) => self.conclude(report),
        }
    }

    fn model_replied(&mut self) {
        self.steps += 1;
        self.conclusion = None;
        self.api_error = None;
    }

    fn set_api_error(&mut self, error: ApiError) {
        self.api_error = Some(ApiError { message: one_line(&error.message, ERROR_CHARS), ..error });
    }

    fn conclude(&mut self, mut report: FinalReport) {
        match &mut report.conclusion {
            Conclusion::OverBudget => {}
            Conclusion::Error(message) => {
                *message = one_line(message, ERROR_CHARS);
                if let Some(mut error) = report.api_error {
                    if let Some(earlier) = self.api_error.take() {
                        error.kind = earlier.kind;
                        error.status = error.status.or(earlier.status);
                    }
                    self.set_api_error(error);
                }
            }
            Conclusion::Completed | Conclusion::NeverAsked => {
                self.api_error = None;
                if !report.message.is_empty() {
                    self.last_message = report.message;
                }
            }
        }
        self.answer = report.answer;
        self.conclusion = Some(report.conclusion);
    }

    fn add_plain_output(&mut self, line: &str) {
        let line = end_of(line, LAST_WORDS_BYTES);
        if !line.trim().is_empty() {
            self.action = one_line(line, ACTION_CHARS);
        }
        self.plain_output.extend([line, "\n"]);
        if self.plain_output.len() > 2 * LAST_WORDS_BYTES {
            self.plain_output = end_of(&self.plain_output, LAST_WORDS_BYTES).to_owned();
        }
    }
}

/// What a run has cost, with nothing counted twice.
#[derive(Default)]
struct Spending {
    priced_replies: Usage,
    session_totals: BTreeMap<String, Usage>,
    /// The estimate for the replies since the last session total.
    estimate: Usage,
    /// What `estimate` already holds of each reply, by its id.
    counted: HashMap<String, CountedReply>,
}

#[derive(Default)]
struct CountedReply {
    content_bytes: usize,
    usage: Usage,
}

impl Spending {
    fn total(&self) -> Usage {
        let replies = self.estimate + self.priced_replies;
        self.session_totals.values().fold(replies, |sum, session| sum + *session)
    }

    fn add(&mut self, cost: Cost) {
        match cost {
            Cost::UnpricedReply(reply) => self.add_estimate(reply),
            Cost::PricedReply(usage) => self.priced_replies = self.priced_replies + usage,
            Cost::SessionTotal { session, usage } => {
                self.session_totals.insert(session, usage);
                self.estimate = Usage::default();
                self.counted.clear();
            }
        }
    }

    fn add_estimate(&mut self, reply: ReplyTokens) {
        let counted = match reply.id {
            Some(id) => self.counted.entry(id).or_default(),
            None => &mut CountedReply::default(),
        };
        counted.content_bytes += reply.content_bytes;
        let whole = reply.tokens.estimate(&reply.model, counted.content_bytes);
        let added = Usage {
            usd: (whole.usd - counted.usage.usd).max(0.0),
            estimated: whole.usd > 0.0,
            input_tokens: whole.input_tokens.saturating_sub(counted.usage.input_tokens),
            output_tokens: whole.output_tokens.saturating_sub(counted.usage.output_tokens),
        };
        counted.usage = counted.usage + added;
        self.estimate = self.estimate + added;
    }
}

fn end_of(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}
