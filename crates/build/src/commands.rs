//! The one door for everything that runs an agent or code from a branch.
//!
//! | Command | Time limit | Own `$PORT` | Own `$TMPDIR` | Takes the test lock |
//! |---|---|---|---|---|
//! | `setup` | `setup_timeout` | yes | yes | no |
//! | `test`, a hook | `test_timeout` | yes | yes | yes |
//! | a scanner | five minutes | yes | yes | no |
//! | `review.serve` | `review.serve_timeout`, to answer | yes | no | no |
//! | an agent | its `timeout` and `silence` | no | no | no |
//!
//! Every shell command is built by `Commands::spec`, and every agent's by
//! `Commands::agent_request`. They decide the environment and the log. Each then passes through
//! `Commands::confine`, which puts it into the sandbox.

pub(crate) mod agents;
mod sandbox;
mod temporary;
pub(crate) mod test_lock;
pub(crate) mod test_report;
mod testing;

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use relay_browser::{ServeError, Site};
use relay_config::{Config, HostRule};
use relay_process::{End, Finished, Marker, Spec, free_port};
use relay_project::Project;
use relay_sandbox::Policy;
use relay_worktree::Worktree;

pub use self::agents::Question;
use self::temporary::TemporaryFolder;
use self::test_lock::Access;
pub use self::testing::{SetupAndTest, TestResult};

const SCAN_TIMEOUT: Duration = Duration::from_mins(5);

/// The error of a command during which a stop came. Such a run says nothing about the code.
#[derive(Debug)]
pub struct Stopped;

impl fmt::Display for Stopped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("stopped")
    }
}

/// A command that ran to its end and failed.
#[derive(Clone, Debug)]
pub struct FailedCommand {
    pub command: String,
    pub run: Finished,
}

/// Who runs the commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Caller {
    /// Its commands end with it, even if it is killed.
    Role,
    /// What a killed build leaves running is ended by its marker.
    Build,
    /// A build on a cluster's worker, which shares one test lock with all the jobs there.
    WorkerBuild,
}

/// Runs commands for one build, review or stage of the routine.
pub struct Commands<'a> {
    config: &'a Config,
    checkout: &'a Path,
    project: Option<&'a Project>,
    marker: Marker,
    caller: Caller,
    log: Option<PathBuf>,
    cancel: Box<dyn Fn() -> bool + 'a>,
    announce: Box<dyn Fn(&str) + 'a>,
    before_rerun: Box<dyn Fn() + 'a>,
    rerun_access: Access,
}

impl<'a> Commands<'a> {
    /// `checkout` is the owner's. Every process that is started carries `marker`. `cancel` is asked
    /// many times a second whether to stop, also during a wait for other tests.
    pub fn new(
        config: &'a Config,
        checkout: &'a Path,
        marker: Marker,
        cancel: impl Fn() -> bool + 'a,
    ) -> Self {
        Self {
            config,
            checkout,
            project: None,
            marker,
            caller: Caller::Role,
            log: None,
            cancel: Box::new(cancel),
            announce: Box::new(|_| {}),
            before_rerun: Box::new(|| {}),
            rerun_access: Access::Alone,
        }
    }

    /// The same, for the worktrees in this project's home.
    pub fn of(project: &'a Project, marker: Marker, cancel: impl Fn() -> bool + 'a) -> Self {
        Self {
            project: Some(project),
            ..Self::new(&project.config, &project.checkout, marker, cancel)
        }
    }

    /// Appends all output to this file. Without one, only the end of the output is kept.
    pub fn logging_to(self, log: &Path) -> Self {
        Self { log: Some(log.into()), ..self }
    }

    /// Calls `announce` with `"setup"` or `"test"` just before that command runs.
    pub fn announcing(self, announce: impl Fn(&str) + 'a) -> Self {
        Self { announce: Box::new(announce), ..self }
    }

    /// Calls `wait` before a red `test` is run again, which stops every other test for that time.
    pub fn waiting_before_rerun(self, wait: impl Fn() + 'a) -> Self {
        Self { before_rerun: Box::new(wait), ..self }
    }

    /// Lets other tests go on while a red `test` is run again.
    pub fn rerunning_beside_others(self) -> Self {
        Self { rerun_access: Access::Shared, ..self }
    }

    pub(crate) fn called_by(self, caller: Caller) -> Self {
        Self { caller, ..self }
    }

    /// Runs `setup`, if there is one, and has the worktree note what it made. Returns its failure.
    pub fn setup(&self, worktree: &mut Worktree) -> Result<Option<FailedCommand>> {
        let Some(command) = &self.config.setup else {
            worktree.without_a_setup()?;
            return Ok(None);
        };
        (self.announce)("setup");
        let run = self.run(self.spec(command, worktree.path(), self.config.setup_timeout))?;
        if !run.ok() {
            return Ok(Some(FailedCommand { command: command.clone(), run }));
        }
        worktree.after_setup()?;
        Ok(None)
    }

    /// Runs one of the repository's commit hooks.
    pub(crate) fn hook(&self, command: &str, worktree: &Path) -> Result<Finished> {
        // Many hooks do nothing where `CI` is set.
        let spec = self.spec(&format!("unset CI\n{command}"), worktree, self.config.test_timeout);
        // Many also run the tests, so they take their turn as tests do.
        self.run_with_test_lock(spec, Access::Shared)
    }

    /// Runs a security scanner in `dir`.
    pub fn scan(&self, command: &str, dir: &Path) -> Result<Finished> {
        self.run(self.spec(command, dir, SCAN_TIMEOUT))
    }

    /// Runs `review.reset` in `dir`, for the site at `url`.
    pub fn reset(&self, command: &str, dir: &Path, url: &str) -> Result<Finished> {
        let mut spec = self.spec(command, dir, self.config.setup_timeout);
        spec.env.push(("RELAY_URL".into(), url.into()));
        self.run_letting_in(spec, |policy| policy.hosts.extend(HostRule::of_url(url)))
    }

    /// Starts a server in `dir`, and waits until it answers.
    pub fn serve(&self, command: &str, dir: &Path) -> Result<Site, ServeError> {
        let spec = self.spec(command, dir, Duration::MAX);
        let spec = self.confine(spec, |policy| policy.serves = true).map_err(|error| {
            ServeError::Failed { cause: format!("{error:#}"), tail: String::new() }
        })?;
        Site::start(spec, self.config.review.serve_timeout, &self.cancel)
    }

    /// A shell command with the variables that the owner's commands name, and without credentials.
    pub(crate) fn spec(&self, command: &str, dir: &Path, timeout: Duration) -> Spec {
        let mut spec = Spec::shell(command, dir, &self.marker, timeout);
        spec.env = self.variables_for(command);
        spec.env_remove = self.withheld_from(command);
        if self.config.sandbox.is_on() {
            let unnamed =
                relay_sandbox::KEY_VARIABLES.into_iter().filter(|key| !command.contains(key));
            let keys: Vec<OsString> = unnamed.map(Into::into).collect();
            spec.env.retain(|(name, _)| !keys.contains(name));
            spec.env_remove.extend(keys);
        }
        spec.log.clone_from(&self.log);
        spec.end_with_parent = self.caller == Caller::Role;
        spec
    }

    fn variables_for(&self, command: &str) -> Vec<(OsString, OsString)> {
        let withheld = self.config.withheld_from(command);
        let mut variables = self.config.command_env();
        variables.retain(|(name, _)| !withheld.contains(name));
        variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
    }

    fn withheld_from(&self, command: &str) -> Vec<OsString> {
        self.config.withheld_from(command).into_iter().map(OsString::from).collect()
    }

    /// Runs a command to its end. Several run at once, so each gets a free `$PORT` and an empty
    /// `$TMPDIR`.
    fn run(&self, spec: Spec) -> Result<Finished> {
        self.run_letting_in(spec, |_| {})
    }

    fn run_letting_in(&self, mut spec: Spec, let_in: impl FnOnce(&mut Policy)) -> Result<Finished> {
        let temporary = TemporaryFolder::for_worktree(&spec.dir)?;
        spec.env.push(("PORT".into(), free_port()?.to_string().into()));
        spec.env.push(("TMPDIR".into(), temporary.path().into()));
        let finished = relay_process::run(&self.confine(spec, let_in)?, &self.cancel)?;
        // A halt may have killed the command before `cancel` was asked.
        ensure!(finished.end != End::Cancelled && !(self.cancel)(), Stopped);
        self.require_sandbox_worked(&finished)?;
        Ok(finished)
    }
}
