//! Probes against loopback servers and a real shell.

use std::net::TcpListener;
use std::sync::Barrier;

use night_relay_probe::*;
use relay_config::{Config, Variables};
use relay_process::Marker;
use relay_testkit::{Reply, Server};

const ID: &str = "5cdc82f0123456789abcdef0123456789abcdef0";

fn probes(yaml: &str, site: &str) -> Vec<Probe> {
    Config::parse(&format!("canary: {{probes: {yaml}}}"), &Variables::from([("S", site)]))
        .unwrap()
        .canary
        .probes
}

fn place() -> Place {
    let marker = Marker::new(&format!("probes{}", std::process::id()), "canary");
    Place { dir: std::env::temp_dir(), marker, env: vec![("LIVE".into(), ID.into())] }
}

fn site(page: &'static str) -> Server {
    Server::start(move |request| match request.path() {
        "/" => Reply::new(200, page),
        "/api" => Reply::new(200, r#"{"ok": true, "db": [{"lag": 1.0, "state": "up"}]}"#),
        "/old" => Reply::new(301, "").header("location", "/"),
        "/huge" => Reply::new(200, vec![b'x'; Probe::MAX_BODY as usize + 1]),
        _ => Reply::new(404, format!("request {ID}")),
    })
}

#[test]
fn each_assertion_passes_when_it_holds_and_says_why_when_it_does_not() {
    let server = site("<div id=app>42 items</div>");
    for (good, bad, why) in [
        ("url: '${S}/old'", "url: '${S}/none'", "status 404, not 2xx"),
        (
            "url: '${S}/old', status: 301",
            "url: '${S}', status: [301, 302]",
            "status 200, not 301 or 302",
        ),
        (
            "url: '${S}', contains: id=app",
            "url: '${S}', contains: shop",
            "does not contain \"shop\"",
        ),
        ("url: '${S}', absent: Error", "url: '${S}', absent: items", ": contains \"items\""),
        ("url: '${S}/huge', contains: x", "url: '${S}/huge', absent: y", "too large to rule out"),
        (
            r"url: '${S}', matches: '\d+ items'",
            "url: '${S}', matches: ^items",
            "does not match /^items/",
        ),
        ("url: '${S}', min_size: 26", "url: '${S}', min_size: 1KB", "26 bytes, fewer than 1000"),
        (
            "url: '${S}/api', json: {ok: true, /db/0/lag: 1}",
            "url: '${S}/api', json: {ok: false}",
            "ok is true",
        ),
        ("url: '${S}/api', json: {db.0.state: up}", "url: '${S}', json: {ok: true}", "is not JSON"),
        ("url: '${S}', max_time: 1h", "url: '${S}', max_time: 1ns", "more than 0"),
        (
            "command: 'test -n \"$LIVE\"'",
            "command: 'echo down; exit 3'",
            "exited with code 3: down",
        ),
        ("command: 'true'", "command: sleep 100, timeout: 50ms", "timed out"),
    ] {
        let round =
            round(&probes(&format!("[{{{good}}}, {{{bad}}}]"), &server.url()), &place(), &|| false);
        let lines = round.lines();
        assert!(
            lines[0].starts_with("ok") && lines[1].starts_with("FAIL") && lines[1].contains(why),
            "{lines:?}"
        );
        assert!(!round.ok() && round.failures().len() == 1);
    }
}

#[test]
fn probes_run_side_by_side_and_past_caches() {
    let both = Barrier::new(2);
    let server = Server::start(move |_| Reply::new(200, both.wait().is_leader().to_string()));
    let probe = "{url: '${S}/?key=s3cret', headers: {x-pass: word}, timeout: 60s}";
    let round = round(&probes(&format!("[{probe}, {probe}]"), &server.url()), &place(), &|| false);
    assert!(round.ok() && !round.lines().concat().contains("s3cret"), "{round:?}");
    let seen = server.requests();
    assert!(seen[0].url != seen[1].url && seen[0].url.starts_with("/?key=s3cret&"));
    assert_eq!(
        (seen[0].header("cache-control"), seen[0].header("x-pass")),
        (Some("no-cache"), Some("word"))
    );
}

#[test]
fn a_silent_server_fails_and_a_round_can_be_cancelled() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", silent.local_addr().unwrap());
    let late = round(&probes("{url: '${S}', timeout: 100ms}", &url), &place(), &|| false);
    assert_eq!((late.failures(), late.cancelled), (vec![format!("{url}/: timed out")], false));

    let endless = probes("[{url: '${S}', timeout: 1h}, {command: sleep 3600, timeout: 1h}]", &url);
    let cancelled = round(&endless, &place(), &|| true);
    assert!(cancelled.cancelled && !cancelled.ok());
}

#[test]
fn the_likeliest_commit_id_comes_first() {
    let other = "f".repeat(40);
    for (body, first) in [
        (format!("\u{feff}{}\r\n", ID.to_uppercase()), ID),
        (
            format!(r#"{{"built":1767225600,"previous_commit":"{other}","commit":"5cdc82f"}}"#),
            "5cdc82f",
        ),
        (
            format!(r#"<script src="app.0a1b2c3d.js"></script><meta name="build" content="{ID}">"#),
            ID,
        ),
        ("20261225 v1.2-3-g5cdc82f".into(), "5cdc82f"),
    ] {
        assert_eq!(commit_ids(&body)[0], first, "{body}");
    }
    assert!(commit_ids(&format!("abc123 {other}{other} xdeadbeef")).is_empty());
}

#[test]
fn a_revision_comes_only_from_a_good_answer() {
    let server = site(ID);
    let url = |path: &str| Revision::Url { url: server.url() + path, headers: Vec::new() };
    let read =
        |source| revision(&source, None, &place(), &|| false).map_err(|error| format!("{error:#}"));
    assert_eq!(read(url("/")).unwrap(), [ID]);
    assert_eq!(read(Revision::Command("echo deadbeef >&2; echo $LIVE".into())).unwrap(), [ID]);
    assert!(read(url("/none")).unwrap_err().contains("status 404"));
    assert!(read(url("/api")).unwrap_err().contains("shows no commit id"));
    assert!(
        read(Revision::Command("echo $LIVE; exit 1".into()))
            .unwrap_err()
            .contains("exited with code 1")
    );
}

#[test]
fn only_markers_that_the_change_removes_are_outdated() {
    let control = site("old kept");
    let candidate = site("new kept");
    let production = site("");
    let yaml = "[{url: '${S}/', contains: [old, kept, live], max_time: 1ns, headers: {x-pass: word}}, \
                {url: '${S}/none'}, {command: 'false'}]";
    let probes = probes(yaml, &production.url());
    let outdated = outdated_markers(&probes, &control.url(), &candidate.url()).unwrap();
    assert!(outdated.len() == 1 && outdated[0].contains("`contains \"old\"`"), "{outdated:?}");
    assert!(outdated_markers(&probes, &control.url(), &control.url()).unwrap().is_empty());
    assert!(production.requests().is_empty());
    assert!(candidate.requests().iter().all(|request| request.header("x-pass").is_none()));
}
