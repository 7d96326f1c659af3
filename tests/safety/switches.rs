//! The kill switch, however it is thrown.

use relay_testkit::{Night, assert_has, header, wait_until};

/// Does half, starts a child that ignores signals in a session of its own, and waits. Given the
/// half, it finishes.
const STUBBORN: &str = r#"if [ -e half ]; then mv half whole; exit; fi
touch half
python3 -c 'import os, signal, time
os.setsid(); signal.signal(signal.SIGTERM, signal.SIG_IGN)
open(os.environ["NIGHT"] + "/child", "w").write("%d\n" % os.getpid()); time.sleep(600)' &
wait_for never"#;

fn building(words: &str) -> (Night, relay_testkit::Running, u32) {
    let night = Night::new("retry: {attempts: 1}");
    night.agent(STUBBORN);
    night.brief("a", "Work.");
    let relay = night.start(words);
    wait_until("the child", || night.read("child").ends_with('\n'));
    let child = night.read("child").trim().parse().unwrap();
    assert!(relay_process::is_alive(child));
    (night, relay, child)
}

#[track_caller]
fn carries_on(night: &Night) {
    night.relay("run").expect(0, "#1 is DONE");
    assert_eq!(night.git("ls-tree --name-only relay/integrated whole"), "whole");
    assert_eq!(
        (night.runs(), header(&night.filed("a"), "Attempts")),
        (vec!["1 1 small".into(); 2], "0".into())
    );
    assert_eq!((night.alerts().len(), night.processes().len()), (0, 0));
}

#[test]
fn a_halt_ends_every_descendant_with_the_watcher_dead_and_lasts_until_it_is_lifted() {
    let (night, watch, _) = building("watch --follow");
    watch.end("KILL");
    night.write(".halt", "");
    wait_until("every process to end", || night.processes().is_empty());
    night.relay("watchdog").expect(0, "");
    night.relay("run").expect(3, ".halt is set");
    night.relay("resume").expect(0, ".halt");
    carries_on(&night);
}

#[test]
fn a_halt_from_a_phone_acts_on_the_next_poll() {
    let (night, run, child) = building("run");
    night.elsewhere("main", "touch .halt");
    run.wait().expect(3, ".halt is set");
    assert!(!relay_process::is_alive(child));
    night.relay("resume").expect(0, ".halt on main");
    carries_on(&night);
}

#[test]
fn ctrl_c_acts_like_a_halt_for_that_run() {
    let (night, run, _) = building("run");
    run.end("INT").expect(130, "The work so far is saved");
    assert_eq!(night.processes(), [0; 0]);
    carries_on(&night);
}

#[test]
fn under_a_stop_nothing_at_all_is_pushed() {
    let (night, run, child) = building("run");
    let before = night.git("for-each-ref");
    night.relay("halt --stop").expect(0, "nothing is pushed");
    assert!(!relay_process::is_alive(child));
    run.wait().expect(3, ".stop is set");
    assert_has(&night.relay("done 1").text, "nothing is pushed while .stop is set");
    assert_eq!(night.git("for-each-ref"), before);
    night.relay("resume").expect(0, ".stop");
    carries_on(&night);
}
