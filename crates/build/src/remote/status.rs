//! The status file that a build on a worker keeps for its proxy to fetch. The worker sends nothing
//! itself.

use std::cell::{Cell, RefCell};
use std::fs;
use std::time::{Duration, Instant};

use anyhow::Result;
use relay_agent::Usage;
use relay_git::Oid;
use relay_home::{Progress, write_json};
use relay_worktree::Worktree;
use serde::{Deserialize, Serialize};

use super::history::KNOWN;
use crate::job::Job;
use crate::{Outcome, work};

/// In the worker's home.
pub(super) const STATUS_FILE: &str = "outbox/news.json";
pub(super) const BUNDLE: &str = "outbox/work.bundle";
pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");

const POST_EVERY: Duration = Duration::from_millis(200);

/// The build as it stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct WorkerStatus {
    /// Of Relay on the worker.
    pub version: String,
    /// Rises while the build lives.
    pub beat: u64,
    pub progress: Progress,
    pub usage: Usage,
    /// The length of its log.
    pub logged: u64,
    /// The work that the bundle holds.
    pub saved: Option<Oid>,
    pub outcome: Option<Outcome>,
    pub observations: crate::Observations,
}

/// Writes the status file and the bundle.
pub(crate) struct WorkerReporter {
    beat: Cell<u64>,
    posted: Cell<Instant>,
    last_save: Cell<Instant>,
    saved: RefCell<Option<Oid>>,
}

impl WorkerReporter {
    pub fn new() -> Self {
        let now = Instant::now();
        Self {
            beat: Cell::new(0),
            posted: now.into(),
            last_save: now.into(),
            saved: RefCell::default(),
        }
    }

    /// Cheap enough for the innermost loop.
    pub fn tick(&self, job: &Job) {
        if self.posted.get().elapsed() >= POST_EVERY {
            // The next tick tries again, and a worker that stays silent is taken for frozen.
            let _ = self.write(job, None);
        }
    }

    /// Saves the agent's work so far, if that is due. A failure waits for the next time.
    pub fn save_now_and_then(&self, job: &Job, worktree: &Worktree) {
        if self.last_save.get().elapsed() >= job.project.config.nomad.save_every {
            if let Err(error) = worktree.save().and_then(|_| self.export(job)) {
                job.note(&format!("== the work so far is not saved: {error:#}"));
            }
            self.last_save.set(Instant::now());
        }
    }

    /// Puts the saved work into the bundle, less what the owner's clone has.
    pub fn export(&self, job: &Job) -> Result<()> {
        let git = job.project.git();
        let reference = work::reference(job.order);
        let is_new =
            |id: &Oid| git.refs(KNOWN).is_ok_and(|known| !known.values().any(|known| known == id));
        let Some(tip) = git.commit_id(&reference)?.filter(is_new) else { return Ok(()) };
        if self.saved.borrow().as_ref() == Some(&tip) {
            return Ok(());
        }
        let bundle = job.project.home.path(BUNDLE);
        let known = format!("--glob={KNOWN}*");
        let draft = bundle.with_extension("new");
        git.run(&[
            "bundle",
            "create",
            "--quiet",
            &draft.to_string_lossy(),
            &reference,
            "--not",
            &known,
        ])?;
        fs::rename(draft, bundle)?;
        self.saved.replace(Some(tip));
        Ok(())
    }

    /// Writes the final status, with the outcome.
    pub fn conclude(&self, job: &Job, outcome: &Outcome) -> Result<()> {
        // A step that failed may have left work unsaved. If it cannot be saved now, the outcome and
        // the last saved work must still be sent.
        let _ = job.project.build_pool().rescue();
        self.export(job)?;
        self.write(job, Some(outcome.clone()))
    }

    fn write(&self, job: &Job, outcome: Option<Outcome>) -> Result<()> {
        self.posted.set(Instant::now());
        self.beat.update(|beat| beat + 1);
        let status = WorkerStatus {
            version: VERSION.into(),
            beat: self.beat.get(),
            progress: job.progress(),
            usage: job.usage(),
            logged: fs::metadata(&job.log).map_or(0, |log| log.len()),
            saved: self.saved.borrow().clone(),
            outcome,
            observations: job.observations(),
        };
        write_json(&job.project.home.path(STATUS_FILE), &status)
    }
}
