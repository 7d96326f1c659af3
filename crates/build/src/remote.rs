//! An attempt on a Nomad cluster.
//!
//! A build process runs on this machine as ever, as a proxy for the one on the worker: it holds the
//! lock, keeps the heartbeat, obeys the switches and leaves the result. So watch, the watchdog and
//! `status` need know nothing of the cluster.

mod cache;
mod errand;
mod history;
mod parcel;
mod proxy;
pub(crate) mod status;

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use relay_home::{BuildDir, read_json, write_json};
use relay_nomad::Cluster;
use relay_project::{Alarm, Cancel, Project};
use serde::{Deserialize, Serialize};

pub use self::cache::open_parcel;
pub use self::errand::{Errand, end_errands};
pub(crate) use self::proxy::run;
use crate::Order;

/// A proxy that dies this often is given up, and its build counts as dead.
const MAX_RESTARTS: u32 = 10;
/// The family of the alert for jobs that could not be stopped.
const UNSTOPPED: &str = "nomad stop";

/// How far a proxy got, for the one that takes over from it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct ProxyState {
    /// Whether the worker has its parcel.
    sent: bool,
    /// How much of the worker's log has come back.
    logged: u64,
    revivals: u32,
}

fn cluster<'a>(project: &'a Project, scratch: &Path, cancel: Cancel<'a>) -> Result<Cluster<'a>> {
    Ok(Cluster::new(
        &project.config.nomad,
        &relay_project::variables()?,
        project.marker("nomad"),
        scratch,
        cancel,
    )
    .with_driver(project.config.worker_driver))
}

/// Waits for the next look at a job. The wait grows with the job's age, from the first of `bounds`
/// to the second.
fn wait_for_next_look(began: Instant, bounds: (Duration, Duration), cancel: Cancel) -> Result<()> {
    let next = Instant::now() + (began.elapsed() / 20).clamp(bounds.0, bounds.1);
    while Instant::now() < next {
        ensure!(!cancel(), "stopped");
        thread::sleep(Duration::from_millis(25));
    }
    Ok(())
}

/// How the names of this paperwork's jobs start. The brief's key and the build's serial follow.
fn prefix(project: &Project) -> String {
    format!("relay-{}-", project.key)
}

/// How the names of this machine's jobs end.
fn suffix() -> String {
    suffix_for(relay_home::Machine::this().id())
}

fn suffix_for(machine: &str) -> String {
    format!(".{}", &relay_home::digest(machine)[..6])
}

/// A job may have been started under a host name that this machine has had.
fn is_this_machines(job: &str) -> bool {
    relay_home::Machine::this().names().any(|name| job.ends_with(&suffix_for(name)))
}

/// Checks that the cluster answers.
pub(crate) fn preflight(project: &Project) -> Result<String> {
    let hint = "`runner: nomad` needs the `nomad` program and a cluster that answers; check that `nomad job status` works";
    cluster(project, &project.home.path("nomad"), &|| false)?
        .jobs(&prefix(project))
        .context(hint)?;
    Ok("Nomad answers, and the agent runs on its workers".into())
}

/// Starts a new proxy for a job whose last one died. Says whether it did.
pub fn adopt(project: &Project, dir: &BuildDir) -> Result<bool> {
    let trace = read_json::<ProxyState>(&dir.job()).filter(|trace| trace.revivals < MAX_RESTARTS);
    let Some((trace, order)) = trace.zip(read_json::<Order>(&dir.order())) else {
        return Ok(false);
    };
    if dir.is_running() || dir.result().exists() {
        return Ok(false);
    }
    write_json(&dir.job(), &ProxyState { revivals: trace.revivals + 1, ..trace })?;
    crate::launch(project, dir, &order.serial).map(|()| true)
}

/// Stops every job that this machine has submitted, also those that no build knows of. A failure is
/// an urgent alert.
pub fn stop_jobs(project: &Project) -> Result<()> {
    let stop = || {
        let cluster = cluster(project, &project.home.path("nomad"), &|| false)?;
        cluster
            .jobs(&prefix(project))?
            .iter()
            .filter(|job| is_this_machines(job))
            .try_for_each(|job| cluster.purge(job))
    };
    alert_on_unstopped(project, stop().err())
}

fn alert_on_unstopped(project: &Project, failure: Option<anyhow::Error>) -> Result<()> {
    let alarm = failure.map(|error| {
        let jobs = prefix(project);
        let next = format!("Once Nomad answers, `nomad job status {jobs}` lists them and `nomad job stop` ends each.");
        Alarm::urgent("jobs", format!("Agents may still be running on the cluster: {error:#}\n{next}"))
    });
    project.set_alarms(UNSTOPPED, alarm.as_slice())
}
