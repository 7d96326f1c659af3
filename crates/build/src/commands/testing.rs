//! Runs `test`, and runs a red one again with no other test of the project beside it.

use anyhow::{Context, Result};
use relay_process::{Finished, Spec};
use relay_worktree::Worktree;

use super::test_lock::{Access, TestLock};
use super::{Caller, Commands, FailedCommand, Stopped};

/// What `test` came to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TestResult {
    pub command: String,
    /// The run that counts.
    pub last: Finished,
    /// The first run, if it failed and a later one passed.
    pub flaky_failure: Option<Finished>,
}

/// What came of `setup` and then `test`.
#[derive(Clone, Debug)]
pub enum SetupAndTest {
    SetupFailed(FailedCommand),
    /// The settings name no `test`.
    NoTest,
    Tested(TestResult),
}

impl Commands<'_> {
    /// Runs `setup` in a worktree that has just been checked out and, unless it fails, `test`.
    pub fn setup_and_test(&self, worktree: &mut Worktree) -> Result<SetupAndTest> {
        if let Some(failure) = self.setup(worktree)? {
            return Ok(SetupAndTest::SetupFailed(failure));
        }
        Ok(self.test(worktree)?.map_or(SetupAndTest::NoTest, SetupAndTest::Tested))
    }

    /// Runs `test`, if there is one, and after a failure up to `test_reruns` more times.
    pub(crate) fn test(&self, worktree: &Worktree) -> Result<Option<TestResult>> {
        let Some(command) = &self.config.test else { return Ok(None) };
        (self.announce)("test");
        let spec = self.spec(command, worktree.path(), self.config.test_timeout);
        let first = self.run_with_test_lock(spec.clone(), Access::Shared)?;
        let mut last = first.clone();
        for _ in 0..self.config.rules.test_reruns {
            if last.ok() {
                break;
            }
            if let Some(log) = &self.log {
                // A full disk costs the line in the log, and not the test.
                let _ = relay_process::append_to_log(log, "── test, again and alone\n".as_bytes());
            }
            // A test that fixes what it complains of would pass now, on files that do not land.
            worktree.roll_back(&|_| false)?;
            last = self.run_with_test_lock(spec.clone(), Access::Alone)?;
        }
        let is_flaky = last.ok() && !first.ok();
        let flaky_failure = is_flaky.then_some(first);
        Ok(Some(TestResult { command: command.clone(), last, flaky_failure }))
    }

    pub(super) fn run_with_test_lock(&self, spec: Spec, access: Access) -> Result<Finished> {
        let lock = match self.caller {
            Caller::Role | Caller::Build => TestLock::of_checkout(self.checkout)?,
            Caller::WorkerBuild => TestLock::of_worker()?,
        };
        let _held = lock.take(access, &self.cancel)?.context(Stopped)?;
        self.run(spec)
    }
}
