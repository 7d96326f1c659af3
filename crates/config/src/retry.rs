//! The `retry` section, and the delay before each retry.

use std::time::Duration;

use crate::error::Result;
use crate::field::Field;

/// What follows a failed attempt.
#[derive(Clone, Debug)]
pub struct Retry {
    pub attempts: u32,
    pub delay: Duration,
    pub from: RetryFrom,
    /// `None`: failing briefs never halt the rest.
    pub halt_after: Option<u32>,
    pub conflicts: u32,
    /// The model of every attempt but the first.
    pub model: Option<String>,
    /// Whether an attempt in which the agent itself failed is followed by another.
    pub agent_failures: bool,
}

impl Default for Retry {
    fn default() -> Self {
        Self {
            attempts: 3,
            delay: Duration::from_secs(30),
            from: RetryFrom::Branch,
            halt_after: Some(3),
            conflicts: 5,
            model: None,
            agent_failures: true,
        }
    }
}

/// Whether the next attempt has the work of the last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RetryFrom {
    #[default]
    Branch,
    Fresh,
}

impl Retry {
    /// How long a brief waits after this many failures in a row. Watch stores the end of the wait
    /// in the brief's `Retry-at` line.
    pub fn delay_after(&self, failures: u32) -> Duration {
        backoff(self.delay, failures)
    }

    /// The longest that [`Self::delay_after`] can be.
    pub fn longest_delay(&self) -> Duration {
        self.delay_after(u32::MAX)
    }
}

/// The delay after `count` failures in a row. It starts at `first`, and doubles up to 32 times
/// that.
pub fn backoff(first: Duration, count: u32) -> Duration {
    let doublings = count.saturating_sub(1).min(5);
    first.saturating_mul(1 << doublings)
}

pub(crate) fn read(field: &Field) -> Result<Retry> {
    let section = field.section(&[
        "attempts",
        "delay",
        "from",
        "halt_after",
        "conflicts",
        "model",
        "agent_failures",
    ])?;
    let defaults = Retry::default();
    let from = [("branch", RetryFrom::Branch), ("fresh", RetryFrom::Fresh)];
    Ok(Retry {
        attempts: section.or("attempts", Field::count, defaults.attempts)?,
        delay: section.or("delay", Field::delay, defaults.delay)?,
        model: section.get("model", Field::argument)?,
        agent_failures: section.or("agent_failures", Field::flag, defaults.agent_failures)?,
        from: section.or("from", |field| field.choice(&from), defaults.from)?,
        halt_after: section.or(
            "halt_after",
            |field| field.count_or("never"),
            defaults.halt_after,
        )?,
        conflicts: section.or(
            "conflicts",
            |field| field.count_or("0").map(Option::unwrap_or_default),
            defaults.conflicts,
        )?,
    })
}
