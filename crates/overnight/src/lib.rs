//! The formats of overnight-kit, which `relay prompts` is compatible with: the file of prompts, its
//! state, its rules for resuming and its events.
//!
//! It never does I/O, and knows nothing of briefs.
//!
//! Start with `file.rs` for the prompts, then `resume.rs` for where a second run carries on.

mod compat;
mod event;
mod file;
mod reader;
mod resume;
mod state;
#[cfg(test)]
mod tests;

pub use crate::compat::*;
pub use crate::event::{Event, EventPrompt};
pub use crate::file::{Batch, Ci, MAX_FILE, Prompt, STRATEGIES};
pub use crate::resume::{Mode, Resume, resume};
pub use crate::state::{BatchState, Completion};
