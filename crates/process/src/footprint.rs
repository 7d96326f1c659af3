//! The second way to find what a command left running, for processes in which no marker can be
//! read.
//!
//! macOS hides the environment of its own programs, such as `/bin/sh`, and any program can clear
//! its own. So a command that runs in one of Relay's own folders leaves a file that says which
//! process it is and where it works.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::Marker;
use crate::platform::{self, Process};

/// The folder of those files, in the folder that the marker owns.
const FOLDER: &str = "running";

/// Where and when one command began.
#[derive(Clone, Debug)]
pub(crate) struct Footprint {
    file: PathBuf,
    scope: String,
    pid: u32,
    started: u64,
    dir: PathBuf,
}

/// What is known of a process that a command may have left running.
struct Candidate {
    started: u64,
    is_orphan: bool,
    has_terminal: bool,
    /// Whether it shows a marker or an ordinary environment. If so, the marker alone decides.
    shows_environment: bool,
    dir: PathBuf,
}

impl Footprint {
    /// Records a command that has just started in `dir`, if that is in the folder that the marker
    /// owns.
    pub fn record(marker: &Marker, pid: u32, dir: &Path) -> Option<Self> {
        let owned = marker.owned.as_ref()?.canonicalize().ok()?;
        let dir = dir.canonicalize().ok().filter(|dir| dir.starts_with(&owned))?;
        let started = platform::process(pid)?.started;
        let file = owned.join(FOLDER).join(format!("{pid}-{started}"));
        let text = format!("{pid}\n{started}\n{}\n{}", marker.scope, dir.display());
        // On a full disk, the process that runs the command still has the value that is returned.
        let _ = fs::create_dir_all(owned.join(FOLDER)).and_then(|()| fs::write(&file, text));
        Some(Self { file, scope: marker.scope.clone(), pid, started, dir })
    }

    /// The footprints in the marker's scope whose processes have not been cleaned up yet.
    pub fn all(marker: &Marker) -> Vec<Self> {
        let Some(entries) =
            marker.owned.as_ref().and_then(|owned| fs::read_dir(owned.join(FOLDER)).ok())
        else {
            return Vec::new();
        };
        let footprints = entries.flatten().filter_map(|entry| Self::read(entry.path()));
        footprints.filter(|footprint| marker.covers(&footprint.scope)).collect()
    }

    fn read(file: PathBuf) -> Option<Self> {
        let text = fs::read_to_string(&file).ok()?;
        let mut lines = text.splitn(4, '\n');
        let pid = lines.next()?.parse().ok()?;
        let started = lines.next()?.parse().ok()?;
        let scope = lines.next()?.to_owned();
        // A file that was cut short must not name a wider folder than Relay's own.
        let owned = file.parent()?.parent()?.canonicalize().ok()?;
        let dir = Some(PathBuf::from(lines.next()?)).filter(|dir| dir.starts_with(owned))?;
        Some(Self { file, scope, pid, started, dir })
    }

    pub fn remove(&self) {
        // The next sweep of its scope removes one that stays.
        let _ = fs::remove_file(&self.file);
    }

    /// Whether the process is the command itself, or an orphan that it left. `adopters` are the
    /// parents of orphans.
    pub fn matches_process(&self, process: &Process, adopters: &HashSet<u32>) -> bool {
        if process.pid == self.pid && process.started == self.started {
            return true;
        }
        // The start time is checked first, since it is cheap and rules out most processes.
        process.started >= self.started
            && Candidate::of(process, adopters).is_some_and(|candidate| self.is_stray(&candidate))
    }

    /// Whether the command left this process running. The owner's shell or editor in the same
    /// folder does not match, since it has a terminal, a parent or an environment.
    fn is_stray(&self, candidate: &Candidate) -> bool {
        candidate.started >= self.started
            && candidate.dir.starts_with(&self.dir)
            && candidate.is_orphan
            && !candidate.has_terminal
            && !candidate.shows_environment
    }
}

impl Candidate {
    fn of(process: &Process, adopters: &HashSet<u32>) -> Option<Self> {
        let dir = platform::working_dir(process.pid)?;
        let environment = platform::environment(process.pid).unwrap_or_default();
        let shows_environment =
            |entry: &[u8]| entry.starts_with(b"HOME=") || entry.starts_with(b"RELAY_MARK_");
        Some(Self {
            started: process.started,
            is_orphan: adopters.contains(&process.parent),
            has_terminal: process.has_terminal,
            shows_environment: environment.split(|&byte| byte == 0).any(shows_environment),
            dir,
        })
    }
}

/// The processes that can have adopted an orphan. That is process 1 and, on systems with
/// subreapers, any ancestor of this process.
pub(crate) fn adopters() -> HashSet<u32> {
    let mut adopters = HashSet::from([1]);
    let mut pid = std::process::id();
    while platform::HAS_SUBREAPERS
        && let Some(process) = platform::process(pid)
        && adopters.insert(process.parent)
    {
        pid = process.parent;
    }
    adopters
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_later_orphan_in_the_folder_with_no_terminal_or_environment_is_a_stray() {
        let dir = PathBuf::from("/home/worktrees/1");
        let footprint = Footprint {
            file: PathBuf::new(),
            scope: "build/1".into(),
            pid: 7,
            started: 100,
            dir: dir.clone(),
        };
        let stray = || Candidate {
            started: 101,
            is_orphan: true,
            has_terminal: false,
            shows_environment: false,
            dir: dir.join("src"),
        };
        assert!(footprint.is_stray(&stray()));
        assert!(!footprint.is_stray(&Candidate { started: 99, ..stray() }));
        assert!(!footprint.is_stray(&Candidate { is_orphan: false, ..stray() }));
        assert!(!footprint.is_stray(&Candidate { has_terminal: true, ..stray() }));
        assert!(!footprint.is_stray(&Candidate { shows_environment: true, ..stray() }));
        assert!(!footprint.is_stray(&Candidate { dir: "/home/worktrees/12".into(), ..stray() }));
    }
}
