//! The paperwork as it is at one commit.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use relay_git::{Entry, Git, Oid};
use relay_project::Project;
use relay_protocol::{Brief, BriefId, COWORK_STATUS, DONE, NEXT_STEPS, Problem, QUEUE, Slot, Status, natural_order};

/// Briefs by path and blob, from the last reading: `queue/done/` only grows, and is read on every pass.
static READ: Mutex<BTreeMap<(String, Oid), Filed>> = Mutex::new(BTreeMap::new());

/// One file of the queue.
#[derive(Clone, Debug)]
pub struct Filed {
    pub path: String,
    pub blob: Oid,
    pub brief: Result<Arc<Brief>, Problem>,
}

/// All the paperwork.
#[derive(Clone, Debug, Default)]
pub struct Papers {
    /// `None` until a paperwork branch other than the base has its first commit.
    pub tip: Option<Oid>,
    pub slot: Slot,
    /// In the order in which they start.
    pub queue: Vec<Filed>,
    pub done: Vec<Filed>,
    /// The blob of `NEXT-STEPS.md` and its bytes.
    pub next_steps: Option<(Oid, Vec<u8>)>,
}

impl Filed {
    pub fn id(&self) -> Option<&BriefId> {
        self.brief.as_ref().ok()?.id.as_ref()
    }

    /// Whether the brief came from `NEXT-STEPS.md`, and so goes to the head of the queue.
    fn is_first(&self) -> bool {
        let source = self.brief.as_ref().ok().and_then(|brief| brief.ledger.source.as_ref());
        source.is_some_and(|source| source.path == NEXT_STEPS)
    }
}

impl Papers {
    /// The paperwork as of the last fetch or push.
    pub fn read(project: &Project) -> Result<Self> {
        let tip = match project.paperwork == project.base {
            true => Some(project.base_tip()?),
            false => project.clone.tip(&project.paperwork)?,
        };
        tip.map_or_else(|| Ok(Self::default()), |tip| Self::at(project.git(), &tip))
    }

    /// The paperwork in one commit.
    pub fn at(git: &Git, commit: &str) -> Result<Self> {
        let entries: Vec<Entry> = crate::product::entries(git, commit)?.into_iter().filter(Entry::is_file).collect();
        let mut known = std::mem::take(&mut *READ.lock().unwrap_or_else(PoisonError::into_inner));
        let mut papers = Self { tip: Some(commit.into()), ..Self::default() };
        let (mut briefs, mut unread) = (Vec::new(), Vec::new());
        for entry in entries {
            match known.remove(&(entry.path.clone(), entry.id.clone())) {
                Some(filed) => briefs.push(filed),
                None => unread.push(entry),
            }
        }
        let blobs = git.blobs(&unread.iter().map(|entry| entry.id.as_str()).collect::<Vec<_>>())?;
        for (Entry { path, id: blob, .. }, bytes) in unread.into_iter().zip(blobs) {
            match path.as_str() {
                COWORK_STATUS => papers.slot = Slot::parse(&bytes),
                NEXT_STEPS => papers.next_steps = Some((blob, bytes)),
                _ if path.starts_with(QUEUE) => {
                    briefs.push(Filed { brief: Brief::parse(&path, &bytes).map(Arc::new), path, blob });
                }
                _ => {}
            }
        }
        let by_name = briefs.iter().map(|filed| ((filed.path.clone(), filed.blob.clone()), filed.clone()));
        *READ.lock().unwrap_or_else(PoisonError::into_inner) = by_name.collect();
        briefs.sort_by(|a, b| b.is_first().cmp(&a.is_first()).then_with(|| natural_order(&a.path, &b.path)));
        (papers.done, papers.queue) = briefs.into_iter().partition(|filed| filed.path.starts_with(&format!("{DONE}/")));
        Ok(papers)
    }

    /// The unfinished brief with this identity, and its path. Of two that claim it, the one that Relay took in.
    pub fn find(&self, id: &BriefId) -> Option<(&str, &Brief)> {
        let claims = self.queue.iter().filter(|filed| filed.id() == Some(id));
        let readable = claims.filter_map(|filed| Some((filed.path.as_str(), &**filed.brief.as_ref().ok()?)));
        readable.min_by_key(|(_, brief)| (brief.ledger.branch.is_none(), brief.ledger.source.is_none()))
    }

    /// The briefs of the queue that can be read, in order, each with its path.
    pub fn briefs(&self) -> impl Iterator<Item = (&str, &Brief)> {
        self.queue.iter().filter_map(|filed| Some((filed.path.as_str(), &**filed.brief.as_ref().ok()?)))
    }

    /// The identities of the briefs that are finished, and have not been opened again.
    pub fn done_ids(&self) -> Vec<BriefId> {
        let unfiled = self.briefs().filter(|(_, brief)| matches!(brief.status, Status::Done(_)));
        let filed = self.done.iter().filter_map(Filed::id).filter(|id| self.find(id).is_none());
        filed.chain(unfiled.filter_map(|(_, brief)| brief.id.as_ref())).cloned().collect()
    }

    /// Why nothing may start or merge, if that is so: a switch or a `Halt:` line.
    pub fn halted(&self, project: &Project) -> Option<String> {
        let lines = self.slot.halts.iter().map(|halt| format!("{} — {}", halt.role, halt.cause));
        let causes: Vec<String> = project.switch().map(|switch| switch.to_string()).into_iter().chain(lines).collect();
        (!causes.is_empty()).then(|| causes.join("; "))
    }
}
