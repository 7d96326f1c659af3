//! Every merge has a healthy "before".

use std::time::Duration;

use crate::{Deployed, assert_has, only_alert};

#[test]
fn nothing_merges_until_production_passes_its_probes() {
    let Deployed { night, production } = Deployed::new("down_for: 200ms");
    production.set_down(true);
    night.brief("a", "Do it.");
    night.relay("run").expect(1, "#1 waits, since production fails its probes without it");
    assert_has(&only_alert(&night), "relay approve ");
    assert_eq!(night.landings("main"), [""; 0]);

    production.set_down(false);
    night.relay("run").expect(0, "is healthy in production");
    assert_eq!((night.runs().len(), night.landings("main").len()), (1, 1));
    assert!(
        night.alerts().last().is_some_and(|last| !last.starts_with("alert ")),
        "the alert has ended"
    );
}

#[test]
fn an_approved_mend_goes_first_and_is_never_reverted() {
    let site = Deployed::new("down_for: 200ms");
    let Deployed { night, production } = &site;
    night.elsewhere("main", "echo Oops > index.html");
    night.agent(
        r#"case $RELAY_BRIEF in 1) touch plain ;; 2) echo Still > index.html ;; 3) echo Welcome > index.html ;; esac"#,
    );
    night.brief("a", "Something else.");
    night.brief("b", "Fix it, in vain.");
    night.relay("run").expect(1, "#1 waits");
    night.relay("approve 2").expect(0, "approved");
    night.relay("run").expect(3, "it was let through to fix production, so it is not reverted");
    assert_has(&night.status_of("b"), "DONE — unverified");
    assert_eq!((night.landings("main"), site.reverts()), (vec!["#2".into()], vec![]));

    night.relay("resume").expect(0, "");
    night.brief("c", "Fix it.");
    night.relay("run").expect(1, "#1 waits");
    night.relay("approve 3").expect(0, "approved");
    production.set_delay(Duration::MAX);
    let run = night.start("run");
    run.wait_for_text("landed on main");
    production.wait_for_probes(6);
    production.set_delay(Duration::ZERO);
    run.wait().expect(0, "#1 is DONE");
    assert_eq!(
        (night.landings("main"), site.reverts()),
        (["#2", "#3", "#1"].map(String::from).into(), vec![])
    );
}
