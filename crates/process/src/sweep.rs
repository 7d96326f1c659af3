//! Finding a family of processes and ending it.

use std::collections::{HashMap, HashSet};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{self as os, Pid, Signal, WaitId, WaitIdOptions, WaitOptions};

use crate::Marker;
use crate::footprint::{Footprint, adopters};
use crate::platform::{self, Process};

/// How long to go on after SIGKILL. Only a process stuck in the kernel, or another user's, outlasts
/// it.
const KILL_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) enum SweepTarget {
    /// The processes that carry the marker, are in the process group or match a footprint, and
    /// their unmarked descendants.
    Marked { marker: Marker, group: Option<u32>, footprints: Vec<Footprint> },
    /// Everything below the calling process.
    Descendants,
}

/// Finds and ends a set of processes. It remembers those that it has seen, since an unmarked child
/// cannot be traced once its parent has died.
pub(crate) struct Sweep {
    target: SweepTarget,
    /// Process ids with start times, so that an id that is used again is not mistaken for the old
    /// process.
    seen: HashSet<(u32, u64)>,
}

impl Sweep {
    pub fn new(target: SweepTarget) -> Self {
        Self { target, seen: HashSet::new() }
    }

    /// The ids of the target's processes that are alive now.
    pub fn find_alive(&mut self) -> Vec<u32> {
        let me = std::process::id();
        let found = match &self.target {
            SweepTarget::Descendants => self.family(|process| process.parent == me, |_| true),
            SweepTarget::Marked { marker, group, footprints } => {
                (0..16).find_map(|_| self.marked(marker, *group, footprints)).unwrap_or_default()
            }
        };
        self.seen.extend(found.iter().map(|process| (process.pid, process.started)));
        found.iter().map(|process| process.pid).collect()
    }

    /// Returns `None` if all marked processes exited during the search. They may have forked first,
    /// so the search must be repeated.
    fn marked(
        &self,
        marker: &Marker,
        group: Option<u32>,
        footprints: &[Footprint],
    ) -> Option<Vec<Process>> {
        let me = std::process::id();
        let scopes: HashMap<_, _> =
            read_all_processes(|pid| Some((pid, scope_of(pid, &marker.name)?)))
                .into_iter()
                .collect();
        let marked =
            |pid: u32| pid != me && scopes.get(&pid).is_some_and(|scope| marker.covers(scope));
        let any_marked = scopes.keys().any(|&pid| marked(pid));
        let group = group
            .filter(|&group| pid(group).is_some_and(|id| os::test_kill_process_group(id).is_ok()));
        if !any_marked && group.is_none() && footprints.is_empty() && self.seen.is_empty() {
            return Some(Vec::new());
        }
        let adopters = adopters();
        let is_traced = |process: &Process| {
            footprints.iter().any(|footprint| footprint.matches_process(process, &adopters))
        };
        let found = self.family(
            |process| marked(process.pid) || Some(process.group) == group || is_traced(process),
            |child| !scopes.contains_key(&child.pid),
        );
        (!found.is_empty() || !any_marked).then_some(found)
    }

    /// The processes that `is_root` accepts or that were seen before, and those of their
    /// descendants that `belongs` accepts.
    fn family(
        &self,
        is_root: impl Fn(&Process) -> bool,
        belongs: impl Fn(&Process) -> bool,
    ) -> Vec<Process> {
        let me = std::process::id();
        let live = read_all_processes(platform::process)
            .into_iter()
            .filter(|process| !process.zombie && process.pid != me);
        let (mut found, mut others): (Vec<_>, Vec<_>) = live.partition(|process| {
            is_root(process) || self.seen.contains(&(process.pid, process.started))
        });
        let mut next = 0;
        while let Some(parent) = found.get(next).map(|process| process.pid) {
            found.extend(others.extract_if(.., |child| child.parent == parent && belongs(child)));
            next += 1;
        }
        found
    }

    /// Signals until none is left, and returns how many were signalled.
    pub fn end(&mut self, grace: Duration) -> usize {
        let start = Instant::now();
        let mut signalled = HashSet::new();
        loop {
            let alive = self.find_alive();
            let waited = start.elapsed();
            if alive.is_empty() {
                if let SweepTarget::Marked { footprints, .. } = &self.target {
                    footprints.iter().for_each(Footprint::remove);
                }
                return signalled.len();
            }
            for pid in alive {
                if signalled.insert(pid) {
                    terminate(pid);
                }
                if waited >= grace {
                    kill(pid);
                }
            }
            if waited > grace.saturating_add(KILL_TIMEOUT) {
                return signalled.len();
            }
            sleep((waited / 4).clamp(Duration::from_millis(2), Duration::from_millis(40)));
        }
    }
}

/// Calls `read` for every process. The list is read again until it shows no new process, since a
/// daemon may fork and exit in between.
fn read_all_processes<T>(read: impl Fn(u32) -> Option<T>) -> Vec<T> {
    let mut visited = HashSet::new();
    let mut found = Vec::new();
    for _ in 0..16 {
        let fresh: Vec<u32> =
            platform::pids().into_iter().filter(|&pid| visited.insert(pid)).collect();
        if fresh.is_empty() {
            break;
        }
        found.extend(fresh.into_iter().filter_map(&read));
    }
    found
}

fn scope_of(pid: u32, name: &str) -> Option<String> {
    let environment = platform::environment(pid)?;
    let mut entries = environment.split(|&byte| byte == 0);
    let value =
        entries.find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="))?;
    Some(String::from_utf8_lossy(value).into_owned())
}

/// Refuses 0, 1 and what would turn negative: `kill` reads those as whole groups, or as everyone.
fn pid(id: u32) -> Option<Pid> {
    Pid::from_raw(i32::try_from(id).ok().filter(|&id| id > 1)?)
}

fn send(id: u32, signal: Signal) {
    if let Some(pid) = pid(id) {
        // The process may have ended already. Callers look again at what is still alive.
        let _ = os::kill_process(pid, signal);
    }
}

pub(crate) fn signal_group(group: u32, signal: Signal) {
    if let Some(group) = pid(group) {
        // The group may have ended already. Callers look again at what is still alive.
        let _ = os::kill_process_group(group, signal);
    }
}

/// Sends SIGTERM, and wakes the process in case it is stopped. One that is already gone is no
/// error.
pub fn terminate(pid: u32) {
    send(pid, Signal::TERM);
    send(pid, Signal::CONT);
}

/// Whether the process exists and has not ended.
pub fn is_alive(pid: u32) -> bool {
    platform::process(pid).is_some_and(|process| !process.zombie)
}

/// Sends SIGTERM to the process group that `leader` started.
pub fn terminate_group(leader: u32) {
    signal_group(leader, Signal::TERM);
}

/// Sends SIGKILL. A process that is already gone is no error.
pub fn kill(pid: u32) {
    send(pid, Signal::KILL);
}

/// On Linux, makes the caller the parent of every orphan below it, so that [`end_descendants`]
/// finds even one that cleared its environment and left its session. macOS has no such thing.
pub fn adopt_orphans() {
    platform::become_subreaper();
}

/// Ends every process below the caller, whichever thread started it, and returns how many there
/// were.
pub fn end_descendants(grace: Duration) -> usize {
    let only_look = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    if matches!(os::waitid(WaitId::All, only_look), Err(Errno::CHILD)) {
        return 0;
    }
    let ended = Sweep::new(SweepTarget::Descendants).end(grace);
    let me = std::process::id();
    for orphan in read_all_processes(platform::process)
        .iter()
        .filter(|process| process.zombie && process.parent == me)
    {
        if let Some(pid) = pid(orphan.pid) {
            // This fails only if the process has been collected already.
            let _ = os::waitpid(Some(pid), WaitOptions::NOHANG);
        }
    }
    ended
}
