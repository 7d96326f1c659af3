//! Follows an agent's updates, and decides what it may do. No I/O.

use std::collections::HashMap;
use std::mem;

use agent_client_protocol::v1::schema::{
    ContentBlock, ContentChunk, PromptResponse, SessionUpdate, StopReason, ToolCall,
    ToolCallContent, ToolCallId, ToolCallStatus, ToolCallUpdate, ToolKind,
};
use serde_json::Value;

use super::failure::Failure;
use super::line::Line;
use crate::Usage;

const ONLY_READS: &str = "This agent may only read. Answer from what you can read.";

/// Gives the reason to deny a shell command, which is a string or a list of words.
pub type Guard = fn(&Value) -> Option<String>;

pub(super) enum Rights {
    ReadOnly,
    Guarded(Guard),
}

pub(super) struct Turn {
    rights: Rights,
    model: String,
    /// What is to be printed.
    lines: Vec<Line>,
    /// The message that is coming in, piece by piece.
    pieces: Vec<String>,
    is_thinking: bool,
    has_replied: bool,
    tools: HashMap<ToolCallId, Tool>,
    reported_usd: Option<f64>,
    /// The reason for a denial, until the agent has gone on after it.
    last_denial: Option<String>,
}

struct Tool {
    call: ToolCall,
    is_shown: bool,
}

/// What follows the end of a turn.
pub(super) enum Next {
    Stop,
    /// The agent gave up at a denial. The protocol could not tell it why, so this prompt does.
    Explain(String),
}

impl Turn {
    pub fn new(rights: Rights, model: String) -> Self {
        Self {
            rights,
            model,
            lines: Vec::new(),
            pieces: Vec::new(),
            is_thinking: false,
            has_replied: false,
            tools: HashMap::new(),
            reported_usd: None,
            last_denial: None,
        }
    }

    pub fn take_lines(&mut self) -> Vec<Line> {
        mem::take(&mut self.lines)
    }

    pub fn update(&mut self, update: SessionUpdate) {
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => self.add_text(chunk),
            SessionUpdate::AgentThoughtChunk(chunk) => {
                match Failure::in_thought(text_of(&chunk.content)) {
                    Some(failure) => self.lines.push(Line::Retry { failure }),
                    None if !mem::replace(&mut self.is_thinking, true) => {
                        self.lines.push(Line::Thinking);
                    }
                    None => {}
                }
            }
            SessionUpdate::ToolCall(call) => {
                self.last_denial = None;
                self.update_tool(call.into());
            }
            SessionUpdate::ToolCallUpdate(update) => self.update_tool(update),
            SessionUpdate::UsageUpdate(usage) => {
                let cost = usage.cost.filter(|cost| cost.currency == "USD" && cost.amount > 0.0);
                if let Some(cost) = cost {
                    self.reported_usd = Some(cost.amount);
                    self.count_tokens(0, 0);
                }
            }
            _ => {}
        }
    }

    /// Whether the agent may use this tool.
    pub fn permits(&mut self, request: ToolCallUpdate) -> bool {
        let id = request.tool_call_id.clone();
        self.update_tool(request);
        self.show(&id);
        let call = &self.tools[&id].call;
        let command = call.raw_input.as_ref().and_then(|input| input.get("command"));
        let denial = match (&self.rights, command, call.kind) {
            (Rights::ReadOnly, None, ToolKind::Read | ToolKind::Search) => None,
            (Rights::ReadOnly, ..) => Some(ONLY_READS.to_owned()),
            (Rights::Guarded(guard), Some(command), _) => guard(command),
            // Gemini CLI gives the command only as the title.
            (Rights::Guarded(guard), None, ToolKind::Execute) => guard(&call.title.as_str().into()),
            (Rights::Guarded(_), ..) => None,
        };
        let Some(reason) = denial else { return true };
        self.lines.push(Line::Denied { name: name_of(call), reason: reason.clone() });
        self.last_denial = Some(reason);
        false
    }

    /// `may_go_on` is false once the agent has had enough explanations.
    pub fn end(&mut self, response: PromptResponse, may_go_on: bool) -> Next {
        let hidden_failure = self.pieces.last().and_then(|piece| Failure::in_last_piece(piece));
        if hidden_failure.is_some() {
            self.pieces.pop();
        }
        self.flush_text();
        if let Some(usage) = response.usage {
            self.count_tokens(usage.input_tokens, usage.output_tokens);
        }
        if let Some(reason) = self.last_denial.take().filter(|_| may_go_on) {
            return Next::Explain(format!("{reason}\n\nGo on with your task without it."));
        }
        let failure = match response.stop_reason {
            StopReason::EndTurn => hidden_failure.or((!self.has_replied).then(Failure::no_reply)),
            reason => Some(Failure::of_agent(format!("the turn stopped early ({reason:?})"))),
        };
        self.lines.push(failure.map_or(Line::Finished, |failure| Line::Failed { failure }));
        Next::Stop
    }

    pub fn fail(&mut self, failure: Failure) {
        self.flush_text();
        self.lines.push(Line::Failed { failure });
    }

    fn add_text(&mut self, chunk: ContentChunk) {
        // Qwen Code gives each reply's tokens here.
        if let Some(usage) = chunk.meta.as_ref().and_then(|meta| meta.get("usage")) {
            let count = |key: &str| usage[key].as_u64().unwrap_or(0);
            self.count_tokens(count("inputTokens"), count("outputTokens"));
        }
        let text = text_of(&chunk.content);
        // Copilot says this for itself as it gives up at a denial.
        let is_giving_up = self.last_denial.is_some() && text.starts_with("Info: ");
        if !text.is_empty() && !is_giving_up {
            self.pieces.push(text.into());
            self.last_denial = None;
        }
    }

    fn flush_text(&mut self) {
        self.is_thinking = false;
        let text = mem::take(&mut self.pieces).concat();
        if !text.trim().is_empty() {
            self.has_replied = true;
            self.lines.push(Line::Text { text });
        }
    }

    fn count_tokens(&mut self, input: u64, output: u64) {
        if let Some(usd) = self.reported_usd {
            let usage = Usage { usd, estimated: false, input_tokens: input, output_tokens: output };
            self.lines.push(Line::Spent { usage });
        } else if input > 0 || output > 0 {
            self.lines.push(Line::Tokens { model: self.model.clone(), input, output });
        }
    }

    fn update_tool(&mut self, mut update: ToolCallUpdate) {
        self.flush_text();
        self.has_replied = true;
        let id = update.tool_call_id;
        let new = || Tool { call: ToolCall::new(id.clone(), ""), is_shown: false };
        let call = &mut self.tools.entry(id.clone()).or_insert_with(new).call;
        // OpenCode asks for a read outside the folder as a tool of no kind.
        update.fields.kind.take_if(|kind| *kind == ToolKind::Other);
        let status = update.fields.status;
        call.update(update.fields);
        let output = call.content.iter().filter_map(|content| match content {
            ToolCallContent::Content(content) => Some(text_of(&content.content)),
            _ => None,
        });
        let output = output.collect();
        // A pending call may not have its arguments yet.
        if status.is_some_and(|status| status != ToolCallStatus::Pending) {
            self.show(&id);
        }
        if let Some(end @ (ToolCallStatus::Completed | ToolCallStatus::Failed)) = status {
            self.lines.push(Line::ToolResult { output, failed: end == ToolCallStatus::Failed });
        }
    }

    fn show(&mut self, id: &ToolCallId) {
        let Some(tool) = self.tools.get_mut(id).filter(|tool| !tool.is_shown) else { return };
        tool.is_shown = true;
        let input = tool.call.raw_input.clone().unwrap_or_default();
        let subject = crate::event::ToolCall::with_arguments("", &input).subject;
        let subject = subject.unwrap_or_else(|| tool.call.title.clone());
        self.lines.push(Line::ToolCall { name: name_of(&tool.call), subject });
    }
}

fn name_of(call: &ToolCall) -> String {
    format!("{:?}", call.kind)
}

fn text_of(content: &ContentBlock) -> &str {
    match content {
        ContentBlock::Text(text) => &text.text,
        _ => "",
    }
}
