//! All that one pass of watch knows.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use relay_agent::Usage;
use relay_build::{Observations, Order, Outcome, TargetHealth};
use relay_config::Config;
use relay_forge::Pull;
use relay_git::Oid;
use relay_intake::Intake;
use relay_project::Switch;
use relay_protocol::{Brief, BriefId, Slot};

use crate::setbacks::Setbacks;

#[derive(Clone, Debug, Default)]
pub(crate) struct World {
    pub config: Config,
    pub now: DateTime<Utc>,
    pub machine: String,
    pub pid: u32,
    pub switch: Option<Switch>,
    pub slot: Slot,
    pub intake: Intake,
    /// The blockers that are finished.
    pub done: Vec<BriefId>,
    /// The blockers that are filed as REJECTED, each with what its status says.
    pub rejected: BTreeMap<BriefId, String>,
    /// The rejected briefs that have no build, slot or pull request left, and so may be filed.
    pub wound_up: BTreeSet<BriefId>,
    /// The briefs of which Relay's clone keeps work.
    pub saved_work: BTreeSet<BriefId>,
    pub builds: Vec<Build>,
    /// The keys of the briefs whose build is running, but whose order file cannot be read.
    pub unreadable_builds: Vec<String>,
    pub setbacks: Setbacks,
    pub roster: relay_build::Roster,
    /// The name of the target branch.
    pub target: String,
    /// Every branch of the remote, with its tip.
    pub branches: BTreeMap<String, Oid>,
    /// The base, the integration branch and the paperwork's.
    pub reserved: Vec<String>,
    pub has_forge: bool,
    /// The pull requests that briefs name, by number. `None` stands for one that does not exist.
    pub pulls: BTreeMap<u64, Option<Pull>>,
    /// Briefs that wait for a person's merge, and whose stamps (see `review.stamp`) are now out of
    /// date.
    pub outdated: BTreeSet<BriefId>,
    /// Briefs outside the slot whose change is on the target, and the commit that brought it.
    pub landed: BTreeMap<BriefId, Oid>,
    /// Briefs that were opened again after a person reverted their landing.
    pub reverted: BTreeSet<BriefId>,
    /// What git shows about a change that the review refused.
    pub refusal: Option<Refusal>,
    /// Whether the change in the slot is known not to have landed, and cannot land during this
    /// pass.
    pub slot_cannot_land: bool,
    /// The change in the slot should leave it, but the reviewer may be landing it just now.
    pub slot_is_locked: bool,
    pub spent_today: f64,
    /// Why the agents' cost cannot be recorded, if it cannot.
    pub spending_fault: Option<String>,
    pub target_health: TargetHealth,
    /// Why no build may start just now.
    pub obstacle: Option<Obstacle>,
}

impl World {
    /// Whether a build of the brief is running.
    pub fn is_building(&self, id: &BriefId) -> bool {
        self.running_builds().any(|build| build.order.id == *id)
            || self.unreadable_builds.iter().any(|key| *key == id.key())
    }

    /// How many builds are running.
    pub fn running_count(&self) -> usize {
        self.running_builds().count() + self.unreadable_builds.len()
    }

    fn running_builds(&self) -> impl Iterator<Item = &Build> {
        self.builds.iter().filter(|build| matches!(build.state, BuildState::Running))
    }

    /// When the budget day began.
    pub fn day(&self) -> DateTime<Utc> {
        self.config.budget.day_start(self.now)
    }

    /// The pull request from the brief's branch.
    pub fn pull_of(&self, brief: &Brief) -> Option<&Pull> {
        let pull = self.pulls.get(&brief.ledger.pr?)?.as_ref();
        pull.filter(|pull| !pull.fork && Some(&pull.branch) == brief.ledger.branch.as_ref())
    }

    /// The tip of the branch that a `Target-PR` is for, which need not be the target.
    pub fn pull_base_tip(&self, brief: &Brief) -> Option<&Oid> {
        self.branches.get(&self.pulls.get(&brief.target_pr?)?.as_ref()?.base)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Build {
    pub order: Order,
    pub state: BuildState,
    /// The pull request that was opened for it.
    pub opened: Option<u64>,
    pub observations: Observations,
}

#[derive(Clone, Debug)]
pub(crate) enum BuildState {
    Running,
    /// It left this result.
    Ended(Outcome),
    /// It left no result, after spending this.
    Died(Usage),
}

/// Causes of a refusal that are not the executor's failure.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    BranchMoved,
    Conflict(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Obstacle {
    LowDisk(String),
    /// The reviewer has yet to merge the base into the integration branch.
    StaleTarget {
        reviewer_at_work: bool,
    },
}
