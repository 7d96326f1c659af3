//! All of Relay's use of git: commands, objects, merges, signatures and large files. Everything
//! here works in a bare repository, and on git 2.39.
//!
//! It knows nothing of briefs, runs no hook and never prompts. Start reading at [`Git`] in
//! `command.rs`.

mod command;
mod commits;
mod diff;
mod history;
mod index_file;
mod lfs;
mod merge;
mod objects;
mod sign;
mod store;
#[cfg(test)]
mod tests;

pub use command::{Git, Limit, Output};
pub use diff::Change;
pub use history::{Commit, is_branch_name, is_ref_name};
pub use index_file::{Comparison, IndexFile};
pub use lfs::{LFS_SETTINGS, LargeFile, LfsTransfer};
pub use merge::Merge;
pub use objects::{Edit, Entry, PACK_FROM, blob_id};
pub use sign::Signer;

/// The full id of an object, in hex.
pub type Oid = String;

/// The start of an id, as people read it.
pub fn short(id: &str) -> &str {
    id.get(..8).unwrap_or(id)
}
