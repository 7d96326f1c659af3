//! What a person must decide, and how they decide it.

use relay_testkit::{Night, header};

use crate::{assert_has, fill_slot, only_alert};

#[test]
fn weakened_tests_and_paths_out_of_bounds_are_held() {
    let night = Night::new(
        "deliver: merge\nscope: {allow: ['src/**', 'tests/**', '*.*'], protected: [netlify.toml]}",
    );
    night.write("tests/cart.test.js", "it('adds', () => {});\n");
    night.write("tests/pay.test.js", "it('pays', () => {});\n");
    night.commit();
    night.agent(
        r#"mkdir -p src ops
        case $RELAY_BRIEF in
        1) rm tests/cart.test.js; echo "it.skip('pays', () => {});" > tests/pay.test.js; echo true > test.sh ;;
        2) touch netlify.toml ops/deploy; echo 'on_hold: flag' >> relay.yaml ;;
        3) touch src/new.js; mv tests/cart.test.js tests/basket.test.js; echo "it('is new', () => {});" > tests/new.test.js ;;
        esac"#,
    );
    for name in ["1-weakens", "2-strays", "3-sound"] {
        night.brief(name, format!("Do {name}."));
    }
    night.relay("run").expect(1, "#3 is DONE");
    assert_eq!(night.landings("main"), ["#3"]);
    for (name, reasons) in [
        ("1-weakens", ["tests/cart.test.js is deleted", "it.skip", "test.sh"]),
        ("2-strays", ["netlify.toml", "relay.yaml", "scope.allow"]),
    ] {
        let status = night.status_of(name);
        assert_has(&status, "WAITING — held: ");
        reasons.into_iter().for_each(|reason| assert_has(&status, reason));
    }
    assert_eq!(night.runs().len(), 3, "a hold is not a failed attempt");
}

#[test]
fn a_hold_is_a_flag_on_the_integration_branch_unless_the_owner_says_wait() {
    let scope = "scope: {protected: ['*.txt']}";
    let night = Night::new(scope);
    night.brief("a", "Do it.");
    fill_slot(&night);
    night.relay("pr-gate").expect(1, "HOLD — ").expect(1, "1.txt");
    night.relay("run").expect(0, "flagged: ");
    assert_has(&night.status_of("a"), "DONE — flagged: ");
    assert_has(&header(&night.git("log -1 --format=%B relay/integrated"), "Relay-Flag"), "1.txt");

    night.settings(&format!("{scope}\non_hold: wait"));
    night.brief("b", "Do it again.");
    night.relay("run").expect(1, "`relay approve 2` lets it through");
    assert_eq!(night.landings("relay/integrated"), ["#1"]);
    assert_has(&only_alert(&night), "2.txt");
}

#[test]
fn an_approval_is_of_the_present_commit_alone() {
    let night = Night::new("deliver: merge\nscope: {protected: ['*.txt']}");
    night.relay("approve 1").expect(2, "there is no brief #1");
    night.brief("a", "Do it.");
    night.relay("run").expect(1, "WAITING — held: ");
    let branch = header(&night.filed("a"), "Branch");
    night.relay("approve 1").expect(0, "#1 is approved");

    night.elsewhere(&branch, "echo unseen > late.txt");
    night.relay("run").expect(1, "WAITING — held: ");
    assert_has(&night.status_of("a"), "late.txt");
    assert_eq!(night.landings("main"), [""; 0]);

    let builds = night.runs().len();
    let approved = night.git(&format!("rev-parse {branch}"));
    night.relay("approve 1").expect(0, &approved[..7]);
    night.relay("run").expect(0, "#1 is DONE");
    assert_has(&night.git("log --format=%B main"), &format!("Relay-Change: #1 {approved}"));
    assert_has(&night.filed("a"), "approved in spite of: late.txt");
    assert_eq!(night.runs().len(), builds);
    night.relay("approve 1").expect(0, "#1 is accepted as it landed");
}

#[test]
fn an_approval_does_not_lift_a_red_test() {
    let night = Night::new("deliver: merge\nscope: {protected: ['*.txt']}");
    night.brief("a", "Do it.");
    fill_slot(&night);
    night.relay("approve 1").expect(0, "approved");
    night.relay("pr-gate").expect(0, "approved in spite of");
    night.elsewhere("main", "echo 'test ! -e 1.txt' > test.sh");
    night.relay("reviewer").expect(0, "`test` exited with code 1 on the candidate");
    assert_eq!(night.landings("main"), [""; 0]);
}

#[test]
fn what_relay_cannot_check_is_held() {
    let night = Night::new("deliver: merge\ntest:");
    night.agent(
        r#"touch "$RELAY_BRIEF.txt"; printf 'Verification: PASS\n\n```\n$ ls\nall is well\n```\n' > "$RELAY_REPORT""#,
    );
    night.brief("a", "Do it.");
    night.relay("run").expect(1, "held: Relay could check it in no way");

    night.settings("deliver: merge");
    night.brief("b", "Do it.\n\n```checks\n- {name: greets, steps: [text: Hello]}\n```\n");
    night.brief("c", "Do it, with `test` to show it.");
    night
        .relay("run")
        .expect(1, "held: the brief has browser checks, but `review.serve` is not set");
    assert_eq!(night.landings("main"), ["#3"]);
}
