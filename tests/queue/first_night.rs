use relay_testkit::Night;

#[test]
fn a_dropped_brief_lands_in_silence_and_the_owner_can_pull() {
    let night = Night::new("deliver: merge");
    night.brief("footer", "Fix the footer.");
    night.relay("run").expect(0, "#1 is DONE");
    assert_eq!(night.show("main", "1.txt"), "1");
    assert_eq!(night.landings("main"), ["#1"]);
    assert_eq!(night.runs(), ["1 1 small"]);
    assert!(night.read("prompt-1").contains("Fix the footer."));
    assert!(night.show("main", "queue/done/footer.md").starts_with("Status: DONE"));
    assert!(
        night
            .git("log --format=%s main")
            .lines()
            .filter(|line| line.ends_with("[skip ci]"))
            .count()
            <= 5
    );
    assert_eq!(night.alerts(), [""; 0]);
    assert_eq!(night.processes(), [0; 0]);
    assert_eq!(night.sh("git pull -q --ff-only && git status --porcelain && cat 1.txt"), "1");
}

#[test]
fn one_bad_brief_costs_one_brief_and_one_alert() {
    let night = Night::new("");
    night.agent(
        r#"echo "all complete"; if [ $RELAY_BRIEF = 1 ]; then touch broken; else touch fine; fi"#,
    );
    night.brief("a", "Break it.");
    night.brief("b", "Do well.");
    night.relay("run").expect(1, "#1 a is BLOCKED — 3 attempts failed: `test` exited with code 1");
    assert_eq!(night.landings("relay/integrated"), ["#2"]);
    assert!(night.read("prompt-1").contains("the product is broken"));
    let alerts = night.alerts();
    assert!(alerts.len() == 1 && alerts[0].starts_with("alert normal brief:1"), "{alerts:?}");
}
