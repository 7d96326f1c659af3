//! Reads the roles' heartbeats, the builds and the paperwork into plain values.

use anyhow::Result;
use chrono::{DateTime, Utc};
use relay_alerts::Open;
use relay_home::{Heartbeat, Home, Liveness, Machine, Progress};
use relay_intake::{Intake, Item};
use relay_paperwork::Papers;
use relay_project::{Project, Switch};
use relay_protocol::{Brief, BriefId, Problem, Slot, Turn};
use relay_role::is_too_far_ahead;

use crate::rows::DoneRow;

/// With fewer bytes free than this, a late heartbeat is more likely one that could not be written.
const FULL_DISK: u64 = 1_000_000;

/// The roles that have a heartbeat and a log.
pub const ROLES: [&str; 5] = ["watch", "reviewer", "canary", "watchdog", "backup"];

/// [`ROLES`] and the routine, which runs only where the settings turn it on.
pub fn all_roles() -> impl Iterator<Item = &'static str> {
    ROLES.into_iter().chain(["routine"])
}

/// The state of Relay at one moment.
#[derive(Clone, Debug)]
pub struct Facts {
    pub now: DateTime<Utc>,
    pub switch: Option<Switch>,
    /// When `budget.window` opens, if it is closed.
    pub closed_until: Option<DateTime<Utc>>,
    pub parallel: usize,
    /// Whether `budget.usd_per_day` is spent.
    pub out_of_money: bool,
    /// This machine's name: the one in the paperwork, if that means this machine.
    pub machine: String,
    pub roles: Vec<(&'static str, Liveness)>,
    pub builds: Vec<Build>,
    /// The paperwork, or why it cannot be read.
    pub queue: Result<Queue, String>,
    pub alerts: Vec<Open>,
}

/// A build that watch has ordered and not yet recorded.
#[derive(Clone, Debug)]
pub struct Build {
    pub key: String,
    pub liveness: Liveness,
    pub progress: Option<Progress>,
    /// Whether it has left a result.
    pub ended: bool,
}

/// The paperwork, with what has been handed in since.
#[derive(Clone, Debug, Default)]
pub struct Queue {
    pub slot: Slot,
    /// In the order in which they start.
    pub items: Vec<Item>,
    /// Those among them that watch has yet to take in, new or edited.
    pub dropped: Vec<BriefId>,
    pub drafts: Vec<String>,
    pub problems: Vec<Problem>,
    /// The last few briefs of `queue/done/`, and any that landed with a doubt.
    pub done: Vec<Brief>,
    /// The blockers that are finished.
    pub done_ids: Vec<BriefId>,
}

impl Queue {
    /// As of the last fetch, with the drops in the checkout.
    pub(crate) fn read(project: &Project) -> Result<Self> {
        let papers = Papers::read(project)?;
        let intake = relay_intake::look_settled(project, &papers)?;
        Self::of(papers, intake)
    }

    /// As of the last fetch, with no look at the checkout.
    pub(crate) fn pushed(project: &Project) -> Result<Self> {
        let papers = Papers::read(project)?;
        let intake = relay_intake::as_pushed(&papers);
        Self::of(papers, intake)
    }

    fn of(papers: Papers, intake: Intake) -> Result<Self> {
        let mut filed: Vec<_> = papers.done.iter().collect();
        filed.sort_by_key(|file| file.ended);
        let mut done = Vec::new();
        for file in filed.into_iter().rev() {
            let is_shown = done.len() < DoneRow::ALWAYS_SHOWN || file.doubtful;
            let is_reopened =
                file.reopened || file.id.as_ref().and_then(|id| papers.find(id)).is_some();
            if is_shown && !is_reopened {
                done.extend(papers.done.read(file)?.cloned());
            }
        }
        done.reverse();
        Ok(Self {
            done,
            done_ids: papers.done_blockers(intake.items.iter().map(|item| &item.brief)),
            slot: papers.slot,
            items: intake.items,
            dropped: intake.news.into_iter().map(|(id, _)| id).collect(),
            drafts: intake.drafts,
            problems: intake.problems,
        })
    }

    /// The brief that holds the slot, and the role whose turn it is.
    pub fn turn(&self) -> Option<(&BriefId, &'static str)> {
        let role = match self.slot.turn() {
            Turn::Free => return None,
            Turn::Reviewer => "reviewer",
            Turn::Canary => "canary",
            Turn::Watch => "watch",
        };
        Some((self.slot.brief.as_ref()?, role))
    }
}

impl Facts {
    /// Reads everything, and asks no remote.
    pub fn gather(project: &Project) -> Self {
        let queue = Queue::read(project).map_err(|error| project.redact(&format!("{error:#}")));
        Self { alerts: project.alerts.open(), ..Self::with_queue(project, queue) }
    }

    /// Adds the facts that need no git to a queue that was read earlier.
    pub(crate) fn with_queue(project: &Project, mut queue: Result<Queue, String>) -> Self {
        let home = &project.home;
        let budget = &project.config.budget;
        let now = Utc::now();
        let machine = own_name(queue.as_ref().ok().and_then(|queue| queue.slot.runner.as_deref()));
        for item in queue.iter_mut().flat_map(|queue| &mut queue.items) {
            // Ignore a retry time that is impossibly far ahead, as watch does.
            let longest = project.config.retry.longest_delay();
            item.brief.ledger.retry_at.take_if(|time| is_too_far_ahead(*time, now, longest));
        }
        let is_disk_full =
            relay_process::free_bytes(home.root()).is_ok_and(|free| free < FULL_DISK);
        let as_far_as_known = |liveness| match liveness {
            Liveness::Frozen(beat) if is_disk_full => Liveness::Running(beat),
            other => other,
        };
        let builds = home.builds().into_iter().map(|build| Build {
            liveness: as_far_as_known(build.liveness()),
            progress: build.progress(),
            ended: build.result().exists(),
            key: build.key,
        });
        Self {
            now,
            switch: project.switch(),
            closed_until: budget.closed_until(now),
            out_of_money: budget
                .usd_per_day
                .is_some_and(|cap| spent_on(home, &queue, budget.day_start(now)) >= cap),
            machine,
            parallel: project.config.parallel,
            roles: all_roles()
                .filter(|role| ROLES.contains(role) || project.config.routine.is_on())
                .map(|role| (role, as_far_as_known(home.liveness(role))))
                .collect(),
            builds: builds.collect(),
            queue,
            alerts: Vec::new(),
        }
    }

    pub fn role(&self, name: &str) -> &Liveness {
        self.roles
            .iter()
            .find(|(role, _)| *role == name)
            .map_or(&Liveness::NeverRan, |(_, liveness)| liveness)
    }

    pub fn build(&self, id: &BriefId) -> Option<&Build> {
        let key = id.key();
        self.builds.iter().find(|build| build.key == key)
    }

    /// Whether a switch or a `Halt:` line is set.
    pub fn is_halted(&self) -> bool {
        self.switch.is_some() || self.queue.as_ref().is_ok_and(|queue| !queue.slot.halts.is_empty())
    }

    /// The role's heartbeat, if it says that the role is waiting for something.
    pub fn stated_wait(&self, role: &str) -> Option<&Heartbeat> {
        match self.role(role) {
            // A `--follow` process that has exited waits for nothing. For a role that a timer runs,
            // the last pass says what the next one will wait for.
            Liveness::Left(beat) if beat.follow => None,
            Liveness::Running(beat) | Liveness::Left(beat) => {
                (beat.stuck || beat.until.is_some_and(|until| until > self.now)).then_some(beat)
            }
            _ => None,
        }
    }

    /// What a running role's heartbeat says that it is doing with this brief.
    pub fn says_of(&self, role: &str, id: &BriefId) -> Option<&str> {
        let Liveness::Running(beat) = self.role(role) else { return None };
        let (word, rest) = beat.doing.split_once(' ').unwrap_or((&beat.doing, ""));
        (BriefId::parse(word.strip_prefix('#')?.trim_end_matches([':', ','])).as_ref() == Some(id))
            .then_some(rest)
    }
}

fn own_name(runner: Option<&str>) -> String {
    let machine = Machine::this();
    runner.filter(|runner| machine.is(runner)).unwrap_or(machine.id()).to_owned()
}

/// What is known of the day's spending. The paperwork's total outlasts the home.
pub(crate) fn spent_on(home: &Home, queue: &Result<Queue, String>, day: DateTime<Utc>) -> f64 {
    home.spent(day).max(queue.as_ref().map_or(0.0, |queue| queue.slot.spent_on(day)))
}
