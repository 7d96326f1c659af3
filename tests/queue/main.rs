//! Stories about briefs, builds and the queue, through the real binaries on real git.

mod attempts;
mod bad_input;
mod commands;
mod edits;
mod first_night;
mod handing_in;
mod hooks;
mod left_behind;
mod policy;
mod repositories;
mod restarts;
mod scheduling;
mod testing;
mod worktrees;

use relay_testkit::{Night, assert_has};

/// The `agent` setting of every story, with more keys.
fn agent_with(keys: &str) -> String {
    format!(
        r#"agent: {{provider: command, command: 'sh "$NIGHT/agent.sh"', models: [small, large], {keys}}}"#
    )
}

/// The attempt and model of each run of the agent on one brief.
fn runs_of(night: &Night, brief: &str) -> Vec<String> {
    night
        .runs()
        .iter()
        .filter_map(|run| Some(run.strip_prefix(brief)?.strip_prefix(' ')?.to_owned()))
        .collect()
}

/// Whether the process whose id a script wrote to this file of the world is alive.
#[track_caller]
fn is_alive(night: &Night, file: &str) -> bool {
    relay_process::is_alive(night.read(file).trim().parse().expect(file))
}
