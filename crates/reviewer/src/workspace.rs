//! Worktrees that no agent has touched, and the owner's commands in them.

use std::path::PathBuf;

use anyhow::Result;
use chrono::Utc;
use relay_build::{Commands, FailedCommand, SetupAndTest};
use relay_git::Limit;
use relay_process::Marker;
use relay_protocol::BriefId;
use relay_role::PassContext;
use relay_worktree::{Extras, Worktree};

/// Where one review runs its commands.
#[derive(Clone)]
pub(crate) struct ReviewWorkspace<'a> {
    pub context: &'a PassContext<'a>,
    pub id: &'a BriefId,
    pub log: PathBuf,
    /// Holds a folder for each commit that is reviewed.
    pub all_evidence: PathBuf,
    /// Marks the processes that it starts.
    pub marker: Marker,
    /// Waits for the checks of the changes in front of this one, if it is checked ahead.
    pub wait_for_those_in_front: &'a dyn Fn(),
    /// Whether `test` is meant to fail, as it is in a proof.
    pub expects_red: bool,
}

impl<'a> ReviewWorkspace<'a> {
    pub fn new(context: &'a PassContext<'a>, id: &'a BriefId) -> Self {
        let name = format!("{}-review.log", Utc::now().format("%Y%m%dT%H%M%S%3f"));
        let home = &context.project.home;
        let log = home.brief_logs(&id.key()).join(name);
        let marker = context.project.marker("review");
        Self {
            context,
            id,
            log,
            all_evidence: home.evidence(&id.key()),
            marker,
            wait_for_those_in_front: &|| {},
            expects_red: false,
        }
    }

    pub fn doing(&self, what: &str) {
        self.context.doing(&format!("#{}: {what}", self.id));
    }

    /// The folder for what the review of this commit shows.
    pub fn evidence(&self, change: &str) -> PathBuf {
        self.all_evidence.join(relay_git::short(change))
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
        let project = self.context.project;
        let config = &self.context.project.config;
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

    /// The door through which this review runs its commands.
    pub fn commands(&self) -> Commands<'_> {
        let project = self.context.project;
        let cancel = || self.context.interrupted();
        let commands = Commands::of(project, self.marker.clone(), cancel).logging_to(&self.log);
        // Every proof has a red run. If each stopped all other tests, nothing would be ahead.
        if self.expects_red && project.config.review_ahead > 1 {
            return commands.rerunning_beside_others();
        }
        commands.waiting_before_rerun(self.wait_for_those_in_front)
    }

    /// Checks out `tree` with the owner's `copy`, and runs `setup`. Returns its failure.
    pub fn prepare(
        &self,
        worktree: &mut Worktree,
        tree: &str,
        parent: &str,
    ) -> Result<Option<FailedCommand>> {
        self.check_out(worktree, tree, parent, &self.context.project.config.copy)?;
        self.commands().setup(worktree)
    }

    /// The same, and then `test`. The role says that it is `doing` that while `test` runs.
    pub fn prepare_and_test(
        &self,
        worktree: &mut Worktree,
        tree: &str,
        parent: &str,
        doing: &str,
    ) -> Result<SetupAndTest> {
        self.check_out(worktree, tree, parent, &self.context.project.config.copy)?;
        let announce = |command: &str| {
            if command == "test" {
                self.doing(doing);
            }
        };
        self.commands().announcing(announce).setup_and_test(worktree)
    }
}
