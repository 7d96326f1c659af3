//! Which commit production runs.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use relay_config::{Probe, Revision, UrlProbe};
use relay_host::Host;
use relay_process::Stream;

use crate::ask::{Pending, Place, display_url, last_line};

/// A host's CLI takes longer to answer than a page does.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(30);
/// The most ids that are returned, since the caller asks git about each one.
const MAX_IDS: usize = 20;

/// An id that stands alone, or follows the `-g` of `git describe`.
static ID: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)(?:\b|-g)([0-9a-fA-F]{7,64})\b").expect("the pattern is valid")
});

/// The commit ids that the source shows, likeliest first. Finding none is an error.
pub fn revision(
    source: &Revision,
    host: Option<&dyn Host>,
    place: &Place,
    cancel: &dyn Fn() -> bool,
) -> Result<Vec<String>> {
    let (name, body) = match source {
        Revision::Url { url, headers } => (display_url(url), fetch(url, headers, cancel)),
        Revision::Command(command) => (format!("`{command}`"), output(command, place, cancel)),
        Revision::Host => {
            ("the host".into(), host.context("`host` is not set").and_then(Host::live))
        }
    };
    let ids =
        commit_ids(&body.with_context(|| format!("cannot read the live revision from {name}"))?);
    ensure!(
        !ids.is_empty(),
        "{name} shows no commit id; have each deploy put its commit's id there"
    );
    Ok(ids)
}

/// The runs of 7 to 64 hex digits in text, JSON or HTML, in lower case.
///
/// Those labelled as a commit come first, then full-length ones, then those that are not plain
/// numbers.
pub fn commit_ids(body: &str) -> Vec<String> {
    let mut ranked = Vec::new();
    let mut previous_end = 0;
    for id in ID.captures_iter(body).filter_map(|found| found.get(1)) {
        let before = &body.as_bytes()[id.start().saturating_sub(40).max(previous_end)..id.start()];
        let before = String::from_utf8_lossy(before).to_lowercase();
        let label = before.rsplit([',', '<']).next().unwrap_or_default();
        let has = |words: &[&str]| words.iter().any(|word| label.contains(word));
        let stale = has(&["prev", "parent"]);
        let labelled = has(&["commit", "sha", "revision", "git"]);
        let full = matches!(id.len(), 40 | 64);
        let number = id.as_str().bytes().all(|byte| byte.is_ascii_digit());
        ranked.push(((stale, !labelled, !full, number), id.as_str()));
        previous_end = id.end();
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    let mut seen = HashSet::new();
    ranked
        .into_iter()
        .map(|(_, id)| id.to_lowercase())
        .filter(|id| seen.insert(id.clone()))
        .take(MAX_IDS)
        .collect()
}

fn fetch(url: &str, headers: &[(String, String)], cancel: &dyn Fn() -> bool) -> Result<String> {
    let answer = Pending::start(UrlProbe { headers: headers.to_vec(), ..UrlProbe::new(url) })
        .wait(cancel)?;
    // Error pages are full of request ids that look like commits.
    ensure!((200..300).contains(&answer.status), "status {}", answer.status);
    Ok(answer.body)
}

fn output(command: &str, place: &Place, cancel: &dyn Fn() -> bool) -> Result<String> {
    let mut output = String::new();
    let finished = relay_process::run_lines(
        &place.spec(command, COMMAND_TIMEOUT),
        cancel,
        &mut |stream, line| {
            if stream == Stream::Stdout && (output.len() as u64) < Probe::MAX_BODY {
                output.extend([&relay_process::plain_text(line), "\n"]);
            }
            ControlFlow::Continue(())
        },
    )?;
    ensure!(finished.ok(), "it {}{}", finished.end, last_line(&finished.tail));
    Ok(output)
}
