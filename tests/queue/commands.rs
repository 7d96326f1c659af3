use relay_testkit::{Night, Running, wait_until};

use crate::{assert_has, is_alive};

#[test]
fn a_dry_run_touches_nothing() {
    let night = Night::new("");
    night.elsewhere("main", "mkdir queue; echo 'Pushed work.' > queue/a.md");
    night.brief("b", "Blocked-by: #1\n\nWork.");
    let everything = || {
        night.sh("cd ..; find . ! -name 'output-*' | sort; find . -type f ! -name 'output-*' -exec cksum {} + | sort")
    };
    let before = everything();
    night
        .relay("run --dry-run")
        .expect(0, "#1 starts attempt 1 of 3, on small")
        .expect(0, "#2 b: waits for #1");
    assert_eq!(everything(), before);
    night.brief("c", "Status: dnoe");
    night.relay("run --dry-run").expect(1, "queue/c.md:1: unknown status");
    night.write(".halt", "");
    night.relay("run --dry-run").expect(3, ".halt is set");
}

#[test]
fn a_run_that_follows_wakes_on_a_drop_with_no_poll() {
    let night = Night::new("poll: 1h");
    let run = night.start("run --follow");
    wait_until("the first pass", || night.relay("status").text.contains("idle"));
    night.relay("add Fix the footer").expect(0, "Relay is running");
    run.wait_for_text("#1 is DONE");
    night.relay("retry 1").expect(0, "#1 is OPEN");
    run.wait_for_text("#1 is open again");
    night.relay("done 1").expect(0, "#1 is DONE");
    run.end("TERM").expect(143, "Stopped");
    assert_eq!(night.landings("relay/integrated"), ["#1"]);
    assert_eq!(night.processes(), [0; 0]);
}

#[test]
fn single_passes_of_the_roles_hand_a_brief_on() {
    let night = Night::new("deliver: merge");
    let pass = |role: &str| night.spawn(&mut night.command(&format!("relay-{role}"))).wait();
    night.brief("a", "Work.");
    night.relay("status").expect(0, "work waits for watch");
    // A timer that fires once must not leave a fresh drop for the next time.
    pass("watch").expect(0, "#1 starts attempt 1");
    wait_until("the build to pass", || pass("watch").expect(0, "").text.contains("#1 passed"));
    night.relay("status").expect(0, "work waits for reviewer");
    pass("pr-gate").expect(0, "");
    assert_eq!(night.landings("main"), [""; 0]);
    pass("reviewer").expect(0, "");
    assert_eq!((night.landings("main").len(), night.status_of("a").as_str()), (1, "OPEN"));
    for role in ["canary", "watchdog", "backup"] {
        pass(role).expect(0, "");
    }
    pass("watch").expect(0, "#1 is DONE");
    assert_eq!(night.alerts(), [""; 0]);
}

#[test]
fn roles_that_follow_wake_each_other_and_a_signal_to_one_leaves_the_build_running() {
    let night = Night::new("poll: 1h");
    night.agent(r#"echo $$ > "$NIGHT/p"; mv "$NIGHT/p" "$NIGHT/agent"; wait_for go; touch work"#);
    let follow = |role: &str| night.spawn(night.command(&format!("relay-{role}")).arg("--follow"));
    let others: Vec<Running> =
        ["pr-gate", "reviewer", "canary", "watchdog", "backup"].map(follow).into();
    night.brief("a", "Work.");
    let watch = follow("watch");
    night.wait_for_file("agent");
    watch.end("TERM").expect(143, "#1 starts");
    assert!(is_alive(&night, "agent"));

    let watch = follow("watch");
    night.release("go");
    watch.wait_for_text("#1 is DONE");
    assert_has(&others[1].text(), "#1");
    for role in others.into_iter().chain([watch]) {
        role.end("INT").expect(130, "");
    }
    assert_eq!(night.runs(), ["1 1 small"]);
}

#[test]
fn many_finished_briefs_read_the_same_from_their_index_and_one_can_be_opened_again() {
    let night = Night::new("");
    night.elsewhere(
        "main",
        r"mkdir -p queue/done; echo Kept > queue/done/README.md; for n in $(seq 60); do
            printf 'Status: DONE\nBrief: #%s Old\nEnded: 2020-01-01T00:00:%02dZ\n\nWork.\n' $n $((60 - n)) > queue/done/$n.md
          done",
    );
    let done = || {
        serde_json::from_str::<serde_json::Value>(&night.relay("status --json").text).unwrap()["done"].take()
    };
    let read = done();
    assert_eq!((&read[0]["id"], read.as_array().unwrap().len()), (&"1".into(), 5));
    night.sh(r#"test -s "$RELAY_HOME"/*/clone/done-*.json"#);
    assert_eq!(done(), read);
    night.sh(r#"for index in "$RELAY_HOME"/*/clone/done-*.json; do echo junk > "$index"; done"#);
    assert_eq!(done(), read);

    night.elsewhere("main", "sed s/DONE/OPEN/ queue/done/7.md > new; mv new queue/done/7.md");
    night.brief("new", "Blocked-by: #7, #60\n\nMore.");
    night.relay("run").expect(0, "#61 is DONE");
    assert_eq!(night.landings("relay/integrated"), ["#7", "#61"]);
    assert_eq!(night.show("relay/integrated", "queue/done/README.md"), "Kept");
}
