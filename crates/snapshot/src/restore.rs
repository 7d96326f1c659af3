//! Turns a snapshot back into working repositories, and proves that this works.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use relay_git::{Git, Oid};

use crate::files::{self, Index, Item, Rules};
use crate::record::Record;
use crate::take::FORMAT;
use crate::{Snapshot, Store, disk, objects};

/// Small files by name.
type Texts = BTreeMap<String, Vec<u8>>;

/// One repository of a snapshot, and the folder that it is restored to.
struct Destination {
    name: String,
    dir: PathBuf,
    git: Option<Oid>,
    files: Option<Oid>,
}

impl Store {
    /// Restores a snapshot, by default the newest, into the new or empty folder `to`. Returns it
    /// and the folders made.
    pub fn restore(&self, snapshot: Option<&str>, to: &Path) -> Result<(Snapshot, Vec<PathBuf>)> {
        let free = fs::symlink_metadata(to).is_err()
            || fs::read_dir(to).is_ok_and(|mut found| found.next().is_none());
        ensure!(
            free,
            "{} already exists, and a restore overwrites nothing; name a new folder",
            to.display()
        );
        let _lock = self.lock()?;
        let snapshot = self.find(snapshot)?;
        let failed = || format!("cannot restore snapshot {} to {}", snapshot.id, to.display());
        let destinations =
            self.unpack(&snapshot, &std::path::absolute(to)?).with_context(failed)?;
        Ok((snapshot, destinations.into_iter().map(|destination| destination.dir).collect()))
    }

    /// Restores a snapshot, by default the newest, to a scratch folder, reads it back, and compares
    /// the two. It also checks that no other snapshot lacks an object. Returns the snapshot and how
    /// many files it holds.
    pub fn verify(&self, snapshot: Option<&str>) -> Result<(Snapshot, usize)> {
        let _lock = self.lock()?;
        let snapshot = self.find(snapshot)?;
        let check = || {
            self.git.run(&["fsck", "--connectivity-only", "--no-dangling"])?;
            let destinations = self.unpack(&snapshot, &self.scratch().join("verify"))?;
            destinations.iter().map(|destination| self.compare(destination)).sum::<Result<usize>>()
        };
        let files = check();
        disk::remove(&self.scratch().join("verify"))?;
        let advice = format!(
            "move {} aside, and run `relay backup` to start a new store",
            self.dir.display()
        );
        let failed = || {
            format!("snapshot {} failed its check; unless the disk is full, {advice}", snapshot.id)
        };
        files.with_context(failed).map(|files| (snapshot, files))
    }

    /// Finds a snapshot by its id, or by the number at the start of its id. The default is the
    /// newest.
    fn find(&self, wanted: Option<&str>) -> Result<Snapshot> {
        let mut all = self.list()?;
        let Some(wanted) = wanted else {
            return all.pop().with_context(|| {
                format!("{} has no snapshot; `relay backup` takes one", self.dir.display())
            });
        };
        let found = all
            .into_iter()
            .rfind(|snapshot| snapshot.id == wanted || wanted.parse() == Ok(snapshot.number()));
        found.with_context(|| {
            format!("there is no snapshot {wanted:?}; `relay backup list` shows them")
        })
    }

    fn unpack(&self, snapshot: &Snapshot, to: &Path) -> Result<Vec<Destination>> {
        let format = self.git.file(&snapshot.tree, "format")?;
        ensure!(
            format.as_deref() == Some(FORMAT),
            "a later release of Relay made it; restore it with that one"
        );
        self.disable_conversions()?;
        let mut names = vec![("checkout".to_owned(), "checkout".to_owned())];
        for build in self.git.entries(&snapshot.tree, &["builds/"])? {
            names.push((build.path.clone(), build.path.replacen("builds/", "build-", 1)));
        }
        names.push(("clone".into(), "saved-work.git".into()));
        let mut destinations = Vec::new();
        for (name, folder) in names {
            let entries = self.git.entries(&snapshot.tree, &[&format!("{name}/")])?;
            let tree = |last| {
                entries
                    .iter()
                    .find(|entry| entry.path.ends_with(last))
                    .map(|entry| entry.id.clone())
            };
            let destination = Destination {
                name,
                dir: to.join(folder),
                git: tree("/git"),
                files: tree("/files"),
            };
            if !entries.is_empty() {
                self.unpack_repository(&destination)?;
                destinations.push(destination);
            }
        }
        Ok(destinations)
    }

    fn unpack_repository(&self, destination: &Destination) -> Result<()> {
        fs::create_dir_all(&destination.dir).with_context(|| disk::unwritable(&destination.dir))?;
        fs::create_dir_all(self.scratch())?;
        if let Some(files) = &destination.files {
            let index = Index::open(self.git.dir(), &destination.dir, &self.scratch(), None)?;
            index.git.run(&["read-tree", "--reset", "-u", files])?;
        }
        let Some(tree) = &destination.git else { return Ok(()) };
        let bare = destination.files.is_none();
        let git_dir = if bare {
            crate::init_bare(&destination.dir, objects::format_of(tree))?;
            destination.dir.clone()
        } else {
            crate::init_checkout(&destination.dir, objects::format_of(tree))?;
            destination.dir.join(".git")
        };
        let (index, texts) = self.read_git_folder(tree)?;
        let text = |name: &str| texts.get(name).map_or(&[][..], Vec::as_slice);
        let into = Git::bare(&git_dir);
        let mut tips = objects::ids_in(text("commits"));
        tips.push(tree.clone());
        let needed = objects::reach(&self.git, &tips, &[])?;
        objects::copy(&into, &self.git.dir().join("objects"), &needed)?;
        let tags = texts.iter().filter(|(name, _)| name.starts_with("tags/")).map(|(_, body)| body);
        self.write_tags(&into, tags)?;
        for (name, bytes) in &texts {
            if let Some(name) = name.strip_prefix("state/") {
                disk::write(&git_dir.join(name), bytes)?;
            }
        }
        self.restore_large_files(tree, &git_dir)?;
        write_refs(&git_dir, text("refs"))?;
        write_stash(&git_dir, text("stash"), tree.len())?;
        if bare {
            return Ok(());
        }
        let git = Git::split(&git_dir, &destination.dir);
        files::put(&git, &index)?;
        if let Some(paths) = texts.get("intent-to-add") {
            git.feed(&["update-index", "-z", "--force-remove", "--stdin"], paths)?;
            let add = [
                "--literal-pathspecs",
                "add",
                "-N",
                "-f",
                "--pathspec-from-file=-",
                "--pathspec-file-nul",
            ];
            git.feed(&add, paths)?;
        }
        // It exits 1 where there are conflicts.
        git.attempt(&["update-index", "-q", "--refresh"], &[]).map(drop)
    }

    /// Stores tag objects in the bare repository `into`, with one git command for all of them.
    fn write_tags<'a>(&self, into: &Git, tags: impl Iterator<Item = &'a Vec<u8>>) -> Result<()> {
        let scratch = self.scratch();
        let dir = tempfile::tempdir_in(&scratch).with_context(|| disk::unwritable(&scratch))?;
        let mut names = Vec::new();
        for (number, tag) in tags.enumerate() {
            let name = number.to_string();
            fs::write(dir.path().join(&name), tag).with_context(|| disk::unwritable(dir.path()))?;
            names.push(name);
        }
        let git = objects::careful(&Git::split(into.dir(), dir.path()));
        let args = ["hash-object", "-w", "-t", "tag", "--no-filters", "--stdin-paths"];
        git.feed(&args, objects::lines(names).as_bytes()).map(drop)
    }

    /// The index and the texts in a snapshot's `git` folder.
    fn read_git_folder(&self, tree: &str) -> Result<(Vec<Item>, Texts)> {
        let mut index = Vec::new();
        let mut texts = Vec::new();
        for item in files::items(&self.git, &["ls-tree", "-r", "-z", tree])? {
            if let Some(path) = item.path.strip_prefix(b"staged/") {
                index.push(Item { path: path.into(), ..item });
            } else if let Some([stage @ b'1'..=b'3', b'/', path @ ..]) =
                item.path.strip_prefix(b"conflicts/")
            {
                index.push(Item { stage: stage - b'0', path: path.into(), ..item });
            } else if !item.path.starts_with(b"objects/") && !item.path.starts_with(b"lfs/") {
                texts.push(item);
            }
        }
        let bodies =
            self.git.blobs(&texts.iter().map(|item| item.id.as_str()).collect::<Vec<_>>())?;
        let names = texts.iter().map(|item| String::from_utf8_lossy(&item.path).into_owned());
        Ok((index, names.zip(bodies).collect()))
    }

    /// Checks that a restored repository matches the snapshot. Returns how many files it has.
    fn compare(&self, destination: &Destination) -> Result<usize> {
        let name = &destination.name;
        if destination.git.is_some() {
            let bare = destination.files.is_none();
            let git = if bare {
                Git::bare(&destination.dir)
            } else {
                Git::bare(&destination.dir.join(".git"))
            };
            git.run(&["fsck", "--connectivity-only", "--no-dangling"])?;
            let record = if bare {
                Record::of_refs(&git, &destination.dir, "refs/")
            } else {
                Record::of_worktree(&destination.dir)
            };
            let (part, _) = self.write_git_folder(name, &record?, None)?;
            ensure!(
                part.git == destination.git,
                "the refs or the index of {name} came back different"
            );
        }
        let Some(tree) = &destination.files else { return Ok(0) };
        let listed = files::items(&self.git, &["ls-tree", "-r", "-z", tree])?;
        let rules = Rules {
            tracked: listed.into_iter().map(|item| item.path).collect(),
            ..Rules::default()
        };
        let captured = Index::open(self.git.dir(), &destination.dir, &self.scratch(), None)?
            .capture(&rules)?;
        ensure!(&captured.tree == tree, "the files of {name} came back different");
        Ok(rules.tracked.len())
    }
}

fn lines(text: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    text.split(|&byte| byte == b'\n').filter(|line| !line.is_empty())
}

/// Writes the refs to `packed-refs`, so that names which differ only in case survive on any disk.
fn write_refs(git_dir: &Path, listing: &[u8]) -> Result<()> {
    let mut packed = Vec::new();
    for line in lines(listing) {
        match line.split(|&byte| byte == b' ').collect::<Vec<_>>()[..] {
            [_, name, target] => {
                disk::write(&files::below(git_dir, name), &[b"ref: ", target, b"\n"].concat())?
            }
            _ => packed.extend([line, b"\n"].concat()),
        }
    }
    if packed.is_empty() { Ok(()) } else { disk::write(&git_dir.join("packed-refs"), &packed) }
}

/// Writes the stash, which git keeps as the reflog of `refs/stash`.
fn write_stash(git_dir: &Path, listing: &[u8], id_length: usize) -> Result<()> {
    let mut log = Vec::new();
    let mut last = vec![b'0'; id_length];
    let who = format!(" Relay <relay@localhost> {} +0000\t", chrono::Utc::now().timestamp());
    for (id, message) in lines(listing).rev().filter_map(|line| line.split_at_checked(id_length)) {
        log.extend(
            [&last, &b" "[..], id, who.as_bytes(), message.trim_ascii_start(), b"\n"].concat(),
        );
        last = id.into();
    }
    if log.is_empty() { Ok(()) } else { disk::write(&git_dir.join("logs/refs/stash"), &log) }
}
