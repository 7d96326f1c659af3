//! Shell commands as agents.

use std::cell::Cell;
use std::fs;
use std::os::unix::fs::symlink;
use std::time::Duration;

use night_relay_agent::{Ending, Provider, Request, preflight};
use tempfile::TempDir;

use crate::{request, run};

fn command(script: &str) -> (TempDir, Request) {
    let (folder, request) = request(Provider::Command);
    (folder, Request { command: Some(script.to_owned()), ..request })
}

#[test]
fn gets_the_prompt_word_for_word_and_its_environment() {
    let (_folder, mut request) = command(r#"cat; echo " $RELAY_BRIEF""#);
    request.prompt = "/usage $(touch x) 'é'".into();
    request.env.push(("RELAY_BRIEF".into(), "62".into()));
    let outcome = run(&request);
    assert_eq!(
        (outcome.ending, outcome.last_words.as_str()),
        (Ending::Finished, "/usage $(touch x) 'é' 62")
    );
}

#[test]
fn goes_by_the_exit_code() {
    for (script, kind, says) in [
        ("echo no luck >&2; exit 3", "Failed", "code 3: no luck"),
        ("./missing-agent", "CannotStart", "missing-agent"),
        ("exit 75", "Outage", "75"),
        (" ", "CannotStart", "Set agent.command"),
    ] {
        let (_folder, request) = command(script);
        let ending = format!("{:?}", run(&request).ending);
        assert!(ending.starts_with(kind) && ending.contains(says), "{script}: {ending}");
    }
}

#[test]
fn endless_spending_is_ended_in_mid_stream() {
    let event = r#"echo '{"type":"assistant","message":{"usage":{"input_tokens":100000}}}'"#;
    let (_folder, mut request) = command(&format!("while :; do {event}; sleep 0.05; done"));
    request.max_usd = Some(1.0);
    let outcome = run(&request);
    assert_eq!(outcome.ending, Ending::OverBudget);
    assert!(outcome.usage.estimated && outcome.usage.usd > 1.0, "{outcome:?}");

    request.command = Some(event.to_owned());
    assert_eq!(run(&request).ending, Ending::Finished);
}

#[test]
fn limits_and_cancelling_end_it() {
    let (_folder, request) = command("echo working; sleep 600");
    let short = Duration::from_millis(100);
    assert_eq!(run(&Request { silence: short, ..request.clone() }).ending, Ending::Silent);
    assert_eq!(run(&Request { timeout: short, ..request.clone() }).ending, Ending::TimedOut);
    let seen = Cell::new(false);
    let outcome = night_relay_agent::run(&request, &|| seen.get(), &mut |progress| {
        seen.set(progress.action == "working")
    });
    assert_eq!(outcome.ending, Ending::Cancelled);
}

#[test]
fn a_claude_that_stays_alive_after_its_result_has_finished() {
    let (folder, mut request) = request(Provider::Claude);
    let program = folder.path().join("claude");
    symlink(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lingering-claude"), &program).unwrap();
    request.command = Some(program.display().to_string());
    assert_eq!(run(&request).ending, Ending::Finished);

    fs::remove_file(program).unwrap();
    assert!(
        matches!(run(&request).ending, Ending::CannotStart(message) if message.contains("installed"))
    );
}

#[test]
fn preflight_finds_a_broken_command() {
    let refusal = |command| preflight(Provider::Command, command, &[]).unwrap_err().to_string();
    assert!(refusal(None).contains("Set agent.command"));
    assert!(refusal(Some("echo 'open")).contains("not valid shell"));
    assert!(refusal(Some("no-such-agent --go")).contains("no-such-agent, which is missing"));
    for fine in ["cat", "./agent.sh", "MODE=x agent", "if true; then cat; fi"] {
        preflight(Provider::Command, Some(fine), &[]).unwrap();
    }
}
