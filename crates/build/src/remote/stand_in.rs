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

use super::news::{BUNDLE, NEWS, News, VERSION};
use super::parcel::{self, HOME};
use super::{Trace, alert_on_unstopped, cluster, prefix, suffix};
use crate::backup::Backup;
use crate::job::Job;
use crate::{BuildOutcome, Templates, work};

/// The time between two looks at the job grows from the one to the other.
const LOOK_EVERY: (Duration, Duration) = (Duration::from_millis(200), Duration::from_secs(5));
/// How long a stopped job has to hand its work over. Watch waits a little longer for the stand-in.
const LAST_NEWS: Duration = Duration::from_secs(15);
/// A build on a worker that gives no sign of life for this long is frozen. One step of git may take
/// ten minutes.
const FROZEN: Duration = Duration::from_mins(15);
/// The most of the log that one look brings back. What lies before that is left out.
const LOG_PIECE: u64 = 5_000_000;

struct StandIn<'a> {
    job: &'a Job<'a>,
    name: String,
    trace: Trace,
    allocation: Option<Allocation>,
    /// The last news that has been acted on, and when it came.
    news: (News, Instant),
    /// When the job was first seen to have ended.
    ended: OnceCell<Instant>,
}

pub(crate) fn run(job: &Job, templates: Templates) -> Result<BuildOutcome> {
    let (project, cancel) = (job.project, || job.cancelled());
    let (name, trace) = (
        format!("{}{}.{}{}", prefix(project), job.dir.key, job.order.serial, suffix()),
        read_json(&job.dir.job()),
    );
    let mut stand_in = StandIn {
        job,
        name,
        trace: trace.unwrap_or_default(),
        allocation: None,
        news: (News::default(), Instant::now()),
        ended: OnceCell::new(),
    };
    if !job.dir.job().exists() {
        job.stage("preparing");
        Backup::of_checkout(job).finish(job)?;
    }
    let running = cluster(project, &scratch(job), &cancel)?;
    if let Err(error) = stand_in.submit(&running)
        && !job.cancelled()
    {
        let why = format!(
            "Nomad does not take the job; check `nomad` in relay.yaml and that `nomad job status` works: {error:#}"
        );
        return Ok(BuildOutcome::Unavailable(Ending::CannotStart(project.redact(&why))));
    }
    let mut verdict = stand_in.follow(&running, templates);

    // Nothing cuts the clearing up short, but asking keeps the heart beating.
    let (began, never) = (Instant::now(), || (job.cancelled(), false).1);
    let late = || never() || began.elapsed() > LAST_NEWS;
    if job.cancelled() && verdict.is_err() {
        verdict = stand_in.recall(&cluster(project, &scratch(job), &late)?);
    }
    let ending = cluster(project, &scratch(job), &never)?;
    alert_on_unstopped(project, ending.purge(&stand_in.name).err())?;
    stand_in
        .allocation
        .iter()
        .filter(|placed| placed.state != AllocationState::Lost)
        .for_each(|placed| ending.collect(&placed.id));
    stand_in.set_alarms(None)?;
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
    // The bundle may be newer than the news, so it is asked what it holds.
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

impl StandIn<'_> {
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
        cluster.submit(&self.name, parcel::WAIT)
    }

    /// Stays until there is a verdict. A cluster that does not answer is waited for, with an alert.
    fn follow(&mut self, cluster: &Cluster, templates: Templates) -> Result<BuildOutcome> {
        let (job, began, mut answered) = (self.job, Instant::now(), Instant::now());
        let (id, patience) = (&job.order.id, job.project.config.watchdog.silent_after);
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
            let next = Instant::now() + (began.elapsed() / 20).clamp(LOOK_EVERY.0, LOOK_EVERY.1);
            while Instant::now() < next {
                ensure!(!job.cancelled(), "stopped");
                thread::sleep(Duration::from_millis(25));
            }
        }
    }

    /// Stops the job, and waits for the work that it saves then.
    fn recall(&mut self, cluster: &Cluster) -> Result<BuildOutcome> {
        cluster.stop(&self.name)?;
        let began = Instant::now();
        while self.trace.sent && began.elapsed() < LAST_NEWS {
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
        // While news keeps coming, there is no need to ask after the job.
        let mut heard = self.hear(cluster);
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
                heard = self.hear(cluster);
            }
        }
        let (news, broken) = (&self.news.0, |why: String| {
            Ok(Some(BuildOutcome::Broken(self.job.project.redact(&why))))
        });
        let Some(Allocation { id, node, state }) = &self.allocation else {
            self.job.show("preparing", "waits for Nomad to find a worker");
            self.news.1 = Instant::now();
            return if self.trace.sent {
                broken("its job is gone from Nomad".into())
            } else {
                Ok(None)
            };
        };
        if news.beat > 0 && news.version != VERSION {
            return broken(format!("{node} has Relay {}; install {VERSION} there", news.version));
        }
        if news.outcome.is_some() {
            self.job.observe(|observed| observed.clone_from(&news.observations));
        }
        // A build that finds the target still red ends with no attempt made, which is no fault of
        // the worker.
        let found_target_red = matches!(news.observations.target, Some(crate::Trial::Red(_)));
        match (&news.outcome, state) {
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
                if heard.is_err() && self.ended.get_or_init(Instant::now).elapsed() < LAST_NEWS =>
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
            (None, _) if self.news.1.elapsed() > FROZEN && (heard.is_ok() || news.beat == 0) => {
                broken(format!("it froze on {node}"))
            }
            // Until the build has started, there is no news to read.
            (None, _) => heard
                .map(|_| None)
                .or_else(|error| if news.beat == 0 { Ok(None) } else { Err(error) }),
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
        if let Err(error) = parcel::pack(job, templates, folder.path()) {
            return Ok(Some(BuildOutcome::Broken(format!("{error:#}"))));
        }
        cluster.send(id, folder.path(), &parcel::NAMES, parcel::UNPACK)?;
        job.note(&format!("── on {node}, as the job {}", self.name));
        (self.trace.sent, self.news.1) = (true, Instant::now());
        write_json(&job.dir.job(), &self.trace).map(|()| None)
    }

    /// Reads the news, and fetches what it tells of. Says whether there was any.
    fn hear(&mut self, cluster: &Cluster) -> Result<bool> {
        let (job, project) = (self.job, self.job.project);
        let Some(placed) = self.allocation.as_ref().filter(|_| self.trace.sent) else {
            return Ok(false);
        };
        let news: News = cluster.read(&placed.id, &format!("{HOME}/{NEWS}"))?;
        if news == self.news.0 {
            return Ok(false);
        }
        job.show(&news.progress.stage, "");
        job.advance(&news.progress.action, news.usage);
        if news.saved != self.news.0.saved {
            bring_back_work(job, cluster, &placed.id, news.saved.as_deref())?;
        }
        // A log that has shrunk had its middle cut out.
        let from = self.trace.logged.clamp(news.logged.saturating_sub(LOG_PIECE), news.logged);
        if from < news.logged {
            let log = format!("{HOME}/{}", job.log.strip_prefix(project.home.root())?.display());
            let piece = cluster.read_part(&placed.id, &log, (from, news.logged))?;
            // A full disk costs the log, not the work.
            let _ = relay_process::append_to_log(&job.log, &piece);
        }
        (self.trace.logged, self.news) = (news.logged, (news, Instant::now()));
        write_json(&job.dir.job(), &self.trace).map(|()| true)
    }

    fn set_alarms(&self, trouble: Option<String>) -> Result<()> {
        let alarm = trouble.map(|text| Alarm::urgent("waits", text));
        self.job.project.set_alarms(&format!("nomad {}", self.job.dir.key), alarm.as_slice())
    }
}
