//! Records which outside service a thread is waiting for, so that the watchdog can tell such a wait
//! from a frozen process.

use std::cell::RefCell;
use std::fs;
use std::path::PathBuf;

thread_local! {
    static NOTE: RefCell<Option<PathBuf>> = const { RefCell::new(None) };
}

/// From now on, `file` holds the name of the service while this thread is in a [`Call`], and is
/// absent otherwise.
pub fn note_calls_in(file: PathBuf) {
    // A process that was killed during a call has left the file. Otherwise there is nothing to
    // remove.
    let _ = fs::remove_file(&file);
    NOTE.set(Some(file));
}

/// A blocking request to an outside service. It lasts until this is dropped.
#[derive(Debug)]
pub struct Call {
    note: Option<PathBuf>,
}

impl Call {
    /// `service` is the name that a person knows it by. A call made within another is part of that
    /// one.
    pub fn to(service: &str) -> Self {
        let note = NOTE.take();
        if let Some(file) = &note {
            // With no note, a call that hangs is still reported, as a freeze.
            let _ = fs::write(file, service);
        }
        Self { note }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        if let Some(file) = self.note.take() {
            // The file only affects the text of an alert, and the next call replaces it.
            let _ = fs::remove_file(&file);
            NOTE.set(Some(file));
        }
    }
}
