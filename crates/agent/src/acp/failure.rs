//! Why a turn failed. The protocol has a code only for a missing login, so each agent tells of a
//! limit or an outage in its own way.

use std::sync::LazyLock;

use agent_client_protocol::Error;
use agent_client_protocol::v1::schema::ErrorCode;
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::api_error::{ApiError, ErrorKind};

static STATUS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i)(?:^|http |status:? |error: |"code": ?)([45]\d\d)\b"#).expect("valid")
});

/// For agents that pass on the service's words without its status.
const PHRASES: [(&str, u64); 10] = [
    ("api key", 401),
    ("api-key", 401),
    ("unauthorized", 401),
    ("authentication", 401),
    ("rate limit", 429),
    ("too many requests", 429),
    ("resource_exhausted", 429),
    ("exceeded your", 429),
    ("too long", 400),
    ("not_found", 404),
];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub message: String,
    /// The HTTP status that the agent gave, or the one that its words stand for.
    pub status: Option<u64>,
}

impl Failure {
    /// A failure that is not the service's.
    pub fn of_agent(message: String) -> Self {
        Self { message, status: None }
    }

    pub fn no_reply() -> Self {
        Self { message: "the turn ended with no reply from the model".into(), status: Some(503) }
    }

    pub fn of_error(error: &Error) -> Self {
        let data = error.data.clone().unwrap_or_default();
        let details = data["details"].as_str().or(data["data"].as_str()).or(data.as_str());
        let mut failure = Self::of_words(&match details {
            Some(details) => format!("{}: {details}", error.message),
            None => error.message.clone(),
        });
        failure.status = match (error.code.into(), data["errorName"].as_str()) {
            (ErrorCode::AuthRequired, _) | (_, Some("ProviderAuthError")) => Some(401),
            (ErrorCode::Other(status @ 400..600), _) => Some(status as u64),
            // OpenCode's name for any failed request to the model.
            (_, Some("APIError")) => failure.status.or(Some(500)),
            _ => failure.status,
        };
        failure
    }

    /// Copilot prints the service's failure as a last piece of text, and calls the turn a success.
    pub fn in_last_piece(piece: &str) -> Option<Self> {
        let failure = Self::of_words(piece.trim().strip_prefix("Error: ")?);
        let is_named = !matches!(ApiError::from(failure.clone()).kind, ErrorKind::Other(_));
        let is_of_model = failure.message.contains("AI model");
        (failure.status.is_some() || is_named && is_of_model).then_some(failure)
    }

    /// Gemini CLI tells of a retry as a thought.
    pub fn in_thought(thought: &str) -> Option<Self> {
        thought.starts_with("[Retry ").then(|| Self::of_words(thought))
    }

    fn of_words(message: &str) -> Self {
        let lower = message.to_lowercase();
        let given = STATUS.captures(message).and_then(|found| found[1].parse().ok());
        let implied = PHRASES.iter().find(|(phrase, _)| lower.contains(phrase));
        Self { message: message.into(), status: given.or(implied.map(|(_, status)| *status)) }
    }
}

impl From<Failure> for ApiError {
    fn from(failure: Failure) -> Self {
        Self { status: failure.status, ..Self::from_prose(&failure.message) }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The first three are what Gemini CLI, Qwen Code and OpenCode really answered.
    #[test]
    fn each_agents_error_gives_the_services_status() {
        let open_code = |message| json!({"code": -32603, "message": message, "data": {"errorName": "APIError"}});
        for (error, status) in [
            (json!({"code": 401, "message": "{\"type\":\"error\"}"}), Some(401)),
            (
                json!({"code": -32603, "message": "Internal error", "data": {"details": "429 {}"}}),
                Some(429),
            ),
            (open_code("Internal error: scripted failure"), Some(500)),
            (open_code("Internal error: invalid x-api-key"), Some(401)),
            (open_code("Internal error: prompt is too long"), Some(400)),
            (json!({"code": -32000, "message": "Log in"}), Some(401)),
            (json!({"code": -32603, "message": "Cannot read line 500"}), None),
        ] {
            let failure = Failure::of_error(&serde_json::from_value(error.clone()).unwrap());
            assert_eq!(failure.status, status, "{error}");
        }
    }

    #[test]
    fn only_a_marked_error_of_the_service_spoils_a_successful_turn() {
        let status = |piece| Failure::in_last_piece(piece).and_then(|failure| failure.status);
        assert_eq!(status("Error: Failed to get response. Last error: 429 slow down"), Some(429));
        assert_eq!(status("Error: Authentication failed with provider (HTTP 401)."), Some(401));
        for prose in ["The rate limit gives HTTP 429 now.", "Error: the connection test fails."] {
            assert_eq!(Failure::in_last_piece(prose), None);
        }
    }
}
