//! Asks the gate, tests the candidate, drives the browser, and lands what passes. It never writes
//! code.
//!
//! What lands is exactly the product tree that was examined, as one commit. Each pass first looks
//! at what really happened, so that nothing lands twice.
//!
//! Start at `review.rs`, which follows one review from the gate to the landing. The decisions are
//! in `verdict.rs`, `recover.rs` finds a landing that was never recorded, and `ahead.rs` checks the
//! changes that wait for the slot.

mod ahead;
mod browse;
mod cache;
mod check;
mod examine;
mod integration;
mod land;
mod limits;
mod merge;
mod morning;
mod opinion;
mod preview;
mod production;
mod proof;
mod pull;
mod record;
mod recover;
mod review;
mod rollup;
mod submission;
#[cfg(test)]
mod tests;
mod verdict;
mod worker;
mod workspace;

use std::time::Duration;

use anyhow::Result;
use relay_paperwork::{Papers, aimed, alert_on_halts, awaits_recovery, report_force_pushes};
use relay_project::{Alarm, Switch};
use relay_protocol::Turn;
use relay_role::{NextWake, PassContext, Role};

pub use crate::ahead::AHEAD_SCOPE;
pub use crate::browse::{check_folder, settings as browser_settings, sign_in};
pub use crate::check::{Checked, check_change};
pub use crate::worker::check_on_worker;

/// The reviewer. What it remembers between passes only saves time.
#[derive(Debug, Default)]
pub struct Reviewer {
    integration_sync: integration::IntegrationSync,
    morning: morning::RollUp,
    cache: cache::ReviewCache,
}

/// Why a step got no result. None of these says anything about the change.
#[derive(Debug)]
enum NoResult {
    /// A switch or a signal.
    Interrupted,
    /// Only a person can get the review further. This is the alert that tells them.
    Stalled(Alarm),
    NextWake(NextWake),
    Failed(anyhow::Error),
}

type ReviewResult<T> = Result<T, NoResult>;

impl NoResult {
    /// Waits a short time for something that sends no event, such as CI.
    fn poll_again(poll: Duration, what: String) -> Self {
        Self::NextWake(NextWake::Until(chrono::Utc::now() + poll.min(merge::LONGEST_POLL), what))
    }
}

impl From<anyhow::Error> for NoResult {
    fn from(error: anyhow::Error) -> Self {
        if error.is::<relay_build::Stopped>() { Self::Interrupted } else { Self::Failed(error) }
    }
}

impl Role for Reviewer {
    fn name(&self) -> &'static str {
        "reviewer"
    }

    fn process_scope(&self) -> Option<&'static str> {
        Some("review")
    }

    fn pass(&mut self, context: &PassContext) -> Result<NextWake> {
        let project = context.project;
        alert_on_halts(project)?;
        let interrupted = || {
            project.switch().map_or(NextWake::Again, |switch| NextWake::Halted(switch.to_string()))
        };
        let worked = self.work(context);
        self.cache.ahead.follow_queue(context);
        match worked {
            Ok(next_wake) => project.set_alarms("review", &[]).map(|()| next_wake),
            Err(NoResult::NextWake(next_wake)) => Ok(next_wake),
            Err(NoResult::Interrupted) => Ok(interrupted()),
            // What went wrong may be only that its processes were ended.
            Err(_) if context.interrupted() => Ok(interrupted()),
            Err(NoResult::Failed(error)) => Err(error),
            Err(NoResult::Stalled(mut alarm)) => {
                let slot = Papers::read(project)?.slot;
                if slot.turn() == Turn::Reviewer {
                    alarm.text += &relay_paperwork::about_slot(project, &slot);
                }
                project.set_alarms("review", std::slice::from_ref(&alarm))?;
                Ok(NextWake::Stuck(project.redact(alarm.text.lines().next().unwrap_or_default())))
            }
        }
    }
}

impl Reviewer {
    fn work(&mut self, context: &PassContext) -> ReviewResult<NextWake> {
        let project = context.project;
        if project.switch() == Some(Switch::Stop) {
            return Err(NoResult::Interrupted);
        }
        report_force_pushes(project, &|| context.ending())?;
        let papers = Papers::read(project)?;
        if awaits_recovery(&papers.slot) {
            return Ok(NextWake::Halted(papers.halted(project).unwrap_or_default()));
        }
        limits::lift_spent_budget(context)?;
        let integration_sync =
            self.integration_sync.run(context).and_then(|()| Ok(self.morning.keep(context)?));
        let papers = Papers::read(project)?;
        let aimed =
            (papers.slot.turn() == Turn::Reviewer).then(|| aimed(project, &papers)).transpose()?;
        let context = &context.on(aimed.as_ref().unwrap_or(project));
        if aimed.is_some() && recover::record_landing(context, &papers)? {
            return Ok(NextWake::Again);
        }
        integration_sync?;
        if papers.slot.turn() != Turn::Reviewer {
            self.cache.forget_change();
            production::look_again(context)?;
            return Ok(papers.halted(project).map_or(NextWake::Idle, NextWake::Halted));
        }
        review::review(context, &papers, &mut self.cache)
    }
}
