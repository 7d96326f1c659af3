//! How many pushes a brief costs, and what happens when a push of several branches cannot be made.

use relay_testkit::{Night, assert_has, wait_until};

use crate::{on_push, product_files, raised};

/// The remote notes the refs of each push that it takes, a line each.
fn with_a_log_of_pushes(settings: &str) -> Night {
    let night = Night::new(&format!("deliver: merge\npoll: 1h\n{settings}"));
    let hook = r#"#!/bin/sh
echo $(sed 's|.* 0* refs/heads/|:|; s|.* refs/heads/||' | sort) >> "$NIGHT/pushes""#;
    night.write("../remote.git/hooks/post-receive", hook);
    night.brief("a", "Work.");
    night
}

fn pushes(night: &Night) -> Vec<String> {
    night.read("pushes").lines().map(Into::into).collect()
}

fn branches(night: &Night) -> String {
    night.git("for-each-ref --format='%(refname:short)' refs/heads")
}

#[test]
fn a_branch_and_its_deletion_cost_no_push_of_their_own() {
    let night = with_a_log_of_pushes("");
    night.relay("run").expect(0, "#1 is DONE");
    // It is taken in, it passes, it lands, its review is recorded, and it is filed.
    assert_eq!(pushes(&night), ["main", "main relay/1-a", "main", "main", ":relay/1-a main"]);
}

#[test]
fn a_remote_without_atomic_pushes_gets_one_branch_at_a_time() {
    let night = with_a_log_of_pushes("");
    night.git("config receive.advertiseAtomic false");
    night.relay("run").expect(0, "#1 is DONE");
    assert_eq!(pushes(&night), ["main", "relay/1-a", "main", "main", "main", "main", ":relay/1-a"]);
    assert_eq!((branches(&night), raised(&night)), ("main".into(), vec![]));
}

#[test]
fn a_remote_that_refuses_deletions_holds_up_no_brief() {
    let night = with_a_log_of_pushes("");
    night.git("config receive.denyDeletes true");
    night.brief("b", "Blocked-by: #1\n\nMore work.");
    night.relay("run").expect(0, "#2 is DONE");
    assert_eq!(night.landings("main"), ["#1", "#2"]);
    assert_eq!(branches(&night), "main\nrelay/1-a\nrelay/2-b");
}

#[test]
fn no_pass_is_recorded_for_a_branch_that_the_remote_refuses() {
    let night = with_a_log_of_pushes("retry: {attempts: 1}");
    on_push(&night, "case $ref in */relay/*) echo 'GH001: Large files detected'; exit 1; esac");
    night.relay("run").expect(1, "#1 is BLOCKED");
    assert_has(&night.filed("a"), "Large files detected");
    assert_eq!(night.git("log --oneline -G^Verified: main"), "");
}

#[test]
fn a_halt_that_is_pushed_during_a_review_stops_the_landing() {
    for paperwork in ["main", "relay/paperwork"] {
        let night = Night::new(&format!("deliver: merge\npoll: 1h\npaperwork: {paperwork}"));
        let test = r#"case $PWD in */review/*) touch "$NIGHT/reviewing" ;; *) exit 0 ;; esac
while [ ! -e "$NIGHT/go" ]; do sleep 0.05; done"#;
        night.write("test.sh", test);
        night.commit();
        night.brief("a", "Work.");
        let run = night.start("run");
        night.wait_for_file("reviewing");
        night.elsewhere(paperwork, "touch .halt");
        night.release("go");
        run.wait().expect(3, ".halt");
        assert_eq!(night.landings("main"), [""; 0], "{paperwork}");
    }
}

#[test]
fn a_branch_that_is_set_back_does_not_get_its_old_commits_from_the_next_push() {
    let night = Night::new("deliver: pr\npoll: 1h");
    night.agent(r#"touch "$NIGHT/working"; wait_for go; exit 1"#);
    night.brief("a", "Work.");
    let watch = night.start("watch --follow");
    night.wait_for_file("working");
    let before = night.git("rev-parse main");
    night.elsewhere("main", "echo customers > dump.sql");
    night.relay("status").expect(0, "#1");
    night.git(&format!("update-ref refs/heads/main {before}"));
    night.release("go");
    wait_until("the attempt to be recorded", || night.git("rev-parse main") != before);
    watch.end("TERM");
    assert_eq!(product_files(&night, "main"), ["relay.yaml", "test.sh"]);
}
