//! GitHub's merge queue.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use relay_http::Method;
use serde_json::{Value, json};

use crate::merge::is_unsettled;
use crate::{Forge, Kind, Merging, Pull, PullState};

/// How a stay in the merge queue ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Queue {
    Merged(String),
    /// The queue, or a person, took it out.
    Dropped,
    /// Relay took it out, since its time was up, a person objected, or it was told to stop.
    Withdrawn,
}

impl Forge {
    /// Runs a query of GitHub's. The inner error is its refusal, which comes with status 200.
    pub fn graphql(&self, query: &str, variables: &Value) -> Result<Result<Value, String>> {
        let (api, mut url) = (self.api()?, self.0.location.api.clone());
        url.set_path(&format!(
            "{}/graphql",
            url.path().trim_end_matches('/').trim_end_matches("/v3")
        ));
        let answer =
            api.send(Method::POST, &url, Some(&json!({"query": query, "variables": variables})))?;
        let mut body = api.json(&url, &answer)?;
        let refused = body["errors"].as_array().is_some_and(|errors| !errors.is_empty());
        Ok(if refused { Err(answer.message()) } else { Ok(body["data"].take()) })
    }

    pub fn is_queued(&self, pull: &Pull) -> Result<bool> {
        if self.kind() != Kind::Github {
            return Ok(false);
        }
        let query = "query($id: ID!) { node(id: $id) { ... on PullRequest { isInMergeQueue } } }";
        match self.graphql(query, &json!({"id": pull.node}))? {
            Ok(data) => Ok(data["node"]["isInMergeQueue"] == true),
            Err(why) => {
                bail!("GitHub does not say whether #{} is in the merge queue: {why}", pull.number)
            }
        }
    }

    pub(crate) fn enqueue(&self, pull: &Pull, head: &str) -> Result<Merging> {
        let query = "mutation($id: ID!, $head: GitObjectID!) { \
                     enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { clientMutationId } }";
        let reply = self.graphql(query, &json!({"id": pull.node, "head": head}));
        if matches!(reply, Ok(Ok(_))) || self.is_queued(pull)? {
            return Ok(Merging::Queued);
        }
        let shown = self.pull_json(pull.number)?;
        if let PullState::Merged(commit) = self.read_pull(&shown)?.state {
            return Ok(Merging::Merged(commit));
        }
        let why = reply?.err().unwrap_or_default();
        Ok(if is_unsettled(&shown) { Merging::Later(why) } else { Merging::Refused(why) })
    }

    /// Stays with a queued pull request. `pause` waits before each further look, and says whether
    /// to go on.
    pub fn follow_queue(
        &self,
        pull: &Pull,
        limit: Duration,
        pause: &dyn Fn() -> bool,
    ) -> Result<Queue> {
        let started = Instant::now();
        let mut ended = Queue::Dropped;
        // The queue would merge over an objection, so it is left as well when the forge cannot be
        // asked for them.
        let is_unopposed =
            || self.objections(pull.number).is_ok_and(|objections| objections.is_empty());
        while self.is_queued(pull)? {
            if ended == Queue::Withdrawn {
                bail!(
                    "#{} cannot be taken out of the merge queue; take it out by hand",
                    pull.number
                );
            } else if started.elapsed() > limit || !is_unopposed() || !pause() {
                let query = "mutation($id: ID!) { dequeuePullRequest(input: {id: $id}) { clientMutationId } }";
                let _ = self.graphql(query, &json!({"id": pull.node}))?;
                ended = Queue::Withdrawn;
            }
        }
        Ok(match self.known_pull(pull.number)?.state {
            PullState::Merged(commit) => Queue::Merged(commit),
            _ => ended,
        })
    }
}
