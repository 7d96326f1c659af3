//! Whole runs: the real Claude Code CLI against a scripted model, and shell commands as agents.

mod claude;
mod command;

use night_relay_agent::{Outcome, Provider, Request};
use relay_process::Marker;
use tempfile::TempDir;

/// A request with a folder, a log and a marker of its own.
fn request(provider: Provider) -> (TempDir, Request) {
    let folder = tempfile::tempdir().unwrap();
    let marker = Marker::new(&folder.path().file_name().unwrap().to_string_lossy(), "build/1");
    let request = Request::new(
        provider,
        "Do the work.",
        folder.path(),
        marker,
        folder.path().join("agent.log"),
    );
    (folder, request)
}

/// Runs it, and checks that no process is left.
fn run(request: &Request) -> Outcome {
    let outcome = night_relay_agent::run(request, &|| false, &mut |_| {});
    assert_eq!(request.marker.alive(), [0; 0]);
    outcome
}
