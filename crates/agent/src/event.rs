//! What an agent's output means, in the same terms for every provider.

use serde_json::Value;

use crate::api_error::ApiError;
use crate::price::Tokens;
use crate::{Usage, Window};

/// One thing that an agent reported.
#[derive(Clone, Debug)]
pub(crate) enum Event {
    /// A session began. It holds the name of the model, or else that of the program.
    Started(String),
    /// The run is that of an agent of this name, behind the bridge in `acp.rs`.
    Bridged(String),
    Text(Speaker, String),
    /// The model replied with something that is not shown, such as its reasoning.
    Thinking,
    ToolCall(ToolCall),
    ToolResult {
        output: String,
        failed: bool,
    },
    /// A permission rule or the guard refused the tool of this name.
    ToolDenied(String),
    Cost(Cost),
    Limit(Limit),
    /// A request to the model failed, and the agent will send it again.
    Retry(ApiError),
    /// A request to the model failed, and the agent gave up on it.
    ApiFailure(Speaker, ApiError),
    /// A remark by the agent's program, rather than by the model.
    Notice(String),
    /// The agent says that it is done. It may still go on afterwards.
    Ended(FinalReport),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Speaker {
    MainAgent,
    SubAgent,
}

#[derive(Clone, Debug)]
pub(crate) struct ToolCall {
    pub name: String,
    /// What the tool works on, such as a command or a path.
    pub subject: Option<String>,
}

impl ToolCall {
    /// Takes the subject from the first argument that has one of the usual names.
    pub fn with_arguments(name: &str, arguments: &Value) -> Self {
        let keys = ["command", "file_path", "path", "pattern", "url", "query", "description"];
        let subject = keys.iter().find_map(|key| arguments[key].as_str());
        Self { name: name.into(), subject: subject.map(Into::into) }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Cost {
    /// The agent gave only the tokens of a reply, so Relay estimates the price.
    UnpricedReply(ReplyTokens),
    /// The agent gave the price of one reply.
    PricedReply(Usage),
    /// All that a session has cost so far. It replaces the estimates, and its own earlier total.
    SessionTotal { session: String, usage: Usage },
}

#[derive(Clone, Debug, Default)]
pub(crate) struct ReplyTokens {
    /// Set if the reply may come in parts, each of which repeats the tokens of the whole.
    pub id: Option<String>,
    pub model: String,
    pub tokens: Tokens,
    /// The length of this part's content.
    pub content_bytes: usize,
}

/// How much of a subscription is used.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limit {
    pub fullest: Option<Window>,
    /// Set if the service refused a request because this window is full.
    pub refused: Option<Window>,
}

/// What an agent says about its own ending.
#[derive(Clone, Debug, Default)]
pub(crate) struct FinalReport {
    pub conclusion: Conclusion,
    /// Its last message or its error. Empty if it gave none here.
    pub message: String,
    /// Set if it blames the model's API. This adds to an earlier [`Event::ApiFailure`].
    pub api_error: Option<ApiError>,
    /// The answer to an inquiry, if the provider sets that apart from the last message.
    pub answer: Option<Value>,
    /// The price to show in the log. Only [`Event::Cost`] is counted.
    pub usd: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Conclusion {
    #[default]
    Completed,
    /// It succeeded without calling the model, as happens after a slash command.
    NeverAsked,
    OverBudget,
    Error(String),
}

impl Event {
    pub fn completed() -> Self {
        Self::Ended(FinalReport::default())
    }

    /// The events of a run that ends with an error which the provider gives only as prose.
    pub fn failure(message: &str) -> [Self; 2] {
        let report = FinalReport {
            conclusion: Conclusion::Error(message.into()),
            message: message.into(),
            ..FinalReport::default()
        };
        [Self::ApiFailure(Speaker::MainAgent, ApiError::from_prose(message)), Self::Ended(report)]
    }

    /// A retry whose cause the provider gives only as prose.
    pub fn retry(message: &str) -> Self {
        let cause = ApiError::from_prose(message);
        Self::Retry(ApiError::retried(cause.kind, cause.status, 1))
    }
}
