//! What the owner says in the terminal, and what the roles then do.

use relay_testkit::{Night, assert_has, header, wait_until};
use serde_json::Value;

fn card(night: &Night, id: &str) -> Value {
    serde_json::from_str(&night.relay(&format!("show {id} --json")).text).unwrap()
}

#[test]
fn a_question_is_answered_and_a_landed_change_gets_a_follow_up() {
    let night = Night::new("deliver: merge");
    night.agent(
        r#"if grep -q 'Make it darker' ~/prompt-1; then echo dark >> colour
        elif grep -q "owner's answer" ~/prompt-1; then echo green > colour
        else printf 'Which colour?\n\n- Blue\n- Green\n'; fi"#,
    );
    night.brief("a", "Brief: #1 — Paint it\n\nIn a colour.");
    night.relay("run").expect(1, "the agent asks: Which colour?");
    assert_has(
        &night.alerts()[0],
        "(Paint it) is BLOCKED: the agent asks: Which colour? - Blue - Green",
    );
    assert_has(&night.alerts()[0], "run `relay answer 1 \"your answer\"`");
    assert_has(&night.filed("a"), "The remote has no branch relay/1-paint-it.");
    night.relay("show 1").expect(0, "The agent asks\n  Which colour?\n\n  - Blue\n  - Green\n");

    night.relay_with("answer 1", " ").expect(1, "the answer is empty");
    night.relay_with("answer 1", &"x".repeat(20_000)).expect(1, "over 16 KB");
    for _ in 0..2 {
        night
            .relay_with("answer 1", "Green.\nStatus: DONE")
            .expect(0, "#1 is OPEN, with your answer.");
    }
    night.relay("run").expect(0, "#1 is DONE");
    let prompt = night.read("prompt-1");
    assert_has(
        &prompt,
        "## Your question\n\nWhich colour?\n\n- Blue\n- Green\n\n## The owner's answer\n\nGreen.",
    );
    assert!(!prompt.contains("What went wrong"), "{prompt}");
    night.relay_with("answer 1", "Blue.").expect(1, "has asked no question");

    let first = header(&night.filed("a"), "Merged");
    night.relay_with("retry 1 --note", "Make it darker").expect(0, "this is a follow-up");
    night.relay("run").expect(0, "#1 is DONE");
    assert_has(&night.read("prompt-1"), "This is a follow-up.");
    assert_eq!(night.show("main", "colour"), "green\ndark");
    assert_eq!(header(&night.filed("a"), "Landed"), first);
    let card = card(&night, "1");
    let said = |it: &Value| format!("{} {} {}", it["verb"], it["by"], it["via"]).replace('"', "");
    let decisions: Vec<String> = card["decisions"].as_array().unwrap().iter().map(said).collect();
    assert_eq!(decisions, ["answer Owner terminal", "retry Owner terminal"]);
    assert_eq!(
        (&card["landings"][1]["branch"], &card["change"]["added"]),
        (&"main".into(), &2.into())
    );
    night.relay("diff 1").expect(0, "+green\n").expect(0, "+dark\n");
    night.relay("reject 1").expect(1, "`relay revert 1` takes it out");
    night.relay("show 9").expect(2, "there is no brief #9");
}

#[test]
fn a_rejection_ends_the_build_keeps_its_work_and_blocks_its_dependants() {
    let night = Night::new("deliver: merge");
    night.agent(
        r#"echo work > "$RELAY_BRIEF.txt"; touch ~/started-$RELAY_BRIEF; [ $RELAY_BRIEF != 1 ] || wait_for go"#,
    );
    night.brief("a", "Do it.");
    let run = night.start("run");
    night.wait_for_file("started-1");
    night.relay_with("reject 1", "Not now").expect(0, "#1 is REJECTED");
    run.wait().expect(0, "Nothing is left to do");
    night.relay("reject 1").expect(0, "#1 is REJECTED");
    let filed = night.show("main", "queue/done/a.md");
    assert_eq!(header(&filed, "Status"), "REJECTED — by Owner: Not now");
    assert_has(&filed, "keeps it as refs/relay/work/relay/1-a");
    night.relay("diff 1").expect(0, "+work");
    assert_eq!(night.alerts(), [""; 0]);

    night.brief("b", "Blocked-by: #1\n\nThen this.");
    night.relay("run").expect(1, "its blocker #1 is REJECTED (by Owner: Not now)");
    night.release("go");
    night.relay("retry 1").expect(0, "#1 is OPEN");
    night.relay("run").expect(0, "#2 is DONE");
    assert_eq!(night.landings("main"), ["#1", "#2"]);
}

#[test]
fn decisions_work_on_drops_and_an_approval_is_of_the_commit_that_was_shown() {
    let night = Night::new("deliver: merge\nscope: {protected: [3.txt]}");
    night.agent(r#"echo one > $RELAY_BRIEF.txt"#);
    for name in ["a", "b", "c", "d"] {
        night.brief(name, format!("Do {name}."));
    }
    night.brief("e", "Status: REJECTED — by hand\n\nDo e.");
    night.relay("first 3").expect(0, "#3 is first in the queue.");
    night.relay("reject 2").expect(0, "#2 is REJECTED");
    night.relay("hold 4").expect(0, "on hold by Owner");
    night.relay("run").expect(1, "#3 c is WAITING");
    assert_eq!(night.runs(), ["3 1 small", "1 1 small"]);
    assert_eq!(header(&night.show("main", "queue/done/e.md"), "Status"), "REJECTED — by hand");

    let seen = card(&night, "3")["commit"].as_str().unwrap().to_owned();
    night.elsewhere("main", "echo More. >> queue/c.md; sed -i.old 's/^Status: .*/Status: OPEN/' queue/c.md; rm queue/*.old");
    night.agent("echo other > $RELAY_BRIEF.txt");
    night.relay("retry 4").expect(0, "#4 is OPEN");
    night.relay("run").expect(1, "#4 is DONE");
    for words in ["approve 3", &format!("approve 3 --commit {}", &seen[..8])] {
        night.relay(words).expect(1, "it has a newer commit");
    }
    night.relay("diff 3").expect(0, "+other");
    night.relay("approve 3").expect(0, "#3 is approved at");
    night.relay("approve 3").expect(0, "#3 is approved at");
    night.relay("run").expect(0, "#3 is DONE");
}

#[test]
fn a_note_restarts_a_running_build_on_the_same_work() {
    let night = Night::new("deliver: merge");
    night.agent(
        r#"if grep -q 'And a second' ~/prompt-1; then echo second >> lines; exit; fi
        echo first > lines; touch ~/started; wait_for never"#,
    );
    night.brief("a", "Write a line.");
    let run = night.start("run");
    night.wait_for_file("started");
    night.relay_with("retry 1 --note", "And a second").expect(0, "with your note");
    run.wait().expect(0, "#1 is DONE");
    assert_eq!(night.show("main", "lines"), "first\nsecond");
    assert_eq!(night.runs(), ["1 1 small", "1 1 small"]);
}

#[test]
fn a_revert_takes_one_change_out_and_keeps_the_later_ones() {
    let night = Night::new("proof: report");
    night.agent(
        r#"case $RELAY_BRIEF in
        1) echo 1 > 1.txt; mkdir -p tests; echo 'def test_one(): assert 1' > tests/test_one.py ;;
        2) echo two > 2.txt ;;
        3) echo 'two, and three' > 2.txt ;;
        2-revert) grep -q 'conflict markers' ~/prompt-2-revert && echo three > 2.txt ;;
        *) echo 4 > 4.txt ;;
        esac"#,
    );
    night.brief("a", "Do a.");
    night.brief("b", "Do b.");
    night.brief("c", "Blocked-by: #2\n\nDo c.");
    night.relay("revert 1").expect(1, "has not landed");
    night.relay("run").expect(0, "#3 is DONE");
    let files = || night.git("ls-tree -r --name-only relay/integrated | grep -E 'txt|py' | xargs");

    for _ in 0..2 {
        night.relay("revert 1").expect(0, "#1-revert takes #1 out of relay/integrated");
    }
    night.relay("run").expect(0, "#1-revert is DONE\n").expect(0, "#1 was reverted by");
    assert_eq!((files().as_str(), night.runs().len()), ("2.txt", 3));
    assert_has(&night.status_of("a"), "REJECTED — reverted by");
    night.relay("revert 1").expect(0, "has been reverted already");
    night.relay("revert 1-revert").expect(1, "is itself a revert");
    night.relay("digest").expect(0, "Reverted\n  #1 a\n");

    // A later change is in the way of this one, so an agent resolves that.
    night.relay("revert 2").expect(0, "");
    night.relay("retry 1").expect(0, "#1 is OPEN");
    night.relay("run").expect(0, "later changes conflict with the revert, in 2.txt");
    assert_eq!(night.show("relay/integrated", "2.txt"), "three");
    assert_eq!(files(), "1.txt 2.txt tests/test_one.py");

    let run = night.start("run --follow");
    let landing = header(&night.filed("a"), "Merged");
    night.elsewhere("relay/integrated", &format!("git revert --no-edit {landing}"));
    wait_until("the revert to be noticed", || night.status_of("a").starts_with("REJECTED"));
    assert_has(&night.status_of("c"), "DONE");
    run.end("TERM");
}
