//! File operations that survive a crash, and folders that someone made read-only.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};

/// The file's bytes, or `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        bytes => bytes.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// Writes a file, and makes its folder.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let written =
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, bytes));
    written.with_context(|| unwritable(path))
}

/// Replaces a file atomically, in a way that survives a power cut. The caller must hold a lock.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let draft = path.with_extension("new");
    let steps = || {
        let mut file = File::create(&draft)?;
        file.write_all(bytes)?;
        file.sync_all()?;
        fs::rename(&draft, path)?;
        File::open(path.parent().unwrap_or(path))?.sync_all()
    };
    steps().with_context(|| unwritable(path))
}

/// Whether it is a folder, rather than a link to one.
pub fn is_folder(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|found| found.is_dir())
}

/// Removes whatever is there, following no link.
pub fn remove(path: &Path) -> Result<()> {
    let removed = if is_folder(path) {
        fs::remove_dir_all(path)
            .or_else(|_| grant_all(path, 0o700, 0).and_then(|()| fs::remove_dir_all(path)))
    } else {
        fs::remove_file(path)
    };
    match removed {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => {
            removed.with_context(|| format!("cannot remove {}; remove it by hand", path.display()))
        }
    }
}

/// Adds permission bits to a file or folder that lacks them.
pub fn grant(path: &Path, bits: u32) -> io::Result<()> {
    let found = fs::symlink_metadata(path)?;
    let mode = found.permissions().mode();
    if found.is_symlink() || mode & bits == bits {
        return Ok(());
    }
    fs::set_permissions(path, Permissions::from_mode(mode | bits))
}

/// Adds permission bits to everything at and below `path`.
pub fn grant_all(path: &Path, folders: u32, files: u32) -> io::Result<()> {
    if !is_folder(path) {
        return grant(path, files);
    }
    grant(path, folders)?;
    fs::read_dir(path)?.try_for_each(|entry| grant_all(&entry?.path(), folders, files))
}

/// The message for a write that failed.
pub fn unwritable(path: &Path) -> String {
    format!(
        "cannot write {}; check the folder's permissions and the disk's free space",
        path.display()
    )
}
