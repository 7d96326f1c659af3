//! GitHub's merge queue, which only GraphQL reaches.

use anyhow::{Result, bail};
use serde_json::json;

use super::Github;
use crate::backend::MergeQueue;
use crate::merge::is_unsettled;
use crate::{Forge, Merging, Pull, PullState};

impl MergeQueue for Github {
    fn contains(&self, forge: &Forge, pull: &Pull) -> Result<bool> {
        let query = "query($id: ID!) { node(id: $id) { ... on PullRequest { isInMergeQueue } } }";
        match forge.graphql(query, &json!({"id": pull.node}))? {
            Ok(data) => Ok(data["node"]["isInMergeQueue"] == true),
            Err(why) => {
                bail!("GitHub does not say whether #{} is in the merge queue: {why}", pull.number)
            }
        }
    }

    fn add(&self, forge: &Forge, pull: &Pull, head: &str) -> Result<Merging> {
        let query = "mutation($id: ID!, $head: GitObjectID!) { \
                     enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { clientMutationId } }";
        let reply = forge.graphql(query, &json!({"id": pull.node, "head": head}));
        if matches!(reply, Ok(Ok(_))) || self.contains(forge, pull)? {
            return Ok(Merging::Queued);
        }
        let shown = forge.pull_json(pull.number)?;
        if let PullState::Merged(commit) = forge.read_pull(&shown)?.state {
            return Ok(Merging::Merged(commit));
        }
        let why = reply?.err().unwrap_or_default();
        Ok(if is_unsettled(&shown) { Merging::Later(why) } else { Merging::Refused(why) })
    }

    fn remove(&self, forge: &Forge, pull: &Pull) -> Result<()> {
        let query =
            "mutation($id: ID!) { dequeuePullRequest(input: {id: $id}) { clientMutationId } }";
        // GitHub refuses if the pull request has just left the queue, and the caller looks again.
        let _ = forge.graphql(query, &json!({"id": pull.node}))?;
        Ok(())
    }
}
