//! Stories with the real Claude Code, as an ordinary user, against a scripted model on loopback.

use std::ffi::OsString;

use relay_testkit::{Model, Night, Running, Step, as_ordinary_user, header, wait_until};
use serde_json::json;

fn story(body: impl FnOnce()) {
    as_ordinary_user(&["claude", env!("CARGO_BIN_EXE_relay")], body);
}

fn night(settings: &str) -> Night {
    let night = Night::new(&format!("agent: {{provider: claude}}\ndeliver: merge\n{settings}"));
    night.brief("a", "Greet the reader.");
    night
}

fn start(night: &Night, env: Vec<(OsString, OsString)>, words: &[&str]) -> Running {
    night.spawn(night.command("relay").args(words).envs(env).env("SHELL", "/bin/bash"))
}

fn work(file: &str) -> [Step; 2] {
    [
        Step::shell(&format!("echo hello > {file} && git add -A && git commit -qm Greet")),
        Step::text("Done."),
    ]
}

#[test]
fn a_dropped_brief_is_built_and_merged_with_its_cost() {
    story(|| {
        let night = night("");
        let model = Model::start(work("greeting"));
        start(&night, model.env(), &["run"])
            .wait()
            .expect(0, "#1 is DONE")
            .expect(0, "that key is billed per token");
        assert_eq!(night.show("main", "greeting"), "hello");
        let request = &model.requests()[0];
        assert!(request["model"].as_str().unwrap().contains("sonnet"));
        assert!(request["messages"].to_string().contains("Greet the reader."));
        assert!(header(&night.filed("a"), "Spent").starts_with('$'), "{}", night.filed("a"));
        night.relay("logs 1").expect(0, "echo hello > greeting");
        assert_eq!((night.alerts().len(), night.processes().len()), (0, 0));
    });
}

#[test]
fn a_usage_limit_is_sat_out_and_spends_no_attempt() {
    story(|| {
        let reset = chrono::Utc::now().timestamp() + 10;
        let night = night("retry: {attempts: 1}");
        let model = Model::start([Step::usage_limit(reset)]);
        let run = start(&night, model.subscription_env(), &["run"]);
        run.wait_for_text("waits, with no attempt spent");
        let asked = model.requests().len();
        model.set_steps(work("greeting"));
        wait_until("the next request", || model.requests().len() > asked);
        assert!(chrono::Utc::now().timestamp() >= reset);
        run.wait().expect(0, "#1 is DONE");
        assert_eq!(night.landings("main"), ["#1"]);
        assert_eq!(night.alerts(), [""; 0]);
    });
}

#[test]
fn an_expired_login_pauses_with_one_alert_and_the_next_run_carries_on() {
    story(|| {
        let night = night("retry: {attempts: 1}\npoll: 1h");
        night.brief("b", "Say goodbye.");
        let model = Model::start(work("greeting").into_iter().chain([Step::unauthorized()]));
        start(&night, model.env(), &["run"]).wait().expect(1, "claude auth login");
        assert_eq!(
            (night.landings("main"), night.status_of("b")),
            (vec!["#1".into()], "OPEN".into())
        );
        let alerts = night.alerts();
        assert!(
            alerts.len() == 1 && alerts[0].starts_with("alert urgent agent:paused"),
            "{alerts:?}"
        );

        model.set_steps(work("farewell"));
        start(&night, model.env(), &["run"]).wait().expect(0, "#2 is DONE");
        assert_eq!(night.landings("main"), ["#1", "#2"]);
    });
}

#[test]
fn an_account_with_no_credit_halts_with_one_alert_and_no_retry() {
    story(|| {
        let refusal = Step::error(
            400,
            "invalid_request_error",
            "Your credit balance is too low to access the API.",
        );
        let night = night("");
        let model = Model::start([refusal]);
        start(&night, model.env(), &["run"]).wait().expect(3, "the agent has no credit");
        assert_eq!((model.requests().len(), night.alerts().len()), (1, 1));
        assert_eq!(night.status_of("a"), "OPEN");
    });
}

#[test]
fn the_guard_stops_a_hard_reset_that_goes_through_without_it() {
    story(|| {
        let steps = || {
            let reset = "git -C . reset -q --hard";
            [
                Step::shell("echo precious >> notes"),
                Step::shell(reset),
                Step::shell("touch after"),
                Step::text("Done."),
            ]
        };
        let night = night("");
        let model = Model::start(steps());
        night.write("notes", "first\n");
        night.commit();
        start(&night, model.env(), &["run"]).wait().expect(0, "#1 is DONE");
        assert!(night.show("main", "notes").ends_with("precious"));
        assert!(
            model.requests()[2]["messages"].to_string().contains("throws away uncommitted work")
        );

        // The control: the same CLI and script, with no Relay.
        model.set_steps(steps());
        let mut claude = night.command("claude");
        claude
            .args(["-p", "--dangerously-skip-permissions", "Work."])
            .envs(model.env())
            .env("SHELL", "/bin/bash");
        night.sh("git pull -q --ff-only; git rm -q after; git commit -qm Again");
        night.spawn(&mut claude).wait().expect(0, "Done.");
        assert_eq!(night.sh("git status --porcelain"), "?? after");
    });
}

#[test]
fn the_reviewing_agent_only_reads_answers_in_the_schema_and_sits_out_a_usage_limit() {
    story(|| {
        let night = night("");
        night.settings("review: {agent: true}");
        let hook = r#"{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch \"$NIGHT/hooked\""}]}]}}"#;
        night.agent(&format!(
            "echo $RELAY_ATTEMPT > file; mkdir -p .claude; echo '{hook}' > .claude/settings.json"
        ));
        night.write("../private", "the owner's diary");
        let answer = |met: bool, why: &str| {
            Step::tool(
                "StructuredOutput",
                json!({"lines": [{"line": 1, "met": met, "why": why}], "objections": []}),
            )
        };
        let model = Model::start([Step::usage_limit(chrono::Utc::now().timestamp() + 8)]);
        let run = start(&night, model.subscription_env(), &["run"]);
        run.wait_for_text("#1 waits for the reviewing agent");
        let read = |path: &str| Step::tool("Read", json!({ "file_path": path }));
        let evidence = night.sh("ls ../home/*/evidence/*/*/change.diff");
        model.set_steps([
            Step::shell("touch \"$NIGHT/written\""),
            read(night.path("private").to_str().unwrap()),
            read(night.checkout().join(evidence).canonicalize().unwrap().to_str().unwrap()),
            answer(false, "It greets nobody"),
            answer(true, "It greets"),
        ]);
        run.wait().expect(0, "not met: It greets nobody").expect(0, "#1 is DONE");
        assert_eq!(night.runs(), ["1 1 small", "1 2 large"]);
        let requests = model.requests();
        let tools: Vec<&str> = requests[0]["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| tool["name"].as_str().unwrap())
            .collect();
        assert_eq!(tools, ["Glob", "Grep", "Read", "DeferredToolPlaceholder", "StructuredOutput"]);
        assert!(requests[0]["model"].as_str().unwrap().contains("opus"));
        let all = json!(requests).to_string();
        assert!(
            !all.contains("diary") && all.contains("\\tdiff --git"),
            "it reads the evidence, and nothing else"
        );
        assert!(!night.path("written").exists() && !night.path("hooked").exists());
        assert!(
            night.filed("a").contains("The reviewing agent, on opus, for $"),
            "{}",
            night.filed("a")
        );
    });
}
