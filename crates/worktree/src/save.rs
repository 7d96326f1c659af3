//! Saves a worktree's files, and all that the agent committed, as one commit in the clone.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use relay_git::Oid;
use relay_snapshot::files::{self, GITLINK, Item, Rules};
use relay_snapshot::{disk, objects};

use crate::history::AgentRepository;
use crate::worktree::join;
use crate::{Claim, Worktree, caches, copies, submodules};

/// Git holds a ref's lock for an instant, so one that outlasts this was left by a killed process.
const REF_LOCK_TIMEOUT: Duration = Duration::from_millis(500);

/// Work that is safe in the clone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Saved {
    pub commit: Oid,
    pub tree: Oid,
    /// Submodules with edits or commits of their own. Those cannot land with `tree`; a parent of
    /// `commit` keeps each.
    pub edited_submodules: Vec<String>,
}

/// One repository's files, already in the clone.
pub(crate) struct Files {
    pub tree: Oid,
    repository: AgentRepository,
    /// The submodules that have files, with the commit that each started from.
    submodules: Vec<(String, Option<Oid>)>,
}

impl Worktree {
    /// Commits the files as they are, and points the claim's reference at that commit. The claim
    /// stays.
    pub fn save(&self) -> Result<Saved> {
        self.save_and_list_caches().map(|(saved, _)| saved)
    }

    /// Like [`Self::save`], but also returns the caches that were left out although the project
    /// does not ignore them.
    pub fn save_and_list_caches(&self) -> Result<(Saved, Vec<String>)> {
        let saved = self.read_claim().and_then(|claim| self.save_at(&claim));
        saved.with_context(|| {
            format!("cannot save the work in {}, so it is left there", self.path.display())
        })
    }

    fn save_at(&self, claim: &Claim) -> Result<(Saved, Vec<String>)> {
        ensure!(disk::is_folder(&self.path), "the folder was removed or replaced");
        let base = self.base()?;
        let files = self.capture("")?;
        let tree = self.without_setup(&files.tree)?;
        let repository = &files.repository;
        let known = [&base].into_iter().chain(&self.state.merging).cloned().collect::<Vec<_>>();
        let (tree, left_out) = caches::leave_out(&self.clone, &tree, &known)?;
        let wanted: Vec<Oid> = repository
            .head
            .iter()
            .chain(&repository.merging)
            .chain(&repository.others)
            .cloned()
            .collect();
        let mut parents = repository.copy_commits(&self.clone, &wanted, &known)?;
        // If the agent removed its `.git`, the files still hold the unfinished merge. So the commit
        // that was being merged stays a parent.
        parents.extend(known.iter().take(if repository.has_relays_index { 1 } else { 2 }).cloned());
        let mut edited_submodules = Vec::new();
        parents.extend(self.save_submodules(&files, &mut edited_submodules)?);
        let before = self.clone.commit_id(&claim.reference)?;
        parents.extend(before.clone());
        let commit = self.commit(&tree, &parents, &claim.message)?;
        let known: Vec<Oid> = known.into_iter().chain(before.clone()).collect();
        objects::reach(&self.clone, std::slice::from_ref(&commit), &known)
            .context("the saved copy is not whole")?;
        self.move_ref(&claim.reference, &commit, before.as_deref())?;
        Ok((Saved { commit, tree, edited_submodules }, left_out))
    }

    /// Writes the files of the repository `at` into the clone.
    pub(crate) fn capture(&self, at: &str) -> Result<Files> {
        let root = self.root(at);
        disk::grant(&root, 0o500)?;
        let repository = AgentRepository::read(&root)?;
        let start =
            if at.is_empty() { self.state.base.as_ref() } else { self.state.submodules.get(at) };
        // Listing a large commit takes time, and most saves have no use for it.
        let needs_start = !repository.has_relays_index
            || !self.state.copied.is_empty()
            || repository.index.iter().any(|item| item.mode == GITLINK);
        let start = start.filter(|_| needs_start);
        let start = start.map(|start| files::list_commit(&self.clone, start)).transpose()?;
        let start = start.unwrap_or_default();
        let original: BTreeSet<&[u8]> = start.iter().map(|item| item.path.as_slice()).collect();
        let is_copy = |path: &[u8]| {
            let whole =
                if at.is_empty() { path.to_vec() } else { [at.as_bytes(), b"/", path].concat() };
            self.is_copied(&whole) && !original.contains(path)
        };
        let tracked: Vec<&Item> = start
            .iter()
            .filter(|_| !repository.has_relays_index)
            .chain(&repository.index)
            .collect();
        let mut rules = Rules {
            tracked: tracked.iter().map(|item| item.path.clone()).collect(),
            ..Rules::default()
        };
        if at.is_empty() {
            rules.ignore = copies::patterns(&self.state.unignored);
        }
        let submodules = self.find_submodules(at, &tracked, &start, &mut rules.submodules)?;
        let index = self.index(at)?;
        let mut captured = index.capture(&rules)?;
        if !captured.unreadable.is_empty() {
            // A file that stays unreadable shows again in the next capture.
            let _ = disk::grant_all(&root, 0o500, 0o400);
            captured = index.capture(&rules)?;
        }
        ensure!(
            captured.unreadable.is_empty(),
            "no permission to read {}",
            captured.unreadable.join(", ")
        );
        if !self.state.copied.is_empty() {
            // Copied files are removed from the index afterwards, since the project's own ignore
            // files can overrule Relay's rules.
            let all = index.git.feed(&["ls-files", "-z"], &[])?.stdout;
            let copies: Vec<_> =
                files::records(&all).filter(|path| is_copy(path)).map(Vec::from).collect();
            index.forget(&copies)?;
            captured.tree = index.git.run(&["write-tree"])?;
        }
        index.keep(&self.kept_index(at))?;
        Ok(Files { tree: captured.tree, repository, submodules })
    }

    /// Tells real submodules from repositories that the agent happened to add, and notes the commit
    /// of each in `links`.
    fn find_submodules(
        &self,
        at: &str,
        tracked: &[&Item],
        start: &[Item],
        links: &mut BTreeMap<Vec<u8>, Oid>,
    ) -> Result<Vec<(String, Option<Oid>)>> {
        let declared = submodules::declared(&self.clone, &self.root(at));
        let mut found = BTreeMap::new();
        for link in
            tracked.iter().filter(|item| item.mode == GITLINK && matches!(item.stage, 0 | 2))
        {
            let real = declared.iter().any(|section| section.path.as_bytes() == link.path)
                || start.iter().any(|item| item.mode == GITLINK && item.path == link.path);
            let path = join(at, &String::from_utf8_lossy(&link.path));
            let root = self.root(&path);
            if !real || !disk::is_folder(&root) {
                continue;
            }
            disk::grant(&root, 0o500)?;
            let checked_out = self.state.submodules.get(&path);
            // If the submodule's HEAD has not moved, the commit in the index counts. A merge or a
            // rebase may have changed that one.
            let head = crate::worktree::repository(&root).commit_id("HEAD").ok().flatten();
            let moved_head = head.filter(|head| Some(head) != checked_out);
            links.insert(link.path.clone(), moved_head.unwrap_or(link.id.clone()));
            if fs::read_dir(&root)?.next().is_some() {
                found.insert(path, checked_out.cloned());
            }
        }
        Ok(found.into_iter().collect())
    }

    /// Makes a commit of each submodule that holds something which its remote does not.
    fn save_submodules(&self, outer: &Files, edited: &mut Vec<String>) -> Result<Vec<Oid>> {
        let mut commits = Vec::new();
        for (path, checked_out) in &outer.submodules {
            let files = self.capture(path)?;
            commits.extend(self.save_submodules(&files, edited)?);
            let repository = &files.repository;
            let known = checked_out.as_slice();
            let git = crate::worktree::repository(&self.root(path));
            let args = ["rev-list", "-1", "--all", "--not", "--remotes", "--tags"];
            let args: Vec<&str> = args.into_iter().chain(checked_out.as_deref()).collect();
            let committed =
                repository.head.is_some() && git.run(&args).map_or(true, |found| !found.is_empty());
            let clean = match &repository.head {
                Some(_) => git.tree_id("HEAD").ok(),
                None => checked_out
                    .as_ref()
                    .map(|checked_out| self.clone.tree_id(checked_out))
                    .transpose()?,
            };
            let after_setup = self.state.submodules_set_up.get(path);
            let is_edited = clean.as_ref() != Some(&files.tree) && after_setup != Some(&files.tree);
            if committed || is_edited {
                let wanted: Vec<Oid> =
                    repository.head.iter().chain(&repository.others).cloned().collect();
                let parents = repository.copy_commits(&self.clone, &wanted, known)?;
                let message = format!("Edits inside the submodule {path}");
                commits.push(self.commit(&files.tree, &parents, &message)?);
                edited.push(path.clone());
            }
        }
        Ok(commits)
    }

    /// Undoes in `tree` each change of `setup`'s that the agent left as it was.
    pub(crate) fn without_setup(&self, tree: &str) -> Result<Oid> {
        let Some(set_up) = &self.state.set_up else { return Ok(tree.into()) };
        let start = self.state.start.clone().map_or_else(|| self.base(), Ok)?;
        let mut undo = self.differences(&start, set_up)?;
        if undo.is_empty() {
            return Ok(tree.into());
        }
        // A file and a folder cannot have the same name. In such a clash, the agent's change wins.
        let changed_by_agent: BTreeSet<Vec<u8>> =
            self.differences(set_up, tree)?.into_iter().map(|item| item.path).collect();
        undo.retain(|item| {
            let path = &item.path;
            let folder = [&item.path, &b"/"[..]].concat();
            let above = (0..path.len())
                .any(|end| path[end] == b'/' && changed_by_agent.contains(&path[..end]));
            let under = changed_by_agent
                .range(folder.clone()..)
                .next()
                .is_some_and(|next| next.starts_with(&folder));
            !changed_by_agent.contains(path) && !above && !under
        });
        let index = self.index("")?;
        index.git.run(&["read-tree", tree])?;
        files::put(&index.git, &undo)?;
        index.git.run(&["write-tree"])
    }

    /// The paths that differ, each as it is in `from`. Mode 0 is an absent one, as `update-index`
    /// reads it. Unlike `Git::differences`, this keeps paths that are not UTF-8.
    fn differences(&self, from: &str, to: &str) -> Result<Vec<Item>> {
        let output = self
            .clone
            .feed(&["diff-tree", "-r", "-z", "--raw", "--no-renames", from, to, "--"], &[])?;
        let records: Vec<&[u8]> = files::records(&output.stdout).collect();
        let parse = |pair: &[&[u8]]| {
            let words: Vec<&str> =
                str::from_utf8(pair[0]).ok()?.trim_start_matches(':').split(' ').collect();
            Some(Item::new(words.first()?, words.get(2)?, pair[1]))
        };
        Ok(records.chunks_exact(2).filter_map(parse).collect())
    }

    /// Makes a commit. The first parent is always kept; another is dropped if it is an ancestor of
    /// a parent.
    fn commit(&self, tree: &str, parents: &[Oid], message: &str) -> Result<Oid> {
        let all: BTreeSet<&str> = parents.iter().map(Oid::as_str).collect();
        let mut kept: Vec<&str> = parents.iter().take(1).map(Oid::as_str).collect();
        if let [first, second] = all.iter().collect::<Vec<_>>()[..] {
            // This is the usual case, and needs no git process.
            let other = if kept.contains(first) { second } else { first };
            if !self.clone.is_ancestor(other, kept[0])? {
                kept.push(other);
            }
        } else if all.len() > 2 {
            let tips = self
                .clone
                .run(&[vec!["merge-base", "--independent"], all.into_iter().collect()].concat())?;
            for parent in parents.iter().filter(|parent| tips.contains(parent.as_str())) {
                if !kept.contains(&parent.as_str()) {
                    kept.push(parent);
                }
            }
        }
        self.clone.as_relay().commit(tree, &kept, message)
    }

    /// Moves the ref only if it is still at `from`, so that no earlier save becomes unreachable.
    fn move_ref(&self, name: &str, to: &str, from: Option<&str>) -> Result<()> {
        let wait = format!("core.filesRefLockTimeout={}", REF_LOCK_TIMEOUT.as_millis());
        let update = || {
            self.clone
                .run(&["-c", &wait, "update-ref", name, to, from.unwrap_or_default()])
                .map(drop)
        };
        let lock = self.clone.dir().join(format!("{name}.lock"));
        update().or_else(|error| {
            if lock.exists() { disk::remove(&lock).and_then(|()| update()) } else { Err(error) }
        })
    }
}
