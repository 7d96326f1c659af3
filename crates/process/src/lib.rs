//! Runs child processes within limits and ends everything that they started.
//!
//! A process group is not enough for that: agents run each shell command in a session of its own.
//! So every descendant carries a [`Marker`] in its environment, by which any process can find it
//! later. One whose environment is hidden or cleared is found by the folder that it works in. All
//! that differs between Linux and macOS, and all unsafe code, is in the `platform` module.
//!
//! It never decides what to run, or what a result means. Start at [`Spec`] and [`run()`];
//! `sweep.rs` finds and ends what is left.

mod background;
mod call;
mod footprint;
mod lock;
mod machine;
mod marker;
mod output;
mod platform;
mod run;
mod spec;
mod sweep;
mod traffic;
mod writers;

pub use background::{Awake, Background, keep_awake, spawn_detached};
pub use call::{Call, note_calls_in};
pub use lock::Lock;
pub use machine::{
    config_dir, former_state_dir, free_bytes, free_port, hostname, is_root, shared_dir,
    shell_quote, state_dir, terminal_width, user_id, which,
};
pub use marker::Marker;
pub use output::{Stream, append_to_log, plain_text};
pub use platform::{
    NETWORK_NAMES_HOST, SEES_WRITERS, SERVICE_MANAGER, awake_clock, boot_id, hardware_id,
    ignores_hangup,
};
pub use run::{End, Finished, run, run_lines};
pub use spec::{Signal, Spec};
pub use sweep::{adopt_orphans, end_descendants, is_alive, kill, terminate, terminate_group};
pub use traffic::Traffic;
pub use writers::{Writers, is_being_written};
