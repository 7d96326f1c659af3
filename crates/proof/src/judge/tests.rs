use super::*;
use crate::{EditedTests, FileEdit, Outcome, RunEnd, TestCase, TestReport};

/// A run, written as its end and then its report, if it has one: `red: a !b ~c`. `!` marks a test
/// that failed, and `~` one that was skipped.
fn run(written: &str) -> TestRun {
    let (end, names) = written.split_once(':').map_or((written, None), |(a, b)| (a, Some(b)));
    let case = |name: &str| TestCase {
        name: name.trim_start_matches(['!', '~']).into(),
        outcome: match &name[..1] {
            "!" => Outcome::Failed,
            "~" => Outcome::Skipped,
            _ => Outcome::Passed,
        },
    };
    let end = match end {
        "green" => RunEnd::Green,
        "red" => RunEnd::Red,
        "missing" => RunEnd::CommandMissing,
        why => RunEnd::NotMade(why.into()),
    };
    let report =
        names.map(|names| TestReport { cases: names.split_whitespace().map(case).collect() });
    TestRun { end, report, output: String::new() }
}

/// A change to code that adds a test.
fn tested() -> Split {
    let edits = vec![FileEdit::Take("a.test.js".into())];
    Split {
        new_tests_on_target: edits.clone(),
        old_tests_on_change: edits,
        changes_code: true,
        edited_tests: Vec::new(),
    }
}

fn editing() -> Split {
    let edited = EditedTests { path: "a.test.js".into(), names: vec!["totals".into()] };
    Split { edited_tests: vec![edited], ..tested() }
}

/// The proof and the holds. The runs are of the candidate, the target, the new tests on the target
/// and the old tests on the change. One that is empty must not be asked for.
fn answer(kind: Kind, split: &Split, checks: &[String], runs: [&str; 4]) -> String {
    let candidate = Some(runs[0]).filter(|written| !written.is_empty()).map(run);
    let expects_report = runs.iter().any(|written| written.contains(':'));
    let question = Question {
        kind,
        split,
        candidate: candidate.as_ref(),
        expects_report,
        proved_checks: checks,
    };
    let mut make = |subject| match runs[1 + subject as usize] {
        "" => Err(subject),
        written => Ok(run(written)),
    };
    let judgement = judge(&question, &mut make).unwrap();
    assert_eq!(judgement.missing.is_some(), judgement.proof.is_unproved() && candidate.is_some());
    [judgement.proof.to_string()].into_iter().chain(judgement.holds).collect::<Vec<_>>().join(" | ")
}

fn feature(split: &Split, runs: [&str; 4]) -> String {
    answer(Kind::Feature, split, &[], runs)
}

const BY_EXIT_CODE: &str = "(by exit code alone: `test_report` is not set)";

#[test]
fn the_changes_tests_must_fail_without_it() {
    let table = [
        ("red: a !b", "PROVED — \"b\" fails without it"),
        ("red: a !b.js", "PROVED — its tests do not build or load without it"),
        ("red: a", "PROVED — its tests do not build or load without it"),
        ("red", "PROVED — its tests do not build or load without it"),
        ("green: a b", "UNPROVED — its tests pass without it"),
        (
            "red: a b",
            "UNPROVED — its tests pass without it, and `test` fails there for another reason",
        ),
        ("it timed out", "UNPROVED — its tests could not be run without it: it timed out"),
    ];
    for (without, expected) in table {
        assert_eq!(feature(&tested(), ["green: a b", "green: a", without, "green: a"]), expected);
    }
}

#[test]
fn without_a_report_exit_codes_serve_and_the_verdict_says_so() {
    let with = |target, without| feature(&tested(), ["green", target, without, "green"]);
    assert_eq!(with("", "red"), format!("PROVED — its tests fail without it {BY_EXIT_CODE}"));
    assert_eq!(with("", "green"), format!("UNPROVED — its tests pass without it {BY_EXIT_CODE}"));
    assert!(with("green", "missing").starts_with("PROVED"));
    assert_eq!(
        with("missing", "missing"),
        "UNPROVED — its tests could not be run without it: the runner does not start on the target"
    );
}

#[test]
fn a_change_with_no_test_is_proved_only_by_mending_the_target_or_in_the_browser() {
    let untested = Split { changes_code: true, ..Split::default() };
    assert_eq!(feature(&untested, ["green", "", "green", ""]), "UNPROVED — it has no test");
    let mends = feature(&untested, ["green: a", "red: !a", "red: !a", ""]);
    assert_eq!(mends, "PROVED — \"a\" fails without it");
    for candidate in ["green", ""] {
        let checked = answer(Kind::Fix, &untested, &["cart".into()], [candidate, "", "", ""]);
        assert_eq!(checked, "PROVED — in the browser, by \"cart\"");
    }
    assert!(feature(&untested, [""; 4]).starts_with("UNPROVED — there is no `test`"));
}

#[test]
fn docs_alone_or_tests_alone_need_no_proof() {
    let runs = ["green", "", "", ""];
    assert_eq!(feature(&Split::default(), runs), "NOT NEEDED — it changes only docs or comments");
    let tests = Split { changes_code: false, ..tested() };
    assert_eq!(feature(&tests, runs), "NOT NEEDED — it changes only tests");
}

#[test]
fn the_targets_tests_must_pass_on_the_change() {
    let holds = |split: &Split, runs| {
        feature(split, runs).split_once(" | ").map_or(String::new(), |(_, holds)| holds.into())
    };
    let changed = "it changes what existing tests expect";
    let reported = |old| holds(&editing(), ["green: a", "green: a", "red: !a", old]);
    assert_eq!(reported("red: !a"), format!("{changed}: \"a\""));
    assert_eq!(reported("red: a"), "");
    assert_eq!(reported("it timed out"), "the target's tests could not be run on it: it timed out");
    assert_eq!(holds(&editing(), ["green", "red", "red", "red"]), format!("{changed}: \"totals\""));
    assert_eq!(holds(&tested(), ["green", "missing", "red", "missing"]), "");
}

#[test]
fn a_refactor_is_proved_by_the_targets_tests() {
    let with = |old| answer(Kind::Refactor, &editing(), &[], ["green: a", "green: a", "", old]);
    assert_eq!(with("green: a"), "PROVED — it is a refactor, and the target's tests stay green");
    assert!(
        with("red: !a").starts_with("UNPROVED — it is a refactor, but the target's tests fail")
    );
}

#[test]
fn tests_that_stop_running_are_held_however_that_was_done() {
    let with = |candidate, old| {
        let answer = feature(&tested(), [candidate, "green: a b", "red: !new", old]);
        answer.split_once(" | ").map_or(String::new(), |(_, holds)| holds.into())
    };
    let fewer = "fewer tests run with it than on the target, 1 against 2; gone";
    assert_eq!(with("green: new", "green: a b"), format!("{fewer}: \"a\", \"b\""));
    assert_eq!(with("green: a new", "green: a"), format!("{fewer}: \"b\""));
    assert_eq!(
        with("green: a ~b new", "green: a b"),
        "it skips tests that ran on the target: \"b\""
    );
    assert!(with("green", "green").starts_with("`test` writes its report on the target, but not"));
    assert_eq!(with("green: a renamed new ~on-windows", "green: a b"), "");
}
