//! What the bridge prints: one JSON object on each line.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::failure::Failure;
use crate::Usage;
use crate::api_error::ApiError;
use crate::event::{Conclusion, Cost, Event, FinalReport, ReplyTokens, Speaker, ToolCall};
use crate::price::Tokens;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "acp", rename_all = "snake_case")]
pub(crate) enum Line {
    Started {
        agent: String,
    },
    Text {
        text: String,
    },
    Thinking,
    ToolCall {
        name: String,
        subject: String,
    },
    ToolResult {
        output: String,
        failed: bool,
    },
    Denied {
        name: String,
        reason: String,
    },
    Retry {
        failure: Failure,
    },
    /// All that the session has cost, by the agent's own account.
    Spent {
        usage: Usage,
    },
    /// The tokens of an agent that names no price.
    Tokens {
        model: String,
        input: u64,
        output: u64,
    },
    Finished,
    Failed {
        failure: Failure,
    },
}

pub(crate) fn parse(line: &Value) -> Option<Vec<Event>> {
    Some(match Line::deserialize(line).ok()? {
        Line::Started { agent } => vec![Event::Bridged(agent.clone()), Event::Started(agent)],
        Line::Text { text } => vec![Event::Text(Speaker::MainAgent, text)],
        Line::Thinking => vec![Event::Thinking],
        Line::ToolCall { name, subject } => {
            vec![Event::ToolCall(ToolCall { name, subject: Some(subject) })]
        }
        Line::ToolResult { output, failed } => vec![Event::ToolResult { output, failed }],
        Line::Denied { name, reason } => vec![Event::ToolDenied(name), Event::Notice(reason)],
        Line::Retry { failure } => vec![Event::Retry(ApiError { retry: 1, ..failure.into() })],
        Line::Spent { usage } => {
            vec![Event::Cost(Cost::SessionTotal { session: String::new(), usage })]
        }
        Line::Tokens { model, input, output } => {
            let tokens = Tokens { input, output, ..Tokens::default() };
            let reply = ReplyTokens { model, tokens, ..ReplyTokens::default() };
            vec![Event::Cost(Cost::UnpricedReply(reply))]
        }
        Line::Finished => vec![Event::completed()],
        Line::Failed { failure } => {
            let report = FinalReport {
                conclusion: Conclusion::Error(failure.message.clone()),
                message: failure.message.clone(),
                ..FinalReport::default()
            };
            vec![Event::ApiFailure(Speaker::MainAgent, failure.into()), Event::Ended(report)]
        }
    })
}
