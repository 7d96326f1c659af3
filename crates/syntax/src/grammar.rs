//! The languages that Relay can parse.

use tree_sitter::{Language, Node, Parser, Tree};

/// A language that Relay has a parser for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grammar {
    /// JavaScript, and TypeScript with JSX. One grammar reads both.
    Tsx,
    /// TypeScript without JSX, where `<T>value` is a cast.
    TypeScript,
    Python,
    Rust,
    Go,
}

impl Grammar {
    /// The grammar of the file at `path`, by its extension.
    pub fn of(path: &str) -> Option<Self> {
        match path.rsplit_once('.')?.1 {
            "js" | "jsx" | "mjs" | "cjs" | "tsx" => Some(Self::Tsx),
            "ts" | "mts" | "cts" => Some(Self::TypeScript),
            "py" | "pyi" => Some(Self::Python),
            "rs" => Some(Self::Rust),
            "go" => Some(Self::Go),
            _ => None,
        }
    }

    /// Parses `source`. What is not valid becomes error nodes, and the rest is still read.
    pub fn parse(self, source: &str) -> Tree {
        let mut parser = Parser::new();
        parser.set_language(&self.language()).expect("the grammars match the parser's version");
        parser.parse(source, None).expect("a parser with a language and no limit gives a tree")
    }

    fn language(self) -> Language {
        match self {
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX.into(),
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
            Self::Python => tree_sitter_python::LANGUAGE.into(),
            Self::Rust => tree_sitter_rust::LANGUAGE.into(),
            Self::Go => tree_sitter_go::LANGUAGE.into(),
        }
    }
}

/// `root` and every node below it, in the order of the source. It does not recurse, so deep nesting
/// cannot overflow the stack.
pub fn descendants(root: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let mut cursor = Some(root.walk());
    std::iter::from_fn(move || {
        let walker = cursor.as_mut()?;
        let node = walker.node();
        if !walker.goto_first_child() {
            while !walker.goto_next_sibling() {
                if !walker.goto_parent() {
                    cursor = None;
                    break;
                }
            }
        }
        Some(node)
    })
}

/// The named children of `node`, without its comments.
pub fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).filter(|child| !child.is_extra()).collect()
}

/// The nodes around `node`, from the nearest to the root.
pub fn ancestors(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    std::iter::successors(node.parent(), Node::parent)
}
