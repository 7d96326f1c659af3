//! What GitHub shows of review threads and of an issue's edits, which is mostly in GraphQL.

use anyhow::{Result, anyhow, bail};
use serde_json::{Value, json};

use crate::{Forge, Issue, IssueAct, IssueEvent, ReviewComment, items, text, time};

const THREADS: &str = "query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 50, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes {
        isResolved path line originalLine
        comments(first: 100) { nodes { body state author { login } pullRequestReview { fullDatabaseId } } }
      }
    }
  } }
}";
const LAST_EDIT: &str = "query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { issue(number: $number) { lastEditedAt editor { login } } }
}";
const MAX_PAGES: usize = 100;

pub(super) fn review_comments(forge: &Forge, pull: u64) -> Result<Vec<ReviewComment>> {
    let mut found = Vec::new();
    let mut after = Value::Null;
    for _ in 0..MAX_PAGES {
        let answer = ask(forge, THREADS, json!({"number": pull, "after": after}))?;
        let threads = &answer["pullRequest"]["reviewThreads"];
        for thread in items(&threads["nodes"]).filter(|thread| thread["isResolved"] != true) {
            // The token's own user also sees the comments that they have yet to submit.
            let submitted =
                items(&thread["comments"]["nodes"]).filter(|it| it["state"] != "PENDING");
            found.extend(submitted.map(|comment| ReviewComment {
                review: text(&comment["pullRequestReview"]["fullDatabaseId"]).parse().ok(),
                author: text(&comment["author"]["login"]),
                path: text(&thread["path"]),
                line: thread["line"].as_u64().or(thread["originalLine"].as_u64()),
                body: text(&comment["body"]),
            }));
        }
        if threads["pageInfo"]["hasNextPage"] != true {
            return Ok(found);
        }
        after = threads["pageInfo"]["endCursor"].clone();
    }
    bail!("pull request #{pull} has more review threads than Relay reads; open a new one")
}

pub(super) fn issue_events(forge: &Forge, issue: &Issue) -> Result<Vec<IssueEvent>> {
    let event = |event: &Value| {
        let act = match event["event"].as_str()? {
            "labeled" => IssueAct::Labelled(text(&event["label"]["name"])),
            "renamed" => IssueAct::Retitled,
            "closed" => IssueAct::Closed,
            _ => return None,
        };
        let actor = text(&event["actor"]["login"]);
        Some(IssueEvent { at: time(&event["created_at"])?, actor, act })
    };
    let listed = forge.list(&["issues", &issue.number.to_string(), "events"], &[], "")?;
    let answer = ask(forge, LAST_EDIT, json!({"number": issue.number}))?;
    let actor = text(&answer["issue"]["editor"]["login"]);
    let edit = time(&answer["issue"]["lastEditedAt"]).map(|at| IssueEvent {
        at,
        actor,
        act: IssueAct::Edited,
    });
    Ok(listed.iter().filter_map(event).chain(edit).collect())
}

/// Runs a query about the repository, and returns its part of the answer.
fn ask(forge: &Forge, query: &str, mut variables: Value) -> Result<Value> {
    variables["owner"] = forge.0.location.owner.as_str().into();
    variables["name"] = forge.0.location.name.as_str().into();
    let refused = |why| anyhow!("GitHub refuses a query ({why}); {}", forge.token_advice());
    Ok(forge.graphql(query, &variables)?.map_err(refused)?["repository"].take())
}
