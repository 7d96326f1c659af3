//! What a worker keeps from one job to the next: the target's history, and some homes.
//!
//! A job locks one home for itself. The home's clone, worktrees and downloads outlast the job.
//! All else in it is a link into the parcel, where Nomad's API can read it.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs, mem};

use anyhow::{Context, Result};
use relay_process::Lock;
use relay_project::Project;
use relay_snapshot::{disk, objects};

use super::history::History;

/// Names the cache's folder on the worker.
pub(super) const VARIABLE: &str = "RELAY_WORKER_CACHE";
/// The store of the target's history, in the cache.
pub(super) const STORE: &str = "history.git";
const KEPT: [&str; 4] = ["clone", "worktrees", "review", "caches"];

/// The project in an unpacked parcel.
pub fn open_parcel(parcel: &Path) -> Result<Project> {
    let parcel = parcel.canonicalize()?;
    let cache = env::var_os(VARIABLE).map_or_else(|| parcel.join("cache"), PathBuf::from);
    fs::create_dir_all(&cache)
        .with_context(|| format!("{}; or set `nomad.cache: false`", disk::unwritable(&cache)))?;
    let cache = cache.canonicalize()?;
    let history = History::read(&parcel)?;
    let store = cache.join(STORE);
    history.add_to_store(&parcel, &store)?;
    // The clone borrows the objects of its checkout, which are thus the store's.
    let checkout = parcel.join("checkout");
    link(&store.join("objects"), &checkout.join(".git/objects"))?;

    let home = take_home(&cache)?;
    let sent_home = parcel.join("home");
    for name in names(&home)?.iter().filter(|name| !KEPT.contains(&name.as_str())) {
        disk::remove(&home.join(name))?;
    }
    for name in names(&sent_home)?.iter().filter(|name| *name != "clone") {
        link(&sent_home.join(name), &home.join(name))?;
    }
    let clone = home.join("clone");
    relay_snapshot::init_bare(&clone, objects::format_of(&history.target))?;
    fs::create_dir_all(sent_home.join("clone/lfs"))?;
    link(&sent_home.join("clone/lfs"), &clone.join("lfs"))?;

    let project = Project::open(&checkout)?.in_scratch_home(&home)?;
    project.git().enable_lfs()?;
    // What a killed job left in a worktree must not be taken for this job's work.
    if project.build_pool().rescue().is_err() {
        disk::remove(&home.join("worktrees"))?;
    }
    history.add_to_clone(&parcel, project.git())?;
    Ok(project)
}

/// The first home that no job holds. This process holds it until it ends.
fn take_home(cache: &Path) -> Result<PathBuf> {
    let mut number = 0;
    loop {
        number += 1;
        let home = cache.join(format!("home-{number}"));
        if let Some(lock) = Lock::try_take(home.with_extension("lock"))? {
            mem::forget(lock);
            fs::create_dir_all(&home).with_context(|| disk::unwritable(&home))?;
            return Ok(home);
        }
    }
}

fn names(folder: &Path) -> Result<Vec<String>> {
    let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
    Ok(fs::read_dir(folder)?.map(|entry| entry.map(name)).collect::<Result<_, _>>()?)
}

fn link(target: &Path, path: &Path) -> Result<()> {
    disk::remove(path)?;
    symlink(target, path).with_context(|| disk::unwritable(path))
}
