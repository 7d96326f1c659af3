//! Asks production whether it looks right, and which commit it runs.
//!
//! No answer is a failure, never a pass. What the probes print may hold a command's output: redact
//! it before it is shown.
//!
//! It never judges a merge; the canary does. Start at [`round()`], which runs each probe once.

mod ask;
mod judge;
mod markers;
mod revision;
mod round;

pub use ask::Place;
pub use judge::{Answer, Finding, judge};
pub use markers::outdated_markers;
pub use relay_config::{Probe, Revision, UrlProbe};
pub use revision::{commit_ids, revision};
pub use round::{Outcome, Round, round, try_round};
