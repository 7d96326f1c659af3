//! Merging a pull request, pinned to one commit.

use anyhow::Result;
use serde_json::Value;

use crate::backend::MergeRequest;
use crate::{Forge, MergeMethod, Pull, PullState};

const GITEA_MUST_SIGN: &str = "and Gitea would not sign the merge: give the server a key under \
    `[repository.signing]`, or set `pull_requests: false` so that Relay pushes commits that it signs itself";
const HEAD_MUST_BE_SIGNED: &str = "and the pull request has unsigned ones: set `sign: always`, with a key that the forge knows, and queue it anew";

/// The result of asking for a merge.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Merging {
    Merged(String),
    /// It is in the merge queue.
    Queued,
    /// The base must first be merged into its branch.
    Behind,
    /// The forge is not ready yet, usually because it is still processing a push.
    Later(String),
    Refused(String),
}

impl Forge {
    /// Merges `pull` if its head is `head` and nobody objects: as a squash, or else as a merge
    /// commit, or else by a rebase, whichever is allowed. The first line of `message` is the
    /// subject.
    pub fn merge(&self, pull: &Pull, head: &str, message: &str) -> Result<Merging> {
        if self.rules(&pull.base)?.queue
            && let Some(queue) = self.backend().merge_queue()
        {
            return match self.refusal_by_objections(pull)? {
                Some(refusal) => Ok(refusal),
                None => queue.add(self, pull, head),
            };
        }
        self.merge_by(self.merge_method(&pull.base)?.name(), pull, head, message)
    }

    /// Like [`Self::merge`], with the `method` given as `squash`, `merge` or `rebase`.
    pub fn merge_by(
        &self,
        method: &str,
        pull: &Pull,
        head: &str,
        message: &str,
    ) -> Result<Merging> {
        let api = self.api()?;
        let (title, body) = message.split_once('\n').unwrap_or((message, ""));
        let merge = MergeRequest { method, head, title, body: body.trim() };
        let (verb, request) = self.backend().merge_request(&merge);
        if let Some(refusal) = self.refusal_by_objections(pull)? {
            return Ok(refusal);
        }
        let answer = api.send(
            verb,
            &self.url(&["pulls", &pull.number.to_string(), "merge"], &[]),
            Some(&request),
        );
        // The reply may be lost or misleading, so the outcome is read from the pull request.
        let shown = self.pull_json(pull.number)?;
        let now = self.read_pull(&shown)?;
        if let PullState::Merged(commit) = now.state {
            return Ok(Merging::Merged(commit));
        }
        let answer = answer?;
        let why = answer.message();
        let says = |words: &str| why.to_lowercase().contains(words);
        // GitHub may have finished its test merge between the refusal and the look that followed.
        let was_unsettled = says("not mergeable") && shown["mergeable"] == true;
        let is_temporary =
            says("try again later") || says("base branch was modified") || was_unsettled;
        Ok(if now.behind || says("is behind") || says("not up to date") {
            Merging::Behind
        } else if says("merge queue")
            && let Some(queue) = self.backend().merge_queue()
        {
            // Classic protection does not show its queue among the rules.
            queue.add(self, pull, head)?
        } else if says("wont sign") || says("requires signed commits") {
            Merging::Refused(format!(
                "{} requires signed commits, {GITEA_MUST_SIGN}. It says: {why}",
                pull.base
            ))
        } else if says("verified signatures") {
            Merging::Refused(format!(
                "{} requires signed commits, {HEAD_MUST_BE_SIGNED}. It says: {why}",
                pull.base
            ))
        } else if answer.ok() || answer.status == 409 || is_temporary || is_unsettled(&shown) {
            Merging::Later(why)
        } else {
            Merging::Refused(why)
        })
    }

    /// Refuses if a person objects. This is checked right before the merge, since no forge can make
    /// a merge conditional on it.
    fn refusal_by_objections(&self, pull: &Pull) -> Result<Option<Merging>> {
        let objections: Vec<String> =
            self.objections(pull.number)?.iter().map(ToString::to_string).collect();
        Ok((!objections.is_empty()).then(|| Merging::Refused(objections.join("; "))))
    }

    /// The command with which a person merges it in spite of the rules.
    pub fn merge_command(&self, pull: &Pull) -> String {
        let method = self.merge_method(&pull.base).unwrap_or(MergeMethod::Squash);
        self.backend().merge_command(self, pull, method)
    }
}

/// Whether GitHub has yet to work out if an open pull request can be merged. It says so with
/// `mergeable: null`.
pub(crate) fn is_unsettled(pull: &Value) -> bool {
    pull["state"] == "open" && pull.get("mergeable") == Some(&Value::Null)
}
