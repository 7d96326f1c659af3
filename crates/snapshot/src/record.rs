//! Reads what a repository holds besides its working files: refs, stash, index, and an operation in
//! progress.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use relay_git::{Git, LargeFile, Oid};

use crate::files::{self, Item};
use crate::{disk, large_files, objects};

/// Copied as they are from the git folder. The config is not among them, since it may hold
/// credentials.
const STATE: [&str; 10] = [
    "MERGE_HEAD",
    "MERGE_MSG",
    "MERGE_MODE",
    "MERGE_AUTOSTASH",
    "SQUASH_MSG",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "rebase-merge",
    "rebase-apply",
    "sequencer",
];
const SHARED_STATE: [&str; 2] = ["shallow", "info/exclude"];

/// A repository's state, read without changing it.
#[derive(Default)]
pub(crate) struct Record {
    pub objects: PathBuf,
    /// The small files of the snapshot's `git` folder, by name.
    pub texts: BTreeMap<String, Vec<u8>>,
    pub index: Vec<Item>,
    /// The objects that refs, the stash and the state name.
    pub tips: BTreeSet<Oid>,
    /// The Git LFS files whose content is nowhere else.
    pub large_files: Vec<LargeFile>,
    /// Ignore rules from outside the working files.
    pub ignore: Vec<u8>,
    /// The user's settings files, which may hold such rules.
    pub settings: Vec<PathBuf>,
}

impl Record {
    /// Reads the repository whose files are in `root`, and never one above it.
    pub fn of_worktree(root: &Path) -> Result<Self> {
        let git = Git::split(&root.join(".git"), root);
        let path =
            |which| git.run(&["rev-parse", "--path-format=absolute", which]).map(PathBuf::from);
        let common = path("--git-common-dir")?;
        let own = if common == root.join(".git") { common.clone() } else { path("--git-dir")? };
        let mut record = Self::of_refs(&git, &common, "refs/")?;
        record.index = files::items(&git, &["ls-files", "--stage", "-z"])?;
        let head = match git.current_branch()? {
            Some(branch) => format!("ref: refs/heads/{branch}\n"),
            None => git.run(&["rev-parse", "HEAD"])? + "\n",
        };
        record.add_file("state/HEAD", head.into());
        let refs = record.texts.get("refs").map(|refs| String::from_utf8_lossy(refs));
        let has_stash = refs.is_some_and(|refs| refs.contains(" refs/stash\n"));
        if has_stash {
            let stash =
                git.feed(&["log", "--walk-reflogs", "--format=%H %gs", "refs/stash", "--"], &[])?;
            record.add_file("stash", stash.stdout);
        }
        // Git lists a path given to `add --intent-to-add` as if an empty file were staged.
        let empty = record.index.first().and_then(|item| relay_git::blob_id(b"", &item.id));
        if record.index.iter().any(|item| Some(&item.id) == empty.as_ref()) {
            let args =
                ["diff-files", "-z", "--name-only", "--diff-filter=A", "--ignore-submodules"];
            record.add_file("intent-to-add", git.feed(&args, &[])?.stdout);
        }
        STATE.iter().try_for_each(|name| record.copy_state(&own, name))?;
        if let Some(file) = git.ask(&["config", "--type=path", "core.excludesFile"])? {
            record.ignore = [fs::read(root.join(&file)).unwrap_or_default(), b"\n".into()].concat();
            record.settings.push(root.join(file));
        }
        let home = env::home_dir().unwrap_or_default();
        let config =
            env::var_os("XDG_CONFIG_HOME").map_or_else(|| home.join(".config"), PathBuf::from);
        record.settings.extend([
            home.join(".gitconfig"),
            config.join("git/config"),
            config.join("git/ignore"),
        ]);
        record.ignore.extend(record.texts.get("state/info/exclude").into_iter().flatten());
        Ok(record)
    }

    /// Reads the refs under `prefix`.
    pub fn of_refs(git: &Git, common: &Path, prefix: &str) -> Result<Self> {
        let mut record = Self { objects: common.join("objects"), ..Self::default() };
        let format = "--format=%(objectname) %(refname)%(if)%(symref)%(then) %(symref)%(end)";
        record.add_file("refs", git.feed(&["for-each-ref", format, prefix], &[])?.stdout);
        let refs = format!("--glob={prefix}*");
        let index = git.variable("GIT_WORK_TREE").map(|_| "--indexed-objects");
        record.large_files =
            large_files::unpushed(git, common, &[&[refs.as_str()], index.as_slice()].concat())?;
        SHARED_STATE.iter().try_for_each(|name| record.copy_state(common, name))?;
        Ok(record)
    }

    /// The commits at which a shallow clone's history ends.
    pub fn shallow(&self) -> Vec<Oid> {
        self.texts.get("state/shallow").map(|text| objects::ids_in(text)).unwrap_or_default()
    }

    fn add_file(&mut self, name: &str, text: Vec<u8>) {
        if !text.is_empty() || name.starts_with("state/") {
            self.tips.extend(objects::ids_in(&text));
            self.texts.insert(name.into(), text);
        }
    }

    fn copy_state(&mut self, git_dir: &Path, name: &str) -> Result<()> {
        let path = git_dir.join(name);
        if disk::is_folder(&path) {
            for entry in
                fs::read_dir(&path).with_context(|| format!("cannot read {}", path.display()))?
            {
                self.copy_state(
                    git_dir,
                    &format!("{name}/{}", entry?.file_name().to_string_lossy()),
                )?;
            }
        } else if let Some(text) = disk::read(&path)? {
            self.add_file(&format!("state/{name}"), text);
        }
        Ok(())
    }
}
