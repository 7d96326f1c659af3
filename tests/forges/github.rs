//! What only GitHub has, and what needs a stand-in to happen at the right moment.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use relay_testkit::{assert_has, header, wait_until};
use serde_json::json;

use crate::remote::Remote;

stories!(github: [
    the_merge_queue_is_followed_to_a_merge_and_through_a_revert,
    the_merge_queue_is_left_on_a_halt_and_a_drop_is_a_failure,
    a_target_that_moves_under_the_merge_is_tested_again,
    a_check_that_turns_red_during_the_review_stops_the_merge,
    a_pull_request_from_a_fork_is_not_pushed_to,
    absent_late_and_cancelled_checks_are_never_green,
]);

fn control(remote: &Remote, change: serde_json::Value) -> serde_json::Value {
    remote.github.as_ref().unwrap().control(&change)
}

fn is_queued(remote: &Remote) -> bool {
    control(remote, json!({}))[0]["queued"].as_u64() > Some(0)
}

fn the_merge_queue_is_followed_to_a_merge_and_through_a_revert(remote: &Remote) {
    let night = &remote.night;
    let _production = remote.deployed("paperwork: relay/paperwork");
    remote.protect(0, false);
    control(remote, json!({"queue": "stay"}));
    night.agent("echo Oops > index.html");
    night.brief("a", "Redo the front page.");
    let run = night.start("run");
    wait_until("the queue", || is_queued(remote));
    run.end("KILL");
    let run = night.start("run");
    control(remote, json!({"queue": "merge"}));
    run.wait()
        .expect(3, "passed its review and landed on main")
        .expect(3, "Production has recovered");
    assert_eq!(night.git("log -2 --format=%s main"), "Revert: a (brief 1) (#2)\na (brief 1) (#1)");
    assert_eq!(night.show("main", "index.html"), "Welcome");
}

fn the_merge_queue_is_left_on_a_halt_and_a_drop_is_a_failure(remote: &Remote) {
    let night = &remote.night;
    remote.settings("deliver: merge\npaperwork: relay/paperwork\nretry: {attempts: 1}");
    control(remote, json!({"queue": "stay"}));
    let unchanged = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&unchanged);
    remote.meddle(move |_, forward| {
        let reply = forward();
        counter.fetch_add(usize::from(reply.status == 304), Ordering::Relaxed);
        reply
    });
    night.brief("a", "Do it.");
    let run = night.start("run");
    wait_until("the queue", || is_queued(remote));
    night.write(".halt", "");
    run.wait().expect(3, "");
    assert!(!is_queued(remote));

    control(remote, json!({"queue": "drop"}));
    night.relay("resume").expect(0, "");
    night
        .relay("run")
        .expect(1, "BLOCKED — 1 attempt failed: the review: the merge queue dropped it");
    assert_eq!(night.show("main", "1.txt"), "");
    assert!(unchanged.load(Ordering::Relaxed) > 5, "what has not changed is not sent again");
}

fn a_target_that_moves_under_the_merge_is_tested_again(remote: &Remote) {
    let night = &remote.night;
    night.write("test.sh", "! ls 2.txt theirs-2 2>/dev/null\n");
    remote.settings("deliver: merge");
    for (name, number, code, words) in
        [("a", 1, 0, "#1 is DONE"), ("b", 2, 3, "the tests are red: they fail on main")]
    {
        night.sh("rm -f ../merging ../go");
        remote.hold_merge(false);
        night.brief(name, format!("Do {name}."));
        let run = night.start("run");
        night.wait_for_file("merging");
        night.elsewhere("main", &format!("touch theirs-{number}"));
        night.release("go");
        run.wait().expect(code, words);
        assert_has(&night.filed(name), "what landed is not what was reviewed");
        assert_eq!(remote.raised().len(), number - 1);
    }
}

fn a_check_that_turns_red_during_the_review_stops_the_merge(remote: &Remote) {
    let night = &remote.night;
    night.write(
        "test.sh",
        r#"case $PWD in */review/*) touch "$NIGHT/testing"; until [ -e "$NIGHT/go" ]; do sleep 0.05; done; esac"#,
    );
    remote.settings("deliver: merge\nretry: {attempts: 1}");
    night.brief("a", "Do it.");
    let run = night.start("run");
    night.wait_for_file("testing");
    night.relay("pr-gate 1").expect(0, "and is green");
    let head = night.git("rev-parse relay/1-a");
    remote.forge().report(&head, "slow", "pending");
    night.relay("pr-gate 1").expect(3, "WAIT — CI is running: slow");
    remote.forge().report(&head, "slow", "failure");
    night.relay("pr-gate 1").expect(1, "REFUSE — CI is red: slow");
    night.release("go");
    run.wait().expect(1, "CI is red: slow");
    assert_eq!(night.show("main", "1.txt"), "");
}

fn a_pull_request_from_a_fork_is_not_pushed_to(remote: &Remote) {
    let night = &remote.night;
    remote.settings("");
    let pull = |number: u32, fork: bool| json!({"number": number, "title": "Theirs", "state": "open", "head": "main", "base": "main", "fork": fork});
    control(remote, json!({"pulls": [pull(1, true), pull(2, false)]}));
    night.brief("a", "Target-PR: #1\n\nMend it.");
    night.brief("b", "Target-PR: #2\n\nMend that.");
    night
        .relay("run")
        .expect(1, "Target-PR #1 comes from a fork")
        .expect(1, "Target-PR #2 is from a branch that Relay never");
    assert_eq!(night.runs(), [""; 0]);
}

fn absent_late_and_cancelled_checks_are_never_green(remote: &Remote) {
    let night = &remote.night;
    remote
        .settings("deliver: merge\nparallel: 3\nci: {appear: 2s, timeout: 3s, when_absent: hold}");
    remote.ci(|files| match (files.contains(&"2.txt"), files.contains(&"3.txt")) {
        (true, _) => vec![("tests".into(), "pending")],
        (_, true) => vec![("tests".into(), "cancelled")],
        _ => Vec::new(),
    });
    ["a", "b", "c"].into_iter().for_each(|name| night.brief(name, format!("Do {name}.")));
    night.relay("run").expect(1, "#3 is BLOCKED");
    assert_has(&night.status_of("a"), "WAITING — held: no CI has run on it");
    assert_has(
        &night.status_of("b"),
        "WAITING — held: `ci.timeout` has passed, and CI is running: tests",
    );
    assert_has(
        &night.status_of("c"),
        "BLOCKED — outside the code: the check tests ended with no verdict",
    );
    assert_eq!((header(&night.filed("c"), "Attempts"), night.runs().len()), ("0".into(), 3));
    assert_eq!((night.landings("main").len(), remote.raised().len()), (0, 3));

    remote.settings("deliver: merge\nci: {appear: 2s}");
    night.brief("d", "Do d.");
    night.relay("run").expect(1, "#4 is DONE");
    assert_has(&night.filed("d"), "No CI ran on it.");
}
