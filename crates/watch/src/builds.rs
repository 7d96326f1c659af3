//! Starts builds, adopts those of an earlier watcher, and clears up after those that died.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use chrono::Utc;
use relay_agent::Usage;
use relay_build::{GRACE, Order, Outcome, Refresh, STARTING, marker};
use relay_config::Runner;
use relay_home::{BuildDir, Home, Liveness, read_json, write_file, write_json};
use relay_intake::Item;
use relay_process::Lock;
use relay_project::Project;
use relay_protocol::{Brief, Rebuild, section};
use relay_role::PassContext;

use crate::setbacks::Setbacks;
use crate::world::{Build, BuildState, World};

/// How long a build has to save its work after it is told to end, before it is ended from outside.
const TIME_TO_SAVE: Duration = Duration::from_secs(20);

/// Ends the builds that are frozen, and adopts the jobs on a cluster that no process follows.
pub(crate) fn supervise(project: &Project) -> Result<()> {
    for dir in project.home.builds() {
        if matches!(dir.liveness(), Liveness::Frozen(_)) {
            tracing::warn!("the build of #{} is frozen, and is ended", dir.key);
            marker(project, &dir.key).sweep(GRACE);
        }
        relay_build::adopt(project, &dir)?;
    }
    Ok(())
}

/// Adds every build to the world, with what has become of it. It changes no file.
pub(crate) fn read(home: &Home, world: &mut World) {
    for dir in home.builds() {
        // Look at the lock first, since a build writes its result before it releases the lock.
        let is_running = dir.is_running() && !dir.result().exists();
        let Some(order) = read_json::<Order>(&dir.order()) else {
            if is_running {
                world.unreadable_builds.push(dir.key);
            }
            continue;
        };
        let state = match read_json::<Outcome>(&dir.result()) {
            _ if is_running => BuildState::Running,
            Some(outcome) => BuildState::Ended(outcome),
            None => BuildState::Died(usage_so_far(&dir)),
        };
        let observations = read_json(&dir.observations()).unwrap_or_default();
        world.builds.push(Build { order, state, opened: None, observations });
    }
}

fn usage_so_far(dir: &BuildDir) -> Usage {
    let progress = dir.progress().unwrap_or_default();
    Usage { usd: progress.usd, estimated: progress.usd > 0.0, ..Usage::default() }
}

/// Saves the work of the builds that died, and removes the folders whose order file cannot be read.
/// A running build always keeps its folder.
pub(crate) fn clear_up(project: &Project, world: &World) -> Result<()> {
    for dir in project.home.builds() {
        match world.builds.iter().find(|build| build.order.id.key() == dir.key) {
            Some(Build { state: BuildState::Died(_), .. }) => rescue(project, &dir),
            Some(_) => {}
            None if world.unreadable_builds.contains(&dir.key) => {}
            None => {
                rescue(project, &dir);
                dir.remove()?;
            }
        }
    }
    Ok(())
}

/// Ends what a dead build left running, and saves its work.
fn rescue(project: &Project, dir: &BuildDir) {
    marker(project, &dir.key).sweep(GRACE);
    if let Err(error) = project.build_pool().rescue() {
        tracing::error!("the work of #{} is still in its worktree, unsaved: {error:#}", dir.key);
    }
}

/// Orders a build, and starts it.
pub(crate) fn start(
    context: &PassContext,
    world: &World,
    setbacks: &Setbacks,
    item: &Item,
) -> Result<()> {
    let project = context.project;
    let ledger = &item.brief.ledger;
    let dir = project.home.build(&item.id.key());
    let branch = ledger.branch.clone().unwrap_or_default();
    let order = Order {
        serial: format!("{:012x}", fastrand::u64(..1 << 48)),
        id: item.id.clone(),
        brief: with_review_comments(project, &item.brief)?.render(),
        edition: item.brief.edition(),
        attempt: ledger.attempts + 1,
        model: crate::decide::model(world, setbacks, &item.brief),
        target: world
            .pull_base_tip(&item.brief)
            .cloned()
            .map_or_else(|| project.target_tip(), Ok)?,
        pushed: project.clone.tip(&branch)?,
        branch,
        started: Utc::now(),
        refresh: match item.brief.rebuild() {
            Some(Rebuild::Behind) => Some(Refresh::Behind),
            Some(Rebuild::Pushed) => Some(Refresh::Pushed),
            Some(Rebuild::Edited) | None => None,
        },
    };
    dir.remove()?;
    write_json(&dir.order(), &order)?;
    // The settings in force, which relay.yaml may no longer hold.
    write_file(&dir.settings(), project.settings.as_bytes())?;
    context.allow(STARTING);
    relay_build::launch(project, &dir, &order.serial)
}

/// The brief as its build gets it. That of a `Target-PR` has what reviewers have left open there.
fn with_review_comments(project: &Project, brief: &Brief) -> Result<Brief> {
    let mut brief = brief.clone();
    let pull = brief.target_pr.filter(|_| brief.needs_agent());
    if let Some((forge, pull)) = project.forge.as_ref().zip(pull) {
        let comments = relay_inbox::open_comments(forge, pull)?;
        brief.record.set(section::REVIEW_COMMENTS, project.redact(&comments));
    }
    Ok(brief)
}

/// Tells a build to save its work and end.
pub(crate) fn cancel(dir: &BuildDir) {
    // The file and the signal each suffice, so a full disk does not matter here.
    let _ = write_file(&dir.cancel(), b"");
    Lock::holder(dir.lock()).into_iter().for_each(relay_process::terminate);
}

/// Ends every build and all that it started, with its work saved. No attempt is spent.
pub fn end_builds(project: &Project) {
    let builds = project.home.builds();
    // A job on a cluster needs a process here to bring its work back.
    for dir in &builds {
        if let Err(error) = relay_build::adopt(project, dir) {
            tracing::warn!("cannot adopt the build of #{}: {error:#}", dir.key);
        }
    }
    let (running, ended): (Vec<_>, Vec<_>) = builds.iter().partition(|dir| dir.is_running());
    running.iter().copied().for_each(cancel);
    thread::scope(|scope| {
        for dir in ended.into_iter().filter(|dir| !dir.result().exists()) {
            scope.spawn(|| rescue(project, dir));
        }
        let started = Instant::now();
        while running.iter().any(|dir| dir.is_running()) && started.elapsed() < TIME_TO_SAVE {
            thread::sleep(Duration::from_millis(10));
        }
    });
    // This also ends builds whose records were lost with the home.
    if project.marker("build").sweep(GRACE) > 0
        && let Err(error) = project.build_pool().rescue()
    {
        tracing::error!("some work is still in its worktree, unsaved: {error:#}");
    }
    if project.config.runner == Runner::Nomad {
        // A failure raises an urgent alert of its own.
        let _ = relay_build::stop_jobs(project);
    }
}
