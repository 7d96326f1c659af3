//! What Relay keeps on the machine for one checkout: builds under way, heartbeats, logs and
//! spending.
//!
//! It never holds a brief's state, which is in the paperwork. Start reading at [`Home`].

mod builds;
mod compat;
mod events;
mod heartbeat;
mod machine;
mod pictures;
mod spending;
mod store;

use std::env;
use std::path::{self, Path, PathBuf};

pub use builds::{BuildDir, Progress};
pub use events::Event;
pub use heartbeat::{Heartbeat, Liveness, Pulse, RunMode};
pub use machine::Machine;
pub use pictures::Pictures;
pub use store::{read_json, remove_file, write_file, write_json};

const PAGE_ADDRESS: &str = "web/address.json";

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
        let name: String =
            name.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').take(40).collect();
        let key = digest(&format!("{}\n{}", checkout.display(), paperwork.unwrap_or_default()));
        let folder = format!("{name}-{key}");
        let folder = folder.trim_start_matches('-');
        let usual = || {
            default_root(
                folder,
                &relay_process::state_dir(),
                relay_process::former_state_dir(),
                Path::exists,
            )
        };
        Self::at(chosen.map_or_else(usual, |homes| homes.join(folder)))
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

    /// The folder with a log for each build and review of the brief with this key. Names sort
    /// oldest first.
    pub fn brief_logs(&self, key: &str) -> PathBuf {
        self.path("logs/briefs").join(key)
    }

    /// The folder with the screenshots of the brief with this key.
    pub fn evidence(&self, key: &str) -> PathBuf {
        self.path("evidence").join(key)
    }

    /// Where `relay web` last served its page, without the secret.
    pub fn page_address(&self) -> Option<String> {
        read_json(&self.path(PAGE_ADDRESS))
    }

    pub fn set_page_address(&self, address: &str) -> anyhow::Result<()> {
        write_json(&self.path(PAGE_ADDRESS), &address)
    }
}

/// The path of the home named `folder` when `$RELAY_HOME` is unset. The `former` location stays in
/// use if the home or its backups are there.
fn default_root(
    folder: &str,
    homes: &Path,
    former: Option<PathBuf>,
    exists: impl Fn(&Path) -> bool,
) -> PathBuf {
    let is_in_use = |homes: &Path| {
        let mut backups = homes.as_os_str().to_owned();
        backups.push("-backups");
        exists(&homes.join(folder)) || exists(&Path::new(&backups).join(folder))
    };
    match former {
        Some(former) if is_in_use(&former) && !exists(&homes.join(folder)) => former.join(folder),
        _ => homes.join(folder),
    }
}

/// A hash of `text`, as twelve hex digits.
pub fn digest(text: &str) -> String {
    sha1_smol::Sha1::from(text).digest().to_string()[..12].to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_home_has_no_space_and_an_old_one_is_still_found() {
        const NEW: &str = "/Users/a/.local/state/relay/site";
        const OLD: &str = "/Users/a/Library/Application Support/relay/site";
        let root = |existing: &[&str]| {
            let former = Path::new(OLD).parent().map(Path::to_owned);
            let exists =
                |path: &Path| existing.iter().any(|file| Path::new(file).starts_with(path));
            default_root("site", Path::new(NEW).parent().unwrap(), former, exists)
        };
        assert_eq!(root(&[]), Path::new(NEW));
        assert_eq!(root(&["/Users/a/Library/Application Support/relay/env"]), Path::new(NEW));
        assert_eq!(root(&[OLD]), Path::new(OLD));
        assert_eq!(
            root(&["/Users/a/Library/Application Support/relay-backups/site"]),
            Path::new(OLD)
        );
        assert_eq!(root(&[OLD, NEW]), Path::new(NEW));
    }
}
