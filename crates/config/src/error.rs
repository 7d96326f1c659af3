//! What is wrong with the settings, where, and what to do about it.

use std::fmt;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// A fault in `relay.yaml` or the env file. It never holds the value of a variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub file: String,
    /// Counted from 1; none when the fault is in the file as a whole.
    pub line: Option<usize>,
    pub message: String,
    pub hint: String,
}

impl Error {
    pub(crate) fn at(line: usize, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            file: crate::FILE_NAME.into(),
            line: Some(line),
            message: message.into(),
            hint: hint.into(),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(f, "{}{line}: {}\nhint: {}", self.file, self.message, self.hint)
    }
}

impl std::error::Error for Error {}

/// A hint that names the word nearest to what was written, and then all of them.
pub(crate) fn nearest(written: &str, words: &[&str]) -> String {
    let written: String = written.to_lowercase().chars().take(80).collect();
    let likeness = |word: &str| strsim::jaro_winkler(&written, word);
    let best = words
        .iter()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
        .copied()
        .unwrap_or_default();
    format!("did you mean \"{best}\"? Use one of: {}", words.join(", "))
}
