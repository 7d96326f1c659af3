//! Saves repositories, with their uncommitted work, into a store that plain git can read.
//! `docs/backups.md` states the store's layout, which later releases must open.
//!
//! It never writes to what it saves. Start reading at [`Store::take`]. The modules [`files`],
//! [`glance`], [`objects`] and [`disk`] also serve the worktree pool, which saves work in the same
//! way.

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

pub use store::{Snapshot, Store, init};
pub use take::Taken;
