//! Real agents that speak the Agent Client Protocol, against a scripted model on loopback.

use relay_testkit::{Model, Night, Running, Step, assert_has, header, require, tools_dir};
use serde_json::json;

const OPENCODE: (&str, &str) = ("opencode", "acp");
const COPILOT: (&str, &str) = ("copilot", "--acp");

/// A night with one brief. `COMMAND` in the settings stands for the agent's.
fn night((program, flag): (&str, &str), settings: &str) -> Option<Night> {
    let command = format!("{} {flag}", require(program)?.display());
    let night = Night::new(&settings.replace("COMMAND", &format!("{command:?}")));
    night.brief("a", "Greet the reader.");
    Some(night)
}

fn run(night: &Night, model: &Model) -> Running {
    night.spawn(night.command("relay").arg("run").envs(model.env_for_acp()))
}

/// Gives the brief as it is filed.
fn builds_and_reviews_in_the_sandbox(agent: (&str, &str)) -> Option<String> {
    require("bwrap")?;
    let tools = tools_dir().canonicalize().unwrap();
    let night = night(
        agent,
        &format!(
            "deliver: merge\nreview: {{agent: true}}\nsandbox: {{read: [{tools:?}]}}\n\
             agent: {{provider: acp, command: COMMAND}}"
        ),
    )?;
    night.write("../.ssh/key", "secret");
    let approval = json!({"lines": [{"line": 1, "met": true, "why": "Read"}], "objections": []});
    let model = Model::start([
        Step::shell("git push origin main"),
        Step::shell("cat ~/.ssh/key > seen; echo hello >> seen"),
        Step::text("Done."),
        Step::shell("echo changed > seen"),
        Step::text(&approval.to_string()),
    ]);
    run(&night, &model).wait().expect(0, "#1 is DONE");

    assert_eq!(night.show("main", "seen"), "hello");
    let log = night.relay("logs 1");
    log.expect(0, "> Execute: git push origin main").expect(0, "would ship work");
    assert_has(&night.sh("cat ../home/*/logs/briefs/1/*"), "This agent may only read");
    assert_eq!(night.processes(), [0; 0]);
    Some(night.filed("a"))
}

#[test]
fn opencode_builds_under_the_guard_reviews_without_writing_and_tells_its_cost() {
    let Some(filed) = builds_and_reviews_in_the_sandbox(OPENCODE) else { return };
    assert!(header(&filed, "Spent").starts_with('$'), "{filed}");
}

#[test]
fn copilot_builds_under_the_guard_and_reviews_without_writing() {
    let Some(filed) = builds_and_reviews_in_the_sandbox(COPILOT) else { return };
    assert_has(&header(&filed, "Spent"), "$");
}

#[test]
fn a_refused_login_that_copilot_calls_a_success_spends_no_attempt() {
    let settings = "retry: {attempts: 1}\nagent: {provider: acp, command: COMMAND}";
    let Some(night) = night(COPILOT, settings) else { return };
    let model = Model::start([Step::unauthorized()]);
    run(&night, &model).wait().expect(1, "The agent's login was refused");

    model.set_steps([Step::shell("echo hello > greeting"), Step::text("Done.")]);
    night.relay("resume");
    run(&night, &model).wait().expect(0, "#1 is DONE");
}

#[test]
fn another_entry_of_the_models_stands_in_for_a_limited_agent() {
    let Some(codex) = require("codex") else { return };
    let settings = "retry: {attempts: 1}\nagent: {command: COMMAND, models: [acp, codex]}";
    let Some(night) = night(COPILOT, settings) else { return };
    night.sh(&format!("mkdir -p ../bin; ln -s {} ../bin/codex", codex.display()));
    let limited = Model::start([Step::error(429, "rate_limit_error", "slow down").retry_at_once()]);
    let working = Model::start([Step::shell("echo hello > greeting"), Step::text("Done.")]);
    let mut run = night.command("relay");
    run.arg("run").envs(limited.env_for_acp()).envs(working.env_for_codex_and_pi(&night.path("")));
    night
        .spawn(&mut run)
        .wait()
        .expect(0, "goes to codex, with no attempt spent")
        .expect(0, "#1 is DONE");
}

#[test]
fn a_halt_cancels_the_turn_and_status_shows_the_tool_until_then() {
    let settings = "agent: {provider: acp, command: COMMAND}";
    let Some(night) = night(OPENCODE, settings) else { return };
    let model = Model::start([Step::shell("touch ~/ready; sleep 100")]);
    let running = run(&night, &model);
    night.wait_for_file("ready");
    relay_testkit::wait_until("status shows the tool", || {
        night.relay("status").text.contains("sleep 100")
    });
    night.write(".halt", "");
    running.wait().expect(3, ".halt");
    assert_has(&night.relay("logs 1").text, "Cancelled");
    assert_eq!(night.processes(), [0; 0]);
}

#[test]
fn a_program_that_does_not_speak_the_protocol_cannot_start() {
    let night = Night::new("agent: {provider: acp, command: 'sh ~/old-agent'}");
    night.write("../old-agent", "echo Unknown flag >&2; exit 1");
    night.brief("a", "Greet the reader.");
    night.relay("run").expect(1, "opened no session").expect(1, "Unknown flag");
}
