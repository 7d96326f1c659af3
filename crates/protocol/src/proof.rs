//! Whether a change has shown that it does what was asked, and what a brief asks it to show.

use std::fmt;

use crate::status::write_with_reason;

/// The finding on a change's proof, with a sentence for people.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Proof {
    Proved(String),
    Unproved(String),
    NotNeeded(String),
}

impl Proof {
    /// Reads what [`Proof`] displays, and nothing looser: an owner's own `Proof:` line stays theirs.
    pub fn read(text: &str) -> Option<Self> {
        let (word, reason) = text.split_once(" — ")?;
        let reason = reason.to_owned();
        let proof = match word {
            "PROVED" => Self::Proved(reason),
            "UNPROVED" => Self::Unproved(reason),
            "NOT NEEDED" => Self::NotNeeded(reason),
            _ => return None,
        };
        (proof.to_string() == text).then_some(proof)
    }

    /// `PROVED`, `UNPROVED` or `NOT NEEDED`.
    pub fn word(&self) -> &'static str {
        match self {
            Self::Proved(_) => "PROVED",
            Self::Unproved(_) => "UNPROVED",
            Self::NotNeeded(_) => "NOT NEEDED",
        }
    }

    pub fn reason(&self) -> &str {
        match self {
            Self::Proved(reason) | Self::Unproved(reason) | Self::NotNeeded(reason) => reason,
        }
    }

    /// The same finding, with one more thing said of the change.
    #[must_use]
    pub fn and(&self, more: &str) -> Self {
        self.with_reason(format!("{}; {more}", self.reason()))
    }

    /// The same finding, in other words.
    #[must_use]
    pub fn with_reason(&self, reason: String) -> Self {
        match self {
            Self::Proved(_) => Self::Proved(reason),
            Self::Unproved(_) => Self::Unproved(reason),
            Self::NotNeeded(_) => Self::NotNeeded(reason),
        }
    }

    pub fn is_unproved(&self) -> bool {
        matches!(self, Self::Unproved(_))
    }
}

impl fmt::Display for Proof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_with_reason(f, self.word(), self.reason())
    }
}

/// A brief's `Kind`, which says what proof its change needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Kind {
    #[default]
    Feature,
    Fix,
    /// The code changes and its behaviour does not.
    Refactor,
    /// Dependencies and settings.
    Chore,
}

impl Kind {
    /// The kind that a word names, in any letter case.
    pub fn read(word: &str) -> Option<Self> {
        match word.to_lowercase().as_str() {
            "feature" | "feat" => Some(Self::Feature),
            "fix" | "bug" | "bugfix" => Some(Self::Fix),
            "refactor" | "refactoring" => Some(Self::Refactor),
            "chore" => Some(Self::Chore),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Feature => "feature",
            Self::Fix => "fix",
            Self::Refactor => "refactor",
            Self::Chore => "chore",
        }
    }

    /// Whether the proof is that nothing changes: the target's tests stay green.
    pub fn keeps_behaviour(self) -> bool {
        matches!(self, Self::Refactor | Self::Chore)
    }
}
