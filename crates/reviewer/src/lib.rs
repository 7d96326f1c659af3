//! Asks the gate, tests the candidate, drives the browser, and lands what passes. It never writes code.
//!
//! What lands is exactly the product tree that was examined, as one commit. Each pass first looks at what really
//! happened, so that nothing lands twice.

mod bench;
mod browse;
mod case;
mod examine;
mod integration;
mod land;
mod limits;
mod memory;
mod merge;
mod morning;
mod opinion;
mod preview;
mod production;
mod pull;
mod record;
mod recover;
mod review;
mod rollup;
#[cfg(test)]
mod tests;
mod verdict;

use std::time::Duration;

use anyhow::Result;
use relay_paperwork::{Papers, aimed, awaits_recovery, report_force_pushes, sound_halts};
use relay_project::{Alarm, Project, Switch};
use relay_protocol::Turn;
use relay_role::{Rest, Role, Shift};

pub use crate::browse::{check_folder, settings as browser_settings, sign_in};

/// The reviewer. What it remembers between passes only saves time.
#[derive(Debug, Default)]
pub struct Reviewer {
    upkeep: integration::Upkeep,
    morning: morning::RollUp,
    memory: memory::Memory,
    /// Whether the last pass had nothing to do, and so can have left no process behind.
    was_idle: bool,
}

/// Why a step got no result. None of these says anything about the change.
#[derive(Debug)]
enum Pause {
    /// A switch or a signal.
    Interrupted,
    /// A stall for a person to end, with its one alert.
    Stalled(Alarm),
    Rest(Rest),
    Failed(anyhow::Error),
}

type Step<T> = Result<T, Pause>;

impl Pause {
    /// A wait for something outside that sends no event.
    fn glance(project: &Project, what: String) -> Self {
        Self::Rest(Rest::Until(chrono::Utc::now() + project.config.poll.min(merge::GLANCE), what))
    }
}

impl From<anyhow::Error> for Pause {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(error)
    }
}

impl Role for Reviewer {
    fn name(&self) -> &'static str {
        "reviewer"
    }

    fn pass(&mut self, shift: &Shift) -> Result<Rest> {
        let project = shift.project;
        if !std::mem::take(&mut self.was_idle) {
            project.marker("review").sweep(Duration::from_secs(2));
        }
        sound_halts(project)?;
        let interrupted = || project.switch().map_or(Rest::Again, |switch| Rest::Halted(switch.to_string()));
        match self.work(shift) {
            Ok(rest) => {
                self.was_idle = rest == Rest::Idle;
                project.sound("review", &[]).map(|()| rest)
            }
            Err(Pause::Rest(rest)) => Ok(rest),
            Err(Pause::Interrupted) => Ok(interrupted()),
            // What went wrong may be only that its processes were ended.
            Err(_) if shift.interrupted() => Ok(interrupted()),
            Err(Pause::Failed(error)) => Err(error),
            Err(Pause::Stalled(alarm)) => {
                project.sound("review", std::slice::from_ref(&alarm))?;
                Ok(Rest::Stuck(project.redact(alarm.text.lines().next().unwrap_or_default())))
            }
        }
    }
}

impl Reviewer {
    fn work(&mut self, shift: &Shift) -> Step<Rest> {
        let project = shift.project;
        if project.switch() == Some(Switch::Stop) {
            return Err(Pause::Interrupted);
        }
        report_force_pushes(project, &|| shift.ending())?;
        let papers = Papers::read(project)?;
        if awaits_recovery(&papers.slot) {
            return Ok(Rest::Halted(papers.halted(project).unwrap_or_default()));
        }
        limits::lift_spent_budget(shift)?;
        let upkeep = self.upkeep.run(shift).and_then(|()| Ok(self.morning.keep(shift)?));
        let papers = Papers::read(project)?;
        let aimed = (papers.slot.turn() == Turn::Reviewer).then(|| aimed(project, &papers)).transpose()?;
        let shift = &shift.on(aimed.as_ref().unwrap_or(project));
        if aimed.is_some() && recover::record_landing(shift, &papers)? {
            return Ok(Rest::Again);
        }
        upkeep?;
        if papers.slot.turn() != Turn::Reviewer {
            self.memory.forget_change();
            production::look_again(shift)?;
            return Ok(papers.halted(project).map_or(Rest::Idle, Rest::Halted));
        }
        review::review(shift, &papers, &mut self.memory)
    }
}
