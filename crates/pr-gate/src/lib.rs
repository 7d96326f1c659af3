//! Says whether a change may merge. It changes nothing.

pub mod diff;
pub mod scope;
mod shell;
pub mod weakening;

pub use diff::{FileChange, conflict_markers};
pub use scope::scope_holds;
pub use weakening::weakenings;
