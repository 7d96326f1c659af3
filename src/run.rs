//! `relay run`: every role at once, until nothing more can move.

mod running_roles;
mod summary;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Result, anyhow};
use relay_paperwork::Papers;
use relay_project::Project;
use relay_role::{Signals, start_logging, with_courier};
use relay_status::Screen;

use self::running_roles::RunningRoles;
use crate::batch::{Listener, Source};
use crate::cli::{RoleArgs, RunArgs};
use crate::exit::{Exit, Failure, HALTED, TROUBLE, Usage};
use crate::say;

pub(crate) const NO_SINK: &str =
    "no alert sink is set, so nothing can wake you; add `alerts` to relay.yaml";
/// The family of the alert of a service whose agent cannot start.
pub(crate) const CANNOT_START: &str = "start";

pub(crate) fn run(project: &Project, args: &RunArgs) -> Exit {
    if args.dry_run {
        return rehearse(project);
    }
    let is_closed = || project.config.budget.closed_until(chrono::Utc::now()).is_some();
    match night(project, args.role, None)? {
        Ended::Signalled(code) => {
            say("Stopped. The work so far is saved; `relay run` carries on from it.").map(|_| code)
        }
        Ended::Resting(_) if project.config.routine.stages.is_some() && project.switch().is_none() && is_closed() => {
            say("The working window has closed. The work so far is saved; the next run carries on from it.")
                .map(|_| HALTED)
        }
        Ended::Resting(stalls) => summary::print(project, &stalls),
    }
}

/// How a run of all the roles ended.
pub(crate) enum Ended {
    Signalled(u8),
    /// With what the roles were left waiting for.
    Resting(Vec<String>),
}

/// Runs all the roles. A source hands in its briefs first, and hears of each change to the
/// paperwork.
pub(crate) fn night(
    project: &Project,
    args: RoleArgs,
    mut source: Option<&mut dyn Source>,
) -> Result<Ended, Failure> {
    let signals = Signals::catch()?;
    let screen = Screen::new();
    let lines = screen.clone();
    start_logging(project, move |line| lines.line(line));
    check_agent(project).usage()?;
    let running_roles = RunningRoles::start(project, (&args).into(), &signals).usage()?;
    if let Err(failure) = prepare(project, args, &running_roles, source.as_deref_mut()) {
        running_roles.abort();
        return Err(failure);
    }
    let mut listener = source.map(Listener::new);
    let dawn = Arc::clone(&running_roles.dawn);
    let has_window_closed = || !args.follow && dawn.load(Ordering::SeqCst);
    let stalls = with_courier(project, || {
        running_roles.work(&screen, &mut || {
            !has_window_closed() && listener.as_mut().is_none_or(|listener| listener.tick(project))
        })
    });
    screen.close();
    if let Some(listener) = listener {
        relay_watch::end_builds(project);
        listener.finish(project)?;
    }
    Ok(signals.exit_code().map_or(Ended::Resting(stalls), Ended::Signalled))
}

/// Fails if the agent cannot start or the forge has no token, and logs what the owner should know
/// before the night.
pub(crate) fn check_agent(project: &Project) -> Result<()> {
    if project.switch().is_none() {
        relay_build::preflight(project)?;
        project.forge.as_ref().map(relay_forge::Forge::api).transpose()?;
        relay_routine::preflight(project)?;
        project.set_alarms(CANNOT_START, &[])?;
    }
    if let Some(billing) = relay_build::billing(&project.config) {
        tracing::info!("{billing}");
    }
    // A batch is watched from its terminal, or has webhooks of its own.
    if project.config.alerts.is_empty() && project.config.drops {
        tracing::warn!("{NO_SINK}");
    }
    Ok(())
}

/// Does what must come before the first pass: refuses paperwork that another machine runs, and
/// hands in a source.
fn prepare(
    project: &Project,
    args: RoleArgs,
    running_roles: &RunningRoles,
    source: Option<&mut (dyn Source + '_)>,
) -> Result<(), Failure> {
    let cancel = || running_roles.wait_to_begin();
    // A remote that does not answer is for the roles to report, or to wait for.
    let is_fetched = project.fetch(&cancel).is_ok();
    if is_fetched {
        crate::doctor::preflight(project).usage()?;
    }
    if is_fetched && !args.take_over {
        let refusal = relay_watch::other_runner(project, &Papers::read(project).usage()?);
        refusal.map_or(Ok(()), |refusal| Err(anyhow!(refusal))).usage()?;
    }
    // Where this fails, as under `.stop` or with no remote, the watchdog tries again.
    let _ = relay_watchdog::lift_passed_halt(project, &cancel);
    if let Some(source) = source {
        project.fetch(&cancel)?;
        source.hand_in(project)?;
    }
    Ok(())
}

fn rehearse(project: &Project) -> Exit {
    let scratch = tempfile::tempdir()?;
    let project = &project.in_scratch_home(scratch.path())?;
    project.fetch(&|| false)?;
    let (text, problems) = relay_watch::rehearse(project)?;
    say(&crate::init::what_goes_where(project))?;
    say(&format!("\n{text}\n{}", relay_routine::rehearse(project).usage()?))?;
    Ok(match Papers::read(project)?.halted(project) {
        Some(_) => HALTED,
        None if problems.is_empty() => 0,
        None => TROUBLE,
    })
}
