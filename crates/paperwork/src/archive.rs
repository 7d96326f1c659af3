//! The briefs in `queue/done/`. That folder only grows, so what each pass needs of it is indexed,
//! and a brief is read whole only when it is asked for.

use std::collections::{HashMap, HashSet};
use std::ops::Not;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use relay_git::{Entry, Git, Oid};
use relay_protocol::{Brief, BriefId, DONE, Reason, is_brief_name};
use serde::{Deserialize, Serialize};

/// In Relay's clone. It is only a cache, and its name changes with the release that reads the
/// briefs.
const INDEX: &str = concat!("done-2-", env!("CARGO_PKG_VERSION"), ".json");
/// The index is written again once this many briefs are missing from it.
const WORTH_INDEXING: usize = 50;

/// The archive that was read last: its folder's tree, its briefs, and how many of them the index
/// lacks.
static CACHE: Mutex<Option<(Oid, Archive, usize)>> = Mutex::new(None);

/// One file of `queue/done/`. One that cannot be read as a brief has only its path and blob.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Finished {
    pub path: String,
    blob: Oid,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<BriefId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended: Option<DateTime<Utc>>,
    /// Where it came from, and each text that it had there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<(String, Vec<Oid>)>,
    /// A person has set it back to OPEN.
    #[serde(skip_serializing_if = "Not::not")]
    pub reopened: bool,
    /// It landed flagged or unverified.
    #[serde(skip_serializing_if = "Not::not")]
    pub doubtful: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub rejected: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pr: Option<u64>,
    /// The commits by which it landed, but for those known to be reverted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub landings: Vec<Oid>,
    /// The landings of another brief that it has taken out of the target.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub took_out: Vec<Oid>,
    #[serde(skip)]
    brief: OnceLock<Option<Box<Brief>>>,
}

/// All finished briefs, sorted by path. It is cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Archive {
    git: Option<Git>,
    files: Arc<[Arc<Finished>]>,
    /// This is made when it is first needed.
    positions: Arc<OnceLock<HashMap<BriefId, usize>>>,
}

impl Finished {
    fn of(path: String, blob: Oid, brief: Option<&Brief>) -> Self {
        let Some(brief) = brief else { return Self { path, blob, ..Self::default() } };
        let id = brief.id.clone();
        let ledger = &brief.ledger;
        let has_worked = ledger.merged.is_some() || brief.reason() == Some(Reason::Unchanged);
        let reverts = brief.reverts().filter(|_| has_worked && !brief.is_rejected());
        Self {
            rejected: brief.is_rejected(),
            pr: ledger.pr,
            landings: brief.landings(),
            took_out: reverts.map(|of| of.landings.clone()).unwrap_or_default(),
            source: ledger.source.clone().map(|source| (source.path, source.blobs)),
            reopened: brief.is_reopened(),
            doubtful: brief.reason().is_some_and(Reason::is_doubtful),
            ..Self { path, blob, id, ended: ledger.ended, ..Self::default() }
        }
    }
}

impl Archive {
    /// An archive of briefs that are in no repository, each given with its path.
    pub fn of(briefs: impl IntoIterator<Item = (String, Brief)>) -> Self {
        let file = |(path, brief): (String, Brief)| {
            let file = Finished::of(path, Oid::new(), Some(&brief));
            Arc::new(Finished { brief: Some(Box::new(brief)).into(), ..file })
        };
        Self::new(None, briefs.into_iter().map(file).collect())
    }

    /// An archive of index entries only. No brief can be read in full until a repository is
    /// attached.
    pub fn from_index(files: Vec<Finished>) -> Self {
        Self::new(None, files.into_iter().map(Arc::new).collect())
    }

    fn new(git: Option<&Git>, files: Vec<Arc<Finished>>) -> Self {
        Self { git: git.cloned(), files: files.into(), positions: Arc::default() }
    }

    /// Reads the folder whose tree is `tree`.
    pub(crate) fn at(git: &Git, tree: &str) -> Result<Self> {
        let mut last = CACHE.lock().unwrap_or_else(PoisonError::into_inner);
        let index = git.dir().join(INDEX);
        let (known_tree, known, unindexed) = last.take().unwrap_or_else(|| {
            let (tree, files) = relay_home::read_json(&index).unwrap_or_default();
            (tree, Self::new(None, files), 0)
        });
        let (archive, read) = if known_tree == tree {
            (Self { git: Some(git.clone()), ..known }, 0)
        } else {
            known.updated(git, &known_tree, tree)?
        };
        let is_due = unindexed + read >= WORTH_INDEXING;
        if is_due {
            // The index is only a cache. Without it, the next process reads the briefs again.
            let _ = relay_home::write_json(&index, &(tree, archive.iter().collect::<Vec<_>>()));
        }
        *last = Some((tree.into(), archive.clone(), if is_due { 0 } else { unindexed + read }));
        Ok(archive)
    }

    /// The archive for the tree `new`, given that this one is of `old`. Also returns how many briefs
    /// had to be read.
    fn updated(&self, git: &Git, old: &str, new: &str) -> Result<(Self, usize)> {
        // The old tree is gone if the clone was made again.
        let differences = (!old.is_empty()).then(|| git.differences(old, new).ok()).flatten();
        let (mut files, mut unread) = match differences {
            Some(changes) => {
                let changed: HashSet<_> = changes.iter().map(|change| change.path()).collect();
                let is_kept =
                    |file: &&Arc<Finished>| !changed.contains(&file.path[DONE.len() + 1..]);
                let kept = self.files.iter().filter(is_kept).cloned().collect();
                (kept, changes.into_iter().filter_map(|change| change.new).collect())
            }
            None => (Vec::new(), git.entries(new, &[])?),
        };
        unread.retain(|it| it.is_file() && !it.path.contains('/') && is_brief_name(&it.path));
        for some in unread.chunks(500) {
            let blobs =
                git.blobs(&some.iter().map(|entry| entry.id.as_str()).collect::<Vec<_>>())?;
            for (Entry { path, id, .. }, bytes) in some.iter().zip(blobs) {
                let path = format!("{DONE}/{path}");
                let brief = Brief::parse(&path, &bytes).ok();
                files.push(Arc::new(Finished::of(path, id.clone(), brief.as_ref())));
            }
        }
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok((Self::new(Some(git), files), unread.len()))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Finished> {
        self.files.iter().map(|file| &**file)
    }

    pub fn find(&self, id: &BriefId) -> Option<&Finished> {
        self.positions().get(id).map(|&at| &*self.files[at])
    }

    pub(crate) fn positions(&self) -> &HashMap<BriefId, usize> {
        self.positions.get_or_init(|| {
            let mut positions = HashMap::with_capacity(self.files.len());
            let files = self.files.iter().enumerate().rev();
            positions.extend(files.filter_map(|(at, file)| Some((file.id.clone()?, at))));
            positions
        })
    }

    /// The whole brief, if the file is one.
    pub fn read<'a>(&self, file: &'a Finished) -> Result<Option<&'a Brief>> {
        if let Some(brief) = file.brief.get() {
            return Ok(brief.as_deref());
        }
        let bytes =
            self.git.as_ref().context("no repository holds it")?.blobs(&[&file.blob])?.concat();
        let parse = || Brief::parse(&file.path, &bytes).ok().map(Box::new);
        Ok(file.brief.get_or_init(parse).as_deref())
    }

    /// The whole briefs that are `wanted`, each with its path.
    pub fn briefs(&self, wanted: impl Fn(&Finished) -> bool) -> Result<Vec<(&str, &Brief)>> {
        let read = self
            .iter()
            .filter(|file| wanted(file))
            .map(|file| Ok(Some(&*file.path).zip(self.read(file)?)));
        read.filter_map(Result::transpose).collect()
    }
}
