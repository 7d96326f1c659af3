//! What one run of `test` came to.

use serde::{Deserialize, Serialize};

use crate::junit::{Outcome, TestReport};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestRun {
    pub end: RunEnd,
    /// What `test_report` held afterwards, if it could be read.
    pub report: Option<TestReport>,
    /// The end of what the command printed.
    pub output: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RunEnd {
    Green,
    Red,
    /// The shell could not find or start a program. That may be the runner, or what is tested.
    CommandMissing,
    /// It says nothing about the tests, for this reason: `setup` failed, or `test` was cut off.
    NotMade(String),
}

impl TestRun {
    /// The tests that the report says ended in this way.
    pub fn names(&self, outcome: Outcome) -> Vec<&str> {
        self.report.iter().flat_map(|report| report.names(outcome)).collect()
    }

    /// How many tests ran, if there is a report.
    pub fn ran(&self) -> Option<usize> {
        self.report.as_ref().map(TestReport::ran)
    }
}

/// The first few of `names` in quotes, and how many more there are.
pub fn name_some(names: &[&str]) -> String {
    const SHOWN: usize = 3;
    let quote = |name: &&str| format!("\"{}\"", relay_protocol::one_line(name, 100));
    let shown = names.iter().take(SHOWN).map(quote).collect::<Vec<_>>().join(", ");
    match names.len().saturating_sub(SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
