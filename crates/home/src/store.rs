//! Files that a reader never finds half written.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Writes under a temporary name and renames. Makes the folder.
pub fn write_file(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        let folder = path.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        file.persist(path)?;
        Ok(())
    };
    write()
        .with_context(|| format!("cannot write {}; check that the disk has room", path.display()))
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write_file(path, &serde_json::to_vec(value)?)
}

/// Writes over an existing file, which most file systems allow on a full disk. A reader may find it
/// half written.
pub(crate) fn overwrite_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let mut file = fs::File::options().write(true).open(path)?;
    let mut bytes = serde_json::to_vec(value)?;
    // The file is padded with spaces instead of truncated, since freed space may not be available
    // again.
    bytes.resize(bytes.len().max(usize::try_from(file.metadata()?.len())?), b' ');
    Ok(file.write_all(&bytes)?)
}

/// `None` if the file is missing, or was cut short by a power failure.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

/// Removes a file, if it is there.
pub fn remove_file(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error)
            .with_context(|| format!("cannot remove {}; check its permissions", path.display())),
        _ => Ok(()),
    }
}

/// Adds one line to a file in one write, so that lines from several processes do not mix.
pub(crate) fn append_line(path: &Path, line: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::File::options()
        .create(true)
        .append(true)
        .open(path)?
        .write_all(format!("{line}\n").as_bytes())
}
