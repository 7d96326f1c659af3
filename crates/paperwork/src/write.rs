//! Commits paperwork. A writer that loses the race reads again and decides again.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail};
use chrono::{SubsecRound, Utc};
use relay_git::{Edit, Oid};
use relay_project::{BranchMove, Cancel, JointPush, Project, Push};
use relay_protocol::{Brief, COWORK_STATUS, DONE, Slot};

use crate::{Messages, Papers};

/// How often a write is tried. With four writers at once, one may need 13 tries.
const TRIES: u64 = 40;

/// The changes of one paperwork commit.
#[derive(Clone, Debug, Default)]
pub struct Revision {
    /// A line for each thing that it records; the first is the commit's subject.
    pub notes: Vec<String>,
    /// The new text of each path, or `None` to remove it.
    pub files: BTreeMap<String, Option<String>>,
}

impl Revision {
    pub fn new(note: impl Into<String>) -> Self {
        Self { notes: vec![note.into()], files: BTreeMap::new() }
    }

    /// Also writes the slot, dated now.
    #[must_use]
    pub fn slot(mut self, slot: &Slot) -> Self {
        let written = Some(Utc::now().trunc_subsecs(0));
        let due = slot.due.map(|due| due.trunc_subsecs(0));
        self.files
            .insert(COWORK_STATUS.into(), Some(Slot { written, due, ..slot.clone() }.render()));
        self
    }

    /// Also writes a brief.
    #[must_use]
    pub fn brief(mut self, path: &str, brief: &Brief) -> Self {
        self.files.insert(path.into(), Some(brief.render()));
        self
    }

    /// Also moves a finished brief from `path` to `queue/done/`.
    #[must_use]
    pub fn file_away(mut self, papers: &Papers, path: &str, brief: &Brief) -> Self {
        let used = |path: &str| {
            papers.done.iter().any(|file| file.path == path) || self.files.contains_key(path)
        };
        let done =
            free_path(&format!("{DONE}/{}", path.rsplit('/').next().unwrap_or_default()), used);
        self.files.insert(path.into(), None);
        self.brief(&done, brief)
    }

    /// Commits on top of the paperwork that was read, and pushes. Returns false if the branch has
    /// moved since; the clone then has its new tip.
    pub fn commit(&self, project: &Project, on: &Papers, cancel: Cancel) -> Result<bool> {
        self.commit_to(project, &project.paperwork, on.tip.as_deref(), cancel)
    }

    /// Like [`Self::commit`], for any branch of Relay's own, such as the routine's log. The branch
    /// was read at `tip`.
    pub fn commit_to(
        &self,
        project: &Project,
        branch: &str,
        tip: Option<&str>,
        cancel: Cancel,
    ) -> Result<bool> {
        let Some(commit) = self.make_commit(project, branch, tip, cancel)? else { return Ok(true) };
        match project.push(&commit, branch, tip, cancel)? {
            Push::Landed => Ok(true),
            Push::Raced => Ok(false),
            Push::Refused(reason) => bail!(
                "{} refuses paperwork on {}; if that branch is protected, set `paperwork: relay/paperwork` in \
                 relay.yaml, and for a rule on commits see `messages` and `sign`: {reason}",
                project.clone.remote(),
                branch
            ),
        }
    }

    /// Like [`Self::commit`], in one push with the moves of `other` branches.
    pub fn commit_with(
        &self,
        project: &Project,
        on: &Papers,
        others: &[BranchMove],
        cancel: Cancel,
    ) -> Result<JointPush> {
        let tip = on.tip.as_deref();
        let commit = self.make_commit(project, &project.paperwork, tip, cancel)?;
        let mut moves = others.to_vec();
        // The paperwork goes last, so that no role reads of a branch that the clone lacks.
        moves.extend(commit.map(|commit| BranchMove::new(&project.paperwork, tip, Some(&commit))));
        project.push_together(&moves, cancel)
    }

    /// The commit on `tip`, or `None` if it would change nothing.
    fn make_commit(
        &self,
        project: &Project,
        branch: &str,
        tip: Option<&str>,
        cancel: Cancel,
    ) -> Result<Option<Oid>> {
        let git = project.git();
        let texts: Vec<&[u8]> = self.files.values().flatten().map(String::as_bytes).collect();
        let mut blobs = git.write_blobs(&texts)?.into_iter();
        let edit = |(path, text): (&String, &Option<String>)| -> Edit {
            let blob = text.as_ref().and_then(|_| blobs.next());
            (path.clone(), blob.map(|blob| ("100644".into(), blob)))
        };
        let tree = git.edit_tree(tip, &self.files.iter().map(edit).collect::<Vec<_>>())?;
        if tip.map(|tip| git.tree_id(tip)).transpose()?.as_ref() == Some(&tree) {
            return Ok(None);
        }
        let tree = without_deploys(project, branch, tree)?;
        let message = project.redact(&Messages::of(project).paperwork(&self.notes));
        project.signed(&git.commit(&tree, tip.as_slice(), &message)?, cancel).map(Some)
    }
}

/// On a branch that holds only paperwork, adds the file that keeps Vercel from building each push.
fn without_deploys(project: &Project, branch: &str, tree: Oid) -> Result<Oid> {
    let git = project.git();
    let (name, text) = relay_survey::VERCEL_OFF;
    let holds_product = branch == project.base || branch == project.config.integration_branch;
    if holds_product || !git.entries(&tree, &[name])?.is_empty() {
        return Ok(tree);
    }
    let is_named = matches!(project.config.host, Some(relay_config::Host::Vercel { .. }));
    if !is_named && !relay_survey::is_on_vercel(&project.checkout) {
        return Ok(tree);
    }
    let file = ("100644".into(), git.write_blob(text.as_bytes())?);
    git.edit_tree(Some(&tree), &[(name.into(), Some(file))])
}

/// `path`, or else the first like it that is not `used`.
pub fn free_path(path: &str, used: impl Fn(&str) -> bool) -> String {
    let stem = path.rsplit_once('.').map_or(path, |(stem, _)| stem);
    let mut names = [path.to_owned()].into_iter().chain((2..).map(|n| format!("{stem}-{n}.md")));
    names.find(|name| !used(name)).unwrap_or_default()
}

/// Commits what `decide` makes of the paperwork, asking again after each lost race. Says whether it
/// wrote anything.
///
/// It starts from the last fetch. Text from outside Relay must go through [`Project::redact`]
/// first.
pub fn update(
    project: &Project,
    cancel: Cancel,
    mut decide: impl FnMut(&Papers) -> Result<Option<Revision>>,
) -> Result<bool> {
    for tried in 0..TRIES {
        let papers = Papers::read(project)?;
        let Some(revision) = decide(&papers)? else { return Ok(false) };
        if revision.commit(project, &papers, cancel)? {
            return Ok(true);
        }
        thread::sleep(Duration::from_millis(fastrand::u64(0..=20 * tried)));
    }
    bail!(
        "{} moved {TRIES} times while Relay tried to write to it; look for what keeps pushing",
        project.paperwork
    )
}
