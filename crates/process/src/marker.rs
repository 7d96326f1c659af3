//! The mark that every descendant of a command carries in its environment.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use crate::footprint::Footprint;
use crate::platform;
use crate::sweep::{Sweep, SweepTarget};

/// Names a family of processes: one Relay home, and a scope in it such as `build/62`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Marker {
    pub(crate) name: String,
    pub(crate) scope: String,
    /// A folder in which only Relay starts programs.
    pub(crate) owned: Option<PathBuf>,
}

impl Marker {
    /// The empty scope covers every other scope of that home.
    pub fn new(home_key: &str, scope: &str) -> Self {
        // The key is in the name so that a Relay inside a Relay adds a variable instead of
        // replacing one. Shells drop variables whose names are not identifiers, hence the escaping.
        let escape = |byte: u8| match byte.is_ascii_alphanumeric() {
            true => char::from(byte).to_string(),
            false => format!("_{byte:02x}"),
        };
        let key: String = home_key.bytes().map(escape).collect();
        Self {
            name: format!("RELAY_MARK_{key}"),
            scope: scope.trim_matches('/').to_owned(),
            owned: None,
        }
    }

    /// Sets a folder that only Relay uses. A process that a command leaves running there is found
    /// even if it has no marker.
    #[must_use]
    pub fn owning(self, folder: &Path) -> Self {
        Self { owned: Some(folder.to_owned()), ..self }
    }

    /// A scope below this one: `review` and `serve` make `review/serve`.
    #[must_use]
    pub fn child(&self, name: &str) -> Self {
        let scope = format!("{}/{name}", self.scope).trim_matches('/').to_owned();
        Self { scope, ..self.clone() }
    }

    /// The name and value to put into a process's environment.
    pub fn variable(&self) -> (String, String) {
        (self.name.clone(), self.scope.clone())
    }

    /// The live processes in this scope or below it, with any of their children that dropped the
    /// mark. Never the caller.
    pub fn alive(&self) -> Vec<u32> {
        self.new_sweep().find_alive()
    }

    /// Ends all that are [`alive`](Self::alive): SIGTERM, then SIGKILL after `grace`. Returns how
    /// many there were.
    pub fn sweep(&self, grace: Duration) -> usize {
        self.new_sweep().end(grace)
    }

    fn new_sweep(&self) -> Sweep {
        Sweep::new(SweepTarget::Marked {
            marker: self.clone(),
            group: None,
            footprints: Footprint::all(self),
        })
    }

    /// A scope below this one that no other run has.
    pub(crate) fn unique_child(&self) -> Self {
        static RUNS: AtomicU64 = AtomicU64::new(0);
        let serial = RUNS.fetch_add(1, Ordering::Relaxed);
        self.child(&format!(
            "run-{}-{}-{serial}",
            std::process::id(),
            platform::awake_clock().as_millis()
        ))
    }

    pub(crate) fn covers(&self, scope: &str) -> bool {
        self.scope.is_empty()
            || scope
                .strip_prefix(&self.scope)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}
