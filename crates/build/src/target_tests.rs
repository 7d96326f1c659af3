//! What is known of `test` on the target without any change. Each tree is tried once.
//!
//! It is kept in the home. If it is lost, the next red `test` has the target tried again.

use std::path::PathBuf;

use anyhow::{Context, Result};
use relay_home::{Home, read_json, write_json};
use relay_paperwork::Stamps;
use relay_process::Lock;
use relay_project::Project;
use serde::{Deserialize, Serialize};

use crate::commands::test_lock::{self, Access};
use crate::transcript::plain_transcript;
use crate::{SetupAndTest, Stopped};

const FILE: &str = "target-tests.json";
/// How many trees are remembered. Builds that are under way may still be on earlier ones.
const REMEMBERED: usize = 16;

/// What came of `test` on one tree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Trial {
    Green,
    /// With the command and the end of its output.
    Red(String),
}

impl Trial {
    /// `None` if `test` did not run.
    pub fn after(project: &Project, run: &SetupAndTest) -> Option<Self> {
        let SetupAndTest::Tested(result) = run else { return None };
        if result.last.ok() {
            return Some(Self::Green);
        }
        Some(Self::Red(project.redact(&plain_transcript(&result.command, &result.last))))
    }
}

/// Where the target stands.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum TargetHealth {
    /// Nothing says that its tests fail.
    #[default]
    NotKnownRed,
    /// With the failure.
    Red(String),
    /// It failed like this, and has changed since. It must be tried before an agent builds on it.
    WasRed(String),
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct TrialHistory {
    /// By a digest of the tree and the commands, oldest first.
    trials: Vec<(String, Trial)>,
    /// Set from a red trial until the target is known to be green.
    last_failure: Option<String>,
}

/// The memory of one project.
#[derive(Clone, Copy, Debug)]
pub struct TargetTests<'a> {
    project: &'a Project,
}

impl<'a> TargetTests<'a> {
    pub fn of(project: &'a Project) -> Self {
        Self { project }
    }

    /// A batch that never halts has briefs that only together make `test` pass, so its target is
    /// not tried.
    fn is_on(self) -> bool {
        let config = &self.project.config;
        config.test.is_some() && (config.drops || config.retry.halt_after.is_some())
    }

    /// Where the target stands at this commit.
    pub fn health(self, target: &str) -> Result<TargetHealth> {
        let history = TrialHistory::read(&self.project.home);
        if !self.is_on() || history.trials.is_empty() && history.last_failure.is_none() {
            return Ok(TargetHealth::NotKnownRed);
        }
        Ok(match (history.trial(&self.key(target)?), history.last_failure) {
            (Some(Trial::Red(failure)), _) => TargetHealth::Red(failure),
            (None, Some(failure)) => TargetHealth::WasRed(failure),
            (Some(Trial::Green), _) | (None, None) => TargetHealth::NotKnownRed,
        })
    }

    /// What `test` does on this commit or tree. `run` is called only if that is not known, by one
    /// process at a time. `None` means that it could not be found out, as when `setup` fails there.
    pub fn try_once<E: From<anyhow::Error>>(
        self,
        target: &str,
        cancel: &dyn Fn() -> bool,
        run: impl FnOnce() -> Result<Option<Trial>, E>,
    ) -> Result<Option<Trial>, E> {
        if !self.is_on() {
            return Ok(None);
        }
        let lock = self.project.home.path("target-trial.lock");
        let _held = test_lock::wait_for(&lock, Access::Alone, cancel)?.context(Stopped)?;
        if let Some(known) = TrialHistory::read(&self.project.home).trial(&self.key(target)?) {
            return Ok(Some(known));
        }
        let trial = run()?;
        if let Some(trial) = &trial {
            self.record(target, trial)?;
        }
        Ok(trial)
    }

    /// Notes a trial of the target, unless that tree has had one.
    pub(crate) fn record(self, target: &str, trial: &Trial) -> Result<()> {
        let key = self.key(target)?;
        TrialHistory::update(&self.project.home, |history| {
            if history.trial(&key).is_none() {
                history.add(key, trial.clone());
                history.last_failure = match trial {
                    Trial::Green => None,
                    Trial::Red(failure) => Some(failure.clone()),
                };
            }
        })
    }

    /// Notes that `test` passed on a candidate. If the target is red and that lands, it needs no
    /// trial of its own.
    pub fn note_green_candidate(self, tree: &str) -> Result<()> {
        if TrialHistory::read(&self.project.home).last_failure.is_none() {
            return Ok(());
        }
        let key = self.key(tree)?;
        TrialHistory::update(&self.project.home, |history| history.add(key, Trial::Green))
    }

    /// Forgets the last failure, if the target is now at a tree that is known to be green.
    pub fn note_target(self, target: &str) -> Result<()> {
        let history = TrialHistory::read(&self.project.home);
        if history.last_failure.is_some() && history.trial(&self.key(target)?) == Some(Trial::Green)
        {
            TrialHistory::update(&self.project.home, |history| history.last_failure = None)?;
        }
        Ok(())
    }

    /// Has each tree tried again, for when a person may have fixed a cause outside the repository.
    pub fn forget_trials(home: &Home) -> Result<()> {
        crate::KnownRuns::forget(home)?;
        if !TrialHistory::path(home).exists() {
            return Ok(());
        }
        TrialHistory::update(home, |history| history.trials.clear())
    }

    /// Gives a cluster's worker what is known here.
    pub(crate) fn copy_to(self, workers_home: &Home) -> Result<()> {
        write_json(&TrialHistory::path(workers_home), &TrialHistory::read(&self.project.home))
    }

    fn key(self, target: &str) -> Result<String> {
        let config = &self.project.config;
        let tree = Stamps::of(self.project).blank(target)?;
        Ok(relay_home::digest(&format!("{tree} {:?} {:?}", config.setup, config.test)))
    }
}

impl TrialHistory {
    fn path(home: &Home) -> PathBuf {
        home.path(FILE)
    }

    fn read(home: &Home) -> Self {
        read_json(&Self::path(home)).unwrap_or_default()
    }

    fn update(home: &Home, change: impl FnOnce(&mut Self)) -> Result<()> {
        let _lock = Lock::take(Self::path(home).with_extension("lock"))?;
        let mut history = Self::read(home);
        change(&mut history);
        write_json(&Self::path(home), &history)
    }

    fn trial(&self, key: &str) -> Option<Trial> {
        self.trials.iter().rfind(|(known, _)| known == key).map(|(_, trial)| trial.clone())
    }

    fn add(&mut self, key: String, trial: Trial) {
        self.trials.push((key, trial));
        self.trials.drain(..self.trials.len().saturating_sub(REMEMBERED));
    }
}
