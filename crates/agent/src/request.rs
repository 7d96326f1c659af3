//! What an agent is asked to do.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use relay_process::Marker;

/// The kind of program that does the work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    /// The Claude Code CLI.
    Claude,
    /// Any shell command that reads the prompt from standard input.
    Command,
}

/// One run of an agent.
#[derive(Clone, Debug)]
pub struct Request {
    pub provider: Provider,
    /// For `Command`, a shell string. For `Claude`, the program to run instead of `claude`.
    pub command: Option<String>,
    pub model: Option<String>,
    pub prompt: String,
    pub dir: PathBuf,
    pub env: Vec<(OsString, OsString)>,
    pub env_remove: Vec<OsString>,
    pub marker: Marker,
    /// Everything that the agent prints is appended here.
    pub log: PathBuf,
    pub timeout: Duration,
    pub silence: Duration,
    /// A shell command that is asked before each of Claude's shell commands. Anything but exit 0 denies.
    pub guard: Option<String>,
    /// The most that this run may cost, in dollars.
    pub max_usd: Option<f64>,
    /// The share of a subscription's usage window, from 0 to 1, at which the run ends as a usage limit.
    pub max_usage: Option<f64>,
    /// Set for an agent that only reads, and answers a question.
    pub inquiry: Option<Inquiry>,
}

/// What a read-only agent may see besides its folder, and the JSON Schema of its answer.
#[derive(Clone, Debug)]
pub struct Inquiry {
    pub evidence: PathBuf,
    pub schema: serde_json::Value,
}

impl Request {
    /// A request with an hour to run, 15 minutes of silence, and no guard or cap.
    pub fn new(
        provider: Provider,
        prompt: impl Into<String>,
        dir: impl Into<PathBuf>,
        marker: Marker,
        log: impl Into<PathBuf>,
    ) -> Self {
        Self {
            provider,
            command: None,
            model: None,
            prompt: prompt.into(),
            dir: dir.into(),
            env: Vec::new(),
            env_remove: Vec::new(),
            marker,
            log: log.into(),
            timeout: Duration::from_secs(60 * 60),
            silence: Duration::from_secs(15 * 60),
            guard: None,
            max_usd: None,
            max_usage: None,
            inquiry: None,
        }
    }
}
