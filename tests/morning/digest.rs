//! `relay digest`.

use relay_browser::{Plan, Scheme, Settings};
use relay_testkit::{Model, Night, Reply, Server, Step, as_ordinary_user, require, wait_until};
use serde_json::Value;

const MARKUP: &str = "<img src=x onerror=alert(1)> *bold* & \"more\"";

/// One brief has shipped for $1.25 with a flag, and one asks a question.
fn busy_night() -> Night {
    let night = Night::new("scope: {protected: [1.txt]}");
    night.agent(
        r#"[ -z "$RELAY_ANSWER" ] || { echo '{"summary": "Answer the question."}' > "$RELAY_ANSWER"; exit; }
        [ $RELAY_BRIEF = 1 ] || { echo 'Question: Blue or green?' > "$RELAY_REPORT"; exit; }
        touch 1.txt; echo '{"type": "result", "is_error": false, "total_cost_usd": 1.25}'"#,
    );
    night.brief("a", format!("Brief: #1 — {MARKUP} {}\n\nDo it.", "long".repeat(30)));
    night.brief("b", "Brief: #2 — Paint it\n\nDo that.");
    night.relay("run").expect(1, "#1 is DONE");
    night
}

#[test]
fn the_digest_says_what_needs_the_owner_in_each_form_and_goes_out_once_a_morning() {
    let night = busy_night();
    let other = Night::new("");
    let text = night
        .relay("digest")
        .expect(0, "2 things need you. 1 shipped. It cost $1.25.\n\nNeeds you\n")
        .text
        .clone();
    assert!(
        text.find("the agent asks: Blue or green?") < text.find("\nShipped\n")
            && text.contains("flagged: 1.txt"),
        "{text}"
    );
    night
        .relay("digest --format markdown")
        .expect(0, r"- #1 \<img src=x onerror=alert(1)\> \*bold\*");
    let json: Value = serde_json::from_str(&night.relay("digest --json --summary").text).unwrap();
    assert_eq!(
        (&json["needs_you"][0]["kind"], &json["usd"], &json["summary"]),
        (&"question".into(), &1.25.into(), &"Answer the question.".into())
    );
    night.relay("digest --since 1ns").expect(0, "1 thing needs you. 0 shipped. It cost $0.00.");

    night.sh(&format!(
        "ln -s '{}' ../shop; mv ../shop/../remote.git ../shop/../gone.git",
        other.checkout().display()
    ));
    night.relay("digest . ../shop").expect(1, "../shop could not be read").expect(1, "1 shipped");

    let digests = || {
        night
            .alerts()
            .into_iter()
            .filter(|line| line.starts_with("digest normal"))
            .collect::<Vec<_>>()
    };
    night.relay("watchdog").expect(0, "");
    wait_until("every process to end", || night.processes().is_empty());
    assert_eq!(digests().len(), 0);
    night.settings("digest: {at: '07:00'}");
    for _ in 0..2 {
        night.relay("watchdog").expect(0, "");
        wait_until("every process to end", || night.processes().is_empty());
        assert!(
            matches!(&digests()[..], [only] if only.contains("Blue or green?")),
            "{:?}",
            night.alerts()
        );
    }
}

#[test]
fn the_page_fits_a_phone_and_a_desktop_and_markup_stays_text() {
    let Some(driver) = require("chromedriver") else { return };
    let night = busy_night();
    let shots =
        night.sh("mkdir -p $(echo ../home/*)/evidence/1/abc; cd ../home/*/evidence/1/abc; pwd");
    for side in ["control", "candidate"] {
        std::fs::copy(
            concat!(env!("CARGO_MANIFEST_DIR"), "/docs/digest.png"),
            format!("{shots}/01-home-desktop-{side}.png"),
        )
        .unwrap();
    }
    night.relay("digest --out ../digest.html").expect(0, "");
    let page = night.read("digest.html");
    let site =
        Server::start(move |_| Reply::new(200, page.clone()).header("content-type", "text/html"));
    let checks = format!(
        "```checks\n- name: it reads\n  viewports: [phone, desktop]\n  steps:\n    - text: {{in: .shipped h3, has: {MARKUP:?}}}\n    \
         - count: {{of: img, is: 2}}\n    - tap: '#timeline summary'\n    - text: {{in: ol, has: landed on}}\n```"
    );
    let checks = relay_protocol::Brief::parse("a.md", checks.as_bytes()).unwrap().checks;
    let plan = Plan {
        candidate: site.url(),
        control: None,
        pages: vec![],
        checks,
        evidence: night.path("shots"),
        schemes: vec![Scheme::Light],
        sign_ins: Default::default(),
    };
    let marker = relay_process::Marker::new("digest", &std::process::id().to_string());
    let findings = relay_browser::review(
        &Settings { driver: Some(driver), ..Settings::default() },
        &plan,
        &marker,
        &|| false,
    )
    .unwrap();
    assert_eq!((findings.failures(), findings.screenshots().len()), (vec![], 3));
    assert!(site.requests().iter().all(|request| request.url == "/"), "it needs no other file");
}

fn takes_in_its_transcript(
    night: &Night,
    model: &Model,
    words: &[&str],
    folder: &str,
    vendor: &str,
) {
    let mut command = night.command(words[0]);
    command
        .args(&words[1..])
        .arg("Paint the shed.")
        .envs(model.env_for_codex_and_pi(&night.path("")))
        .env("SHELL", "/bin/bash");
    night.spawn(&mut command).wait().expect(0, "Which colour?");
    let json: Value =
        serde_json::from_str(&night.relay(&format!("digest --json --import ../{folder}")).text)
            .unwrap();
    let session = &json["sessions"][0];
    let need = &json["needs_you"][0];
    assert_eq!(
        (&session["title"], &session["source"]),
        (&"Paint the shed.".into(), &format!("{vendor} in checkout").into()),
        "{json:#}"
    );
    assert_eq!(
        (&need["kind"], &need["detail"], &json["estimated"]),
        (&"question".into(), &"Which colour?".into(), &true.into())
    );
    assert!((0.01..0.1).contains(&json["usd"].as_f64().unwrap()), "{json:#}");
    night.relay("digest --import test.sh").expect(1, "it is no transcript");
}

fn model() -> Model {
    Model::start([
        Step::shell("true").tokens(5000, 100),
        Step::text("I looked.\nWhich colour?").tokens(5000, 100),
    ])
}

#[test]
fn claude_codes_own_transcript_is_taken_in() {
    as_ordinary_user(&["claude", env!("CARGO_BIN_EXE_relay")], || {
        takes_in_its_transcript(
            &Night::new(""),
            &model(),
            &["claude", "-p", "--dangerously-skip-permissions"],
            ".claude/projects",
            "Claude Code",
        );
    });
}

#[test]
fn codexs_own_transcript_is_taken_in() {
    let Some(codex) = require("codex") else { return };
    let words = [codex.to_str().unwrap(), "exec", "--dangerously-bypass-approvals-and-sandbox"];
    takes_in_its_transcript(&Night::new(""), &model(), &words, ".codex/sessions", "Codex");
}
