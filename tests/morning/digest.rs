//! `relay digest`.

use relay_browser::{Plan, Scheme, Settings};
use relay_testkit::{
    Model, Night, Reply, Server, Step, as_ordinary_user, assert_has, require, wait_until,
};
use serde_json::Value;

const MARKUP: &str = "<img src=x onerror=alert(1)> *bold* & \"more\"";

/// One brief has landed for $1.25 with a flag, and one asks a question.
fn busy_night() -> Night {
    let night = Night::new("scope: {protected: [1.txt]}");
    night.agent(
        r#"[ -z "$RELAY_ANSWER" ] || { echo '{"summary": "Answer the question."}' > "$RELAY_ANSWER"; exit; }
        [ $RELAY_BRIEF = 1 ] || { printf 'Question: Blue or green?\n- Blue' > "$RELAY_REPORT"; exit; }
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
        .expect(0, "3 things need you. 0 shipped, 1 landed and not yet shipped. It cost $1.25.")
        .expect(0, "Merge relay/integrated into main")
        .text
        .clone();
    assert_has(&text, "the agent asks: Blue or green?\n      - Blue\n      Next: relay answer 2");
    assert_has(&text, "flagged: 1.txt");
    assert_has(&text, "On relay/integrated, for you to merge; 1 file, +0 −0");
    assert_eq!(night.relay("digest . .").text.lines().next(), text.lines().next());
    night
        .relay("digest --format markdown")
        .expect(0, r"- #1 \<img src=x onerror=alert(1)\> \*bold\*");
    let json: Value = serde_json::from_str(&night.relay("digest --json --summary").text).unwrap();
    assert_eq!(
        (&json["needs_you"][0]["kind"], &json["usd"], &json["summary"]),
        (&"question".into(), &1.25.into(), &"Answer the question.".into())
    );
    night.relay("digest --since 1ns").expect(0, "3 things need you. 0 shipped, 1 landed");

    night.sh(&format!(
        "ln -s '{}' ../shop; mv ../shop/../remote.git ../shop/../gone.git",
        other.checkout().display()
    ));
    night.relay("digest . ../shop").expect(1, "../shop could not be read").expect(1, "1 landed");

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
fn the_digest_shows_each_briefs_present_state_and_puts_production_first() {
    let night = busy_night();
    night.relay("approve 1").expect(0, "#1 is accepted as it landed");
    night.relay("digest").expect(0, "2 things need you").expect(0, "not yet shipped\n  #1 ");
    night.elsewhere("main", "git merge -q --squash origin/relay/integrated");
    night.relay("digest").expect(0, "1 thing needs you. 1 shipped.").expect(0, "On main");

    night.brief("c", "Brief: #3 — שלום\n\nNobody is there to build this.");
    let digest = night.relay("digest");
    digest.expect(0, "Relay is not at work\n      Not running: work waits for watch (#3)");
    digest.expect(0, "Still open\n  #3 \u{2068}שלום\u{2069}\n");

    let halt = format!(
        "Halt: canary — reverted: #1 broke it ({}) and was reverted. Production has NOT recovered, so look at it now. Fix it.",
        "long ".repeat(200)
    );
    night.elsewhere("main", &format!("echo '{halt}' >> COWORK-STATUS.md"));
    for (form, start) in [("text", ""), ("markdown", "# ")] {
        let text = night.relay(&format!("digest --format {form}")).text;
        assert!(text.starts_with(&format!("{start}Production has NOT recovered. ")), "{text}");
        assert_has(&text, "so look at it now. Fix it.");
    }
    night.relay("digest --format html").expect(0, "<h1>Production has NOT recovered. ");
    let json: Value = serde_json::from_str(&night.relay("digest --json").text).unwrap();
    assert_eq!(json["needs_you"][0]["kind"], "production");
    night.relay("status").expect(0, "Halted: production has NOT recovered");
}

#[test]
fn the_page_fits_a_phone_and_a_desktop_and_markup_stays_text() {
    let Some(driver) = require("chromedriver") else { return };
    let night = busy_night();
    let change = night.git("log --format=%B relay/integrated | sed -n 's/^Relay-Change: #1 //p'");
    let folder = format!("$(echo ../home/*)/evidence/1/{}", &change[..8]);
    let shots = night.sh(&format!("mkdir -p {folder}; cd {folder}; pwd"));
    for side in ["control", "candidate"] {
        std::fs::copy(
            concat!(env!("CARGO_MANIFEST_DIR"), "/docs/morning.png"),
            format!("{shots}/01-home-desktop-{side}.png"),
        )
        .unwrap();
    }
    // This view does not fit into the page.
    std::fs::write(format!("{shots}/02-large-desktop-candidate.png"), vec![0; 15_000_001]).unwrap();
    night.relay("digest --out ../digest.htm").expect(0, "");
    let page = night.read("digest.htm");
    assert_has(&page, "1 of 2 views are left out here.");
    let site =
        Server::start(move |_| Reply::new(200, page.clone()).header("content-type", "text/html"));
    let checks = format!(
        "```checks\n- name: it reads\n  viewports: [phone, desktop]\n  steps:\n    - text: {{in: .flagged h3, has: {MARKUP:?}}}\n    \
         - count: {{of: img, is: 2}}\n    - tap: figure img\n    - tap: 'figure:target .close'\n    - tap: '#timeline summary'\n    - text: {{in: ol, has: landed on}}\n```"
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
