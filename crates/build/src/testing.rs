//! Runs `test`, and runs a red one again with no other test of the project beside it.

use std::time::Duration;

use anyhow::Result;
use relay_process::{End, Finished, Spec};
use relay_project::Project;
use relay_worktree::Worktree;

use crate::run_isolated;
use crate::test_lock::{Access, TestLock};

/// What `test` came to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TestResult {
    /// The run that counts. A stop makes it end as [`End::Cancelled`].
    pub last: Finished,
    /// The first run, if it failed and a later one passed.
    pub flaky_failure: Option<Finished>,
}

/// Runs one project's tests.
pub struct TestRunner<'a> {
    pub(crate) lock: TestLock,
    pub(crate) reruns: u32,
    pub(crate) cancel: &'a dyn Fn() -> bool,
}

impl<'a> TestRunner<'a> {
    /// `cancel` is asked many times a second, also during a wait for other tests.
    pub fn new(project: &Project, cancel: &'a dyn Fn() -> bool) -> Result<Self> {
        Ok(Self { lock: TestLock::of(project)?, reruns: project.config.rules.test_reruns, cancel })
    }

    /// Runs `spec` in the worktree, and after a failure up to `test_reruns` more times.
    pub fn run(&self, spec: &Spec, worktree: &Worktree) -> Result<TestResult> {
        let first = self.run_once(spec, Access::Shared)?;
        let mut last = first.clone();
        for _ in 0..self.reruns {
            if last.ok() || (self.cancel)() {
                break;
            }
            if let Some(log) = &spec.log {
                // A full disk costs the line in the log, and not the test.
                let _ = relay_process::append_to_log(log, "── test, again and alone\n".as_bytes());
            }
            // A test that fixes what it complains of would pass now, on files that do not land.
            worktree.roll_back(&|_| false)?;
            last = self.run_once(spec, Access::Alone)?;
        }
        let is_flaky = last.ok() && !first.ok();
        Ok(TestResult { last, flaky_failure: is_flaky.then_some(first) })
    }

    pub(crate) fn run_once(&self, spec: &Spec, access: Access) -> Result<Finished> {
        match self.lock.take(access, self.cancel)? {
            Some(_held) => run_isolated(spec, self.cancel),
            None => Ok(Finished { end: End::Cancelled, tail: String::new(), took: Duration::ZERO }),
        }
    }
}
