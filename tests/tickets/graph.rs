//! Running a graph of tickets.

use relay_testkit::{assert_has, wait_until};

use crate::{done, night, text, ticket};

#[test]
fn a_diamond_gets_through_a_conflict_a_red_test_a_timeout_and_a_ctrl_c() {
    let night = night("");
    for (stem, blockers) in
        [("01-top", "None"), ("02-left", "01"), ("03-right", "01"), ("04-bottom", "02, 03")]
    {
        ticket(&night, stem, blockers);
    }
    night.brief("stray", "This is for `relay run`.");
    night.agent(
        r#"case $RELAY_BRIEF.$RELAY_ATTEMPT in
        01.1) touch broken first-try ;;
        01.2) touch top ;;
        0[23].1) if grep -qs '^<<<<' page; then echo both > page; else
            touch "$NIGHT/in-$RELAY_BRIEF"; wait_for in-02; wait_for in-03; echo $RELAY_BRIEF > page; fi ;;
        04.1) ls top page >> bottom; touch "$NIGHT/in-04"; echo Working; wait_for never ;;
        esac"#,
    );
    let run = night.start("tickets command --retry-delay 0");
    night.wait_for_file("in-04");
    run.end("INT")
        .expect(130, "04 04-bottom: in attempt 1")
        .expect(130, "conflicts with work in page");
    wait_until("every process to end", || night.processes().is_empty());
    assert_eq!(done(&night), "01 02 03");
    let before = night.runs().len();

    night.relay("tickets command --timeout 2").expect(0, "1 done.");
    assert_eq!((before, &night.runs()[before..]), (6, &["04 1".to_owned()][..]));
    assert_eq!(
        (night.landings("work"), night.sh("cat page")),
        (night.landings("HEAD"), "both".into())
    );
    assert_eq!((night.landings("work").len(), night.sh("wc -l < bottom | xargs")), (4, "4".into()));
    let finished = text("04-bottom", "02, 03").replace("ready-for-agent", "done");
    assert_eq!(night.read("checkout/.scratch/shop/issues/04-bottom.md"), finished);

    assert_eq!(
        night.sh("git ls-files | xargs"),
        ".gitignore .scratch/shop/progress.md bottom page relay.yaml test.sh top"
    );
    assert_eq!(night.sh("git status --porcelain"), "?? queue/");
    assert_has(&night.show("work", ".scratch/shop/progress.md"), "- [x] 04 04-bottom: done");
    assert_eq!(
        night.sh("git ls-tree --name-only $(git for-each-ref --format='%(refname)' refs/relay/attempts) first-try"),
        "first-try"
    );
    let log = |name: &str| night.read(&format!("checkout/.scratch/shop/logs/{name}.log"));
    assert_has(&log("01-top.test"), "the product is broken");
    assert_has(&log("01-top.attempt2"), "── agent");
    assert_has(&log("04-bottom"), "Working\n== the agent reached its time limit");
    for part in ["The spec's own words.", "write a failing test first", "- [ ] It works"] {
        assert_has(&night.read("prompt-04"), part);
    }
    night.relay("tickets command").expect(0, "0 done.");
    assert_eq!((night.runs().len(), night.alerts()), (before + 1, vec![]));
}

#[test]
fn a_failed_ticket_stays_ready_blocks_its_dependants_and_starts_afresh_next_time() {
    let night = night("");
    for (stem, blockers) in [
        ("01-a", "None"),
        ("02-b", "01"),
        ("03-c", "None"),
        ("04-d", "None"),
        ("05-e", "None"),
        ("06-f", "99"),
    ] {
        ticket(&night, stem, blockers);
    }
    night.agent(
        "case $RELAY_BRIEF in 01) touch junk; exit 1 ;; 03) ;; 04) touch broken ;; *) echo 'true' > test.sh ;; esac",
    );
    let ran = night.relay("tickets command --retries 0");
    ran.expect(1, "1 done, 3 failed, 2 left.")
        .expect(1, "02 02-b: waits for 01")
        .expect(1, "there is no ticket 99");
    ran.expect(1, "03 03-c: failed: 1 attempt failed: no product file")
        .expect(1, "05 05-e: done, flagged: ");
    assert_eq!((done(&night), night.runs().len()), ("05".into(), 4));

    ticket(&night, "05-e", "None");
    night.sh("rm .scratch/shop/issues/0[346]*");
    night.agent("touch $RELAY_BRIEF.txt");
    night.relay("tickets command --parallel 1").expect(0, "3 done.");
    assert_eq!(night.sh("ls *.txt junk 2>/dev/null | xargs"), "01.txt 02.txt 05.txt");
}

#[test]
fn a_ticket_starts_when_its_own_blockers_land_and_what_is_merged_is_tested() {
    let night = night("");
    for (stem, blockers) in [("01-quick", "None"), ("02-slow", "None"), ("03-next", "01")] {
        ticket(&night, stem, blockers);
    }
    night.agent(r#"case $RELAY_BRIEF.$RELAY_ATTEMPT in 01.*) touch one ;; 02.1) wait_for third; touch two ;; 02.2) touch other ;; *) touch three "$NIGHT/third" ;; esac"#);
    let mut command = night.command("relay");
    command.args(["tickets", "command", "--retry-delay", "0", "--test-cmd", "! ls one two"]);
    night
        .spawn(&mut command)
        .wait()
        .expect(0, "#02 failed attempt 1 of 3: the review: `test`")
        .expect(0, "3 done.");
    assert_eq!(night.sh("ls one two other 2>/dev/null | xargs"), "one other");
}

#[test]
fn with_x_a_conflict_stops_the_run_and_with_no_test_a_change_is_flagged() {
    let night = night("");
    night.sh("git init -q --bare ../elsewhere.git; git remote add origin ../elsewhere.git");
    for stem in ["01-a", "02-b", "03-c"] {
        ticket(&night, stem, "None");
    }
    night.agent(r#"[ $RELAY_BRIEF != 03 ] || wait_for never; touch "$NIGHT/in-$RELAY_BRIEF"; wait_for in-01; wait_for in-02; echo $RELAY_BRIEF > page"#);
    let ran = night
        .spawn(night.command("relay").args(["tickets", "command", "-X", "--test-cmd", ""]))
        .wait();
    ran.expect(1, "failed: it conflicts with work in page\n")
        .expect(1, "1 done, 1 failed, 1 left.")
        .expect(1, "flagged: Relay could check it in no way");
    wait_until("every process to end", || night.processes().is_empty());
    assert_eq!((night.runs().len(), night.sh("git ls-remote origin")), (3, String::new()));
}
