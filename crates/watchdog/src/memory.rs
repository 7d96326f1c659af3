//! What one pass leaves for the next, which a timer starts as a new process.

use std::time::Duration;

use anyhow::Result;
use relay_home::{Home, read_json, write_json};
use relay_process::boot_id;
use serde::{Deserialize, Serialize};

use crate::errors::Errors;
use crate::judge::History;

const FILE: &str = "watchdog.json";

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Memory {
    /// The awake clock starts again with each boot.
    boot: String,
    pub history: History,
    pub errors: Errors,
    /// Since when pings have failed, on the awake clock.
    pub ping_failing: Option<Duration>,
    /// Since when a transfer has made no progress, on the awake clock.
    #[serde(default)]
    pub remote_silent_since: Option<Duration>,
}

impl Memory {
    pub fn load(home: &Home) -> Self {
        let boot = boot_id();
        let Some(mut memory) = read_json::<Self>(&home.path(FILE)) else {
            return Self {
                boot,
                history: History::default(),
                errors: Errors::from_now(home),
                ping_failing: None,
                remote_silent_since: None,
            };
        };
        // With `--follow`, the watchdog starts together with the other roles, which must not be
        // blamed for the hours before.
        let stays = home.liveness("watchdog").heartbeat().is_some_and(|beat| beat.follow);
        if stays || memory.boot != boot {
            memory.history.since.clear();
            memory.history.disk_low_at = None;
            memory.boot = boot;
            memory.ping_failing = None;
            memory.remote_silent_since = None;
        }
        memory
    }

    pub fn save(&self, home: &Home) -> Result<()> {
        write_json(&home.path(FILE), self)
    }
}
