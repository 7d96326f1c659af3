//! Runs a coding agent once, and says how the run ended and what it cost.
//!
//! It never judges the work: `Finished` says only that the agent stopped by itself. It never takes
//! the ending from the agent's prose, only from structured events and exit codes.
//!
//! Start reading at [`run()`]. Each provider has a file in `providers/`, which starts its program
//! and turns its output into the events of `event.rs`. `state.rs` adds those up, `judge.rs` decides
//! how the run ended, and `render.rs` shows them to a person.

pub mod acp;
mod api_error;
#[cfg(test)]
mod contract;
mod event;
mod judge;
mod outcome;
mod preflight;
mod price;
mod providers;
mod render;
mod request;
mod reset;
mod run;
mod state;

pub use outcome::{Ending, Outcome, Progress, Usage, Window};
pub use preflight::{billing, preflight};
pub use providers::claude::estimate;
pub use relay_config::Provider;
pub use render::render_log_line;
pub use request::{Inquiry, Request, closed_object};
pub use run::{Wrap, run, run_wrapped};
