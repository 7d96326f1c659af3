//! Reviews of small sites in real Chromium.

mod lifetime;
mod pages;
mod probes;
mod steps;

use std::time::Duration;

use night_relay_browser::{Findings, Plan, Settings, review};
use relay_process::Marker;
use relay_testkit::{Reply, Server, require};
use tempfile::TempDir;

const HEAD: &str = "<!doctype html><meta name=viewport content='width=device-width,initial-scale=1'><style>body{margin:0}</style>";

fn html(status: u16, body: &str) -> Reply {
    let head = if body.starts_with("<!doctype") { "" } else { HEAD };
    Reply::new(status, format!("{head}{body}")).header("content-type", "text/html; charset=utf-8")
}

/// Serves each body at `/name`, and a bare 404 elsewhere.
fn site(pages: Vec<(String, String)>) -> Server {
    Server::start(move |request| {
        match pages.iter().find(|(name, _)| request.path()[1..] == **name) {
            Some((_, body)) => html(200, body),
            None => html(404, "<!doctype html><p>not found"),
        }
    })
}

struct World {
    settings: Settings,
    marker: Marker,
    dir: TempDir,
}

impl World {
    fn new(scope: &str) -> Option<Self> {
        let settings = Settings {
            driver: Some(require("chromedriver")?),
            patience: Duration::from_millis(1500),
            ..Settings::default()
        };
        let marker = Marker::new(&format!("browsertest{}", std::process::id()), scope);
        Some(Self { settings, marker, dir: TempDir::new().unwrap() })
    }

    fn plan(&self, candidate: &str, control: Option<&str>, checks: &str) -> Plan {
        let candidate = candidate.into();
        let control = control.map(Into::into);
        let checks = relay_checks::parse(checks).unwrap();
        Plan {
            candidate,
            control,
            pages: vec![],
            checks,
            evidence: self.dir.path().join("evidence"),
            schemes: vec![night_relay_browser::Scheme::Light],
            sign_ins: Default::default(),
        }
    }

    fn review(&self, plan: &Plan) -> Findings {
        let findings = review(&self.settings, plan, &self.marker, &|| false).unwrap();
        assert_eq!(self.marker.alive(), [0; 0], "the browser outlived its review");
        findings
    }
}

/// Asserts that `lines` are the expected ones and no others, each known by two of its parts.
#[track_caller]
fn assert_lines(lines: &[String], expected: &[(&str, &str)]) {
    let fits = |line: &String, (subject, reason): &(&str, &str)| {
        line.contains(subject) && line.contains(reason)
    };
    let missing: Vec<_> =
        expected.iter().filter(|one| !lines.iter().any(|line| fits(line, one))).collect();
    let extra: Vec<_> =
        lines.iter().filter(|line| !expected.iter().any(|one| fits(line, one))).collect();
    assert!(
        missing.is_empty() && extra.is_empty(),
        "missing: {missing:#?}\nunexpected: {extra:#?}"
    );
}
