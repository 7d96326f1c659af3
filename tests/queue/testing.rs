//! Tests that overlap, tests that are flaky, and tests that fail on the target.

use std::collections::BTreeSet;
use std::path::Path;

use relay_testkit::{Night, header};

use crate::{assert_has, runs_of};

/// A night whose `test.sh` is this script.
fn night_with_test(settings: &str, script: &str) -> Night {
    let night = Night::new(settings);
    night.write("test.sh", script);
    night.commit();
    night
}

fn urgent_alerts(night: &Night) -> Vec<String> {
    night.alerts().into_iter().filter(|alert| alert.starts_with("alert urgent")).collect()
}

#[test]
fn setup_and_test_get_a_port_and_an_empty_temporary_folder_in_the_build_and_the_review() {
    let script =
        r#"set -e; [ "$PORT" -gt 1023 ]; mkdir "$TMPDIR/mine"; echo "$TMPDIR" >> "$NIGHT/folders""#;
    let night = night_with_test("setup: sh test.sh\ntest_reruns: 0", script);
    night.brief("a", "Work.");
    night.relay("run").expect(0, "#1 is DONE");
    let folders = night.read("folders");
    assert_eq!(folders.lines().count(), 4);
    assert_eq!(folders.lines().collect::<BTreeSet<_>>().len(), 2);
    assert!(folders.lines().all(|folder| !Path::new(folder).exists()));
}

#[test]
fn tests_that_collide_are_run_again_alone_and_spend_no_attempt() {
    // The folder stands for a fixed port. Its first holder keeps it until another test has failed
    // on it.
    let script = r#"mkdir "$NIGHT/port" || { echo 'Error: port in use'; touch "$NIGHT/collided"; exit 1; }
        until [ -e "$NIGHT/collided" ]; do sleep 0.05; done; sleep 0.3; rmdir "$NIGHT/port""#;
    let night = night_with_test("parallel: 2\nretry: {attempts: 1}", script);
    night.brief("a", "Work.");
    night.brief("b", "More work.");
    night.relay("run").expect(0, "has a flaky test");
    assert_eq!(night.landings("relay/integrated").len(), 2);
    assert_has(&(night.filed("a") + &night.filed("b")), "## Flaky test");
    night.relay("digest").expect(0, "Error: port in use");
    assert_eq!(night.alerts(), [""; 0]);
}

#[test]
fn a_test_that_is_flaky_in_the_review_is_shown_and_spends_no_attempt_unless_reruns_are_off() {
    let script = r#"echo >> "$NIGHT/tests"; [ $(wc -l < "$NIGHT/tests") != 2 ] || { echo 'not ok 7 clock'; exit 1; }"#;
    let night = night_with_test("", script);
    night.brief("a", "Work.");
    night.relay("run").expect(0, "#1 is DONE");
    assert_eq!(header(&night.filed("a"), "Attempts"), "0");
    assert_has(night.filed("a").split_once("## Flaky test").unwrap().1, "not ok 7 clock");
    night
        .relay("digest")
        .expect(0, "`test` is flaky; it passed only when run again: not ok 7 clock");

    night.sh("rm ../tests");
    night.settings("test_reruns: 0");
    night.brief("b", "More work.");
    night.relay("run").expect(0, "#2 failed attempt 1 of 3: the review");
}

#[test]
fn a_test_that_fixes_what_it_complains_of_is_not_flaky() {
    let night = night_with_test("retry: {attempts: 1}", "[ ! -e 1.txt ] || { rm 1.txt; exit 1; }");
    night.brief("a", "Work.");
    night.relay("run").expect(1, "#1 is BLOCKED — 1 attempt failed: `test` exited with code 1");
}

#[test]
fn a_red_target_is_tried_once_for_each_tree_and_holds_other_briefs_until_it_is_green() {
    let script = r#"ls ?.txt || echo >> "$NIGHT/trials"; [ ! -e broken ] || { echo 'the product is broken'; exit 1; }"#;
    let night = Night::new("retry: {attempts: 2, delay: 50ms}\ntest_reruns: 0");
    night.write("broken", "");
    night.write("test.sh", script);
    night.commit();
    night.brief("a", "Work.");
    night.brief("b", "More work.");
    night.relay("run").expect(3, "`test` fails on relay/integrated without it too");
    assert_eq!(night.runs(), ["1 1 small", "1 2 large"]);
    assert_has(
        &night.read("prompt-1"),
        "`test` fails on relay/integrated too, without this change",
    );
    assert_eq!(night.read("trials").lines().count(), 1);

    night.elsewhere("main", "touch unrelated");
    night.relay("run").expect(3, "#2 waits, with no attempt spent: `test` is red");
    assert_eq!((night.runs().len(), night.read("trials").lines().count()), (2, 2));
    let alerts = urgent_alerts(&night);
    assert!(alerts.len() == 1 && alerts[0].contains("the product is broken"), "{alerts:?}");

    night.elsewhere("main", "rm broken");
    night.relay("run").expect(1, "#2 is DONE");
    assert!(
        night
            .alerts()
            .iter()
            .any(|alert| alert.starts_with("recovery") && alert.contains("target:red"))
    );
}

#[test]
fn a_brief_that_fixes_the_targets_tests_starts_from_anywhere_in_the_queue() {
    let night = Night::new("retry: {attempts: 1}");
    night.write("broken", "");
    night.commit();
    night.agent("touch $RELAY_BRIEF.txt; [ $RELAY_BRIEF != 3 ] || rm broken");
    night.brief("a", "Work.");
    night.brief("b", "More work.");
    night.brief("c", "Make the tests pass.");
    night.relay("run").expect(1, "#2 is DONE");
    assert_eq!(night.landings("relay/integrated"), ["#3", "#2"]);
    assert_eq!(runs_of(&night, "2"), ["1 small"]);
    assert_has(&night.read("prompt-3"), "the product is broken");
    assert_eq!(urgent_alerts(&night).len(), 1);
}
