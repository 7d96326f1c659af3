//! The ways in which a person says "do not merge this" on a pull request.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;
use serde_json::Value;

use crate::{Forge, text};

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
        let reviews = self.list(&["pulls", &number.to_string(), "reviews"], &[], "")?;
        let mut objections = Vec::new();
        for reviewer in asking_for_changes(&reviews) {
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
        let api = self.api()?;
        let permission = api.read(&self.url(&["collaborators", login, "permission"], &[]))?;
        if permission.status != 403 {
            return self.is_writer(login);
        }
        self.backend().is_likely_writer(self, login)
    }
}

/// The reviewers whose last review asks for changes. A review that only comments does not replace
/// an earlier one.
fn asking_for_changes(reviews: &[Value]) -> Vec<String> {
    let mut oldest_first: Vec<&Value> = reviews.iter().collect();
    oldest_first.sort_by_key(|review| review["id"].as_u64());
    let mut objects = BTreeMap::new();
    for review in oldest_first {
        // A deleted account has no login, and may not write.
        let Some(login) = review["user"]["login"].as_str() else { continue };
        match review["state"].as_str().unwrap_or_default() {
            "CHANGES_REQUESTED" | "REQUEST_CHANGES" => {
                objects.insert(login, review["dismissed"] != true)
            }
            "APPROVED" | "DISMISSED" => objects.insert(login, false),
            _ => continue,
        };
    }
    objects.retain(|_, objects| *objects);
    objects.into_keys().map(str::to_owned).collect()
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
    use serde_json::json;

    use super::*;

    #[test]
    fn a_reviewers_last_verdict_counts() {
        let cases: [(&[&str], bool); 8] = [
            (&["CHANGES_REQUESTED"], true),
            (&["APPROVED", "REQUEST_CHANGES"], true),
            (&["CHANGES_REQUESTED", "COMMENTED", "PENDING"], true),
            (&["REQUEST_CHANGES", "COMMENT", "REQUEST_REVIEW"], true),
            (&["CHANGES_REQUESTED", "APPROVED"], false),
            (&["CHANGES_REQUESTED", "DISMISSED"], false),
            (&["DISMISSED", "CHANGES_REQUESTED"], true),
            (&["COMMENTED"], false),
        ];
        for (states, objects) in cases {
            let review = |(id, state)| json!({"id": id, "state": state, "user": {"login": "ada"}});
            let mut reviews: Vec<Value> = states.iter().enumerate().map(review).rev().collect();
            reviews.push(json!({"id": 99, "state": "APPROVED", "user": {"login": "bob"}}));
            assert_eq!(
                asking_for_changes(&reviews),
                Vec::from_iter(objects.then_some("ada")),
                "{states:?}"
            );
        }
        let dismissed =
            json!({"state": "REQUEST_CHANGES", "dismissed": true, "user": {"login": "ada"}});
        assert!(
            asking_for_changes(&[dismissed, json!({"state": "CHANGES_REQUESTED", "user": null})])
                .is_empty()
        );
    }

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
