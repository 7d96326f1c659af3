//! What agents have cost, written while they run, so that neither a restart nor a kill loses a total.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use chrono::{DateTime, Utc};

use crate::{Home, read_json, write_json};

impl Home {
    /// Sets what the run named `serial` has cost in the budget day that began at `day`.
    pub fn spend(&self, day: DateTime<Utc>, serial: &str, usd: f64) -> Result<()> {
        write_json(&self.day(day).join(format!("{serial}.json")), &usd)
    }

    /// What all runs have cost in the budget day that began at `day`.
    pub fn spent(&self, day: DateTime<Utc>) -> f64 {
        total(fs::read_dir(self.day(day)).into_iter().flatten().flatten().map(|entry| entry.path()))
    }

    /// What the runs that ended since then have cost. `None` if this home has recorded no cost at all.
    pub fn spent_since(&self, since: DateTime<Utc>) -> Option<f64> {
        let days = fs::read_dir(self.path("spending")).ok()?.flatten();
        let files =
            days.flat_map(|day| fs::read_dir(day.path()).into_iter().flatten().flatten()).map(|entry| entry.path());
        let recent = |file: &PathBuf| {
            file.metadata().and_then(|file| file.modified()).is_ok_and(|at| DateTime::<Utc>::from(at) >= since)
        };
        Some(total(files.filter(recent)))
    }

    fn day(&self, day: DateTime<Utc>) -> PathBuf {
        self.path("spending").join(day.format("%Y%m%dT%H%MZ").to_string())
    }
}

fn total(files: impl Iterator<Item = PathBuf>) -> f64 {
    let finished = files.filter(|file| file.extension().is_some_and(|extension| extension == "json"));
    finished.filter_map(|file| read_json::<f64>(&file)).fold(0.0, |total, usd| total + usd)
}
