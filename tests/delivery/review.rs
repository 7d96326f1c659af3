//! What lands is what was tested, once.

use relay_testkit::{Night, header};

use crate::{Deployed, assert_has, fill_slot};

/// A `test` that notes the files it sees in a review, and there waits for `go`.
const SLOW_TEST: &str = r#"if [ -e "$NIGHT/reviewing" ]; then
    echo *.txt >> "$NIGHT/tested"
    while [ ! -e "$NIGHT/go" ]; do sleep 0.05; done
fi
"#;

/// A night whose one change is in the slot, and the branch of that change.
fn ready_for_a_slow_review() -> (Night, String) {
    let night = Night::new("deliver: merge");
    night.write("test.sh", SLOW_TEST);
    night.commit();
    night.brief("a", "Do it.");
    let branch = fill_slot(&night);
    night.release("reviewing");
    (night, branch)
}

/// Runs the reviewer, with `meanwhile` happening while its `test` runs.
fn review_while(night: &Night, meanwhile: impl FnOnce()) {
    let reviewer = night.start("reviewer");
    night.wait_for_file("tested");
    meanwhile();
    night.release("go");
    reviewer.wait().expect(0, "");
}

#[test]
fn two_changes_that_fail_only_together_never_leave_the_target_red() {
    let night = Night::new("deliver: merge\nparallel: 2");
    night.write(
        "test.sh",
        "if [ -e 1.port ] && cmp -s 1.port 2.port; then echo 'both use one port'; exit 1; fi\n",
    );
    night.commit();
    night.agent(
        r#"touch "$NIGHT/began-$RELAY_BRIEF"; wait_for began-1; wait_for began-2
        echo "808$RELAY_ATTEMPT" > "$RELAY_BRIEF.port""#,
    );
    night.brief("a", "Serve the shop.");
    night.brief("b", "Serve the blog.");
    // Both builds end before either is reviewed, so that each passes alone.
    let watch = night.start("watch --follow");
    relay_testkit::wait_until("both branches", || {
        night.git("branch --list 'relay/*'").lines().count() == 2
    });
    watch.end("TERM");
    night.relay("run").expect(0, "on the candidate: both use one port");
    let landings = night.landings("main");
    assert_eq!((landings.len(), night.runs().len()), (2, 3));
    assert_has(&night.read(&format!("prompt-{}", &landings[1][1..])), "both use one port");
    night.elsewhere(
        "main",
        "for id in $(git rev-list main); do git checkout -q $id; sh test.sh; done; git switch -q main",
    );
}

#[test]
fn a_target_that_moves_during_a_review_is_tested_again() {
    let (night, _) = ready_for_a_slow_review();
    review_while(&night, || night.elsewhere("main", "touch owner.txt"));
    assert_eq!(night.read("tested"), "1.txt\n1.txt owner.txt\n");
    assert_eq!(night.landings("main"), ["#1"]);
    assert_has(&night.git("ls-tree --name-only main"), "owner.txt");
}

#[test]
fn paperwork_that_arrives_during_a_review_is_kept_and_costs_no_second_test() {
    let (night, _) = ready_for_a_slow_review();
    review_while(&night, || night.elsewhere("main", "echo 'Status: DRAFT' > queue/later.md"));
    assert_eq!(
        (night.read("tested"), night.landings("main")),
        ("1.txt\n".into(), vec!["#1".into()])
    );
    assert_eq!(night.status_of("later"), "DRAFT");
}

#[test]
fn a_commit_or_a_halt_pushed_during_a_review_stops_the_landing() {
    let (night, branch) = ready_for_a_slow_review();
    review_while(&night, || night.elsewhere("main", "touch .halt"));
    assert_eq!((night.slot("Review"), night.landings("main")), (String::new(), vec![]));

    night.relay("resume").expect(0, "");
    night.sh("rm ../go ../tested");
    review_while(&night, || night.elsewhere(&branch, "touch late.txt"));
    assert_has(&night.slot("Review"), "a new commit needs a new verdict");
    assert_eq!(night.landings("main"), [""; 0]);
}

#[test]
fn a_reviewer_killed_between_its_push_and_its_record_does_not_merge_twice() {
    for home_is_lost in [false, true] {
        let Deployed { night, production } = Deployed::new("");
        night.brief("a", "Do it.");
        let branch = fill_slot(&night);
        night.write(
            "../remote.git/hooks/post-receive",
            "#!/bin/sh\ntouch \"$NIGHT/pushed\"; while [ ! -e \"$NIGHT/killed\" ]; do sleep 0.05; done\n",
        );
        let reviewer = night.start("reviewer");
        night.wait_for_file("pushed");
        reviewer.end("KILL");
        night.release("killed");
        assert_eq!(
            (night.landings("main"), night.slot("Merged")),
            (vec!["#1".into()], String::new())
        );
        let merge = night.git("rev-parse main");
        let probes = production.probes();
        night.git(&format!("branch -qD {branch}"));
        if home_is_lost {
            night.sh("git -C ../remote.git gc -q --prune=now; mv ../home ../lost");
        }

        night.relay("run").expect(0, "is healthy in production");
        assert_eq!((night.landings("main").len(), night.runs().len()), (1, 1));
        assert_eq!(
            (night.status_of("a"), header(&night.filed("a"), "Merged")),
            ("DONE".into(), merge)
        );
        assert_has(
            &night.filed("a"),
            if home_is_lost { "notes of its review were lost" } else { "`test` passed" },
        );
        assert!(production.probes() > probes);
    }
}

#[test]
fn a_refused_landing_waits_with_one_alert_and_spends_no_attempt() {
    let night = Night::new("");
    let hook = "#!/bin/sh\n[ \"$1\" != refs/heads/relay/integrated ] || { echo 'the branch is locked'; exit 1; }\n";
    night.write("../remote.git/hooks/update", hook);
    night.brief("a", "Do it.");
    night.relay("run").expect(1, "#1 passed its review but cannot land");
    assert_has(&crate::only_alert(&night), "refuses the push to relay/integrated");
    night.sh("rm ../remote.git/hooks/update");
    night.relay("run").expect(0, "#1 is DONE");
    assert_eq!(night.runs(), ["1 1 small"]);
}

#[test]
fn a_change_that_another_brief_has_already_made_is_not_put_down_to_a_person() {
    let night = Night::new("deliver: merge");
    night.brief("a", "Do it.");
    fill_slot(&night);
    night.elsewhere(
        "main",
        "echo 1 > 1.txt; git add -A; git commit -qm 'The same' -m 'Relay-Change: #7 0123abc'",
    );
    night.relay("run").expect(0, "#1 is DONE");
    assert_has(&night.filed("a"), "main already holds this change");
    assert_eq!(night.landings("main"), ["#7"]);
}
