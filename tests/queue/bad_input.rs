use relay_testkit::Night;

use crate::assert_has;

#[test]
fn briefs_that_cannot_be_read_are_reported_and_kept_while_the_others_run() {
    let night = Night::new("");
    let huge = "word ".repeat(220_000);
    let bad: [(&str, &[u8], &str); 9] = [
        ("checks", b"Work.\n\n```checks\n- name: x\n  stepz: []\n```\n", ":5: "),
        ("status", b"Brief: #40\nStatus: dnoe\n", ":2: unknown status \"dnoe\""),
        ("twin", b"Brief: #10 - Another\n", ":1: duplicate number: #10 is also queue/done/good.md"),
        ("unknown", b"Brief: #11\nBlocked-by: #99\n", ":2: unknown blocker #99"),
        ("circle-a", b"Brief: #12\nBlocked-by: #13\n", ":2: circular blockers: #12 → #13 → #12"),
        ("circle-b", b"Brief: #13\nBlocked-by: #12\n", ":2: circular blockers: #13 → #12 → #13"),
        ("latin", b"Work.\nCaf\xe9\n", ":2: the file is not UTF-8"),
        ("huge", huge.as_bytes(), ": the brief is over 1 MB"),
        ("empty", b"", ": the brief is empty"),
    ];
    night.elsewhere("main", "mkdir queue; echo 'Staus: DRAFT' > queue/pushed.md");
    night.brief("good", "Brief: #10 — Good\n");
    night.brief("prose", "Work with no number.");
    bad.iter().for_each(|(name, bytes, _)| night.brief(name, bytes));
    let ran = night.relay("run");
    for (name, bytes, cause) in bad {
        ran.expect(1, &format!("queue/{name}.md{cause}"));
        assert_eq!(
            std::fs::read(night.checkout().join(format!("queue/{name}.md"))).unwrap(),
            bytes
        );
    }
    ran.expect(1, "queue/pushed.md:1: ");
    assert_eq!(night.filed("pushed"), "Staus: DRAFT");
    assert_has(&night.show("main", "COWORK-STATUS.md"), "Unreadable: queue/status.md:2");
    assert_eq!(night.landings("relay/integrated"), ["#10", "#14"]);

    let alerts = night.alerts().len();
    // The pushed file has an alert too, and the two files of the circle share one.
    assert_eq!(alerts, bad.len());
    night.brief("status", "Brief: #40\nStatus: open\n");
    night.relay("run").expect(1, "#40 is DONE");
    let later = night.alerts().split_off(alerts);
    assert!(later.len() == 1 && later[0].starts_with("recovery"), "{later:?}");
}

#[test]
fn bad_settings_and_bad_usage_exit_2_and_claim_nothing() {
    let night = Night::new("");
    night.brief("a", "Work.");
    night.write("relay.yaml", "test: sh test.sh\nbudget: {usd_per_dya: 5}\n");
    for command in ["run", "run --dry-run", "watch", "status", "add x"] {
        night.relay(command).expect(2, "relay.yaml:2: ").expect(2, "did you mean \"usd_per_day\"");
    }
    night.settings("agent: {provider: command, command: missing-agent}");
    night.relay("run").expect(2, "missing-agent");
    night.settings("");
    night.relay("run --fast").expect(2, "--fast");
    night.relay("retry 9").expect(2, "there is no brief #9");
    night.relay("add -").expect(2, "the brief is empty");
    night.relay("-C .. status").expect(2, "not in a git checkout");
    assert_eq!(night.git("rev-list --count --all"), "1");
    night.relay("run --dry-run").expect(0, "#1 starts attempt 1");
}

#[test]
fn settings_that_break_during_the_night_leave_the_last_good_ones_in_force() {
    let night = Night::new("");
    let run = night.start("run --follow");
    relay_testkit::wait_until("the first pass", || night.relay("status").text.contains("idle"));
    night.write("relay.yaml", "paralel: 2\n");
    night.brief("a", "Work.");
    relay_testkit::wait_until("an end", || {
        ["DONE", "BLOCKED"].iter().any(|end| night.status_of("a").starts_with(end))
    });
    assert_eq!(night.status_of("a"), "DONE");
    run.end("TERM").expect(143, "Stopped");
    assert_has(&night.alerts().join("\n"), "unknown key \"paralel\"");
}

#[test]
fn a_specialist_that_cannot_be_read_costs_only_its_brief() {
    let night = Night::new("");
    night.write(".claude/agents/barista.md", b"Make caf\xe9.");
    night.brief("a", "Specialist: barista\n\nWork.");
    night.brief("b", "More work.");
    night.relay("run").expect(1, "#2 is DONE");
    assert_has(
        &night.status_of("a"),
        "BLOCKED — its specialist cannot be read: .claude/agents/barista.md is not UTF-8",
    );
    assert_eq!((night.runs().len(), night.alerts().len()), (1, 1));
}
