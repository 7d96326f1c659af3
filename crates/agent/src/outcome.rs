//! The result of a run.

use std::fmt;
use std::ops::Add;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

/// What a run has cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub usd: f64,
    /// Whether any of it was worked out from streamed tokens, rather than reported by the agent.
    pub estimated: bool,
    /// Tokens read from and written to the cache count too.
    pub input_tokens: u64,
    pub output_tokens: u64,
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            usd: self.usd + other.usd,
            estimated: self.estimated || other.estimated,
            input_tokens: self.input_tokens.saturating_add(other.input_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
        }
    }
}

/// A run that is under way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// The last thing that the agent did, as one short line.
    pub action: String,
    pub usage: Usage,
}

/// The fullest of a subscription's usage windows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window {
    /// How much of it is used, from 0 to 1.
    pub share: f64,
    pub resets_at: Option<DateTime<Utc>>,
}

/// Why a run ended. Each message says what happened and what to do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    /// The agent stopped by itself with no error. This is no proof that it did the work.
    Finished,
    Failed(String),
    TimedOut,
    Silent,
    Cancelled,
    /// It crossed `max_usd`.
    OverBudget,
    /// A subscription's window is used up, or has reached `max_usage`.
    UsageLimit {
        resets_at: Option<DateTime<Utc>>,
        message: String,
    },
    /// A 429, a 5xx, a cut stream or a refused connection: worth trying again later.
    Outage(String),
    LoginExpired(String),
    /// No credit, or a disabled allocation: waiting will not fix it.
    NoCredit(String),
    /// The program is missing, or refuses its user or its flags.
    CannotStart(String),
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Finished => "the agent finished",
            Self::TimedOut => "the agent reached its time limit (agent.timeout)",
            Self::Silent => "the agent printed nothing for too long (agent.silence)",
            Self::Cancelled => "the agent was stopped",
            Self::OverBudget => "the agent reached its spending cap (budget)",
            Self::UsageLimit { message, .. }
            | Self::Failed(message)
            | Self::Outage(message)
            | Self::LoginExpired(message)
            | Self::NoCredit(message)
            | Self::CannotStart(message) => message,
        })
    }
}

/// A run that has ended, along with every process that it started.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub ending: Ending,
    pub usage: Usage,
    /// The tools that it was refused, by a permission rule or by the guard, each named once.
    pub denied: Vec<String>,
    /// Its last message, or else the end of its plain output. For people only.
    pub last_words: String,
    pub window: Option<Window>,
    /// What it answered to an inquiry, if anything.
    pub answer: Option<serde_json::Value>,
}
