//! The paperwork as it is at one commit.

use std::collections::HashMap;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use relay_git::{Entry, Git, Oid};
use relay_project::Project;
use relay_protocol::{
    Brief, BriefId, COWORK_STATUS, DONE, NEXT_STEPS, Priority, Problem, QUEUE, Slot, Status,
    is_brief_name, natural_order,
};

use crate::Archive;

/// The paperwork that was read last, with its clone's path. Each pass reads it many times.
static CACHED_PAPERS: Mutex<Option<(PathBuf, Papers)>> = Mutex::new(None);
/// The `queue/` that was read last: its tree, its briefs, and the tree of `queue/done/`.
static CACHED_QUEUE: Mutex<Option<(Oid, Queue, Option<Oid>)>> = Mutex::new(None);

/// One file of the queue.
#[derive(Clone, Debug)]
pub struct Filed {
    pub path: String,
    pub blob: Oid,
    pub brief: Result<Arc<Brief>, Problem>,
}

/// The files of `queue/`, in the order in which they start. It is cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Queue {
    files: Arc<[Filed]>,
    positions: Arc<HashMap<BriefId, usize>>,
}

/// All the paperwork.
#[derive(Clone, Debug, Default)]
pub struct Papers {
    /// `None` until a paperwork branch other than the base has its first commit.
    pub tip: Option<Oid>,
    pub slot: Slot,
    pub queue: Queue,
    pub done: Archive,
    /// The blob of `NEXT-STEPS.md` and its bytes.
    pub next_steps: Option<(Oid, Vec<u8>)>,
}

impl Filed {
    pub fn id(&self) -> Option<&BriefId> {
        self.brief.as_ref().ok()?.id.as_ref()
    }

    fn priority(&self) -> Priority {
        self.brief.as_ref().map_or(Priority::default(), |brief| brief.priority())
    }
}

impl Queue {
    pub fn of(mut files: Vec<Filed>) -> Self {
        files.sort_by(|a, b| {
            a.priority().cmp(&b.priority()).then_with(|| natural_order(&a.path, &b.path))
        });
        let mut claims: Vec<_> = files
            .iter()
            .enumerate()
            .filter_map(|(at, filed)| Some((at, filed.brief.as_ref().ok()?)))
            .collect();
        // If two briefs have the same id, the one that Relay took in wins.
        claims.sort_by_key(|(_, brief)| {
            (brief.ledger.branch.is_none(), brief.ledger.source.is_none())
        });
        let positions = claims
            .into_iter()
            .rev()
            .filter_map(|(at, brief)| Some((brief.id.clone()?, at)))
            .collect();
        Self { files: files.into(), positions: Arc::new(positions) }
    }

    /// Reads the folder whose tree is `tree`. Also gives the tree of `done/` in it.
    fn at(git: &Git, tree: &str) -> Result<(Self, Option<Oid>)> {
        let mut last = CACHED_QUEUE.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, queue, done)) = last.as_ref().filter(|last| last.0 == tree) {
            return Ok((queue.clone(), done.clone()));
        }
        let known: HashMap<_, _> =
            last.iter().flat_map(|last| last.1.iter()).map(|filed| (&filed.path, filed)).collect();
        let mut files = Vec::new();
        let mut unread = Vec::new();
        let mut done = None;
        for entry in git.entries(tree, &[])? {
            let path = format!("{QUEUE}/{}", entry.path);
            match known.get(&path).filter(|filed| filed.blob == entry.id) {
                Some(&filed) if entry.is_file() => files.push(filed.clone()),
                _ if entry.is_file() && is_brief_name(&entry.path) => {
                    unread.push(Entry { path, ..entry })
                }
                _ if entry.is_tree() && entry.path == "done" => done = Some(entry.id),
                _ => {}
            }
        }
        let blobs = git.blobs(&unread.iter().map(|entry| entry.id.as_str()).collect::<Vec<_>>())?;
        for (Entry { path, id: blob, .. }, bytes) in unread.into_iter().zip(blobs) {
            files.push(Filed { brief: Brief::parse(&path, &bytes).map(Arc::new), path, blob });
        }
        let queue = Self::of(files);
        *last = Some((tree.into(), queue.clone(), done.clone()));
        Ok((queue, done))
    }
}

impl Deref for Queue {
    type Target = [Filed];

    fn deref(&self) -> &[Filed] {
        &self.files
    }
}

impl Papers {
    /// The paperwork as of the last fetch or push, with a halt if that showed a force push to have
    /// taken some.
    pub fn read(project: &Project) -> Result<Self> {
        let mut papers = Self::as_stored(project)?;
        // Force pushes are checked after the read, so that paperwork from after one always comes
        // with its halt.
        crate::force_push::add_unreported_halt(project, &mut papers.slot)?;
        Ok(papers)
    }

    pub(crate) fn as_stored(project: &Project) -> Result<Self> {
        let tip = if project.paperwork == project.base {
            Some(project.base_tip()?)
        } else {
            project.clone.tip(&project.paperwork)?
        };
        let Some(tip) = tip else { return Ok(Self::default()) };
        let clone = project.git().dir();
        let mut newest = CACHED_PAPERS.lock().unwrap_or_else(PoisonError::into_inner);
        let known =
            newest.take().filter(|(dir, papers)| dir == clone && papers.tip.as_ref() == Some(&tip));
        let papers = match known {
            Some((_, papers)) => papers,
            None => Self::at(project.git(), &tip)?,
        };
        *newest = Some((clone.into(), papers.clone()));
        Ok(papers)
    }

    /// Reads the queue and `queue/done/` side by side, so that the next [`Self::read`] has little
    /// left to do.
    pub fn read_ahead(project: &Project) {
        let git = project.git();
        let tip = project.clone.tip(&project.paperwork).ok().flatten();
        let tree =
            |path: &str| git.entries(tip.as_ref()?, &[path]).ok()?.pop().filter(Entry::is_tree);
        std::thread::scope(|scope| {
            scope.spawn(|| tree(QUEUE).map(|queue| Queue::at(git, &queue.id)));
            if let Some(Ok(archive)) = tree(DONE).map(|done| Archive::at(git, &done.id)) {
                archive.positions();
            }
        });
    }

    /// The paperwork in one commit.
    pub fn at(git: &Git, commit: &str) -> Result<Self> {
        let mut papers = Self { tip: Some(commit.into()), ..Self::default() };
        for entry in git.entries(commit, &[COWORK_STATUS, NEXT_STEPS, QUEUE])? {
            let bytes = || git.blobs(&[&entry.id]).map(|blobs| blobs.concat());
            match entry.path.as_str() {
                COWORK_STATUS if entry.is_file() => papers.slot = Slot::parse(&bytes()?),
                NEXT_STEPS if entry.is_file() => {
                    papers.next_steps = Some((entry.id.clone(), bytes()?))
                }
                QUEUE if entry.is_tree() => {
                    let (queue, done) = Queue::at(git, &entry.id)?;
                    papers.queue = queue;
                    papers.done =
                        done.map(|done| Archive::at(git, &done)).transpose()?.unwrap_or_default();
                }
                _ => {}
            }
        }
        Ok(papers)
    }

    /// The unfinished brief with this identity, and its path. Of two that claim it, the one that
    /// Relay took in.
    pub fn find(&self, id: &BriefId) -> Option<(&str, &Brief)> {
        let filed = &self.queue[*self.queue.positions.get(id)?];
        Some((&filed.path, filed.brief.as_ref().ok()?))
    }

    /// Like [`Self::find`], but also looks among the finished briefs.
    pub fn find_anywhere(&self, id: &BriefId) -> Result<Option<(&str, &Brief)>> {
        match (self.find(id), self.done.find(id)) {
            (None, Some(file)) => Ok(Some(&*file.path).zip(self.done.read(file)?)),
            (unfinished, _) => Ok(unfinished),
        }
    }

    /// The highest number that a brief has, finished or not.
    pub fn last_number(&self) -> u64 {
        let ids = self
            .queue
            .iter()
            .filter_map(Filed::id)
            .chain(self.done.iter().filter_map(|file| file.id.as_ref()));
        ids.filter_map(BriefId::number).max().unwrap_or(0)
    }

    /// The briefs of the queue that can be read, in order, each with its path.
    pub fn briefs(&self) -> impl Iterator<Item = (&str, &Brief)> {
        self.queue
            .iter()
            .filter_map(|filed| Some((filed.path.as_str(), &**filed.brief.as_ref().ok()?)))
    }

    /// Whether the brief is finished, and has not been opened again.
    pub fn is_done(&self, id: &BriefId) -> bool {
        self.find(id).map_or_else(
            || self.done.find(id).is_some_and(|file| !file.rejected),
            |(_, brief)| matches!(brief.status, Status::Done(_)),
        )
    }

    /// Those blockers of these briefs that are done.
    pub fn done_blockers<'a>(&self, briefs: impl Iterator<Item = &'a Brief>) -> Vec<BriefId> {
        briefs.flat_map(|brief| &brief.blocked_by).filter(|id| self.is_done(id)).cloned().collect()
    }

    /// Those blockers of these briefs that are filed as REJECTED, each with what its status says.
    pub fn rejected_blockers<'a>(
        &self,
        briefs: impl Iterator<Item = &'a Brief>,
    ) -> Result<Vec<(BriefId, String)>> {
        let mut rejected = Vec::new();
        for id in briefs.flat_map(|brief| &brief.blocked_by).filter(|id| self.find(id).is_none()) {
            if let Some(file) = self.done.find(id).filter(|file| file.rejected) {
                let brief = self.done.read(file)?;
                rejected.extend(brief.map(|brief| (id.clone(), brief.status.reason().into())));
            }
        }
        Ok(rejected)
    }

    /// The machine that runs this paperwork, if it is not this one.
    pub fn other_runner(&self) -> Option<&str> {
        self.slot.runner.as_deref().filter(|runner| !relay_home::Machine::this().is(runner))
    }

    /// Why nothing may start or merge, if that is so: a switch or a `Halt:` line.
    pub fn halted(&self, project: &Project) -> Option<String> {
        let lines = self.slot.halts.iter().map(|halt| format!("{} — {}", halt.role, halt.cause));
        let causes: Vec<String> =
            project.switch().map(|switch| switch.to_string()).into_iter().chain(lines).collect();
        (!causes.is_empty()).then(|| causes.join("; "))
    }
}
