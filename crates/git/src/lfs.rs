//! Git LFS: a commit holds only a pointer to each large file, and the content is transferred
//! separately.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::{Entry, Git, Limit};

/// The settings that make a repository convert between pointers and files, whatever the user's own
/// settings say.
///
/// Download errors are ignored. Relay fetches the content beforehand, so a file is missing only if
/// the owner's settings exclude it.
pub const LFS_SETTINGS: &str = "[filter \"lfs\"]\n\tclean = git-lfs clean -- %f\n\tsmudge = git-lfs smudge -- %f\n\t\
    process = git-lfs filter-process\n\trequired = true\n[lfs]\n\tskipdownloaderrors = true\n";
const POINTER_START: &str = "version https://git-lfs.github.com/spec/v1\n";
/// The specification keeps every pointer below this size.
const POINTER_LIMIT: usize = 1024;

/// A file whose content is kept by Git LFS.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LargeFile {
    pub path: String,
    /// The SHA-256 of its content, in hex.
    pub oid: String,
    pub size: u64,
}

impl LargeFile {
    /// The large file that the blob at `path` points to, if it is a pointer.
    fn parse(path: &str, blob: &[u8]) -> Option<Self> {
        let text = str::from_utf8(blob).ok()?.strip_prefix(POINTER_START)?;
        let value = |key: &str| text.lines().find_map(|line| line.strip_prefix(key));
        let is_sha256 =
            |oid: &&str| oid.len() == 64 && oid.bytes().all(|byte| byte.is_ascii_hexdigit());
        let oid = value("oid sha256:").filter(is_sha256)?;
        Some(Self { path: path.into(), oid: oid.into(), size: value("size ")?.parse().ok()? })
    }

    /// The path of its content, relative to a git folder.
    pub fn location(&self) -> String {
        format!("lfs/objects/{}/{}/{}", &self.oid[..2], &self.oid[2..4], self.oid)
    }

    /// Whether the git folder has its content. A file that a power cut left short does not count.
    pub fn is_in(&self, git_dir: &Path) -> bool {
        fs::metadata(git_dir.join(self.location())).is_ok_and(|found| found.len() == self.size)
    }

    /// Copies its content from the git folder `from` to the git folder `to`, if possible. Returns
    /// whether `to` has the content afterwards.
    pub fn copy(&self, from: &Path, to: &Path) -> Result<bool> {
        if self.is_in(to) || !self.is_in(from) {
            return Ok(self.is_in(to));
        }
        self.store(&from.join(self.location()), to).map(|()| true)
    }

    /// Stores the file `content` in the git folder as this large file's content, atomically.
    pub fn store(&self, content: &Path, git_dir: &Path) -> Result<()> {
        let place = git_dir.join(self.location());
        let write = || {
            let folder = place.parent().unwrap_or(git_dir);
            fs::create_dir_all(folder)?;
            let scratch = tempfile::tempdir_in(folder)?;
            let draft = scratch.path().join("draft");
            // Stored content never changes, so a hard link is as good as a copy.
            fs::hard_link(content, &draft).or_else(|_| fs::copy(content, &draft).map(drop))?;
            fs::rename(draft, &place)
        };
        write().with_context(|| {
            format!("cannot write {}; check that the disk has room", place.display())
        })
    }
}

impl Git {
    /// Whether the attributes in a commit or tree assign any path to Git LFS.
    pub fn uses_lfs(&self, id: &str) -> Result<bool> {
        let gives_to_lfs = |line: &str| {
            !line.starts_with('#') && line.split_whitespace().any(|it| it == "filter=lfs")
        };
        let files = self.attribute_files(id)?;
        Ok(files.iter().any(|(_, text)| String::from_utf8_lossy(text).lines().any(gives_to_lfs)))
    }

    /// The large files of a commit or tree.
    pub fn large_files(&self, id: &str) -> Result<Vec<LargeFile>> {
        if !self.uses_lfs(id)? {
            return Ok(Vec::new());
        }
        let entry = |(path, mode, id): (Vec<u8>, _, _)| Entry {
            path: String::from_utf8_lossy(&path).into(),
            mode,
            id,
        };
        self.large_files_among(self.walk(id)?.into_iter().map(entry).collect())
    }

    /// The large files that the commit or tree `to` adds or changes, compared with `from`.
    pub fn large_files_added(&self, from: &str, to: &str) -> Result<Vec<LargeFile>> {
        let changes = self.differences(from, to)?;
        self.large_files_among(changes.into_iter().filter_map(|change| change.new).collect())
    }

    /// The large files in the history that these arguments of `git rev-list` select.
    pub fn large_files_reached(&self, revisions: &[&str]) -> Result<Vec<LargeFile>> {
        let listing = self
            .run(&[&["rev-list", "--objects", "--filter=object:type=blob"], revisions].concat())?;
        let blob = |(id, path): (&str, &str)| Entry {
            path: path.into(),
            mode: "100644".into(),
            id: id.into(),
        };
        self.large_files_among(
            listing.lines().filter_map(|line| line.split_once(' ')).map(blob).collect(),
        )
    }

    /// The bytes of a file. For a large file, these are its real content if this bare repository
    /// has that, and otherwise the pointer.
    pub fn content(&self, file: &Entry) -> Result<Vec<u8>> {
        let blob = self.blobs(&[&file.id])?.concat();
        match LargeFile::parse(&file.path, &blob).filter(|large| large.is_in(self.dir())) {
            Some(large) => Ok(fs::read(self.dir().join(large.location()))?),
            None => Ok(blob),
        }
    }

    /// Adds [`LFS_SETTINGS`] to this bare repository's own, unless they are there.
    pub fn enable_lfs(&self) -> Result<()> {
        let file = self.dir().join("config");
        let add = || {
            let settings = fs::read_to_string(&file)?;
            if !settings.contains("[filter \"lfs\"]") {
                let draft = file.with_extension("new");
                fs::write(&draft, settings + LFS_SETTINGS)?;
                fs::rename(draft, &file)?;
            }
            std::io::Result::Ok(())
        };
        add().with_context(|| {
            format!("cannot write {}; check that the disk has room", file.display())
        })
    }

    /// Fails, with what to do, unless the program `git-lfs` is installed.
    pub fn require_lfs(&self) -> Result<()> {
        ensure!(
            self.attempt(&["lfs", "version"], &[])?.ok(),
            "this repository keeps files in Git LFS, and git-lfs is not on PATH\n\
             hint: install it, as with `apt install git-lfs` or `brew install git-lfs`"
        );
        Ok(())
    }

    fn large_files_among(&self, mut entries: Vec<Entry>) -> Result<Vec<LargeFile>> {
        entries.retain(Entry::is_file);
        if entries.is_empty() {
            return Ok(Vec::new());
        }
        let sizes =
            self.sizes(&entries.iter().map(|entry| entry.id.as_str()).collect::<Vec<_>>())?;
        let pointer_sized = entries
            .iter()
            .zip(sizes)
            .filter(|(_, size)| (POINTER_START.len()..POINTER_LIMIT).contains(size));
        let candidates: Vec<&Entry> = pointer_sized.map(|(entry, _)| entry).collect();
        let blobs =
            self.blobs(&candidates.iter().map(|entry| entry.id.as_str()).collect::<Vec<_>>())?;
        Ok(candidates
            .iter()
            .zip(blobs)
            .filter_map(|(entry, blob)| LargeFile::parse(&entry.path, &blob))
            .collect())
    }
}

/// Moves the content of large files between Relay's bare clone and the remote.
#[derive(Clone, Copy)]
pub struct LfsTransfer<'a> {
    pub clone: &'a Git,
    /// The owner's checkout. Its `.lfsconfig` applies, and content that it has need not be
    /// downloaded.
    pub checkout: &'a Path,
    pub remote_url: &'a str,
    pub limit: Limit<'a>,
}

impl LfsTransfer<'_> {
    /// Gets the content of every large file of `commit` into the clone, and returns those files.
    pub fn download(&self, commit: &str) -> Result<Vec<LargeFile>> {
        let files = self.clone.large_files(commit)?;
        if files.is_empty() {
            return Ok(files);
        }
        self.clone.require_lfs()?;
        let missing = self.borrow_from_checkout(&files)?;
        if let Some(first) = missing.first() {
            let what = format!(
                "cannot download {} from Git LFS; check that `git lfs fetch` works",
                first.path
            );
            self.run(&["fetch", "origin", commit]).context(what)?;
        }
        Ok(files)
    }

    /// Takes from the checkout the content that the clone lacks. Returns the files whose content
    /// neither has.
    pub fn borrow_from_checkout<'f>(&self, files: &'f [LargeFile]) -> Result<Vec<&'f LargeFile>> {
        let lacking: Vec<&LargeFile> =
            files.iter().filter(|file| !file.is_in(self.clone.dir())).collect();
        if lacking.is_empty() {
            return Ok(lacking);
        }
        let owners_git_dir = self.checkouts_git_dir()?;
        let mut missing = Vec::new();
        for file in lacking {
            if !file.copy(&owners_git_dir, self.clone.dir())? {
                missing.push(file);
            }
        }
        Ok(missing)
    }

    /// Copies the content of these files from the clone to the checkout, where the clone has it.
    pub fn lend_to_checkout(&self, files: &[LargeFile]) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let owners_git_dir = self.checkouts_git_dir()?;
        files.iter().try_for_each(|file| file.copy(self.clone.dir(), &owners_git_dir).map(drop))
    }

    /// Sends the remote the content that the clone has of these files. It skips what the remote has
    /// already.
    pub fn upload(&self, files: &[LargeFile]) -> Result<()> {
        let present = files.iter().filter(|file| file.is_in(self.clone.dir()));
        let oids: BTreeSet<&str> = present.map(|file| file.oid.as_str()).collect();
        for batch in Vec::from_iter(oids).chunks(500) {
            self.clone.require_lfs()?;
            self.run(&[&["push", "--object-id", "origin"], batch].concat())?;
        }
        Ok(())
    }

    fn checkouts_git_dir(&self) -> Result<PathBuf> {
        Ok(Git::at(self.checkout)
            .run(&["rev-parse", "--path-format=absolute", "--git-common-dir"])?
            .into())
    }

    fn run(&self, args: &[&str]) -> Result<()> {
        let remote = format!("remote.origin.url={}", self.remote_url);
        let git = self.clone.started_in(self.checkout).with_env("GIT_WORK_TREE", self.checkout);
        let output = git.within(&[&["-c", &remote, "lfs"], args].concat(), self.limit)?;
        // The address may hold a password.
        let complaint = format!("{} {}", output.complaint(), output.text())
            .replace(self.remote_url, "the remote");
        ensure!(
            output.ok(),
            "git-lfs says: {}",
            complaint.split_whitespace().collect::<Vec<_>>().join(" ")
        );
        Ok(())
    }
}
