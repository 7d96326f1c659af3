//! Parses a repository's source files, so that the gate and the proof read code, not lines.
//!
//! It never does I/O and never runs what it reads. Start reading at [`Grammar`].

mod grammar;

pub use grammar::{Grammar, descendants};
pub use tree_sitter::{Node, Tree};
