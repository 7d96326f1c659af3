//! The settings and their defaults. Fields are named as their keys; `docs/settings.md` says what
//! each means.

use std::path::PathBuf;
use std::time::Duration;

use crate::{Agent, Budget, Ci, Forge, Host, Probe, References, Retry, Review, Revision, Sink};

const DAY: Duration = Duration::from_hours(24);

/// All of `relay.yaml`.
#[derive(Clone, Debug)]
pub struct Config {
    /// Unset: the remote's default branch.
    pub base: Option<String>,
    /// Unset: `origin`, if there is one. The word `none` is kept, and means that nothing is pushed.
    pub remote: Option<String>,
    pub deliver: Deliver,
    /// As written; [`Self::on_hold()`] gives the one in force.
    pub on_hold: Option<OnHold>,
    pub integration_branch: String,
    /// Unset: the base, or `relay/paperwork` with no remote.
    pub paperwork: Option<String>,
    pub branch_prefix: String,
    pub forge: Forge,
    /// Whether, on a forge, each brief gets a pull request. Without one it lands by a push.
    pub pull_requests: bool,
    pub ci: Ci,
    pub host: Option<Host>,
    pub parallel: usize,
    pub runner: crate::Runner,
    pub nomad: crate::Nomad,
    pub poll: Duration,
    /// Whether briefs are taken from the checkout.
    pub drops: bool,
    pub no_change: NoChange,
    /// Whether a change passes its build only with a green `test` or pasted output.
    pub needs_evidence: bool,
    pub setup: Option<String>,
    pub setup_timeout: Duration,
    pub test: Option<String>,
    pub test_timeout: Duration,
    /// Ignored files to copy into worktrees, from the top of the checkout.
    pub copy: Vec<String>,
    pub keep_logs: Duration,
    pub agent: Agent,
    pub retry: Retry,
    pub scope: Scope,
    pub review: Review,
    pub canary: Canary,
    pub budget: Budget,
    pub watchdog: Watchdog,
    pub backup: Backup,
    pub alerts: Vec<Sink>,
    pub digest: Digest,
    /// Not a key: `board`, `stages` and the others that stand beside them.
    pub routine: crate::Routine,
    /// Not a key: `sign`, `hooks` and the others by which Relay keeps the repository's own rules.
    pub rules: crate::RepositoryRules,
    /// The keys `proof`, `test_report` and `scope.tests`.
    pub proof: crate::ProofSettings,
    pub sandbox: crate::SandboxSettings,
    /// `review.ahead`: how many changes the reviewer checks at once.
    pub review_ahead: usize,
    /// `nomad.cache`: whether workers keep the history and their worktrees between jobs.
    pub worker_cache: bool,
    /// `nomad.driver`.
    pub worker_driver: crate::Driver,
    pub issues: Option<crate::Issues>,
    /// Not a key: what reading the file took from its variables.
    pub references: References,
}

impl Config {
    /// The longest that a review waits for a preview and for two runs of its agent.
    pub fn review_waits_without_forge(&self) -> Duration {
        let preview = self.review.preview.as_ref().map(|_| self.review.preview_timeout);
        let agent = self.review.agent.as_ref().map(|agent| 2 * agent.timeout);
        preview.unwrap_or_default() + agent.unwrap_or_default()
    }

    /// The same on a forge, where it also waits for CI and for a merge queue.
    pub fn review_waits_on_forge(&self) -> Duration {
        self.review_waits_without_forge() + 2 * self.ci.timeout
    }

    /// What becomes of a held change: as set, or else as `deliver` implies.
    pub fn on_hold(&self) -> OnHold {
        self.on_hold.unwrap_or(match self.deliver {
            Deliver::Integrate | Deliver::Pr => OnHold::Flag,
            Deliver::Merge => OnHold::Wait,
        })
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            base: None,
            remote: None,
            deliver: Deliver::default(),
            on_hold: None,
            integration_branch: "relay/integrated".into(),
            paperwork: None,
            branch_prefix: "relay/".into(),
            forge: Forge::default(),
            pull_requests: true,
            ci: Ci::default(),
            host: None,
            parallel: 1,
            runner: crate::Runner::default(),
            nomad: crate::Nomad::default(),
            poll: Duration::from_secs(60),
            drops: true,
            no_change: NoChange::default(),
            needs_evidence: true,
            setup: None,
            setup_timeout: Duration::from_mins(15),
            test: None,
            test_timeout: Duration::from_mins(30),
            copy: Vec::new(),
            keep_logs: 30 * DAY,
            agent: Agent::default(),
            retry: Retry::default(),
            scope: Scope::default(),
            review: Review::default(),
            canary: Canary::default(),
            budget: Budget::default(),
            watchdog: Watchdog::default(),
            backup: Backup::default(),
            alerts: Vec::new(),
            digest: Digest::default(),
            routine: crate::Routine::default(),
            rules: crate::RepositoryRules::default(),
            proof: crate::ProofSettings::default(),
            sandbox: crate::SandboxSettings::default(),
            review_ahead: 1,
            worker_cache: true,
            worker_driver: crate::Driver::default(),
            issues: None,
            references: References::default(),
        }
    }
}

/// Where a reviewed change goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Deliver {
    #[default]
    Integrate,
    Merge,
    Pr,
}

/// Whether a held change lands with a flag, or waits for a person.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnHold {
    Flag,
    Wait,
}

/// What an attempt that changed nothing counts as.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NoChange {
    #[default]
    Fail,
    Done,
}

/// Globs, from the top of the checkout, of what a change may and may not touch without a hold.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub allow: Vec<String>,
    pub protected: Vec<String>,
    /// Files that may hold what looks like a credential.
    pub test_keys: Vec<String>,
}

/// How production is watched.
#[derive(Clone, Debug)]
pub struct Canary {
    pub probes: Vec<Probe>,
    pub revision: Option<Revision>,
    pub deploy_timeout: Duration,
    pub down_for: Duration,
    pub interval: Duration,
    pub failures: u32,
    pub watch_for: Duration,
    /// With no `revision`: how long a deploy is given before it is judged.
    pub settle: Option<Duration>,
}

impl Default for Canary {
    fn default() -> Self {
        Self {
            probes: Vec::new(),
            revision: None,
            deploy_timeout: Duration::from_mins(10),
            down_for: Duration::from_mins(2),
            interval: Duration::from_secs(5),
            failures: 3,
            watch_for: Duration::from_mins(1),
            settle: None,
        }
    }
}

/// How the watchdog notices that Relay has stalled.
#[derive(Clone, Debug)]
pub struct Watchdog {
    pub silent_after: Duration,
    pub ping: Option<String>,
    pub every: Duration,
    /// In bytes.
    pub min_free: u64,
}

impl Default for Watchdog {
    fn default() -> Self {
        Self {
            silent_after: Duration::from_mins(3),
            ping: None,
            every: Duration::from_mins(1),
            min_free: 1_000_000_000,
        }
    }
}

/// How snapshots are taken and kept.
#[derive(Clone, Debug)]
pub struct Backup {
    pub dir: Option<PathBuf>,
    pub every: Duration,
    pub keep: Duration,
    pub mirror: Option<String>,
}

impl Default for Backup {
    fn default() -> Self {
        Self { dir: None, every: Duration::from_mins(5), keep: 30 * DAY, mirror: None }
    }
}

/// The morning digest.
#[derive(Clone, Debug, Default)]
pub struct Digest {
    /// When it goes out each day, by the clock of `budget.zone`.
    pub at: Option<chrono::NaiveTime>,
    /// Further checkouts that it covers.
    pub repos: Vec<PathBuf>,
    /// Files and folders of other tools' records.
    pub import: Vec<PathBuf>,
    /// Whether an agent writes its opening.
    pub summary: bool,
}
