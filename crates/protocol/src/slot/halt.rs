//! The `Halt:` line, as in `Halt: watch — low disk: 12 MB are free`.
//!
//! The words before the colon store the halt's kind. Only this file reads or writes them.

use std::fmt;

use crate::text::{MAX_VALUE, one_line};

/// A reason why nothing may start or merge.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Halt {
    /// One word; `owner` for a line that names no role.
    pub role: String,
    /// The text for people. Code asks [`Halt::kind`] instead.
    pub cause: String,
}

/// Why a role halts Relay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HaltKind {
    /// `budget.usd_per_day` is spent.
    DailyBudget,
    /// `budget.deploys_per_day` is reached.
    DeployBudget,
    /// Less than `watchdog.min_free` is left.
    LowDisk,
    /// `test` fails on the target, and no brief is left that could fix it.
    RedTarget,
    /// The agent's account has no credit.
    NoCredit,
    /// `retry.halt_after` briefs in a row ran out of attempts.
    BriefsKeepFailing,
    /// The base cannot be merged into the integration branch.
    BaseConflict,
    /// A force push removed briefs or landed changes.
    ForcePush,
    /// The canary reverted a merge.
    Reverted,
    /// The canary could not tell whether a merge is healthy.
    Unverified,
    /// The canary reverted a merge, and production still fails its probes.
    NotRecovered,
}

impl HaltKind {
    const ALL: [Self; 11] = [
        // Its label starts with that of `Reverted`, so it is tried first.
        Self::NotRecovered,
        Self::DailyBudget,
        Self::DeployBudget,
        Self::LowDisk,
        Self::RedTarget,
        Self::NoCredit,
        Self::BriefsKeepFailing,
        Self::BaseConflict,
        Self::ForcePush,
        Self::Reverted,
        Self::Unverified,
    ];

    /// The words that start the halt's cause. They are stored, so they never change.
    fn label(self) -> &'static str {
        match self {
            Self::DailyBudget => "daily budget",
            Self::DeployBudget => "deploy budget",
            Self::LowDisk => "low disk",
            Self::RedTarget => "the tests are red",
            Self::NoCredit => "the agent has no credit",
            Self::BriefsKeepFailing => "briefs keep failing",
            Self::BaseConflict => "integration conflict",
            Self::ForcePush => "force push",
            Self::Reverted => "reverted",
            Self::Unverified => "unverified",
            Self::NotRecovered => "reverted, and production has NOT recovered",
        }
    }
}

impl Halt {
    /// A halt by `role`. `details` tells the owner what happened and what to do.
    pub fn new(role: &str, kind: HaltKind, details: &str) -> Self {
        Self { role: role.into(), cause: format!("{kind}: {details}") }
    }

    /// The kind that the cause names, if it names one.
    pub fn kind(&self) -> Option<HaltKind> {
        let kind = HaltKind::ALL.into_iter().find(|kind| self.cause.starts_with(kind.label()))?;
        // Earlier releases said this only in the details.
        let is_failing = self.cause.contains(". Production has NOT recovered, so look at it now.");
        Some(if kind == HaltKind::Reverted && is_failing { HaltKind::NotRecovered } else { kind })
    }

    /// The cause without the words that name its kind.
    pub fn details(&self) -> &str {
        let after_kind = self.kind().and(self.cause.split_once(": "));
        after_kind.map_or(&self.cause, |(_, details)| details)
    }

    /// Whether `role` set this halt, and for this reason. A role lifts only its own halts.
    pub fn is(&self, role: &str, kind: HaltKind) -> bool {
        self.role == role && self.kind() == Some(kind)
    }

    /// Whether it is watch's halt for a red target. Watch lifts that one itself, and has already
    /// raised its alert.
    pub fn is_for_red_target(&self) -> bool {
        self.is("watch", HaltKind::RedTarget)
    }

    /// The name of the halt's alert. Two roles that halt for the same reason share one alert.
    pub fn alert_key(&self) -> String {
        let before_colon = self.cause.split(':').next().unwrap_or_default();
        before_colon.chars().take(80).collect()
    }
}

impl fmt::Display for HaltKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.label())
    }
}

impl fmt::Display for Halt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let role = one_line(&self.role, 40).replace(' ', "-");
        let cause = one_line(&self.cause, MAX_VALUE);
        f.pad(format!("{role} — {cause}").trim())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Slot;

    #[test]
    fn each_kind_survives_the_file() {
        for kind in HaltKind::ALL {
            let halts = vec![Halt::new("watch", kind, "see: low disk")];
            let file = Slot { halts, ..Slot::default() }.render();
            assert_eq!(Slot::parse(file.as_bytes()).halts[0].kind(), Some(kind));
        }
    }

    #[test]
    fn an_owners_halt_is_not_a_roles_even_in_the_same_words() {
        let file = "Halt: low disk: I am cleaning up\nHalt: watch — low disk: 1 MB is free\n";
        let halts = Slot::parse(file.as_bytes()).halts;
        assert!(!halts[0].is("watch", HaltKind::LowDisk));
        assert!(halts[1].is("watch", HaltKind::LowDisk));
    }
}
