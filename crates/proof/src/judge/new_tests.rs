//! The change's tests on the target's code, which must be red.

use std::collections::HashSet;

use relay_protocol::Proof;

use super::{Judgement, Question, Run, Subject, output_note};
use crate::junit::Outcome;
use crate::run::{RunEnd, TestRun, name_some};

const ADD_A_TEST: &str =
    "add a test that `test` runs, and that fails without the change and passes with it";
const SHARPEN_A_TEST: &str = "make a test assert the new behaviour, so that it fails without the \
    change, and see that `test` runs it";
const MAKE_IT_RUN: &str = "write a test that runs to its end without the change, with the target's dependencies, and fails";

pub(super) fn judge<E>(
    question: &Question,
    candidate: &TestRun,
    run: Run<E>,
) -> Result<Judgement, E> {
    // With no test of its own, this is the target. A change that mends a red target is proved.
    let without = run(Subject::NewTestsOnTarget)?;
    let note = output_note("The change's tests on the target's code", &without);
    let passes = |detail: &str| {
        if question.split.changes_tests() {
            Judgement::unproved(format!("its tests pass without it{detail}"), SHARPEN_A_TEST)
        } else {
            Judgement::unproved("it has no test", ADD_A_TEST)
        }
    };
    let not_made = |why: &str| {
        Judgement::unproved(format!("its tests could not be run without it: {why}"), MAKE_IT_RUN)
    };
    let judgement = match &without.end {
        RunEnd::Green => return Ok(passes(question.by_exit_code())),
        RunEnd::NotMade(why) => not_made(why),
        RunEnd::Red | RunEnd::CommandMissing => match read_red(candidate, &without, run)? {
            Red::Tests(names) => {
                let verb = if names.len() == 1 { "fails" } else { "fail" };
                proved(format!("{} {verb} without it", name_some(&names)))
            }
            Red::DoNotLoad => proved("its tests do not build or load without it".into()),
            Red::Unexplained => {
                proved(format!("its tests fail without it{}", question.by_exit_code()))
            }
            Red::NotByATest => passes(", and `test` fails there for another reason"),
            Red::RunnerMissing => not_made("the runner does not start on the target"),
        },
    };
    Ok(judgement.noting(note))
}

fn proved(reason: String) -> Judgement {
    Judgement::new(Proof::Proved(reason))
}

/// Why a run was red.
enum Red<'a> {
    /// These fail, and pass with the change.
    Tests(Vec<&'a str>),
    DoNotLoad,
    /// There is only the exit code.
    Unexplained,
    /// Every test ran and passed, so it was a linter or a threshold of coverage.
    NotByATest,
    RunnerMissing,
}

fn read_red<'a, E>(candidate: &TestRun, without: &'a TestRun, run: Run<E>) -> Result<Red<'a>, E> {
    let lacks_report = |other: &TestRun| candidate.report.is_some() && other.report.is_none();
    let may_not_have_started =
        |other: &TestRun| other.end == RunEnd::CommandMissing || lacks_report(other);
    if may_not_have_started(without) {
        let target = run(Subject::Target)?;
        let is_same_failure = target.end != RunEnd::Green && may_not_have_started(&target);
        if is_same_failure || matches!(target.end, RunEnd::NotMade(_)) {
            return Ok(Red::RunnerMissing);
        }
    }
    if candidate.report.is_none() {
        return Ok(Red::Unexplained);
    }
    let passed: HashSet<&str> = candidate.names(Outcome::Passed).into_iter().collect();
    let skipped: HashSet<&str> = candidate.names(Outcome::Skipped).into_iter().collect();
    let mut failed = without.names(Outcome::Failed);
    failed.retain(|name| !skipped.contains(name));
    let (proving, unknown): (Vec<_>, Vec<_>) =
        failed.into_iter().partition(|name| passed.contains(name));
    Ok(if !proving.is_empty() {
        Red::Tests(proving)
    } else if !unknown.is_empty() || without.ran() < candidate.ran() {
        // Runners report a file that does not load under a name of its own, or leave it out.
        Red::DoNotLoad
    } else {
        Red::NotByATest
    })
}
