//! Why a build ended as blocked. A build's result file stores this as one sentence, which only this
//! file writes and reads.

use std::fmt;

use super::Reason;

/// How a stored question starts. It never changes.
const QUESTION: &str = "the agent asks: ";

/// Why only a person can get a build further.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockCause<'a> {
    /// The agent asked this question.
    Question(&'a str),
    /// Something else is in the way, as this sentence says.
    Obstacle(&'a str),
}

impl<'a> BlockCause<'a> {
    /// Reads the sentence that `Display` wrote.
    pub fn read(stored: &'a str) -> Self {
        stored.strip_prefix(QUESTION).map_or(Self::Obstacle(stored), Self::Question)
    }

    /// The reason with which the brief is blocked.
    pub fn reason(self) -> Reason {
        match self {
            Self::Question(_) => Reason::Question,
            Self::Obstacle(_) => Reason::Obstacle,
        }
    }
}

impl fmt::Display for BlockCause<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Question(question) => write!(f, "{QUESTION}{question}"),
            Self::Obstacle(sentence) => f.write_str(sentence),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cause_is_read_as_it_was_written() {
        for cause in [BlockCause::Question("which colour?"), BlockCause::Obstacle("no key")] {
            assert_eq!(BlockCause::read(&cause.to_string()), cause);
        }
    }
}
