//! Runs a coding agent once, and says how the run ended and what it cost.
//!
//! The ending comes from structured events and exit codes, never from phrases in the agent's prose.
//! `Finished` says only that the agent stopped of its own accord; whether the work is good is for
//! the caller to check.

mod claude;
mod codex;
mod judge;
mod outcome;
mod pi;
mod preflight;
mod price;
mod render;
mod request;
mod reset;
mod run;
mod stream;
mod translate;

pub use outcome::{Ending, Outcome, Progress, Usage, Window};
pub use preflight::{billing, preflight};
pub use price::estimate;
pub use relay_config::Provider;
pub use render::render_log_line;
pub use request::{Inquiry, Request, closed_object};
pub use run::run;
