//! What every provider must do, shown on the streams in `tests/streams/<provider>/`.
//!
//! Each stream is what the real program printed against a scripted model, less the fields that
//! Relay does not read. The scripts are the same for every provider.

use chrono::Utc;
use relay_process::{End, Stream};

use crate::state::RunState;
use crate::{Ending, Provider, judge, render_log_line};

struct Recording {
    provider: Provider,
    stream: String,
}

impl Recording {
    /// The recording of one case by each provider.
    fn of_each_provider(case: &str) -> [Self; Provider::ALL.len()] {
        Provider::ALL.map(|(name, provider)| {
            // A command has no format of its own, and may pass on Claude Code's.
            let folder = if provider == Provider::Command { "claude" } else { name };
            let path =
                format!("{}/tests/streams/{folder}/{case}.jsonl", env!("CARGO_MANIFEST_DIR"));
            let stream = std::fs::read_to_string(&path)
                .unwrap_or_else(|error| panic!("record {path}: {error}"));
            Self { provider, stream }
        })
    }

    fn replay(&self) -> RunState {
        let mut state = RunState::default();
        for line in self.stream.lines() {
            state.read_line(self.provider, Stream::Stdout, line);
        }
        state
    }

    fn ending(&self, exit_code: i32) -> Ending {
        judge::ending(self.provider, &self.replay(), End::Exited(exit_code), Utc::now())
    }
}

/// Some programs exit with 0 after a failure, so the events alone must show it.
fn assert_each_ends(case: &str, is_expected: fn(&Ending) -> bool) {
    for recording in Recording::of_each_provider(case) {
        for exit_code in [0, 1] {
            let ending = recording.ending(exit_code);
            assert!(is_expected(&ending), "{}, exit {exit_code}: {ending:?}", recording.provider);
        }
    }
}

#[test]
fn a_run_that_commits_finishes_with_its_last_words_and_its_cost() {
    for recording in Recording::of_each_provider("commit") {
        let provider = recording.provider;
        let state = recording.replay();
        assert_eq!(recording.ending(0), Ending::Finished, "{provider}");
        assert_eq!(state.last_words(), "Done.", "{provider}");
        assert_eq!(state.output_suffix(), "", "{provider} has lines that are not understood");
        let usage = state.usage();
        assert_eq!((usage.input_tokens, usage.output_tokens), (200, 40), "{provider}");
        assert!(usage.usd > 0.0, "{provider}");
    }
}

#[test]
fn a_log_shows_the_start_the_tool_its_output_the_text_and_the_end() {
    for Recording { provider, stream } in Recording::of_each_provider("commit") {
        let log = stream.lines().filter_map(render_log_line).collect::<Vec<_>>().join("\n");
        let [start, tool, output, text, end] = log.lines().collect::<Vec<_>>()[..] else {
            panic!("{provider}:\n{log}");
        };
        assert!(start.starts_with("== started "), "{provider}: {start}");
        assert!(tool.starts_with("> ") && tool.contains("git commit"), "{provider}: {tool}");
        assert_eq!([output, text], ["    2", "Done."], "{provider}");
        assert!(end.starts_with("== finished"), "{provider}: {end}");
    }
}

#[test]
fn a_refused_key_is_an_expired_login() {
    assert_each_ends("401", |ending| matches!(ending, Ending::LoginExpired(_)));
}

#[test]
fn a_server_error_is_an_outage() {
    assert_each_ends("500", |ending| matches!(ending, Ending::Outage(_)));
}

#[test]
fn a_prompt_that_is_too_long_is_a_failure() {
    assert_each_ends("too-long", |ending| matches!(ending, Ending::Failed(_)));
}

#[test]
fn a_run_that_is_killed_in_a_tool_fails_and_shows_that_tool() {
    for recording in Recording::of_each_provider("sigterm") {
        let provider = recording.provider;
        assert!(matches!(recording.ending(143), Ending::Failed(_)), "{provider}");
        let action = recording.replay().progress().action;
        assert!(action.contains("sleep"), "{provider}: {action}");
    }
}
