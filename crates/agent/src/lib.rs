//! Runs a coding agent once, and says how the run ended and what it cost.
//!
//! The ending comes from structured events and exit codes, never from phrases in the agent's prose.
//! `Finished` says only that the agent stopped of its own accord; whether the work is good is for the caller to check.

mod claude;
mod judge;
mod outcome;
mod preflight;
mod price;
mod render;
mod request;
mod reset;
mod run;
mod stream;

pub use outcome::{Ending, Outcome, Progress, Usage, Window};
pub use preflight::{billing, preflight};
pub use render::render_log_line;
pub use request::{Inquiry, Provider, Request};
pub use run::run;
