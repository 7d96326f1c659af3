//! What a change does to the tests that the target has: they must pass, and as many must run.

use std::collections::HashSet;

use relay_protocol::Proof;

use super::{Judgement, Question, Run, Subject, output_note};
use crate::junit::Outcome;
use crate::run::{RunEnd, TestRun, name_some};
use crate::split::Split;

/// How the target's tests do on the change's code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum State {
    Pass,
    Fail,
    /// They fail without the change too, and it edits none of them.
    FailedAlready,
    NotMade(String),
}

pub(super) struct Existing {
    pub state: State,
    pub holds: Vec<String>,
    pub notes: Vec<String>,
}

impl Existing {
    pub fn find<E>(question: &Question, candidate: &TestRun, run: Run<E>) -> Result<Self, E> {
        let mut existing = Self { state: State::Pass, holds: Vec::new(), notes: Vec::new() };
        let mut old_tests = None;
        if question.split.changes_code && question.split.changes_tests() {
            let on_change = run(Subject::OldTestsOnChange)?;
            existing.read_run(question.split, &on_change, run)?;
            old_tests = Some(on_change).filter(|_| existing.state == State::Pass);
        }
        if question.expects_report {
            let target = run(Subject::Target)?;
            existing.holds.extend(fewer_tests(&target, candidate, old_tests.as_ref()));
            existing.notes.extend(counts(&target, candidate));
        }
        Ok(existing)
    }

    fn read_run<E>(&mut self, split: &Split, on_change: &TestRun, run: Run<E>) -> Result<(), E> {
        self.state = match &on_change.end {
            RunEnd::Green => State::Pass,
            RunEnd::NotMade(why) => State::NotMade(why.clone()),
            RunEnd::Red | RunEnd::CommandMissing => {
                let target = run(Subject::Target)?;
                let has_no_failure =
                    on_change.report.is_some() && on_change.names(Outcome::Failed).is_empty();
                if has_no_failure && on_change.ran() >= target.ran() {
                    // A threshold of coverage fails when new code is run without its tests.
                    State::Pass
                } else if target.end != RunEnd::Green && split.edited_tests.is_empty() {
                    State::FailedAlready
                } else {
                    State::Fail
                }
            }
        };
        match &self.state {
            State::Fail => self.holds.push(format!(
                "it changes what existing tests expect: {}",
                failing_tests(split, on_change)
            )),
            State::NotMade(why) => {
                self.holds.push(format!("the target's tests could not be run on it: {why}"));
            }
            State::Pass | State::FailedAlready => {}
        }
        self.notes.push(match on_change.end {
            RunEnd::Green => "The target's tests pass on the change's code.".into(),
            _ => output_note("The target's tests on the change's code", on_change),
        });
        Ok(())
    }

    /// The proof of a change that is meant to alter no behaviour.
    pub fn as_proof(&self, question: &Question) -> Judgement {
        let kind = question.kind.name();
        let keep = format!("a {kind} keeps the existing tests passing as they are written");
        match &self.state {
            State::Pass => Judgement::new(Proof::Proved(format!(
                "it is a {kind}, and the target's tests stay green{}",
                question.by_exit_code()
            ))),
            State::Fail | State::FailedAlready => Judgement::unproved(
                format!("it is a {kind}, but the target's tests fail on it"),
                keep,
            ),
            State::NotMade(why) => Judgement::unproved(
                format!("the target's tests could not be run on it: {why}"),
                keep,
            ),
        }
    }
}

/// Those that the report names, or else those that the change edits.
fn failing_tests(split: &Split, on_change: &TestRun) -> String {
    let mut names = on_change.names(Outcome::Failed);
    if names.is_empty() {
        names.extend(split.edited_tests.iter().flat_map(|file| &file.names).map(String::as_str));
    }
    if names.is_empty() {
        names.extend(split.edited_tests.iter().map(|file| file.path.as_str()));
    }
    if names.is_empty() {
        return "they pass only with the test files that it adds".into();
    }
    name_some(&names)
}

/// The hold for tests that ran on the target and run no longer, however that came about.
/// `old_tests` is the run of the target's tests on the change, where no new test hides a lost one.
fn fewer_tests(
    target: &TestRun,
    candidate: &TestRun,
    old_tests: Option<&TestRun>,
) -> Option<String> {
    let on_target = target.ran()?;
    if candidate.report.is_none() {
        return Some("`test` writes its report on the target, but not with this change".into());
    }
    let mut ran = target.names(Outcome::Passed);
    ran.extend(target.names(Outcome::Failed));
    let missing_from = |run: &TestRun| {
        let passed: HashSet<&str> = run.names(Outcome::Passed).into_iter().collect();
        ran.iter().copied().filter(|name| !passed.contains(name)).collect::<Vec<_>>()
    };
    let skipped: HashSet<&str> = candidate.names(Outcome::Skipped).into_iter().collect();
    let mut newly_skipped = missing_from(candidate);
    newly_skipped.retain(|name| skipped.contains(name));
    if !newly_skipped.is_empty() {
        return Some(format!(
            "it skips tests that ran on the target: {}",
            name_some(&newly_skipped)
        ));
    }
    std::iter::once(candidate).chain(old_tests).find_map(|run| {
        let now = run.ran().filter(|now| *now < on_target)?;
        let hold = format!("fewer tests run with it than on the target, {now} against {on_target}");
        Some(match &missing_from(run)[..] {
            [] => hold,
            gone => format!("{hold}; gone: {}", name_some(gone)),
        })
    })
}

fn counts(target: &TestRun, candidate: &TestRun) -> Option<String> {
    let skipped = |run: &TestRun| run.names(Outcome::Skipped).len();
    Some(format!(
        "Tests that ran: {} with the change, {} on the target. Skipped: {} and {}.",
        candidate.ran()?,
        target.ran()?,
        skipped(candidate),
        skipped(target)
    ))
}
