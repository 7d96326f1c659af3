//! Runs a role: one pass, or pass after pass, under a lock and with a heartbeat. A file event only
//! brings the next pass forward, and each pass reads what is really there.
//!
//! It never decides what a role does. Start reading at [`Role`], then `runner.rs`.

mod clock;
mod compat;
mod context;
mod courier;
mod locks;
mod log;
mod runner;
mod signals;
mod task;
mod wake;

use anyhow::Result;
use chrono::{DateTime, Utc};

pub use crate::clock::{Deadline, is_too_far_ahead, time_since};
pub use crate::compat::*;
pub use crate::context::PassContext;
pub use crate::courier::with_courier;
pub use crate::log::start_logging;
pub use crate::runner::{Options, Report, Runner};
pub use crate::signals::Signals;
pub use crate::task::Task;
pub use crate::wake::nudge;

/// The watchdog's alerts for a remote and for a service that do not answer. A role that fails
/// meanwhile adds none.
pub const SILENCE_ALERTS: [&str; 2] = ["watchdog:remote", "watchdog:no answer"];

/// One of Relay's programs.
pub trait Role: Send {
    /// The role's name on the command line.
    fn name(&self) -> &'static str;

    /// Reads, decides and acts, once. After an error the pass is tried again, so it must be safe to
    /// repeat.
    fn pass(&mut self, context: &PassContext) -> Result<NextWake>;

    /// True for a role that goes by the clock alone: no file event wakes it, and nothing is fetched
    /// for it.
    fn on_timer(&self) -> bool {
        false
    }

    /// The scope of the [`marker`](relay_project::Project::marker) on the processes that a pass
    /// starts. Before a pass, the runner ends those that an earlier pass or run has left behind. A
    /// pass that returns [`NextWake::Idle`] must leave none.
    fn process_scope(&self) -> Option<&'static str> {
        None
    }
}

/// Why a pass ended, and so when the next is due. Each text says what the role is waiting for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NextWake {
    /// It changed something, and there may be more to do at once.
    Again,
    /// The role has nothing to do.
    Idle,
    /// Work that it started is under way in other processes; something else falls due at the time
    /// given.
    Busy(Option<DateTime<Utc>>, String),
    /// A wait with a known end. `relay run` waits for it.
    Until(DateTime<Utc>, String),
    /// A wait with no known end, at which `relay run` gives up. It is looked at again on each poll.
    Stuck(String),
    /// A switch or a `Halt:` line forbids its work.
    Halted(String),
}

impl NextWake {
    /// Whether something more will happen with no help from anyone.
    pub fn is_moving(&self) -> bool {
        matches!(self, Self::Again | Self::Busy(..) | Self::Until(..))
    }

    /// When the wait ends, if that is known.
    pub fn until(&self) -> Option<DateTime<Utc>> {
        match self {
            Self::Until(time, _) | Self::Busy(Some(time), _) => Some(*time),
            _ => None,
        }
    }

    /// What the role is doing meanwhile, for `relay status`.
    pub fn describe(&self) -> String {
        match self {
            Self::Again => "working".into(),
            Self::Idle => "idle".into(),
            Self::Busy(_, text) | Self::Stuck(text) => text.clone(),
            Self::Until(time, text) => format!("{text}, until {}", local_time(*time)),
            Self::Halted(text) => format!("halted: {text}"),
        }
    }
}

/// A time as the owner's clock shows it, with the day unless it is today.
pub fn local_time(time: DateTime<Utc>) -> String {
    let time = time.with_timezone(&chrono::Local);
    let today = chrono::Local::now().date_naive();
    time.format(if time.date_naive() == today { "%H:%M:%S" } else { "%a %-d %b %H:%M" }).to_string()
}
