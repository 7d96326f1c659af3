//! How a refused host is written into a command's output, and read from there again.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use relay_config::HostRule;

/// The most hosts that are read from one text.
const MOST: usize = 10;

/// The line that the proxy prints.
pub(crate) fn line(host: &HostRule) -> String {
    format!(
        "relay: the sandbox refused {host}; to allow it, add `sandbox: {{allow: [\"{host}\"]}}` to \
         relay.yaml"
    )
}

/// The hosts that a log or a note says were refused, each once.
pub fn refused_hosts(text: &str) -> Vec<HostRule> {
    static REFUSED: LazyLock<Regex> = LazyLock::new(|| {
        crate::pattern(r"relay: the sandbox refused ([-a-z0-9_.:\[\]]{1,260}); to allow")
    });
    let mut hosts = Vec::new();
    for host in REFUSED.captures_iter(text).filter_map(|found| found[1].parse().ok()) {
        if !hosts.contains(&host) && hosts.len() < MOST {
            hosts.push(host);
        }
    }
    hosts
}

/// A paragraph for a report, if the log is there and names any refused host.
pub fn refusals_note(log: &Path) -> Option<String> {
    let log = std::fs::read(log).ok()?;
    let lines: Vec<String> =
        refused_hosts(&String::from_utf8_lossy(&log)).iter().map(line).collect();
    (!lines.is_empty()).then(|| {
        let lines = lines.join("\n");
        format!("These hosts cannot be reached until the owner allows them:\n\n```\n{lines}\n```")
    })
}
