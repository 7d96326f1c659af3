//! Takes a snapshot.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use chrono::Utc;
use relay_git::{Git, Oid};

use crate::files::{self, Index, Item, Rules};
use crate::glance::View;
use crate::record::Record;
use crate::store::{SNAPSHOTS, Snapshot, TIME};
use crate::{Store, disk, objects, shallow};

/// The version of the layout in `docs/backups.md`.
pub(crate) const FORMAT: &[u8] = b"1\n";
const TREE: &str = "040000";

/// The result of [`Store::take`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Taken {
    pub id: String,
    /// False if nothing had changed, and `id` is the snapshot before.
    pub new: bool,
    /// What could not be read, and so is not in the snapshot.
    pub gaps: Vec<String>,
}

/// One repository's folder in a snapshot.
#[derive(Default)]
pub(crate) struct Part {
    pub git: Option<Oid>,
    pub files: Option<Oid>,
    pub commits: BTreeSet<Oid>,
    pub gaps: Vec<String>,
}

impl Store {
    /// Saves the checkout, each named build, and the refs under `refs/relay/` in Relay's bare
    /// clone.
    pub fn take(
        &self,
        checkout: &Path,
        builds: &[(String, PathBuf)],
        clone: Option<&Git>,
    ) -> Result<Taken> {
        self.take_some(checkout, builds, clone, &|_| true)
    }

    /// Like [`Self::take`], but a build that is not `wanted` stays as the last snapshot has it.
    pub fn take_some(
        &self,
        checkout: &Path,
        builds: &[(String, PathBuf)],
        clone: Option<&Git>,
        wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Taken> {
        let _lock = self.lock()?;
        let checkout = checkout
            .canonicalize()
            .with_context(|| format!("cannot back up {}", checkout.display()))?;
        let inside = self.dir.canonicalize()?.starts_with(&checkout);
        ensure!(
            !inside,
            "the backups in {} would be inside the checkout; set backup.dir elsewhere",
            self.dir.display()
        );
        self.create(&checkout)?;
        let last = self.newest()?;
        let mut parts = vec![(
            "checkout".to_owned(),
            self.save_worktree("checkout", &checkout, last.as_ref())?,
        )];
        for (name, root) in builds {
            let plain =
                name.chars().all(|letter| letter.is_alphanumeric() || "-_.".contains(letter));
            ensure!(
                plain && !name.starts_with('.') && !name.is_empty(),
                "{name:?} cannot name a build in a backup"
            );
            let is_wanted = wanted(name);
            let name = format!("builds/{name}");
            let part = match is_wanted {
                true => self.save_build(&name, &std::path::absolute(root)?, last.as_ref())?,
                false => self.part_of(last.as_ref(), &name),
            };
            if let Some(part) = part {
                parts.push((name, part));
            }
        }
        if let Some(clone) = clone.filter(|clone| clone.dir().exists()) {
            parts.push(("clone".into(), self.save_clone(clone, last.as_ref())?));
        }
        let taken = self.commit(&parts, last)?;
        if parts[0].1.git.is_none() {
            bail!(
                "snapshot {} has the checkout's files but not its history: {}; run `git fsck` there, and \
                 `git fetch --refetch --no-filter` if it is a partial clone",
                taken.id,
                parts[0].1.gaps.join("; ")
            );
        }
        // This file is not flushed. That would wait for everything that the machine is writing, and
        // the next snapshot writes the file again.
        let draft = self.dir.join("checked.new");
        let checked = self.dir.join("checked");
        disk::write(&draft, format!("{}\n", Utc::now().to_rfc3339()).as_bytes())?;
        fs::rename(draft, &checked).with_context(|| disk::unwritable(&checked))?;
        Ok(taken)
    }

    fn save_clone(&self, clone: &Git, last: Option<&Snapshot>) -> Result<Part> {
        let began = SystemTime::now();
        let dir = std::path::absolute(clone.dir())?;
        if let Some(part) = self.unchanged(last, "clone", &dir.join("refs/relay")) {
            return Ok(part);
        }
        let part =
            self.save_history("clone", || Record::of_refs(clone, &dir, "refs/relay/"), last).0;
        let roots =
            ["refs/relay", "packed-refs", "reftable", "shallow"].map(|name| dir.join(name)).into();
        self.remember("clone", &part, View { roots, ..View::default() }, began).map(|()| part)
    }

    /// Saves a build's worktree. `None` if the pool has removed or replaced the folder, which
    /// happens only when it holds no work.
    fn save_build(&self, name: &str, root: &Path, last: Option<&Snapshot>) -> Result<Option<Part>> {
        // The folder is held open, so that a new folder cannot get the same inode.
        let folder = match fs::File::open(root) {
            Ok(folder) => folder,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Err(error) => {
                return Ok(Some(Part {
                    gaps: vec![format!("{name}: {error}")],
                    ..Part::default()
                }));
            }
        };
        let inode = folder.metadata()?.ino();
        match self.save_worktree(name, root, last) {
            Err(_) if !fs::metadata(root).is_ok_and(|now| now.ino() == inode) => Ok(None),
            part => part.map(Some),
        }
    }

    /// Saves a repository that has working files. They are saved even if its `.git` is gone or
    /// broken.
    fn save_worktree(&self, name: &str, root: &Path, last: Option<&Snapshot>) -> Result<Part> {
        if let Some(part) = self.unchanged(last, name, root) {
            return Ok(part);
        }
        let began = SystemTime::now();
        let (mut part, record) = self.save_history(name, || Record::of_worktree(root), last);
        let tracked = record.index.into_iter().map(|item| item.path).collect();
        let kept = self.dir.join("cache").join(name);
        let index = Index::open(self.git.dir(), root, &self.scratch(), Some(&kept))?;
        let rules = Rules { tracked, ignore: record.ignore, ..Rules::default() };
        let captured = index.capture(&rules)?;
        // The state of a linked worktree is elsewhere, so only git can tell whether it has changed.
        let ignored = (record.objects == root.join(".git/objects"))
            .then(|| index.ignored_folders(&rules.ignore).ok());
        index.keep(&kept)?;
        part.gaps.extend(
            captured.unreadable.iter().map(|path| format!("{name}: no permission to read {path}")),
        );
        part.files = Some(captured.tree);
        if let Some(ignored) = ignored.flatten() {
            let mut view = View::of_worktree(root, ignored);
            view.roots.extend(record.settings);
            self.remember(name, &part, view, began)?;
        }
        Ok(part)
    }

    /// Saves all but the working files. A failure is noted as a gap, so that the files are still
    /// saved.
    fn save_history(
        &self,
        name: &str,
        read: impl Fn() -> Result<Record>,
        last: Option<&Snapshot>,
    ) -> (Part, Record) {
        let mut record = Record::default();
        let mut attempt = || {
            record = read()?;
            let (part, listing) = self.write_git_folder(name, &record, last)?;
            objects::copy(&self.git, &record.objects, &listing).map(|()| part)
        };
        // It is tried twice, since someone may have been packing or resetting the repository.
        let part = attempt().or_else(|_| attempt()).unwrap_or_else(|error| Part {
            gaps: vec![format!("{name}: {error:#}")],
            ..Part::default()
        });
        (part, record)
    }

    /// Writes the `git` folder, and lists the objects that it needs from the source.
    pub(crate) fn write_git_folder(
        &self,
        name: &str,
        record: &Record,
        last: Option<&Snapshot>,
    ) -> Result<(Part, String)> {
        shallow::admit(&self.git, &record.objects, &record.shallow())?;
        let both = objects::borrowing(&self.git, &record.objects);
        let mut part = Part::default();
        let mut texts = record.texts.clone();
        let mut edits = Vec::new();
        let mut tips = objects::resolve(&both, &record.tips)?;
        let mut named = objects::ids_in(texts.get("refs").map_or(&[], Vec::as_slice)).into_iter();
        let found: BTreeSet<&Oid> = tips.iter().map(|(id, _)| id).collect();
        ensure!(named.all(|id| found.contains(&id)), "a ref names a missing object");
        while !tips.is_empty() {
            let mut tags = Vec::new();
            for (id, kind) in tips {
                match kind.as_str() {
                    "commit" => drop(part.commits.insert(id)),
                    "tag" => tags.push(id),
                    "tree" => edits.push((format!("objects/{id}"), Some((TREE.into(), id)))),
                    _ => edits.push((format!("objects/{id}"), Some(("100644".into(), id)))),
                }
            }
            // Neither a commit nor a tree can point at a tag, so each is kept as text.
            let bodies = both.blobs(&tags.iter().map(Oid::as_str).collect::<Vec<_>>())?;
            let targets: Vec<Oid> =
                bodies.iter().filter_map(|body| objects::ids_in(body).into_iter().next()).collect();
            texts.extend(tags.iter().map(|id| format!("tags/{id}")).zip(bodies));
            tips = if targets.is_empty() { Vec::new() } else { objects::resolve(&both, targets)? };
        }
        texts.insert("commits".into(), objects::lines(&part.commits).into());
        for (name, text) in &texts {
            edits.push((name.clone(), Some(("100644".into(), self.git.write_blob(text)?))));
        }
        let before =
            last.map(|last| self.git.entries(&last.tree, &[&format!("{name}/git")])).transpose()?;
        let before = before.and_then(|mut found| found.pop()).map(|entry| entry.id);
        let git_dir = record.objects.parent().unwrap_or(&record.objects);
        edits.extend(self.save_large_files(git_dir, &record.large_files, before.as_deref())?);
        let tree = self.git.edit_tree(self.staged(&record.index)?.as_deref(), &edits)?;
        let unchanged = before.as_ref() == Some(&tree);
        let known: Vec<Oid> =
            last.iter().flat_map(|last| [last.commit.clone(), last.tree.clone()]).collect();
        let tips: Vec<Oid> = part.commits.iter().chain([&tree]).cloned().collect();
        let listing = if unchanged { String::new() } else { objects::reach(&both, &tips, &known)? };
        Ok((Part { git: Some(tree), ..part }, listing))
    }

    /// The tree with the folders `staged` and `conflicts`.
    fn staged(&self, items: &[Item]) -> Result<Option<Oid>> {
        if items.is_empty() {
            return Ok(None);
        }
        let index = Index::open(self.git.dir(), self.git.dir(), &self.scratch(), None)?;
        let placed = |item: &Item| {
            let folder = if item.stage == 0 {
                "staged/".into()
            } else {
                format!("conflicts/{}/", item.stage)
            };
            Item::new(&item.mode, &item.id, [folder.as_bytes(), &item.path].concat())
        };
        let mut items: Vec<Item> = items.iter().map(placed).collect();
        items.sort_by(|a, b| a.path.cmp(&b.path));
        files::put(&index.git, &items)?;
        index.git.run(&["write-tree", "--missing-ok"]).map(Some)
    }

    fn commit(&self, parts: &[(String, Part)], last: Option<Snapshot>) -> Result<Taken> {
        let mut edits =
            vec![("format".to_owned(), Some(("100644".to_owned(), self.git.write_blob(FORMAT)?)))];
        for (name, part) in parts {
            for (folder, tree) in [("git", &part.git), ("files", &part.files)] {
                if let Some(tree) = tree {
                    edits.push((format!("{name}/{folder}"), Some((TREE.into(), tree.clone()))));
                }
            }
        }
        let tree = self.git.edit_tree(None, &edits)?;
        let gaps = parts.iter().flat_map(|(_, part)| part.gaps.clone()).collect();
        if let Some(last) = last.as_ref().filter(|last| last.tree == tree) {
            return Ok(Taken { id: last.id.clone(), new: false, gaps });
        }
        // The commit's text is built here, since a repository may have more refs than fit on a
        // command line.
        let commit = |tree: &str, parents: BTreeSet<&Oid>, time: i64, message: &str| {
            let parents = objects::lines(parents.iter().map(|id| format!("parent {id}")));
            let who = format!("Relay <relay@localhost> {time} +0000");
            let text =
                format!("tree {tree}\n{parents}author {who}\ncommitter {who}\n\n{message}\n");
            self.git.write_commit(&text)
        };
        let tips = parts.iter().flat_map(|(_, part)| &part.commits).collect();
        let history = commit(&self.git.empty_tree()?, tips, 0, "History")?;
        let now = Utc::now();
        let names = parts.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>();
        let snapshot = commit(&tree, [&history].into(), now.timestamp(), &names.join(", "))?;
        let known: Vec<Oid> =
            last.iter().flat_map(|last| [last.commit.clone(), last.tree.clone()]).collect();
        objects::reach(&self.git, std::slice::from_ref(&snapshot), &known)
            .context("the new snapshot is not whole")?;
        let id = format!("{:06}-{}", last.map_or(0, |last| last.number()) + 1, now.format(TIME));
        self.git.set_ref(&format!("{SNAPSHOTS}{id}"), &snapshot)?;
        Ok(Taken { id, new: true, gaps })
    }
}
