//! The wrap-up: writes what has happened since the last one into the vault and the agent log.

use anyhow::Result;
use chrono::Utc;
use relay_paperwork::Papers;
use relay_role::PassContext;

use crate::agent_log::{NightLog, take_updates};
use crate::state::RoutineState;
use crate::{board, code_review, vault};

pub(crate) fn wrap_up(
    context: &PassContext,
    state: &mut RoutineState,
    papers: &Papers,
) -> Result<()> {
    let project = context.project;
    let now = Utc::now();
    let updates = take_updates(state, board::all(papers)?.map(|(_, brief)| brief), now);
    if updates.is_empty() && state.entries.is_empty() {
        return Ok(());
    }
    let mut log = NightLog::compose(state, updates, &project.home.events());
    let unmerged = code_review::unmerged(project)?;
    let conflicting: Vec<&str> =
        unmerged.iter().filter(|branch| branch.conflicts).map(|branch| &*branch.name).collect();
    if !conflicting.is_empty() {
        let text = format!("These conflict with {}: {}", project.target(), conflicting.join(", "));
        log.add_section("Left unmerged", &text);
    }
    if let Err(error) = vault::write(context, &log) {
        let text =
            format!("The vault was not pushed, which the next wrap-up tries again: {error:#}");
        let text = project.redact(&text);
        context.record_event("stage", None, &text);
        log.add_section("Memory", &text);
    }
    state.entries.clear();
    state.events_until = now;
    state.save(context, "the agent log", Some(&log.text()))?;
    let branch = &project.config.routine.log_branch;
    let text = format!("the night of {} is in the agent log, on {branch}", log.date);
    context.record_event("stage", None, &text);
    Ok(())
}
