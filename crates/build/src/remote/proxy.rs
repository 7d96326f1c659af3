//! Submits one job, hands it its parcel, and brings back its log, its cost, its work and its
//! result.

use std::cell::OnceCell;
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use relay_agent::Ending;
use relay_home::{read_json, write_json};
use relay_nomad::{Allocation, AllocationState, Cluster};
use relay_project::Alarm;
use relay_snapshot::objects;

use super::parcel::{self, HOME};
use super::status::{BUNDLE, STATUS_FILE, VERSION, WorkerStatus};
use super::{ProxyState, alert_on_unstopped, cluster, prefix, suffix, wait_for_next_look};
use crate::backup::Backup;
use crate::job::Job;
use crate::{BuildOutcome, Templates, work};

/// The time between two looks at the job grows from the one to the other.
const LOOK_EVERY: (Duration, Duration) = (Duration::from_millis(200), Duration::from_secs(5));
/// How long a stopped job has to hand its work over. Watch waits a little longer for the proxy.
const HANDOVER_TIMEOUT: Duration = Duration::from_secs(15);
/// A build on a worker that gives no sign of life for this long is frozen. One step of git may take
/// ten minutes.
const FROZEN: Duration = Duration::from_mins(15);
/// The most of the log that one look brings back. What lies before that is left out.
const LOG_PIECE: u64 = 5_000_000;

struct JobProxy<'a> {
    job: &'a Job<'a>,
    name: String,
    trace: ProxyState,
    allocation: Option<Allocation>,
    /// The last status that has been acted on.
    status: WorkerStatus,
    /// When the worker last gave a sign of life.
    heard_at: Instant,
    /// When the job was first seen to have ended.
    ended: OnceCell<Instant>,
}

pub(crate) fn run(job: &Job, templates: Templates) -> Result<BuildOutcome> {
    let project = job.project;
    let cancel = || job.cancelled();
    let name = format!("{}{}.{}{}", prefix(project), job.dir.key, job.order.serial, suffix());
    let trace = read_json(&job.dir.job());
    let mut proxy = JobProxy {
        job,
        name,
        trace: trace.unwrap_or_default(),
        allocation: None,
        status: WorkerStatus::default(),
        heard_at: Instant::now(),
        ended: OnceCell::new(),
    };
    if !job.dir.job().exists() {
        job.stage("preparing");
        Backup::of_checkout(job).finish(job)?;
    }
    let running = cluster(project, &scratch(job), &cancel)?;
    if let Err(error) = proxy.submit(&running)
        && !job.cancelled()
    {
        let why = format!(
            "Nomad does not take the job; check `nomad` in relay.yaml and that `nomad job status` works: {error:#}"
        );
        return Ok(BuildOutcome::Unavailable(Ending::CannotStart(project.redact(&why))));
    }
    let mut verdict = proxy.follow(&running, templates);

    // Nothing may cancel the clean-up. `cancelled` is still called, since it moves the heartbeat.
    let began = Instant::now();
    let never = || {
        job.cancelled();
        false
    };
    let late = || never() || began.elapsed() > HANDOVER_TIMEOUT;
    if job.cancelled() && verdict.is_err() {
        verdict = proxy.recall(&cluster(project, &scratch(job), &late)?);
    }
    let ending = cluster(project, &scratch(job), &never)?;
    alert_on_unstopped(project, ending.purge(&proxy.name).err())?;
    proxy
        .allocation
        .iter()
        .filter(|placed| placed.state != AllocationState::Lost)
        .for_each(|placed| ending.collect(&placed.id));
    proxy.set_alarms(None)?;
    verdict
}

/// For files on their way, which go with the build's folder whatever becomes of this process.
fn scratch(job: &Job) -> PathBuf {
    job.dir.job().with_file_name("transit")
}

/// Fetches the work that the worker has saved as the commit `saved`, with the content of its large
/// files.
fn bring_back_work(
    job: &Job,
    cluster: &Cluster,
    allocation: &str,
    saved: Option<&str>,
) -> Result<()> {
    let git = objects::careful(job.project.git());
    let reference = work::reference(job.order);
    let bundle = cluster.download(allocation, &format!("{HOME}/{BUNDLE}"))?;
    job.allow_git();
    // The bundle may be newer than the status, so it is asked what it holds.
    let listing = git.run(&["bundle", "unbundle", &bundle.path().to_string_lossy()])?;
    let tip =
        listing.lines().find_map(|line| line.strip_suffix(&format!(" {reference}"))).or(saved);
    let Some(tip) = tip else { return Ok(()) };
    // The ref moves last, so that saved work never points to content which was lost with its
    // worker.
    for file in
        git.large_files_added(&job.order.target, tip)?.iter().filter(|file| !file.is_in(git.dir()))
    {
        if git.uses_lfs(tip)? {
            let content =
                cluster.download(allocation, &format!("{HOME}/clone/{}", file.location()))?;
            file.store(content.path(), git.dir())?;
            ensure!(file.is_in(git.dir()), "{} did not arrive whole", file.path);
        }
    }
    // One ref, and only forward: a worker can add to its own brief's work, and do nothing else.
    let flags = ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--"];
    let refspec = format!("{reference}:{reference}");
    git.run(&[&flags[..], &[&bundle.path().to_string_lossy(), &refspec]].concat()).map(drop)
}

impl JobProxy<'_> {
    fn submit(&self, cluster: &Cluster) -> Result<()> {
        if self.trace.sent {
            return Ok(());
        }
        // First, so that whoever finds this process dead knows that there may be a job.
        write_json(&self.job.dir.job(), &self.trace)?;
        // Never two agents on one brief, even where the record of the first was lost.
        let earlier =
            cluster.jobs(&format!("{}{}.", prefix(self.job.project), self.job.dir.key))?;
        earlier
            .iter()
            .filter(|name| **name != self.name)
            .try_for_each(|name| cluster.purge(name))?;
        cluster.submit(&self.name, &parcel::first_script(self.job.project))
    }

    /// Stays until there is a verdict. A cluster that does not answer is waited for, with an alert.
    fn follow(&mut self, cluster: &Cluster, templates: Templates) -> Result<BuildOutcome> {
        let job = self.job;
        let began = Instant::now();
        let mut answered = Instant::now();
        let id = &job.order.id;
        let patience = job.project.config.watchdog.silent_after;
        loop {
            let trouble = match self.look(cluster, Some(templates)) {
                Ok(Some(verdict)) => return Ok(verdict),
                Ok(None) => {
                    answered = Instant::now();
                    let next = format!("`nomad job status {}` says why", self.name);
                    let is_stuck = self.allocation.is_none() && began.elapsed() > 5 * patience;
                    is_stuck.then(|| format!("#{id} waits, since Nomad finds no worker for it; {next}"))
                }
                Err(error) => (answered.elapsed() > patience && !job.cancelled()).then(|| {
                    format!(
                        "#{id} waits, since its job cannot be reached; check the cluster, and Relay goes on: {error:#}"
                    )
                }),
            };
            self.set_alarms(trouble)?;
            wait_for_next_look(began, LOOK_EVERY, &|| job.cancelled())?;
        }
    }

    /// Stops the job, and waits for the work that it saves then.
    fn recall(&mut self, cluster: &Cluster) -> Result<BuildOutcome> {
        cluster.stop(&self.name)?;
        let began = Instant::now();
        while self.trace.sent && began.elapsed() < HANDOVER_TIMEOUT {
            match self.look(cluster, None) {
                Ok(Some(BuildOutcome::Broken(_))) => break,
                Ok(Some(verdict)) => return Ok(verdict),
                _ => thread::sleep(Duration::from_millis(50)),
            }
        }
        Ok(BuildOutcome::Interrupted)
    }

    /// Takes the next step. Only with `templates` may that be to send the parcel.
    fn look(
        &mut self,
        cluster: &Cluster,
        templates: Option<Templates>,
    ) -> Result<Option<BuildOutcome>> {
        // While the status keeps changing, there is no need to ask Nomad about the job.
        let mut heard = self.fetch_status(cluster);
        if !matches!(heard, Ok(true)) {
            let known = self.allocation.is_some();
            self.allocation = cluster.allocation(&self.name)?;
            // It may have written its result and ended since.
            if !known
                || self
                    .allocation
                    .as_ref()
                    .is_some_and(|placed| matches!(placed.state, AllocationState::Ended { .. }))
            {
                heard = self.fetch_status(cluster);
            }
        }
        let status = &self.status;
        let broken = |why: String| Ok(Some(BuildOutcome::Broken(self.job.project.redact(&why))));
        let Some(Allocation { id, node, state }) = &self.allocation else {
            self.job.show("preparing", "waits for Nomad to find a worker");
            self.heard_at = Instant::now();
            return if self.trace.sent {
                broken("its job is gone from Nomad".into())
            } else {
                Ok(None)
            };
        };
        if status.beat > 0 && status.version != VERSION {
            return broken(format!("{node} has Relay {}; install {VERSION} there", status.version));
        }
        if status.outcome.is_some() {
            self.job.observe(|observed| observed.clone_from(&status.observations));
        }
        // A build that finds the target still red ends with no attempt made, which is no fault of
        // the worker.
        let found_target_red = matches!(status.observations.target, Some(crate::Trial::Red(_)));
        match (&status.outcome, state) {
            (Some(outcome), _) => match &outcome.verdict {
                BuildOutcome::Interrupted if !self.job.cancelled() && !found_target_red => {
                    broken(format!("it was stopped on {node}, by Nomad or for lack of disk"))
                }
                BuildOutcome::Passed(commit)
                    if self.job.project.git().commit_id(commit)?.is_none() =>
                {
                    broken(format!("its commit did not come back from {node}"))
                }
                verdict => {
                    self.job.add_to_report(&outcome.report);
                    Ok(Some(verdict.clone()))
                }
            },
            (None, AllocationState::Lost) => broken(format!("its worker {node} was lost")),
            // A result that is there, but could not be fetched just now, is not given up.
            (None, AllocationState::Ended { failed: false, .. })
                if heard.is_err()
                    && self.ended.get_or_init(Instant::now).elapsed() < HANDOVER_TIMEOUT =>
            {
                heard.map(|_| None)
            }
            (None, AllocationState::Ended { how, .. }) => {
                let said = cluster.complaint(id).unwrap_or_default();
                broken(
                    format!("its job ended on {node} with no result ({how}) {said}")
                        .trim_end()
                        .into(),
                )
            }
            (None, AllocationState::Running) if !self.trace.sent => {
                templates.map_or(Ok(None), |templates| self.send(cluster, templates))
            }
            (None, _)
                if self.heard_at.elapsed() > FROZEN && (heard.is_ok() || status.beat == 0) =>
            {
                broken(format!("it froze on {node}"))
            }
            // Until the build has started, there is no status to read.
            (None, _) => heard
                .map(|_| None)
                .or_else(|error| if status.beat == 0 { Ok(None) } else { Err(error) }),
        }
    }

    /// There is a verdict only if no parcel can be made.
    fn send(&mut self, cluster: &Cluster, templates: Templates) -> Result<Option<BuildOutcome>> {
        let (job, Some(Allocation { id, node, .. })) = (self.job, &self.allocation) else {
            bail!("it has no worker")
        };
        job.show("preparing", &format!("is being sent to {node}"));
        job.allow_git();
        let folder = tempfile::tempdir_in(scratch(job))?;
        let cached = parcel::cached_commits(cluster, id)?;
        if let Err(error) = parcel::pack_build(job, templates, &cached, folder.path()) {
            return Ok(Some(BuildOutcome::Broken(format!("{error:#}"))));
        }
        cluster.send(id, folder.path(), &parcel::NAMES, parcel::UNPACK)?;
        let size = parcel::history_bytes(folder.path()).div_ceil(1000);
        job.note(&format!(
            "── on {node}, as the job {}, which was sent {size} kB of history",
            self.name
        ));
        self.trace.sent = true;
        self.heard_at = Instant::now();
        write_json(&job.dir.job(), &self.trace).map(|()| None)
    }

    /// Reads the worker's status, and fetches its new work and log. Says whether it had changed.
    fn fetch_status(&mut self, cluster: &Cluster) -> Result<bool> {
        let job = self.job;
        let project = self.job.project;
        let Some(placed) = self.allocation.as_ref().filter(|_| self.trace.sent) else {
            return Ok(false);
        };
        let status: WorkerStatus = cluster.read(&placed.id, &format!("{HOME}/{STATUS_FILE}"))?;
        if status == self.status {
            return Ok(false);
        }
        job.show(&status.progress.stage, "");
        job.advance(&status.progress.action, status.usage);
        if status.saved != self.status.saved {
            bring_back_work(job, cluster, &placed.id, status.saved.as_deref())?;
        }
        // A log that has shrunk had its middle cut out.
        let from = self.trace.logged.clamp(status.logged.saturating_sub(LOG_PIECE), status.logged);
        if from < status.logged {
            let log = format!("{HOME}/{}", job.log.strip_prefix(project.home.root())?.display());
            let piece = cluster.read_part(&placed.id, &log, (from, status.logged))?;
            // A full disk costs the log, not the work.
            let _ = relay_process::append_to_log(&job.log, &piece);
        }
        self.trace.logged = status.logged;
        self.status = status;
        self.heard_at = Instant::now();
        write_json(&job.dir.job(), &self.trace).map(|()| true)
    }

    fn set_alarms(&self, trouble: Option<String>) -> Result<()> {
        let alarm = trouble.map(|text| Alarm::urgent("waits", text));
        self.job.project.set_alarms(&format!("nomad {}", self.job.dir.key), alarm.as_slice())
    }
}
