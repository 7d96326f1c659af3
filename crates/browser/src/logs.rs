//! Reads Chromium's two logs: the console for faults, and the network events for requests that are
//! still open.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use crate::findings::Fault;
use crate::one_line;

/// One entry of either log, as ChromeDriver gives it.
#[derive(Deserialize)]
pub struct Entry {
    #[serde(default)]
    pub source: String,
    pub message: String,
}

/// Where a script error happened. A change moves lines and renames bundles without making an old
/// error new.
static ERROR_LOCATION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\S+ (\d+(:\d+)?|-) ").expect("a valid pattern"));
/// A stack, from its first frame on. A change renames its minified functions too, and a long one
/// is cut in the middle of a bundle's name.
static STACK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r" at (?:(?:async |new )?\S+ \()?\S+:\d+:\d+.*").expect("a valid pattern")
});
/// What differs between two runs of one fault: queries, positions in a stack, ports, times and
/// hashes.
static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\?[^\s'\x22]+|\S*:\d+:\d+|(%3A|:)\d+|\d{4,}").expect("a valid pattern")
});

/// The fault in a console entry of level SEVERE from the site at `origin`.
pub fn fault(entry: &Entry, origin: &str) -> Option<Fault> {
    let message =
        one_line(&entry.message.replace(&format!("{origin}/"), "/").replace(origin, ""), 300);
    let (identity, text) = match message.split_once(" - Failed to load resource: ") {
        // The browser asks for this by itself, whether or not the site has one.
        Some(("/favicon.ico", _)) => return None,
        Some((address, why)) => {
            let why = why.trim_start_matches("the server responded with a ");
            let path = address.split('?').next().unwrap_or_default();
            (format!("{path} {why}"), format!("failed to load {address}: {why}"))
        }
        None => {
            let kind = if entry.source == "network" { "failed to load" } else { "script error:" };
            let error = ERROR_LOCATION.replace(&message, "");
            (
                NOISE.replace_all(&STACK.replace(&error, ""), "").into_owned(),
                format!("{kind} {message}"),
            )
        }
    };
    Some(Fault { identity, width: None, text, is_uncaught: entry.source == "javascript" })
}

/// Whether an entry of `allow` names this complaint: each of its words is in it, in any case.
pub fn is_allowed(complaint: &str, allow: &[String]) -> bool {
    let complaint = complaint.to_lowercase();
    let names = |entry: &String| {
        entry.to_lowercase().split_whitespace().all(|word| complaint.contains(word))
    };
    allow.iter().any(names)
}

/// The requests that have begun and not ended.
#[derive(Default)]
pub struct Requests(HashSet<String>);

impl Requests {
    /// Takes in one entry of the performance log.
    pub fn note(&mut self, entry: &Entry) {
        let Ok(event) = serde_json::from_str::<Value>(&entry.message) else { return };
        let method = &event["message"]["method"];
        let params = &event["message"]["params"];
        let Some(id) = params["requestId"].as_str() else { return };
        // Streams never end, and a document's or a worker's request may end in another target's
        // log.
        let awaited =
            !matches!(params["type"].as_str(), Some("EventSource" | "Media" | "Document" | "Ping"))
                && params["loaderId"] != "";
        match method.as_str() {
            Some("Network.requestWillBeSent") if awaited => self.0.insert(id.to_owned()),
            Some("Network.loadingFinished" | "Network.loadingFailed") => self.0.remove(id),
            // The body of an error is often left unread, and then never finishes.
            Some("Network.responseReceived")
                if params["response"]["status"].as_u64() >= Some(400) =>
            {
                self.0.remove(id)
            }
            _ => false,
        };
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_error_with_a_long_stack_is_the_same_in_a_renamed_bundle() {
        let error = |what: &str, bundle: &str, function: &str| {
            let frame = format!("\n    at {function}.fetch (/assets/index-{bundle}.js:22:4756)");
            identity(&format!("/assets/index-{bundle}.js 13:602 {what}{}", frame.repeat(9)), 1)
        };
        let old = error("TypeError: Failed to fetch", "BjPedmb7", "Ia");
        assert_eq!(old, error("TypeError: Failed to fetch", "DZyaffIx", "Ka"));
        assert_ne!(old, error("TypeError: x is undefined", "BjPedmb7", "Ia"));
    }

    fn identity(message: &str, port: u16) -> String {
        let origin = format!("http://127.0.0.1:{port}");
        fault(
            &Entry { source: "javascript".into(), message: format!("{origin}{message}") },
            &origin,
        )
        .unwrap()
        .identity
    }

    #[test]
    fn an_error_is_the_same_after_its_script_moved() {
        let old = identity("/app-1f3a.js 3:8 Uncaught TypeError: a is null", 4000);
        assert_eq!(old, identity("/app-9c2e.js 41:2 Uncaught TypeError: a is null", 5000));
        assert_ne!(old, identity("/app-1f3a.js 3:8 Uncaught TypeError: b is null", 4000));
    }

    #[test]
    fn a_failed_load_is_known_by_its_path() {
        let missing =
            |path| identity(&format!("{path} - Failed to load resource: net::ERR_FAILED"), 4000);
        assert_eq!(missing("/2024.png?v=1"), missing("/2024.png?v=2"));
        assert_ne!(missing("/2024.png"), missing("/2025.png"));
    }
}
