//! What becomes of a night when someone force-pushes, and when a second checkout starts one too.

use relay_testkit::{Night, assert_has, header, wait_until};

use crate::{product_files, raised};

const WAITING_AGENT: &str =
    r#"touch "$NIGHT/working"; wait_for go; echo "$RELAY_BRIEF" > "$RELAY_BRIEF.txt""#;

fn with_dump(settings: &str) -> Night {
    let night = Night::new(&format!("paperwork: relay/paperwork\n{settings}"));
    night.write("dump.sql", "customers");
    night.commit();
    night
}

fn remove_dump(night: &Night) {
    night.sh(
        "git push -q --force origin $(git log -1 --format=%H --diff-filter=A -- dump.sql)^:main",
    );
}

#[test]
fn a_commit_that_is_removed_during_a_build_is_neither_pushed_again_nor_landed() {
    let night = with_dump("deliver: pr\npoll: 1h");
    night.agent(WAITING_AGENT);
    night.brief("a", "Work.");
    let run = night.start("run");
    night.wait_for_file("working");
    remove_dump(&night);
    night.release("go");
    run.wait().expect(0, "ready for you to merge");
    assert_eq!(product_files(&night, "relay/1-a"), ["1.txt", "relay.yaml", "test.sh"]);
    assert_eq!(night.git("log --all --oneline -- dump.sql"), "");
    assert_eq!((night.runs().len(), raised(&night)), (1, vec![]));
}

#[test]
fn a_branch_that_was_pushed_before_the_removal_lands_only_its_own_work() {
    for (deliver, target) in [("merge", "main"), ("integrate", "relay/integrated")] {
        let night = with_dump(&format!("deliver: {deliver}"));
        night.sh("git push -q origin main:relay/integrated");
        night.brief("a", "Work.");
        let watch = night.start("watch --follow");
        wait_until("the slot", || {
            header(&night.show("relay/paperwork", "COWORK-STATUS.md"), "Verification") == "PASS"
        });
        watch.end("TERM");
        remove_dump(&night);
        night.relay("run").expect(0, "#1 is DONE");
        assert_eq!(product_files(&night, target), ["1.txt", "relay.yaml", "test.sh"], "{deliver}");
    }
}

#[test]
fn a_new_root_during_a_build_or_a_review_costs_no_brief() {
    let night = Night::new("deliver: merge");
    let new_root = |file: &str| {
        night.sh(&format!(
            "rm -rf ../phone; git clone -q ../remote.git ../phone; cd ../phone; git checkout -q --orphan new\n\
             touch {file}; git add -A; git commit -qm 'Start again'; git push -q --force origin new:main"
        ))
    };
    night.agent(WAITING_AGENT);
    night.brief("a", "Work.");
    let watch = night.start("watch --follow");
    night.wait_for_file("working");
    new_root("first");
    night.release("go");
    wait_until("the slot", || night.slot("Verification") == "PASS");
    watch.end("TERM");
    new_root("second");
    night.brief("b", "More work.");
    night.relay("run").expect(0, "#2 is DONE");
    assert_eq!(
        product_files(&night, "main"),
        ["1.txt", "2.txt", "first", "relay.yaml", "second", "test.sh"]
    );
    assert_eq!((night.runs().len(), raised(&night)), (2, vec![]));
}

/// A night with one landing and three briefs that wait, after which a stale clone has force-pushed
/// over all of it.
fn wiped_night() -> Night {
    let night = Night::new("deliver: merge");
    night.sh("git clone -q ../remote.git ../stale");
    night.brief("a", "# Land first\n\nWork.");
    night.relay("run").expect(0, "#1 is DONE");
    night.elsewhere("main", "touch by-a-colleague");
    night.brief("b", "# Brief b\nStatus: WAITING — for the design\n\nMore work.");
    for name in ["c", "d"] {
        night.brief(name, format!("# Brief {name}\nBlocked-by: #2\n\nThe work of {name}."));
    }
    night.relay("run").expect(1, "#4 is queued");
    assert_eq!(night.git("ls-tree --name-only main queue/").lines().count(), 4);
    night.sh("rm -f ../alerts; cd ../stale; touch stale-work; git add -A; git commit -qm Stale; git push -q --force");
    night
}

#[test]
fn a_force_push_from_a_stale_clone_halts_and_one_command_brings_it_all_back() {
    let night = wiped_night();
    let run = night.relay("run");
    for lost in [
        "brief #2 (Brief b)",
        "brief #4 (Brief d)",
        "the landing of \"Land first (brief 1)\"",
        "relay recover",
    ] {
        run.expect(3, lost);
    }
    assert_has(&night.slot("Halt"), "force push");
    night.brief("e", "Dropped during the halt.");
    night.relay("run").expect(3, "force push");
    let [alert] = &raised(&night)[..] else { panic!("not one alert: {:#?}", raised(&night)) };
    assert_has(alert, "alert urgent");

    night.relay("recover").expect(0, "Brought back").expect(0, "1 other commit(s) went too");
    night.relay("recover").expect(0, "nothing to bring back");
    assert_eq!(product_files(&night, "main"), ["1.txt", "relay.yaml", "stale-work", "test.sh"]);
    assert_eq!(
        header(&night.filed("a"), "Merged"),
        night.git("log -1 --format=%H --grep=^Relay-Change main")
    );
    night.relay("retry 2").expect(0, "OPEN");
    night.relay("run").expect(0, "#5 is DONE");
    assert_eq!((night.landings("main").len(), night.runs().len()), (5, 5));
}

#[test]
fn the_owner_may_go_on_without_what_a_force_push_took() {
    let night = wiped_night();
    night.relay("resume").expect(0, "force push");
    night.sh("git fetch -q; git reset -q --hard origin/main");
    night.relay("run").expect(0, "");
    assert_eq!((night.slot("Halt"), night.landings("main")), (String::new(), vec![]));
}

#[test]
fn a_second_checkout_that_spells_the_address_another_way_is_not_a_second_runner() {
    let night = Night::new("");
    night.agent(WAITING_AGENT);
    night.brief("a", "Work.");
    let run = night.start("run");
    night.wait_for_file("working");
    night.sh("git clone -q \"file://$NIGHT/remote\" ../second");
    night.relay("-C ../second run").expect(2, "is running on this paperwork");
    night.release("go");
    run.wait().expect(0, "#1 is DONE");
    night.relay("-C ../second run").expect(0, "");
    assert_eq!(night.runs().len(), 1);
}
