//! Runs a command where it can reach only its worktree and the hosts that are allowed.
//!
//! The isolation is bubblewrap's on Linux, and Seatbelt's on macOS. Relay adds only a proxy.
//!
//! ```text
//! caller ── launcher (proxy) ── bwrap ── helper (forwards ports and signals) ── command
//! ```
//!
//! Start at [`Policy`], which turns a command into one that starts the [`launch`]er. `view.rs`
//! decides which files the command sees, and `hosts.rs` which hosts it reaches.

mod bridge;
mod bubblewrap;
mod helper;
mod hosts;
mod launch;
mod login;
mod packages;
mod policy;
mod proxy;
mod refusal;
mod seatbelt;
mod toolchains;
mod view;

pub use helper::run_inside;
pub use hosts::is_public;
pub use launch::{CANNOT_START, check, launch};
pub use login::KEY_VARIABLES;
pub use packages::package_hosts;
pub use policy::Policy;
pub use refusal::{refusals_note, refused_hosts};

/// The hidden commands of `relay` that run [`launch`] and [`run_inside`].
pub const LAUNCH_COMMAND: &str = "sandbox-launch";
pub const HELPER_COMMAND: &str = "sandbox-helper";

/// Compiles a pattern that is written in this crate.
fn pattern(text: &str) -> regex::Regex {
    regex::Regex::new(text).expect("a valid pattern")
}
