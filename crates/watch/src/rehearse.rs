//! `relay run --dry-run`: what a pass would do.

use std::fmt::Write;

use anyhow::Result;
use relay_paperwork::Papers;
use relay_project::Project;
use relay_protocol::{Problem, Status, section};

/// Decides as a real pass would, and says what it decided. Also returns the briefs that cannot be
/// read.
pub fn rehearse(project: &Project) -> Result<(String, Vec<Problem>)> {
    let papers = Papers::read(project)?;
    let mut world = crate::facts::look(project, &papers)?;
    if let Some(wait) = world.intake.unsettled {
        std::thread::sleep(wait);
        world = crate::facts::look(project, &papers)?;
    }
    let plan = crate::decide::decide(&world);
    let mut text = String::from("A run would begin like this:\n");
    for event in &plan.events {
        writeln!(text, "  #{} {}", event.id, event.text)?;
    }
    for item in plan
        .items
        .iter()
        .filter(|item| item.brief.status == Status::Open && !plan.starts.contains(&item.id))
    {
        if let Some(route) = world.roster.choose(&item.brief) {
            writeln!(text, "  #{} goes to {route}, in its turn", item.id)?;
        }
    }
    if plan.starts.is_empty() {
        writeln!(text, "  nothing starts ({})", plan.next_wake.describe())?;
    }
    if let Some(queue) = plan.slot.sections.get(section::QUEUE) {
        writeln!(text, "\nThe queue would then be:\n{queue}")?;
    }
    Ok((text, world.intake.problems))
}
