//! The board of a GitHub project.

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Value, json};

use crate::{Forge, text};

const READ: &str = "query($owner: String!, $number: Int!, $field: String!, $after: String) {
  repositoryOwner(login: $owner) { ... on ProjectV2Owner { projectV2(number: $number) {
    id viewerCanUpdate
    field(name: $field) { ... on ProjectV2SingleSelectField { id options { id name } } }
    items(first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes {
        id type
        fieldValueByName(name: $field) { ... on ProjectV2ItemFieldSingleSelectValue { name } }
        content {
          ... on DraftIssue { id title body creator { login } }
          ... on Issue { id title body number closed author { login } repository { nameWithOwner } labels(first: 100) { nodes { name } } }
        }
      }
    }
  } } }
}";
const MOVE: &str = "mutation($project: ID!, $item: ID!, $field: ID!, $option: String!) {
  updateProjectV2ItemFieldValue(input: {projectId: $project, itemId: $item, fieldId: $field, value: {singleSelectOptionId: $option}}) { clientMutationId }
}";
const COMMENT: &str = "mutation($id: ID!, $body: String!) { addComment(input: {subjectId: $id, body: $body}) { clientMutationId } }";
const REWRITE: &str = "mutation($id: ID!, $body: String!) { updateProjectV2DraftIssue(input: {draftIssueId: $id, body: $body}) { clientMutationId } }";
const SCOPE_HINT: &str = "the token needs the `project` scope: run `gh auth refresh -s project`, or use a classic token that has it";
const MAX_PAGES: usize = 500;

/// A project, with all its cards in their order.
#[derive(Clone, Debug, Default)]
pub struct Board {
    id: String,
    field: String,
    /// Each column's name and id.
    columns: Vec<(String, String)>,
    pub cards: Vec<Card>,
}

#[derive(Clone, Debug, Default)]
pub struct Card {
    pub id: String,
    /// Empty if it is in none.
    pub column: String,
    pub kind: CardKind,
    pub title: String,
    pub body: String,
    pub author: String,
    pub labels: Vec<String>,
    content: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CardKind {
    /// An open issue of this repository.
    Issue(u64),
    Draft,
    /// The token may not see it.
    Hidden,
    /// A pull request, a closed issue, or another repository's.
    #[default]
    Other,
}

impl Forge {
    /// Reads the whole board, or fails.
    pub fn board(&self, wanted: &relay_config::Board) -> Result<Board> {
        ensure!(
            self.backend().has_boards(),
            "`board` needs GitHub, and the remote is on {}",
            self.name()
        );
        let mut cards = Vec::new();
        let mut after = Value::Null;
        let name = format!("{}/{}", wanted.owner, wanted.number);
        for _ in 0..MAX_PAGES {
            let variables = json!({"owner": wanted.owner, "number": wanted.number, "field": wanted.field, "after": after});
            let hint = format!("hint: check `board.project` and `board.field`; {SCOPE_HINT}");
            let data = self
                .graphql(READ, &variables)?
                .map_err(|why| anyhow!("the project {name} cannot be read: {why}\n{hint}"))?;
            let project = &data["repositoryOwner"]["projectV2"];
            let nodes = project["items"]["nodes"]
                .as_array()
                .with_context(|| format!("there is no project {name}\n{hint}"))?;
            ensure!(
                project["viewerCanUpdate"] == true,
                "the token may not move the cards of {name}\nhint: its user needs write access to the project"
            );
            cards.extend(nodes.iter().map(|node| self.card(node)));
            after = project["items"]["pageInfo"]["endCursor"].clone();
            if project["items"]["pageInfo"]["hasNextPage"] == false {
                let options = project["field"]["options"].as_array().into_iter().flatten();
                let columns =
                    options.map(|option| (text(&option["name"]), text(&option["id"]))).collect();
                let board = Board {
                    id: text(&project["id"]),
                    field: text(&project["field"]["id"]),
                    columns,
                    cards,
                };
                for column in [&wanted.ready, &wanted.in_progress, &wanted.done, &wanted.blocked] {
                    board.option(column)?;
                }
                return Ok(board);
            }
        }
        bail!("the project {name} has more than {MAX_PAGES} pages of cards; archive some")
    }

    fn card(&self, node: &Value) -> Card {
        let content = &node["content"];
        let is_here =
            text(&content["repository"]["nameWithOwner"]).eq_ignore_ascii_case(&self.repo());
        let kind = match (node["type"].as_str(), content["number"].as_u64()) {
            (Some("ISSUE"), Some(number)) if is_here && content["closed"] == false => {
                CardKind::Issue(number)
            }
            (Some("DRAFT_ISSUE"), _) => CardKind::Draft,
            (Some("REDACTED"), _) => CardKind::Hidden,
            _ => CardKind::Other,
        };
        Card {
            id: text(&node["id"]),
            column: text(&node["fieldValueByName"]["name"]),
            kind,
            title: text(&content["title"]),
            body: text(&content["body"]),
            author: text(
                &content[if kind == CardKind::Draft { "creator" } else { "author" }]["login"],
            ),
            labels: content["labels"]["nodes"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|label| text(&label["name"]))
                .collect(),
            content: text(&content["id"]),
        }
    }

    /// Moves a card, after adding the `remark` as a comment. A draft has no comments, so there the
    /// remark is appended to its text.
    pub fn move_card(
        &self,
        board: &Board,
        card: &Card,
        column: &str,
        remark: Option<&str>,
    ) -> Result<()> {
        let change = |query: &str, variables: Value| {
            self.graphql(query, &variables)?.map(drop).map_err(|why| {
                anyhow!("a card cannot be moved to {column}: {why}\nhint: {SCOPE_HINT}")
            })
        };
        match remark {
            Some(remark) if card.kind == CardKind::Draft => {
                let text = card.body.trim_end_matches(remark).trim_end();
                let body = format!("{text}\n\n{remark}");
                change(REWRITE, json!({"id": card.content, "body": body}))?;
            }
            // A locked issue takes no comment, which is no reason to leave its card where it is.
            Some(remark) => {
                let _refusal =
                    self.graphql(COMMENT, &json!({"id": card.content, "body": remark}))?;
            }
            None => {}
        }
        change(
            MOVE,
            json!({"project": board.id, "item": card.id, "field": board.field, "option": board.option(column)?}),
        )
    }
}

impl Board {
    fn option(&self, column: &str) -> Result<&str> {
        let found = self
            .columns
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(column))
            .map(|(_, id)| id.as_str());
        found.with_context(|| {
            let names = self.columns.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
            format!("the board has no column {column:?}\nhint: add it, or name one of these under `board` in relay.yaml: {names}")
        })
    }
}
