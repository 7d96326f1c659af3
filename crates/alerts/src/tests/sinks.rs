//! Each kind of sink: real ntfy and SMTP servers, a real shell, and stand-ins with Slack's and
//! Discord's limits.

use std::fs;
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use relay_http::Options;
use relay_testkit::{require, wait_for};
use serde_json::{Value, json};
use tempfile::tempdir;

use super::*;
use crate::Level::{Normal, Urgent};

/// Too long for any service, and full of what they act on.
fn unruly() -> String {
    format!("<!channel> @everyone ``` **é**\r\nBcc: x@example.com\n.\n{}", "😀&\"\\".repeat(3000))
}

struct Running(Child);

impl Running {
    fn start(command: &mut Command, health: &str) -> Self {
        let running =
            Self(command.env_clear().stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        wait_for(health, || get(health));
        running
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn free_ports<const N: usize>() -> [u16; N] {
    [(); N]
        .map(|()| TcpListener::bind("127.0.0.1:0").unwrap())
        .each_ref()
        .map(|port| port.local_addr().unwrap().port())
}

fn get(url: &str) -> Option<String> {
    let client = Options::for_url(url, Duration::from_secs(60)).client().unwrap();
    relay_http::send(client.get(url)).ok()?.text().ok()
}

#[test]
fn ntfy_takes_a_long_urgent_message_with_a_token() {
    const TOKEN: &str = "tk_0123456789abcdefghijklmnopqrs";
    let Some(ntfy) = require("ntfy") else { return };
    let dir = tempdir().unwrap();
    let [port] = free_ports();
    // The user has no usable password; anyone may read, and only the token may write.
    let settings = format!(
        "listen-http: 127.0.0.1:{port}\nweb-root: disable\nauth-file: auth.db\nauth-default-access: read-only\n\
         auth-users: ['relay:$2a$10${}:admin']\nauth-tokens: ['relay:{TOKEN}']\n",
        "a".repeat(53)
    );
    fs::write(dir.path().join("ntfy.yml"), settings).unwrap();
    let base = format!("http://127.0.0.1:{port}");
    let mut command = Command::new(ntfy);
    let _server = Running::start(
        command.args(["serve", "-c", "ntfy.yml"]).current_dir(&dir),
        &format!("{base}/v1/health"),
    );

    let alerts = alerts(
        dir.path(),
        &format!("[{{ntfy: '{base}/night', token: {TOKEN}}}, {{ntfy: '{base}/night'}}]"),
    );
    alerts.raise("site", Urgent, &unruly()).unwrap();
    let failing = relay_testkit::wait_for("the refusal", || {
        alerts.flush();
        Some(alerts.failing_sinks()).filter(|failing| !failing.is_empty())
    });
    assert!(
        failing.len() == 1 && failing[0].0 == "ntfy 2" && failing[0].1.contains("403"),
        "{failing:?}"
    );
    let message: Value = wait_for("the message", || {
        serde_json::from_str(&get(&format!("{base}/night/json?poll=1"))?).ok()
    });
    assert_eq!(
        (&message["title"], &message["priority"]),
        (&json!("Relay, shop: URGENT"), &json!(5))
    );
    let text = message["message"].as_str().unwrap();
    assert!(text.starts_with("<!channel> @everyone") && text.ends_with('…'), "{text}");
}

#[test]
fn an_smtp_server_takes_the_text_as_text() {
    let Some(mailpit) = require("mailpit") else { return };
    let dir = tempdir().unwrap();
    let [smtp, web] = free_ports();
    fs::write(dir.path().join("users"), "relay:right-word\n").unwrap();
    let mut command = Command::new(mailpit);
    command
        .args(["--smtp", &format!("127.0.0.1:{smtp}"), "--listen", &format!("127.0.0.1:{web}")])
        .current_dir(&dir);
    command.args(["--database", "mail.db", "--disable-version-check", "--smtp-disable-rdns"]);
    command.args(["--smtp-auth-file", "users", "--smtp-auth-allow-insecure"]);
    let _server = Running::start(&mut command, &format!("http://127.0.0.1:{web}/readyz"));

    let sink = |rest| {
        format!(
            "{{email: {{to: me@example.com, host: 127.0.0.1, port: {smtp}, user: relay, {rest}}}}}"
        )
    };
    let sinks = [
        "password: right-word, tls: none",
        "password: wrong-word, tls: none",
        "password: right-word",
    ];
    let alerts = alerts(dir.path(), &format!("[{}]", sinks.map(sink).join(", ")));
    alerts.raise("site", Normal, &unruly()).unwrap();
    alerts.flush();
    let failing = alerts.failing_sinks();
    assert!(
        failing.len() == 2 && failing[0].1.contains("535") && failing[1].1.contains("STARTTLS"),
        "{failing:?}"
    );
    let mail: Value = serde_json::from_str(
        &get(&format!("http://127.0.0.1:{web}/api/v1/message/latest")).unwrap(),
    )
    .unwrap();
    assert_eq!(mail["Subject"], "Relay, shop: alert: <!channel> @everyone ``` **é**");
    assert_eq!((&mail["To"][0]["Address"], &mail["Bcc"]), (&json!("me@example.com"), &json!([])));
    assert!(mail["Text"].as_str().unwrap().contains("Bcc: x@example.com\r\n.\r\n😀&"));
}

#[test]
fn slack_gets_short_escaped_plain_text() {
    let slack = Server::start(|request| {
        let body = request.json();
        let text = body["text"].as_str().unwrap_or_default();
        let bare = ["&amp;", "&lt;", "&gt;"]
            .iter()
            .fold(text.to_owned(), |text, escape| text.replace(escape, ""));
        let fits = (1..4000).contains(&text.encode_utf16().count());
        let good = fits && !bare.contains(['&', '<', '>']) && body["mrkdwn"] == false;
        if good { Reply::new(200, "ok") } else { Reply::new(400, "invalid_payload") }
    });
    let dir = tempdir().unwrap();
    // The plain webhook is the control: the stand-in refuses what it sends.
    let alerts = alerts(dir.path(), &format!("[{{slack: '{}'}}, {}]", slack.url(), hook(&slack)));
    alerts.raise("a", Normal, &unruly()).unwrap();
    alerts.flush();
    let failing = alerts.failing_sinks();
    assert!(
        failing.len() == 1 && failing[0].0 == "webhook" && failing[0].1.contains("400"),
        "{failing:?}"
    );
    assert!(slack.requests().iter().any(|request| request.body.contains("&lt;!channel&gt;")));
}

#[test]
fn discord_pings_nobody_and_is_left_alone_after_a_404() {
    let limited = AtomicBool::new(true);
    let discord = Server::start(move |request| {
        let body = request.json();
        let text = body["content"].as_str().unwrap_or_default();
        let quiet =
            body["allowed_mentions"] == json!({"parse": []}) && text.matches("```").count() == 2;
        let proper = request.url.ends_with("?wait=true") && request.header("user-agent").is_some();
        match request.path() {
            "/deleted" => Reply::new(404, ""),
            _ if !quiet || !proper || text.encode_utf16().count() > 2000 => Reply::new(400, ""),
            _ if limited.swap(false, Ordering::Relaxed) => {
                Reply::json(429, &json!({"retry_after": 20.5}))
            }
            _ => Reply::new(200, "{}"),
        }
    });
    let dir = tempdir().unwrap();
    let deleted = alerts(dir.path(), &format!("{{discord: '{}/deleted'}}", discord.url()));
    deleted.raise("a", Normal, &unruly()).unwrap();
    [0, 5000].into_iter().for_each(clock(&deleted));
    assert_eq!((discord.requests().len(), deleted.depth()), (1, 1));

    let fixed = alerts(dir.path(), &format!("{{discord: '{}/new'}}", discord.url()));
    let flush = clock(&fixed);
    for (second, requests, depth) in [(0, 2, 1), (20, 2, 1), (21, 3, 0)] {
        flush(second);
        assert_eq!((discord.requests().len(), fixed.depth()), (requests, depth));
    }
}

#[test]
fn a_command_gets_the_message_as_text() {
    let dir = tempdir().unwrap();
    let good =
        r#"{command: 'cat >in; printf %s "$PHONE $RELAY_ALERT_LEVEL $RELAY_ALERT_TEXT" >vars'}"#;
    let alerts = alerts(dir.path(), &format!("[{good}, {{command: 'echo no $PHONE; exit 4'}}]"));
    alerts.raise("a", Urgent, "$(touch made) \"; x").unwrap();
    alerts.flush();
    let read = |name| fs::read_to_string(dir.path().join(name)).unwrap();
    assert_eq!(read("in"), "Relay, shop: URGENT\n$(touch made) \"; x\n");
    assert_eq!(read("vars"), "+15550100 urgent $(touch made) \"; x");
    assert!(!dir.path().join("made").exists());

    let tested = alerts.test_sinks();
    assert!(tested[0].1.is_ok() && read("in").starts_with("Relay, shop: test"));
    let error = tested[1].1.as_ref().unwrap_err().to_string();
    assert!(error.contains("exited with code 4: no [secret]"), "{error}");
}
