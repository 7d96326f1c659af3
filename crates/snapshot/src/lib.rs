//! Saves repositories, with their uncommitted work, into a store that plain git can read.
//! `docs/backups.md` states the store's layout, which later releases must open.
//!
//! It never writes to what it saves. Start reading at [`Store::take`]. The modules [`files`],
//! [`glance`], [`objects`] and [`disk`] also serve the worktree pool, which saves work in the same
//! way.

mod compat;
pub mod disk;
pub mod files;
pub mod glance;
mod large_files;
pub mod objects;
mod record;
mod restore;
mod reuse;
mod shallow;
mod store;
mod take;

#[allow(deprecated, reason = "the old name is exported on purpose")]
pub use compat::init;
pub use store::{Snapshot, Store, init_bare, init_checkout};
pub use take::Taken;
