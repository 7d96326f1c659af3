//! New `ERROR` lines in the other roles' logs: one alert for each kind.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::Result;
use chrono::{DateTime, TimeDelta, Utc};
use relay_alerts::Level;
use relay_home::{Home, Liveness, digest};
use relay_project::Project;
use relay_protocol::one_line;
use relay_status::{Facts, all_roles};
use serde::{Deserialize, Serialize};

use crate::judge::failure;

const PREFIX: &str = "error:";
/// A kind of error that has not been seen for this long raises a new alert when it comes back.
const QUIET: TimeDelta = TimeDelta::hours(24);
/// The most bytes read from one log in one pass; the rest wait for the next.
const MAX_BYTES: u64 = 4_000_000;
/// A flood must not bury the other alerts.
const MAX_KINDS: usize = 20;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Errors {
    /// How much of each role's log has been read.
    offsets: BTreeMap<String, u64>,
    kinds: BTreeMap<String, SeenError>,
}

#[derive(Debug, Serialize, Deserialize)]
struct SeenError {
    role: String,
    message: String,
    last: DateTime<Utc>,
    /// Whether an alert has reported it.
    #[serde(rename = "told")]
    is_reported: bool,
}

/// The roles whose logs are read. The watchdog's own is left out, or an error in raising an alert
/// would raise another alert.
fn watched() -> impl Iterator<Item = &'static str> {
    all_roles().filter(|role| *role != "watchdog")
}

impl Errors {
    /// Starts at the present end of each log, so that old errors raise no alert.
    pub fn from_now(home: &Home) -> Self {
        let length = |role| fs::metadata(home.role_log(role)).map_or(0, |metadata| metadata.len());
        Self {
            offsets: watched().map(|role| (role.into(), length(role))).collect(),
            ..Self::default()
        }
    }

    /// Raises an alert for each new kind of error, and says whether there was one.
    pub fn report(&mut self, project: &Project, facts: &Facts) -> Result<bool> {
        self.read(&project.home, facts.now);
        let open = project.alerts.open();
        let mut has_raised = false;
        for (key, error) in self.kinds.iter_mut().filter(|(_, error)| !error.is_reported) {
            let role = &error.role;
            let kind = kind_of(&error.message);
            let quotes = |text: &str| kind_of(text).contains(&kind);
            // A role whose pass is failing may still raise an alert of its own for this error.
            let failing = match facts.role(role) {
                Liveness::Running(beat) | Liveness::Left(beat) if !(beat.left && beat.follow) => {
                    failure(beat)
                }
                _ => None,
            };
            error.is_reported =
                open.iter().any(|open| !open.cause.starts_with(PREFIX) && quotes(&open.text));
            if !error.is_reported && !failing.is_some_and(quotes) {
                let text =
                    format!("{role} logged an error: {}\nSee `relay logs {role}`.", error.message);
                has_raised |= project.alerts.raise(
                    &format!("{PREFIX}{key}"),
                    Level::Normal,
                    &project.redact(&text),
                )?;
                error.is_reported = true;
            }
        }
        for open in open {
            if open.cause.strip_prefix(PREFIX).is_some_and(|key| !self.kinds.contains_key(key)) {
                project.alerts.forget(&open.cause)?;
            }
        }
        Ok(has_raised)
    }

    fn read(&mut self, home: &Home, now: DateTime<Utc>) {
        self.kinds.retain(|_, error| now - error.last < QUIET);
        for role in watched() {
            let text =
                new_lines(&home.role_log(role), self.offsets.entry(role.into()).or_default())
                    .unwrap_or_default();
            for message in
                text.lines().filter_map(|line| line.split_once(' ')?.1.strip_prefix("ERROR "))
            {
                let key = digest(&kind_of(message));
                if self.kinds.len() < MAX_KINDS || self.kinds.contains_key(&key) {
                    let new = || SeenError {
                        role: role.into(),
                        message: one_line(message, 4000),
                        last: now,
                        is_reported: false,
                    };
                    self.kinds.entry(key).or_insert_with(new).last = now;
                }
            }
        }
    }
}

/// The whole lines after `offset`, which it moves. A log that has shrunk was started again.
fn new_lines(path: &Path, offset: &mut u64) -> io::Result<String> {
    let mut file = File::open(path).inspect_err(|error| {
        if error.kind() == io::ErrorKind::NotFound {
            *offset = 0;
        }
    })?;
    if file.metadata()?.len() < *offset {
        *offset = 0;
    }
    file.seek(SeekFrom::Start(*offset))?;
    let mut bytes = Vec::new();
    let full = file.take(MAX_BYTES).read_to_end(&mut bytes)? as u64 == MAX_BYTES;
    let whole = bytes.iter().rposition(|&byte| byte == b'\n').map(|end| end + 1);
    bytes.truncate(whole.unwrap_or(if full { bytes.len() } else { 0 }));
    *offset += bytes.len() as u64;
    Ok(String::from_utf8_lossy(&bytes).into())
}

/// The message without what differs between two of a kind: numbers, ids, times and temporary names.
pub(crate) fn kind_of(message: &str) -> String {
    let varies = |word: &str| {
        let id = word.len() >= 7 && word.chars().all(|c| c.is_ascii_hexdigit());
        id || word.starts_with("tmp") || word.chars().any(|c| c.is_ascii_digit())
    };
    let words = message
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty() && !varies(word));
    words.collect::<Vec<_>>().join(" ")
}
