//! Chooses a night's work from a board, runs the stages that only read, and keeps the log
//! and the vault.
//!
//! It builds and merges nothing: work goes into the queue as briefs. A pass takes one step, and
//! records it on the log branch or in the brief, so that a night which is started again skips what
//! it has finished.
//!
//! Start at `plan.rs`, which decides each step. This file and `stages.rs` carry the steps out. Each
//! stage reads first, hands what it read to a function with no I/O, and then acts on the answer.

mod agent_log;
mod board;
mod cards;
mod code_review;
mod plan;
mod qa;
mod scan;
mod scanners;
mod stages;
mod state;
#[cfg(test)]
mod tests;
mod vault;
mod workspace;
mod wrap;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, ensure};
use chrono::{DateTime, TimeDelta, Utc};
use relay_paperwork::Papers;
use relay_project::Project;
use relay_role::{NextWake, PassContext, Role};

pub use crate::board::rehearse;
use crate::plan::{NightFacts, NightStep, next_step};
use crate::state::{Night, RoutineState};

/// The role.
#[derive(Debug, Default)]
pub struct Routine {
    board: board::BoardReader,
    /// Set once the working window has closed and the night is wrapped up, if `stages` is set and
    /// this process saw the window open. `relay run` then ends.
    pub dawn: Arc<AtomicBool>,
    saw_window_open: bool,
}

/// Fails if the settings cannot work, or the board refuses the token. An outage is left to the
/// role.
pub fn preflight(project: &Project) -> Result<()> {
    state::check_log_branch(project)?;
    match board::read(project) {
        Err(error) if !relay_http::is_passing(&error) => Err(error),
        _ => Ok(()),
    }
}

impl Role for Routine {
    fn name(&self) -> &'static str {
        "routine"
    }

    fn pass(&mut self, context: &PassContext) -> Result<NextWake> {
        let project = context.project;
        if !project.config.routine.is_on() {
            return Ok(NextWake::Idle);
        }
        let next_wake =
            if project.switch().is_none() { self.step(context) } else { Ok(NextWake::Again) };
        match project.switch() {
            Some(switch) => Ok(NextWake::Halted(switch.to_string())),
            // A step that the closing window cut short has not failed.
            None if next_wake.as_ref().is_err_and(anyhow::Error::is::<relay_build::Stopped>) => {
                Ok(NextWake::Again)
            }
            None => next_wake,
        }
    }
}

impl Routine {
    fn step(&mut self, context: &PassContext) -> Result<NextWake> {
        let project = context.project;
        let now = Utc::now();
        let budget = &project.config.budget;
        let routine = &project.config.routine;
        let papers = Papers::read(project)?;
        state::check_log_branch(project)?;
        ensure!(papers.other_runner().is_none(), "another machine is the runner of this paperwork");
        // A board that is down must not keep the night from being wrapped up.
        let synced = self.board.sync(context, &papers);
        if matches!(synced, Ok(true)) {
            return Ok(NextWake::Again);
        }
        let mut state = RoutineState::read(project)?;
        let facts = NightFacts {
            night_began: budget.day_start(now),
            closed_until: budget.closed_until(now),
            has_builds: !project.home.builds().is_empty(),
            halt: papers.halted(project),
            wants_scan: routine.security_scan,
        };
        self.saw_window_open |= facts.closed_until.is_none();
        match next_step(facts, &state.night) {
            NightStep::WaitForBuilds => {
                let soon = now + TimeDelta::seconds(1);
                Ok(NextWake::Until(soon, "waiting for the builds to end".into()))
            }
            NightStep::EndNight(opens) => {
                wrap::wrap_up(context, &mut state, &papers)?;
                let ends_run = self.saw_window_open && routine.stages.is_some();
                self.dawn.store(ends_run, Ordering::SeqCst);
                synced?;
                Ok(NextWake::Until(opens, "waiting for the working window".into()))
            }
            NightStep::Halted(cause) => {
                wrap::wrap_up(context, &mut state, &papers)?;
                synced?;
                Ok(NextWake::Halted(cause))
            }
            NightStep::BeginNight => {
                wrap::wrap_up(context, &mut state, &papers)?;
                begin_night(context, &mut state, now)?;
                Ok(NextWake::Again)
            }
            NightStep::Scan => {
                scan::scan(context, &mut state)?;
                state.save(context, "the security scan", None)?;
                Ok(NextWake::Again)
            }
            NightStep::RunStages => {
                synced?;
                if stages::advance(context, &mut self.board, &mut state, &papers)? {
                    return Ok(NextWake::Again);
                }
                if !stages::is_busy(project, &papers)? {
                    wrap::wrap_up(context, &mut state, &papers)?;
                }
                Ok(NextWake::Idle)
            }
        }
    }
}

fn begin_night(context: &PassContext, state: &mut RoutineState, now: DateTime<Utc>) -> Result<()> {
    let budget = &context.project.config.budget;
    state.night =
        Night { began: budget.day_start(now), date: budget.date(now), ..Night::default() };
    state.since.get_or_insert(now - TimeDelta::seconds(1));
    state.checked.get_or_insert(context.project.target_tip()?);
    if let Err(error) = vault::pull(context) {
        state.note(context, "Memory", format!("The vault was not pulled: {error:#}"), 0.0);
    }
    state.save(context, "a night begins", None)
}
