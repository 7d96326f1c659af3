//! Clears away what a worktree's last user left. `git clean` misses nested `.git` folders and
//! read-only ones.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result};
use relay_snapshot::disk;
use relay_snapshot::files::{self, GITLINK, Item};

/// Folders of dependencies, and caches whose tools check them against the sources. Output such as
/// `dist` is not here.
const CACHES: [&str; 17] = [
    "node_modules",
    "bower_components",
    ".pnpm-store",
    ".parcel-cache",
    ".turbo",
    "target",
    ".venv",
    "venv",
    ".tox",
    ".mypy_cache",
    ".ruff_cache",
    ".gradle",
    ".dart_tool",
    ".stack-work",
    ".zig-cache",
    "Pods",
    "_build",
];

/// Whether the folder has the name of a well-known cache.
pub(crate) fn is_cache(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| CACHES.contains(&name))
}

/// Whether one of the `known_caches` is in this folder.
pub(crate) fn holds_cache(path: &str, known_caches: &BTreeSet<String>) -> bool {
    known_caches.iter().any(|cache| Path::new(cache).starts_with(path))
}

/// Removes everything in `root` that `wanted` does not list, except caches: folders with a
/// well-known name, and the `known_caches`. Returns the caches that it kept, and the latest change
/// time of a kept file, in seconds and nanoseconds.
pub(crate) fn sweep(
    root: &Path,
    wanted: &[Item],
    known_caches: &BTreeSet<String>,
) -> Result<(Vec<String>, (i64, i64))> {
    let wanted: HashMap<&[u8], &str> =
        wanted.iter().map(|item| (item.path.as_slice(), item.mode.as_str())).collect();
    let mut folders = vec![Vec::new()];
    let mut spared = Vec::new();
    let mut changed = (0, 0);
    while let Some(prefix) = folders.pop() {
        let folder = files::below(root, &prefix);
        let entries = disk::grant(&folder, 0o700).and_then(|()| fs::read_dir(&folder));
        for entry in entries
            .with_context(|| format!("cannot clean {}; remove it by hand", folder.display()))?
        {
            let entry = entry?;
            let path = [&prefix, entry.file_name().as_bytes()].concat();
            let found = entry.metadata()?;
            let text = String::from_utf8_lossy(&path).into_owned();
            match (wanted.get(path.as_slice()), found.is_dir()) {
                (Some(&"040000"), true) => folders.push([&path, &b"/"[..]].concat()),
                (Some(&GITLINK), true) => {}
                (Some(&"100644" | &"100755" | &"120000"), false)
                    if found.permissions().mode() & 0o600 == 0o600 =>
                {
                    changed = changed.max((found.ctime(), found.ctime_nsec()));
                }
                (None, true) if is_cache(&text) || known_caches.contains(&text) => {
                    disk::grant(&entry.path(), 0o700)?;
                    spared.push(text);
                }
                (None, true) if holds_cache(&text, known_caches) => {
                    folders.push([&path, &b"/"[..]].concat());
                }
                _ => disk::remove(&entry.path())?,
            }
        }
    }
    Ok((spared, changed))
}
