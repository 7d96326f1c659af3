//! Decides what rounds of probes mean. No I/O, and no clock but the one it is given.

use std::time::Duration;

use relay_config::Canary as Settings;

/// With no `revision` and no `settle`, a deploy is given at most this long.
const LONGEST_SETTLE: Duration = Duration::from_mins(2);
/// With no `revision`, the watch is this many times as long.
const NO_REVISION_FACTOR: u32 = 3;

/// Which build production says that it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LiveBuild {
    /// No `revision` is set, or it names no commit of this repository.
    Unreadable,
    /// A build without the merge.
    Old,
    /// The merge, with at most paperwork on top.
    Ours,
    /// The merge, with later changes to the product on top.
    Later,
}

/// What one round of probes found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Observation {
    pub live: LiveBuild,
    pub passed: bool,
    /// The remote does not answer either, so the fault may be this machine's network.
    pub offline: bool,
    /// No probe failed, but there was no browser for a page.
    pub blind: bool,
}

/// How a watch ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Judgement {
    Healthy,
    /// The merge is to blame.
    Broken(String),
    Unknown(String),
}

/// How production stood before the merge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Before {
    Healthy,
    /// The merge is meant to fix it, so failures count only once the merge is live.
    Failing,
}

/// Judges one merge from round after round of probes.
#[derive(Debug)]
pub(crate) struct MergeJudge<'a> {
    settings: &'a Settings,
    before: Before,
    /// When judging began.
    arrived: Option<Duration>,
    /// Since when the probes have failed on a build that may be ours.
    down_since: Option<Duration>,
    /// Bad rounds in a row on the merge.
    failures_in_a_row: u32,
    blind_in_a_row: u32,
    /// The last build that could be read.
    last_read: LiveBuild,
    previous: Duration,
    offline_for: Duration,
    /// The rounds that were judged, and the bad ones among them.
    pub rounds: u32,
    pub bad_rounds: u32,
}

/// How long a deploy is given where no revision can show that it has arrived.
pub(crate) fn settle(settings: &Settings) -> Duration {
    settings.settle.unwrap_or(settings.deploy_timeout.min(LONGEST_SETTLE))
}

impl<'a> MergeJudge<'a> {
    pub fn new(settings: &'a Settings, before: Before) -> Self {
        Self {
            settings,
            before,
            arrived: None,
            down_since: None,
            failures_in_a_row: 0,
            blind_in_a_row: 0,
            last_read: LiveBuild::Unreadable,
            previous: Duration::ZERO,
            offline_for: Duration::ZERO,
            rounds: 0,
            bad_rounds: 0,
        }
    }

    /// Whether the rounds are being judged, rather than waiting for the deploy.
    pub fn has_arrived(&self) -> bool {
        self.arrived.is_some()
    }

    /// Takes in a round made when the watch had been awake for `elapsed`. `None` asks for another.
    pub fn step(&mut self, seen: Observation, elapsed: Duration) -> Option<Judgement> {
        let gap = elapsed.saturating_sub(std::mem::replace(&mut self.previous, elapsed));
        if seen.offline {
            self.offline_for += gap;
            self.down_since = None;
            self.failures_in_a_row = 0;
            return None;
        }
        self.blind_in_a_row = if seen.blind { self.blind_in_a_row + 1 } else { 0 };
        if seen.blind {
            self.down_since = None;
            self.failures_in_a_row = 0;
            let why =
                || format!("there was no browser for {} in a row", rounds(self.blind_in_a_row));
            return (self.blind_in_a_row >= self.settings.failures)
                .then(|| Judgement::Unknown(why()));
        }
        let now = elapsed.saturating_sub(self.offline_for);
        if seen.live != LiveBuild::Unreadable {
            self.last_read = seen.live;
        }
        if seen.passed || seen.live == LiveBuild::Old {
            self.down_since = None;
        } else {
            self.down_since.get_or_insert(now);
        }
        let judged = match self.settings.revision {
            Some(_) => matches!(seen.live, LiveBuild::Ours | LiveBuild::Later),
            None => now >= settle(self.settings),
        };
        if judged { self.judge(&seen, now) } else { self.wait(now) }
    }

    fn judge(&mut self, seen: &Observation, now: Duration) -> Option<Judgement> {
        let arrived = *self.arrived.get_or_insert(now);
        self.rounds += 1;
        if seen.passed {
            self.failures_in_a_row = 0;
            let factor = if self.settings.revision.is_some() { 1 } else { NO_REVISION_FACTOR };
            return (now - arrived >= self.settings.watch_for.saturating_mul(factor))
                .then_some(Judgement::Healthy);
        }
        self.bad_rounds += 1;
        self.failures_in_a_row += 1;
        let what = || format!("the probes failed {} in a row", rounds(self.failures_in_a_row));
        (self.failures_in_a_row >= self.settings.failures).then(|| self.blame(what()))
    }

    fn wait(&self, now: Duration) -> Option<Judgement> {
        let Settings { down_for, deploy_timeout, watch_for, .. } = *self.settings;
        if let Some(since) =
            self.down_since.filter(|_| self.before == Before::Healthy || self.has_arrived())
        {
            let what = || format!("the probes failed for {down_for:?}, with no readable revision");
            return (now - since >= down_for).then(|| self.blame(what()));
        }
        self.settings.revision.as_ref()?;
        let (start, what) = match self.arrived {
            None if self.last_read == LiveBuild::Old => {
                (Duration::ZERO, "production still ran a build without the merge")
            }
            None => (Duration::ZERO, "the live revision could still not be read"),
            Some(arrived) => {
                (arrived.saturating_add(watch_for), "the merge had been live but had not come back")
            }
        };
        let late = now >= start.saturating_add(deploy_timeout);
        late.then(|| Judgement::Unknown(format!("after {deploy_timeout:?}, {what}")))
    }

    fn blame(&self, what: String) -> Judgement {
        if self.last_read == LiveBuild::Later {
            Judgement::Unknown(format!(
                "{what}, but the live build also holds someone else's later commits"
            ))
        } else if self.before == Before::Failing {
            Judgement::Unknown(format!(
                "{what}; it was let through to fix production, so it is not reverted"
            ))
        } else {
            Judgement::Broken(what)
        }
    }
}

/// `1 round`, `3 rounds`.
pub(crate) fn rounds(count: u32) -> String {
    format!("{count} round{}", if count == 1 { "" } else { "s" })
}
