//! The role that takes briefs in, schedules and starts builds, fills the slot, and files the briefs
//! that have ended.
//!
//! It never merges, and never gives a verdict.
//!
//! Start with `Watch::pass` below. A pass has two rounds of read, decide and act. The first deals
//! with the outside: it takes in what people said on the forge, clears up after dead builds and
//! publishes those that passed. The second reads a
//! `World`, lets `decide` make a `PassPlan` of it with no I/O, commits that as one paperwork
//! commit, and only then acts on it. After a crash at any point, the next pass finds the same facts
//! or later ones.

mod act;
mod alarms;
mod builds;
mod compat;
mod decide;
mod facts;
mod plan;
mod publish;
mod pulls;
mod rehearse;
mod rejections;
mod reverts;
mod setbacks;
mod tidy;
mod world;

use anyhow::Result;
use relay_paperwork::Papers;
use relay_process::Awake;
use relay_project::{JointPush, Project, Switch};
use relay_role::{NextWake, PassContext, Role};

pub use crate::builds::end_builds;
pub use crate::compat::*;
use crate::publish::Pushes;
pub use crate::rehearse::rehearse;
pub use crate::setbacks::forget_setbacks;

/// The role.
#[derive(Default)]
pub struct Watch {
    landings: facts::LandingCache,
    pulls: pulls::PullCache,
    reverts: reverts::RevertLog,
    inbox: relay_inbox::Inbox,
    pushes: Pushes,
    awake: Option<Awake>,
}

impl Role for Watch {
    fn name(&self) -> &'static str {
        "watch"
    }

    fn pass(&mut self, context: &PassContext) -> Result<NextWake> {
        let project = context.project;
        let papers = Papers::read(project)?;
        if let Some(refusal) = other_runner(project, &papers).filter(|_| !context.take_over) {
            end_builds(project);
            return Ok(NextWake::Stuck(refusal));
        }
        if project.switch().is_some() {
            end_builds(project);
        }
        if project.switch() == Some(Switch::Stop) {
            return Ok(NextWake::Halted(Switch::Stop.to_string()));
        }
        // The paperwork may be an old version. Builds go on, and their results wait.
        if relay_paperwork::awaits_recovery(&papers.slot) {
            relay_paperwork::report_force_pushes(project, &|| context.ending())?;
            relay_paperwork::alert_on_halts(project)?;
            return Ok(NextWake::Halted(papers.halted(project).unwrap_or_default()));
        }
        self.inbox.read(project, &|| context.interrupted())?;
        if project.switch().is_none() && self.reverts.notice(context)? {
            return Ok(NextWake::Again);
        }
        let papers = Papers::read(project)?;
        let mut world = facts::look(project, &papers)?;

        builds::supervise(project)?;
        builds::read(&project.home, &mut world);
        builds::clear_up(project, &world)?;
        let pushes = self.pushes.where_possible(project);
        let has_put_off = pushes == Pushes::OneByOne && publish::put_off_a_wave(&mut world);
        let mut moves = publish::passed_builds(context, &mut world, pushes)?;
        rejections::close_pulls(context, &mut world)?;

        let _landing_lock =
            facts::complete(context, &papers, &mut world, &mut self.landings, &mut self.pulls)?;
        let plan = decide::decide(&world);
        if pushes == Pushes::WithPaperwork && world.switch.is_none() {
            moves.extend(tidy::deletions(&world, &plan));
        }
        match act::commit(context, &papers, &world, &plan, &moves)? {
            JointPush::Landed => self.pushes = Pushes::WithPaperwork,
            JointPush::Raced => return Ok(NextWake::Again),
            JointPush::Declined => {
                self.pushes = Pushes::OneByOne;
                return Ok(NextWake::Again);
            }
        }
        act::carry_out(context, &world, &plan)?;
        alarms::set_alarms(project, &world, &plan)?;
        tidy::tidy(context, &plan);
        let is_at_work = plan.next_wake.is_moving() || plan.slot_is_taken();
        if !is_at_work {
            self.awake = None;
        } else if self.awake.is_none() {
            self.awake = relay_process::keep_awake();
        }
        Ok(if has_put_off { NextWake::Again } else { plan.next_wake })
    }
}

/// Why this machine may not run the paperwork, if another one does.
pub fn other_runner(project: &Project, papers: &Papers) -> Option<String> {
    let runner = papers.other_runner()?;
    let branch = &project.paperwork;
    Some(format!(
        "{runner} is the runner of the paperwork on {branch}; to run it here instead, pass --take-over"
    ))
}
