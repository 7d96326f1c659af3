use std::fmt;

use serde::Serialize;

use crate::one_line;

/// Why a file cannot be read, and what to do about it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Problem {
    pub file: String,
    /// Counted from 1, in the file as it was given.
    pub line: Option<usize>,
    pub cause: String,
    pub hint: String,
}

impl Problem {
    /// A problem whose file the caller fills in.
    pub(crate) fn new(cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { cause: cause.into(), hint: hint.into(), ..Self::default() }
    }

    pub(crate) fn at(self, line: usize) -> Self {
        Self { line: Some(line), ..self }
    }
}

/// A piece of the owner's text, short enough for a message.
pub(crate) fn quoted(text: &str) -> String {
    format!("\"{}\"", one_line(text, 60))
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file.replace(char::is_control, "?"))?;
        if let Some(line) = self.line {
            write!(f, ":{line}")?;
        }
        write!(f, ": {}", self.cause)?;
        if self.hint.is_empty() { Ok(()) } else { write!(f, "\nhint: {}", self.hint) }
    }
}

impl std::error::Error for Problem {}
