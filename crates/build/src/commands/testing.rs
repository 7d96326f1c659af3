//! Runs `test`, and runs a red one again with no other test of the project beside it.

use anyhow::{Context, Result, ensure};
use relay_process::{End, Finished, Spec};
use relay_proof::{Outcome, RunEnd, TestReport, TestRun};
use relay_worktree::Worktree;

use super::test_lock::{Access, TestLock};
use super::{Caller, Commands, FailedCommand, Stopped, test_report};

/// How much of a run's output the proof shows.
const LINES_SHOWN: usize = 20;

/// What `test` came to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TestResult {
    pub command: String,
    /// The run that counts.
    pub last: Finished,
    /// The first run, if it failed and a later one passed.
    pub flaky_failure: Option<Finished>,
    /// The last run's `test_report`, or why it cannot be read. `None` if the settings name none.
    pub report: Option<Result<TestReport, String>>,
}

impl TestResult {
    /// The tests that the report says failed.
    pub fn failed_tests(&self) -> Vec<&str> {
        self.report.iter().flatten().flat_map(|report| report.names(Outcome::Failed)).collect()
    }

    /// The run as the proof sees it.
    pub fn for_proof(&self) -> TestRun {
        let end = match self.last.end {
            End::Exited(0) => RunEnd::Green,
            End::Exited(126 | 127) => RunEnd::CommandMissing,
            // The shell's code for a program that was killed, as when memory runs out.
            End::Exited(137) => RunEnd::NotMade("`test` was killed".into()),
            End::Exited(_) => RunEnd::Red,
            end => RunEnd::NotMade(format!("`test` {end}")),
        };
        let tail = relay_protocol::last_lines(&self.last.tail, LINES_SHOWN);
        let report = self.report.clone().and_then(Result::ok);
        TestRun { end, report, output: format!("$ {}\n{tail}", self.command) }
    }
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
    pub fn test(&self, worktree: &Worktree) -> Result<Option<TestResult>> {
        let Some(command) = &self.config.test else { return Ok(None) };
        (self.announce)("test");
        let spec = self.spec(command, worktree.path(), self.config.test_timeout);
        let report = self.config.proof.test_report.as_deref();
        let run = |access| {
            report.inspect(|report| test_report::remove(worktree.path(), report));
            self.run_with_test_lock(spec.clone(), access)
        };
        let heading = match self.rerun_access {
            Access::Alone => "── test, again and alone\n",
            Access::Shared => "── test, again\n",
        };
        let first = run(Access::Shared)?;
        let mut last = first.clone();
        for _ in 0..self.config.rules.test_reruns {
            if last.ok() {
                break;
            }
            (self.before_rerun)();
            ensure!(!(self.cancel)(), Stopped);
            if let Some(log) = &self.log {
                // A full disk costs the line in the log, and not the test.
                let _ = relay_process::append_to_log(log, heading.as_bytes());
            }
            // A test that fixes what it complains of would pass now, on files that do not land.
            worktree.roll_back(&|_| false)?;
            last = run(self.rerun_access)?;
        }
        let is_flaky = last.ok() && !first.ok();
        let flaky_failure = is_flaky.then_some(first);
        let report = report.map(|report| test_report::read(worktree.path(), report));
        Ok(Some(TestResult { command: command.clone(), last, flaky_failure, report }))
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
