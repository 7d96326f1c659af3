//! The commits that go to a worker: packed on the owner's machine, and taken in there.
//!
//! The target's history goes into a store that all the worker's jobs borrow from, so it is sent
//! only once. A brief's own commits go into the clone of the one job.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use relay_git::{Git, LfsTransfer, Limit, Oid};
use relay_home::{read_json, write_file, write_json};
use relay_project::{Cancel, Project};
use relay_snapshot::{disk, objects};
use serde::{Deserialize, Serialize};

/// Refs in the worker's clone for the commits that the owner's has.
pub(super) const KNOWN: &str = "refs/relay/known/";
/// In the parcel: the packs, and what they hold.
pub(super) const FOLDER: &str = "history";
/// In the store: an empty file for each of the latest commits whose history it has whole.
pub(super) const TIPS: &str = "tips";
const CONTENTS: &str = "contents.json";
/// A smaller pack is unpacked, since thousands of packs would slow git down.
const SMALLEST_KEPT_PACK: u64 = 1 << 20;

/// What a worker is to have.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct History {
    pub target: Oid,
    /// The job's own commits.
    pub others: Vec<Oid>,
    /// A ref to make, and its commit.
    pub saved: Option<(String, Oid)>,
}

impl History {
    /// Leaves out the history of `cached`, which the worker has. Large files go into `large_files`.
    pub fn pack(
        &self,
        project: &Project,
        cached: &[Oid],
        (parcel, large_files): (&Path, &Path),
        cancel: Cancel,
    ) -> Result<()> {
        let git = project.git();
        let folder = parcel.join(FOLDER);
        write_json(&folder.join(CONTENTS), self)?;
        let shallow = git.dir().join("shallow");
        let is_shallow = shallow.exists();
        if is_shallow {
            fs::copy(shallow, folder.join("shallow")).context("cannot write the parcel")?;
        }
        let is_here = |id: &&Oid| git.commit_id(id).is_ok_and(|found| found.is_some());
        // A shallow clone may have been deepened since the worker got those.
        let cached: Vec<&Oid> = cached.iter().filter(is_here).filter(|_| !is_shallow).collect();
        let pack = |name: &str, wanted: &[&Oid], had: &[&Oid]| {
            let had = had.iter().map(|id| format!("^{id}\n"));
            let revisions: String = wanted.iter().map(|id| format!("{id}\n")).chain(had).collect();
            let path = folder.join(name);
            let args = ["pack-objects", "--quiet", "--revs", "--delta-base-offset"];
            git.feed(&[&args[..], &[&path.to_string_lossy()]].concat(), revisions.as_bytes())
        };
        pack("target", &[&self.target], &cached)?;
        pack("own", &Vec::from_iter(&self.others), &[&self.target])?;

        let limit = Limit { timeout: project.config.setup_timeout, cancel };
        let remote_url = &project.clone.remote().url;
        let transfer = LfsTransfer { clone: git, checkout: &project.checkout, remote_url, limit };
        for tip in self.tips() {
            for file in transfer.download(tip)? {
                file.copy(git.dir(), large_files)?;
            }
        }
        Ok(())
    }

    pub fn read(parcel: &Path) -> Result<Self> {
        read_json(&parcel.join(FOLDER).join(CONTENTS))
            .context("the parcel is from another release of Relay; install the same one here")
    }

    /// Adds the target's history to the store.
    pub fn add_to_store(&self, parcel: &Path, store: &Path) -> Result<()> {
        if !store.exists() {
            // Another job may be making it too, so it appears whole or not at all.
            let draft = tempfile::tempdir_in(store.parent().context("the store has no folder")?)?;
            relay_snapshot::init_bare(draft.path(), objects::format_of(&self.target))?;
            let _ = fs::rename(draft.path(), store);
        }
        take_packs(parcel, "target", store)?;
        let tree = format!("{}^{{tree}}", self.target);
        if let Err(error) = Git::own(store).run(&["cat-file", "-e", &tree]) {
            disk::remove(&store.join(TIPS))?;
            return Err(error.context("the worker's cache was damaged, and is filled again"));
        }
        write_file(&store.join(TIPS).join(&self.target), b"")
    }

    /// Gives the clone this job's commits, and its refs in place of an earlier job's.
    pub fn add_to_clone(&self, parcel: &Path, clone: &Git) -> Result<()> {
        take_packs(parcel, "own", clone.dir())?;
        disk::remove(&clone.dir().join("shallow"))?;
        if let Ok(shallow) = fs::read(parcel.join(FOLDER).join("shallow")) {
            write_file(&clone.dir().join("shallow"), &shallow)?;
        }
        disk::remove(&clone.dir().join("refs/relay"))?;
        for (number, tip) in self.tips().enumerate() {
            clone.set_ref(&format!("{KNOWN}{number}"), tip)?;
        }
        self.saved.iter().try_for_each(|(reference, commit)| clone.set_ref(reference, commit))
    }

    fn tips(&self) -> impl Iterator<Item = &Oid> {
        [&self.target].into_iter().chain(&self.others)
    }
}

/// Puts the parcel's packs of this name into a bare repository.
fn take_packs(parcel: &Path, name: &str, repository: &Path) -> Result<()> {
    for entry in fs::read_dir(parcel.join(FOLDER))? {
        let (file, pack) = entry.map(|entry| (entry.file_name(), entry.path()))?;
        let file = file.to_string_lossy();
        let Some(id) = file.strip_prefix(name).and_then(|rest| rest.strip_suffix(".pack")) else {
            continue;
        };
        if fs::metadata(&pack)?.len() < SMALLEST_KEPT_PACK {
            Git::own(repository).feed(&["unpack-objects", "-q"], &fs::read(&pack)?)?;
            continue;
        }
        // Git sees a pack once its index is there.
        let packs = repository.join("objects/pack");
        for kind in ["pack", "idx"] {
            let draft = tempfile::NamedTempFile::new_in(&packs)?;
            let from = pack.with_extension(kind);
            fs::rename(&from, draft.path()).or_else(|_| fs::copy(&from, draft.path()).map(drop))?;
            draft.persist(packs.join(format!("pack{id}.{kind}")))?;
        }
    }
    Ok(())
}
