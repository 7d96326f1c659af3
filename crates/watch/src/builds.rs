//! Starts builds, adopts those of an earlier watcher, and clears up after those that died.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use chrono::Utc;
use relay_agent::Usage;
use relay_build::{BuildOutcome, GRACE, Order, Outcome, STARTING, marker};
use relay_config::Runner;
use relay_home::{BuildDir, Liveness, read_json, write_file, write_json};
use relay_intake::Item;
use relay_paperwork::{Description, propose};
use relay_process::Lock;
use relay_project::{Project, Push};
use relay_protocol::Status;
use relay_role::PassContext;

use crate::setbacks::Setbacks;
use crate::world::{Build, BuildState, World};

/// How long a build has to save its work after it is told to end, before it is ended from outside.
const SAVING: Duration = Duration::from_secs(20);

/// Every build and what has become of it. One that has passed is pushed to its branch first.
pub(crate) fn collect(context: &PassContext, items: &[Item]) -> Result<Vec<Build>> {
    let project = context.project;
    let mut builds = Vec::new();
    for dir in project.home.builds() {
        if matches!(dir.liveness(), Liveness::Frozen(_)) {
            tracing::warn!("the build of #{} is frozen, and is ended", dir.key);
            marker(project, &dir.key).sweep(GRACE);
        }
        relay_build::adopt(project, &dir)?;
        // The lock before the result: a build writes its result before it lets go.
        let running = dir.is_running() && !dir.result().exists();
        let Some(order) = read_json::<Order>(&dir.order()) else {
            dir.remove()?;
            continue;
        };
        let mut opened = None;
        let state = match read_json::<Outcome>(&dir.result()) {
            _ if running => BuildState::Running,
            Some(mut outcome) => {
                opened = publish(context, items, &order, &mut outcome)?;
                BuildState::Ended(outcome)
            }
            None => BuildState::Died(bury(project, &dir)),
        };
        let observations = read_json(&dir.observations()).unwrap_or_default();
        builds.push(Build { order, state, opened, observations });
    }
    Ok(builds)
}

/// Pushes a pass, and gives the number of the pull request if it had none. Doing so again finds the
/// same commit and the same pull request, so a crash before the record is harmless.
fn publish(
    context: &PassContext,
    items: &[Item],
    order: &Order,
    outcome: &mut Outcome,
) -> Result<Option<u64>> {
    let wanted = |item: &&Item| {
        let (brief, ledger) = (&item.brief, &item.brief.ledger);
        let current =
            brief.edition() == order.edition && ledger.branch.as_ref() == Some(&order.branch);
        item.id == order.id
            && brief.status == Status::Open
            && current
            && ledger.build.as_ref() != Some(&order.serial)
    };
    let (BuildOutcome::Passed(commit), Some(item)) = (&outcome.verdict, items.iter().find(wanted))
    else {
        return Ok(None);
    };
    let cancel = || context.ending();
    let outgoing = match context.project.git().commit_id(commit)? {
        Some(built) => {
            relay_build::commit_to_push(context.project, order, &item.brief.title, &built, &cancel)?
        }
        None => None,
    };
    let push = match outgoing {
        Some(commit) => {
            outcome.verdict = BuildOutcome::Passed(commit.clone());
            context.project.push(&commit, &order.branch, order.pushed.as_deref(), &cancel)?
        }
        None => Push::Raced,
    };
    match push {
        Push::Landed => {
            // Under a switch nothing is opened; the reviewer makes up for that.
            let wanted = item.brief.ledger.pr.is_none() && context.project.switch().is_none();
            let Some(forge) = context.project.pulls().filter(|_| wanted) else { return Ok(None) };
            let description = Description {
                brief: Some(&item.brief),
                report: &outcome.report,
                ..Description::default()
            };
            match propose(
                context.project,
                forge,
                (&item.id, &item.brief.title, &order.branch),
                &description,
                &|| context.ending(),
            )? {
                Ok(pull) => return Ok(Some(pull.number)),
                Err(why) => outcome.verdict = BuildOutcome::Blocked(why),
            }
        }
        Push::Raced => outcome.verdict = BuildOutcome::Interrupted,
        Push::Refused(why) => {
            outcome.verdict =
                BuildOutcome::Blocked(format!("the remote refuses {}: {why}", order.branch))
        }
    }
    Ok(None)
}

/// Ends what a dead build left running, and saves its work. Returns what it had spent.
fn bury(project: &Project, dir: &BuildDir) -> Usage {
    marker(project, &dir.key).sweep(GRACE);
    if let Err(error) = project.build_pool().rescue() {
        tracing::error!("the work of #{} is still in its worktree, unsaved: {error:#}", dir.key);
    }
    let progress = dir.progress().unwrap_or_default();
    Usage { usd: progress.usd, estimated: progress.usd > 0.0, ..Usage::default() }
}

/// Orders a build, and starts it.
pub(crate) fn start(
    context: &PassContext,
    world: &World,
    setbacks: &Setbacks,
    item: &Item,
) -> Result<()> {
    let (project, ledger) = (context.project, &item.brief.ledger);
    let (dir, branch) =
        (project.home.build(&item.id.key()), ledger.branch.clone().unwrap_or_default());
    let order = Order {
        serial: format!("{:012x}", fastrand::u64(..1 << 48)),
        id: item.id.clone(),
        brief: item.brief.render(),
        edition: item.brief.edition(),
        attempt: ledger.attempts + 1,
        model: crate::decide::model(world, setbacks, &item.brief),
        target: world.aim_of(&item.brief).cloned().map_or_else(|| project.target_tip(), Ok)?,
        pushed: project.clone.tip(&branch)?,
        branch,
        started: Utc::now(),
        refresh: crate::plan::refresh(&item.brief),
    };
    dir.remove()?;
    write_json(&dir.order(), &order)?;
    // The settings in force, which relay.yaml may no longer hold.
    write_file(&dir.settings(), project.settings.as_bytes())?;
    context.allow(STARTING);
    relay_build::launch(project, &dir, &order.serial)
}

/// Tells a build to save its work and end.
pub(crate) fn cancel(dir: &BuildDir) {
    // Either will do: the disk may be full, and the process stopped.
    let _ = write_file(&dir.cancel(), b"");
    Lock::holder(dir.lock()).into_iter().for_each(relay_process::terminate);
}

/// Ends every build and all that it started, with its work saved. No attempt is spent.
pub fn end_builds(project: &Project) {
    let builds = project.home.builds();
    // Only a stand-in can bring back the work of a job on a cluster.
    builds.iter().for_each(|dir| drop(relay_build::adopt(project, dir)));
    let (running, ended): (Vec<_>, Vec<_>) = builds.iter().partition(|dir| dir.is_running());
    running.iter().copied().for_each(cancel);
    thread::scope(|scope| {
        for dir in ended.into_iter().filter(|dir| !dir.result().exists()) {
            scope.spawn(|| bury(project, dir));
        }
        let started = Instant::now();
        while running.iter().any(|dir| dir.is_running()) && started.elapsed() < SAVING {
            thread::sleep(Duration::from_millis(10));
        }
    });
    // Also those whose records were lost with the home.
    if project.marker("build").sweep(GRACE) > 0 {
        let _ = project.build_pool().rescue();
    }
    if project.config.runner == Runner::Nomad {
        let _ = relay_build::stop_jobs(project);
    }
}
