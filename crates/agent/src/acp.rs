//! The bridge that makes a command of any agent that speaks the Agent Client Protocol.
//!
//! The bridge is a process of its own, so that it runs inside the sandbox beside its agent. It
//! reads the prompt on standard input, and prints a line of JSON for each thing that happens.
//!
//! Start reading at `bridge.rs`, which holds the conversation. `turn.rs` follows it and decides
//! what the agent may do, and `failure.rs` tells a failure of the model's service from others.

mod bridge;
mod failure;
pub(crate) mod line;
mod turn;

use relay_config::AcpAgent;

pub use bridge::bridge;
pub use turn::Guard;

/// The hidden command of `relay` that calls [`bridge()`].
pub const BRIDGE_COMMAND: &str = "acp-bridge";

/// The variables that tell the bridge its agent's command and model, and that it may only read.
pub(crate) const AGENT: &str = "RELAY_ACP_AGENT";
pub(crate) const MODEL: &str = "RELAY_ACP_MODEL";
pub(crate) const READ_ONLY: &str = "RELAY_ACP_READ_ONLY";

/// The known agents that are on `PATH`.
pub fn installed() -> Vec<AcpAgent> {
    let is_installed = |agent: &AcpAgent| relay_process::which(agent.program()).is_some();
    AcpAgent::ALL.iter().copied().filter(is_installed).collect()
}
