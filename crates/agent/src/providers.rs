//! All that differs between kinds of agent.
//!
//! To add a provider, name it in [`Provider`], implement [`Adapter`] in a file of its own here, and
//! return that from [`adapter`]. The tests in `contract.rs` then ask for its recorded streams.

pub(crate) mod claude;
mod codex;
mod command;
mod pi;

use std::io;
use std::path::Path;

use anyhow::Result;
use relay_process::{End, Spec};
use serde_json::Value;

use crate::event::Event;
use crate::preflight::Env;
use crate::state::RunState;
use crate::{Ending, Provider, Request};

/// Starts one kind of agent, and turns its output into Relay's events.
pub(crate) trait Adapter {
    /// Checks that the agent can start, and says in one line what was found. It calls no model.
    /// `command` is the setting `agent.command`.
    fn preflight(&self, command: Option<&str>, env: &Env) -> Result<String>;

    /// The ending of a request that this agent cannot take at all.
    fn refusal(&self, _request: &Request) -> Option<Ending> {
        None
    }

    /// The process to run. `scratch` is a folder that lasts as long as the run.
    fn spec(&self, request: &Request, scratch: &Path) -> io::Result<Spec>;

    /// What one line of output means. `None` if the line is not in this provider's format, and an
    /// empty list if it is but holds nothing that Relay uses.
    fn parse(&self, line: &Value) -> Option<Vec<Event>>;

    /// The ending, if this exit has a special meaning for this agent.
    fn judge_exit(&self, end: End, state: &RunState) -> Option<Ending>;

    /// How to log in again. It completes the sentence "Run … if one is set."
    fn login_advice(&self) -> &'static str;

    /// One line on what will pay for the agent, given which variables are set.
    fn billing(&self, _is_set: &dyn Fn(&str) -> bool) -> Option<String> {
        None
    }

    /// Whether the agent stops by itself when it reaches `max_usd`.
    fn enforces_spending_cap(&self) -> bool {
        false
    }

    /// Whether the process may stay alive with nothing left to do after its final report. Relay
    /// then ends it.
    fn may_linger(&self) -> bool {
        false
    }
}

pub(crate) fn adapter(provider: Provider) -> &'static dyn Adapter {
    match provider {
        Provider::Claude => &claude::Claude,
        Provider::Codex => &codex::Codex,
        Provider::Pi => &pi::Pi,
        Provider::Command => &command::ShellCommand,
    }
}

/// The ending of a program that failed before its model had replied once.
fn failed_before_first_reply(provider: Provider, end: End, state: &RunState) -> Option<Ending> {
    let never_began = state.steps == 0 && state.conclusion.is_none();
    (never_began && matches!(end, End::Exited(1..=127))).then(|| {
        let output = state.output_suffix();
        Ending::CannotStart(format!(
            "{provider} {end} before it began{output}. Check its login, its settings and its \
             version."
        ))
    })
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The output of a tool, which is a string or a list of text blocks.
fn tool_output(content: &Value) -> String {
    content.as_str().unwrap_or_else(|| text(&content[0]["text"])).to_owned()
}
