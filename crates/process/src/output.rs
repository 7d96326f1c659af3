//! Where a command's output goes: lines, a tail and a log, each of bounded size.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};

const TAIL: usize = 8 * 1024;
const LONGEST_LINE: usize = 4 * 1024 * 1024;
const LOG_CAP: u64 = 20_000_000;
/// How much of its start, and how much of its end, a full log keeps.
const LOG_KEPT: u64 = LOG_CAP / 4;

/// Which stream a line came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// `text` without terminal escapes and control characters, other than white space.
pub fn plain_text(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

/// The last output of both streams. Clones share it.
#[derive(Clone, Default)]
pub(crate) struct Tail(Arc<Mutex<VecDeque<u8>>>);

impl Tail {
    pub fn push(&self, bytes: &[u8]) {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        kept.extend(&bytes[bytes.len().saturating_sub(TAIL)..]);
        let excess = kept.len().saturating_sub(TAIL);
        kept.drain(..excess);
    }

    pub fn text(&self) -> String {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        plain_text(&String::from_utf8_lossy(kept.make_contiguous()))
    }
}

/// Cuts one stream into lines, dropping what a line has beyond [`LONGEST_LINE`].
#[derive(Default)]
pub(crate) struct Lines(Vec<u8>);

impl Lines {
    pub fn push(&mut self, mut bytes: &[u8], emit: &mut dyn FnMut(&str)) {
        while !bytes.is_empty() {
            let piece = bytes;
            let length = io::BufRead::skip_until(&mut bytes, b'\n').unwrap_or(piece.len());
            self.0.extend_from_slice(&piece[..length.min(LONGEST_LINE - self.0.len())]);
            if piece[..length].ends_with(b"\n") {
                self.flush(emit);
            }
        }
    }

    pub fn flush(&mut self, emit: &mut dyn FnMut(&str)) {
        if !self.0.is_empty() {
            emit(String::from_utf8_lossy(&self.0).trim_end_matches(['\n', '\r']));
            self.0.clear();
        }
    }
}

/// Opens a log for appending. Only its owner may read a new one: commands print secrets.
pub(crate) fn open_log(path: &Path) -> Result<File> {
    let open = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        File::options().create(true).read(true).append(true).mode(0o600).open(path)
    };
    open().with_context(|| {
        format!("cannot write the log {}; check the disk and its permissions", path.display())
    })
}

/// Appends to the log at `path`, as a command's output is.
pub fn append_to_log(path: &Path, bytes: &[u8]) -> Result<()> {
    Ok(append(&open_log(path)?, bytes)?)
}

/// Appends to a log, first cutting out its middle if it would pass the cap.
pub(crate) fn append(mut log: &File, bytes: &[u8]) -> io::Result<()> {
    let length = log.metadata()?.len();
    if length + bytes.len() as u64 > LOG_CAP {
        // The end is copied through a temporary file, so that memory use stays small.
        let mut end = tempfile::tempfile()?;
        log.seek(SeekFrom::Start(length.saturating_sub(LOG_KEPT)))?;
        io::copy(&mut log, &mut end)?;
        end.rewind()?;
        log.set_len(LOG_KEPT)?;
        log.write_all(b"\n[relay: the log passed 20 MB; its middle is left out]\n")?;
        io::copy(&mut end, &mut log)?;
    }
    log.write_all(bytes)
}
