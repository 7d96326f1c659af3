//! The part of a failed job's log that says why.

use anyhow::Result;
use serde_json::Value;

use crate::{Check, Forge, Kind, text};

const LINES: usize = 60;
const LINE_LENGTH: usize = 300;

impl Forge {
    /// The end of the log of a check of `commit`. `None` if the forge keeps none, or no longer has
    /// it.
    pub fn log_excerpt(&self, commit: &str, check: &Check) -> Result<Option<String>> {
        let job =
            if self.kind() == Kind::Gitea { self.gitea_job(commit, check)? } else { check.job };
        let Some(job) = job else { return Ok(None) };
        let answer =
            self.api()?.read(&self.url(&["actions", "jobs", &job.to_string(), "logs"], &[]))?;
        Ok(answer.ok().then(|| excerpt(&answer.text)))
    }

    /// Gitea Actions names a status `workflow / job (event)`.
    fn gitea_job(&self, commit: &str, check: &Check) -> Result<Option<u64>> {
        if !check.url.contains("/actions/runs/") {
            return Ok(None);
        }
        let jobs = self
            .api()?
            .find(&self.list_url(&["actions", "jobs"], &[("status", "failure")]))?
            .unwrap_or_default();
        let named = |job: &&Value| {
            job["head_sha"] == commit
                && check.name.contains(&format!(" / {} (", text(&job["name"])))
        };
        Ok(jobs["jobs"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(named)
            .filter_map(|job| job["id"].as_u64())
            .max())
    }
}

/// The lines up to the last error that the runner marked; what follows that is cleaning up.
fn excerpt(log: &str) -> String {
    let mut lines: Vec<&str> = log.lines().collect();
    lines.truncate(
        lines
            .iter()
            .rposition(|line| line.contains("##[error]"))
            .map_or(lines.len(), |last| last + 1),
    );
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
