//! overnight-kit's formats: the file of prompts, its state, its resume rules and its events. No
//! I/O.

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
