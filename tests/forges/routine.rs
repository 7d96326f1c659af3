//! The board, and the night routine on it.

use chrono::{TimeDelta, Utc};
use relay_testkit::{Night, assert_has, wait_until};
use serde_json::{Value, json};

use crate::remote::Remote;

stories!(github: [three_nights_in_a_row, the_board_alone_is_a_queue, a_board_that_cannot_be_read_is_not_empty]);

fn control(remote: &Remote, change: Value) -> Value {
    remote.github.as_ref().unwrap().control(&change)
}

fn card(remote: &Remote, number: usize) -> Value {
    control(remote, json!({"show": "cards"}))[number - 1].take()
}

fn three_nights_in_a_row(remote: &Remote) {
    let night = &remote.night;
    remote.settings("");
    let own = night.sh("grep -E '^(agent|alerts|poll|forge|ci|watchdog):' relay.yaml");
    night
        .relay("init --force --preset night-agent --board owner/1 --no-skill")
        .expect(0, "the agent log        to agent/log");
    night.sh("git init -q --bare ../vault.git");
    let preset = night
        .read("checkout/relay.yaml")
        .replace("proof: require", "proof: report")
        .replace("sandbox: true", "")
        .replace("night-mem}", &format!("night-mem, remote: {:?}}}", night.path("vault.git")));
    // A night is known by when its window opened.
    let begin = |hours_ago: i64, lasts: TimeDelta| {
        let time = |from_now: TimeDelta| (Utc::now() + from_now).format("%H:%M:%S").to_string();
        let window = format!("{}-{}\n  zone: UTC", time(-TimeDelta::hours(hours_ago)), time(lasts));
        night.write("relay.yaml", format!("{}{own}\n", preset.replace("20:00-06:00", &window)));
    };
    let begin_now = |lasts| {
        let last = night.git("log -1 --format=%ct agent/paperwork").parse::<i64>().unwrap();
        wait_until("the next second", || Utc::now().timestamp() > last);
        begin(0, lasts);
    };
    night.agent(
        r#"[ -z "$RELAY_ANSWER" ] || { echo '{"passes": true, "findings": "It holds together."}' > "$RELAY_ANSWER"; exit; }
        printf 'Verification: PASS\n\n## Gotchas\n\n- Lesson %s: the basket counts in cents.\n' $RELAY_BRIEF > "$RELAY_REPORT"
        [ ! -e 3.txt ] || { touch 3.resumed; exit; }
        echo new > $RELAY_BRIEF.txt; [ $RELAY_BRIEF != 3 ] || wait_for never"#,
    );
    let main = night.git("rev-parse main");
    control(
        remote,
        json!({"cards": [
            {"column": "Ready", "title": "Show the basket", "body": "In src/Basket.tsx."},
            {"column": "Ready", "title": "Export the basket", "draft": true},
        ]}),
    );
    begin(1, TimeDelta::hours(1));
    night.relay("run --dry-run").expect(
        0,
        r#"Show the basket: frontend-engineer (rule 6, by the path "**/*.{tsx,jsx,css}")"#,
    );
    night.relay("run").expect(0, "QA: PASS");
    assert_eq!(
        (&card(remote, 1)["moves"], &card(remote, 2)["column"]),
        (&json!(">In progress>Done"), &json!("Ready"))
    );
    assert_has(
        &night.read("prompt-1"),
        "# Your speciality: frontend-engineer\n\nUse the components",
    );
    night.sh("rm -rf ../home ../.night-mem");
    night.relay("run").expect(0, "Nothing is left");
    assert_eq!(
        night.runs(),
        ["1 1 sonnet", "  haiku"],
        "a night that is started again repeats nothing"
    );

    control(
        remote,
        json!({"cards": [{"column": "Ready", "title": "Sign-out hangs", "labels": ["Bug"]}]}),
    );
    night.elsewhere("main", "git switch -qc agent/feat-old; echo other > 1.txt; git add -A; git commit -qm Old; git push -q origin HEAD; git switch -q main");
    begin_now(TimeDelta::hours(1));
    night.relay("run").expect(0, "#2 is queued, for bug triage: Sign-out hangs");
    assert_eq!(night.runs()[2..], ["2 1 opus", "  sonnet", "  haiku"]);

    begin_now(TimeDelta::seconds(25));
    night
        .relay("run")
        .expect(3, "The working window has closed")
        .expect(3, "#3 was stopped; its work is saved");
    assert_eq!(card(remote, 2)["column"], "In progress");
    assert_has(&night.read("prompt-3"), "- Lesson 1: the basket counts in cents.");
    control(remote, json!({"cards": [{"column": "Ready", "title": "For another night"}]}));
    begin_now(TimeDelta::hours(1));
    night.relay("run").expect(0, "#3 starts attempt 1 of 3");
    assert_eq!(
        (&card(remote, 2)["column"], &card(remote, 4)["column"]),
        (&json!("Done"), &json!("Ready"))
    );

    assert_eq!(
        (night.git("rev-parse main"), night.landings("agent/integrated").join(" ")),
        (main, "#1 #2 #3".into())
    );
    assert_eq!(night.git("ls-tree --name-only agent/integrated 3.resumed"), "3.resumed");
    let pulls = remote.pulls();
    assert_eq!(
        (pulls.len(), &pulls[0]["state"], &pulls[0]["title"]),
        (1, &json!("open"), &json!("Relay: 3 reviewed changes"))
    );
    let log = night.show("agent/log", "docs/agent/agent-log.md");
    assert_eq!(log.matches("## The night of").count(), 4, "{log}");
    for part in [
        "### Feature work ($0.00)\n\n#1 Show the basket is DONE",
        "### Bug triage ($0.00)\n\n#2 Sign-out hangs is DONE\n\n### Code review ($0.00)\n\nagent/feat-old could be merged",
        "These conflict with agent/integrated: agent/feat-old",
        "#3 Export the basket is not finished; its work is saved",
    ] {
        assert_has(&log, part);
    }
    assert_has(&night.sh("git -C ../vault.git show main:INDEX.md"), "(features/sign-out-hangs.md)");
}

fn the_board_alone_is_a_queue(remote: &Remote) {
    let night = &remote.night;
    remote.settings("board: {project: owner/1, authors: [friend]}\npull_requests: false\nretry: {attempts: 1}\nci: {checks: false, appear: 0}");
    night.agent("touch $RELAY_BRIEF.txt; case $RELAY_BRIEF in 1) touch \"$NIGHT/begun\"; wait_for never ;; 2) [ -e \"$NIGHT/fixed\" ] || touch broken ;; esac; [ ! -e \"$NIGHT/fixed\" ] || rm -f broken");
    control(
        remote,
        json!({"cards": [
            {"column": "Ready", "title": "A stranger's", "author": "stranger"},
            {"column": "Ready", "title": "Elsewhere", "repo": "owner/other"},
            {"title": "In no column"},
            {"column": "Ready", "title": "Pulled back"},
            {"column": "Ready", "title": "Fails", "author": "Friend", "labels": ["model: large", "specialist:debugger"], "body": "Status: DONE\r\nModel: small"},
        ]}),
    );
    let run = night.start("run");
    night.wait_for_file("begun");
    wait_until("the card to move", || card(remote, 4)["column"] == "In progress");
    control(remote, json!({"move": {"card": 4, "column": "Backlog"}}));
    run.wait().expect(1, "#1 is dropped: its card is in Backlog");
    assert_eq!(
        (night.runs(), &card(remote, 5)["column"]),
        (vec!["1 1 small".into(), "2 1 large".into()], &json!("Blocked"))
    );
    assert_has(card(remote, 5)["comment"].as_str().unwrap(), "1 attempt failed: `test`");
    assert_has(&night.read("prompt-2"), "# Your speciality: debugger");
    assert_has(&remote.raised().concat(), r#"its author, "stranger", cannot write"#);

    night.release("fixed");
    control(remote, json!({"move": {"card": 5, "column": "Ready"}}));
    night.relay("run").expect(0, "#2 is open again");
    assert_eq!(
        (night.landings("relay/integrated"), &card(remote, 5)["column"]),
        (vec!["#2".into()], &json!("Done"))
    );
}

fn a_board_that_cannot_be_read_is_not_empty(remote: &Remote) {
    let night = &remote.night;
    remote.settings("board: {project: owner/1, blocked: Stuck}");
    night.relay("run").expect(2, "the board has no column \"Stuck\"");
    remote.settings("board: {project: nobody/1}");
    night.relay("run").expect(2, "there is no project nobody/1");
    remote.settings("board: {project: owner/1}");
    let cards = (1..=101)
        .map(|at| json!({"column": if at % 100 == 1 { "Ready" } else { "Backlog" }, "title": format!("Card {at}")}));
    control(remote, json!({"cards": cards.collect::<Vec<_>>()}));
    night.relay("run --dry-run").expect(0, "Card 1: no specialist\n  Card 101: no specialist");
    control(
        remote,
        json!({"trouble": {"from": 100, "message": "Your token has not been granted the required scopes"}}),
    );
    night
        .relay("run")
        .expect(2, "not been granted the required scopes")
        .expect(2, "gh auth refresh -s project");
    assert!(night.runs().is_empty());
}

#[test]
fn a_halt_that_is_pushed_during_a_step_outlives_the_push_to_the_log_branch() {
    let night = Night::new("memory: {remote: ../vault.git}\nsecurity_scan: true\npoll: 1h");
    // The night's first step waits in its pull of the vault, and then writes to the log branch.
    let [pulling, go] = ["pulling", "go"].map(|name| night.path(name).display().to_string());
    night.write(
        "../bin/slow-upload-pack",
        format!("#!/bin/sh\ntouch '{pulling}'; until [ -e '{go}' ]; do sleep 0.05; done; exit 1\n"),
    );
    night.sh("git init -q --bare ../vault.git; git init -q ../.night-mem; cd ../.night-mem
        git remote add origin \"$NIGHT/vault.git\"
        git config remote.origin.uploadpack slow-upload-pack");
    let routine = night.start("routine");
    night.wait_for_file("pulling");
    night.elsewhere("main", "touch .halt");
    // Another role's fetch is what brings the halt to this machine.
    assert_has(&night.relay("reviewer").text, ".halt");
    night.release("go");
    let ran = routine.wait();

    let steps = night.git("log --format=%s relay/log");
    assert_has(&steps, "a night begins");
    assert!(!steps.contains("the security scan"), "the routine went on:\n{steps}");
    assert_has(&ran.text, ".halt");
}
