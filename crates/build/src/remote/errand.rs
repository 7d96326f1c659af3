//! A job that is no build: it answers one question, and nothing is lost if it fails.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use relay_git::Oid;
use relay_home::write_file;
use relay_nomad::{AllocationState, Cluster};
use relay_project::{Cancel, Project};

use super::history::History;
use super::parcel::{self, HOME, NAMES, Parcel};
use super::{cluster, is_this_machines, prefix, suffix, wait_for_next_look};

/// An errand that finds no worker in this time is given up.
const PLACING: Duration = Duration::from_mins(2);
/// The time between two looks at the job grows from the one to the other.
const LOOK_EVERY: (Duration, Duration) = (Duration::from_millis(200), Duration::from_secs(2));

/// What a worker is asked.
#[derive(Debug)]
pub struct Errand<'a> {
    /// The command of `relay watch` that answers it.
    pub command: &'a str,
    /// A commit of the target, and the further commits that the worker needs.
    pub target: Oid,
    pub commits: Vec<Oid>,
    /// The settings to send besides a build's.
    pub settings: &'a [&'a str],
    /// The worker finds this as [`Errand::QUESTION`].
    pub question: Vec<u8>,
    pub timeout: Duration,
}

impl Errand<'_> {
    /// In the worker's home: the question, and the folder for the files of its answer.
    pub const QUESTION: &'static str = "outbox/question.json";
    pub const ANSWER: &'static str = "outbox/answer";

    /// Runs it, and copies the answer's files into the folder `answer`. `on_node` hears where it
    /// runs.
    pub fn run(
        &self,
        project: &Project,
        answer: &Path,
        cancel: Cancel,
        on_node: &dyn Fn(&str),
    ) -> Result<()> {
        let name = format!("{}{:012x}{}", family(project), fastrand::u64(..1 << 48), suffix());
        let scratch = project.home.path("nomad");
        let running = cluster(project, &scratch, cancel)?;
        let mut allocation = None;
        let followed = running.submit(&name, &parcel::first_script(project)).and_then(|()| {
            let id = self.follow(project, &running, &name, cancel, &mut |id, node| {
                allocation = Some(id.to_owned());
                on_node(node);
            })?;
            fetch_answer(&running, &id, answer)
        });
        // Nothing may cancel the clean-up. `cancel` is still called, since it moves the heartbeat.
        let never = || {
            cancel();
            false
        };
        let ending = cluster(project, &scratch, &never)?;
        if let Err(error) = ending.purge(&name) {
            tracing::warn!("the job {name} is left to end by itself: {error:#}");
        }
        allocation.iter().for_each(|id| ending.collect(id));
        followed
    }

    /// Sends the parcel, and gives the allocation once the job has ended well.
    fn follow(
        &self,
        project: &Project,
        cluster: &Cluster,
        name: &str,
        cancel: Cancel,
        on_sent: &mut dyn FnMut(&str, &str),
    ) -> Result<String> {
        let began = Instant::now();
        let mut is_sent = false;
        loop {
            let placed = cluster.allocation(name)?;
            match placed.as_ref().map(|placed| (&placed.state, &placed.id, &placed.node)) {
                Some((AllocationState::Running, id, node)) if !is_sent => {
                    if let Ok(cached) = parcel::cached_commits(cluster, id) {
                        let folder = tempfile::tempdir_in(project.home.path("nomad"))?;
                        self.pack(project, &cached, folder.path(), cancel)?;
                        cluster.send(id, folder.path(), &NAMES, parcel::UNPACK)?;
                        is_sent = true;
                        on_sent(id, node);
                    }
                }
                Some((AllocationState::Ended { failed: false, .. }, id, _)) => {
                    return Ok(id.clone());
                }
                Some((AllocationState::Ended { how, .. }, id, node)) => {
                    bail!("its job ended on {node} ({how}) {}", cluster.complaint(id)?)
                }
                Some((AllocationState::Lost, _, node)) => bail!("its worker {node} was lost"),
                _ => {}
            }
            ensure!(is_sent || began.elapsed() < PLACING, "Nomad found no worker for it");
            ensure!(began.elapsed() < self.timeout, "its job did not end in time");
            wait_for_next_look(began, LOOK_EVERY, cancel)?;
        }
    }

    fn pack(&self, project: &Project, cached: &[Oid], folder: &Path, cancel: Cancel) -> Result<()> {
        let history =
            History { target: self.target.clone(), others: self.commits.clone(), saved: None };
        let parcel =
            Parcel { history, cached, more_settings: self.settings, command: (self.command, &[]) };
        parcel.pack(project, folder, cancel)?;
        write_file(&folder.join(HOME).join(Self::QUESTION), &self.question)
    }
}

/// Only plain files come back, by plain names, so a worker can write nowhere else.
fn fetch_answer(cluster: &Cluster, allocation: &str, answer: &Path) -> Result<()> {
    let folder = format!("{HOME}/{}", Errand::ANSWER);
    for name in cluster.files(allocation, &folder)? {
        ensure!(!name.contains('/') && !name.starts_with('.'), "{name:?} is no plain name");
        fs::copy(cluster.download(allocation, &format!("{folder}/{name}"))?, answer.join(name))?;
    }
    Ok(())
}

/// How the names of this paperwork's errands start.
fn family(project: &Project) -> String {
    format!("{}_errand.", prefix(project))
}

/// Ends the errands that an earlier process on this machine left.
pub fn end_errands(project: &Project) -> Result<()> {
    let cluster = cluster(project, &project.home.path("nomad"), &|| false)?;
    let jobs = cluster.jobs(&family(project))?;
    jobs.iter().filter(|job| is_this_machines(job)).try_for_each(|job| cluster.purge(job))
}
