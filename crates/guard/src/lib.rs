//! Says whether an agent may run a shell command. It also has Relay's one shell parser,
//! [`simple_commands`].
//!
//! It never runs the command. It stops accidents, not a hostile agent: it never looks into what a
//! script file or another language would do.
//!
//! Start reading at [`reason_to_deny`]. `shell.rs` finds the commands, `wrappers.rs` unwraps those
//! that run others, and `git.rs`, `files.rs` and `shipping.rs` hold the rules. `commands.tsv` lists
//! examples with their verdicts.

mod compat;
mod files;
mod git;
mod options;
mod place;
mod shell;
mod shipping;
#[cfg(test)]
mod tests;
mod wrappers;

use std::path::Path;

use anyhow::{Context, Result, bail};
use serde_json::Value;

#[allow(deprecated, reason = "the old names are exported on purpose")]
pub use crate::compat::*;
use crate::place::WorkingDir;
use crate::shell::{Call, Word};
pub use crate::shell::{SimpleCommand, simple_commands};
use crate::wrappers::Inner;

/// The most bytes of an event that are read.
pub const MAX_EVENT: u64 = 10_000_000;
/// How many shells and wrappers deep a command is followed.
const MAX_DEPTH: usize = 16;
/// Text that cannot be parsed is denied if it holds one of these as a word.
const RISKY_WORDS: [&str; 7] = ["git", "gh", "rm", "publish", "deploy", "vercel", "netlify"];

/// Where the agent that wants to run a command works.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    /// In one of Relay's builds, where pushing, merging, deploying and publishing are denied too.
    InBuild,
    /// Anywhere else, where only commands that destroy work are denied.
    OutsideBuild,
}

/// Why the command of a `PreToolUse` event is denied, if it is. An error must deny too.
pub fn reason_to_deny(event: &[u8], caller: Caller) -> Result<Option<String>> {
    let event: Value = serde_json::from_slice(event)
        .context("standard input is not a PreToolUse event in JSON")?;
    let tool = event["tool_name"].as_str().unwrap_or("Bash");
    let input = &event["tool_input"];
    let guard =
        Guard { place: WorkingDir::new(Path::new(event["cwd"].as_str().unwrap_or("."))), caller };
    Ok(match input.get("command").or(input.get("cmd")) {
        Some(Value::String(script)) => guard.script(script, 0),
        Some(Value::Array(words)) => {
            let words = words
                .iter()
                .map(|word| word.as_str().map_or_else(Word::unknown, Word::plain))
                .collect();
            guard.call(&Call { words, input: None }, 0)
        }
        None if !["bash", "shell", "exec_command"].contains(&tool.to_lowercase().as_str()) => None,
        _ => bail!("the event holds no tool_input.command"),
    })
}

#[derive(Clone)]
struct Guard {
    place: WorkingDir,

    caller: Caller,
}

impl Guard {
    fn script(&self, text: &str, depth: usize) -> Option<String> {
        let script = shell::parse(text);
        let mut guard = self.clone();
        for call in &script.calls {
            if let [program, folder] = &call.words[..]
                && ["cd", "pushd"].contains(&program.text.as_str())
            {
                guard.place = guard.place.enter(&folder.text);
            } else if let Some(reason) = guard.call(call, depth) {
                return Some(reason);
            }
        }
        let suspect = |word: &str| RISKY_WORDS.contains(&word);
        let unsure = script.unread.split(|c: char| !c.is_alphanumeric()).any(suspect);
        unsure.then(|| {
            "The command cannot be parsed, and may destroy work. Split it into simpler ones.".into()
        })
    }

    fn call(&self, call: &Call, depth: usize) -> Option<String> {
        if depth > MAX_DEPTH {
            return Some(
                "The command is nested too deeply to be checked. Run it more plainly.".into(),
            );
        }
        let (program, args) = call.words.split_first()?;
        let program = program.text.rsplit('/').next().unwrap_or_default();
        let (objection, inner) = match program {
            "git" => git::judge(args, &self.place, self.caller),
            _ => {
                let shipping =
                    || shipping::judge(program, args).filter(|_| self.caller == Caller::InBuild);
                let objection = files::judge(program, args, &self.place).or_else(shipping);
                (objection, wrappers::inner(program, args, call.input.as_deref(), &self.place))
            }
        };
        if let Some(objection) = objection {
            let shown: String = shell::join(&call.words).chars().take(200).collect();
            return Some(format!("`{shown}` {objection}"));
        }
        inner.into_iter().find_map(|inner| match inner {
            Inner::Script(text) => self.script(&text, depth + 1),
            Inner::Call(words) => self.call(&Call { words, input: call.input.clone() }, depth + 1),
        })
    }
}
