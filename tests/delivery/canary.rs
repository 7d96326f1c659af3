//! What becomes of a merge in production.

use std::time::Duration;

use relay_testkit::wait_until;

use crate::{Deployed, assert_has, only_alert};

const BREAK: &str = "echo Oops > index.html";

/// Asserts an UNKNOWN for this reason: a halt, one alert, no revert, and a brief that is DONE but
/// unverified.
#[track_caller]
fn assert_unknown(site: &Deployed, merge: &str, reason: &str) {
    site.night.relay("run").expect(3, reason);
    let status = site.night.status_of("front");
    let alert = only_alert(&site.night);
    assert_has(&status, "DONE — unverified: ");
    assert_has(&status, reason);
    assert_has(&alert, "alert urgent");
    assert_has(&alert, &format!("git revert --no-edit {merge}"));
    assert_eq!(site.reverts(), [""; 0]);
}

#[test]
fn a_bad_merge_is_reverted_once_and_lands_whole_when_it_is_retried() {
    let site = Deployed::new("");
    let night = &site.night;
    let merge = site.land(&format!("{BREAK}; echo first > feature.txt"));
    night.elsewhere("main", "printf 'Blocked-by: #1\\n\\nLater.\\n' > queue/later.md");
    night.relay("run").expect(3, "Production has recovered");
    assert_eq!(site.reverts(), [&*merge]);
    assert_eq!(
        (night.show("main", "index.html"), night.show("main", "feature.txt")),
        ("Welcome".into(), String::new())
    );
    assert_has(&night.filed("later"), "Later.");
    assert_has(&night.status_of("front"), "BLOCKED — reverted");
    let alert = only_alert(night);
    ["alert urgent", "broke production", "Welcome", "relay retry 1"]
        .iter()
        .for_each(|words| assert_has(&alert, words));

    let tip = night.git("rev-parse main");
    night.relay("canary").expect(0, "");
    night.relay("run").expect(3, "relay resume");
    assert_eq!((night.git("rev-parse main"), only_alert(night)), (tip, alert));

    night.agent("echo \"Welcome to $RELAY_BRIEF\" > index.html");
    night.relay("retry 1").expect(0, "Relay is halted");
    night.relay("resume").expect(0, "");
    night.relay("run").expect(0, "#2 is DONE");
    assert_has(&night.read("prompt-1"), "broke production");
    assert_eq!(
        night.show("main", "feature.txt"),
        "first",
        "the part that the second attempt did not touch"
    );
    assert_eq!(
        (night.landings("main"), site.reverts()),
        (["#1", "#1", "#2"].map(String::from).into(), vec![merge])
    );
    assert_eq!(night.sh("git pull -q --ff-only && cat index.html"), "Welcome to 2");
}

#[test]
fn a_slow_deploy_is_not_judged_by_the_build_before_it_and_a_killed_canary_reverts_once() {
    let site = Deployed::new("");
    let Deployed { night, production } = &site;
    production.set_delay(Duration::MAX);
    let merge = site.land(BREAK);
    let canary = night.start("canary");
    production.wait_for_probes(8);
    assert_eq!(night.slot("Canary"), "");

    // The bad build goes live, and its revert is held back in turn.
    canary.signal("STOP");
    production.set_delay(Duration::ZERO);
    production.set_delay(Duration::MAX);
    night.write(".halt", "");
    canary.signal("CONT");
    wait_until("the revert", || !site.reverts().is_empty());
    production.wait_for_probes(3);
    canary.end("KILL");
    assert_eq!(night.slot("Canary"), "");

    site.settings("deploy_timeout: 200ms", "");
    night.relay("canary").expect(0, "Production has NOT recovered");
    assert_has(&night.slot("Canary"), "REVERTED");
    assert_has(&only_alert(night), "NOT recovered");
    assert_eq!(site.reverts(), [merge]);
}

#[test]
fn a_site_that_goes_down_with_its_revision_is_reverted_but_not_under_a_stop() {
    let site = Deployed::new("down_for: 200ms");
    let Deployed { night, production } = &site;
    let merge = site.land("touch feature.txt");
    production.set_down(true);
    night.write(".stop", "");
    night.relay("canary").expect(0, ".stop");
    assert_eq!(site.reverts(), [""; 0]);

    night.relay("resume").expect(0, "");
    let canary = night.start("canary");
    wait_until("the revert", || !site.reverts().is_empty());
    production.set_down(false);
    canary.wait().expect(0, "with no readable revision").expect(0, "Production has recovered");
    assert_eq!(site.reverts(), [merge]);
}

#[test]
fn a_deploy_that_never_arrives_is_unknown() {
    let site = Deployed::new("deploy_timeout: 300ms");
    site.production.set_delay(Duration::MAX);
    let merge = site.land(BREAK);
    assert_unknown(&site, &merge, "production still ran a build without the merge");
}

#[test]
fn a_failure_under_someone_elses_later_commit_is_unknown() {
    let site = Deployed::new("");
    let merge = site.land("touch feature.txt");
    site.night.elsewhere("main", BREAK);
    assert_unknown(&site, &merge, "the live build also holds someone else's later commits");
}

#[test]
fn a_revert_that_conflicts_is_unknown() {
    let site = Deployed::new("");
    let merge = site.land(BREAK);
    site.production.set_delay(Duration::MAX);
    site.night.elsewhere("main", "echo 'Oops, by hand' > index.html");
    assert_unknown(&site, &merge, "cannot be reverted without a conflict in index.html");
    assert_eq!(site.night.show("main", "index.html"), "Oops, by hand");
}

#[test]
fn with_no_revision_it_still_reverts_and_says_what_it_could_not_prove() {
    let site = Deployed::new("revision:\nsettle: 100ms\ndeploy_timeout: 1m");
    let night = &site.night;
    night.agent(&format!("touch $RELAY_BRIEF.txt; [ $RELAY_BRIEF = 1 ] || {BREAK}"));
    night.brief("a", "Do well.");
    night.brief("b", "Break it.");
    night.relay("run").expect(3, "Production has recovered");
    assert_eq!((night.status_of("a"), site.reverts().len()), ("DONE".into(), 1));
    assert_has(&night.status_of("b"), "BLOCKED — reverted");
    for name in ["a", "b"] {
        assert_has(&night.filed(name), "could not prove which build it saw");
    }
}
