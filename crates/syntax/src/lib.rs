//! Parses a repository's source files, so that the gate and the proof read code, not lines.
//!
//! It never does I/O and never runs what it reads. Start reading at [`TestFile`].

pub mod attributes;
mod grammar;
mod test_file;

pub use grammar::{Grammar, ancestors, children, descendants};
pub use test_file::{Mark, MarkKind, Test, TestFile};
pub use tree_sitter::{Node, Tree};
