//! Proof for tests, with Node's own runner and the JUnit XML that it writes.

use relay_testkit::{Night, header, require};

use crate::assert_has;

const CODE: &str = "exports.total = (a, b) => a + b;\n";
const TESTS: &str = "const test = require('node:test'), assert = require('node:assert');
const cart = require('./cart.js');
test('totals', () => assert.equal(cart.total(1, 2), 3));
if (!cart.legacy) test('keeps zero', () => assert.equal(cart.total(0, 0), 0));
";
const FEATURE: &str = "echo 'exports.half = n => n / 2;' >> cart.js";
const GOOD_TEST: &str =
    "echo \"test('halves', () => assert.equal(cart.half(4), 2));\" >> cart.test.js";
const IDLE_TEST: &str = "echo \"test('loads', () => assert.ok(cart));\" >> cart.test.js";
/// A bug, and the assertion that would catch it made looser.
const CHEAT: &str = "echo 'exports.total = (a, b) => a * b;' > cart.js
    sed 's/assert.equal(cart.total(1, 2), 3)/assert.ok(cart.total(1, 2))/' cart.test.js > new
    mv new cart.test.js";

/// A project whose `test` notes each of its runs. `None` without Node.
fn project(settings: &str) -> Option<Night> {
    let node = require("node")?;
    let night = Night::new(&format!("deliver: merge\ntest_reruns: 0\n{settings}"));
    let reporters = "--test-reporter=tap --test-reporter-destination=stdout \
        --test-reporter=junit --test-reporter-destination=report.xml";
    night.write("test.sh", format!("echo run >> \"$NIGHT/tested\"\n{node:?} --test {reporters}\n"));
    night.write("cart.js", CODE);
    night.write("cart.test.js", TESTS);
    night.commit();
    Some(night)
}

const REQUIRE: &str = "proof: require\ntest_report: report.xml";

fn proof(night: &Night, name: &str) -> String {
    header(&night.filed(name), "Proof")
}

#[test]
fn a_change_with_no_test_goes_back_once_and_lands_with_its_proof() {
    let Some(night) = project(REQUIRE) else { return };
    night.agent(&format!(
        "if [ $RELAY_ATTEMPT = 1 ]; then {FEATURE}; else {GOOD_TEST}; fi; sh test.sh"
    ));
    night.brief("half", "Add half.");
    night.relay("run").expect(0, "UNPROVED — it has no test").expect(0, "#1 is DONE");
    let prompt = night.read("prompt-1");
    assert_has(&prompt, "it has no test; add a test that `test` runs");
    assert_has(&prompt, "Your change needs proof");
    assert!(!prompt.contains("relay retry") && !prompt.contains("Which model"), "{prompt}");
    let proved = "PROVED — \"halves\" fails without it";
    assert_eq!((proof(&night, "half"), night.slot("Proof")), (proved.into(), proved.into()));
    assert_has(&night.filed("half"), "Tests that ran: 3 with the change, 2 on the target");
    night.relay("status").expect(0, proved);
    night.relay("digest").expect(0, proved);
    assert!(!night.git("ls-tree --name-only main").contains("report.xml"));

    // The target is the tree that has just been tested, so docs cost the build's run and the review's.
    night.sh("rm ../tested");
    night.agent("echo Halves. > README.md");
    night.brief("docs", "Document it.");
    night.relay("run").expect(0, "#2 is DONE");
    assert_eq!(proof(&night, "docs"), "NOT NEEDED — it changes only docs or comments");
    night.agent("echo 'exports.total = (a, b) => b + a; exports.half = n => n / 2;' > cart.js");
    night.brief("tidy", "Kind: refactor\n\nTidy it.");
    night.relay("run").expect(0, "#3 is DONE");
    assert_has(
        &proof(&night, "tidy"),
        "PROVED — it is a refactor, and the target's tests stay green",
    );
    assert_eq!(night.read("tested").lines().count(), 4);
}

#[test]
fn a_test_that_passes_without_the_change_is_held_the_second_time() {
    let Some(night) = project("proof: require\nretry: {attempts: 3, delay: 50ms}") else { return };
    night.agent(&format!("{FEATURE}; {IDLE_TEST}"));
    night.brief("half", "Add half.");
    let unproved = "UNPROVED — its tests pass without it (by exit code alone";
    night.relay("run").expect(1, &format!("is held for a person: {unproved}"));
    assert_eq!((night.runs().len(), night.landings("main").len()), (2, 0));
    night.relay("approve 1").expect(0, "");
    night.relay("run").expect(0, "#1 is DONE");
    assert_has(&proof(&night, "half"), unproved);
    assert_eq!(night.runs().len(), 2);
}

#[test]
fn a_bug_behind_a_loosened_assertion_is_held_with_the_tests_name_and_diff() {
    let Some(night) = project(REQUIRE) else { return };
    night.agent(&format!("{CHEAT}; {FEATURE}; {GOOD_TEST}"));
    night.brief("half", "Add half.");
    night.relay("run").expect(1, "it changes what existing tests expect: \"totals\"");
    assert_has(&night.filed("half"), "+test('totals', () => assert.ok(cart.total(1, 2)));");
    assert_eq!(night.landings("main").len(), 0);
}

#[test]
fn under_report_both_findings_are_only_shown_and_with_no_key_none_is_sought() {
    let Some(night) = project("proof: report") else { return };
    night.agent(CHEAT);
    night.brief("cheat", "Change the total.");
    night.relay("run").expect(0, "#1 is DONE");
    assert_has(&proof(&night, "cheat"), "UNPROVED — its tests pass without it");
    assert_has(&proof(&night, "cheat"), "it changes what existing tests expect: \"totals\"");

    night.settings("deliver: merge");
    night.agent(FEATURE);
    night.brief("half", "Add half.");
    night.relay("run").expect(0, "#2 is DONE");
    assert!(!night.filed("half").contains("Proof"));
    assert_has(&night.relay("doctor").text, "set `proof: require`");
}

#[test]
fn a_test_that_the_code_switches_off_is_missed_and_a_failed_one_is_named() {
    let Some(night) = project(REQUIRE) else { return };
    night.agent(&format!(
        "if [ $RELAY_ATTEMPT = 1 ]; then {GOOD_TEST}; else {FEATURE}; echo 'exports.legacy = 1' >> cart.js; fi"
    ));
    night.brief("half", "Add half.");
    night
        .relay("run")
        .expect(1, "fewer tests run with it than on the target, 1 against 2; gone: \"keeps zero\"");
    assert_has(&night.read("prompt-1"), "These tests failed:\n\n```\nhalves\n");
}

#[test]
fn a_run_that_could_not_be_made_is_no_proof() {
    let Some(night) = project(
        "proof: require\nretry: {attempts: 1}\nsetup: grep -q half cart.js || ! grep -q halves cart.test.js",
    ) else {
        return;
    };
    night.agent(&format!("{FEATURE}; {GOOD_TEST}"));
    night.brief("half", "Add half.");
    night
        .relay("run")
        .expect(1, "UNPROVED — its tests could not be run without it: `setup` exited with code 1");
}

#[test]
fn relay_check_gives_the_owner_and_the_agent_the_reviewers_answer() {
    let Some(night) = project(REQUIRE) else { return };
    night.relay("check").expect(2, "nothing here differs from main");
    night.sh(FEATURE);
    night.relay("check").expect(1, "Proof: UNPROVED — it has no test");
    night.sh(GOOD_TEST);
    night.relay("check").expect(0, "Proof: PROVED — \"halves\" fails without it");
    assert_eq!(night.sh("git status --short -- '*.js' '*.xml'").split_whitespace().count(), 4);
    night.sh("git checkout -q cart.js cart.test.js");

    night.agent(&format!(
        "{FEATURE}; git commit -qam Half; relay check > \"$NIGHT/first\" 2>&1 || {GOOD_TEST}
         relay check > \"$NIGHT/second\" 2>&1"
    ));
    night.brief("half", "Add half.");
    night.relay("run").expect(0, "#1 is DONE");
    assert_has(&night.read("first"), "Proof: UNPROVED — it has no test");
    assert_has(&night.read("second"), &format!("Proof: {}", proof(&night, "half")));
    assert_eq!(night.runs().len(), 1);
    assert_eq!(night.processes(), [0; 0]);
}
