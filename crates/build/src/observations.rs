//! What a build notices besides its verdict.

use serde::{Deserialize, Serialize};

use crate::Trial;

/// Left beside a build's result, for watch to record.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Observations {
    /// The note on a `test` that passed only when it was run again.
    pub flaky: Option<String>,
    /// Doubts about the change, a line each, on which a person must decide.
    pub holds: Vec<String>,
    /// What `test` does on the target, if the build had cause to ask.
    pub target: Option<Trial>,
}
