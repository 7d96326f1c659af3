//! Reads what the agent left in a `.git`, which may be anything, and copies its commits into the
//! clone.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use relay_git::{Git, Oid};
use relay_snapshot::files::{self, Item};
use relay_snapshot::{disk, objects};

use crate::worktree::repository;

/// A copy of the config in each `.git` that Relay made. If it is missing, the agent has replaced
/// that `.git`.
pub(crate) const CONFIG_BACKUP: &str = "relay-config";

/// Files that name commits which no ref may reach.
const FILES_WITH_COMMIT_IDS: [&str; 7] = [
    "logs/refs/stash",
    "logs/HEAD",
    "MERGE_AUTOSTASH",
    "rebase-merge/autostash",
    "rebase-apply/autostash",
    "rebase-merge/orig-head",
    "rebase-apply/orig-head",
];

/// What could be read of a repository.
#[derive(Default)]
pub(crate) struct AgentRepository {
    pub head: Option<Oid>,
    pub merging: Vec<Oid>,
    /// Branches, tags, the stash, and where HEAD has been.
    pub others: Vec<Oid>,
    pub index: Vec<Item>,
    /// Whether the index started as the one that Relay made. If so, a path that it lacks was
    /// removed on purpose.
    pub has_relays_index: bool,
    objects: PathBuf,
}

impl AgentRepository {
    pub fn read(root: &Path) -> Result<Self> {
        let git = repository(root);
        let own = root.join(".git");
        if !own.exists() {
            return Ok(Self::default());
        }
        // Unlike for-each-ref, this goes on past a ref whose object is missing.
        let args = ["rev-parse", "--path-format=absolute", "--git-common-dir", "--all"];
        let is_folder = disk::is_folder(&own);
        if is_folder {
            // Git silently skips refs that it may not read. If they cannot be made readable, the
            // other refs are still worth saving.
            let _ = disk::grant_all(&own, 0o500, 0o400);
        }
        let mut found = git.attempt(&args, &[])?;
        if is_folder && found.stdout.is_empty() {
            repair(&own);
            found = git.attempt(&args, &[])?;
        }
        let found = found.text();
        let mut lines = found.lines();
        let Some(dir) = lines.next().map(PathBuf::from) else { return Ok(Self::default()) };
        let ids = |name: &str| objects::ids_in(&fs::read(dir.join(name)).unwrap_or_default());
        let mut others: Vec<Oid> =
            lines.flat_map(|line| objects::ids_in(line.as_bytes())).collect();
        others.extend(FILES_WITH_COMMIT_IDS.iter().flat_map(|name| ids(name)));
        let index = files::items(&git, &["ls-files", "--stage", "-z"]).ok();
        Ok(Self {
            head: git.head().ok().flatten(),
            merging: ids("MERGE_HEAD"),
            others,
            has_relays_index: index.is_some()
                && dir.join(CONFIG_BACKUP).exists()
                && dir.join("index").exists(),
            index: index.unwrap_or_default(),
            objects: dir.join("objects"),
        })
    }

    /// Copies the `wanted` commits into the clone, which already has all that `known` reach.
    /// Returns them in order, without any that are broken.
    pub fn copy_commits(&self, clone: &Git, wanted: &[Oid], known: &[Oid]) -> Result<Vec<Oid>> {
        // An agent that has committed nothing leaves nothing to copy.
        if wanted.iter().all(|id| known.contains(id)) {
            return Ok(wanted.to_vec());
        }
        let both = objects::borrowing(clone, &self.objects);
        let mut commits = Vec::new();
        for (id, _) in objects::resolve(&both, wanted.iter().map(|id| format!("{id}^{{commit}}")))?
        {
            if !commits.contains(&id) {
                commits.push(id);
            }
        }
        let listing = objects::reach(&both, &commits, known).or_else(|_| {
            commits.retain(|id| objects::reach(&both, std::slice::from_ref(id), known).is_ok());
            objects::reach(&both, &commits, known)
        })?;
        objects::copy(clone, &self.objects, &listing)?;
        Ok(commits)
    }
}

/// Makes git open the repository again, so that its commits can be read.
///
/// Errors are ignored, since each step may be needless. If the repair fails, so does the next read.
fn repair(dir: &Path) {
    let _ = disk::grant(dir, 0o700);
    let rewrite = |name: &str, text: &[u8]| {
        disk::remove(&dir.join(name)).and_then(|()| disk::write(&dir.join(name), text))
    };
    let _ = rewrite("config", &fs::read(dir.join(CONFIG_BACKUP)).unwrap_or_default());
    let head = fs::read(dir.join("HEAD")).unwrap_or_default();
    if !head.starts_with(b"ref: refs/") && objects::ids_in(&head).is_empty() {
        let _ = rewrite("HEAD", b"ref: refs/heads/unknown\n");
    }
    let _ = fs::create_dir(dir.join("refs"));
}
