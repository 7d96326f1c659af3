//! What can be known about an agent before any brief is given to it. No model is called.

use std::env;
use std::ffi::OsString;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use relay_process::{Finished, Marker, Spec, Stream, run_lines, which};

use crate::Provider;
use crate::providers::adapter;
use crate::render::one_line;

/// Variables that the agent gets besides those of this process.
pub(crate) type Env = [(OsString, OsString)];

/// One line on what will pay for the agent, going by this process's environment and `more`.
/// `None` if Relay cannot know.
pub fn billing(provider: Provider, more: &Env) -> Option<String> {
    let is_set = |name: &str| {
        env::var_os(name).is_some_and(|value| !value.is_empty())
            || more.iter().any(|(added, _)| added == name)
    };
    adapter(provider).billing(&is_set)
}

/// Checks that the agent can start, and says in one line what was found. An error names the fix.
pub fn preflight(provider: Provider, command: Option<&str>, more: &Env) -> Result<String> {
    adapter(provider).preflight(command, more)
}

/// Finds a program that the npm package `package` installs.
pub(crate) fn find_program(name: &str, package: &str) -> Result<PathBuf> {
    which(name).with_context(|| {
        format!(
            "{name} was not found. Install it with `npm install -g {package}`, or set agent.command to its full path."
        )
    })
}

/// The preflight of a program that can be asked only for its version.
pub(crate) fn check_version(program: &Path, more: &Env) -> Result<String> {
    let (finished, version) = run_briefly(program, &["--version"], more)?;
    let name = program.display();
    ensure!(
        finished.ok(),
        "`{name} --version` {} ({}). Install it again, on a current Node.js.",
        finished.end,
        one_line(&finished.tail, 200)
    );
    Ok(format!("{name}, {}; its login is not known before it runs", one_line(&version, 60)))
}

/// Runs a program that should answer at once, and returns its standard output too.
pub(crate) fn run_briefly(program: &Path, args: &[&str], more: &Env) -> Result<(Finished, String)> {
    let mut spec = Spec::program(
        program,
        args,
        Path::new("."),
        &Marker::new("preflight", ""),
        Duration::from_secs(60),
    );
    spec.env = more.to_vec();
    let mut stdout = String::new();
    let finished = run_lines(&spec, &|| false, &mut |stream, line| {
        if stream == Stream::Stdout {
            stdout.push_str(line);
        }
        if stdout.len() > 1 << 20 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    Ok((finished, stdout))
}
