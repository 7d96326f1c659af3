//! The part of a failed job's log that says why.

use anyhow::Result;

use crate::{Check, Forge};

const LINES: usize = 60;
const LINE_LENGTH: usize = 300;

impl Forge {
    /// The end of the log of a check of `commit`. `None` if the forge keeps none, or no longer has
    /// it.
    pub fn log_excerpt(&self, commit: &str, check: &Check) -> Result<Option<String>> {
        let Some(job) = self.backend().job_of(self, commit, check)? else { return Ok(None) };
        let answer =
            self.api()?.read(&self.url(&["actions", "jobs", &job.to_string(), "logs"], &[]))?;
        Ok(answer.ok().then(|| excerpt(&answer.text)))
    }
}

/// The lines up to the last error that the runner marked; what follows that is cleaning up.
fn excerpt(log: &str) -> String {
    let mut lines: Vec<&str> = log.lines().collect();
    if let Some(last_error) = lines.iter().rposition(|line| line.contains("##[error]")) {
        lines.truncate(last_error + 1);
    }
    let plain = |line: &&str| -> String {
        let stamped = line
            .split_once(' ')
            .filter(|(stamp, _)| stamp.len() >= 20 && stamp.contains('T') && stamp.ends_with('Z'));
        relay_process::plain_text(stamped.map_or(line, |(_, rest)| rest))
            .chars()
            .take(LINE_LENGTH)
            .collect()
    };
    lines[lines.len().saturating_sub(LINES)..].iter().map(plain).collect::<Vec<_>>().join("\n")
}
