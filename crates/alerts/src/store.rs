//! The outbox on disk: one file, replaced whole under a lock, so that a kill leaves the old one or
//! the new.
//!
//! Alerts must work on a full disk too. An outbox that cannot be written is kept in this process's
//! memory, and used from there. That lasts until it can be written, or until another process has
//! written a newer one.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use relay_process::Lock;

use crate::Level;
use crate::outbox::Outbox;

/// The wait for the lock is limited, since its holder may be the frozen process that an alert is
/// about.
const LOCK_PATIENCE: Duration = Duration::from_secs(10);

/// For each folder, the outbox as it is on disk, and the newer one that could not be written.
static UNSAVED: Mutex<BTreeMap<PathBuf, (Outbox, Outbox)>> = Mutex::new(BTreeMap::new());

#[derive(Clone)]
pub(crate) struct Store {
    dir: PathBuf,
}

impl Store {
    pub fn new(dir: &Path) -> Self {
        Self { dir: dir.to_owned() }
    }

    pub fn read(&self) -> Outbox {
        let on_disk = self.load().unwrap_or_default();
        let unsaved = UNSAVED.lock().unwrap_or_else(PoisonError::into_inner);
        unsaved
            .get(&self.dir)
            .filter(|(base, _)| *base == on_disk)
            .map_or(on_disk, |(_, outbox)| outbox.clone())
    }

    /// Applies `change`. Returns its result, and whether the outbox was saved.
    pub fn update<T>(&self, change: impl FnOnce(&mut Outbox) -> T) -> (T, Result<()>) {
        let lock = self.lock();
        let loaded = self.load();
        let on_disk = loaded.as_ref().cloned().unwrap_or_default();
        let mut unsaved = UNSAVED.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = unsaved.remove(&self.dir).filter(|(base, _)| *base == on_disk);
        let mut outbox = kept.map_or_else(|| on_disk.clone(), |(_, outbox)| outbox);
        let result = change(&mut outbox);
        if outbox == on_disk {
            return (result, Ok(()));
        }
        let saved = lock.and_then(|_lock| Ok(loaded.and_then(|_| self.save(&outbox))?));
        if saved.is_err() {
            unsaved.insert(self.dir.clone(), (on_disk, outbox));
        }
        let advice = || {
            format!(
                "cannot write the alert outbox in {}; check that the disk has room",
                self.dir.display()
            )
        };
        (result, saved.with_context(advice))
    }

    /// The lock of whoever is delivering to that sink.
    pub fn sink_lock(&self, name: &str) -> Result<Option<Lock>> {
        Lock::try_take(self.dir.join(format!("{name}.lock")))
    }

    /// The level at which `cause` was sent while the outbox could not be written.
    pub fn sent_at_level(&self, cause: &str) -> Option<Level> {
        [Level::Urgent, Level::Normal]
            .into_iter()
            .find(|level| self.marker_file(cause, *level).exists())
    }

    /// Records that level in an empty file. That usually fits on a full disk, and keeps the next
    /// process from sending the same again.
    pub fn mark_sent(&self, cause: &str, sent: Option<Level>) {
        for level in [Level::Urgent, Level::Normal] {
            let marker = self.marker_file(cause, level);
            // The marker may not exist or not fit. At worst, the alert is sent twice.
            let _ = if sent == Some(level) {
                File::create(marker).map(drop)
            } else {
                fs::remove_file(marker)
            };
        }
    }

    fn marker_file(&self, cause: &str, level: Level) -> PathBuf {
        self.dir
            .join(format!("told-{}", sha1_smol::Sha1::from(format!("{level:?} {cause}")).digest()))
    }

    fn lock(&self) -> Result<Lock> {
        let start = Instant::now();
        while start.elapsed() < LOCK_PATIENCE {
            if let Some(lock) = Lock::try_take(self.dir.join("outbox.lock"))? {
                return Ok(lock);
            }
            thread::sleep(Duration::from_millis(5));
        }
        bail!("another process does not let go of it")
    }

    fn load(&self) -> io::Result<Outbox> {
        let bytes = match fs::read(self.dir.join("outbox.json")) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Outbox::default()),
            bytes => bytes?,
        };
        // A damaged file must not silence later alerts. The causes that still hold are raised
        // again.
        Ok(serde_json::from_slice(&bytes).unwrap_or_else(|_| {
            // The copy is only for a person to inspect, so nothing depends on it.
            let _ = fs::write(self.dir.join("outbox.damaged"), &bytes);
            Outbox::default()
        }))
    }

    fn save(&self, outbox: &Outbox) -> io::Result<()> {
        let draft = self.dir.join("outbox.new");
        let mut file = File::create(&draft)?;
        file.write_all(&serde_json::to_vec(outbox)?)?;
        file.sync_data()?;
        fs::rename(draft, self.dir.join("outbox.json"))
    }
}
