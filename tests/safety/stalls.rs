//! A remote that hangs, a clock that steps, a disk that fills, a home that goes and a host name
//! that changes.

use std::process::Command;
use std::time::{Duration, Instant};

use relay_testkit::{Night, Reply, Server, assert_has, require, wait_until};

const WATCHDOG: &str = "watchdog: {silent_after: 3s, every: 300ms, min_free: 1KB}";
/// `silent_after` and one look, with room for a busy machine.
const IN_TIME: Duration = Duration::from_secs(12);

/// A night whose remote is behind an ssh. That hangs on a git service while a file `hang-<service>`
/// exists, and sends 40 kB a second while `slow` does.
fn night_over_ssh() -> Night {
    let night = Night::new(WATCHDOG);
    let ssh = r#"#!/bin/sh
for command; do :; done
service=${command%% *}
while [ -e "$NIGHT/hang-$service" ]; do touch "$NIGHT/hanging"; sleep 0.05; done
[ -e "$NIGHT/slow" ] || exec git "${service#git-}" "$NIGHT/remote.git"
git "${service#git-}" "$NIGHT/remote.git" | perl -e 'while (sysread STDIN, $_, 4000) { syswrite STDOUT, $_; select undef, undef, undef, 0.1 }'
"#;
    night.write("../bin/ssh-to-remote", ssh);
    night.sh("git config core.sshCommand ssh-to-remote; git config ssh.variant simple; git remote set-url origin \"remote.invalid:$NIGHT\"");
    night
}

/// The event and the cause of each message so far.
fn causes(night: &Night) -> Vec<String> {
    night
        .alerts()
        .iter()
        .map(|line| line.split(": ").next().unwrap().replace(" urgent", ""))
        .collect()
}

/// Waits until the watchdog has ended this many more looks.
fn wait_for_looks(night: &Night, count: usize) {
    let last_look = || {
        night.sh(r#"sed -n 's/.*"until":"\([^"]*\)".*/\1/p' ../home/*/heartbeats/watchdog.json 2>/dev/null || true"#)
    };
    for _ in 0..count {
        let before = last_look();
        wait_until("a look", || ![before.as_str(), ""].contains(&last_look().as_str()));
    }
}

fn one_alert_and_its_recovery(night: &Night, service: &str) {
    night.release(&format!("hang-{service}"));
    night.brief("a", "Work.");
    let run = night.start("run --follow");
    night.wait_for_file("hanging");
    let began = Instant::now();
    wait_until("the alert", || !night.alerts().is_empty());
    assert!(began.elapsed() < IN_TIME, "{:?}", began.elapsed());
    assert_has(&night.alerts()[0], "The remote has not answered for");
    wait_for_looks(night, 1);
    night.sh("rm ../hang-*");
    run.wait_for_text("#1 is DONE");
    wait_until("the recovery", || night.alerts().len() > 1);
    assert_eq!(causes(night), ["alert watchdog:remote", "recovery watchdog:remote"]);
}

#[test]
fn a_remote_that_hangs_from_the_very_start_is_one_alert() {
    one_alert_and_its_recovery(&night_over_ssh(), "git-upload-pack");
}

#[test]
fn a_push_that_hangs_while_fetches_work_is_one_alert() {
    one_alert_and_its_recovery(&night_over_ssh(), "git-receive-pack");
}

#[test]
fn a_forge_that_hangs_is_one_alert_and_no_freeze() {
    let night = Night::new("");
    let released = night.path("released");
    let forge = Server::start(move |_| {
        wait_until("the end of the test", || released.exists());
        Reply::new(500, "")
    });
    night.settings(&format!(
        "{WATCHDOG}\nforge: {{kind: gitea, api: '{}/api/v1', repo: owner/site}}",
        forge.url()
    ));
    night.env_file("GITEA_TOKEN=dummy-token\n");
    night.brief("a", "Work.");
    let run = night.start("run --follow");
    wait_until("a call", || !forge.requests().is_empty());
    let began = Instant::now();
    wait_until("the alert", || !night.alerts().is_empty());
    assert!(began.elapsed() < IN_TIME, "{:?}", began.elapsed());
    assert_has(&night.alerts()[0], "has had no answer from Gitea");
    night.release("released");
    run.wait_for_text("warning: Gitea");
    wait_for_looks(&night, 6);
    assert_eq!(causes(&night), ["alert watchdog:no answer"]);
}

#[test]
fn a_slow_first_fetch_and_a_long_test_are_no_alert() {
    let night = night_over_ssh();
    night.write(
        "test.sh",
        r#"touch "$NIGHT/testing"; until [ -e "$NIGHT/tested" ]; do sleep 0.05; done"#,
    );
    night.sh("head -c 240000 /dev/urandom > large");
    night.commit();
    night.release("slow");
    night.brief("a", "Work.");
    let began = Instant::now();
    let run = night.start("run");
    wait_until("the first fetch", || {
        !night.sh("ls ../home/*/clone/fetched 2>/dev/null || true").is_empty()
    });
    assert!(began.elapsed() > Duration::from_secs(5));
    night.sh("rm ../slow");
    night.wait_for_file("testing");
    wait_for_looks(&night, 11);
    night.release("tested");
    run.wait().expect(0, "#1 is DONE");
    assert_eq!(night.alerts(), [""; 0]);
}

#[test]
#[cfg(target_os = "linux")]
fn looks_snapshots_and_retries_go_on_after_the_clock_is_put_back() {
    let Some(faketime) = require("faketime") else { return };
    let night = Night::new(&format!("{WATCHDOG}\nbackup: {{every: 1s}}\nretry: {{delay: 2s}}"));
    night.agent("[ $RELAY_ATTEMPT = 2 ] && touch done");
    night.brief("a", "Work.");
    night.write("../clock", "+0");
    let library = night.sh(&format!("'{}' -m -f +0 printenv LD_PRELOAD", faketime.display()));
    let mut command = night.command("relay");
    command
        .args(["run", "--follow"])
        .env("LD_PRELOAD", library)
        .env("FAKETIME_TIMESTAMP_FILE", night.path("clock"));
    command.envs([
        ("FAKETIME_NO_CACHE", "1"),
        ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
        ("NO_FAKE_STAT", "1"),
    ]);
    let run = night.spawn(&mut command);
    run.wait_for_text("waits to be tried again");
    night.write("../clock", "-8h");
    wait_for_looks(&night, 3);
    run.wait_for_text("#1 is DONE");
    let snapshots = || run.text().matches("took snapshot").count();
    let before = snapshots();
    night.write("notes", "New work.");
    wait_until("a snapshot", || snapshots() > before);
    let hour_of = |line: Option<&str>| line.unwrap()[..2].to_owned();
    assert_ne!(
        hour_of(run.text().lines().next()),
        hour_of(run.text().lines().last()),
        "the clock did step"
    );
    assert_eq!(night.alerts(), [""; 0]);
}

#[test]
fn a_deleted_home_makes_no_role_pass_for_dead() {
    let night = Night::new(
        "watchdog: {silent_after: 1s, every: 300ms, min_free: 1KB}\nbackup: {dir: ../backups}",
    );
    let run = night.start("run --follow");
    run.wait_for_text("took snapshot");
    wait_for_looks(&night, 1);
    // The roles write while it is being deleted, so some of it may be there again at once.
    night.sh("rm -rf ../home || true");
    wait_for_looks(&night, 6);
    assert_eq!(night.alerts(), [""; 0]);
    assert!(!night.relay("status").text.contains("died"));
    run.end("KILL");
    wait_until("the alert", || !night.alerts().is_empty());
    assert_has(&night.alerts()[0], "backup: dead");
}

/// A script that runs as root of a user namespace of its own, with this further kind of namespace.
/// `None` where the system allows none.
fn in_namespace(night: &Night, kind: &str, script: &str) -> Option<Command> {
    let unshare = |script: &str| {
        let mut command = night.command("unshare");
        command.args(["--map-root-user", kind, "sh", "-ec", script]);
        command
    };
    if !unshare("true").output().is_ok_and(|output| output.status.success()) {
        eprintln!("SKIPPED: this system has no user namespaces");
        return None;
    }
    Some(unshare(script))
}

#[test]
fn a_full_disk_is_one_alert_and_no_freeze() {
    let night = Night::new("watchdog: {silent_after: 2s, every: 300ms, min_free: 1MB}");
    let script =
        r#"mkdir ../home; mount -t tmpfs -o size=8m none ../home; exec relay run --follow"#;
    let Some(mut command) = in_namespace(&night, "--mount", script) else { return };
    let run = night.spawn(&mut command);
    run.wait_for_text("took snapshot");
    // The small disk is mounted for that process alone.
    let disk = format!("/proc/{}/root$NIGHT/home", run.pid());
    night.sh(&format!(
        r#"until [ -s "{disk}"/*/watchdog.json ]; do sleep 0.05; done; cat /dev/zero > "{disk}/filler" || true"#
    ));
    wait_until("the alert", || !night.alerts().is_empty());
    let beat = || {
        night.sh(&format!(
            r#"cat /dev/zero >> "{disk}/filler" || true; cat "{disk}"/*/heartbeats/backup.json"#
        ))
    };
    // Twice `silent_after`, in beats.
    for _ in 0..16 {
        let before = beat();
        wait_until("a beat on the full disk", || beat() != before);
    }
    assert!(
        night.alerts().len() == 1 && night.alerts()[0].contains("low disk"),
        "{:?}",
        night.alerts()
    );
    night.sh(&format!(r#"rm "{disk}/filler""#));
    night.brief("a", "Work.");
    run.wait_for_text("#1 is DONE");
    assert!(night.alerts().iter().all(|line| line.contains("low disk")), "{:?}", night.alerts());
}

#[test]
fn the_runner_is_the_same_under_another_host_name_and_with_no_home() {
    let night = Night::new("");
    let run_as = |name: &str| {
        let mut command =
            in_namespace(&night, "--uts", &format!("hostname {name}; exec relay run"))?;
        Some(night.spawn(&mut command).wait())
    };
    night.brief("a", "Work.");
    let Some(first) = run_as("laptop.home") else { return };
    first.expect(0, "#1 is DONE");
    night.sh("rm -rf ../home");
    night.brief("b", "Work.");
    run_as("dhcp-17.office").unwrap().expect(0, "#2 is DONE");
    assert_eq!(night.slot("Runner"), "laptop.home");

    night.elsewhere(
        "main",
        "sed 's/^Runner: .*/Runner: dhcp-17.office/' COWORK-STATUS.md > new; mv new COWORK-STATUS.md",
    );
    run_as("laptop.cafe").unwrap().expect(0, "Nothing is left to do");
    night.sh("rm -r ../.config/relay/machines");
    run_as("desktop").unwrap().expect(2, "dhcp-17.office is the runner");
}
