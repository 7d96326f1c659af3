//! What goes wrong around a page: hangs, dialogs, dead servers, a dead browser, a stop.

use std::cell::Cell;
use std::io::Read;
use std::net::TcpListener;
use std::time::Duration;

use night_relay_browser::{ServeError, Settings, Site, Unavailable, preflight, review};
use relay_testkit::{Server, require};

use crate::{World, assert_lines, html, site};

const CHECK: &str = "- {name: a, viewports: phone, steps: [tap: button]}";

#[test]
fn a_page_that_breaks_the_browser_fails_the_change() {
    let Some(world) = World::new("breaks") else { return };
    let server = Server::start(|request| match request.path() {
        "/error" => html(500, "<p>a"),
        "/hang" => html(200, "<script>for(;;);</script>"),
        "/alert" => html(200, "<script>for(;;) alert('hello')</script>"),
        _ => html(200, "<button>a</button>"),
    });
    let mut plan = world.plan(&server.url(), None, CHECK);
    plan.pages = ["/hang", "/alert", "/error"].map(Into::into).into();
    let expected = [("/hang", "the page hangs"), ("/alert", "a dialog: \"hello\""), ("/error", "status 500")];
    assert_lines(&world.review(&plan).failures(), &expected);
}

#[test]
fn a_dropped_connection_is_no_page_and_no_proof() {
    let Some(world) = World::new("dropped") else { return };
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let dropping = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().flatten().for_each(|mut stream| drop(stream.read(&mut [0; 4096]))));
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

    let (server, killed) = (hanging(), Cell::new(false));
    let died = review(&world.settings, &world.plan(&server.url(), None, CHECK), &world.marker, &|| {
        if !server.requests().is_empty() && !killed.replace(true) {
            world.marker.alive().into_iter().for_each(relay_process::kill);
        }
        false
    });
    assert!(died.unwrap_err().to_string().contains("the browser died"));
}

#[test]
fn preflight_names_the_version_or_the_fix() {
    let Some(world) = World::new("preflight") else { return };
    assert!(preflight(&world.settings, &world.marker).unwrap().starts_with(|c: char| c.is_ascii_digit()));
    let refusal = |settings| preflight(&settings, &world.marker).unwrap_err().to_string();
    let missing = Settings { browser: Some(world.dir.path().join("chromium")), ..world.settings.clone() };
    assert!(refusal(missing).contains("correct that path"));
    let broken = Settings { driver: Some("false".into()), ..world.settings.clone() };
    assert!(refusal(broken).contains("ChromeDriver did not start: it exited with code 1"));

    let command = format!("exec '{}' --port=$PORT", world.settings.driver.as_ref().unwrap().display());
    let driver = Site::serve(&command, world.dir.path(), &world.marker, Duration::from_secs(120), &|| false).unwrap();
    let remote = Settings { webdriver: Some(driver.url().into()), ..Settings::default() };
    assert!(preflight(&remote, &world.marker).unwrap().contains('.'));
}

#[test]
fn a_site_is_served_until_it_is_dropped() {
    let (Some(world), Some(python)) = (World::new("serve"), require("python3")) else { return };
    let serve = |command: &str, seconds, cancelled: bool| {
        Site::serve(command, world.dir.path(), &world.marker, Duration::from_secs(seconds), &|| cancelled)
    };
    let site = serve(&format!("sleep 600 & '{}' -m http.server $PORT --bind 127.0.0.1", python.display()), 120, false);
    assert!(site.as_ref().unwrap().url().starts_with("http://127.0.0.1:"));
    assert!(world.marker.alive().len() >= 2);
    drop(site);
    assert_eq!(world.marker.alive(), [0; 0]);

    let failed = serve("echo no such module; exit 3", 120, false).err().unwrap().to_string();
    assert!(failed.contains("exited with code 3") && failed.ends_with("no such module"), "{failed}");
    assert!(serve("sleep 600", 0, false).err().unwrap().to_string().contains("did not answer"));
    assert_eq!(serve("sleep 600", 120, true).err(), Some(ServeError::Cancelled));
}
