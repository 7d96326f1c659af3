//! `deliver: pr` and `deliver: integrate`.

use relay_testkit::{Night, header};

use crate::{assert_has, only_alert};

const INTEGRATED: &str = "relay/integrated";

#[test]
fn a_pull_request_waits_until_a_person_merges_it_in_any_way() {
    let night = Night::new("deliver: pr\nscope: {protected: [2.txt]}");
    night.brief("a", "One.");
    night.brief("b", "Two.");
    night.brief("c", "Blocked-by: #1\n\nThree.");
    night.relay("run").expect(1, "ready for you to merge relay/1-a");
    assert_has(&night.status_of("a"), "WAITING");
    assert_has(&night.status_of("b"), "flagged: ");
    assert_eq!((night.show("main", "1.txt"), night.runs().len()), (String::new(), 2));
    night.relay("approve 1").expect(1, "#1 is not held");

    night.elsewhere("main", "git merge -q --no-ff --no-edit origin/relay/1-a");
    night.relay("run").expect(0, "#1 is DONE");
    assert_has(&night.status_of("b"), "WAITING");
    assert_eq!(night.show("relay/3-c", "1.txt"), "1");

    night
        .elsewhere("main", "git merge -q --squash origin/relay/2-b; git push -q origin :relay/2-b");
    night.relay("run").expect(0, "#2 is DONE");
    assert_has(&night.status_of("b"), "merged into main by a person");
    assert_has(&night.status_of("c"), "WAITING");
    assert_eq!((night.landings("main"), night.alerts()), (vec![], vec![]));
}

#[test]
fn the_integration_branch_follows_the_base_through_both_kinds_of_roll_up() {
    let night = Night::new("");
    night.agent(r#"echo "version $RELAY_BRIEF" > page.txt"#);
    night.brief("a", "One.");
    night.relay("run").expect(0, "landed on relay/integrated");
    assert_eq!(
        (night.show(INTEGRATED, "page.txt"), night.show("main", "page.txt")),
        ("version 1".into(), String::new())
    );
    assert_has(&night.slot("Canary"), "SKIPPED — it landed on the integration branch");

    night.elsewhere("main", "echo mine > owner.txt");
    night.brief("b", "Two.");
    night.relay("run").expect(0, "brought relay/integrated up to date with main");
    assert_eq!(night.show(INTEGRATED, "owner.txt"), "mine");

    // The squash leaves out the second change, which is on the same line as the first.
    night.elsewhere("main", "git merge -q --squash origin/relay/integrated~1");
    night.brief("c", "Three.");
    night.relay("run").expect(0, "#3 is DONE");
    assert_eq!(
        (night.show(INTEGRATED, "page.txt"), night.show("main", "page.txt")),
        ("version 3".into(), "version 1".into())
    );

    night.elsewhere(
        "main",
        "git merge -q --no-edit origin/relay/integrated; echo 'by hand' > page.txt",
    );
    night.relay("reviewer").expect(0, "up to date");
    assert_eq!(night.show(INTEGRATED, "page.txt"), "by hand");
    assert_eq!(night.landings(INTEGRATED), ["#1", "#2", "#3"]);
    assert_eq!(
        ["a", "b", "c"].map(|name| night.status_of(name)),
        ["DONE"; 3],
        "a roll-up brings no old paperwork"
    );
    assert_eq!((night.runs().len(), night.alerts()), (3, vec![]));
}

#[test]
fn a_conflict_with_the_base_is_a_halt_that_ends_with_the_conflict() {
    let night = Night::new("");
    night.brief("a", "One.");
    night.relay("run").expect(0, "#1 is DONE");
    night.elsewhere("main", "echo mine > 1.txt");
    night.brief("b", "Two.");
    night.relay("run").expect(3, "main and relay/integrated conflict in 1.txt");
    assert_has(&only_alert(&night), "conflict in 1.txt");
    assert_eq!((night.runs().len(), night.show(INTEGRATED, "1.txt")), (1, "1".into()));

    night.elsewhere(INTEGRATED, "git merge -q origin/main || echo both > 1.txt");
    night.relay("run").expect(0, "#2 is DONE");
    assert_eq!(header(&night.show("main", "COWORK-STATUS.md"), "Halt"), "");
    assert_eq!(
        (night.show(INTEGRATED, "1.txt"), night.landings(INTEGRATED).len()),
        ("both".into(), 2)
    );
}

#[test]
fn the_days_cap_on_deploys_is_a_halt_until_it_is_raised() {
    let night = Night::new("deliver: merge\nbudget: {deploys_per_day: 1}");
    night.brief("a", "One.");
    night.brief("b", "Two.");
    night.relay("run").expect(3, "the cap of 1 a day is reached");
    assert_eq!(night.landings("main"), ["#1"]);
    night.settings("deliver: merge\nbudget: {deploys_per_day: 2}");
    night.relay("run").expect(0, "#2 is DONE");
    assert_eq!(night.runs().len(), 2);
}
