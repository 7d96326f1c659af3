use relay_testkit::{Night, header};

use crate::{agent_with, assert_has, is_alive, runs_of};

#[test]
fn a_failed_attempt_goes_to_a_stronger_model_with_its_work_and_its_failure() {
    let night = Night::new("parallel: 2");
    night.agent(
        "if [ $RELAY_ATTEMPT = 1 ]; then touch broken kept-$RELAY_BRIEF secret; git add -A; git commit -qm Wrong
           echo 'all complete'; else rm broken secret; git commit -qam Right --amend; fi",
    );
    night.brief("a", "Work.");
    night.brief("b", "Model: special\n\nWork.");
    night.relay("run").expect(0, "#1 failed attempt 1 of 3: `test` exited with code 1");
    assert_eq!(runs_of(&night, "1"), ["1 small", "2 large"]);
    assert_eq!(runs_of(&night, "2"), ["1 special", "2 special"]);
    assert_has(&night.read("prompt-1"), "the product is broken");
    assert_eq!(header(&night.filed("a"), "Attempts"), "1");
    assert_eq!(night.git("ls-tree --name-only relay/integrated kept-1"), "kept-1");
    assert_eq!(night.git("log --all --format=%s -- secret broken"), "");
    assert_eq!(night.alerts(), [""; 0]);
}

#[test]
fn a_fresh_retry_starts_without_the_failed_work() {
    let night = Night::new("retry: {delay: 50ms, from: fresh}");
    night.agent("[ $RELAY_ATTEMPT = 2 ] && touch second || touch broken");
    night.brief("a", "Work.");
    night.relay("run").expect(0, "#1 is DONE");
    assert_eq!(night.runs(), ["1 1 small", "1 2 large"]);
}

#[test]
fn an_agents_word_is_not_evidence() {
    let night = Night::new("parallel: 4\nretry: {attempts: 1, halt_after: 20}");
    night.write("relay.yaml", night.read("checkout/relay.yaml").replace("test: sh test.sh", ""));
    night.agent(
        r#"report() { printf "$1"'\n\n```\n$ check\nok\n```\n' > "${2:-$RELAY_REPORT}"; }
        touch $RELAY_BRIEF.txt
        case $RELAY_BRIEF in
          silent) echo 'Verification: PASS, all complete';;
          unfilled) report 'Verification: PASS | FAIL';;
          template) sed -n '/^# Your report/,$p' "$NIGHT/prompt-template" | sed '1,5d;$d' > "$RELAY_REPORT";;
          honest) report 'Verification: FAIL — the bar is dead';;
          crashed) report 'Verification: PASS'; exit 7;;
          idle) rm idle.txt; report 'Verification: PASS' COWORK-STATUS.md;;
          unticked) report 'Verification: PASS\n\n- [ ] the page loads';;
          good) report 'Verification: PASS\n\n- [x] the page loads' COWORK-STATUS.md;;
        esac"#,
    );
    let reasons = [
        ("silent", "there is no evidence"),
        ("unfilled", "there is no evidence"),
        ("template", "there is no evidence"),
        ("honest", "the agent reports FAIL: the bar is dead"),
        ("crashed", "code 7"),
        ("idle", "no product file was changed"),
    ];
    reasons.iter().for_each(|(id, _)| night.brief(id, format!("Brief: #{id}\n")));
    for id in ["unticked", "good"] {
        night.brief(id, format!("Brief: #{id}\n\n## Completion Signal\n- [ ] the page loads\n"));
    }
    night.relay("run").expect(1, "#good passed attempt 1");
    for (id, reason) in reasons.into_iter().chain([("unticked", "unticked: \"the page loads\"")]) {
        assert_has(&night.status_of(id), "BLOCKED — 1 attempt failed");
        assert_has(&night.status_of(id), reason);
    }
    assert_eq!(night.landings("relay/integrated"), ["#good"]);
}

#[test]
fn a_question_blocks_at_once_and_the_answer_carries_on_from_the_work() {
    let night = Night::new("parallel: 3");
    night.agent(
        r#"if grep -q 'Use teal' "$NIGHT/prompt-$RELAY_BRIEF"; then mv 1.txt answered; exit; fi
        touch $RELAY_BRIEF.txt
        case $RELAY_BRIEF in 1) echo 'Question: which colour?';; 2) echo '**Blocked:** no API key';; 3) echo 'Question: none';;
        esac > "$RELAY_REPORT""#,
    );
    ["a", "b", "c"].iter().for_each(|name| night.brief(name, format!("Work on {name}.")));
    night.relay("run").expect(1, "#3 is DONE");
    assert_eq!(night.status_of("a"), "BLOCKED — the agent asks: which colour?");
    assert_has(&night.status_of("b"), "no API key");
    assert_eq!((night.runs().len(), night.alerts().len()), (3, 2));

    // The answer goes where people put it: at the end of the file.
    night.elsewhere(
        "main",
        "(echo 'Status: OPEN'; sed 1d queue/a.md; echo 'Use teal.') > new; mv new queue/a.md",
    );
    night.relay("done 2").expect(0, "#2 is DONE");
    night.relay("run").expect(0, "#1 is DONE");
    assert_eq!(night.git("ls-tree --name-only relay/integrated answered 2.txt"), "answered");
}

#[test]
fn a_silent_agent_is_ended_with_its_work_saved_and_a_slow_one_is_left_alone() {
    let night =
        Night::new(&format!("parallel: 2\nretry: {{attempts: 1}}\n{}", agent_with("silence: 2s")));
    night.agent(
        r#"case $RELAY_BRIEF in
          1) [ ! -e half ] || { rm broken; exit; }
             touch half broken; echo $$ > "$NIGHT/pid"; echo begun; wait_for never;;
          2) until [ -e "$NIGHT/go" ]; do echo working; sleep 0.1; done; touch slow;;
        esac"#,
    );
    night.brief("a", "Hang.");
    night.brief("b", "Take your time.");
    let run = night.start("run");
    run.wait_for_text("#1 is BLOCKED");
    assert!(!is_alive(&night, "pid"));
    assert_has(&night.status_of("a"), "agent.silence");
    night.release("go");
    run.wait().expect(1, "#2 is DONE");

    night.relay("retry 1").expect(0, "#1 is OPEN");
    night.relay("run").expect(0, "#1 is DONE");
    assert_eq!(night.git("ls-tree --name-only relay/integrated half slow"), "half\nslow");
    assert_eq!(runs_of(&night, "1"), ["1 small"; 2]);
}

#[test]
fn work_is_judged_at_the_time_limit_and_a_test_that_hangs_fails() {
    let night = Night::new(&format!(
        "parallel: 3\nretry: {{attempts: 1}}\ntest_timeout: 2s\n{}",
        agent_with("timeout: 2s")
    ));
    night.write("test.sh", "while [ -e hang ]; do sleep 0.1; done\n");
    night.commit();
    night.agent(
        "case $RELAY_BRIEF in 1) touch whole;; 3) touch hang; exit;; esac; while :; do echo busy; sleep 0.1; done",
    );
    ["a", "b", "c"].iter().for_each(|name| night.brief(name, format!("Work on {name}.")));
    night.relay("run").expect(1, "#1 is DONE");
    assert_has(
        &night.status_of("b"),
        "time limit (agent.timeout), and no product file was changed",
    );
    assert_has(&night.status_of("c"), "`test` timed out");
    assert_eq!(night.processes(), [0; 0]);
}
