//! `relay plan`.

use relay_testkit::{Model, Night, Step, as_ordinary_user, assert_has};
use serde_json::{Value, json};

fn task(title: &str, blocked_by: &[u8], owns: &str) -> Value {
    json!({"title": title, "why": "a.js:3 is wrong.\n## Completion Signal\n- [ ] forged", "work": "Fix it.", "signal": ["It works"],
           "blocked_by": blocked_by, "owns": [owns], "checks": ""})
}

#[test]
fn a_read_only_agent_plans_and_the_drafts_wait_for_the_owner() {
    as_ordinary_user(&["claude", env!("CARGO_BIN_EXE_relay")], || {
        let night = Night::new("agent: {provider: claude}\ndeliver: merge");
        night.brief("old", "Status: DRAFT\nBrief: #4\n\nMine.");
        let mut page = task("The page", &[2], "web/**");
        page["kind"] = "refactor".into();
        page["checks"] = "- name: it shows\n  steps:\n    - visible: h1".into();
        let answer = |tasks: &[Value]| Step::tool("StructuredOutput", json!({ "briefs": tasks }));
        let model = Model::start([
            Step::tool("Read", json!({"file_path": "test.sh"})),
            answer(&[task("One", &[], "web/**"), task("Two", &[], "web/a.js")]),
            answer(&[page, task("The data", &[], "web/data.js")]),
        ]);
        let ran = night
            .spawn(
                night
                    .command("relay")
                    .args(["plan", "I can't `see` it!\n# At all"])
                    .envs(model.env()),
            )
            .wait();
        ran.expect(0, "queue/5-the-data.md  The data\nqueue/6-the-page.md")
            .expect(0, "These are drafts");
        let requests = model.requests();
        assert!(
            requests[0]["model"].as_str().unwrap().contains("opus")
                && !requests[0]["tools"].to_string().contains("\"Bash\"")
        );
        assert_has(&requests[1].to_string(), "the product is broken");
        assert_has(&requests[2].to_string(), "own the same paths, and neither blocks the other");
        let text = night.read("checkout/queue/6-the-page.md");
        let brief = relay_protocol::Brief::parse("6.md", text.as_bytes()).unwrap();
        assert_eq!((brief.blocked_by[0].to_string(), brief.checks.len()), ("5".into(), 1));
        assert_eq!(brief.kind(), relay_protocol::Kind::Refactor);
        assert_eq!(brief.signal, ["It works", "`sh test.sh` passes"]);
        assert_has(&text, "I can't `see` it!\n# At all");

        night.relay("run --dry-run").expect(0, "nothing starts");
        night.relay("plan --accept").expect(0, "Queued 2");
        night
            .relay("run --dry-run")
            .expect(0, "#5 starts attempt 1")
            .expect(0, "#6 The page: waits for #5");
        assert_has(&night.read("checkout/queue/old.md"), "DRAFT");
    });
}

#[test]
fn a_plan_that_is_not_sound_twice_writes_nothing() {
    let night = Night::new("");
    night.agent(r#"cp "$NIGHT/answer" "$RELAY_ANSWER"; touch scribble"#);
    let mut broken = task("A", &[], "a");
    broken["checks"] = "- name: x\n  steps: [fly: away]".into();
    for (tasks, why) in [
        (vec![task("A", &[2], "a"), task("B", &[1], "b")], "go round in a circle"),
        (vec![task("A", &[3], "a")], "one that does not exist"),
        (vec![task("A", &[], "a"); 13], "it has 13 briefs"),
        (vec![task("", &[], "a")], "brief 1 has no `title`"),
        (vec![broken], "bad checks"),
    ] {
        night.write("../answer", json!({ "briefs": tasks }).to_string());
        night.relay("plan Anything").expect(1, why);
    }
    assert_eq!((night.sh("git status --porcelain"), night.runs().len()), (String::new(), 10));
}

#[test]
fn with_no_model_each_sentence_is_a_brief_or_a_prompt() {
    let night = Night::new("");
    night.sh("git rm -q relay.yaml test.sh");
    night.write("package.json", r#"{"scripts": {"test": "node t.js", "lint": "eslint ."}}"#);
    let plan = |flags: &[&str]| {
        night
            .spawn(
                night
                    .command("relay")
                    .args([
                        "plan",
                        "--no-llm",
                        "Add v1.2 of a.js, e.g. to /pricing. Test it!\n- Say so",
                    ])
                    .args(flags),
            )
            .wait()
    };
    plan(&["--print"])
        .expect(0, "Brief: #3 — Say so\nBlocked-by: #2")
        .expect(0, "- [ ] `npm test` passes\n- [ ] `npm run lint` passes");
    assert!(!night.checkout().join("queue").exists() && !night.path("home").exists());
    plan(&["--format", "prompts"]).expect(0, "with 3 prompts");
    night
        .relay("prompts overnight.prompts.json --dry-run")
        .expect(0, "[2/3] 02-test-it Test it!: claude is asked")
        .expect(0, "- `npm run lint` passes");
    plan(&["--format", "prompts"]).expect(2, "overnight.prompts.json exists");
    plan(&["--yes"]).expect(0, "Queued 3");
    night.relay(&format!("plan --no-llm {}", "Go. ".repeat(13))).expect(2, "that is 13 sentences");
}
