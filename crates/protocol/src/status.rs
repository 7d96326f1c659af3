use std::fmt;

use crate::label::{after_separator, first_word};
use crate::problem::{Problem, quoted};
use crate::text::{MAX_VALUE, one_line};

pub(crate) const REJECTED: &str = "REJECTED";
const WORDS: [&str; 6] = ["DRAFT", "OPEN", "WAITING", "BLOCKED", "DONE", REJECTED];

/// A brief's `Status` line: a word, and a sentence that may be empty.
///
/// REJECTED reads as `Blocked`. [`crate::Brief::is_rejected`] tells the two apart.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Status {
    Draft,
    #[default]
    Open,
    Waiting(String),
    Blocked(String),
    Done(String),
}

impl Status {
    /// The status in capitals, without its reason.
    pub fn word(&self) -> &'static str {
        match self {
            Self::Draft => "DRAFT",
            Self::Open => "OPEN",
            Self::Waiting(_) => "WAITING",
            Self::Blocked(_) => "BLOCKED",
            Self::Done(_) => "DONE",
        }
    }

    /// The sentence after the word. It is for people; code asks [`crate::Brief::reason`].
    pub fn reason(&self) -> &str {
        match self {
            Self::Draft | Self::Open => "",
            Self::Waiting(reason) | Self::Blocked(reason) | Self::Done(reason) => reason,
        }
    }

    /// The status, and any remark after a DRAFT or OPEN, which have no reason to hold it.
    pub(crate) fn read(value: &str) -> Result<(Self, String), Problem> {
        let (word, rest) = first_word(value);
        let reason = one_line(after_separator(rest), usize::MAX);
        match word.as_str() {
            "DRAFT" => Ok((Self::Draft, reason)),
            "OPEN" => Ok((Self::Open, reason)),
            "WAITING" => Ok((Self::Waiting(reason), String::new())),
            "BLOCKED" | REJECTED => Ok((Self::Blocked(reason), String::new())),
            "DONE" => Ok((Self::Done(reason), String::new())),
            _ => {
                let near = WORDS
                    .iter()
                    .map(|known| (strsim::damerau_levenshtein(known, &one_line(&word, 20)), known));
                let guess = near.min().filter(|(distance, _)| *distance <= 2);
                let guess =
                    guess.map(|(_, known)| format!("did you mean {known}? ")).unwrap_or_default();
                let hint = format!("{guess}use one of: {}", WORDS.join(", "));
                Err(Problem::new(format!("unknown status {}", quoted(value)), hint))
            }
        }
    }
}

/// Writes `WORD — reason` on one line, or the word alone.
pub(crate) fn write_with_reason(
    f: &mut fmt::Formatter<'_>,
    word: &str,
    reason: &str,
) -> fmt::Result {
    match one_line(reason, MAX_VALUE).as_str() {
        "" => f.pad(word),
        reason => f.pad(&format!("{word} — {reason}")),
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_with_reason(f, self.word(), self.reason())
    }
}
