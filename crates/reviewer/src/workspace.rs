//! Worktrees that no agent has touched, and the owner's commands in them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use chrono::Utc;
pub(crate) use relay_build::shell;
use relay_build::{TestResult, TestRunner, run_isolated};
use relay_git::Limit;
use relay_process::{Finished, Spec};
use relay_protocol::BriefId;
use relay_role::PassContext;
use relay_worktree::{Extras, Worktree};

use crate::{Pause, Step};

/// Where one review runs its commands.
pub(crate) struct ReviewWorkspace<'a> {
    pub context: &'a PassContext<'a>,
    pub id: &'a BriefId,
    pub log: PathBuf,
}

impl<'a> ReviewWorkspace<'a> {
    pub fn new(context: &'a PassContext<'a>, id: &'a BriefId) -> Self {
        let name = format!("{}-review.log", Utc::now().format("%Y%m%dT%H%M%S%3f"));
        Self { context, id, log: context.project.home.brief_logs(&id.key()).join(name) }
    }

    pub fn doing(&self, what: &str) {
        self.context.doing(&format!("#{}: {what}", self.id));
    }

    /// The folder for what the review of this commit shows.
    pub fn evidence(&self, change: &str) -> PathBuf {
        self.context.project.home.evidence(&self.id.key()).join(relay_git::short(change))
    }

    pub fn worktree(&self) -> Result<Worktree> {
        self.context.project.review_pool().take()
    }

    /// Checks out the product `tree` as a commit on `parent`, with the ignored files of `copy`.
    pub fn check_out(
        &self,
        worktree: &mut Worktree,
        tree: &str,
        parent: &str,
        copy: &[String],
    ) -> Result<()> {
        let (project, config) = (self.context.project, &self.context.project.config);
        let commit = project.git().as_relay().commit(
            tree,
            &[parent],
            &format!("Review brief {}", self.id),
        )?;
        let limit = Limit { timeout: config.setup_timeout, cancel: &|| self.context.interrupted() };
        let remote_url = &project.clone.remote().url;
        // Writing a large tree asks nobody whether to stop.
        self.context.allow(config.setup_timeout);
        worktree.check_out(
            &commit,
            "review",
            &Extras { checkout: &project.checkout, copy, remote_url, limit },
        )
    }

    /// The same with the owner's `copy`, and then `setup`. Gives that run if it failed.
    pub fn prepare(
        &self,
        worktree: &mut Worktree,
        tree: &str,
        parent: &str,
    ) -> Step<Option<Finished>> {
        let config = &self.context.project.config;
        self.check_out(worktree, tree, parent, &config.copy)?;
        let Some(setup) = &config.setup else { return Ok(None) };
        let finished = self.run(setup, worktree.path(), config.setup_timeout)?;
        if !finished.ok() {
            return Ok(Some(finished));
        }
        worktree.after_setup()?;
        Ok(None)
    }

    /// Runs a command once, with a port and a temporary folder of its own.
    pub fn run(&self, command: &str, dir: &Path, timeout: Duration) -> Step<Finished> {
        let finished =
            run_isolated(&self.spec(command, dir, timeout), &|| self.context.interrupted())?;
        self.require_whole(&finished).map(|()| finished)
    }

    /// Runs `test`, and again alone if it fails.
    pub fn test(&self, command: &str, worktree: &Worktree) -> Step<TestResult> {
        let project = self.context.project;
        let spec = self.spec(command, worktree.path(), project.config.test_timeout);
        let result =
            TestRunner::new(project, &|| self.context.interrupted())?.run(&spec, worktree)?;
        self.require_whole(&result.last).map(|()| result)
    }

    fn spec(&self, command: &str, dir: &Path, timeout: Duration) -> Spec {
        let project = self.context.project;
        let mut spec = shell(&project.config, command, dir, &project.marker("review"), timeout);
        spec.log = Some(self.log.clone());
        spec
    }

    /// A run that a stop cut short says nothing about the change.
    fn require_whole(&self, finished: &Finished) -> Step<()> {
        if self.context.interrupted() || finished.end == relay_process::End::Cancelled {
            return Err(Pause::Interrupted);
        }
        Ok(())
    }
}
