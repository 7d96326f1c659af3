//! The repository's `pre-commit` and `commit-msg` hooks: which there are, and how they are run on a
//! change.

mod discovery;
mod owner;
mod programs;
mod run;

pub use self::discovery::{FoundHooks, HookSource, find_hooks};
pub(crate) use self::owner::copy_owners_hooks;
pub(crate) use self::run::{Refusal, TargetHooks};

const PRE_COMMIT: &str = "pre-commit";
const COMMIT_MSG: &str = "commit-msg";

/// The hooks that Relay runs under `hooks: run`, in their order.
pub const HOOKS_THAT_RUN: [&str; 2] = [PRE_COMMIT, COMMIT_MSG];
