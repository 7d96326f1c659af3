//! Reads an index that Relay had git write, and compares it with the files in one pass over them.
//!
//! Git would need a pass for the tracked files and another for the rest, and compares times only to
//! the second.

use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use gix_index::Entry;
use gix_index::entry::stat::Time;
use gix_index::entry::{Mode, Stage};

use crate::Oid;

/// An index as it was when it was read.
pub struct IndexFile(gix_index::File);

/// What a folder holds besides the files of an index, which are all as the index has them.
#[derive(Clone, Debug)]
pub struct Comparison {
    /// The files and folders that the index lacks. Nothing inside those folders is listed.
    pub untracked: Vec<Vec<u8>>,
    /// The last change to a tracked file or folder.
    pub changed: SystemTime,
}

impl IndexFile {
    /// The index in `file`, of a repository whose ids are as long as `like`. `None` if it is missing
    /// or cannot be read.
    pub fn read(file: &Path, like: &str) -> Option<Self> {
        let hash = gix_hash::Kind::from_hex_len(like.len())?;
        let options = gix_index::decode::Options { thread_limit: Some(1), ..Default::default() };
        // Git does not verify the checksum either.
        let skip_checksum = true;
        gix_index::File::at(file, hash, skip_checksum, options).ok().map(Self)
    }

    /// The path and the commit of each submodule.
    pub fn submodules(&self) -> impl Iterator<Item = (&[u8], Oid)> {
        let links = self.0.entries().iter().filter(|entry| entry.mode.is_submodule());
        links.map(|entry| (self.path_of(entry), entry.id.to_string()))
    }

    /// The files whose sizes and times git does not trust, and whose content it therefore reads:
    /// those from the second in which the index was written, and those that it has marked so.
    pub fn files_in_doubt(&self) -> impl Iterator<Item = &[u8]> {
        let written = Time::from(self.0.timestamp()).secs;
        let is_in_doubt = move |entry: &&Entry| {
            entry.stat.mtime.secs >= written || entry.stat.size == 0 && !entry.id.is_empty_blob()
        };
        self.0.entries().iter().filter(is_in_doubt).map(|entry| self.path_of(entry))
    }

    /// `None` unless every entry is a file or link in `root` that is just as it was recorded, and
    /// its owner may read and write it.
    pub fn compare(&self, root: &Path) -> Option<Comparison> {
        let mut walk = Walk {
            index: self,
            unchanged: 0,
            found: Comparison { untracked: Vec::new(), changed: SystemTime::UNIX_EPOCH },
        };
        walk.folder(root, &fs::symlink_metadata(root).ok()?, &mut Vec::new()).ok()?;
        (walk.unchanged == self.0.entries().len()).then_some(walk.found)
    }

    fn path_of(&self, entry: &Entry) -> &[u8] {
        entry.path(&self.0)
    }

    fn is_unchanged(
        &self,
        entry: &Entry,
        found: &Metadata,
        read: impl Fn() -> io::Result<Vec<u8>>,
    ) -> bool {
        let stat = &entry.stat;
        let has_same_kind = match entry.mode {
            Mode::SYMLINK => found.is_symlink(),
            Mode::FILE => found.is_file() && found.mode() & 0o700 == 0o600,
            Mode::FILE_EXECUTABLE => found.is_file() && found.mode() & 0o700 == 0o700,
            _ => false,
        };
        // An index keeps the low 32 bits of each number.
        let time = |secs: i64, nsecs: i64| Time { secs: secs as u32, nsecs: nsecs as u32 };
        let has_same_stat = stat.mtime == time(found.mtime(), found.mtime_nsec())
            && stat.ctime == time(found.ctime(), found.ctime_nsec())
            && (stat.size, stat.ino) == (found.len() as u32, found.ino() as u32);
        // A file from the very tick in which the index was written could have changed again and
        // kept its times.
        let predates_index = stat.ctime < Time::from(self.0.timestamp());
        let has_same_content = || {
            let id = entry.id.to_string();
            read().is_ok_and(|bytes| crate::blob_id(&bytes, &id) == Some(id))
        };
        has_same_kind && has_same_stat && (predates_index || has_same_content())
    }
}

/// One comparison under way.
struct Walk<'a> {
    index: &'a IndexFile,
    /// How many entries have been found unchanged.
    unchanged: usize,
    found: Comparison,
}

impl Walk<'_> {
    /// Compares the folder, whose `path` in the index is empty or ends in `/`.
    fn folder(&mut self, folder: &Path, about: &Metadata, path: &mut Vec<u8>) -> io::Result<()> {
        if !about.is_dir() || about.mode() & 0o700 != 0o700 {
            return Ok(());
        }
        self.note_change(about);
        let index = &self.index.0;
        let prefix = path.len();
        for child in fs::read_dir(folder)? {
            let child = child?;
            path.truncate(prefix);
            path.extend(child.file_name().as_bytes());
            if let Some(entry) = index.entry_by_path_and_stage(path[..].into(), Stage::Unconflicted)
            {
                let about = child.metadata()?;
                let read = || match about.is_symlink() {
                    true => {
                        fs::read_link(child.path()).map(|to| OsStr::as_bytes(to.as_ref()).into())
                    }
                    false => fs::read(child.path()),
                };
                self.unchanged += usize::from(self.index.is_unchanged(entry, &about, read));
                self.note_change(&about);
            } else if index.path_is_directory(path[..].into()) {
                path.push(b'/');
                self.folder(&child.path(), &child.metadata()?, path)?;
            } else {
                self.found.untracked.push(path.clone());
            }
        }
        Ok(())
    }

    fn note_change(&mut self, about: &Metadata) {
        let nanoseconds = about.ctime_nsec().try_into().unwrap_or(0);
        let changed =
            SystemTime::UNIX_EPOCH + Duration::new(about.ctime().unsigned_abs(), nanoseconds);
        self.found.changed = self.found.changed.max(changed);
    }
}
