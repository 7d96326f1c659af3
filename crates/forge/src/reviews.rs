//! What reviewers have written on a pull request.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::Value;

use crate::{Forge, text};

/// A review that asks for changes, and that its author has not replaced.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ChangeRequest {
    pub id: u64,
    pub author: String,
    pub body: String,
    /// The commit that was reviewed.
    pub commit: String,
}

/// A remark on a place in the diff, in a thread that is not resolved.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReviewComment {
    /// The review that it is a part of.
    pub review: Option<u64>,
    pub author: String,
    pub path: String,
    pub line: Option<u64>,
    pub body: String,
}

impl Forge {
    /// The requests for changes that stand, whoever made them.
    pub fn change_requests(&self, pull: u64) -> Result<Vec<ChangeRequest>> {
        Ok(standing_requests(&self.reviews(pull)?))
    }

    /// The open remarks on the diff, whoever made them.
    pub fn review_comments(&self, pull: u64) -> Result<Vec<ReviewComment>> {
        self.backend().review_comments(self, pull)
    }

    pub(crate) fn reviews(&self, pull: u64) -> Result<Vec<Value>> {
        self.list(&["pulls", &pull.to_string(), "reviews"], &[], "")
    }
}

/// Each reviewer's last review, if it asks for changes. A review that only comments does not replace
/// an earlier one.
fn standing_requests(reviews: &[Value]) -> Vec<ChangeRequest> {
    let mut oldest_first: Vec<&Value> = reviews.iter().collect();
    oldest_first.sort_by_key(|review| review["id"].as_u64());
    let mut standing = BTreeMap::new();
    for review in oldest_first {
        // A deleted account has no login, and may not write.
        let Some(login) = review["user"]["login"].as_str() else { continue };
        match review["state"].as_str().unwrap_or_default() {
            "CHANGES_REQUESTED" | "REQUEST_CHANGES" if review["dismissed"] != true => {
                standing.insert(login, review)
            }
            "CHANGES_REQUESTED" | "REQUEST_CHANGES" | "APPROVED" | "DISMISSED" => {
                standing.remove(login)
            }
            _ => continue,
        };
    }
    let request = |(login, review): (&str, &Value)| ChangeRequest {
        id: review["id"].as_u64().unwrap_or_default(),
        author: login.into(),
        body: text(&review["body"]),
        commit: text(&review["commit_id"]),
    };
    standing.into_iter().map(request).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn asking(reviews: &[Value]) -> Vec<String> {
        standing_requests(reviews).into_iter().map(|request| request.author).collect()
    }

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
            assert_eq!(asking(&reviews), Vec::from_iter(objects.then_some("ada")), "{states:?}");
        }
        let dismissed =
            json!({"state": "REQUEST_CHANGES", "dismissed": true, "user": {"login": "ada"}});
        assert!(
            asking(&[dismissed, json!({"state": "CHANGES_REQUESTED", "user": null})]).is_empty()
        );
    }
}
