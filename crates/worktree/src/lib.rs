//! Pooled worktrees, each a repository of its own with no remote, borrowing objects from Relay's
//! bare clone.
//!
//! An agent may do anything to its worktree, `.git` included, so all that Relay relies on is kept
//! beside it:
//!
//! ```text
//! POOL/N.lock        held by whoever uses the worktree
//! POOL/N/work/       the worktree
//! POOL/N/claim.json  present while the files are work that must be saved
//! POOL/N/state.json  what was checked out, and what `setup` made
//! POOL/N/indexes/    Relay's own index of the files, and of each submodule's
//! ```
//!
//! Nothing here pushes, and nothing is removed while it is claimed and unsaved.
//!
//! Start at [`Pool`], which hands out a [`Worktree`]. `checkout.rs` prepares one, and `save.rs`
//! commits what an agent left in it.

mod caches;
mod checkout;
mod copies;
mod fill;
mod history;
mod pool;
mod rollback;
mod save;
mod snapshot;
mod submodules;
mod sweep;
mod worktree;

pub use checkout::Extras;
pub use copies::{copy_in, read_copies};
pub use pool::{Listed, Pool};
pub use save::Saved;
pub use snapshot::snapshot;
pub use worktree::{Claim, Worktree};
