//! What agents have cost, written while they run, so that neither a restart nor a kill loses a
//! total.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};

use crate::{Home, read_json, write_json};

/// The name of the entry that holds the cost of runs whose files were lost with an earlier home.
const RESTORED: &str = "restored";
/// The paperwork rounds the total, so a difference below this is ignored.
const ROUNDING: f64 = 0.0001;

impl Home {
    /// Sets what the run named `serial` has cost in the budget day that began at `day`.
    pub fn spend(&self, day: DateTime<Utc>, serial: &str, usd: f64) -> Result<()> {
        write_json(&self.run_file(day, serial), &usd)
    }

    /// What all runs have cost in the budget day that began at `day`, or 0 if that cannot be read.
    /// A decision or a display must use [`Self::try_spent`].
    pub fn spent(&self, day: DateTime<Utc>) -> f64 {
        self.try_spent(day).unwrap_or_default()
    }

    /// What all runs have cost in the budget day that began at `day`.
    pub fn try_spent(&self, day: DateTime<Utc>) -> Result<f64> {
        let folder = self.day(day);
        sum_of_folder(&folder).with_context(|| format!("cannot read {}", folder.display()))
    }

    /// Fails unless a run's cost could be recorded just now.
    pub fn check_spending_is_writable(&self, day: DateTime<Utc>) -> Result<()> {
        let folder = self.day(day);
        let try_to_write = || {
            fs::create_dir_all(&folder)?;
            io::Write::write_all(&mut tempfile::NamedTempFile::new_in(&folder)?, b"0")
        };
        try_to_write().with_context(|| format!("cannot write to {}", folder.display()))
    }

    /// Raises the day's total to `known`, if this home has recorded less. Returns the total.
    pub fn restore_spending(&self, day: DateTime<Utc>, known: f64) -> Result<f64> {
        let restored_before = read_json::<f64>(&self.run_file(day, RESTORED)).unwrap_or_default();
        let total = self.try_spent(day)?;
        if known - total <= ROUNDING {
            return Ok(total);
        }
        self.spend(day, RESTORED, restored_before + known - total)?;
        Ok(known)
    }

    /// The cost of the runs that ended after `since`. `None` if this home has no record of any run,
    /// or cannot list its records.
    pub fn spent_since(&self, since: DateTime<Utc>) -> Option<f64> {
        let mut files = Vec::new();
        for day in fs::read_dir(self.path("spending")).ok()?.flatten() {
            files.extend(run_files(&day.path()).ok()?);
        }
        if files.is_empty() {
            return None;
        }
        let is_recent = |file: &&PathBuf| {
            file.metadata()
                .and_then(|file| file.modified())
                .is_ok_and(|at| DateTime::<Utc>::from(at) >= since)
        };
        Some(
            files
                .iter()
                .filter(is_recent)
                .filter_map(|file| read_json::<f64>(file))
                .fold(0.0, |sum, usd| sum + usd),
        )
    }

    fn day(&self, day: DateTime<Utc>) -> PathBuf {
        self.path("spending").join(day.format("%Y%m%dT%H%MZ").to_string())
    }

    fn run_file(&self, day: DateTime<Utc>, serial: &str) -> PathBuf {
        self.day(day).join(format!("{serial}.json"))
    }
}

fn sum_of_folder(folder: &Path) -> io::Result<f64> {
    let mut total = 0.0;
    for file in run_files(folder)? {
        // A file that a power cut emptied counts as nothing here. The total in the paperwork makes
        // up for it.
        total += serde_json::from_slice::<f64>(&fs::read(file)?).unwrap_or_default();
    }
    Ok(total)
}

/// The files in a day's folder, without those that are still being written.
fn run_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut files = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "json"));
    Ok(files)
}
