//! YAML as a tree that remembers its lines. Scalars stay as written, so `has: 1.50` looks for
//! "1.50".

use std::collections::HashMap;

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use crate::Problem;

const MAX_DEPTH: usize = 16;
/// Counts what aliases expand to, which a few lines can make enormous.
const MAX_WEIGHT: usize = 1 << 20;

#[derive(Clone)]
pub struct Node {
    pub line: usize,
    pub value: Value,
    /// An unquoted value runs into `#word`, which YAML drops as a comment.
    cut: bool,
    weight: usize,
}

#[derive(Clone)]
pub enum Value {
    Empty,
    Text(String),
    List(Vec<Node>),
    /// Keys and values in turn.
    Map(Vec<Node>),
}

pub fn read(source: &str) -> Result<Option<Node>, Problem> {
    let lines: Vec<&str> = source.lines().collect();
    let mut open: Vec<(Node, usize)> = Vec::new();
    let mut anchors = HashMap::new();
    let (mut root, mut total) = (None, 0);
    for event in Parser::new_from_str(source) {
        let (event, span) = event.map_err(|error| Problem {
            line: error.marker().line().clamp(1, lines.len().max(1)),
            cause: format!(
                "not YAML: {}; check the indentation, and put selectors in quotes",
                error.info()
            ),
        })?;
        let line = span.start.line().clamp(1, lines.len().max(1));
        let bare = |value| Node { line, value, cut: false, weight: 16 };
        let (node, anchor) = match event {
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                let list = matches!(event, Event::SequenceStart { .. });
                let node =
                    bare(if list { Value::List(Vec::new()) } else { Value::Map(Vec::new()) });
                if open.len() == MAX_DEPTH {
                    return Err(node.problem("nested too deeply for a list of checks"));
                }
                open.push((node, anchor_id));
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => match open.pop() {
                Some(closed) => closed,
                None => continue,
            },
            Event::Scalar { value, style, anchor_id, .. } => {
                let plain = matches!(style, ScalarStyle::Plain { .. });
                let rest =
                    lines.get(span.end.line().saturating_sub(1)).copied().unwrap_or_default();
                let mut rest = rest.chars().skip(span.end.col()).skip_while(|c| c.is_whitespace());
                let cut = plain
                    && rest.next() == Some('#')
                    && rest.next().is_some_and(char::is_alphanumeric);
                let weight = 16 + value.len();
                let empty = plain && matches!(&*value, "" | "~");
                total += weight;
                (
                    Node {
                        line,
                        value: if empty { Value::Empty } else { Value::Text(value.into()) },
                        cut,
                        weight,
                    },
                    anchor_id,
                )
            }
            Event::Alias { anchor_id, .. } => {
                let node: &Node = anchors
                    .get(&anchor_id)
                    .ok_or_else(|| bare(Value::Empty).problem("an alias of itself"))?;
                total += node.weight;
                (node.clone(), 0)
            }
            _ => continue,
        };
        if total > MAX_WEIGHT {
            return Err(Problem {
                line,
                cause: "the checks come to more than 1 MB; split the brief".into(),
            });
        }
        if anchor != 0 {
            total += node.weight;
            anchors.insert(anchor, node.clone());
        }
        match open.last_mut() {
            Some((Node { value: Value::List(items) | Value::Map(items), weight, .. }, _)) => {
                *weight += node.weight;
                items.push(node);
            }
            _ if matches!(node.value, Value::Empty) => {}
            _ if root.is_some() => {
                return Err(node.problem("a second YAML document; remove the `---` above it"));
            }
            _ => root = Some(node),
        }
    }
    Ok(root)
}

impl Node {
    pub fn problem(&self, cause: impl Into<String>) -> Problem {
        Problem { line: self.line, cause: cause.into() }
    }

    /// The scalar, which may be blank. `what` names it in a message.
    pub fn scalar(&self, what: &str) -> Result<&str, Problem> {
        let cause = match &self.value {
            Value::Text(text) if !self.cut => return Ok(text),
            Value::Text(_) => {
                "runs into a `#`, which starts a comment; put the whole value in quotes"
            }
            Value::Empty => "has no value; put one that starts with `#` in quotes",
            Value::List(_) | Value::Map(_) => "wants one piece of text; put it in quotes",
        };
        Err(self.problem(format!("`{what}` {cause}")))
    }

    /// The scalar, trimmed and not blank.
    pub fn text(&self, what: &str) -> Result<String, Problem> {
        match self.scalar(what)?.trim() {
            "" => Err(self.problem(format!("`{what}` is empty"))),
            text => Ok(text.to_owned()),
        }
    }

    /// Reads a mapping. Each entry of `known` lists the spellings of one key; its value comes back
    /// in the same place.
    pub fn fields<const N: usize>(
        &self,
        example: &str,
        known: [&[&str]; N],
    ) -> Result<[Option<&Node>; N], Problem> {
        let Value::Map(entries) = &self.value else {
            return Err(self.problem(format!("expected `{example}`")));
        };
        let mut found = [None; N];
        for entry in entries.chunks_exact(2) {
            let key = entry[0].text("a key")?;
            let spelling = key.to_lowercase().replace(['-', ' '], "_");
            let Some(place) = known.iter().position(|names| names.contains(&spelling.as_str()))
            else {
                return Err(entry[0].unknown("key", &key, &known.concat()));
            };
            if found[place].replace(&entry[1]).is_some() {
                return Err(entry[0].problem(format!("`{}` is given twice", known[place][0])));
            }
        }
        Ok(found)
    }

    pub fn unknown(&self, kind: &str, word: &str, valid: &[&str]) -> Problem {
        let likeness =
            |name: &str| strsim::jaro_winkler(&word.to_lowercase(), &name.to_lowercase());
        let nearest = valid
            .iter()
            .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
            .copied()
            .unwrap_or_default();
        self.problem(format!(
            "unknown {kind} {word:?}; the nearest is `{nearest}` (valid: {})",
            valid.join(", ")
        ))
    }
}
