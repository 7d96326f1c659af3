//! Records a folder's files as a tree, through an index that is ours and not the repository's.
//!
//! `git add -A` will not do: it keeps only a pointer to a nested repository, and fails on one with
//! no commit. Paths stay bytes, since not all are UTF-8.

mod spelling;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use relay_git::{Git, Oid};
use tempfile::TempDir;

#[allow(deprecated, reason = "the old name is exported on purpose")]
pub use crate::compat::of_commit;
use crate::{disk, objects};

/// The mode of a submodule's entry.
pub const GITLINK: &str = "160000";

/// One line of an index or of a tree's listing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    pub mode: String,
    pub id: Oid,
    /// 0, or the side of a conflict.
    pub stage: u8,
    pub path: Vec<u8>,
}

/// Which files to record, in addition to what the folder's own ignore files say.
#[derive(Default)]
pub struct Rules {
    /// These are recorded even if they are ignored.
    pub tracked: BTreeSet<Vec<u8>>,
    /// Folders to record as a pointer to a commit.
    pub submodules: BTreeMap<Vec<u8>, Oid>,
    /// More lines of an ignore file.
    pub ignore: Vec<u8>,
}

/// The files as they were found.
pub struct Captured {
    pub tree: Oid,
    /// The paths that were left out because Relay may not read them.
    pub unreadable: Vec<String>,
}

/// A private copy of an index, so that a killed process leaves no lock on the one that is kept.
pub struct Index {
    /// Runs git on this index and its files.
    pub git: Git,
    dir: TempDir,
}

/// The records of output made with `-z`.
pub fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|record| !record.is_empty())
}

/// Runs `ls-files --stage -z` or `ls-tree -z`.
pub fn items(git: &Git, args: &[&str]) -> Result<Vec<Item>> {
    let parse = |record: &[u8]| {
        let tab = record.iter().position(|&byte| byte == b'\t')?;
        let words: Vec<&str> = str::from_utf8(&record[..tab]).ok()?.split(' ').collect();
        let (mode, id, stage) = match words[..] {
            [mode, id, stage] if stage.len() == 1 => (mode, id, stage.parse().ok()?),
            [mode, _, id] => (mode, id, 0),
            _ => return None,
        };
        Some(Item { mode: mode.into(), id: id.into(), stage, path: record[tab + 1..].into() })
    };
    Ok(records(&git.feed(args, &[])?.stdout).filter_map(parse).collect())
}

/// The files, links and submodules of a commit.
pub fn list_commit(git: &Git, commit: &str) -> Result<Vec<Item>> {
    let mut items = list_commit_with_folders(git, commit)?;
    items.retain(|item| item.mode != "040000");
    Ok(items)
}

/// The files, links, submodules and folders of a commit.
pub fn list_commit_with_folders(git: &Git, commit: &str) -> Result<Vec<Item>> {
    let all = git.walk(commit)?.into_iter();
    Ok(all.map(|(path, mode, id)| Item { mode, id, stage: 0, path }).collect())
}

/// Puts the items into the index of `git`, reading no file.
pub fn put(git: &Git, items: &[Item]) -> Result<()> {
    let line = |item: &Item| {
        [format!("{} {} {}\t", item.mode, item.id, item.stage).as_bytes(), &item.path, b"\0"]
            .concat()
    };
    let input: Vec<u8> = items.iter().flat_map(line).collect();
    if input.is_empty() {
        Ok(())
    } else {
        git.feed(&["update-index", "-z", "--index-info"], &input).map(drop)
    }
}

/// A path as git printed it, below `root`.
pub fn below(root: &Path, path: &[u8]) -> PathBuf {
    root.join(OsStr::from_bytes(path))
}

impl Item {
    pub fn new(mode: &str, id: &str, path: impl Into<Vec<u8>>) -> Self {
        Self { mode: mode.into(), id: id.into(), stage: 0, path: path.into() }
    }
}

impl Index {
    /// Opens an index in the folder `scratch`, for the files in `root` and the objects of the bare
    /// `repository`. It starts as a copy of `kept`, so that unchanged files need not be read.
    pub fn open(
        repository: &Path,
        root: &Path,
        scratch: &Path,
        kept: Option<&Path>,
    ) -> Result<Self> {
        let dir = fs::create_dir_all(scratch).and_then(|()| TempDir::new_in(scratch));
        let dir = dir.with_context(|| disk::unwritable(scratch))?;
        let file = dir.path().join("index");
        if let Some(kept) = kept {
            // A hard link keeps the index's modification time, which git uses to detect files that
            // changed just after it was written. If linking fails, git only has to read every file
            // again.
            let _ = fs::hard_link(kept, &file);
        }
        Ok(Self {
            git: objects::careful(&Git::split(repository, root)).with_env("GIT_INDEX_FILE", file),
            dir,
        })
    }

    /// Keeps it for the next [`Index::open`].
    pub fn keep(self, kept: &Path) -> Result<()> {
        let moved = kept.parent().map_or(Ok(()), fs::create_dir_all);
        moved
            .and_then(|()| fs::rename(self.dir.path().join("index"), kept))
            .with_context(|| disk::unwritable(kept))
    }

    /// Brings the index up to date with the files, which may be changing meanwhile.
    pub fn capture(&self, rules: &Rules) -> Result<Captured> {
        for _ in 0..4 {
            if let Ok(captured) = self.capture_once(rules) {
                return Ok(captured);
            }
        }
        // The index is only a cache and may be damaged, so the last try starts without it.
        disk::remove(&self.dir.path().join("index"))?;
        self.capture_once(rules)
    }

    /// Runs `ls-files` with the ignore rules in force.
    pub fn list(&self, ignore: &[u8], args: &[&str]) -> Result<relay_git::Output> {
        let file = self.dir.path().join("ignore");
        disk::write(&file, ignore)?;
        let from = format!("--exclude-from={}", file.display());
        self.git.feed(&[&["ls-files", "-z", "--exclude-standard", &from], args].concat(), &[])
    }

    /// The folders that are themselves ignored, so that no file in them is recorded.
    pub fn ignored_folders(&self, ignore: &[u8]) -> Result<Vec<PathBuf>> {
        // This also lists a folder that merely has nothing but ignored files in it so far.
        let listed = self.list(ignore, &["--others", "--ignored", "--directory"])?.stdout;
        let folders = records(&listed).filter_map(|path| path.strip_suffix(b"/"));
        let rules = format!("core.excludesFile={}", self.dir.path().join("ignore").display());
        let ignored = self.check_ignore(&["-c", &rules], folders)?;
        Ok(ignored.iter().map(|path| below(Path::new(""), path)).collect())
    }

    /// Those of `folders` in which any new file would be ignored. The rule for that may be outside
    /// the folder, or inside it as in a `.venv`.
    pub fn folders_with_ignored_content(&self, folders: &[String]) -> Result<BTreeSet<String>> {
        let samples: Vec<String> =
            folders.iter().map(|folder| format!("{folder}/anything")).collect();
        let ignored = self.check_ignore(&[], samples.iter().map(String::as_bytes))?;
        let folder_of = |sample: &Vec<u8>| {
            String::from_utf8_lossy(sample).strip_suffix("/anything").map(str::to_owned)
        };
        Ok(ignored.iter().filter_map(folder_of).collect())
    }

    /// Those of `paths` that git ignores, given these global `options`.
    fn check_ignore<'a>(
        &self,
        options: &[&str],
        paths: impl Iterator<Item = &'a [u8]>,
    ) -> Result<Vec<Vec<u8>>> {
        // The `./` keeps git from reading a leading colon as special.
        let input: Vec<u8> = paths.flat_map(|path| [b"./", path, b"\0"].concat()).collect();
        if input.is_empty() {
            return Ok(Vec::new());
        }
        let args = [options, &["check-ignore", "--no-index", "-z", "--stdin"]].concat();
        let output = self.git.attempt(&args, &input)?;
        ensure!(
            matches!(output.code, Some(0 | 1)),
            "git check-ignore failed: {}",
            output.complaint()
        );
        let ignored = records(&output.stdout).filter_map(|path| path.strip_prefix(b"./"));
        Ok(ignored.map(Vec::from).collect())
    }

    /// Takes paths out of the index.
    pub fn forget<'a>(&self, paths: impl IntoIterator<Item = &'a Vec<u8>>) -> Result<()> {
        let input: Vec<u8> =
            paths.into_iter().flat_map(|path| [path, &b"\0"[..]].concat()).collect();
        let args = ["update-index", "-z", "--force-remove", "--stdin"];
        if input.is_empty() { Ok(()) } else { self.git.feed(&args, &input).map(drop) }
    }

    fn capture_once(&self, rules: &Rules) -> Result<Captured> {
        let mut stale = BTreeSet::new();
        let mut read = BTreeSet::new();
        let mut unreadable = Vec::new();
        let known = items(&self.git, &["ls-files", "--stage", "-z"])?;
        let pointers = known.iter().filter(|item| item.mode == GITLINK || item.stage != 0);
        stale.extend(pointers.map(|item| item.path.clone()));
        if known.iter().any(|item| !rules.tracked.contains(&item.path)) {
            let ignored = self.list(&rules.ignore, &["--cached", "--ignored"])?.stdout;
            let untracked = records(&ignored).filter(|path| !rules.tracked.contains(*path));
            stale.extend(untracked.map(Vec::from));
        }
        let changed =
            self.git.feed(&["diff-files", "-z", "--name-only", "--ignore-submodules"], &[])?.stdout;
        read.extend(records(&changed).filter(|path| !stale.contains(*path)).map(Vec::from));
        let known: HashSet<&[u8]> = known.iter().map(|item| item.path.as_slice()).collect();
        let unknown = rules
            .tracked
            .iter()
            .filter(|path| stale.contains(*path) || !known.contains(path.as_slice()));
        read.extend(unknown.filter(|path| !rules.submodules.contains_key(*path)).cloned());
        // Changed paths go first: one that was a file may now be a folder, which git would not look
        // into.
        self.forget(stale.iter().chain(&read).filter(|path| known.contains(path.as_slice())))?;
        let links: Vec<_> = rules
            .submodules
            .iter()
            .map(|(path, id)| Item::new(GITLINK, id, path.clone()))
            .collect();
        put(&self.git, &links)?;
        read.extend(self.untracked(rules, &mut unreadable)?);
        let is_in_submodule = |path: &[u8]| {
            let path = below(Path::new(""), path);
            rules.submodules.keys().any(|submodule| path.starts_with(OsStr::from_bytes(submodule)))
        };
        read.retain(|path| !is_in_submodule(path));
        self.add(read.iter().map(Vec::as_slice).collect(), &mut unreadable)?;
        self.follow_case_on_disk(rules)?;
        Ok(Captured { tree: self.git.run(&["write-tree"])?, unreadable })
    }

    /// Records renames that changed only case, which git misses on a disk that ignores case.
    fn follow_case_on_disk(&self, rules: &Rules) -> Result<()> {
        let root = self.git.dir();
        if !spelling::disk_ignores_case(root, &rules.tracked) {
            return Ok(());
        }
        let index = items(&self.git, &["ls-files", "--stage", "-z"])?;
        let corrections = spelling::corrections(&index, &rules.tracked, &|folder| {
            spelling::names_on_disk(root, folder)
        });
        self.forget(&corrections.forget)?;
        put(&self.git, &corrections.add)
    }

    /// Lists the untracked files. Git looks into a nested repository only if the index has a path
    /// in it, so each gets a temporary placeholder entry.
    fn untracked(&self, rules: &Rules, unreadable: &mut Vec<String>) -> Result<Vec<Vec<u8>>> {
        let mut placeholders = BTreeSet::new();
        loop {
            let listed = self.list(&rules.ignore, &["--others"])?;
            let nested = records(&listed.stdout).filter(|path| path.ends_with(b"/"));
            let new: Vec<_> = nested
                .map(|path| [path, b".relay-decoy"].concat())
                .filter(|path| placeholders.insert(path.clone()))
                .collect();
            if new.is_empty() {
                self.forget(&placeholders)?;
                let denied =
                    listed.stderr.lines().filter(|line| line.ends_with("Permission denied"));
                unreadable
                    .extend(denied.map(|line| line.split('\'').nth(1).unwrap_or(line).to_owned()));
                return Ok(records(&listed.stdout).map(Vec::from).collect());
            }
            let empty = self.git.write_blob(&[])?;
            let entries: Vec<_> =
                new.into_iter().map(|path| Item::new("100644", &empty, path)).collect();
            put(&self.git, &entries)?;
        }
    }

    /// Adds the paths to the index. One file that vanishes or shrinks while it is read fails the
    /// whole command, so a failed batch is split in two and tried again.
    fn add(&self, mut paths: Vec<&[u8]>, unreadable: &mut Vec<String>) -> Result<()> {
        paths.retain(|path| match is_file(self.git.dir(), path) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                unreadable.push(String::from_utf8_lossy(path).into_owned());
                false
            }
            found => found.unwrap_or(false),
        });
        if paths.is_empty() {
            return Ok(());
        }
        let input: Vec<u8> = paths.iter().flat_map(|path| [path, &b"\0"[..]].concat()).collect();
        let args = ["update-index", "-z", "--add", "--remove", "--replace", "--stdin"];
        let mut added = self.git.feed(&args, &input);
        if added.is_err() && paths.len() > 1 {
            let rest = paths.split_off(paths.len() / 2);
            return self.add(paths, unreadable).and_then(|()| self.add(rest, unreadable));
        }
        for _ in 0..3 {
            added = added.or_else(|_| self.git.feed(&args, &input));
        }
        added.map(drop)
    }
}

/// Whether git can store what is there: a link or a readable file, and not by way of a linked
/// folder.
fn is_file(root: &Path, path: &[u8]) -> std::io::Result<bool> {
    let file = below(root, path);
    let found = fs::symlink_metadata(&file)?;
    if !file.ancestors().skip(1).take_while(|folder| *folder != root).all(disk::is_folder) {
        return Ok(false);
    }
    Ok(found.is_symlink() || (found.is_file() && File::open(&file).map(|_| true)?))
}
