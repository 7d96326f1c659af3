//! Commits what a pass has decided, and then carries it out.

use std::collections::HashMap;

use anyhow::Result;
use relay_paperwork::{Papers, Revision};
use relay_protocol::{NEXT_STEPS, Slot, Status, next_steps_copy};
use relay_role::Shift;

use crate::builds;
use crate::desk::Desk;
use crate::world::{State, World};

/// False if the paperwork moved meanwhile, and nothing was written.
pub(crate) fn commit(shift: &Shift, papers: &Papers, world: &World, desk: &Desk) -> Result<bool> {
    match revision(papers, world, desk, shift.take_over) {
        Some(revision) => revision.commit(shift.project, papers, &|| shift.ending()),
        None => Ok(true),
    }
}

fn revision(papers: &Papers, world: &World, desk: &Desk, take_over: bool) -> Option<Revision> {
    let notes = desk.told.iter().map(|told| format!("brief {} {}", told.id, told.text)).collect();
    let mut revision = Revision { notes, ..Revision::default() };
    revision.files.extend(world.intake.vacated.iter().map(|path| (path.clone(), None)));
    let by_path: HashMap<_, _> = papers.briefs().collect();
    for item in &desk.items {
        // One that a person calls DONE stays until the slot lets go of it: the canary may yet revert it.
        if matches!(item.brief.status, Status::Done(_)) && !desk.holds_slot(&item.id) {
            revision = revision.file_away(papers, &item.path, &item.brief);
        } else if by_path.get(item.path.as_str()) != Some(&&item.brief) {
            revision = revision.brief(&item.path, &item.brief);
        }
    }
    let slot = Slot { runner: Some(world.machine.clone()), ..desk.slot.clone() };
    let taken_over = take_over && papers.slot.runner.is_some() && papers.slot.runner != slot.runner;
    // A repository that has never had a brief gets no paperwork, and a halted one none that only rewords.
    let quiet = world.switch.is_some() || papers.slot == Slot::default() && desk.items.is_empty();
    // While work is under way, the day's total goes with the commits that the work makes anyway.
    let is_idle = !quiet && !desk.rest.is_moving() && !desk.slot_is_taken();
    let has_spent_more = slot.spent_on(world.day()) > papers.slot.spent_on(world.day());
    let news = said(&slot, quiet) != said(&papers.slot, quiet) || is_idle && has_spent_more;
    if revision.files.is_empty() && !news && !taken_over {
        return None;
    }
    let shown = desk.items.iter().find(|item| Some(&item.id) == slot.brief.as_ref());
    if let Some(item) = shown.filter(|_| !world.intake.keep_next_steps) {
        revision.files.insert(NEXT_STEPS.into(), Some(next_steps_copy(&item.brief.text())));
    }
    Some(revision.slot(&slot))
}

/// What a slot says that is worth a commit.
fn said(slot: &Slot, header_only: bool) -> String {
    let mut sections = if header_only { relay_protocol::Sections::default() } else { slot.sections.clone() };
    sections.remove(relay_protocol::section::SPENDING);
    Slot { written: None, due: None, runner: None, sections, ..slot.clone() }.render()
}

pub(crate) fn carry_out(shift: &Shift, world: &World, desk: &Desk) -> Result<()> {
    let project = shift.project;
    for told in &desk.told {
        shift.tell(told.kind, Some(&told.id), &told.text);
        if matches!(told.kind, "done" | "waiting") {
            project.alerts.progress(&format!("#{} {}", told.id, told.text))?;
        }
    }
    if desk.setbacks != world.setbacks {
        desk.setbacks.write(&project.home)?;
    }
    for build in &world.builds {
        let dir = project.home.build(&build.order.id.key());
        match build.state {
            State::Running if desk.unwanted.contains(&build.order.id) => builds::cancel(&dir),
            State::Running => {}
            _ => dir.remove()?,
        }
    }
    for item in desk.items.iter().filter(|item| desk.starts.contains(&item.id)) {
        if !shift.interrupted() {
            builds::start(shift, world, &desk.setbacks, item)?;
        }
    }
    for dropped in &world.intake.taken {
        if let Err(error) = relay_intake::consume(project, dropped) {
            tracing::warn!("{error:#}");
        }
    }
    Ok(())
}
