//! watch: takes briefs in, schedules and runs builds, fills the slot, and files what has ended. It
//! never merges.
//!
//! A pass gathers a [`world::World`], lets `decide` make a [`plan::PassPlan`] of it with no I/O,
//! commits that as one paperwork commit, and only then acts on it. A crash at any point leaves the
//! next pass the same facts or later ones.

mod act;
mod alarms;
mod builds;
mod decide;
mod facts;
mod plan;
mod pulls;
mod rehearse;
mod setbacks;
mod tidy;
mod world;

use anyhow::Result;
use relay_paperwork::Papers;
use relay_process::Awake;
use relay_project::{Project, Switch};
use relay_role::{NextWake, PassContext, Role};

pub use crate::builds::end_builds;
pub use crate::plan::{CONFLICT, is_exhausted};
pub use crate::rehearse::rehearse;
pub use crate::setbacks::forget_setbacks;

/// The role.
#[derive(Default)]
pub struct Watch {
    landings: facts::Landings,
    pulls: pulls::Known,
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
        let (world, _landing_lock) =
            facts::gather(context, &papers, &mut self.landings, &mut self.pulls)?;
        let plan = decide::decide(&world);
        if !act::commit(context, &papers, &world, &plan)? {
            return Ok(NextWake::Again);
        }
        act::carry_out(context, &world, &plan)?;
        alarms::set_alarms(project, &world, &plan)?;
        tidy::tidy(context, &plan);
        let at_work = plan.rest.is_moving() || plan.slot_is_taken();
        self.awake = self
            .awake
            .take()
            .or_else(|| at_work.then(relay_process::keep_awake)?)
            .filter(|_| at_work);
        Ok(plan.rest)
    }
}

/// Why this machine may not run the paperwork, if another one does.
pub fn other_runner(project: &Project, papers: &Papers) -> Option<String> {
    let runner =
        papers.slot.runner.as_ref().filter(|runner| !relay_home::Machine::this().is(runner))?;
    let branch = &project.paperwork;
    Some(format!(
        "{runner} is the runner of the paperwork on {branch}; to run it here instead, pass --take-over"
    ))
}
