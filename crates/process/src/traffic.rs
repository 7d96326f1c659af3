//! Tells a transfer that is slow from one that hangs, by whether its processes still read and
//! write.

use std::collections::HashMap;
use std::path::Path;

use crate::platform;

/// More than the keep-alive packets of a connection add up to in a minute.
const NOISE: u64 = 256;

/// Follows the reading and writing of some processes from one look to the next.
#[derive(Debug, Default)]
pub struct Traffic {
    /// Each process's counter when it was first seen or last moved, by its id and start time.
    counters: HashMap<(u32, u64), u64>,
}

impl Traffic {
    /// Whether a process that works in `folder` has transferred data since an earlier call. Only
    /// programs whose name `counts` accepts are considered.
    pub fn has_moved(&mut self, folder: &Path, counts: impl Fn(&str) -> bool) -> bool {
        let Ok(folder) = folder.canonicalize() else { return false };
        let mut has_moved = false;
        for process in platform::pids().into_iter().filter_map(platform::process) {
            if !counts(&process.name)
                || !platform::working_dir(process.pid).is_some_and(|dir| dir.starts_with(&folder))
            {
                continue;
            }
            let Some(now) = platform::traffic(process.pid) else { continue };
            let before = self.counters.entry((process.pid, process.started)).or_insert(now);
            if now > *before + NOISE {
                *before = now;
                has_moved = true;
            }
        }
        has_moved
    }
}
