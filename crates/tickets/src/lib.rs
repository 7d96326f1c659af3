//! Reads the tickets in `.scratch/<feature>/issues/NN-slug.md`, and works out which of them can
//! run.
//!
//! It never runs a ticket. A blocker that it cannot understand keeps the ticket waiting, and is
//! never read as no blocker.
//!
//! Start with `ticket.rs` for one ticket, then `plan.rs` for the order in which they run.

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
