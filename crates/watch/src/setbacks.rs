//! Waits that spend no attempt. They belong to this machine, so they are kept in the home and not
//! in the paperwork.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, Utc};
use relay_agent::{Ending, Provider};
use relay_config::{Config, backoff};
use relay_home::Home;
use serde::{Deserialize, Serialize};

const FILE: &str = "setbacks.json";

/// How many setbacks in a row raise an alert, and how many builds in a row may die before their
/// brief is blocked.
pub(crate) const ALERT_AFTER: u32 = 3;
pub(crate) const BLOCK_AFTER: u32 = 10;
/// How long to wait after a usage limit that names no reset.
pub(crate) const UNKNOWN_RESET: Duration = Duration::from_mins(15);
/// The shortest wait for the agent, so that no setting makes Relay flood a service that is down.
pub(crate) const MIN_WAIT: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Setbacks {
    /// Set from the time that the agent was last unavailable until it next works.
    pub pause: Option<Pause>,
    /// Providers that cannot work, by name, while another of `agent.models` stands in.
    #[serde(default, rename = "aside")]
    pub unavailable: BTreeMap<String, Pause>,
    /// The lost builds of each brief, by the brief's key.
    #[serde(rename = "deaths")]
    pub lost_builds: BTreeMap<String, LostBuilds>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pause {
    pub ending: Ending,
    pub until: DateTime<Utc>,
    pub count: u32,
    /// The process that hit this pause. A new process tries the login again at once, since a person
    /// has probably just started it.
    pub pid: u32,
}

/// Builds in a row that neither passed nor failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LostBuilds {
    pub count: u32,
    pub until: DateTime<Utc>,
    pub cause: String,
}

impl Pause {
    /// Whether only a person can end it.
    pub fn needs_a_person(&self) -> bool {
        matches!(
            self.ending,
            Ending::LoginExpired(_) | Ending::CannotStart(_) | Ending::NoCredit(_)
        )
    }

    /// The text is the same for each try, so that a try causes no new paperwork commit.
    pub fn describe(&self) -> String {
        match &self.ending {
            Ending::UsageLimit { .. } => "waiting for the agent's usage limit to reset".into(),
            Ending::Outage(_) => "waiting for the agent's service to answer".into(),
            ending => format!("paused: {ending}"),
        }
    }
}

impl Setbacks {
    pub fn is_unavailable(&self, provider: Provider, now: DateTime<Utc>) -> bool {
        self.unavailable.get(&provider.to_string()).is_some_and(|pause| pause.until > now)
    }

    /// Ends each pause that is longer than any that Relay sets, which means that the clock was put
    /// back. A usage limit's reset time comes from the provider, and is kept.
    pub fn without_impossible_pauses(mut self, config: &Config, now: DateTime<Utc>) -> Self {
        let longest_retry = backoff(config.retry.delay.max(MIN_WAIT), u32::MAX);
        let longest = longest_retry.max(backoff(config.poll, 3)).max(UNKNOWN_RESET);
        for pause in self.pause.iter_mut().chain(self.unavailable.values_mut()) {
            let is_by_calendar =
                matches!(pause.ending, Ending::UsageLimit { resets_at: Some(_), .. });
            if !is_by_calendar && relay_role::is_too_far_ahead(pause.until, now, longest) {
                pause.until = DateTime::UNIX_EPOCH;
            }
        }
        self
    }

    pub fn read(home: &Home) -> Self {
        relay_home::read_json(&home.path(FILE)).unwrap_or_default()
    }

    pub fn write(&self, home: &Home) -> Result<()> {
        relay_home::write_json(&home.path(FILE), self)
    }
}

/// Forgets every wait, so that the next pass tries again at once.
pub fn forget_setbacks(home: &Home) -> Result<()> {
    relay_build::TargetTests::forget_trials(home)?;
    relay_home::remove_file(&home.path(FILE))
}
