//! The `agent` section.

use std::fmt;
use std::time::Duration;

use crate::error::Result;
use crate::field::Field;

/// pi's levels of thinking, in rising order.
pub const THINKING: [&str; 7] = ["off", "minimal", "low", "medium", "high", "xhigh", "max"];

/// In the settings, the name of an agent that speaks the Agent Client Protocol.
const ACP: &str = "acp";

/// The kind of agent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Provider {
    #[default]
    Claude,
    Codex,
    Pi,
    /// Any shell command that reads the prompt from standard input. Relay's bridge to the Agent
    /// Client Protocol is one; see [`Agent::acp_command`].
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
    /// Always set for [`Provider::Command`] and for an `acp` entry of `models`; otherwise the
    /// program to run in place of the usual one.
    pub command: Option<String>,
    /// As written, except that `provider: acp` puts `acp:` before each of its own.
    /// [`Self::resolve`] reads one.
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
        named_by(listed).unwrap_or((self.provider, entry))
    }

    /// The command of the agent that speaks the Agent Client Protocol, if there is one. It is what
    /// [`Provider::Command`] then stands for.
    pub fn acp_command(&self) -> Option<&str> {
        self.command.as_deref().filter(|_| self.models.iter().any(|entry| is_acp(entry)))
    }

    /// `command`, if it is meant for this provider.
    pub fn command_of(&self, provider: Provider) -> Option<&str> {
        let owner = if self.acp_command().is_some() { Provider::Command } else { self.provider };
        self.command.as_deref().filter(|_| provider == owner)
    }

    /// The same agent with one entry in `models`: `model`, or else the last.
    pub(crate) fn with_one_model(mut self, model: Option<String>) -> Self {
        let had_acp = self.acp_command().is_some();
        let is_acp_by_default = had_acp && self.provider == Provider::Command;
        let model = model.map(|model| if is_acp_by_default { for_acp(model) } else { model });
        self.models = model.or(self.models.pop()).into_iter().collect();
        if had_acp && self.acp_command().is_none() {
            self.command = None;
        }
        self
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

/// The provider that an entry of `models` names, with its model.
fn named_by(entry: &str) -> Option<(Provider, Option<&str>)> {
    let (name, model) = entry.split_once(':').unwrap_or((entry, ""));
    let mut names = Provider::ALL
        .map(|(name, provider)| (if provider == Provider::Command { ACP } else { name }, provider))
        .into_iter();
    let (_, provider) = names.find(|(known, _)| *known == name)?;
    Some((provider, Some(model).filter(|model| !model.is_empty())))
}

fn is_acp(entry: &str) -> bool {
    matches!(named_by(entry), Some((Provider::Command, _)))
}

/// An entry that names no provider becomes a model of the `acp` agent.
fn for_acp(entry: String) -> String {
    if named_by(&entry).is_some() { entry } else { format!("{ACP}:{entry}") }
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
    let mut choices = Vec::from(Provider::ALL.map(|(name, provider)| (name, (name, provider))));
    choices.push((ACP, (ACP, Provider::Command)));
    let (name, provider) =
        section.or("provider", |field| field.choice(&choices), ("", defaults.provider))?;
    let command = section.or("command", Field::optional_shell, None)?;
    if provider == Provider::Command && command.is_none() {
        let example = if name == ACP { "opencode acp" } else { "./my-agent.sh" };
        return Err(section.field("provider").unwrap_or(field).error(
            format!("is \"{name}\", but agent.command is not set"),
            format!("add `command: {example}` beside it"),
        ));
    }
    let default_models = if provider == Provider::Claude { defaults.models } else { Vec::new() };
    let mut models = section.or("models", |field| field.list(Field::argument), default_models)?;
    if name == ACP {
        models = models.into_iter().map(for_acp).collect();
        models.extend(models.is_empty().then(|| ACP.into()));
    }
    let models_field = section.field("models").unwrap_or(field);
    match (name == ACP, models.iter().any(|entry| is_acp(entry))) {
        (true, false) => {
            return Err(models_field
                .error("has no entry for the provider acp", "add `acp`, or one of its models"));
        }
        (false, true) if provider == Provider::Command || command.is_none() => {
            return Err(models_field.error(
                "names acp, which needs agent.command for itself",
                "write `command: opencode acp`, with any provider but `command`",
            ));
        }
        _ => {}
    }
    let levels: Vec<_> =
        THINKING.into_iter().map(|level| (level, Some(level))).chain([("default", None)]).collect();
    let agent = Agent {
        provider,
        command,
        models,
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Config, Variables};

    fn read(agent: &str) -> Result<Config> {
        Config::parse(&format!("review: {{agent: true}}\nagent: {agent}"), &Variables::default())
    }

    #[test]
    fn acp_is_the_provider_or_one_entry_and_the_command_is_its_own() {
        let config = read("{provider: acp, command: qwen --acp, models: [small, codex]}").unwrap();
        assert_eq!(config.agent.resolve(Some("acp:small")), (Provider::Command, Some("small")));
        assert_eq!(config.agent.providers(), [Provider::Codex, Provider::Command]);
        assert_eq!(config.agent.acp_command(), Some("qwen --acp"));

        let config = read("{command: qwen --acp, models: [acp, opus]}").unwrap();
        assert_eq!(config.agent.command_of(Provider::Command), Some("qwen --acp"));
        assert_eq!(config.agent.command_of(Provider::Claude), None);
        assert_eq!(config.review.agent.unwrap().command_of(Provider::Claude), None);

        let config = read("{provider: command, command: ./mine, models: [small]}").unwrap();
        assert_eq!(config.agent.acp_command(), None);
    }

    #[test]
    fn acp_without_its_command_or_its_entry_is_refused() {
        for (agent, cause) in [
            ("{provider: acp}", "agent.command is not set"),
            ("{models: [sonnet, acp]}", "needs agent.command for itself"),
            ("{provider: acp, command: qwen --acp, models: [codex]}", "has no entry for"),
        ] {
            let error = read(agent).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
