//! Whole passes, each by a new watchdog as under a timer.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use relay_paperwork::Papers;
use relay_process::{Background, Lock, Spec};
use relay_project::Project;
use relay_role::{Options, Runner, Signals};
use relay_testkit::{Reply, Server, as_ordinary_user, wait_until};

use crate::Watchdog;

const PUSH: &str = "git add .; git -c user.name=T -c user.email=t@example.com commit -qm a; git push -q origin main";

fn sh(dir: &Path, script: &str) {
    let output = Command::new("sh").args(["-ec", script]).current_dir(dir).output().unwrap();
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
}

/// Runs `test` in a checkout that has a remote.
fn in_checkout(test: impl FnOnce(&Path)) {
    as_ordinary_user(&["git"], || {
        let dir = tempfile::tempdir().unwrap();
        sh(dir.path(), "git init -q --bare remote.git; git init -q -b main site");
        sh(
            &dir.path().join("site"),
            &format!("git remote add origin ../remote.git; touch index.html; {PUSH}"),
        );
        test(&dir.path().join("site"));
    });
}

fn configured(site: &Path, watchdog: &str, rest: &str) -> Project {
    let floor = if watchdog.contains("min_free") { "" } else { "min_free: 1KB, " };
    fs::write(
        site.join("relay.yaml"),
        format!("base: main\nwatchdog: {{{floor}{watchdog}}}\n{rest}"),
    )
    .unwrap();
    Project::open(site).unwrap()
}

/// The causes of the alerts that are open after one pass.
fn pass(project: &Project) -> Vec<String> {
    let runner = Runner::new(
        Box::new(Watchdog::default()),
        project,
        Options::default(),
        &Signals::default(),
    );
    runner.unwrap().once().unwrap();
    project.alerts.open().into_iter().map(|open| open.cause).collect()
}

#[test]
fn separate_passes_remember_a_drop_and_ping_only_while_all_is_well() {
    in_checkout(|site| {
        let server = Server::start(|_| Reply::new(200, "OK"));
        let project =
            configured(site, &format!("silent_after: 300ms, ping: '{}/check'", server.url()), "");
        sh(site, "mkdir queue; echo Fix the menu >queue/menu.md");
        assert!(pass(&project).is_empty());
        wait_until("the alarm", || pass(&project) == ["watchdog:stalled"]);
        let pings = server.requests().len();
        assert!(pings > 0 && pass(&project).len() == 1 && server.requests().len() == pings);
        sh(site, "rm queue/menu.md");
        assert!(pass(&project).is_empty() && server.requests().len() == pings + 1);
    });
}

#[test]
fn a_ping_that_keeps_failing_is_an_alert_without_its_address() {
    in_checkout(|site| {
        let server = Server::start(|_| Reply::new(200, "OK (not found)"));
        let project =
            configured(site, &format!("silent_after: 100ms, ping: '{}/private'", server.url()), "");
        wait_until("the alert", || pass(&project) == ["ping:failing"]);
        let text = &project.alerts.open()[0].text;
        assert!(
            text.contains("no such check") && !text.contains("private") && !text.contains("127.0"),
            "{text}"
        );
    });
}

#[test]
fn only_new_errors_of_other_roles_alert_and_once_for_each_kind() {
    in_checkout(|site| {
        let project = configured(site, "", "");
        project.home.log("watch", "ERROR", "from last week");
        assert!(pass(&project).is_empty());
        project.home.log("watchdog", "ERROR", "its own");
        project.home.log("watch", "INFO", "the agent said ERROR twice");
        assert!(pass(&project).is_empty());
        project.home.log("canary", "ERROR", "probe 1 took 31 ms");
        project.home.log("canary", "ERROR", "probe 2 took 7 ms");
        assert_eq!(pass(&project).len(), 1);
        fs::write(project.home.role_log("canary"), "").unwrap();
        project.home.log("canary", "ERROR", "another");
        project.home.log("watch", "ERROR", "probe 3 took 9 ms");
        assert_eq!(pass(&project).len(), 2);

        let pulse = project.home.start_heartbeat(
            "watch",
            Duration::from_secs(60),
            relay_home::RunMode::Once,
        );
        project.home.log("watch", "ERROR", "cannot push");
        pulse.stuck("failing: cannot push", None);
        pulse.leave();
        assert_eq!(pass(&project).len(), 2, "a failing pass has an alert of its own to come");
        pulse.working("idle", None);
        assert_eq!(pass(&project).len(), 3);
    });
}

#[test]
fn a_low_disk_halts_until_it_has_passed_and_alerts_even_with_no_commit() {
    in_checkout(|site| {
        let low = configured(site, "min_free: 900000000GB", "");
        let roomy = configured(site, "", "");
        assert_eq!(pass(&low), ["halt:low disk"]);
        assert_eq!(Papers::read(&low).unwrap().slot.halts.len(), 1);
        assert!(pass(&roomy).is_empty() && Papers::read(&roomy).unwrap().slot.halts.is_empty());
        sh(site, "mv ../remote.git ../away.git");
        assert_eq!(pass(&low), ["disk:low"]);
        assert!(pass(&roomy).is_empty());
    });
}

#[test]
fn production_must_fail_twice_and_is_left_to_a_canary_that_is_judging() {
    in_checkout(|site| {
        let failures = Arc::new(AtomicUsize::new(1));
        let left = Arc::clone(&failures);
        let server = Server::start(move |_| {
            let fails = left
                .fetch_update(Ordering::SeqCst, Ordering::SeqCst, |left| left.checked_sub(1))
                .is_ok();
            Reply::new(if fails { 500 } else { 200 }, "a page")
        });
        let project = configured(
            site,
            "",
            &format!("canary: {{interval: 10ms, probes: [{{url: '{}'}}]}}", server.url()),
        );
        assert!(pass(&project).is_empty());
        failures.store(2, Ordering::SeqCst);
        assert_eq!(pass(&project), ["production:down"]);
        assert!(pass(&project).is_empty());

        let slot = format!(
            "Brief: #1\nBranch: b\nVerification: PASS\nReview: PASS\nMerged: {}\n",
            "a".repeat(40)
        );
        fs::write(site.join("COWORK-STATUS.md"), slot).unwrap();
        sh(site, PUSH);
        project
            .home
            .start_heartbeat("canary", Duration::from_secs(60), relay_home::RunMode::Once)
            .leave();
        failures.store(2, Ordering::SeqCst);
        assert!(pass(&project).is_empty() && failures.load(Ordering::SeqCst) == 2);
    });
}

#[test]
fn a_pushed_switch_ends_what_dead_processes_left_and_spares_a_healthy_build() {
    in_checkout(|site| {
        let project = configured(site, "", "");
        let long = Duration::from_mins(2);
        let start = |scope| {
            Background::start(&Spec::shell("sleep 120", site, &project.marker(scope), long))
                .unwrap()
        };
        let scopes = ["build/1", "build/12", "review"];
        let _children = scopes.map(start);
        for build in ["1", "12"].map(|key| project.home.build(key)) {
            relay_home::write_file(&build.order(), b"{}").unwrap();
            build.pulse(long);
        }
        let _healthy = Lock::take(project.home.build("12").lock()).unwrap();
        let alive = || scopes.map(|scope| !project.marker(scope).alive().is_empty());
        pass(&project);
        assert_eq!(alive(), [true; 3]);
        sh(site, &format!("touch .halt; {PUSH}; rm .halt"));
        assert!(pass(&project).is_empty());
        assert_eq!(alive(), [false, true, false]);
    });
}
