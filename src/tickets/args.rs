//! nightralph's command line, and the settings that it stands for.

use std::path::Path;

use anyhow::{Result, ensure};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use relay_config::{Config, Provider, THINKING};
use serde_json::{Value, json};

use crate::batch::literal;

#[derive(Debug, Args)]
pub(crate) struct TicketsArgs {
    /// The agent; `command` is the one in relay.yaml
    #[arg(value_parser = provider())]
    provider: Provider,
    /// The same as --max-turns
    #[arg(value_parser = clap::value_parser!(u32).range(1..), conflicts_with = "max_turns")]
    turns: Option<u32>,
    /// The model; by default the agent's own
    #[arg(short, long)]
    model: Option<String>,
    /// The feature, a folder in .scratch/; needed if there are several
    #[arg(long, value_name = "NAME")]
    pub spec: Option<String>,
    /// Print the graph, the order and the prompt, and touch nothing
    #[arg(long)]
    pub dry_run: bool,
    /// With --dry-run, print the graph for programs
    #[arg(long, requires = "dry_run")]
    pub json: bool,
    /// Stop at a merge conflict, instead of having the agent resolve it
    #[arg(short = 'X')]
    pub stop_on_conflict: bool,
    /// End the agent, and the tests, after this long; the agent's work is still judged
    #[arg(long, value_name = "SECONDS", default_value_t = 3600, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// The command that must pass, or "" for none; by default it is detected
    #[arg(long, value_name = "COMMAND")]
    test_cmd: Option<String>,
    /// The most turns of an attempt; claude only
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_turns: Option<u32>,
    /// The first attempt's level of thinking, which each retry raises; pi only
    #[arg(long, value_name = "LEVEL", value_parser = THINKING)]
    thinking: Option<String>,
    /// Further attempts after a failed one
    #[arg(long, value_name = "N", default_value_t = 2)]
    retries: u16,
    /// The wait before the first retry, which doubles with each
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    retry_delay: u32,
    /// The most tickets at once; by default all that can run
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    parallel: Option<u32>,
    /// The status of the tickets to run, if your project has renamed it
    #[arg(long, value_name = "WORD", default_value = relay_tickets::READY)]
    pub status: String,
}

fn provider() -> impl TypedValueParser<Value = Provider> {
    let named = |name: String| {
        Provider::ALL.into_iter().find(|(known, _)| *known == name).unwrap_or_default().1
    };
    PossibleValuesParser::new(Provider::ALL.map(|(name, _)| name)).map(named)
}

impl TicketsArgs {
    /// Refuses a flag that the provider lacks.
    pub fn check(&self) -> Result<()> {
        let flags = [
            ("--max-turns", self.turns.or(self.max_turns).is_some(), Provider::Claude),
            ("--thinking", self.thinking.is_some(), Provider::Pi),
        ];
        for (flag, given, only) in flags {
            ensure!(
                !given || self.provider == only,
                "{} has no {flag}; only {only} has\nhint: leave it out",
                self.provider
            );
        }
        ensure!(
            self.model
                .as_ref()
                .is_none_or(|model| !model.trim().is_empty() && !model.starts_with('-')),
            "--model needs a model's name"
        );
        Ok(())
    }

    /// The changes to the owner's settings, for `count` tickets that land on `branch`.
    pub fn settings(
        &self,
        owner: &Config,
        checkout: &Path,
        branch: &str,
        count: usize,
    ) -> Result<Value> {
        let command = owner.agent.command_of(self.provider);
        let provider = match owner.agent.acp_command().and(command) {
            Some(_) => "acp".into(),
            None => self.provider.to_string(),
        };
        let unset = "there is no command to run\nhint: put `agent: {provider: command, command: ./my-agent.sh}` in relay.yaml";
        ensure!(command.is_some() || self.provider != Provider::Command, unset);
        let thinking: Vec<&str> = match &self.thinking {
            Some(first) => THINKING.into_iter().skip_while(|level| level != first).collect(),
            None => vec!["default", "high", "max"],
        };
        let found = relay_survey::survey(checkout);
        let timeout = format!("{}s", self.timeout);
        Ok(json!({
            "base": literal(branch), "remote": "none", "deliver": "merge", "on_hold": "flag", "poll": "5s",
            "integration_branch": "relay/tickets/unused",
            "forge": null, "ci": null, "host": null, "canary": null, "digest": null, "budget": {"deploys_per_day": null},
            "review": {"preview": null},
            "parallel": self.parallel.map_or(count.max(1), |most| most as usize),
            "setup": owner.setup.clone().or(found.setup),
            "test": self.test_cmd.clone().or(owner.test.clone()).or(found.test),
            "test_timeout": timeout, "no_change": "fail", "evidence": "optional",
            "agent": {
                "provider": provider, "command": command, "timeout": timeout, "silence": timeout,
                "models": Vec::from_iter(self.model.as_deref().map(literal)),
                "max_turns": self.turns.or(self.max_turns),
                "thinking": (self.provider == Provider::Pi).then_some(thinking),
            },
            "retry": {
                "attempts": u32::from(self.retries) + 1, "delay": format!("{}s", self.retry_delay), "from": "fresh",
                "halt_after": "never", "conflicts": if self.stop_on_conflict { 0 } else { count.max(5) },
            },
        }))
    }
}
