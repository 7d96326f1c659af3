//! The snapshot before a worktree is reused and an agent starts. The night goes on without one,
//! with an alert.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use relay_project::Alarm;
use relay_snapshot::{Store, Taken};
use relay_worktree::Worktree;

use crate::job::Job;

/// A snapshot under way: on a thread, since a first one can take longer than a halt may.
pub(crate) struct Backup(Option<Receiver<Result<Taken>>>);

impl Backup {
    /// Returns once the worktree may be reused. One that is as its last build left it has all its
    /// work in the clone, so the snapshot need not read it, and can go on beside the check-out.
    pub fn begin(job: &Job, worktree: &Worktree) -> Result<Self> {
        if job.worker.is_some() {
            // A worker has nothing of the owner's.
            return Ok(Self(None));
        } else if !worktree.is_touched() {
            return Ok(Self::of_checkout(job));
        }
        let mut backup = Self::with_build(job, Some(worktree.name().into()));
        backup.finish(job).map(|()| backup)
    }

    /// Of the owner's checkout and the saved work.
    pub fn of_checkout(job: &Job) -> Self {
        Self::with_build(job, None)
    }

    fn with_build(job: &Job, build: Option<String>) -> Self {
        let project = job.project.clone();
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || {
            let builds: Vec<_> = project
                .build_pool()
                .list()
                .into_iter()
                .map(|build| (build.name, build.path))
                .collect();
            let store = Store::new(&project.backup_dir());
            let wanted = |name: &str| build.as_deref() == Some(name);
            sender.send(store.take_some(&project.checkout, &builds, Some(project.git()), &wanted))
        });
        Self(Some(receiver))
    }

    pub fn finish(&mut self, job: &Job) -> Result<()> {
        let Some(receiver) = self.0.take() else { return Ok(()) };
        let failure = loop {
            match receiver.recv_timeout(Duration::from_millis(25)) {
                Err(RecvTimeoutError::Timeout) => ensure!(!job.cancelled(), "stopped"),
                taken => break taken.map_err(anyhow::Error::from).and_then(|taken| taken).err(),
            }
        };
        let alarm = failure.map(|error| {
            Alarm::normal("build", format!("Agents are running with no fresh backup: {error:#}"))
        });
        job.project.set_alarms("snapshot", alarm.as_slice())
    }
}
