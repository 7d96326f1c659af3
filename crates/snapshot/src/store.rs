//! The store's folder, its lock, and the list of snapshots.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use chrono::{DateTime, NaiveDateTime, Utc};
use relay_git::{Git, Limit, Oid};
use relay_process::{Lock, Marker};

use crate::{disk, objects};

pub(crate) const SNAPSHOTS: &str = "refs/snapshots/";

pub(crate) const TIME: &str = "%Y%m%dT%H%M%SZ";

/// A file that is there while git may be deleting objects.
const PACKING: &str = "packing";

/// Files are stored byte for byte, whatever the project's attributes or the user's settings say.
const ATTRIBUTES: &[u8] = b"* -text -filter -ident -working-tree-encoding\n";

/// A folder of snapshots. Any number of processes may use it at once.
#[derive(Clone, Debug)]
pub struct Store {
    pub(crate) dir: PathBuf,
    pub(crate) git: Git,
}

/// One backup.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot {
    /// Its number, then the time in UTC: `000042-20270105T031500Z`.
    pub id: String,
    pub time: DateTime<Utc>,
    /// What it holds, in a line.
    pub summary: String,
    pub commit: Oid,
    pub(crate) tree: Oid,
}

impl Snapshot {
    /// Snapshots are ordered by this, since the clock may be set back.
    pub(crate) fn number(&self) -> u64 {
        number(&self.id)
    }
}

fn number(id: &str) -> u64 {
    id.split('-').next().and_then(|number| number.parse().ok()).unwrap_or(0)
}

impl Store {
    /// The store in `dir`, which the first snapshot makes.
    pub fn new(dir: &Path) -> Self {
        let dir = std::path::absolute(dir).unwrap_or_else(|_| dir.into());
        Self { git: objects::careful(&Git::own(&dir.join("store.git"))).as_relay(), dir }
    }

    /// The snapshots, oldest first.
    pub fn list(&self) -> Result<Vec<Snapshot>> {
        if !self
            .git
            .dir()
            .try_exists()
            .with_context(|| format!("cannot read {}", self.dir.display()))?
        {
            return Ok(Vec::new());
        }
        let format =
            "--format=%(refname:lstrip=2) %(objectname) %(tree) %(committerdate:unix) %(subject)";
        let parse = |line: &str| {
            let [id, commit, tree, time, summary] = line.splitn(5, ' ').collect::<Vec<_>>()[..]
            else {
                return None;
            };
            let time = DateTime::from_timestamp(time.parse().ok()?, 0)?;
            Some(Snapshot {
                id: id.into(),
                time,
                summary: summary.into(),
                commit: commit.into(),
                tree: tree.into(),
            })
        };
        let mut all: Vec<_> =
            self.git.run(&["for-each-ref", format, SNAPSHOTS])?.lines().filter_map(parse).collect();
        all.sort_by_key(Snapshot::number);
        Ok(all)
    }

    /// The last of [`Self::list`], found without reading all the others.
    pub(crate) fn newest(&self) -> Result<Option<Snapshot>> {
        let Some((id, commit)) =
            self.git.refs(SNAPSHOTS)?.into_iter().max_by_key(|(id, _)| number(id))
        else {
            return Ok(None);
        };
        let found = self
            .git
            .log(&["-1", &commit])?
            .pop()
            .with_context(|| format!("snapshot {id} is missing"))?;
        let time = DateTime::from_timestamp(found.time, 0).unwrap_or_default();
        let summary = found.subject().into();
        Ok(Some(Snapshot { id, time, summary, tree: self.git.tree_id(&commit)?, commit }))
    }

    /// When the oldest snapshot was taken, by its name.
    pub fn oldest(&self) -> Result<Option<DateTime<Utc>>> {
        let time = |id: &String| NaiveDateTime::parse_from_str(id.split_once('-')?.1, TIME).ok();
        Ok(self.git.refs(SNAPSHOTS)?.keys().filter_map(time).min().map(|time| time.and_utc()))
    }

    /// When [`Self::take`] last succeeded, whether or not anything had changed.
    pub fn last_checked(&self) -> Option<DateTime<Utc>> {
        fs::read_to_string(self.dir.join("checked")).ok()?.trim().parse().ok()
    }

    /// Drops the snapshots older than `keep`, never the newest, and frees their space. Returns how
    /// many went.
    pub fn prune(&self, keep: Duration, now: DateTime<Utc>) -> Result<usize> {
        let _lock = self.lock()?;
        let mut old = self.list()?;
        old.pop();
        old.retain(|snapshot| (now - snapshot.time).to_std().is_ok_and(|age| age > keep));
        if old.is_empty() {
            return Ok(0);
        }
        // The kept indexes may name objects that are about to go.
        disk::remove(&self.dir.join("cache"))?;
        let deletions =
            objects::lines(old.iter().map(|snapshot| format!("delete {SNAPSHOTS}{}", snapshot.id)));
        self.git.feed(&["update-ref", "--stdin"], deletions.as_bytes())?;
        self.repack(&[
            &["repack", "-a", "-d", "-q", "-n", "--no-write-bitmap-index"],
            &["prune", "--expire=now"],
        ])?;
        Ok(old.len())
    }

    /// Packs loose objects once there are many, which stores each version of a file as a
    /// difference.
    pub fn compact(&self) -> Result<()> {
        let _lock = self.lock()?;
        let note = self.dir.join("cache/compacted");
        let newest = self.newest()?.map(|last| last.commit.into_bytes());
        if newest.is_some() && disk::read(&note)? == newest {
            return Ok(());
        }
        let counts = self.git.run(&["count-objects", "-v"])?;
        let count = |name| {
            counts
                .lines()
                .find_map(|line| line.strip_prefix(name)?.parse::<u64>().ok())
                .unwrap_or(0)
        };
        if count("count: ") > 2000 || count("packs: ") > 30 {
            self.repack(&[&[
                "repack",
                "--geometric=2",
                "-d",
                "-q",
                "-n",
                "--no-write-bitmap-index",
            ]])?;
        }
        disk::write(&note, &newest.unwrap_or_default())
    }

    /// Pushes the snapshots that the remote lacks. It deletes nothing there, so losing the store
    /// cannot empty it.
    pub fn mirror(&self, url: &str, limit: Limit) -> Result<()> {
        let refspec = format!("{SNAPSHOTS}*:{SNAPSHOTS}*");
        // Snapshots do not descend from each other, so git would send every file each time. In a
        // shallow repository, git checks everything that the remote has. An empty shallow file
        // makes git treat this one as shallow.
        let shallow = self.git.dir().join("shallow").exists();
        let git = if shallow {
            self.git.clone()
        } else {
            self.git.with_env("GIT_SHALLOW_FILE", "/dev/null")
        };
        let pushed = git.within(&["push", "--quiet", "--no-signed", "--", url, &refspec], limit)?;
        if !pushed.ok() {
            // The address may hold a password.
            let why = pushed.complaint().replace(url, "the mirror");
            bail!(
                "cannot push the snapshots to the mirror: {why}; check backup.mirror and the right to push there"
            );
        }
        Ok(())
    }

    /// Runs commands that delete objects. They carry a marker, so that the next holder of the lock
    /// can end them if this process is killed.
    fn repack(&self, commands: &[&[&str]]) -> Result<()> {
        let (name, value) = self.repack_marker()?.variable();
        let git = self.git.with_env(&name, value);
        disk::write(&self.dir.join(PACKING), b"")?;
        git.run(&["pack-refs", "--all"])?;
        commands.iter().try_for_each(|args| git.run(args).map(drop))?;
        disk::remove(&self.dir.join(PACKING))
    }

    fn repack_marker(&self) -> Result<Marker> {
        let folder = fs::metadata(&self.dir)?;
        Ok(Marker::new(&format!("store{}x{}", folder.dev(), folder.ino()), PACKING))
    }

    /// Waits for the store's lock, and clears what a killed holder left.
    pub(crate) fn lock(&self) -> Result<Lock> {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&self.dir);
        made.with_context(|| disk::unwritable(&self.dir))?;
        let lock = Lock::take(self.dir.join("lock"))?;
        if self.dir.join(PACKING).exists() {
            // Left running, they would delete the objects of a snapshot that has no ref yet.
            self.repack_marker()?.sweep(Duration::from_secs(1));
            disk::remove(&self.dir.join(PACKING))?;
        }
        // A git that outlived its parent may still be writing here; the next holder will finish the
        // job.
        let _ = disk::remove(&self.scratch());
        for folder in ["", SNAPSHOTS] {
            for entry in fs::read_dir(self.git.dir().join(folder)).into_iter().flatten().flatten() {
                let path = entry.path();
                if path.extension().is_some_and(|ending| ending == "lock" || ending == "new") {
                    disk::remove(&path)?;
                }
            }
        }
        Ok(lock)
    }

    /// Makes the repository if there is none, with the same kind of object ids as `checkout`.
    pub(crate) fn create(&self, checkout: &Path) -> Result<()> {
        if !self.git.dir().exists() {
            let format = Git::at(checkout).run(&["rev-parse", "--show-object-format"])?;
            let draft = self.scratch().join(format!("new-{}", std::process::id()));
            init_bare(&draft, &format)?;
            fs::rename(&draft, self.git.dir()).with_context(|| disk::unwritable(self.git.dir()))?;
        }
        self.disable_conversions()
    }

    /// Writes the attributes that keep git from converting files. This is done at each use, since a
    /// store that was cloned from the mirror lacks the file.
    pub(crate) fn disable_conversions(&self) -> Result<()> {
        let file = self.git.dir().join("info/attributes");
        if disk::read(&file)?.as_deref() == Some(ATTRIBUTES) {
            Ok(())
        } else {
            disk::write(&file, ATTRIBUTES)
        }
    }

    pub(crate) fn scratch(&self) -> PathBuf {
        self.dir.join("tmp")
    }
}

/// Makes an empty bare repository with no hooks, whose refs are plain files.
pub fn init_bare(dir: &Path, object_format: &str) -> Result<()> {
    init(dir, object_format, "--bare")
}

/// Like [`init_bare`], but `dir` is for working files and the repository is its `.git`.
pub fn init_checkout(dir: &Path, object_format: &str) -> Result<()> {
    init(dir, object_format, "--no-bare")
}

fn init(dir: &Path, object_format: &str, bare_flag: &str) -> Result<()> {
    fs::create_dir_all(dir).with_context(|| disk::unwritable(dir))?;
    let format = format!("--object-format={object_format}");
    let args = ["init", "--quiet", "--template=", &format, bare_flag];
    Git::at(dir).with_env("GIT_DEFAULT_REF_FORMAT", "files").run(&args).map(drop)
}
