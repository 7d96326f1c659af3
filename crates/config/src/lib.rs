//! Relay's settings: `relay.yaml`, and the variables that it refers to.
//!
//! [`Config::parse`] never does I/O, and never returns a value that it has not checked, so its
//! users need not check again. An error never holds the value of a variable.
//!
//! Start reading at [`Config`] in `settings.rs`, and then at `read.rs`, which fills it in. Each
//! larger section of the settings has a file of its own, and reads its values through `field.rs`.

mod acp;
mod agent;
mod budget;
mod compat;
mod error;
mod field;
mod nomad;
mod overlay;
mod pattern;
mod probes;
mod proof;
mod read;
mod retry;
mod review;
mod routine;
mod rules;
mod sandbox;
mod secrets;
mod services;
mod settings;
mod sinks;
mod values;
mod variables;
mod yaml;

pub use acp::AcpAgent;
pub use agent::{Agent, Provider, THINKING};
pub use budget::{Budget, Window};
pub use chrono_tz::Tz;
pub use error::Error;
pub use nomad::{Driver, Nomad, Runner};
pub use overlay::{excerpt, overlay};
pub use pattern::{LetterCase, Pattern};
pub use probes::{PageProbe, Probe, Revision, UrlProbe};
pub use proof::{BrowserProof, ProofMode, ProofSettings};
pub use retry::{Retry, RetryFrom, backoff};
pub use review::{Preview, Review, Scheme};
pub use routine::{Board, Memory, Routine, Rule, Stages};
pub use rules::{CountedChecks, Hooks, MessageStyle, Messages, RepositoryRules, Sign};
pub use sandbox::{HostRule, SandboxSettings};
pub use secrets::References;
pub use services::{Ci, Deploys, Forge, ForgeKind, Host, Issues, OnTimeout, WhenAbsent};
pub use settings::{Backup, Canary, Config, Deliver, Digest, NoChange, OnHold, Scope, Watchdog};
pub use sinks::{Channel, Email, Sink, SinkLevel, Tls};
pub use variables::Variables;

/// The name of the settings file, at the top of the owner's checkout.
pub const FILE_NAME: &str = "relay.yaml";

/// The largest settings or env file that is read, in bytes.
pub const MAX_SIZE: usize = 1024 * 1024;
