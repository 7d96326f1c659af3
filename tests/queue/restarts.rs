use relay_testkit::{Night, header, wait_until};

use crate::{assert_has, is_alive};

/// Does half, says where it is, and waits. With the first half there already, it finishes.
const IN_HALVES: &str = r#"if [ -e half ]; then mv half whole; exit; fi
touch half; echo $$ > "$NIGHT/p"; mv "$NIGHT/p" "$NIGHT/agent"; wait_for go; mv half whole"#;

fn building(settings: &str) -> Night {
    let night = Night::new(settings);
    night.agent(IN_HALVES);
    night.brief("a", "Work.");
    night
}

#[test]
fn a_build_outlives_a_killed_relay_and_is_adopted_by_the_next() {
    let night = building("");
    let first = night.start("run");
    night.wait_for_file("agent");
    night.relay("status").expect(0, "building #1");
    first.end("KILL");
    night.relay("status").expect(0, "died");

    // A lock that names a living process which does not hold it is stale, and that process is not
    // Relay's to end.
    let bystander = night.spawn(night.command("sleep").arg("600"));
    night.sh(&format!(
        "for lock in ../home/*/locks/*; do echo {} > \"$lock\"; done",
        bystander.pid()
    ));
    let second = night.start("run --take-over");
    wait_until("the adoption", || !night.relay("status").text.contains("died"));
    assert!(is_alive(&night, "agent"));
    night.release("go");
    second.wait().expect(0, "#1 is DONE");
    assert_eq!(night.runs(), ["1 1 small"]);
    assert_eq!(night.processes(), [bystander.pid()]);
    assert!(!night.relay("status").text.contains("died"));
}

#[test]
fn a_killed_build_starts_again_from_its_work_with_no_attempt_spent() {
    let night = building("retry: {attempts: 1}");
    let run = night.start("run");
    night.wait_for_file("agent");
    let build =
        relay_process::Lock::holder(night.sh("ls \"$NIGHT\"/home/*/builds/1/lock")).unwrap();
    relay_process::kill(build);
    run.wait().expect(0, "no attempt spent: its build died with no result");
    assert!(!is_alive(&night, "agent"));
    assert_eq!(night.runs(), ["1 1 small"; 2]);
    assert_eq!(night.git("ls-tree --name-only relay/integrated whole"), "whole");
}

#[test]
fn a_second_relay_is_refused_unless_it_takes_over() {
    let night = building("");
    let first = night.start("run --follow");
    night.wait_for_file("agent");
    let refusal = format!("another watch is running on this paperwork, as process {}", first.pid());
    night.relay("run").expect(2, &refusal).expect(2, "--take-over");
    night.relay("watch").expect(2, &refusal);
    night
        .spawn(night.command("relay").arg("run").env("RELAY_HOME", night.path("other")))
        .wait()
        .expect(2, &refusal);
    assert!(is_alive(&night, "agent"));

    night.relay("run --take-over").expect(0, "#1 is DONE");
    first.wait().expect(143, "Stopped");
    assert!(!is_alive(&night, "agent"));
    assert_eq!(night.runs(), ["1 1 small"; 2]);

    night.elsewhere(
        "main",
        "sed 's/^Runner: .*/Runner: the-laptop/' COWORK-STATUS.md > new; mv new COWORK-STATUS.md",
    );
    night.relay("run").expect(2, "the-laptop is the runner");
    night.relay("run --take-over").expect(0, "Nothing is left to do");
    assert_eq!(night.slot("Runner"), relay_process::hostname());
}

#[test]
fn a_lost_home_loses_no_brief_or_attempt_and_leaves_no_second_agent() {
    let night = Night::new("");
    night.agent(
        r#"if [ $RELAY_ATTEMPT = 1 ]; then exit 1; fi
        if [ ! -e "$NIGHT/agent" ]; then echo $$ > "$NIGHT/p"; mv "$NIGHT/p" "$NIGHT/agent"; wait_for never; fi
        ps -o stat= -p $(cat "$NIGHT/agent") | grep -v Z > others; touch whole"#,
    );
    night.brief("a", "Work.");
    let first = night.start("run");
    night.wait_for_file("agent");
    first.end("KILL");
    std::fs::rename(night.path("home"), night.path("lost")).unwrap();
    night.relay("run").expect(0, "#1 is DONE");
    assert_eq!(night.runs(), ["1 1 small", "1 2 large", "1 2 large"]);
    assert_eq!(night.show("relay/integrated", "others"), "");
    assert_eq!(header(&night.filed("a"), "Attempts"), "1");
    assert_has(&night.read("prompt-1"), "Attempt 1 failed");
}

#[test]
fn a_running_build_whose_order_cannot_be_read_keeps_its_folder() {
    let night = building("parallel: 2");
    night.agent(&format!("if [ $RELAY_BRIEF = 2 ]; then touch other; exit; fi\n{IN_HALVES}"));
    let run = night.start("run");
    night.wait_for_file("agent");
    let order = night.sh("ls \"$NIGHT\"/home/*/builds/1/order.json");
    let intact = std::fs::read(&order).unwrap();
    std::fs::write(&order, "{").unwrap();

    // Another brief's whole life takes several passes of watch.
    night.brief("b", "Other work.");
    run.wait_for_text("#2 is DONE");
    assert_eq!(std::fs::read_to_string(&order).unwrap(), "{");

    std::fs::write(&order, intact).unwrap();
    night.release("go");
    run.wait().expect(0, "#1 is DONE");
    assert_eq!(night.runs(), ["1 1 small", "2 1 small"]);
}
