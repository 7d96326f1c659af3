//! `review.ahead`: changes are checked before their turn, and what lands is what was tested.

use relay_testkit::{Night, Running, assert_has, header, require, wait_until};

/// In a review it notes which briefs' files it sees, waits to be released, and then runs `RULE`.
const TEST: &str = r#"case $PWD in */review/*) ;; *) exit 0 ;; esac
echo $(ls | grep '^[0-9]$') >> "$NIGHT/tested"
while [ ! -e "$NIGHT/go" ]; do sleep 0.05; done
RULE"#;

/// Three briefs that have passed their builds in order. Each adds a file named after its number.
fn three_passed(settings: &str, rule: &str) -> Night {
    let reruns = if settings.contains("test_reruns") { "" } else { "test_reruns: 0" };
    let night = Night::new(&format!("deliver: merge\nparallel: 1\n{reruns}\n{settings}"));
    night.write("test.sh", TEST.replace("RULE", rule));
    night.write("index.html", "<!doctype html><title>Home</title><p>Welcome");
    night.commit();
    night.agent("echo done > $RELAY_BRIEF");
    for name in ["a", "b", "c"] {
        night.brief(name, format!("Add {name}."));
    }
    let watch = night.start("watch --follow");
    watch.wait_for_text("#3 passed");
    watch.end("TERM");
    night
}

/// What each run of `test` in a review saw, sorted.
fn tested(night: &Night) -> Vec<String> {
    let mut runs: Vec<String> = night.read("tested").lines().map(Into::into).collect();
    runs.sort();
    runs
}

fn run_until_tested(night: &Night, runs: usize) -> Running {
    let run = night.start("run");
    wait_until("the checks to be under way", || tested(night).len() >= runs);
    run
}

#[test]
fn changes_are_checked_at_once_each_on_those_in_front_and_land_in_order() {
    let night = three_passed("review: {ahead: 3}", "");
    let run = run_until_tested(&night, 3);
    night.relay("status").expect(0, "checked ahead: testing the candidate");
    night.release("go");
    run.wait().expect(0, "#3 is DONE");
    assert_eq!(tested(&night), ["1", "1 2", "1 2 3"]);
    let landed = night.git("log --reverse --diff-filter=A --format= --name-only main -- 1 2 3");
    assert_eq!(landed, "1\n2\n3");
    // The review names the commit that the change really landed on.
    let front = header(&night.filed("b"), "Merged");
    let target = night.filed("c").split("merged into main at ").nth(1).unwrap()[..8].to_owned();
    night.git(&format!("merge-base --is-ancestor {front} {target}"));
}

#[test]
fn without_the_setting_nothing_is_checked_before_its_turn() {
    let night = three_passed("", "");
    let run = run_until_tested(&night, 1);
    assert!(!night.relay("status").text.contains("ahead"));
    assert_eq!(tested(&night), ["1"]);
    night.release("go");
    run.wait().expect(0, "#3 is DONE");
}

#[test]
fn of_two_that_fail_together_one_lands_and_the_change_behind_spends_no_attempt() {
    let night = three_passed("review: {ahead: 3}\nretry: {attempts: 1}", "! [ -e 1 -a -e 2 ]");
    let run = run_until_tested(&night, 3);
    night.release("go");
    run.wait().expect(1, "#2 is BLOCKED").expect(1, "#3 is DONE");
    assert_eq!(night.git("ls-tree --name-only main 1 2 3"), "1\n3");
    assert_has(&tested(&night).join(", "), "1 2 3, 1 3");
    assert_eq!(night.runs().len(), 3);
}

#[test]
fn a_failure_that_a_change_in_front_may_have_caused_is_not_run_again_alone() {
    let rule = r#"if [ ! -e 2 ]; then while [ ! -e "$NIGHT/red" ]; do sleep 0.05; done; fi
if [ -e 1 -a -e 2 ]; then touch "$NIGHT/red"; fi
[ ! -e 1 ]"#;
    let night = three_passed("review: {ahead: 2}\nretry: {attempts: 1}\ntest_reruns: 1", rule);
    let run = run_until_tested(&night, 2);
    night.release("go");
    run.wait().expect(1, "#1 is BLOCKED").expect(1, "#3 is DONE");
    assert_eq!(tested(&night)[..], ["", "1", "1", "1 2", "2", "2 3"]);
}

#[test]
fn evidence_counts_for_nothing_once_the_target_has_moved() {
    let night = three_passed("review: {ahead: 3}\nretry: {attempts: 1}", "! [ -e 9 -a -e 3 ]");
    let run = run_until_tested(&night, 3);
    night.elsewhere("main", "touch 9");
    night.release("go");
    run.wait().expect(1, "#2 is DONE").expect(1, "#3 is BLOCKED");
    assert_eq!(night.git("ls-tree --name-only main 1 2 3 9"), "1\n2\n9");
    assert_has(&tested(&night).join(", "), "1 2 9");
}

#[test]
fn a_halt_ends_the_checks_and_costs_only_time() {
    let night = three_passed("review: {ahead: 3}", "");
    let run = run_until_tested(&night, 3);
    night.write(".halt", "");
    run.wait().expect(3, ".halt");
    assert_eq!(night.processes(), [0; 0]);
    night.release("go");
    night.relay("resume");
    night.relay("run").expect(0, "#3 is DONE");
    assert_eq!((night.runs().len(), tested(&night).len()), (3, 6));
}

#[test]
fn the_browser_and_the_proof_run_ahead_too() {
    let Some(_) = require("chromedriver") else { return };
    let night =
        three_passed("proof: report\nreview: {ahead: 2, serve: relay demo-serve . $PORT}", "");
    night.release("go");
    night.relay("run").expect(0, "#3 is DONE");
    assert_has(&night.filed("c"), "Examined for overflow");
    assert_has(&night.filed("c"), "Proof: UNPROVED");
    assert_eq!(tested(&night).iter().filter(|files| *files == "1 2 3").count(), 1);
}

#[test]
fn the_red_run_of_a_proof_stops_no_other_test_where_changes_are_checked_ahead() {
    for (ahead, rerun) in [(2, "── test, again"), (1, "── test, again and alone")] {
        let night =
            Night::new(&format!("deliver: merge\nproof: require\nreview: {{ahead: {ahead}}}"));
        night.write("test.sh", "for file in tests/*.sh; do sh $file || exit 1; done");
        night.write("tests/old.sh", "true");
        night.commit();
        night.agent("echo 'echo hello' > greet.sh; echo 'sh greet.sh' > tests/greet.sh");
        night.brief("a", "Greet.");
        night.relay("run").expect(0, "#1 is DONE");
        assert_has(&night.filed("a"), "Proof: PROVED");
        night.sh("grep -rh 'test, again' ../home --include='*review.log' > ../reruns");
        assert_eq!(night.read("reruns").trim(), rerun);
    }
}

#[test]
fn a_wave_of_builds_that_need_a_push_each_is_taken_in_a_few_at_a_time() {
    let night = Night::new("deliver: merge\nparallel: 6\nreview: {ahead: 3}");
    night.git("config receive.advertiseAtomic false");
    night.agent("wait_for go; echo done > $RELAY_BRIEF");
    for number in 1..=6 {
        night.brief(&number.to_string(), format!("Add {number}."));
    }
    let watch = night.start("watch --follow");
    wait_until("six agents", || night.runs().len() == 6);
    watch.end("TERM");
    night.release("go");
    wait_until("six results", || {
        night.relay("status").text.matches("to record the result").count() == 6
    });
    night.relay("run").expect(0, "#6 is DONE");
    assert_eq!((night.landings("main").len(), night.runs().len()), (6, 6));
    let commits = night.git("log -p --format=%x00 --no-renames --diff-filter=M main -- queue");
    let passes = commits.split('\0').map(|diff| diff.matches("\n+Verified: ").count());
    assert_eq!(passes.max(), Some(2), "{commits}");
}

#[test]
fn a_change_that_a_person_merges_while_it_waits_is_not_landed_again() {
    let night = three_passed("review: {ahead: 3}", "");
    night.elsewhere("main", "git fetch -q; git checkout origin/relay/3-c -- 3");
    night.release("go");
    night.relay("run").expect(0, "#3 is DONE");
    assert_eq!(night.landings("main").len(), 2);
}
