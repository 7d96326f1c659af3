//! `relay guard`: the hook that agents' CLIs ask before each shell command.

use std::io::{self, Read, Write};
use std::{env, panic};

use anyhow::{Result, anyhow, ensure};
use relay_guard::{Caller, MAX_EVENT, reason_to_deny};

use crate::exit::Exit;

/// The only exit code on which a CLI does not run the command.
const DENY: u8 = 2;

pub(crate) fn guard(caller: Caller) -> Exit {
    let judged =
        panic::catch_unwind(|| judge(caller)).unwrap_or_else(|_| Err(anyhow!("the guard crashed")));
    let reason = match judged {
        Ok(None) => return Ok(0),
        Ok(Some(reason)) => reason,
        Err(error) => format!("It could not be checked: {error:#}"),
    };
    // The exit code denies the command even if the reason cannot be written.
    let _ = writeln!(io::stderr(), "Relay's guard denies this. {reason}");
    Ok(DENY)
}

fn judge(caller: Caller) -> Result<Option<String>> {
    let mut event = Vec::new();
    io::stdin().take(MAX_EVENT + 1).read_to_end(&mut event)?;
    ensure!(event.len() as u64 <= MAX_EVENT, "the event is over 10 MB; put long text in a file");
    // A hook that the owner installed passes no flag, and a build may run it too.
    let caller = if env::var_os("RELAY_BRIEF").is_some() { Caller::InBuild } else { caller };
    reason_to_deny(&event, caller)
}

/// The reason to deny a build's shell command, for an agent that asks by its protocol.
pub(crate) fn in_build(command: &serde_json::Value) -> Option<String> {
    let event = serde_json::json!({"tool_input": {"command": command}}).to_string();
    let reason = reason_to_deny(event.as_bytes(), Caller::InBuild)
        .unwrap_or_else(|error| Some(format!("It could not be checked: {error:#}")))?;
    Some(format!("Relay's guard denies this. {reason}"))
}
