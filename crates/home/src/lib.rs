//! What Relay keeps on the machine for one checkout. None of it is the truth about a brief: that is the paperwork.

mod builds;
mod events;
mod heartbeat;
mod spending;
mod store;

use std::env;
use std::path::{self, Path, PathBuf};

pub use builds::{BuildDir, Progress};
pub use events::Event;
pub use heartbeat::{Heartbeat, Liveness, Pulse};
pub use store::{read_json, remove_file, write_file, write_json};

/// The folder of one checkout and paperwork branch, under `$RELAY_HOME`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Home {
    root: PathBuf,
}

impl Home {
    /// `paperwork` is the setting as written, so that finding the folder needs no remote.
    pub fn of(checkout: &Path, paperwork: Option<&str>) -> Self {
        let chosen = env::var_os("RELAY_HOME").and_then(|dir| path::absolute(dir).ok());
        let name = checkout.file_name().unwrap_or_default().to_string_lossy();
        let name: String = name.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').take(40).collect();
        let key = digest(&format!("{}\n{}", checkout.display(), paperwork.unwrap_or_default()));
        Self::at(chosen.unwrap_or_else(relay_process::state_dir).join(format!("{name}-{key}").trim_start_matches('-')))
    }

    pub fn at(root: PathBuf) -> Self {
        Self { root }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A file or folder in it.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// The lock that a running role holds.
    pub fn lock(&self, role: &str) -> PathBuf {
        self.path("locks").join(role)
    }

    /// A role's log. Each line is a time, a level (`INFO`, `WARN` or `ERROR`) and a message.
    pub fn role_log(&self, role: &str) -> PathBuf {
        self.path("logs").join(format!("{role}.log"))
    }

    /// The folder with a log for each build and review of the brief with this key. Names sort oldest first.
    pub fn brief_logs(&self, key: &str) -> PathBuf {
        self.path("logs/briefs").join(key)
    }

    /// The folder with the screenshots of the brief with this key.
    pub fn evidence(&self, key: &str) -> PathBuf {
        self.path("evidence").join(key)
    }
}

/// Twelve hex digits that stand for `text`.
pub fn digest(text: &str) -> String {
    sha1_smol::Sha1::from(text).digest().to_string()[..12].to_owned()
}
