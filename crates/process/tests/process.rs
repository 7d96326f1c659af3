//! Real processes, ended for real.

use std::cell::Cell;
use std::fs;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, thread};

use night_relay_process::*;
use relay_testkit::{as_ordinary_user, wait_for, wait_until};
use tempfile::TempDir;

const LONG: Duration = Duration::from_secs(120);

struct Scene {
    folder: TempDir,
    marker: Marker,
}

impl Scene {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let marker = Marker::new(&folder.path().file_name().unwrap().to_string_lossy(), "build");
        Self { folder, marker }
    }

    fn shell(&self, command: &str) -> Spec {
        Spec::shell(command, self.folder.path(), &self.marker, LONG)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The process id that a command writes to this file.
    fn pid(&self, name: &str) -> u32 {
        wait_for(name, || fs::read_to_string(self.path(name)).ok()?.trim().parse().ok())
    }
}

/// A command that leaves the session, writes its process id to `file`, and stays. macOS has no
/// `setsid` program.
fn stray(file: &str, perl: &str) -> String {
    format!(
        r#"perl -MPOSIX -e 'setsid; {perl}; open F, ">new$$"; print F $$; close F; rename "new$$", "{file}"; sleep 600'"#
    )
}

fn is_running(pid: u32) -> bool {
    let state =
        Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output().unwrap().stdout;
    !matches!(state.trim_ascii().first(), None | Some(b'Z'))
}

fn sleeper(marker: &Marker) -> Child {
    Command::new("sleep").arg("600").envs([marker.variable()]).spawn().unwrap()
}

#[test]
fn reports_the_end_and_a_clean_tail() {
    let scene = Scene::new();
    let mut spec =
        scene.shell(r#"printf '\033[31m%s\033[0m\t%s%s' "$CI" "$ADDED" "$HOME" >&2; exit 3"#);
    spec.env.push(("ADDED".into(), "é".into()));
    spec.env_remove.push("HOME".into());
    let finished = run(&spec, &|| false).unwrap();
    assert_eq!((finished.end, finished.tail.as_str()), (End::Exited(3), "1\té"));
    assert_eq!(run(&scene.shell("kill -9 $$"), &|| false).unwrap().end, End::Signalled(9));
    let missing =
        Spec::program("no-such-program", [""; 0], scene.folder.path(), &scene.marker, LONG);
    assert!(
        run(&missing, &|| false).unwrap_err().to_string().contains("cannot start no-such-program")
    );
}

#[test]
fn large_input_blocks_nothing_whether_read_or_not() {
    let scene = Scene::new();
    for (command, printed) in [("wc -c", "5000000"), ("echo unread", "unread")] {
        let spec = Spec { stdin: Some(vec![b'x'; 5_000_000]), ..scene.shell(command) };
        assert_eq!(run(&spec, &|| false).unwrap().tail.trim(), printed);
    }
}

#[test]
fn every_way_out_ends_strays_that_hold_the_pipe() {
    let scene = Scene::new();
    for (last, expected) in [
        ("true", End::Exited(0)),
        ("echo stop; wait", End::Stopped),
        (": >c; wait", End::Cancelled),
    ] {
        let _ = fs::remove_file(scene.path("a"));
        let spec = scene
            .shell(&format!("{} & until [ -e a ]; do sleep 0.02; done; {last}", stray("a", "")));
        let finished =
            run_lines(&spec, &|| scene.path("c").exists(), &mut |_, _| ControlFlow::Break(()))
                .unwrap();
        assert_eq!(finished.end, expected);
        assert!(!is_running(scene.pid("a")), "{last}");
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs the setsid program")]
fn a_daemon_that_is_still_forking_does_not_slip_through() {
    let scene = Scene::new();
    for _ in 0..100 {
        run(&scene.shell("setsid sh -c 'setsid sleep 30 &' &"), &|| false).unwrap();
    }
    assert_eq!(scene.marker.sweep(LONG), 0);
}

#[test]
fn ends_one_that_ignores_signals_and_dropped_the_marker() {
    let scene = Scene::new();
    let spec = scene
        .shell(&format!("env -i PATH=\"$PATH\" {} & wait", stray("a", r#"$SIG{TERM} = "IGNORE""#)));
    assert_eq!(run(&spec, &|| scene.path("a").exists()).unwrap().end, End::Cancelled);
    assert!(!is_running(scene.pid("a")));
}

#[test]
fn output_resets_the_silence_limit_but_not_the_time_limit() {
    let scene = Scene::new();
    let limited = |command| {
        let spec = Spec {
            silence: Some(Duration::from_secs(2)),
            timeout: Duration::from_secs(3),
            ..scene.shell(command)
        };
        run(&spec, &|| false).unwrap().end
    };
    thread::scope(|threads| {
        threads.spawn(|| assert_eq!(limited("echo once; sleep 600"), End::Silent));
        assert_eq!(limited("while :; do printf .; sleep 0.05; done"), End::TimedOut);
    });
}

#[test]
fn an_endless_line_is_cut_and_the_log_keeps_both_ends() {
    let scene = Scene::new();
    let mut spec =
        scene.shell("echo first; head -c 45000000 /dev/zero; echo; printf 'crlf\\r\\nlast'");
    spec.log = Some(scene.path("logs/out.log"));
    let mut lengths = Vec::new();
    let finished = run_lines(&spec, &|| false, &mut |_, line| {
        lengths.push(line.len());
        ControlFlow::Continue(())
    });
    assert!(finished.unwrap().tail.ends_with("last"));
    assert_eq!(lengths, [5, 4 * 1024 * 1024, 4, 4]);
    let log = fs::read(scene.path("logs/out.log")).unwrap();
    assert!(log.len() <= 20_000_000 && log.starts_with(b"first\n") && log.ends_with(b"last"));
}

#[test]
fn what_it_prints_on_the_first_signal_is_still_read() {
    let scene = Scene::new();
    let script = r#"$| = 1; $SIG{INT} = sub { print "cost\n"; exit }; print "ready\n"; sleep 600"#;
    let mut spec = Spec::program("perl", ["-e", script], scene.folder.path(), &scene.marker, LONG);
    spec.first_signal = Signal::Interrupt;
    let last = Cell::new(String::new());
    let finished = run_lines(&spec, &|| false, &mut |_, line| {
        last.set(line.to_owned());
        ControlFlow::Break(())
    });
    assert_eq!((finished.unwrap().end, last.take().as_str()), (End::Stopped, "cost"));
}

#[test]
fn a_sweep_takes_its_scope_and_no_neighbour() {
    let scene = Scene::new();
    let other_home = Scene::new();
    let six = scene.marker.child("6");
    let mut doomed = [sleeper(&six), sleeper(&six.child("test"))];
    let mut spared = [sleeper(&scene.marker.child("62")), sleeper(&other_home.marker.child("6"))];
    assert_eq!(six.alive().len(), 2);
    assert_eq!((six.sweep(LONG), six.sweep(LONG)), (2, 0));
    assert!(doomed.iter_mut().all(|child| !child.wait().unwrap().success()));
    for child in &mut spared {
        assert!(child.try_wait().unwrap().is_none());
        child.kill().unwrap();
        child.wait().unwrap();
    }
}

#[test]
fn a_background_command_ends_on_drop() {
    let scene = Scene::new();
    let server =
        Background::start(&scene.shell(&format!("echo up; {} & wait", stray("a", "")))).unwrap();
    let pid = scene.pid("a");
    wait_until("its output", || server.tail() == "up\n");
    assert!(server.exited().is_none() && is_running(pid));
    drop(server);
    assert!(!is_running(pid));
    let brief = Background::start(&scene.shell("exit 4")).unwrap();
    assert_eq!(wait_for("its exit", || brief.exited()), End::Exited(4));
}

#[test]
fn a_detached_process_inherits_no_lock_and_leaves_no_zombie() {
    let scene = Scene::new();
    let lock = Lock::take(scene.path("lock")).unwrap();
    let pid =
        spawn_detached("sleep", ["600"], scene.folder.path(), &[], &scene.path("log")).unwrap();
    drop(lock);
    assert!(is_running(pid) && !Lock::is_held(scene.path("lock")));
    terminate(pid);
    wait_until("it to be reaped", || {
        !Command::new("ps").args(["-p", &pid.to_string()]).output().unwrap().status.success()
    });
}

#[test]
fn killing_the_caller_frees_its_lock_and_ends_its_command() {
    const NAME: &str = "killing_the_caller_frees_its_lock_and_ends_its_command";
    if env::var_os("BE_THE_CALLER").is_some() {
        let _lock = Lock::take("lock").unwrap();
        let script = "sleep 600 & until [ -e go ]; do sleep 0.02; done; echo $! >a; wait";
        let spec = Spec::shell(script, ".".as_ref(), &Marker::new("caller", ""), LONG);
        let _command = Background::start(&Spec { end_with_parent: true, ..spec }).unwrap();
        fs::write("go", "").unwrap();
        return thread::sleep(LONG);
    }
    let scene = Scene::new();
    let env = [("BE_THE_CALLER".into(), "1".into())];
    let me = env::current_exe().unwrap();
    let caller =
        spawn_detached(me, ["--exact", NAME], scene.folder.path(), &env, &scene.path("log"))
            .unwrap();
    let pid = scene.pid("a");
    assert_eq!(Lock::holder(scene.path("lock")), Some(caller));
    kill(caller);
    wait_until("the command to end", || !is_running(pid));
    wait_until("the lock to be free", || Lock::holder(scene.path("lock")).is_none());
}

#[test]
fn a_subreaper_finds_an_orphan_with_no_marker_and_no_session() {
    // In a process of its own, since it would end the other tests' children too.
    as_ordinary_user(&[], || {
        adopt_orphans();
        let scene = Scene::new();
        let script = format!(
            "env -i PATH=\"$PATH\" {} & until [ -e a ]; do sleep 0.02; done",
            stray("a", "")
        );
        assert!(run(&scene.shell(&script), &|| false).unwrap().ok());
        let pid = scene.pid("a");
        assert!(is_running(pid));
        let ended = end_descendants(LONG);
        if env::consts::OS == "linux" {
            assert_eq!((ended, is_running(pid)), (1, false));
        } else {
            kill(pid);
        }
    });
}

#[test]
fn a_lock_excludes_threads_and_looking_never_takes_it() {
    let scene = Scene::new();
    let path = scene.path("locks/watch");
    let done = AtomicBool::new(false);
    let refusals = thread::scope(|threads| {
        threads.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                Lock::is_held(&path);
            }
        });
        let refusals = (0..2000).filter(|_| Lock::try_take(&path).unwrap().is_none()).count();
        done.store(true, Ordering::Relaxed);
        refusals
    });
    assert_eq!((refusals, Lock::holder(&path)), (0, None));
    let _held = Lock::take(&path).unwrap();
    assert!(thread::scope(|threads| threads
        .spawn(|| Lock::try_take(&path).unwrap().is_none())
        .join()
        .unwrap()));
    assert_eq!(Lock::holder(&path), Some(std::process::id()));
}

#[test]
fn a_file_is_being_written_only_while_open_for_writing() {
    let scene = Scene::new();
    let writer = fs::File::create(scene.path("brief.md")).unwrap();
    let _reader = fs::File::open(scene.path("brief.md")).unwrap();
    assert_eq!(is_being_written(scene.path("brief.md")), env::consts::OS == "linux");
    drop(writer);
    wait_until("it to be closed", || !is_being_written(scene.path("brief.md")));
}

#[test]
fn quoted_text_stays_text() {
    let scene = Scene::new();
    for text in ["", "plain", "it's $(touch x) `y` \\ \"z\" * ~\n; é"] {
        let command = format!("printf '[%s]' {} end", shell_quote(text));
        assert_eq!(run(&scene.shell(&command), &|| false).unwrap().tail, format!("[{text}][end]"));
    }
}

/// Leaves an orphan in a session of its own with no environment, which is how macOS shows `nohup
/// sleep 600 &`.
fn hidden_orphan(file: &str) -> String {
    format!(
        "(env -i PATH=\"$PATH\" {} >/dev/null 2>&1 &); until [ -e {file} ]; do sleep 0.02; done",
        stray(file, "")
    )
}

#[test]
fn an_orphan_with_no_environment_is_found_only_in_a_folder_of_relays_own() {
    let mut scene = Scene::new();
    run(&scene.shell(&hidden_orphan("elsewhere")), &|| false).unwrap();
    scene.marker = scene.marker.clone().owning(scene.folder.path());
    // Start times are counted in hundredths of a second.
    run(&Spec::shell("sleep 0.02", "/".as_ref(), &scene.marker, LONG), &|| false).unwrap();
    run(&scene.shell(&hidden_orphan("own")), &|| false).unwrap();
    let is_spared = is_running(scene.pid("elsewhere"));
    kill(scene.pid("elsewhere"));
    assert!(is_spared && !is_running(scene.pid("own")));
    assert_eq!(fs::read_dir(scene.path("running")).unwrap().count(), 0);
}

#[test]
fn a_sweep_finds_a_command_and_its_orphan_that_show_no_marker() {
    let mut scene = Scene::new();
    let without_folder = scene.marker.clone();
    scene.marker = without_folder.clone().owning(scene.folder.path());
    let script =
        format!("{}; exec env -i PATH=\"$PATH\" {}", hidden_orphan("orphan"), stray("command", ""));
    let _command = Background::start(&scene.shell(&script)).unwrap();
    let mut hidden = [scene.pid("orphan"), scene.pid("command")];
    assert_eq!(without_folder.alive(), [0; 0]);
    assert_eq!(scene.marker.child("other").alive(), [0; 0]);
    let mut found = scene.marker.alive();
    found.sort_unstable();
    hidden.sort_unstable();
    assert_eq!(found, hidden);
    scene.marker.sweep(LONG);
    assert!(!hidden.into_iter().any(is_running));
}
