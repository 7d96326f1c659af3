//! Stories about the safety layer, through the real binaries on real git.

mod acp;
mod budgets;
mod crashes;
mod credentials;
mod preflight;
mod sandbox;
mod sandboxed_agents;
mod service;
mod stalls;
mod switches;
