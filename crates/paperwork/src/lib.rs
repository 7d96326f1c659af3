//! Reads and writes the paperwork on its branch: the queue, the two status files and the switches.
//!
//! It never force-pushes, and never mixes product code into a paperwork commit. A write is a
//! compare-and-swap: a writer that loses the race reads again and decides again.
//!
//! Start with [`Papers`] in `read.rs`, then [`Revision`] and [`update`] in `write.rs`.

mod archive;
mod compat;
mod force_push;
mod halts;
mod landing;
mod links;
mod messages;
mod own_work;
mod places;
mod product;
mod pulls;
mod read;
mod stamp;
mod write;

pub use crate::compat::*;
pub use archive::{Archive, Finished};
pub use force_push::{awaits_recovery, recover, report_force_pushes};
pub use halts::{add_halt, alert_on_halts, lift_halt};
pub use landing::{
    BRIEF_TRAILER, CHANGE_TRAILER, FLAG_TRAILER, Landing, MENDS_TRAILER, REVERT_TRAILER,
};
pub use landing::{find_landing, inert, landing_lock, landings_since, revert_of};
pub use links::{ISSUE_SOURCE, about_slot, forge_links, issue_number, link};
pub use messages::{Messages, PAPERWORK_TRAILER};
pub use own_work::{BASE_TRAILER, fork_point, removed_history};
pub use places::{Place, Places, ROLLED_UP_TRAILER, before_landing, unrolled};
pub use product::{graft, merge_as_forge, merge_change, product};
pub use pulls::{Description, Intent, aimed, ensure_branch, inert_markers, propose};
pub use read::{Filed, Papers, Queue};
pub use stamp::Stamps;
pub use write::{Revision, free_path, update};
