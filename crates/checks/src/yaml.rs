//! YAML as a tree in which every node knows its line, and every scalar is the text that was
//! written.
//!
//! Keeping the text is what lets `has: 1.50` look for "1.50", and `test: true` be a command. Checks
//! and settings are both read through this tree.

use std::collections::HashMap;

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

const MAX_DEPTH: usize = 16;

#[derive(Clone, Debug)]
pub struct Node {
    /// Counted from 1.
    pub line: usize,
    pub value: Value,
    /// An unquoted value runs into `#word`, which YAML drops as a comment.
    pub(crate) runs_into_comment: bool,
    /// The size of this node with all that it holds. See [`Dialect::max_size`].
    size: usize,
}

#[derive(Clone, Debug)]
pub enum Value {
    Empty,
    Text(String),
    List(Vec<Node>),
    /// In the order in which they were written. A key may come twice.
    Map(Vec<Entry>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: Node,
    pub value: Node,
}

/// What one kind of document accepts.
#[derive(Clone, Copy, Debug)]
pub struct Dialect {
    /// The unquoted words that mean "no value".
    pub empty_words: &'static [&'static str],
    /// Whether a tag such as `!name` is a fault. If not, it is dropped.
    pub refuses_tags: bool,
    /// The limit on the tree, which aliases can make enormous from a few lines. Each node counts as
    /// `node_size` and the bytes of its text.
    pub max_size: usize,
    pub node_size: usize,
}

/// Why a document cannot be read. The caller puts it in its own words.
#[derive(Clone, Debug)]
pub struct Fault {
    /// Counted from 1. It may be one past the last line.
    pub line: usize,
    pub kind: FaultKind,
}

#[derive(Clone, Debug)]
pub enum FaultKind {
    /// It holds the parser's message.
    Syntax(String),
    Tag,
    TooDeep,
    TooLarge,
    AliasOfItself,
    SecondDocument,
}

/// Reads one document. An empty one gives [`Value::Empty`].
pub fn parse(source: &str, dialect: Dialect) -> Result<Node, Fault> {
    let chars: Vec<char> = source.chars().collect();
    let mut tree = TreeBuilder::new(dialect);
    for event in Parser::new_from_str(source) {
        let (event, span) = event.map_err(|error| Fault {
            line: error.marker().line(),
            kind: FaultKind::Syntax(error.info().to_string()),
        })?;
        let line = span.start.line();
        if dialect.refuses_tags && event.tag().is_some() {
            return Err(Fault { line, kind: FaultKind::Tag });
        }
        match event {
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                tree.open(line, anchor_id)?;
            }
            Event::SequenceEnd { .. } => tree.close(Value::List)?,
            Event::MappingEnd { .. } => tree.close(pair_up)?,
            Event::Alias { anchor_id, .. } => tree.add_alias(line, anchor_id)?,
            Event::Scalar { value, style, anchor_id, .. } => {
                let is_unquoted = matches!(style, ScalarStyle::Plain { .. });
                let is_empty = is_unquoted && dialect.empty_words.contains(&&*value);
                let rest = chars.get(span.end.index()..).unwrap_or_default();
                let node = Node {
                    line,
                    size: dialect.node_size + value.len(),
                    value: if is_empty { Value::Empty } else { Value::Text(value.into()) },
                    runs_into_comment: is_unquoted && starts_with_hash_word(rest),
                };
                tree.count(line, node.size)?;
                tree.attach(node, anchor_id)?;
            }
            _ => {}
        }
    }
    Ok(tree.root)
}

/// Whether the next thing on this line is a `#` with a letter or a digit right after it.
fn starts_with_hash_word(rest: &[char]) -> bool {
    let mut rest = rest.iter().skip_while(|c| c.is_whitespace() && **c != '\n');
    rest.next() == Some(&'#') && rest.next().is_some_and(|c| c.is_alphanumeric())
}

/// Makes a map of keys and values that come in turn.
fn pair_up(children: Vec<Node>) -> Value {
    let mut children = children.into_iter();
    let next_entry = || Some(Entry { key: children.next()?, value: children.next()? });
    Value::Map(std::iter::from_fn(next_entry).collect())
}

struct TreeBuilder {
    dialect: Dialect,
    root: Node,
    /// The lists and maps whose end has not come yet, outermost first.
    unfinished: Vec<Unfinished>,
    anchors: HashMap<usize, Node>,
    /// The size of all scalars so far, and of the copies made for anchors and aliases.
    size: usize,
}

struct Unfinished {
    line: usize,
    anchor: usize,
    children: Vec<Node>,
}

/// The parser's id for a node that has no anchor.
const NO_ANCHOR: usize = 0;

impl TreeBuilder {
    fn new(dialect: Dialect) -> Self {
        let root = Node { line: 1, value: Value::Empty, runs_into_comment: false, size: 0 };
        Self { dialect, root, unfinished: Vec::new(), anchors: HashMap::new(), size: 0 }
    }

    fn open(&mut self, line: usize, anchor: usize) -> Result<(), Fault> {
        if self.unfinished.len() == MAX_DEPTH {
            return Err(Fault { line, kind: FaultKind::TooDeep });
        }
        self.unfinished.push(Unfinished { line, anchor, children: Vec::new() });
        Ok(())
    }

    fn close(&mut self, to_value: fn(Vec<Node>) -> Value) -> Result<(), Fault> {
        let Some(Unfinished { line, anchor, children }) = self.unfinished.pop() else {
            return Ok(());
        };
        let size = self.dialect.node_size + children.iter().map(|child| child.size).sum::<usize>();
        self.attach(
            Node { line, value: to_value(children), runs_into_comment: false, size },
            anchor,
        )
    }

    fn add_alias(&mut self, line: usize, anchor: usize) -> Result<(), Fault> {
        let node = self.anchors.get(&anchor).cloned();
        let node = node.ok_or(Fault { line, kind: FaultKind::AliasOfItself })?;
        self.count(line, node.size)?;
        self.attach(node, NO_ANCHOR)
    }

    fn count(&mut self, line: usize, size: usize) -> Result<(), Fault> {
        self.size += size;
        if self.size > self.dialect.max_size {
            return Err(Fault { line, kind: FaultKind::TooLarge });
        }
        Ok(())
    }

    /// Puts a finished node into its parent, or makes it the root.
    fn attach(&mut self, node: Node, anchor: usize) -> Result<(), Fault> {
        if anchor != NO_ANCHOR {
            self.count(node.line, node.size)?;
            self.anchors.insert(anchor, node.clone());
        }
        if let Some(parent) = self.unfinished.last_mut() {
            parent.children.push(node);
        } else if matches!(self.root.value, Value::Empty) {
            self.root = node;
        } else if !matches!(node.value, Value::Empty) {
            return Err(Fault { line: node.line, kind: FaultKind::SecondDocument });
        }
        Ok(())
    }
}
