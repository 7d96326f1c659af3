//! Merging a pull request, pinned to one commit.

use anyhow::Result;
use relay_http::Method;
use serde_json::json;

use crate::{Forge, Kind, Pull, PullState};

/// What came of asking for a merge.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Merging {
    Merged(String),
    /// It is in the merge queue.
    Queued,
    /// Its branch must first take in the base.
    Behind,
    /// The forge has yet to catch up with a push, or so it says.
    Later(String),
    Refused(String),
}

impl Forge {
    /// Merges `pull` if its head is `head`: as a squash, or where that is off as a merge commit. The first line of
    /// `message` is the subject.
    pub fn merge(&self, pull: &Pull, head: &str, message: &str) -> Result<Merging> {
        let rules = self.rules(&pull.base)?;
        if rules.queue {
            return self.enqueue(pull, head);
        }
        let squash = self.api()?.get(&self.url(&[], &[]))?["allow_squash_merge"] != false && !rules.no_squash;
        self.merge_by(if squash { "squash" } else { "merge" }, pull, head, message)
    }

    /// The same by `squash`, `merge` or `rebase`.
    pub fn merge_by(&self, method: &str, pull: &Pull, head: &str, message: &str) -> Result<Merging> {
        let (api, (title, body)) = (self.api()?, message.split_once('\n').unwrap_or((message, "")));
        let (verb, request) = match self.kind() {
            Kind::Github => (
                Method::PUT,
                json!({"sha": head, "merge_method": method, "commit_title": title, "commit_message": body.trim()}),
            ),
            // Gitea ignores `sha`, and would merge whatever the head is.
            Kind::Gitea => (
                Method::POST,
                json!({"head_commit_id": head, "Do": method, "MergeTitleField": title, "MergeMessageField": body.trim()}),
            ),
        };
        let answer = api.send(verb, &self.url(&["pulls", &pull.number.to_string(), "merge"], &[]), Some(&request));
        // Whatever the reply, or with none, the pull request tells what happened.
        let now = self.known_pull(pull.number)?;
        if let PullState::Merged(commit) = now.state {
            return Ok(Merging::Merged(commit));
        }
        let answer = answer?;
        let why = answer.message();
        let says = |words: &str| why.to_lowercase().contains(words);
        Ok(if now.behind || says("is behind") || says("not up to date") {
            Merging::Behind
        } else if says("merge queue") {
            // Classic protection does not show its queue among the rules.
            self.enqueue(pull, head)?
        } else if answer.ok() || answer.status == 409 || says("try again later") || says("base branch was modified") {
            Merging::Later(why)
        } else {
            Merging::Refused(why)
        })
    }

    /// The command with which a person merges it in spite of the rules.
    pub fn merge_command(&self, pull: &Pull) -> String {
        match self.kind() {
            Kind::Github => format!("gh pr merge {} --squash --admin", pull.url),
            Kind::Gitea => format!("tea pulls merge --repo {} --style squash {}", self.repo(), pull.number),
        }
    }
}
