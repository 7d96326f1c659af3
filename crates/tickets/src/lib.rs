//! Tickets in `.scratch/<feature>/issues/NN-slug.md`, as people write them, and which of them can
//! run.
//!
//! A blocker that cannot be understood keeps its ticket waiting. It is never read as none.

mod blockers;
mod compat;
mod feature;
mod fields;
mod plan;
#[cfg(test)]
mod tests;
mod ticket;

pub use crate::blockers::Blocker;
pub use crate::compat::*;
pub use crate::feature::{Feature, SCRATCH, features};
pub use crate::plan::{Step, TicketOutlook, plan};
pub use crate::ticket::{READY, Ticket};
