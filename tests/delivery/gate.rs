//! A verdict belongs to one commit of one branch.

use relay_testkit::{Night, header};

use crate::{assert_has, fill_slot};

#[test]
fn the_gate_passes_only_the_branch_and_commit_of_the_verdict() {
    let night = Night::new("deliver: merge");
    night.relay("pr-gate").expect(1, "REFUSE — COWORK-STATUS.md has no line `Verification: PASS`");
    night.brief("footer", "Fix the footer.");
    let branch = fill_slot(&night);
    let before = night.git("for-each-ref");
    night.relay("pr-gate").expect(0, &format!("PASS — {branch} at "));
    night.spawn(night.command("relay-pr-gate").arg(&branch)).wait().expect(0, "PASS");
    assert_eq!(night.git("for-each-ref"), before, "the gate changes nothing");

    night.git(&format!("branch other {branch}"));
    night.relay("pr-gate other").expect(1, &format!("is for {branch}, not for other"));
    night.relay("pr-gate 64").expect(1, "not for 64");

    night.sh("mv ../remote.git ../away.git");
    night.relay("pr-gate").expect(2, "error: ");
    night.sh("mv ../away.git ../remote.git");

    night.elsewhere(&branch, "echo unreviewed > late.txt");
    night.relay("pr-gate").expect(1, "a new commit needs a new verdict");
    night.relay("reviewer").expect(0, "a new commit needs a new verdict");
    assert_eq!(night.landings("main"), [""; 0]);

    night.relay("run").expect(0, "#1 is DONE");
    assert_eq!(night.runs(), ["1 1 small", "1 1 small"], "the new verdict costs no attempt");
    assert_eq!(
        (night.landings("main"), night.show("main", "late.txt")),
        (vec!["#1".into()], "unreviewed".into())
    );
}

#[test]
fn a_verdict_copied_from_another_branch_or_naming_no_commit_merges_nothing() {
    let night = Night::new("deliver: merge");
    night.brief("footer", "Fix the footer.");
    let branch = fill_slot(&night);
    let slot = night.show("main", "COWORK-STATUS.md") + "\n";
    let rewrite = |text: String| {
        night.write("../slot", text);
        night.elsewhere("main", "cp ../slot COWORK-STATUS.md");
    };
    night.git(&format!("branch other {branch}"));
    night.elsewhere("other", "echo unreviewed > other.txt");
    rewrite(slot.replace(&format!("Branch: {branch}"), "Branch: other"));
    night.relay("reviewer").expect(0, "but other is at");

    rewrite(slot.replace(&format!("Commit: {}\n", header(&slot, "Commit")), ""));
    night.relay("pr-gate").expect(0, "warning: the verdict names no commit");
    night.relay("reviewer");
    assert_has(&night.slot("Review"), "FAIL — the verdict names no commit");
    assert_eq!(night.landings("main"), [""; 0]);

    rewrite(slot);
    night.relay("reviewer").expect(0, "landed on main");
    assert_eq!(
        (night.landings("main"), night.show("main", "other.txt")),
        (vec!["#1".into()], String::new())
    );
}
