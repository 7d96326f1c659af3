//! Finds what a power cut or a failing disk has damaged in the clone, sets it aside, and has it
//! fetched again.
//!
//! The clone is repaired in place, since running builds borrow its objects and it holds work that
//! was never pushed.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};

use crate::{BRANCHES, Repository};

/// This file is in the clone from the start of a repair to its end, so that one which is cut short
/// is taken up again.
const UNDER_REPAIR: &str = "under-repair";
/// The least time between two looks at every file.
const LOOK_EVERY: Duration = Duration::from_secs(5);
/// What git says when the fault may be in the clone rather than in the network. Only a check of the
/// clone decides.
const SIGNS_OF_DAMAGE: [&str; 11] = [
    "bad object",
    "bad config",
    "corrupt",
    "is empty",
    "not a git repository",
    "broken",
    "unable to read",
    "could not read object",
    "necessary objects",
    "packed-refs",
    "packfile",
];

/// When this process last looked at every file of each clone.
static LAST_LOOK: Mutex<BTreeMap<PathBuf, Instant>> = Mutex::new(BTreeMap::new());

impl Repository {
    /// The quick look before a fetch. It finds empty files and missing tips, which are what a power
    /// cut leaves.
    pub(crate) fn looks_damaged(&self) -> bool {
        let dir = self.git.dir();
        if dir.join(UNDER_REPAIR).exists() {
            return true;
        }
        if !self.fetch_time_file().exists() {
            return false;
        }
        let tips_are_there = || {
            let tips = self.git.refs(BRANCHES)?;
            self.git.sizes(&tips.values().map(String::as_str).collect::<Vec<_>>())
        };
        !self.damaged_basics().is_empty()
            || tips_are_there().is_err()
            || is_time_to_look(dir) && has_empty_files(dir)
    }

    /// The thorough look after a fetch has failed with this error.
    pub(crate) fn is_to_blame_for(&self, error: &anyhow::Error) -> bool {
        let complaint = format!("{error:#}").to_lowercase();
        let is_suspect = SIGNS_OF_DAMAGE.iter().any(|sign| complaint.contains(sign));
        is_suspect
            && self
                .git
                .attempt(&["fsck", "--connectivity-only", "--no-dangling"], &[])
                .is_ok_and(|output| !output.ok())
    }

    /// Sets aside every file that git cannot read. Until the next fetch has ended, the clone
    /// answers no questions.
    pub(crate) fn begin_repair(&self) -> Result<Repair> {
        let dir = self.git.dir();
        let seconds = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let repair = Repair {
            clone: dir.into(),
            bin: dir.with_file_name("damaged").join(format!("clone-{seconds}")),
        };
        tracing::warn!(
            "Relay's clone is damaged, and is fetched again; what cannot be read goes to {}",
            repair.bin.display()
        );
        fs::write(dir.join(UNDER_REPAIR), "")
            .context("cannot repair Relay's clone; check that the disk has room")?;
        repair.set_aside(&self.fetch_time_file())?;
        self.damaged_basics().iter().try_for_each(|file| repair.set_aside(file))?;
        let stored = [files_below(&dir.join("objects")), files_below(&dir.join("refs"))].concat();
        stored.iter().filter(|file| is_empty(file)).try_for_each(|file| repair.set_aside(file))?;
        self.create()?;
        self.unreadable_refs().iter().try_for_each(|file| repair.set_aside(file))?;
        self.unreadable_objects()?.iter().try_for_each(|file| repair.set_aside(file))?;
        self.drop_refs(&repair, |id| Ok(self.git.attempt(&["cat-file", "-e", id], &[])?.ok()))?;
        Ok(repair)
    }

    /// Drops the refs whose history the fetch did not make whole. Those are unpushed work, of which
    /// backups have a copy.
    pub(crate) fn finish_repair(&self, repair: &Repair) -> Result<()> {
        let is_whole = |revisions: &[&str]| {
            anyhow::Ok(
                self.git
                    .attempt(&[&["rev-list", "--objects", "--quiet"], revisions].concat(), &[])?
                    .ok(),
            )
        };
        if !is_whole(&["--all"])? {
            self.drop_refs(repair, |id| is_whole(&[id, "--not", "--remotes"]))?;
        }
        Ok(fs::remove_file(self.git.dir().join(UNDER_REPAIR))?)
    }

    /// The few files without which git will not open the repository, where they are there but
    /// wrong.
    fn damaged_basics(&self) -> Vec<PathBuf> {
        let starts = [("HEAD", "ref: refs/"), ("config", "["), ("packed-refs", "# pack-refs")];
        let is_damaged = |file: &Path, start: &str| {
            let is_sound = |bytes: &[u8]| {
                bytes.starts_with(start.as_bytes()) && bytes.ends_with(b"\n") && !bytes.contains(&0)
            };
            fs::read(file).is_ok_and(|bytes| !is_sound(&bytes))
        };
        let files = starts.into_iter().map(|(name, start)| (self.git.dir().join(name), start));
        files.filter(|(file, start)| is_damaged(file, start)).map(|(file, _)| file).collect()
    }

    fn unreadable_refs(&self) -> Vec<PathBuf> {
        let holds_an_id = |file: &PathBuf| {
            let text = fs::read_to_string(file).unwrap_or_default();
            matches!(text.trim().len(), 40 | 64)
                && text.trim().bytes().all(|byte| byte.is_ascii_hexdigit())
        };
        let mut files = files_below(&self.git.dir().join("refs"));
        files.retain(|file| !holds_an_id(file));
        files
    }

    fn unreadable_objects(&self) -> Result<Vec<PathBuf>> {
        let objects = self.git.dir().join("objects");
        let complaints = self.git.attempt(&["fsck", "--no-dangling", "--no-full"], &[])?.stderr;
        let mut unreadable = Vec::new();
        for file in files_below(&objects) {
            let name = file.strip_prefix(&objects)?.to_string_lossy().into_owned();
            if name.ends_with(".pack") || name.ends_with(".idx") {
                if !self.git.attempt(&["verify-pack", &file.to_string_lossy()], &[])?.ok() {
                    unreadable.push(file);
                }
            } else if complaints.contains(&name) || name.starts_with("info/commit-graph") {
                // The graph is only a cache, and may name commits that have gone.
                unreadable.push(file);
            }
        }
        Ok(unreadable)
    }

    /// Removes each ref that is not `sound`, and notes it beside the files that were set aside.
    fn drop_refs(&self, repair: &Repair, is_sound: impl Fn(&str) -> Result<bool>) -> Result<()> {
        for (name, id) in self.git.refs("refs/")? {
            if !is_sound(&id)? {
                let name = format!("refs/{name}");
                fs::write(repair.place_for(Path::new(&name))?, format!("{id}\n"))?;
                self.git.run(&["update-ref", "-d", &name])?;
            }
        }
        Ok(())
    }
}

/// A repair under way.
pub(crate) struct Repair {
    clone: PathBuf,
    /// Where damaged files go, under the names that they had.
    bin: PathBuf,
}

impl Repair {
    fn set_aside(&self, file: &Path) -> Result<()> {
        if !file.exists() {
            return Ok(());
        }
        let place = self.place_for(file.strip_prefix(&self.clone)?)?;
        fs::rename(file, place)
            .with_context(|| format!("cannot set {} aside; remove it by hand", file.display()))
    }

    fn place_for(&self, name: &Path) -> Result<PathBuf> {
        let place = self.bin.join(name);
        fs::create_dir_all(place.parent().unwrap_or(&self.bin))?;
        Ok(place)
    }
}

fn is_time_to_look(clone: &Path) -> bool {
    let mut looks = LAST_LOOK.lock().unwrap_or_else(PoisonError::into_inner);
    let is_due = looks.get(clone).is_none_or(|last| last.elapsed() >= LOOK_EVERY);
    if is_due {
        looks.insert(clone.into(), Instant::now());
    }
    is_due
}

fn has_empty_files(clone: &Path) -> bool {
    ["objects", "refs"]
        .iter()
        .flat_map(|name| files_below(&clone.join(name)))
        .any(|file| is_empty(&file))
}

fn is_empty(file: &Path) -> bool {
    fs::metadata(file).is_ok_and(|found| found.len() == 0)
}

/// The finished objects, packs or refs below a folder. What another process is still writing has a
/// name of its own.
fn files_below(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_draft = name.starts_with("tmp_") || name.starts_with('.');
        let is_marker = [".lock", ".keep", ".promisor"].iter().any(|ending| name.ends_with(ending));
        if is_draft || is_marker {
            continue;
        }
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            files.extend(files_below(&entry.path()));
        } else {
            files.push(entry.path());
        }
    }
    files
}
