//! The role on a real checkout whose remote does not exist.

use std::path::Path;
use std::process::Command;

use night_relay_backup::{Backup, list, restore, verify};
use relay_project::Project;
use relay_role::{NextWake, Options, Runner, Signals};

fn sh(dir: &Path, script: &str) -> String {
    let output = Command::new("sh").args(["-ec", script]).current_dir(dir).output().unwrap();
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim_end().into()
}

fn project(dir: &Path, settings: &str) -> Project {
    sh(dir, "git init -q -b main site; git -C site remote add origin ../missing.git");
    std::fs::write(dir.join("site/relay.yaml"), format!("base: main\nbackup: {settings}\n"))
        .unwrap();
    sh(
        &dir.join("site"),
        "git add .; git -c user.name=Test -c user.email=test@example.com commit -qm first",
    );
    Project::open(&dir.join("site")).unwrap()
}

fn pass(project: &Project) {
    let rest = Runner::new(Box::new(Backup), project, Options::default(), &Signals::default())
        .unwrap()
        .once()
        .unwrap();
    assert!(matches!(rest, NextWake::Until(time, _) if time > chrono::Utc::now()), "{rest:?}");
}

#[test]
fn work_lost_to_a_reset_comes_back() {
    relay_testkit::as_ordinary_user(&["git"], || {
        let dir = tempfile::tempdir().unwrap();
        let project = project(dir.path(), "{dir: ../backups}");
        assert!(list(&project).unwrap().starts_with("There are no snapshots"));
        let build = project.build_pool().take().unwrap();
        sh(dir.path(), &format!("git clone -q site '{}'", build.path().display()));
        sh(build.path(), "echo edited >relay.yaml; echo new >untracked");
        pass(&project);
        sh(build.path(), "git reset -q --hard; git clean -qfd");
        pass(&project);
        pass(&project);
        assert!(list(&project).unwrap().contains("\n2 snapshots in "));
        assert!(verify(&project).unwrap().contains("2 files"));
        assert!(restore(&project, Some("1"), &dir.path().join("out")).unwrap().contains("build-1"));
        assert_eq!(sh(&dir.path().join("out/build-1"), "cat relay.yaml untracked"), "edited\nnew");
    });
}

#[test]
fn only_stop_holds_back_the_mirror_and_a_failing_one_is_an_alert() {
    relay_testkit::as_ordinary_user(&["git"], || {
        let dir = tempfile::tempdir().unwrap();
        let project = project(dir.path(), "{dir: ../backups, mirror: ../mirror.git}");
        pass(&project);
        assert!(project.alerts.open()[0].text.contains("are not mirrored"));
        sh(dir.path(), "git init -q --bare mirror.git; touch site/.stop");
        pass(&project);
        assert!(list(&project).unwrap().contains("\n2 snapshots in "));
        assert_eq!(sh(dir.path(), "git -C mirror.git for-each-ref; mv site/.stop site/.halt"), "");
        pass(&project);
        assert_eq!(sh(dir.path(), "git -C mirror.git for-each-ref").lines().count(), 3);
        assert!(project.alerts.open().is_empty());
    });
}

#[test]
fn a_pass_drops_what_is_older_than_keep() {
    relay_testkit::as_ordinary_user(&["git"], || {
        let dir = tempfile::tempdir().unwrap();
        let project = project(dir.path(), "{dir: ../backups, keep: 1s}");
        pass(&project);
        sh(&project.checkout, "echo x >new");
        relay_testkit::wait_until("the first snapshot to go", || {
            pass(&project);
            list(&project).unwrap().starts_with("000002-")
        });
        assert!(verify(&project).unwrap().contains("2 files"));
    });
}
