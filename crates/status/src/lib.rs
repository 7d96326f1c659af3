//! Shows what Relay is doing, for people and programs: the overview, the logs and the live screen.
//!
//! It never changes the paperwork, and needs no role to be running. The watchdog judges the same
//! [`Facts`], so the two agree on what each brief is waiting for.
//!
//! Start with [`status`]. `facts.rs` reads, `stage.rs` asks the lifecycle where each brief stands,
//! and `overview.rs` makes the values that are printed.

mod compat;
mod display;
mod facts;
mod headline;
mod landed;
mod logs;
mod overview;
mod rows;
mod screen;
mod stage;
#[cfg(test)]
mod tests;
mod words;

use std::time::{Duration, Instant};

use anyhow::Result;
use relay_project::Project;

pub use crate::compat::*;
pub use crate::facts::{Build, Facts, Queue, ROLES, all_roles};
pub use crate::landed::{RollUp, needs_a_look};
pub use crate::logs::{LogOptions, log_tail, write_logs};
pub use crate::overview::{OverallState, Overview};
pub use crate::rows::BriefRow;
pub use crate::screen::Screen;
pub use crate::stage::Stage;
pub use crate::words::{safe, span};

/// How long a person will wait for the remote.
const FETCH_LIMIT: Duration = Duration::from_secs(5);

/// Asks the remote, and describes everything. A remote that does not answer is part of the answer.
pub fn status(project: &Project) -> Result<Overview> {
    let unreachable = std::thread::scope(|scope| {
        let fetch = scope.spawn(|| fetch_within(project, Duration::ZERO, FETCH_LIMIT, &|| false));
        // Read the queue while the fetch runs. Most briefs will not have changed, so this saves
        // time on a long queue.
        relay_paperwork::Papers::read_ahead(project);
        fetch.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    });
    Ok(Overview::of(project, &Facts::gather(project), unreachable.as_deref()))
}

/// Fetches unless someone has within `fresh`, and says what went wrong if that did not work within
/// `limit`.
pub fn fetch_within(
    project: &Project,
    fresh: Duration,
    limit: Duration,
    cancel: &dyn Fn() -> bool,
) -> Option<String> {
    let started = Instant::now();
    let error = project.fetch_unless(fresh, &|| cancel() || started.elapsed() > limit).err()?;
    Some(match started.elapsed() > limit {
        true => format!("no answer from {} within {}", project.clone.remote(), span(limit)),
        false => project.redact(&format!("{error:#}")),
    })
}
