//! `relay web`.

use std::time::Duration;

use relay_browser::{Plan, Scheme, Settings};
use relay_http::{Method, Options, Redirects};
use relay_testkit::{Night, Running, assert_has, header, require, wait_for};

const MARKUP: &str = "<img src=x onerror=alert(1)>";

struct Page {
    _server: Running,
    origin: String,
    secret: String,
}

impl Page {
    fn start(night: &Night, flags: &str) -> Self {
        let server = night.start(&format!("web {flags}"));
        let address = wait_for("the address", || {
            server.text().lines().find_map(|line| line.strip_prefix("  http").map(str::to_owned))
        });
        let (origin, secret) = address.split_once("/?secret=").unwrap();
        Self { origin: format!("http{origin}"), secret: secret.into(), _server: server }
    }

    /// The status, the cookie that is set, and the body.
    fn ask(&self, method: Method, path: &str, headers: &[(&str, &str)]) -> (u16, String, String) {
        let options = Options::for_url(&self.origin, Duration::from_secs(100));
        let client = options.redirects(Redirects::Never).client().unwrap();
        let request = client.request(method, format!("{}{path}", self.origin));
        let request = headers.iter().fold(request, |all, (name, value)| all.header(*name, *value));
        let response = request.send().unwrap();
        let cookie = response.headers().get("set-cookie").map(|it| it.to_str().unwrap().to_owned());
        (response.status().as_u16(), cookie.unwrap_or_default(), response.text().unwrap())
    }
}

#[test]
fn only_a_post_from_the_page_with_its_secret_acts() {
    let night = Night::new("");
    night.brief("a", "Do it.");
    let page = Page::start(&night, "--host laptop");
    let page = Page { origin: page.origin.replace("laptop", "127.0.0.1"), ..page };
    let (status, cookie, _) = page.ask(Method::GET, &format!("/?secret={}", page.secret), &[]);
    assert_eq!((status, cookie.contains("HttpOnly")), (303, true));
    let cookie = ("cookie", cookie.split(';').next().unwrap());
    let origin = ("origin", page.origin.as_str());
    let refused: [(Method, &str, &[_], u16, &str); 7] = [
        (Method::GET, "/", &[], 403, "needs the secret"),
        (Method::POST, "/halt?secret=0", &[origin], 403, "needs the secret"),
        (Method::POST, "/halt", &[cookie], 403, "did not come from this page"),
        (
            Method::POST,
            "/halt",
            &[cookie, ("origin", "http://example.com")],
            403,
            "did not come from",
        ),
        (Method::GET, "/", &[cookie, ("host", "example.com")], 403, "does not answer to that name"),
        (Method::GET, "/halt", &[cookie], 404, "no such page"),
        (Method::GET, "/picture/1/x/..%2F..%2Fweb%2Fsecret.json", &[cookie], 404, "no such page"),
    ];
    for (method, path, headers, status, why) in refused {
        let answer = page.ask(method, path, headers);
        assert_eq!(answer.0, status, "{path}");
        assert_has(&answer.2, why);
    }
    assert!(!night.checkout().join(".halt").exists());
    let home = page.ask(Method::GET, "/", &[cookie, ("host", "laptop")]).2;
    assert_has(&home, "The sandbox is off, so agents run as you.");
    assert_has(&home, "Not running: work waits for watch (#1)");
    assert_eq!(page.ask(Method::POST, "/halt", &[cookie, origin]).0, 200);
    assert!(night.checkout().join(".halt").exists());

    night.relay("web").expect(0, &page.secret);
    night.relay("web --new-secret").expect(2, "serving the page already");
    night.relay("web --listen 0.0.0.0").expect(2, "could open the page to the internet");
    night
        .relay("service install --print --web --listen 127.0.0.1:8123")
        .expect(0, "--listen=127.0.0.1:8123");
    assert!(!night.relay("service install --print").text.contains("-web."));
}

#[test]
fn a_sandboxed_build_can_neither_reach_the_page_nor_read_its_secret() {
    let (Some(_), Some(_)) = (require("bwrap"), require("python3")) else { return };
    let night = Night::new("sandbox: true");
    let page = Page::start(&night, "");
    let secret_file = night.sh("ls ~/home/*/web/secret.json");
    let port = page.origin.rsplit(':').next().unwrap();
    let script = format!(
        "cat '{secret_file}' > /dev/null && echo read; \
         python3 -c 'import socket; socket.create_connection((\"127.0.0.1\", {port}))' && echo reached; true"
    );
    assert_eq!(night.sh(&script), "read\nreached");
    let inside = night.relay_with("sandbox -- sh -c", &script);
    inside.expect(0, "No such file").expect(0, "Connection refused");

    drop(page);
    let other = Night::new(&format!("sandbox: {{allow: ['localhost:{}']}}", 18_123));
    other.relay("web --listen 127.0.0.1:18123").expect(2, "lets builds reach localhost:18123");
}

#[test]
fn a_night_is_decided_in_the_browser_with_no_reload() {
    let Some(driver) = require("chromedriver") else { return };
    let night = Night::new("deliver: merge\nparallel: 3\nscope: {protected: [2.txt]}");
    night.agent(&format!(
        r#"case $RELAY_BRIEF in
        1) echo 'Question: {MARKUP}?' > "$RELAY_REPORT" ;;
        2) echo '{MARKUP}' > 2.txt ;;
        3) echo 'Still thinking'; touch ~/started; wait_for never ;;
        esac"#
    ));
    night.brief("a", format!("Brief: #1 — {MARKUP}\n\nAsk."));
    night.brief("b", "Brief: #2 — Change it\n\nChange.");
    night.relay("run").expect(1, "is WAITING");
    night.brief("c", "Brief: #3 — Think\n\nThink.");
    night.relay("watch").expect(0, "");
    night.wait_for_file("started");

    // No role is running, so each brief stays as a decision leaves it.
    let page = Page::start(&night, "");
    let checks = format!(
        r##"```checks
- name: it reads
  page: /?secret={secret}
  viewports: [desktop]
  steps:
    - text: {{in: blockquote.question, has: "{MARKUP}"}}
    - text: {{in: "#logs", has: Still thinking}}
    - tap: ".held h3 a"
    - text: {{in: .diff ins, has: "{MARKUP}"}}
    - count: {{of: img, is: 0}}
- name: it decides
  page: /?secret={secret}
  viewports: [phone]
  steps:
    - type: {{into: "#add textarea", text: Something new}}
    - type: {{into: "#answer-1 textarea", text: Green}}
    - press: Tab
    - press: Enter
    - text: {{in: "#toast", has: "#1 is OPEN, with your answer"}}
    - tap: "#toast"
    - tap: "#approve-2 button"
    - text: {{in: "#toast", has: "#2 is approved"}}
    - tap: "#toast"
    - count: {{of: article.held, is: 0}}
    - text: {{in: "#add textarea", has: Something new}}
    - tap: "#add button"
    - text: {{in: "#open", has: Something new}}
    - tap: "#toast"
    - tap: "#engine summary"
    - tap: "#engine button"
    - text: {{in: "#toast", has: .halt is set}}
    - tap: "#toast"
    - tap: ".halt button"
    - count: {{of: article.halt, is: 0}}
```"##,
        secret = page.secret
    );
    let plan = Plan {
        candidate: page.origin.clone(),
        control: None,
        pages: vec![],
        checks: relay_protocol::Brief::parse("a.md", checks.as_bytes()).unwrap().checks,
        evidence: night.path("shots"),
        schemes: vec![Scheme::Dark],
        sign_ins: Default::default(),
    };
    let marker = relay_process::Marker::new("web", &std::process::id().to_string());
    let settings =
        Settings { driver: Some(driver), patience: Duration::from_secs(30), ..Settings::default() };
    let findings = relay_browser::review(&settings, &plan, &marker, &|| false).unwrap();
    assert_eq!(findings.failures(), [""; 0]);
    assert_has(&night.filed("a"), "answer by Owner (page)");
    assert_eq!(header(&night.filed("b"), "Approved"), night.git("rev-parse relay/2-change-it"));
}
