//! What is sent, how often, and what survives.

use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::{env, fs, thread};

use relay_testkit::wait_until;
use tempfile::tempdir;

use super::*;
use crate::Level::{Normal, Urgent};
use crate::outbox::CAPACITY;
use crate::redact;

#[test]
fn a_cause_gives_one_alert_and_one_recovery() {
    let dir = tempdir().unwrap();
    let server = listener();
    let alerts = alerts(dir.path(), &hook(&server));
    alerts.clear("disk", "never was").unwrap();
    assert!(alerts.raise("disk", Normal, "9 left").unwrap());
    assert!(!alerts.raise("disk", Normal, "8 left").unwrap());
    assert_eq!(
        (alerts.open()[0].text.as_str(), alerts.depth(), server.requests().len()),
        ("8 left", 1, 0)
    );
    alerts.clear("disk", "fine").unwrap();
    alerts.clear("disk", "fine").unwrap();
    assert!(alerts.raise("disk", Normal, "again").unwrap());
    alerts.forget("disk").unwrap();
    alerts.flush();
    assert_eq!(heard(&server), ["alert 9 left", "recovery fine", "alert again"]);
    assert_eq!((alerts.open().len(), alerts.depth(), alerts.oldest_undelivered()), (0, 0, None));
}

#[test]
fn levels_choose_the_sinks_and_only_urgent_repeats() {
    let dir = tempdir().unwrap();
    let all = listener();
    let usual = listener();
    let pager = listener();
    let sink = |server: &Server, level| format!("{{webhook: '{}', level: {level}}}", server.url());
    let alerts = alerts(
        dir.path(),
        &format!("[{}, {}, {}]", sink(&all, "progress"), hook(&usual), sink(&pager, "urgent")),
    );
    alerts.progress("shipped").unwrap();
    alerts.raise("blocked", Normal, "blocked").unwrap();
    alerts.raise("site", Normal, "slow").unwrap();
    assert!(alerts.raise("site", Urgent, "down").unwrap());
    [0, 3500, 3601, 3700].into_iter().for_each(clock(&alerts));
    alerts.clear("site", "up").unwrap();
    clock(&alerts)(9000);
    assert_eq!(heard(&pager), ["alert down", "reminder down", "recovery up"]);
    assert_eq!(heard(&usual), ["alert down", "alert blocked", "reminder down", "recovery up"]);
    assert_eq!(heard(&all)[2], "progress shipped");
}

#[test]
fn an_alert_with_no_sink_stays_open_and_goes_to_the_first_one() {
    let dir = tempdir().unwrap();
    let server = listener();
    assert!(alerts(dir.path(), "[]").raise("a", Normal, "early").unwrap());
    assert_eq!(alerts(dir.path(), "[]").open().len(), 1);
    alerts(dir.path(), &hook(&server)).flush();
    assert_eq!(heard(&server), ["alert early"]);
}

#[test]
fn delays_grow_and_obey_retry_after() {
    let dir = tempdir().unwrap();
    let calls = AtomicU32::new(0);
    let server = Server::start(move |_| match calls.fetch_add(1, Ordering::Relaxed) {
        0 | 1 => Reply::new(500, "no route /s3cret"),
        2 => Reply::new(429, "").header("retry-after", "100"),
        _ => Reply::new(200, ""),
    });
    let alerts = alerts(dir.path(), &hook(&server));
    alerts.raise("a", Normal, "text").unwrap();
    let flush = clock(&alerts);
    for (second, tries) in [(0, 1), (4, 1), (5, 2), (14, 2), (15, 3), (114, 3), (115, 4), (999, 4)]
    {
        assert!(!fs::read_to_string(dir.path().join("outbox.json")).unwrap().contains("s3cret"));
        flush(second);
        assert_eq!(server.requests().len(), tries, "at {second}");
        assert_eq!(
            (alerts.depth(), alerts.failing_sinks().len()),
            if tries < 4 { (1, 1) } else { (0, 0) }
        );
    }
}

#[test]
fn a_refused_message_does_not_block_the_rest() {
    let dir = tempdir().unwrap();
    let server = Server::start(|request| {
        Reply::new(if request.body.contains("odd") { 400 } else { 200 }, "")
    });
    let alerts = alerts(dir.path(), &hook(&server));
    alerts.raise("a", Normal, "odd").unwrap();
    alerts.raise("b", Normal, "plain").unwrap();
    [0, 5].into_iter().for_each(clock(&alerts));
    assert_eq!((heard(&server)[1].as_str(), alerts.depth()), ("alert plain", 1));
}

#[test]
fn a_hung_sink_holds_up_no_other() {
    let dir = tempdir().unwrap();
    let live = listener();
    let alerts = alerts(
        dir.path(),
        &format!("[{{command: 'until test -e go; do sleep 0.05; done'}}, {}]", hook(&live)),
    );
    alerts.raise("a", Normal, "text").unwrap();
    thread::scope(|scope| {
        scope.spawn(|| alerts.flush());
        wait_until("the live sink", || !live.requests().is_empty());
        assert!(alerts.failing_sinks().is_empty() && alerts.depth() == 1);
        fs::write(dir.path().join("go"), "").unwrap();
    });
    assert_eq!(alerts.depth(), 0);
}

#[test]
fn a_full_outbox_drops_the_oldest_of_the_least_level() {
    let alerts = alerts(Path::new("unused"), "{command: 'true'}");
    let mut outbox = crate::Outbox::default();
    outbox.raise("first", Urgent, "", &alerts.routes, Utc::now());
    for number in 0..CAPACITY {
        outbox.raise(&number.to_string(), Normal, "", &alerts.routes, Utc::now());
    }
    let causes: Vec<_> =
        outbox.undelivered(&alerts.routes).map(|message| message.cause.as_str()).collect();
    assert_eq!((causes.len(), &causes[..2]), (CAPACITY, &["first", "1"][..]));
}

#[test]
fn an_outbox_that_cannot_be_written_still_sends_once() {
    let top = tempdir().unwrap();
    let server = listener();
    let dir = top.path().join("alerts");
    let alias = top.path().join("alias");
    fs::create_dir_all(dir.join("outbox.new")).unwrap();
    std::os::unix::fs::symlink(&dir, &alias).unwrap();
    // Under another name, the folder shares no memory with the first handle, as in another process.
    let first = alerts(&dir, &hook(&server));
    let second = alerts(&alias, &hook(&server));
    assert!(first.raise("disk", Urgent, "full").unwrap());
    assert_eq!(heard(&server), ["alert full"]);
    for alerts in [&first, &second] {
        assert!(!alerts.raise("disk", Urgent, "full").unwrap());
        alerts.flush();
    }
    fs::remove_dir(dir.join("outbox.new")).unwrap();
    for alerts in [&first, &second] {
        alerts.clear("disk", "room").unwrap();
        alerts.flush();
    }
    assert_eq!(heard(&server), ["alert full", "recovery room"]);
}

#[test]
fn a_damaged_outbox_silences_nothing() {
    let dir = tempdir().unwrap();
    let server = listener();
    fs::write(dir.path().join("outbox.json"), "{\"cau").unwrap();
    let alerts = alerts(dir.path(), &hook(&server));
    alerts.raise("a", Normal, "text").unwrap();
    alerts.flush();
    assert_eq!(heard(&server), ["alert text"]);
}

#[test]
fn threads_that_race_send_each_alert_once() {
    let dir = tempdir().unwrap();
    let server = listener();
    let alerts = alerts(dir.path(), &hook(&server));
    let race = || {
        for number in 0..5 {
            alerts.raise(&number.to_string(), Normal, &number.to_string()).unwrap();
            alerts.flush();
        }
    };
    thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(race))));
    alerts.flush();
    assert_eq!(heard(&server), ["alert 0", "alert 1", "alert 2", "alert 3", "alert 4"]);
}

#[test]
fn processes_killed_while_they_raise_and_send_lose_nothing() {
    // This test is also the child that it kills.
    if let (Ok(dir), Ok(sink)) = (env::var("ALERTS_TEST_DIR"), env::var("ALERTS_TEST_SINK")) {
        let alerts = alerts(Path::new(&dir), &sink);
        for number in 0..50 {
            alerts.raise(&number.to_string(), Normal, &number.to_string()).unwrap();
            alerts.flush();
        }
        return;
    }
    let dir = tempdir().unwrap();
    let server = listener();
    let alerts = alerts(dir.path(), &hook(&server));
    let rounds = 5;
    for round in 1..=rounds {
        let mut command = Command::new(env::current_exe().unwrap());
        command.arg("processes_killed_while").stdout(Stdio::null());
        command.env("ALERTS_TEST_DIR", dir.path()).env("ALERTS_TEST_SINK", hook(&server));
        let children = [command.spawn(), command.spawn()];
        wait_until("more alerts", || alerts.open().len() >= 3 * round);
        for child in children {
            let mut child = child.unwrap();
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }
    wait_until("an empty outbox", || {
        alerts.flush();
        alerts.depth() == 0
    });
    let heard = heard(&server);
    let open = alerts.open();
    assert!(open.iter().all(|open| heard.contains(&format!("alert {}", open.text))), "{heard:?}");
    assert!(
        heard.len() <= open.len() + 2 * rounds,
        "a kill repeats at most one message: {heard:?}"
    );
}

#[test]
fn secrets_are_hidden_whole() {
    let secrets = ["abcd", "cdef", "", "ab"].map(String::from);
    assert_eq!(redact("é abcdef ab x", &secrets), "é [secret] [secret] x");
    let dir = tempdir().unwrap();
    let server = listener();
    let alerts = alerts(dir.path(), &hook(&server));
    alerts.raise("a", Normal, &format!("\x1b[31mcurl {}/s3cret\0", server.url())).unwrap();
    alerts.flush();
    assert_eq!(heard(&server), ["alert curl [secret]"]);
}

#[test]
fn draining_waits_for_a_delivery_that_another_has_begun() {
    let dir = tempdir().unwrap();
    let alerts =
        alerts(dir.path(), "{command: 'touch begun; while [ ! -e go ]; do sleep 0.02; done'}");
    alerts.raise("a", Normal, "Slow.").unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| alerts.flush());
        wait_until("the delivery to begin", || dir.path().join("begun").exists());
        alerts.flush();
        assert_eq!(alerts.depth(), 1, "a flush leaves it to the other");
        std::fs::write(dir.path().join("go"), "").unwrap();
        alerts.drain();
        assert_eq!(alerts.depth(), 0);
    });
}

#[test]
fn a_clock_that_is_put_back_does_not_lengthen_a_delay() {
    let dir = tempdir().unwrap();
    let server = Server::start(|_| Reply::new(500, ""));
    let alerts = alerts(dir.path(), &hook(&server));
    alerts.raise("a", Normal, "text").unwrap();
    let flush = clock(&alerts);
    for (second, tries) in [(30_000, 1), (30_001, 1), (29_000, 2), (29_001, 2), (200, 3)] {
        flush(second);
        assert_eq!(server.requests().len(), tries, "at {second}");
    }
}
