//! Prepares a worktree for its next user: checks out a commit, merges another, and records what
//! `setup` did.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use relay_git::{Comparison, IndexFile, LFS_SETTINGS, LargeFile, LfsTransfer, Limit};
use relay_snapshot::files;
use relay_snapshot::{disk, objects};

use crate::history::CONFIG_BACKUP;
use crate::submodules::Origin;
use crate::worktree::WorktreeRecord;
use crate::{Worktree, copies, sweep};

/// Git matches each named path against each file, so with more than this it is faster to name none.
const MOST_NAMED_PATHS: usize = 20;

/// What a check-out needs besides the commit.
#[derive(Clone, Copy)]
pub struct Extras<'a> {
    /// The owner's checkout.
    pub checkout: &'a Path,
    /// Ignored files or folders to copy from it. A missing one is skipped.
    pub copy: &'a [String],
    /// The address against which relative submodule addresses are resolved.
    pub remote_url: &'a str,
    /// Bounds each fetch of a submodule or of large files.
    pub limit: Limit<'a>,
}

impl Worktree {
    /// Makes the worktree a fresh repository on `branch` at `commit`. Of the last user's files,
    /// only ignored caches stay. Work that is still claimed is saved first, and the claim ends.
    pub fn check_out(&mut self, commit: &str, branch: &str, extras: &Extras) -> Result<()> {
        let copied =
            extras.copy.iter().map(|path| copies::normalize(path)).collect::<Result<Vec<_>>>()?;
        let commit = self.resolve_commit(commit)?;
        ensure!(
            relay_git::is_ref_name(&format!("refs/heads/{branch}")),
            "{branch:?} cannot name a branch"
        );
        let comparison = self.take_fresh_comparison();
        let has_saved = self.save_and_unclaim()?;
        let is_as_compared = !has_saved && self.state.base.is_some();
        if self.state.base.is_none() {
            self.discard_unfinished_checkout()?;
        }
        let caches = self.state.caches.clone();
        let checkout = std::path::absolute(extras.checkout)?;
        let remote_url = extras.remote_url.into();
        let timeout = extras.limit.timeout;
        self.state = WorktreeRecord {
            copied,
            caches,
            checkout,
            remote_url,
            timeout,
            ..WorktreeRecord::default()
        };
        self.write_state()?;
        let large_files = self.download_large_files(&commit, extras.limit)?;
        self.remove_pointers(&large_files)?;
        let comparison = comparison.filter(|_| is_as_compared && large_files.is_empty());
        let items = self.check_out_repository("", &commit, Some(branch), comparison)?;
        self.check_out_submodules("", &items, &Origin::top(&self.state), extras.limit)?;
        self.copy_in()?;
        self.state.base = Some(commit);
        self.write_state()
    }

    /// Merges `commit`. A clean merge is committed; conflicts are left in progress, and their paths
    /// returned.
    pub fn merge(&mut self, commit: &str) -> Result<Vec<String>> {
        let git = self.git();
        let commit = self.resolve_commit(commit)?;
        let base = self.base()?;
        self.download_large_files(
            &commit,
            Limit { timeout: self.state.timeout, cancel: &|| false },
        )?;
        // The flags overrule the user's own merge settings.
        let args = [
            "merge",
            "--ff",
            "--commit",
            "--no-edit",
            "--no-gpg-sign",
            "--no-verify-signatures",
            &commit,
        ];
        let output = git.attempt(
            &[&["-c", "submodule.recurse=false", "-c", "rerere.enabled=false"], &args[..]].concat(),
            &[],
        )?;
        let conflicts = git.fields(&["diff", "-z", "--name-only", "--diff-filter=U"])?;
        let why = output.complaint();
        ensure!(
            output.ok() || !conflicts.is_empty(),
            "cannot merge {commit} in {}: {why}",
            self.path.display()
        );
        let head = git.run(&["rev-parse", "HEAD"])?;
        let objects = self.path.join(".git/objects");
        let new =
            objects::reach(&git, std::slice::from_ref(&head), &[base.clone(), commit.clone()])?;
        objects::copy(&self.clone, &objects, &new)?;
        self.state.merging = (!conflicts.is_empty()).then_some(commit);
        self.state.start.get_or_insert(base);
        self.state.base = Some(head);
        self.update_submodules()?;
        // If `setup` has run already, its changes must still not count as the agent's.
        let merged = self.capture("")?.tree;
        self.state.start = Some(self.without_setup(&merged)?);
        self.state.set_up = Some(merged);
        self.write_state()?;
        Ok(conflicts)
    }

    /// Notes what `setup` made or changed, so that it is saved only if the agent changes it
    /// further.
    pub fn after_setup(&mut self) -> Result<()> {
        self.base()?;
        let mut caches = Vec::new();
        let mut unignored = Vec::new();
        for at in [""].into_iter().chain(self.state.submodules.keys().map(String::as_str)) {
            let index = self.index(at)?;
            let folders = |args: &[&str]| {
                let listed =
                    index.list(&[], &[&["--others", "--directory"], args].concat())?.text();
                anyhow::Ok(
                    listed
                        .split('\0')
                        .filter_map(|path| path.strip_suffix('/'))
                        .map(String::from)
                        .collect(),
                )
            };
            let ignored: Vec<_> = folders(&["--ignored"])?;
            let others: Vec<_> = folders(&[])?;
            for folder in index.folders_with_ignored_content(&ignored)? {
                caches.push(crate::worktree::join(at, &folder));
            }
            if at.is_empty() {
                unignored.extend(others.into_iter().filter(|path| sweep::is_cache(path)));
            }
        }
        caches.retain(|path| !self.is_copied(path.as_bytes()));
        self.state.caches = caches.into_iter().collect();
        // Ignoring them spares reading thousands of files, and keeps them out of the agent's `git
        // add -A`.
        self.state.unignored = unignored;
        self.write_ignore()?;
        self.state.set_up = Some(self.capture("")?.tree);
        let inside =
            self.state.submodules.keys().map(|at| Ok((at.clone(), self.capture(at)?.tree)));
        self.state.submodules_set_up = inside.collect::<Result<_>>()?;
        self.write_state()
    }

    /// Call this instead of [`Self::after_setup`] if there is no `setup`. Git may still see a file
    /// as changed, because of its line ends or a filter.
    pub fn without_a_setup(&mut self) -> Result<()> {
        let is_plain = self.state.submodules.is_empty()
            && self.state.caches.is_empty()
            && self.state.start.is_none();
        if is_plain && self.looks_unchanged_to_git()? { Ok(()) } else { self.after_setup() }
    }

    /// Git has just written or checked every file, so it is asked only about those that it would
    /// read, and those that a copy may have replaced.
    fn looks_unchanged_to_git(&self) -> Result<bool> {
        let index = IndexFile::read(&self.path.join(".git/index"), &self.base()?);
        // Where case is ignored, one file may have been written over another.
        let index = index.filter(|_| !self.path.join(".GIT").exists());
        let paths = index.as_ref().and_then(|index| {
            let in_doubt = index.files_in_doubt().map(|path| str::from_utf8(path).ok());
            let copied = self.state.copied.iter().map(|path| Some(path.as_str()));
            in_doubt.chain(copied).collect::<Option<Vec<&str>>>()
        });
        if paths.as_ref().is_some_and(Vec::is_empty) {
            return Ok(true);
        }
        let mut args = vec!["--literal-pathspecs", "diff-files", "--quiet", "--"];
        args.extend(paths.filter(|paths| paths.len() <= MOST_NAMED_PATHS).unwrap_or_default());
        Ok(self.git().ask(&args)?.is_some())
    }

    /// Gets the content of the commit's large files into the clone, from where a check-out takes
    /// it.
    fn download_large_files(&self, commit: &str, limit: Limit) -> Result<Vec<LargeFile>> {
        let state = &self.state;
        LfsTransfer {
            clone: &self.clone,
            checkout: &state.checkout,
            remote_url: &state.remote_url,
            limit,
        }
        .download(commit)
    }

    /// Removes the pointer files that an earlier check-out left in place of large files. Git would
    /// see them as up to date, and keep them.
    fn remove_pointers(&self, large_files: &[LargeFile]) -> Result<()> {
        for file in large_files {
            let path = self.path.join(&file.path);
            let is_inside = path
                .ancestors()
                .skip(1)
                .take_while(|folder| *folder != self.path)
                .all(disk::is_folder);
            if is_inside
                && fs::symlink_metadata(&path)
                    .is_ok_and(|found| found.is_file() && found.len() != file.size)
            {
                disk::remove(&path)?;
            }
        }
        Ok(())
    }

    /// Makes the folder `at` a fresh repository that holds exactly `commit`, leaving its
    /// submodules' folders alone. Returns those. `known` is a comparison that still holds.
    pub(crate) fn check_out_repository(
        &self,
        at: &str,
        commit: &str,
        branch: Option<&str>,
        known: Option<Comparison>,
    ) -> Result<Vec<files::Item>> {
        let root = self.root(at);
        if !disk::is_folder(&root) {
            disk::remove(&root)?;
            fs::create_dir_all(&root).with_context(|| disk::unwritable(&root))?;
        }
        let submodules = self.fill(at, commit, known)?;
        self.init(&root, commit, branch)?;
        let index = root.join(".git/index");
        fs::copy(self.kept_index(at), &index).with_context(|| disk::unwritable(&index))?;
        // Git uses the index's modification time to detect files that changed in the same second as
        // the check-out, so that time is kept.
        let written = fs::metadata(self.kept_index(at))?.modified()?;
        fs::File::options().write(true).open(index)?.set_modified(written)?;
        Ok(submodules)
    }

    fn init(&self, root: &Path, commit: &str, branch: Option<&str>) -> Result<()> {
        let dir = root.join(".git");
        let mut config = self.make_empty_repository(root, objects::format_of(commit))?;
        let objects = self.clone.dir().join("objects");
        disk::write(
            &dir.join("objects/info/alternates"),
            &[objects.as_os_str().as_bytes(), b"\n"].concat(),
        )?;
        if let Some(shallow) = disk::read(&self.clone.dir().join("shallow"))? {
            disk::write(&dir.join("shallow"), &shallow)?;
        }
        for (key, fallback) in [("name", "Relay"), ("email", "relay@localhost")] {
            let value = match self.clone.variable(&format!("GIT_AUTHOR_{}", key.to_uppercase())) {
                Some(value) => Some(value.into()),
                None => self.clone.ask(&["config", &format!("user.{key}")])?,
            };
            let value = value.filter(|value| !value.is_empty()).unwrap_or_else(|| fallback.into());
            let quoted = value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', " ");
            config.extend(format!("[user]\n\t{key} = \"{quoted}\"\n").bytes());
        }
        // Nobody is there to unlock a signing key, and a background gc would outlive the build.
        config.extend(
            b"[commit]\n\tgpgSign = false\n[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n",
        );
        config.extend(b"[submodule]\n\tactive = .\n");
        // Git LFS finds the clone's content beside the objects that this repository borrows.
        config.extend(LFS_SETTINGS.bytes());
        disk::write(&dir.join("config"), &config)?;
        disk::write(&dir.join(CONFIG_BACKUP), &config)?;
        let Some(branch) = branch else {
            return disk::write(&dir.join("HEAD"), format!("{commit}\n").as_bytes());
        };
        disk::write(&dir.join("refs/heads").join(branch), format!("{commit}\n").as_bytes())?;
        disk::write(&dir.join("HEAD"), format!("ref: refs/heads/{branch}\n").as_bytes())
    }

    /// Makes the folders of a `.git` in `root`, and returns the config that `git init` gives it.
    /// That tells what the disk can do, so git is asked only once.
    fn make_empty_repository(&self, root: &Path, format: &str) -> Result<Vec<u8>> {
        let dir = root.join(".git");
        let kept = self.record().with_file_name(format!("config-{format}"));
        if let Some(config) = disk::read(&kept)? {
            let make = |name: &str| fs::create_dir_all(dir.join(name));
            let folders = ["objects/pack", "refs/heads", "refs/tags"];
            folders.into_iter().try_for_each(make).with_context(|| disk::unwritable(&dir))?;
            return Ok(config);
        }
        relay_snapshot::init_checkout(root, format)?;
        let config = fs::read(dir.join("config"))?;
        disk::replace(&kept, &config).map(|()| config)
    }

    pub(crate) fn copy_in(&self) -> Result<()> {
        // The files are ignored before they are copied, so that a backup taken meanwhile leaves
        // them out.
        self.write_ignore()?;
        self.state
            .copied
            .iter()
            .try_for_each(|path| copies::copy_in(&self.state.checkout, &self.path, path))
    }

    /// Whether the path, from the top of the worktree, is or is in something that was copied in.
    pub(crate) fn is_copied(&self, path: &[u8]) -> bool {
        let within = |rest: &[u8]| rest.is_empty() || rest.starts_with(b"/");
        self.state
            .copied
            .iter()
            .any(|copied| path.strip_prefix(copied.as_bytes()).is_some_and(within))
    }

    fn write_ignore(&self) -> Result<()> {
        let patterns = copies::patterns(self.state.copied.iter().chain(&self.state.unignored));
        disk::write(&self.path.join(".git/info/exclude"), &patterns)
    }

    fn resolve_commit(&self, commit: &str) -> Result<String> {
        self.clone
            .commit_id(commit)?
            .with_context(|| format!("Relay's clone has no commit {commit}"))
    }
}
