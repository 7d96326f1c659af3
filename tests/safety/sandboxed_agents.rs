//! The real agent CLIs in the sandbox, against a scripted model on loopback.

use relay_testkit::{Model, Night, Step, as_ordinary_user, assert_has, header, require};
use serde_json::{Value, json};

const NOTES: &str = "for the reviewer";
const REVIEWED: &str = "deliver: merge\nreview: {agent: true}";

fn approval() -> Value {
    json!({"lines": [{"line": 1, "met": true, "why": "I read it"}], "objections": []})
}

/// Has the agent build a brief, and checks what it saw of its own folder and of the owner's. In
/// `review` it reads `notes`, and approves. Gives its last request to the model.
fn builds_a_brief(night: &Night, login: &str, review: [Step; 2]) -> String {
    night.write("notes", NOTES);
    night.write("../.ssh/key", "secret");
    night.write(&format!("../{login}"), "{}");
    let folder = login.rsplit_once('/').unwrap().0;
    night.write(&format!("../{folder}/history.jsonl"), "secret");
    night.brief("a", "Greet the reader.");
    let work = format!(
        "cat ~/.ssh/key ~/{folder}/history.jsonl ~/{login} > seen; echo >> ~/{login}; \
         git add -A && git commit -qm Greet"
    );
    let build = [Step::shell("git push origin main"), Step::shell(&work), Step::text("Done.")];
    let model = Model::start(build.into_iter().chain(review));
    night.write("test.sh", format!("test ! -e ~/{login}"));
    night.sh("git add notes test.sh; git commit -qm Tests; git push -q");
    let mut run = night.command("relay");
    run.arg("run").envs(model.env_for_codex_and_pi(&night.path(""))).env("SHELL", "/bin/bash");
    night.spawn(&mut run).wait().expect(0, "#1 is DONE");
    assert_eq!(night.show("main", "seen"), "{}");
    assert_eq!(night.read(login), "{}\n", "a refreshed login must reach the owner's file");
    assert_has(&model.requests()[2].to_string(), "would ship work");
    assert!(!night.filed("a").contains("refused"), "{}", night.filed("a"));
    assert_eq!(night.processes(), [0; 0]);
    model.requests().last().unwrap().to_string()
}

fn night(provider: &str) -> Option<Night> {
    require("bwrap")?;
    let tools = require(provider)?.canonicalize().unwrap();
    let tools = tools.ancestors().find(|folder| folder.ends_with("tools")).unwrap_or(&tools);
    let agent = format!("agent: {{provider: {provider}, command: {:?}}}", require(provider)?);
    Some(Night::new(&format!("{REVIEWED}\nsandbox: {{read: [{tools:?}]}}\n{agent}")))
}

#[test]
fn codex_builds_a_brief_inside() {
    let Some(night) = night("codex") else { return };
    let review = builds_a_brief(
        &night,
        ".codex/auth.json",
        [Step::shell("cat notes"), Step::text(&approval().to_string())],
    );
    // As root, Codex cannot make its own sandbox inside Relay's, and so reviews the diff alone.
    if !relay_process::is_root() {
        assert_has(&review, NOTES);
    }
}

#[test]
fn pi_builds_a_brief_inside() {
    let Some(night) = night("pi") else { return };
    let review = builds_a_brief(
        &night,
        ".pi/agent/auth.json",
        [Step::tool("read", json!({"path": "notes"})), Step::text(&approval().to_string())],
    );
    assert_has(&review, NOTES);
}

#[test]
fn claude_builds_a_brief_inside_and_tells_its_cost_when_it_is_halted() {
    as_ordinary_user(&["claude", "bwrap", env!("CARGO_BIN_EXE_relay")], || {
        let night = Night::new(&format!(
            "{REVIEWED}\nsandbox: {{write: [../out]}}\nagent: {{provider: claude}}"
        ));
        let review = builds_a_brief(
            &night,
            ".claude/.credentials.json",
            [
                Step::tool("Read", json!({"file_path": "notes"})),
                Step::tool("StructuredOutput", approval()),
            ],
        );
        assert_has(&review, NOTES);
        assert!(header(&night.filed("a"), "Spent").starts_with('$'));

        night.brief("b", "Work for long.");
        let model = Model::start([Step::shell("touch ~/out/ready; sleep 100")]);
        let run = night
            .spawn(night.command("relay").arg("run").envs(model.env()).env("SHELL", "/bin/bash"));
        night.wait_for_file("out/ready");
        night.write(".halt", "");
        run.wait().expect(3, ".halt");
        assert_has(&night.sh("cat ../home/*/logs/briefs/2/*"), "\"total_cost_usd\"");
    });
}
