//! `relay sandbox`: the owner's way to try what a build can and cannot do.

use std::ffi::OsString;
use std::process::Command;

use anyhow::Result;
use relay_build::{Commands, SetupAndTest};
use relay_project::Project;
use relay_role::Signals;
use relay_worktree::Worktree;

use crate::exit::{Exit, Usage};
use crate::trial::Scratch;

pub(crate) fn run(project: &Project, command: &[OsString]) -> Exit {
    relay_sandbox::check().usage()?;
    let signals = Signals::catch()?;
    let code = in_scratch_worktree(project, &signals, |commands, worktree| {
        let spec = commands.as_in_a_build(command, worktree.path())?;
        let mut launcher = Command::new(&spec.program);
        launcher.args(&spec.args).current_dir(&spec.dir);
        for name in &spec.env_remove {
            launcher.env_remove(name);
        }
        let mut launcher = launcher.envs(spec.env).env("CI", "1").spawn()?;
        while !signals.ending() && launcher.try_wait()?.is_none() {
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        if launcher.try_wait()?.is_none() {
            relay_process::terminate(launcher.id());
        }
        Ok(launcher.wait()?.code().unwrap_or(1))
    })?;
    Ok(signals.exit_code().unwrap_or(code as u8))
}

/// What `setup` and `test` come to in the sandbox. The error is for `doctor` to show.
pub(crate) fn try_setup_and_test(project: &Project) -> Result<String> {
    relay_sandbox::check()?;
    let signals = Signals::catch()?;
    let log = tempfile::NamedTempFile::new()?;
    let result = in_scratch_worktree(project, &signals, |commands, worktree| {
        commands.logging_to(log.path()).setup_and_test(worktree)
    })?;
    let refusals = relay_sandbox::refusals_note(log.path());
    let refusals = refusals.map(|note| format!("\n{note}")).unwrap_or_default();
    let (name, run) = match result {
        SetupAndTest::SetupFailed(failed) => ("setup", failed.run),
        SetupAndTest::Tested(result) if !result.last.ok() => ("test", result.last),
        SetupAndTest::Tested(_) => {
            return Ok(format!("`setup` and `test` pass inside it{refusals}"));
        }
        SetupAndTest::NoTest => return Ok(format!("`setup` passes inside it{refusals}")),
    };
    let tail = relay_protocol::last_lines(&run.tail, 10);
    anyhow::bail!(
        "`{name}` {} inside it:\n{tail}{refusals}\nLook around with `relay sandbox -- sh`, and let \
         in what it needs with `sandbox.allow`, `read` or `write`.",
        run.end
    )
}

/// Does `work` in a scratch worktree, with the sandbox on whatever the settings say.
fn in_scratch_worktree<T>(
    project: &Project,
    signals: &Signals,
    work: impl FnOnce(Commands, &mut Worktree) -> Result<T>,
) -> Result<T> {
    let mut scratch = Scratch::of(project)?;
    scratch.project.config.sandbox.chosen = Some(true);
    scratch.work(signals, work)
}

/// How the launcher and the helper end.
pub(crate) fn exit(result: Result<i32>) -> Exit {
    let code = result.unwrap_or_else(|error| {
        eprintln!("relay: the sandbox could not be set up: {error:#}");
        relay_sandbox::CANNOT_START
    });
    Ok(code as u8)
}
