//! The `agent` section.

use std::fmt;
use std::time::Duration;

use crate::error::Result;
use crate::field::Field;

/// pi's levels of thinking, in rising order.
pub const THINKING: [&str; 7] = ["off", "minimal", "low", "medium", "high", "xhigh", "max"];

/// The kind of agent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Provider {
    #[default]
    Claude,
    Codex,
    Pi,
    /// Any shell command that reads the prompt from standard input.
    Command,
}

impl Provider {
    /// Each by its name in the settings, which for a CLI is also its program's.
    pub const ALL: [(&str, Self); 4] = [
        ("claude", Self::Claude),
        ("codex", Self::Codex),
        ("pi", Self::Pi),
        ("command", Self::Command),
    ];
}

impl fmt::Display for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(Self::ALL.iter().find(|(_, provider)| provider == self).map_or("", |(name, _)| name))
    }
}

/// The executor.
#[derive(Clone, Debug)]
pub struct Agent {
    pub provider: Provider,
    /// Always set for [`Provider::Command`]; otherwise the program to run in place of the usual
    /// one.
    pub command: Option<String>,
    /// As written; [`Self::resolve`] reads one.
    pub models: Vec<String>,
    /// pi's level for each attempt, the last for all that follow. `None` is its own default.
    pub thinking: Vec<Option<&'static str>>,
    /// For Claude Code.
    pub max_turns: Option<u32>,
    pub timeout: Duration,
    pub silence: Duration,
}

impl Default for Agent {
    fn default() -> Self {
        Self {
            provider: Provider::Claude,
            command: None,
            models: vec!["sonnet".into(), "opus".into()],
            thinking: Vec::new(),
            max_turns: None,
            timeout: Duration::from_hours(1),
            silence: Duration::from_mins(15),
        }
    }
}

impl Agent {
    /// The provider and the model that an entry such as `opus`, `codex` or `pi:openrouter/x` stands
    /// for. Only an entry of `models` can name another provider, so a brief cannot choose a program
    /// that the owner has not.
    pub fn resolve<'a>(&self, entry: Option<&'a str>) -> (Provider, Option<&'a str>) {
        let listed = entry
            .filter(|entry| self.models.iter().any(|model| model == entry))
            .unwrap_or_default();
        let (name, model) = listed.split_once(':').unwrap_or((listed, ""));
        match Provider::ALL
            .into_iter()
            .find(|(known, provider)| *known == name && *provider != Provider::Command)
        {
            Some((_, provider)) => (provider, Some(model).filter(|model| !model.is_empty())),
            None => (self.provider, entry),
        }
    }

    /// Every provider that an attempt may use.
    pub fn providers(&self) -> Vec<Provider> {
        let named: Vec<Provider> =
            self.models.iter().map(|entry| self.resolve(Some(entry)).0).collect();
        let used = |provider: &Provider| {
            named.contains(provider) || named.is_empty() && *provider == self.provider
        };
        Provider::ALL.into_iter().map(|(_, provider)| provider).filter(used).collect()
    }
}

pub(crate) fn read(field: &Field) -> Result<Agent> {
    let section = field.section(&[
        "provider",
        "command",
        "models",
        "thinking",
        "max_turns",
        "timeout",
        "silence",
    ])?;
    let defaults = Agent::default();
    let provider =
        section.or("provider", |field| field.choice(&Provider::ALL), defaults.provider)?;
    let command = section.or("command", Field::optional_shell, None)?;
    if provider == Provider::Command && command.is_none() {
        let field = section.field("provider").unwrap_or(field);
        return Err(field.error(
            "is \"command\", but agent.command is not set",
            "add `command: ./my-agent.sh` beside it",
        ));
    }
    let default_models = if provider == Provider::Claude { defaults.models } else { Vec::new() };
    let levels: Vec<_> =
        THINKING.into_iter().map(|level| (level, Some(level))).chain([("default", None)]).collect();
    let agent = Agent {
        provider,
        command,
        models: section.or("models", |field| field.list(Field::argument), default_models)?,
        thinking: section.list("thinking", |field| field.choice(&levels))?,
        max_turns: section.get("max_turns", Field::count)?,
        timeout: section.or("timeout", Field::duration, defaults.timeout)?,
        silence: section.or("silence", Field::duration, defaults.silence)?,
    };
    for (key, only) in [("thinking", Provider::Pi), ("max_turns", Provider::Claude)] {
        if let Some(field) = section.field(key).filter(|_| !agent.providers().contains(&only)) {
            return Err(
                field.error(format!("is only for {only}, which no attempt uses"), "remove it")
            );
        }
    }
    Ok(agent)
}
