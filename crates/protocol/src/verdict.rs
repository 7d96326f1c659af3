//! The three verdicts of the slot. A value that is not plainly one of them is no verdict.

use std::fmt;

use crate::label::{DASHES, after_separator, first_word, unwrapped};
use crate::status::write_with_reason;
use crate::text::is_hex_id;

/// Whether the build passed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verification {
    Pending,
    Pass,
    Fail(String),
}

/// What the reviewer decided.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Review {
    Pass,
    Fail(String),
    Hold(String),
}

/// What a review's FAIL asks of watch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailKind {
    /// The change is wrong, and an attempt is spent.
    Change,
    /// No attempt could fix the cause, so the brief is blocked.
    Outside,
    /// The branch only needs the target merged into it.
    Behind,
}

impl FailKind {
    /// Reads the marker at the start of a FAIL's text.
    pub fn of(text: &str) -> Self {
        if text.starts_with(Review::OUTSIDE) {
            Self::Outside
        } else if text.starts_with(Review::BEHIND) {
            Self::Behind
        } else {
            Self::Change
        }
    }
}

/// What became of a merge in production.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Canary {
    Healthy,
    /// Holds the full id of the commit that reverts the merge.
    Reverted(String),
    Unknown(String),
    Skipped(String),
}

impl Verification {
    pub(crate) fn read(value: &str) -> Option<Self> {
        let (word, rest) = chosen(value)?;
        match word.as_str() {
            "PENDING" => Some(Self::Pending),
            "PASS" | "PASSED" => is_plain_remark(rest).then_some(Self::Pass),
            "FAIL" | "FAILED" | "FAILS" | "FAILURE" | "FAILING" => {
                Some(Self::Fail(after_separator(rest).into()))
            }
            _ => None,
        }
    }
}

impl Review {
    /// How a FAIL begins that no attempt could fix. Its brief is blocked.
    pub const OUTSIDE: &str = "outside the code: ";
    /// How a FAIL begins that only needs the target merged into the branch. No agent runs, and no
    /// attempt is spent.
    pub const BEHIND: &str = "behind the target: ";

    pub(crate) fn read(value: &str) -> Option<Self> {
        let (word, rest) = chosen(value)?;
        match word.as_str() {
            "PASS" | "PASSED" => is_plain_remark(rest).then_some(Self::Pass),
            "FAIL" | "FAILED" => Some(Self::Fail(after_separator(rest).into())),
            "HOLD" => Some(Self::Hold(after_separator(rest).into())),
            _ => None,
        }
    }
}

impl Canary {
    pub(crate) fn read(value: &str) -> Option<Self> {
        let (word, rest) = chosen(value)?;
        let reason = after_separator(rest);
        match word.as_str() {
            "HEALTHY" => is_plain_remark(rest).then_some(Self::Healthy),
            "REVERTED" => {
                let commit = unwrapped(reason.split_whitespace().next()?);
                is_hex_id(commit).then(|| Self::Reverted(commit.into()))
            }
            "UNKNOWN" => Some(Self::Unknown(reason.into())),
            "SKIPPED" => Some(Self::Skipped(reason.into())),
            _ => None,
        }
    }
}

/// The first word and the rest, unless the value is still a template's list of choices.
fn chosen(value: &str) -> Option<(String, &str)> {
    // A cross mark is accepted before FAIL. Before any other word it is a contradiction.
    let uncrossed = value.trim_start_matches(['❌', '✗', '✘']);
    let (word, rest) = first_word(uncrossed);
    if uncrossed != value && !word.starts_with("FAIL") {
        return None;
    }
    (!rest.starts_with(['|', '/']) && !rest.to_lowercase().starts_with("or "))
        .then_some((word, rest))
}

/// Whether the text after a good verdict is harmless: nothing, a tick, or a remark with no
/// reservation.
fn is_plain_remark(rest: &str) -> bool {
    let rest = rest.trim_start_matches(|c: char| c.is_whitespace() || ".!✅✓✔\u{fe0f}".contains(c));
    let set_off = rest.starts_with(DASHES) || rest.starts_with(['(', ':']);
    rest.is_empty() || set_off && !has_reservation(rest)
}

/// Whether the text after a good verdict weakens it, as "except" does.
pub(crate) fn has_reservation(text: &str) -> bool {
    const WORDS: [&str; 9] = [
        "except",
        "but",
        "however",
        "unless",
        "although",
        "apart",
        "mostly",
        "partial",
        "partially",
    ];
    text.split(|c: char| !c.is_alphanumeric())
        .any(|word| word == "FAIL" || WORDS.contains(&word.to_lowercase().as_str()))
}

impl fmt::Display for Verification {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pending => f.pad("PENDING"),
            Self::Pass => f.pad("PASS"),
            Self::Fail(reason) => write_with_reason(f, "FAIL", reason),
        }
    }
}

impl fmt::Display for Review {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pass => f.pad("PASS"),
            Self::Fail(reason) => write_with_reason(f, "FAIL", reason),
            Self::Hold(reason) => write_with_reason(f, "HOLD", reason),
        }
    }
}

impl fmt::Display for Canary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Healthy => f.pad("HEALTHY"),
            Self::Reverted(commit) => f.pad(&format!("REVERTED {}", crate::one_line(commit, 64))),
            Self::Unknown(reason) => write_with_reason(f, "UNKNOWN", reason),
            Self::Skipped(reason) => write_with_reason(f, "SKIPPED", reason),
        }
    }
}
