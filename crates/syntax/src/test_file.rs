//! The tests in a source file, what they assert, and what keeps any of them from running.

mod bodies;
mod go;
mod javascript;
mod python;
mod rust;
#[cfg(test)]
mod tests;

use std::ops::Range;

use tree_sitter::Node;

use crate::Grammar;

/// What a source file holds of tests. Ranges are bytes of the source.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TestFile {
    pub tests: Vec<Test>,
    pub marks: Vec<Mark>,
}

/// One test, or one that is repeated for each row of a table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Test {
    /// A name that is computed is given as its source text.
    pub name: String,
    /// All of it, with its attributes or decorators.
    pub span: Range<usize>,
    pub body: Range<usize>,
    /// How many assertions it makes, itself or through a function of the same file.
    pub assertions: usize,
}

/// A place that keeps tests from running.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mark {
    pub kind: MarkKind,
    pub start: usize,
    /// It applies to the tests that start here: one test, a group, or the file.
    pub covers: Range<usize>,
    /// It depends on something, such as the platform.
    pub is_conditional: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MarkKind {
    /// The tests are skipped, or expected to fail.
    Skip,
    /// Every other test is skipped.
    Focus,
    /// The test returns before its assertions.
    EarlyReturn,
}

impl TestFile {
    pub fn read(grammar: Grammar, source: &str) -> Self {
        let tree = grammar.parse(source);
        let root = tree.root_node();
        let mut file = match grammar {
            Grammar::Tsx | Grammar::TypeScript => javascript::read(root, source),
            Grammar::Python => python::read(root, source),
            Grammar::Rust => rust::read(root, source),
            Grammar::Go => go::read(root, source),
        };
        file.marks.sort_by_key(|mark| mark.start);
        file
    }
}

impl Mark {
    fn skip(at: Node, covers: Range<usize>, is_conditional: bool) -> Self {
        Self { kind: MarkKind::Skip, start: at.start_byte(), covers, is_conditional }
    }
}

/// The text of a node.
fn text<'a>(node: Node, source: &'a str) -> &'a str {
    &source[node.byte_range()]
}

/// The text of one of a node's fields, or nothing if it has none.
fn field<'a>(node: Node, name: &str, source: &'a str) -> &'a str {
    node.child_by_field_name(name).map_or("", |child| text(child, source))
}

/// A test's name as people read it: without its quotes, and on one line.
fn name_of(node: Node, source: &str) -> String {
    let written = text(node, source);
    let name = if node.kind().contains("string") {
        written.get(1..written.len().saturating_sub(1)).unwrap_or(written)
    } else {
        written
    };
    name.split_whitespace().collect::<Vec<_>>().join(" ")
}
