//! The ways in which a person says "do not merge this" on a pull request.

use std::fmt;

use anyhow::Result;

use crate::{ChangeRequest, Forge, text};

const MAX_NAME: usize = 60;

/// A person's objection to a merge. Only the forge can lift it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Objection {
    /// The last review by someone who may write asks for changes.
    ChangesRequested {
        pull: u64,
        reviewer: String,
    },
    Draft {
        pull: u64,
    },
    Label {
        pull: u64,
        name: String,
    },
}

impl fmt::Display for Objection {
    /// Says what it is and what lifts it.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, until) = match self {
            Self::ChangesRequested { pull, reviewer } => (
                format!("{reviewer} asks for changes on pull request #{pull}"),
                "they approve it or the review is dismissed",
            ),
            Self::Draft { pull } => {
                (format!("pull request #{pull} is a draft"), "it is marked as ready")
            }
            Self::Label { pull, name } => {
                let name: String = name.chars().take(MAX_NAME).collect();
                (format!("pull request #{pull} has the label {name:?}"), "the label is removed")
            }
        };
        write!(f, "{what} (nothing merges it until {until})")
    }
}

impl Forge {
    /// Every objection that stands against the pull request now.
    pub fn objections(&self, number: u64) -> Result<Vec<Objection>> {
        let mut objections = Vec::new();
        for ChangeRequest { author: reviewer, .. } in self.change_requests(number)? {
            if self.may_object(&reviewer)? {
                objections.push(Objection::ChangesRequested { pull: number, reviewer });
            }
        }
        let pull = self.pull_json(number)?;
        if self.backend().is_draft(&pull) {
            objections.push(Objection::Draft { pull: number });
        }
        let labels =
            pull["labels"].as_array().into_iter().flatten().map(|label| text(&label["name"]));
        let holding = labels.filter(|name| is_hold_label(name));
        objections.extend(holding.map(|name| Objection::Label { pull: number, name }));
        Ok(objections)
    }

    /// Whether this user may write. If the forge will not say, their objection counts.
    fn may_object(&self, login: &str) -> Result<bool> {
        self.write_access_of(login)?
            .map_or_else(|| self.backend().is_likely_writer(self, login), Ok)
    }
}

/// Case, spaces and punctuation do not matter, and the label may have a scope, as in `status: on
/// hold`.
fn is_hold_label(name: &str) -> bool {
    name.split(['/', ':']).any(|part| {
        let letters: String = part.to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect();
        ["hold", "onhold"].contains(&letters.as_str())
            || letters.contains("donotmerge")
            || letters.contains("dontmerge")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hold_label_is_known_in_any_spelling() {
        let holding = [
            "hold",
            "On-Hold",
            "status: on hold",
            "DO NOT MERGE ⛔",
            "do_not_merge",
            "do-not-merge/wip",
            "Don't merge",
        ];
        for name in holding {
            assert!(is_hold_label(name), "{name}");
        }
        for name in ["threshold", "household", "merge", "automerge", "hold music", "bug"] {
            assert!(!is_hold_label(name), "{name}");
        }
    }
}
