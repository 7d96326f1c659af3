//! The state and the judge, on what Claude Code 2.1.358 printed against a scripted API (trimmed of
//! unread fields).

use relay_process::{Marker, Stream};
use serde_json::json;

use super::*;
use crate::render_log_line;

fn captured(name: &str) -> String {
    std::fs::read_to_string(format!(
        "{}/tests/streams/claude/{name}.jsonl",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap()
}

fn read(stream: &str) -> RunState {
    let mut state = RunState::default();
    stream.lines().for_each(|line| state.read_line(Provider::Claude, Stream::Stdout, line));
    state
}

fn judged(provider: Provider, stream: &str, end: End) -> Ending {
    ending(provider, &read(stream), end, "2026-12-25T16:42:00Z".parse().unwrap())
}

#[test]
fn each_captured_run_gets_its_ending_from_either_provider() {
    for (name, code, kind, says) in [
        ("commit", 0, "Finished", ""),
        ("drop-once", 0, "Finished", ""),
        ("usage-warning", 0, "Finished", ""),
        ("subagent-background", 0, "Finished", ""),
        ("slash", 0, "Failed", "without asking the model"),
        ("sigint", 0, "Failed", "aborted_tools"),
        ("sigterm", 143, "Failed", "code 143"),
        ("max-turns", 1, "Failed", "maximum number of turns"),
        ("too-long", 1, "Failed", "Prompt is too long"),
        ("unknown-model", 1, "Failed", "no-such-model"),
        ("spend-cap", 1, "OverBudget", ""),
        ("401", 1, "LoginExpired", "claude auth login"),
        ("no-key", 1, "LoginExpired", "Not logged in"),
        ("low-credit", 1, "NoCredit", "Credit balance is too low"),
        ("usage-limit", 1, "UsageLimit", "2026-12-25T18:41:56Z"),
        ("429", 1, "Outage", "429"),
        ("500", 1, "Outage", "500"),
        ("drop", 1, "Outage", "ECONNRESET"),
        ("refused", 1, "Outage", "ECONNREFUSED"),
    ] {
        for provider in [Provider::Claude, Provider::Command] {
            let ending = format!("{:?}", judged(provider, &captured(name), End::Exited(code)));
            assert!(
                ending.starts_with(kind) && ending.contains(says),
                "{name}, {provider:?}: {ending}"
            );
        }
    }
}

#[test]
fn two_results_are_one_cost_and_two_sessions_are_two() {
    let usage = read(&captured("subagent-background")).usage();
    assert!((usage.usd - 0.00242).abs() < 1e-9 && !usage.estimated, "{usage:?}");
    let usage = read(&(captured("commit") + &captured("usage-warning"))).usage();
    assert!((usage.usd - 0.002).abs() < 1e-9, "{usage:?}");
    assert_eq!((usage.input_tokens, usage.output_tokens), (300, 60));
}

#[test]
fn a_run_with_no_result_is_estimated_and_each_message_counts_once() {
    let usage = json!({"input_tokens": 1_000_000, "output_tokens": 1});
    let block = json!({"type": "assistant", "message": {"id": "m", "model": "claude-sonnet-5-6", "usage": usage}});
    let usage = read(&format!("{block}\n{block}")).usage();
    assert!(usage.estimated && (usage.usd - 2.0).abs() < 0.01, "{usage:?}");
    assert_eq!(usage.input_tokens, 1_000_000);
}

#[test]
fn denied_tools_are_named() {
    assert_eq!(read(&captured("hook-exit2")).denied, ["Bash"]);
    assert!(read(&captured("commit")).denied.is_empty());
}

#[test]
fn a_phrase_counts_only_in_a_message_marked_as_an_api_error() {
    let limit = "You've hit your limit · resets 6:41pm (UTC)";
    let disabled = "Your usage allocation has been disabled by your admin";
    let marked = |said| {
        let content = json!([{"type": "text", "text": said}]);
        let event =
            json!({"type": "assistant", "error": "rate_limit", "message": {"content": content}});
        judged(Provider::Claude, &event.to_string(), End::Exited(1))
    };
    let reset = "2026-12-25T18:41:00Z".parse().ok();
    assert!(matches!(marked(limit), Ending::UsageLimit { resets_at, .. } if resets_at == reset));
    assert!(matches!(marked(disabled), Ending::NoCredit(_)));
    for said in [limit, disabled] {
        assert_eq!(
            judged(Provider::Claude, &captured("commit").replace("Done.", said), End::Exited(0)),
            Ending::Finished
        );
        assert!(matches!(judged(Provider::Command, said, End::Exited(1)), Ending::Failed(_)));
    }
}

#[test]
fn silence_during_api_retries_is_an_outage() {
    let retrying: Vec<_> = captured("500").lines().take(2).map(str::to_owned).collect();
    assert!(matches!(
        judged(Provider::Claude, &retrying.join("\n"), End::Silent),
        Ending::Outage(_)
    ));
    assert_eq!(judged(Provider::Claude, &retrying[0], End::Silent), Ending::Silent);
}

#[test]
fn a_full_window_stops_only_a_run_that_is_still_going() {
    let mut request = Request::new(Provider::Claude, "", ".", Marker::new("test", ""), "log");
    let whole = captured("usage-warning");
    let unfinished = read(whole.trim_end().rsplit_once('\n').unwrap().0);
    request.max_usage = Some(0.95);
    assert_eq!(reason_to_stop(&request, &unfinished), None);
    request.max_usage = Some(0.8);
    let stopped = reason_to_stop(&request, &unfinished);
    assert!(
        matches!(stopped, Some(Ending::UsageLimit { resets_at: Some(_), message }) if message.starts_with("92%"))
    );
    assert_eq!(reason_to_stop(&request, &read(&whole)), None);
}

#[test]
fn a_log_reads_as_a_story() {
    let log = captured("commit") + "\u{1b}[31mplain\u{1b}[0m\n{\"type\":\"rate_limit_event\"}";
    let expected = [
        "== started claude-opus-5-6",
        r#"> Bash: echo change >> README.md && git commit -qam "agent change" && git log --oneline | wc -l"#,
        "    2",
        "Done.",
        "== finished ($0.00)",
        "plain",
    ];
    assert_eq!(log.lines().filter_map(render_log_line).collect::<Vec<_>>(), expected);
}

/// The messages are those of `codex-rs/protocol/src/error.rs`.
#[test]
fn codexs_capacity_and_credit_errors_are_not_the_agents_failures() {
    for (message, kind) in [
        ("Selected model is at capacity. Please try a different model.", "Outage"),
        ("Policy-restricted capacity is unavailable. Please try again later.", "Outage"),
        ("Error while reading the server response: error decoding response body", "Outage"),
        ("Your workspace is out of credits. Add credits to continue.", "NoCredit"),
        (
            "Your workspace is out of credits. Ask your workspace owner to refill in order to continue.",
            "NoCredit",
        ),
        (
            "You hit your spend cap set in your workspace. Increase your spend cap to continue.",
            "NoCredit",
        ),
        (
            "To use Codex with your ChatGPT plan, upgrade to Plus: https://chatgpt.com/explore/plus.",
            "NoCredit",
        ),
        (
            "You've hit your usage limit. Visit the settings to purchase more credits or try again later.",
            "UsageLimit",
        ),
        ("unexpected status 400 Bad Request: the queue is at capacity", "Failed"),
        ("Codex ran out of room in the model's context window.", "Failed"),
    ] {
        let mut state = RunState::default();
        let said = json!({"type": "item.completed", "item": {"type": "agent_message", "text": "It is out of credits."}});
        for event in [
            json!({"type": "thread.started"}),
            said,
            json!({"type": "turn.failed", "error": {"message": message}}),
        ] {
            state.read_line(Provider::Codex, Stream::Stdout, &event.to_string());
        }
        let ending = format!("{:?}", ending(Provider::Codex, &state, End::Exited(1), Utc::now()));
        assert!(ending.starts_with(kind), "{message}: {ending}");
    }
}
