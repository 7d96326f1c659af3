//! Failures of the model's API, and how to tell their kind from a message.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;

static STATUS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:^|status:? )([45]\d\d)\b").expect("a valid pattern"));

const USAGE_LIMIT_PHRASES: &[&str] = &["usage limit", "account's rate limit"];
const BILLING_PHRASES: &[&str] = &[
    "quota exceeded",
    "insufficient_quota",
    "credit balance",
    "insufficient credits",
    "out of credits",
    "spend cap",
    "to use codex with your chatgpt plan",
];
const LOGIN_PHRASES: &[&str] =
    &["missing environment variable", "no api key", "sign in again", "not logged in"];
const SERVER_PHRASES: &[&str] = &[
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
];

/// A failure that the agent's program itself marked as the API's. Only such a message may be
/// searched for phrases.
#[derive(Clone, Debug)]
pub(crate) struct ApiError {
    pub kind: ErrorKind,
    pub status: Option<u64>,
    pub message: String,
    /// Which retry this is; 0 once the agent has given up.
    pub retry: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum ErrorKind {
    UsageLimit,
    RateLimit,
    Billing,
    Login,
    Server,
    Overloaded,
    /// Any other, with the name to show for it.
    Other(String),
}

impl ApiError {
    pub fn retried(kind: ErrorKind, status: Option<u64>, retry: u64) -> Self {
        let message = match status {
            Some(status) => format!("HTTP {status}"),
            None => "no answer from the API".to_owned(),
        };
        Self { kind, status, message, retry }
    }

    /// Works out the kind and the status, for a provider that gives neither.
    pub fn from_prose(message: &str) -> Self {
        let status = STATUS.captures(message).and_then(|found| found[1].parse().ok());
        let lower = message.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
        // A refusal of the request is no outage, whatever words it quotes.
        let is_refusal = matches!(status, Some(400..500));
        let kind = if says(USAGE_LIMIT_PHRASES) {
            ErrorKind::UsageLimit
        } else if says(BILLING_PHRASES) {
            ErrorKind::Billing
        } else if says(LOGIN_PHRASES) {
            ErrorKind::Login
        } else if says(SERVER_PHRASES) && !is_refusal {
            ErrorKind::Server
        } else {
            ErrorKind::Other("error".into())
        };
        Self { kind, status, message: message.into(), retry: 0 }
    }

    pub fn is_login(&self) -> bool {
        self.kind == ErrorKind::Login || matches!(self.status, Some(401 | 403))
    }

    pub fn is_billing(&self) -> bool {
        let lower = self.message.to_lowercase();
        let allocation_is_disabled = lower.contains("allocation") && lower.contains("disabled");
        self.kind == ErrorKind::Billing || self.status == Some(402) || allocation_is_disabled
    }

    pub fn is_rate_limit(&self) -> bool {
        self.kind == ErrorKind::RateLimit || self.status == Some(429)
    }

    pub fn is_server_down(&self) -> bool {
        matches!(self.kind, ErrorKind::Server | ErrorKind::Overloaded)
            || matches!(self.status, Some(408 | 500..))
    }
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::UsageLimit => "usage_limit",
            Self::RateLimit => "rate_limit",
            Self::Billing => "billing_error",
            Self::Login => "authentication_failed",
            Self::Server => "server_error",
            Self::Overloaded => "overloaded",
            Self::Other(name) => name,
        })
    }
}
