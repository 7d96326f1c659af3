//! The paperwork on its branch: read at one commit, written as a compare-and-swap, and kept apart from the product.

mod archive;
mod halts;
mod landing;
mod messages;
mod product;
mod pulls;
mod read;
mod stamp;
mod write;

pub use archive::{Archive, Finished};
pub use halts::{halt, lift, sound_halts};
pub use landing::{BRIEF_TRAILER, CHANGE_TRAILER, FLAG_TRAILER, Landing, MENDS_TRAILER, REVERT_TRAILER};
pub use landing::{find_landing, inert, landing_lock, landings_since, revert_of, subject};
pub use messages::Messages;
pub use product::{graft, merge_change, product};
pub use pulls::{Description, Intent, aimed, ensure_branch, inert_markers, propose};
pub use read::{Filed, Papers, Queue};
pub use stamp::Stamps;
pub use write::{Revision, free_path, update};
