//! What watch asks of a build, and what it gets back.

use chrono::{DateTime, Utc};
use relay_agent::{Ending, Usage};
use relay_git::Oid;
use relay_protocol::BriefId;
use serde::{Deserialize, Serialize};

/// One attempt to make.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Order {
    /// Tells this build from every other, so that its result is recorded once.
    pub serial: String,
    pub id: BriefId,
    /// The brief as it is in the paperwork, with its ledger and record.
    pub brief: String,
    pub edition: String,
    pub branch: String,
    /// Counted from 1.
    pub attempt: u32,
    pub model: Option<String>,
    /// The commit of the target to build on.
    pub target: Oid,
    /// Where the branch is on the remote.
    pub pushed: Option<Oid>,
    pub started: DateTime<Utc>,
    /// Set when no agent is needed.
    #[serde(default)]
    pub refresh: Option<Refresh>,
}

/// Why a branch that has passed is tested again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Refresh {
    /// It must take in the target's tip.
    Behind,
    /// A person has pushed to it.
    Pushed,
}

/// A build that has ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub verdict: BuildOutcome,
    pub usage: Usage,
    /// The executor's report, and what Relay's own run of `test` printed.
    pub report: String,
    pub ended: DateTime<Utc>,
}

/// What came of an attempt. Only `Failed` spends one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum BuildOutcome {
    /// This commit, which is in Relay's clone, is ready to be pushed to the branch.
    Passed(Oid),
    /// Nothing changed, and `no_change: done` accepts that.
    Unchanged,
    Failed {
        reason: String,
        /// Whether `test` fails without the change too.
        target_fails: bool,
    },
    /// Only a person can get it further.
    Blocked(String),
    /// A stop ended it. Its work is saved.
    Interrupted,
    /// The agent cannot work just now, on this brief or any other.
    Unavailable(Ending),
    /// It never came to a judgement, through no fault of the agent's.
    Broken(String),
}
