//! The comments on issues and pull requests, and who may be obeyed.

use anyhow::Result;
use chrono::{DateTime, SecondsFormat, Utc};
use relay_http::Method;
use serde_json::{Value, json};

use crate::{Forge, text, time};

/// A comment in the conversation of an issue or a pull request.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Comment {
    pub id: u64,
    /// The number of the issue or the pull request.
    pub thread: u64,
    /// Empty for a deleted account.
    pub author: String,
    pub body: String,
    pub created: DateTime<Utc>,
}

impl Forge {
    /// Every comment of the repository that was written at or after `since`, oldest first.
    pub fn comments_since(&self, since: DateTime<Utc>) -> Result<Vec<Comment>> {
        let start = since.to_rfc3339_opts(SecondsFormat::Secs, true);
        let mut comments = read(&self.list(&["issues", "comments"], &[("since", &start)], "")?);
        // The forge also lists older ones that were edited since.
        comments.retain(|comment| comment.created >= since);
        Ok(comments)
    }

    /// Every comment of one issue or pull request, oldest first.
    pub fn comments_on(&self, thread: u64) -> Result<Vec<Comment>> {
        Ok(read(&self.list(&["issues", &thread.to_string(), "comments"], &[], "")?))
    }

    pub fn comment(&self, thread: u64, body: &str) -> Result<()> {
        let api = self.api()?;
        let url = self.url(&["issues", &thread.to_string(), "comments"], &[]);
        api.json(&url, &api.send(Method::POST, &url, Some(&json!({ "body": body })))?).map(drop)
    }

    /// Whether this user may write to the repository. `None` if the token may not know.
    pub fn write_access_of(&self, login: &str) -> Result<Option<bool>> {
        if login.is_empty() {
            return Ok(Some(false));
        }
        let answer = self.api()?.read(&self.url(&["collaborators", login, "permission"], &[]))?;
        if answer.status == 403 { Ok(None) } else { self.is_writer(login).map(Some) }
    }

    /// Attaches a picture to a pull request, unless one of that name is there, and returns its
    /// address. `None` if this forge's API takes no pictures.
    pub fn attach_picture(&self, pull: u64, name: &str, png: &[u8]) -> Result<Option<String>> {
        self.backend().attach_picture(self, pull, name, png)
    }
}

fn read(listed: &[Value]) -> Vec<Comment> {
    let comment = |comment: &Value| {
        let addresses = [&comment["issue_url"], &comment["pull_request_url"]];
        let number = |address: &Value| address.as_str()?.rsplit('/').next()?.parse().ok();
        Some(Comment {
            id: comment["id"].as_u64()?,
            thread: addresses.into_iter().find_map(number)?,
            author: text(&comment["user"]["login"]),
            body: text(&comment["body"]).replace("\r\n", "\n"),
            created: time(&comment["created_at"])?,
        })
    };
    let mut comments: Vec<Comment> = listed.iter().filter_map(comment).collect();
    comments.sort_by_key(|comment| comment.id);
    comments
}
