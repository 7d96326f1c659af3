//! The folder through which a build and watch communicate. Either process may die and be restarted.

use std::fs;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use relay_process::Lock;
use serde::{Deserialize, Serialize};

use crate::{Home, Liveness, Pulse, RunMode, read_json, write_json};

/// One brief's build, from its order until watch has recorded its result.
#[derive(Clone, Debug)]
pub struct BuildDir {
    /// The key of the brief's identity.
    pub key: String,
    root: PathBuf,
}

/// The progress that a running build reports.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub attempt: u32,
    pub model: Option<String>,
    pub started: DateTime<Utc>,
    /// `preparing`, `setup`, `agent`, `hooks` or `test`.
    pub stage: String,
    /// The last thing that the agent did.
    pub action: String,
    pub usd: f64,
    pub estimated: bool,
}

impl Home {
    pub fn build(&self, key: &str) -> BuildDir {
        BuildDir { key: key.into(), root: self.path("builds").join(key) }
    }

    /// Every build that has been ordered and not yet recorded.
    pub fn builds(&self) -> Vec<BuildDir> {
        let names = fs::read_dir(self.path("builds"))
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.file_name());
        names
            .map(|name| self.build(&name.to_string_lossy()))
            .filter(|build| build.order().exists())
            .collect()
    }
}

impl BuildDir {
    /// What the build is to do. A build whose order is gone ends.
    pub fn order(&self) -> PathBuf {
        self.root.join("order.json")
    }

    /// The build's result, which is written last.
    pub fn result(&self) -> PathBuf {
        self.root.join("result.json")
    }

    /// What the build observed besides its result. It is written just before the result.
    pub fn observations(&self) -> PathBuf {
        self.root.join("observations.json")
    }

    /// The folder that the executor writes to. It holds only the report, so that an agent can be
    /// allowed to write there without reaching the result.
    pub fn report_folder(&self) -> PathBuf {
        self.root.join("report")
    }

    /// Where the executor writes its report.
    pub fn report(&self) -> PathBuf {
        self.report_folder().join("report.md")
    }

    /// Where the report is in a build that an earlier release started.
    pub fn former_report(&self) -> PathBuf {
        self.root.join("report.md")
    }

    /// A copy of the brief, for `relay check`.
    pub fn brief(&self) -> PathBuf {
        self.root.join("brief.md")
    }

    /// The settings that were in force when it was ordered.
    pub fn settings(&self) -> PathBuf {
        self.root.join("settings.yaml")
    }

    /// While this file exists, the attempt may be running on a cluster, whether or not a process
    /// here lives.
    pub fn job(&self) -> PathBuf {
        self.root.join("job.json")
    }

    /// Only on a cluster's worker: the start of the prompt, as the owner's machine wrote it.
    pub fn preamble(&self) -> PathBuf {
        self.root.join("preamble.md")
    }

    /// While this file exists, the build saves its work and ends.
    pub fn cancel(&self) -> PathBuf {
        self.root.join("cancel")
    }

    pub fn lock(&self) -> PathBuf {
        self.root.join("lock")
    }

    pub fn is_running(&self) -> bool {
        Lock::is_held(self.lock())
    }

    pub fn liveness(&self) -> Liveness {
        Liveness::of(&self.lock(), &self.root.join("heartbeat.json"))
    }

    pub fn pulse(&self, patience: Duration) -> Pulse {
        Pulse::new(self.root.join("heartbeat.json"), patience, RunMode::Once)
    }

    pub fn progress(&self) -> Option<Progress> {
        read_json(&self.root.join("progress.json"))
    }

    pub fn set_progress(&self, progress: &Progress) -> Result<()> {
        write_json(&self.root.join("progress.json"), progress)
    }

    /// Removes the build's folder. The order goes first, so that a half-removed folder is not
    /// mistaken for a build that died.
    pub fn remove(&self) -> Result<()> {
        crate::remove_file(&self.order())?;
        match fs::remove_dir_all(&self.root) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed.with_context(|| {
                format!("cannot remove {}; remove it by hand", self.root.display())
            }),
        }
    }
}
