//! One attempt at a brief, as a process that outlives the watcher: prepare a worktree, run `setup`,
//! run the agent, save what it left, run the hooks and `test`, leave a result.
//!
//! A build never pushes, merges or writes paperwork.
//!
//! Start at [`run`], and then read `attempt.rs` for the steps in order. [`Commands`] is the door
//! through which builds, the reviewer and the routine run agents and the owner's commands.
//! `remote.rs` runs the same attempt on a Nomad cluster.

mod attempt;
mod backup;
mod check_settings;
mod commands;
mod compat;
mod executor;
mod flaky;
mod hooks;
mod inquiry;
mod job;
mod judge;
mod known_runs;
mod leaks;
mod observations;
mod order;
mod prompt;
mod recall;
mod red_target;
mod remote;
mod specialists;
mod spending;
mod steps;
mod target_tests;
mod transcript;
mod uncommitted;
mod verify;
mod without_agent;
mod work;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use chrono::{SubsecRound, Utc};
use relay_config::Runner;
use relay_home::{BuildDir, read_json, write_json};
use relay_process::{Lock, Marker};
use relay_project::Project;

pub use crate::commands::{Commands, FailedCommand, Question, SetupAndTest, Stopped, TestResult};
pub use crate::compat::*;
pub use crate::executor::{billing, preflight};
pub use crate::flaky::{find_flaky_note, flaky_note, flaky_summary};
pub use crate::hooks::{FoundHooks, HOOKS_THAT_RUN, HookSource, find_hooks};
pub use crate::inquiry::inquire;
use crate::job::Job;
pub use crate::known_runs::KnownRuns;
pub use crate::observations::Observations;
pub use crate::order::{BuildOutcome, Order, Outcome, Refresh};
pub use crate::prompt::{Templates, first_prompt};
pub use crate::red_target::{may_start_on_red_target, red_target_note};
pub use crate::remote::{Errand, adopt, end_errands, open_parcel, stop_jobs};
pub use crate::specialists::{Roster, Route, Specialist};
pub use crate::spending::{SpendingMeter, alert_on_spending, check_spending, spending_fault};
pub use crate::target_tests::{TargetHealth, TargetTests, Trial};
pub use crate::transcript::{failed_tests_note, plain_transcript};
pub use crate::work::{SAVED, SET_ASIDE, commit_for_known_target, commit_to_push};

/// How long a process has between SIGTERM and SIGKILL.
pub const GRACE: Duration = Duration::from_secs(2);

/// How long a new build has to take its lock.
pub const STARTING: Duration = Duration::from_secs(30);

/// The mark of a brief's build and of all that it starts.
pub fn marker(project: &Project, key: &str) -> Marker {
    project.marker("build").child(key)
}

/// Starts the process for an order, and returns once it holds its lock, so that nobody takes it for
/// dead.
pub fn launch(project: &Project, dir: &BuildDir, serial: &str) -> Result<()> {
    let (program, mut args) = relay_project::role_command("watch");
    let settings = format!("--settings={}", dir.settings().display());
    args.extend(["build", &settings, "--", &dir.key, serial].map(String::from));
    let env = project.child_env(&marker(project, &dir.key));
    let pid = relay_process::spawn_detached(
        program,
        args,
        &project.checkout,
        &env,
        &project.home.role_log("build"),
    )?;
    let started = Instant::now();
    while !dir.is_running() && !dir.result().exists() && relay_process::is_alive(pid) {
        ensure!(
            started.elapsed() < STARTING,
            "the build of #{} does not start; see the machine's load",
            dir.key
        );
        std::thread::sleep(Duration::from_millis(2));
    }
    Ok(())
}

/// Carries out the order with this serial, unless it has been withdrawn. `signalled` acts like
/// `.halt`.
pub fn run(
    project: &Project,
    key: &str,
    serial: &str,
    templates: Templates,
    signalled: &dyn Fn() -> bool,
) -> Result<()> {
    let dir = project.home.build(key);
    let current = || {
        read_json::<Order>(&dir.order())
            .filter(|order| order.serial == serial && !dir.result().exists())
    };
    if current().is_none() {
        return Ok(());
    }
    let _lock = Lock::take(dir.lock())?;
    let Some(order) = current() else { return Ok(()) };
    relay_process::adopt_orphans();
    let job = Job::new(project, &dir, &order, signalled)?;
    // Whatever an earlier build of this brief left alive goes first: never two agents on one brief.
    job.marker.sweep(GRACE);
    let attempt = if project.config.runner == Runner::Nomad { remote::run } else { attempt::run };
    let verdict = attempt(&job, templates).unwrap_or_else(|error| match job.cancelled() {
        true => BuildOutcome::Interrupted,
        false => BuildOutcome::Broken(format!("{error:#}")),
    });
    job.marker.sweep(GRACE);
    relay_process::end_descendants(GRACE);
    let outcome = Outcome {
        verdict,
        usage: job.usage(),
        report: job.report(),
        ended: Utc::now().trunc_subsecs(3),
    };
    job.worker.iter().try_for_each(|worker| worker.conclude(&job, &outcome))?;
    job.save_observations()?;
    write_json(&dir.result(), &outcome)?;
    job.leave();
    Ok(())
}
