//! What goes wrong around a page: hangs, dialogs, dead servers, a dead browser, a stop.

use std::cell::Cell;
use std::io::Read;
use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::time::Duration;

use night_relay_browser::{ServeError, Settings, Site, Unavailable, preflight, review};
use relay_process::Marker;
use relay_testkit::{Reply, Server, require, wait_until};
use serde_json::json;

use crate::{World, assert_lines, html, site};

const CHECK: &str = "- {name: a, viewports: phone, steps: [tap: button]}";

fn with_argument(marker: &Marker, argument: &str) -> Vec<u32> {
    let has_it = |pid: &u32| {
        let listed = Command::new("ps")
            .args(["-ww", "-o", "args=", "-p", &pid.to_string()])
            .output()
            .unwrap();
        String::from_utf8_lossy(&listed.stdout).contains(argument)
    };
    marker.alive().into_iter().filter(has_it).collect()
}

#[test]
fn a_page_that_breaks_the_browser_fails_the_change() {
    let Some(world) = World::new("breaks") else { return };
    let marker = world.marker.clone();
    let server = Server::start(move |request| match request.path() {
        "/crash" => html(200, "<img src=/out-of-memory>"),
        "/out-of-memory" => {
            with_argument(&marker, "--type=renderer").into_iter().for_each(relay_process::kill);
            html(200, "")
        }
        "/error" => html(500, "<p>a"),
        "/hang" => html(200, "<script>for(;;);</script>"),
        "/alert" => html(200, "<script>for(;;) alert('hello')</script>"),
        _ => html(200, "<button>a</button>"),
    });
    let mut plan = world.plan(&server.url(), None, CHECK);
    plan.pages = ["/hang", "/crash", "/alert", "/error"].map(Into::into).into();
    let expected = [
        ("/hang", "the page hangs"),
        ("/crash", "crashed its tab"),
        ("/alert", "a dialog: \"hello\""),
        ("/error", "status 500"),
    ];
    assert_lines(&world.review(&plan).failures(), &expected);
}

#[test]
fn a_dropped_connection_is_no_page_and_no_proof() {
    let Some(world) = World::new("dropped") else { return };
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let dropping = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        listener.incoming().flatten().for_each(|mut stream| drop(stream.read(&mut [0; 4096])))
    });
    let server = site(vec![("".into(), "<button>a</button>".into())]);
    let findings = world.review(&world.plan(&server.url(), Some(&dropping), CHECK));
    assert_lines(&findings.failures(), &[]);
    assert_lines(&findings.holds(), &[("could not be tried", "the server gave no answer")]);
}

#[test]
fn a_stop_or_a_dead_browser_is_no_verdict() {
    let Some(world) = World::new("stop") else { return };
    let hanging = || site(vec![("".into(), "<script>for(;;);</script>".into())]);
    let server = hanging();
    let plan = world.plan(&server.url(), None, CHECK);
    let stopped = review(&world.settings, &plan, &world.marker, &|| !server.requests().is_empty());
    assert_eq!((stopped, world.marker.alive()), (Err(Unavailable::Cancelled), vec![]));

    let server = hanging();
    let killed = Cell::new(false);
    let died =
        review(&world.settings, &world.plan(&server.url(), None, CHECK), &world.marker, &|| {
            if !server.requests().is_empty() && !killed.replace(true) {
                world.marker.alive().into_iter().for_each(relay_process::kill);
            }
            false
        });
    assert!(died.unwrap_err().to_string().contains("the browser died"));
}

/// Runs itself a second time, as the reviewer that is killed.
#[test]
fn the_browser_ends_with_a_killed_reviewer() {
    let Some(world) = World::new("killed") else { return };
    if let (Ok(url), Ok(key)) = (std::env::var("REVIEWED_SITE"), std::env::var("REVIEWER_KEY")) {
        let _ = review(
            &world.settings,
            &world.plan(&url, None, CHECK),
            &Marker::new(&key, ""),
            &|| false,
        );
        return;
    }
    let server = site(vec![("".into(), "<script>for(;;);</script>".into())]);
    let key = format!("k{}", std::process::id());
    let temp = tempfile::tempdir_in("/tmp").unwrap();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .arg("the_browser_ends_with_a_killed_reviewer")
        .env("TMPDIR", temp.path())
        .stdout(Stdio::null());
    let mut reviewer =
        command.env("REVIEWED_SITE", server.url()).env("REVIEWER_KEY", &key).spawn().unwrap();
    wait_until("the page to be opened", || !server.requests().is_empty());
    let marker = Marker::new(&key, "");
    assert!(!with_argument(&marker, "--type=renderer").is_empty());
    reviewer.kill().unwrap();
    reviewer.wait().unwrap();
    wait_until("the browser to end", || marker.alive().is_empty());

    let folders = || {
        let entries = std::fs::read_dir(temp.path()).unwrap().flatten();
        entries
            .filter(|entry| entry.file_name().to_string_lossy().starts_with("relay-browser-"))
            .count()
    };
    assert_eq!(folders(), 1);
    let set_alarms = site(vec![("".into(), "<button>a</button>".into())]);
    assert!(command.env("REVIEWED_SITE", set_alarms.url()).status().unwrap().success());
    assert_eq!(folders(), 0);
}

#[test]
fn preflight_names_the_version_or_the_fix() {
    let Some(world) = World::new("preflight") else { return };
    assert!(
        preflight(&world.settings, &world.marker)
            .unwrap()
            .starts_with(|c: char| c.is_ascii_digit())
    );
    let refusal = |settings| preflight(&settings, &world.marker).unwrap_err().to_string();
    let missing =
        Settings { browser: Some(world.dir.path().join("chromium")), ..world.settings.clone() };
    assert!(refusal(missing).contains("correct that path"));
    let broken = Settings { driver: Some("false".into()), ..world.settings.clone() };
    assert!(refusal(broken).contains("ChromeDriver did not start: it exited with code 1"));

    let command = format!(
        "TMPDIR=$PWD exec '{}' --port=$PORT",
        world.settings.driver.as_ref().unwrap().display()
    );
    let driver =
        Site::serve(&command, world.dir.path(), &world.marker, Duration::from_secs(120), &|| false)
            .unwrap();
    let remote = Settings { webdriver: Some(driver.url().into()), ..Settings::default() };
    assert!(preflight(&remote, &world.marker).unwrap().contains('.'));
}

#[test]
fn a_site_is_served_until_it_is_dropped() {
    let (Some(world), Some(python)) = (World::new("serve"), require("python3")) else { return };
    let serve = |command: &str, seconds, cancelled: bool| {
        Site::serve(command, world.dir.path(), &world.marker, Duration::from_secs(seconds), &|| {
            cancelled
        })
    };
    let site = serve(
        &format!("sleep 600 & '{}' -m http.server $PORT --bind 127.0.0.1", python.display()),
        120,
        false,
    );
    assert!(site.as_ref().unwrap().url().starts_with("http://127.0.0.1:"));
    assert!(world.marker.alive().len() >= 2);
    drop(site);
    assert_eq!(world.marker.alive(), [0; 0]);

    let failed = serve("echo no such module; exit 3", 120, false).err().unwrap().to_string();
    assert!(
        failed.contains("exited with code 3") && failed.ends_with("no such module"),
        "{failed}"
    );
    assert!(serve("sleep 600", 0, false).err().unwrap().to_string().contains("did not answer"));
    assert_eq!(serve("sleep 600", 120, true).err(), Some(ServeError::Cancelled));
}

/// Headless Chromium cannot be made to stop drawing, so a scripted driver reports that it has.
#[test]
fn a_browser_that_cannot_see_is_not_believed() {
    let answer = |seeing: bool| {
        let driver = Server::start(move |request| {
            let value = match request.path() {
                "/session" => json!({"sessionId": "1", "capabilities": {"browserVersion": "1.0"}}),
                _ => {
                    json!([{"seeing": seeing, "still": true, "address": "about:blank", "status": 0}])
                }
            };
            Reply::json(200, &json!({"value": value}))
        });
        let settings = Settings {
            webdriver: Some(driver.url()),
            patience: Duration::ZERO,
            ..Settings::default()
        };
        preflight(&settings, &Marker::new("blind", ""))
    };
    assert_eq!(answer(true).unwrap(), "1.0");
    assert!(
        answer(false)
            .unwrap_err()
            .to_string()
            .contains("cannot see an empty page: the page is not visible")
    );
}
