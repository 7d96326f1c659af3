//! Tries `setup`, `test` and `serve` in a scratch worktree, for `init --try` and `doctor --try`.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use relay_browser::ServeError;
use relay_build::Commands;
use relay_git::Limit;
use relay_process::{End, Finished};
use relay_project::Project;
use relay_role::Signals;
use relay_worktree::{Extras, Worktree};
use tempfile::TempDir;

use crate::doctor::Finding;
use crate::say;

const LINES_SHOWN: usize = 12;

/// A project whose home, worktrees and caches are thrown away.
pub(crate) struct Scratch {
    pub project: Project,
    folder: TempDir,
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // Go leaves read-only folders, which a plain removal would leave behind.
        let _ = relay_snapshot::disk::remove(self.folder.path());
    }
}

impl Scratch {
    pub fn of(project: &Project) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("relay-try-").tempdir()?;
        Ok(Self { project: project.apart_in(&folder.path().canonicalize()?)?, folder })
    }

    /// Does `work` on a worktree of the checkout's last commit.
    pub fn work<T>(
        &self,
        signals: &Signals,
        work: impl FnOnce(Commands, &mut Worktree) -> Result<T>,
    ) -> Result<T> {
        let project = &self.project;
        let head = project.owners_git().head()?.context("there is no commit yet; make one")?;
        project.clone.take_from_checkout(&head)?;
        let cancel = || signals.ending();
        let mut worktree = project.build_pool().take()?;
        let extras = Extras {
            checkout: &project.checkout,
            copy: &project.config.copy,
            remote_url: &project.clone.remote().url,
            limit: Limit { timeout: project.config.setup_timeout, cancel: &cancel },
        };
        worktree.check_out(&head, "sandbox", &extras)?;
        work(Commands::of(project, project.marker("sandbox"), cancel), &mut worktree)
    }
}

/// How a command failed.
struct Failure {
    cause: String,
    output: String,
    advice: String,
}

impl Failure {
    /// `name` is the command's key in relay.yaml.
    fn of(name: &str, run: Finished) -> Self {
        let advice = match run.end {
            End::Exited(126 | 127) => {
                format!("Install the program that it lacks, or change `{name}` in relay.yaml.")
            }
            End::TimedOut => format!(
                "If it waits for input or watches files, change `{name}` in relay.yaml. If it is \
                 only slow, raise `{name}_timeout`."
            ),
            _ => format!(
                "Change `{name}` in relay.yaml. If it needs a file that git ignores, list that \
                 under `copy`."
            ),
        };
        Self { cause: run.end.to_string(), output: run.tail, advice }
    }
}

/// Whether the settings have a command to try.
pub(crate) fn has_commands(project: &Project) -> bool {
    let config = &project.config;
    config.setup.is_some() || config.test.is_some() || config.review.serve.is_some()
}

/// Runs each command as a build would, says how it went, and gives the number that failed.
pub(crate) fn try_commands(project: &Project, signals: &Signals) -> Result<usize> {
    let config = &project.config;
    let log = tempfile::NamedTempFile::new()?;
    let report = Report { project, log: log.path() };
    Scratch::of(project)?.work(signals, |commands, worktree| {
        let commands = commands.logging_to(log.path());
        let is_set_up = report.step("setup", config.setup.as_deref(), |_| {
            Ok(commands.setup(worktree)?.map(|failed| Failure::of("setup", failed.run)))
        })?;
        if !is_set_up {
            return Ok(1);
        }
        let is_tested = report.step("test", config.test.as_deref(), |_| {
            let failed = commands.test(worktree)?.filter(|result| !result.last.ok());
            Ok(failed.map(|result| Failure::of("test", result.last)))
        })?;
        let is_served = report.step("serve", config.review.serve.as_deref(), |command| {
            match commands.serve(command, worktree.path()) {
                Ok(_) => Ok(None),
                Err(ServeError::Cancelled) => Err(anyhow!("the trial was stopped")),
                Err(ServeError::Failed { cause, tail }) => {
                    let advice = "Change `review.serve` in relay.yaml, so that it listens on \
                                  127.0.0.1 and $PORT. If it is only slow, raise `review.serve_timeout`.";
                    Ok(Some(Failure { cause, output: tail, advice: advice.into() }))
                }
            }
        })?;
        Ok(usize::from(!is_tested) + usize::from(!is_served))
    })
}

struct Report<'a> {
    project: &'a Project,
    /// Where the commands' output goes.
    log: &'a Path,
}

impl Report<'_> {
    /// Runs a command if there is one, with a line before and after. False if it failed.
    fn step(
        &self,
        name: &str,
        command: Option<&str>,
        run: impl FnOnce(&str) -> Result<Option<Failure>>,
    ) -> Result<bool> {
        let Some(command) = command else { return Ok(true) };
        let tell = |line: String| say(&line).map_err(|_| anyhow!("cannot write the result"));
        tell(self.project.redact(&format!("…     {name:<10} {command}")))?;
        let started = Instant::now();
        let failure = run(command)?;
        let seconds = started.elapsed().as_secs().max(1);
        let time = humantime::format_duration(Duration::from_secs(seconds));
        let finding = match &failure {
            None => Finding::Fine(format!("passed in {time}")),
            Some(Failure { cause, output, advice }) => {
                let output = relay_protocol::last_lines(output, LINES_SHOWN);
                let advice = relay_sandbox::refusals_note(self.log)
                    .map_or(advice.clone(), |refusals| format!("{refusals}\n{advice}"));
                Finding::Failure(format!("{cause} after {time}:\n{}\n{advice}", output.trim_end()))
            }
        };
        tell(finding.line(self.project, name))?;
        Ok(failure.is_none())
    }
}
