//! What an agent is asked to do.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use relay_config::Provider;
use relay_process::{Marker, Spec, shell_quote};

use crate::acp;

/// One run of an agent.
#[derive(Clone, Debug)]
pub struct Request {
    pub provider: Provider,
    /// For `Command`, a shell string. Otherwise the program to run instead of the usual one.
    pub command: Option<String>,
    pub model: Option<String>,
    /// For Claude Code.
    pub max_turns: Option<u32>,
    /// For pi.
    pub thinking: Option<&'static str>,
    pub prompt: String,
    pub dir: PathBuf,
    pub env: Vec<(OsString, OsString)>,
    pub env_remove: Vec<OsString>,
    pub marker: Marker,
    /// Everything that the agent prints is appended here.
    pub log: PathBuf,
    pub timeout: Duration,
    pub silence: Duration,
    /// A shell command that is asked before each of a CLI's shell commands. Anything but exit 0
    /// denies.
    pub guard: Option<String>,
    /// The most that this run may cost, in dollars.
    pub max_usd: Option<f64>,
    /// The share of a subscription's usage window, from 0 to 1, at which the run ends as a usage
    /// limit.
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

/// The schema of an object that has these properties, all of them and no other.
pub fn closed_object(properties: serde_json::Value) -> serde_json::Value {
    let required: Vec<&String> =
        properties.as_object().into_iter().flat_map(|all| all.keys()).collect();
    serde_json::json!({"type": "object", "required": required, "additionalProperties": false, "properties": properties})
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
            max_turns: None,
            thinking: None,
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

    /// Runs `command` as an agent that speaks the Agent Client Protocol, behind the bridge in the
    /// program `relay`.
    pub fn use_acp(&mut self, relay: &Path) {
        let relay = shell_quote(&relay.to_string_lossy());
        let agent = self.command.replace(format!("exec {relay} {}", acp::BRIDGE_COMMAND));
        self.env.push((acp::AGENT.into(), agent.unwrap_or_default().into()));
    }

    /// The command of the agent behind the bridge, after [`Self::use_acp`].
    pub fn acp_command(&self) -> Option<&str> {
        self.env.iter().find(|(name, _)| name == acp::AGENT)?.1.to_str()
    }

    /// The provider's CLI with these arguments, and the prompt on standard input.
    pub(crate) fn cli(&self, args: Vec<String>) -> Spec {
        let program = self.command.clone().unwrap_or_else(|| self.provider.to_string());
        // A prompt that starts with a slash would run as a slash command, and succeed with no model
        // call.
        let stdin = Some(format!("Your task:\n\n{}", self.prompt).into_bytes());
        Spec { stdin, ..Spec::program(program, args, &self.dir, &self.marker, self.timeout) }
    }

    /// The guard as a hook's command. Only exit 2 with a reason denies, so any other failure is
    /// turned into that.
    pub(crate) fn hook(&self) -> Option<String> {
        let otherwise = r#"case $? in 0) ;; 2) exit 2 ;; *) echo "Relay's guard could not run" >&2; exit 2 ;; esac"#;
        self.guard.as_ref().map(|guard| format!("(\n{guard}\n)\n{otherwise}"))
    }
}
