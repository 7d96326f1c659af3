//! Finds a brief's change, wherever it is, and reads it from git.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use relay_build::SAVED;
use relay_git::{Git, Oid, short};
use relay_paperwork::{BASE_TRAILER, Stamps, before_landing, fork_point};
use relay_project::Project;
use relay_protocol::{Brief, BriefId};
use serde::Serialize;

/// What git has printed, by its arguments. The page asks for the same diffs every few seconds.
static PRINTED: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());
const MOST_KEPT: usize = 500;
const LONGEST_KEPT: usize = 200_000;

/// What a brief does to the product.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// Where it is, for a person.
    pub found: String,
    pub files: Vec<FileChange>,
    pub added: u64,
    pub removed: u64,
    /// The product before and after each of its parts.
    #[serde(skip)]
    parts: Vec<[Oid; 2]>,
    #[serde(skip)]
    project: Arc<Project>,
}

/// One changed file. A binary one has no lines.
#[derive(Clone, Debug, Serialize)]
pub struct FileChange {
    pub path: String,
    pub added: u64,
    pub removed: u64,
}

/// A change as commits: where it is, and the commit before and after each of its parts.
type Located = (String, Vec<[Oid; 2]>);

impl Change {
    /// The brief's change: what landed, else what passed, else the work so far. `landings` are those
    /// that it stands for now. `None` if it has changed nothing.
    pub(crate) fn of(
        project: &Arc<Project>,
        id: &BriefId,
        brief: &Brief,
        landings: &[Oid],
    ) -> Result<Option<Self>> {
        let git = project.git();
        let located = match landings {
            [] => unlanded(project, brief)?,
            landings => landed(git, id, landings)?,
        };
        let Some((found, commits)) = located else { return Ok(None) };
        let stamps = Stamps::of(project);
        let mut parts = Vec::new();
        let mut files = Vec::new();
        for [before, after] in commits {
            let part = [stamps.blank(&before)?, stamps.blank(&after)?];
            let listed = diff(git, &["--numstat", "-z", "--no-renames"], &part)?;
            files.extend(listed.split('\0').filter_map(|line| file_change(project, line)));
            parts.push(part);
        }
        Ok((!files.is_empty()).then(|| Self {
            found,
            added: files.iter().map(|file| file.added).sum(),
            removed: files.iter().map(|file| file.removed).sum(),
            files,
            parts,
            project: Arc::clone(project),
        }))
    }

    /// The diff, without secrets.
    pub fn patch(&self) -> Result<String> {
        let part = |part| diff(self.project.git(), &["-p", "-M"], part);
        Ok(self.project.redact(&self.parts.iter().map(part).collect::<Result<String>>()?))
    }

    /// Such as `2 files, +12 −3`.
    pub fn size(&self) -> String {
        let plural = if self.files.len() == 1 { "" } else { "s" };
        format!("{} file{plural}, +{} −{}", self.files.len(), self.added, self.removed)
    }
}

fn landed(git: &Git, id: &BriefId, landings: &[Oid]) -> Result<Option<Located>> {
    let mut parts = Vec::new();
    for landing in landings {
        let Some(before) = before_landing(git, id, landing)? else { return Ok(None) };
        parts.push([before, landing.clone()]);
    }
    let names: Vec<&str> = landings.iter().map(|landing| short(landing)).collect();
    Ok(Some((format!("landed as {}", names.join(", ")), parts)))
}

fn unlanded(project: &Project, brief: &Brief) -> Result<Option<Located>> {
    let git = project.git();
    let branch = brief.ledger.branch.as_ref().filter(|name| relay_git::is_branch_name(name));
    let Some(branch) = branch else { return Ok(None) };
    let passed = brief.ledger.verified.as_ref().map(|it| git.commit_id(&it.commit)).transpose()?;
    let passed = passed.flatten();
    let reference = format!("{SAVED}{branch}");
    if let Some(saved) = git.commit_id(&reference)?.filter(|_| passed.is_none()) {
        let commit = git.log(&["-1", &saved])?.pop();
        let base = commit.and_then(|it| it.trailers(BASE_TRAILER).next().map(Oid::from));
        let found = format!("saved in {} as {reference}", git.dir().display());
        return Ok(base.map(|base| (found, vec![[base, saved]])));
    }
    let Some(tip) = passed.or(project.clone.tip(branch)?) else { return Ok(None) };
    let found = format!("on the branch {branch}, at {}", short(&tip));
    Ok(fork_point(git, &project.target_tip()?, &tip)?.map(|fork| (found, vec![[fork, tip]])))
}

fn diff(git: &Git, options: &[&str], [before, after]: &[Oid; 2]) -> Result<String> {
    let command = ["-c", "core.quotePath=false", "diff-tree", "-r"];
    let arguments = [&command, options, &[before, after]].concat();
    let key = arguments.join(" ");
    let printed = || PRINTED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(known) = printed().get(&key) {
        return Ok(known.clone());
    }
    let text = String::from_utf8_lossy(&git.feed(&arguments, &[])?.stdout).into_owned();
    let mut printed = printed();
    if printed.len() >= MOST_KEPT {
        printed.clear();
    }
    printed.extend((text.len() <= LONGEST_KEPT).then(|| (key, text.clone())));
    Ok(text)
}

fn file_change(project: &Project, line: &str) -> Option<FileChange> {
    let mut fields = line.splitn(3, '\t');
    Some(FileChange {
        added: fields.next()?.parse().unwrap_or_default(),
        removed: fields.next()?.parse().unwrap_or_default(),
        path: relay_protocol::one_line(&project.redact(fields.next()?), 300),
    })
}
