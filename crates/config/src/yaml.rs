//! YAML as a tree in which every node knows its line and every scalar is still the text that was
//! written.
//!
//! Keeping the text is what lets `test: true` be a command and `base: 1.10` a branch.

use std::collections::{HashMap, HashSet};

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use crate::error::{Error, Result};

const QUOTE: &str = "indent with spaces, and put quotes around a value that holds \": \" or ${...}, or starts with a sign such as * or !";
const MAX_DEPTH: usize = 16;
/// Bounds what aliases can multiply a small file into.
const MAX_WEIGHT: usize = 4 * crate::MAX_SIZE;

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub line: usize,
    pub value: Value,
}

#[derive(Clone, Debug)]
pub(crate) enum Value {
    Empty,
    Text(String),
    List(Vec<Node>),
    Map(Vec<Entry>),
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub key: String,
    pub line: usize,
    pub node: Node,
}

/// A list or map whose end has not come yet.
struct Unfinished {
    line: usize,
    anchor: usize,
    weight_before: usize,
    children: Vec<Node>,
}

pub(crate) fn parse(text: &str) -> Result<Node> {
    let mut stack: Vec<Unfinished> = Vec::new();
    let mut anchors: HashMap<usize, (Node, usize)> = HashMap::new();
    let mut root = Node { line: 1, value: Value::Empty };
    let mut weight = 0;
    let text = relay_checks::plain_yaml_spaces(text);
    for event in Parser::new_from_str(&text) {
        let (event, span) = event.map_err(|error| {
            Error::at(error.marker().line(), format!("not valid YAML: {}", error.info()), QUOTE)
        })?;
        let line = span.start.line();
        // YAML would drop the `!` of `test: ! grep x`, and so turn the command into its opposite.
        if event.tag().is_some() {
            return Err(Error::at(
                line,
                "a value starts with \"!\", which YAML reads as a tag",
                "put quotes around it",
            ));
        }
        let (node, anchor, weight_before) = match event {
            Event::Scalar { value, style, anchor_id, .. } => {
                let before = weight;
                weight += value.len() + 1;
                let empty = matches!(style, ScalarStyle::Plain { .. })
                    && matches!(&*value, "" | "~" | "null" | "Null" | "NULL");
                let value = if empty { Value::Empty } else { Value::Text(value.into_owned()) };
                (Node { line, value }, anchor_id, before)
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                if stack.len() == MAX_DEPTH {
                    return Err(Error::at(
                        line,
                        "nested deeper than any setting is",
                        "check the brackets",
                    ));
                }
                stack.push(Unfinished {
                    line,
                    anchor: anchor_id,
                    weight_before: weight,
                    children: Vec::new(),
                });
                weight += 1;
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(open) = stack.pop() else { continue };
                let is_map = matches!(event, Event::MappingEnd { .. });
                let value = if is_map {
                    Value::Map(pair_up(open.children)?)
                } else {
                    Value::List(open.children)
                };
                (Node { line: open.line, value }, open.anchor, open.weight_before)
            }
            Event::Alias { anchor_id, .. } => {
                let unknown =
                    || Error::at(line, "an alias refers to itself", "write the value out");
                let (node, size) = anchors.get(&anchor_id).ok_or_else(unknown)?;
                weight += size;
                if weight > MAX_WEIGHT {
                    return Err(Error::at(
                        line,
                        "aliases make the settings too large",
                        "write the values out",
                    ));
                }
                (node.clone(), 0, weight)
            }
            _ => continue,
        };
        if anchor != 0 {
            anchors.insert(anchor, (node.clone(), weight - weight_before));
        }
        match (stack.last_mut(), &root.value, &node.value) {
            (Some(parent), ..) => parent.children.push(node),
            (None, Value::Empty, _) => root = node,
            (None, _, Value::Empty) => {}
            (None, ..) => {
                return Err(Error::at(
                    node.line,
                    "a second YAML document starts here",
                    "remove the \"---\" above it",
                ));
            }
        }
    }
    Ok(root)
}

fn pair_up(children: Vec<Node>) -> Result<Vec<Entry>> {
    let (mut entries, mut seen) = (Vec::new(), HashSet::new());
    let mut children = children.into_iter();
    while let (Some(Node { line, value }), Some(node)) = (children.next(), children.next()) {
        let Value::Text(key) = value else {
            return Err(Error::at(line, "a key is not a plain word", QUOTE));
        };
        if !seen.insert(key.clone()) {
            return Err(Error::at(
                line,
                format!("{key:?} is set twice"),
                "join the two, or remove one",
            ));
        }
        entries.push(Entry { key, line, node });
    }
    Ok(entries)
}
