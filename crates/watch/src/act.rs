//! Commits what a pass has decided, and then carries it out.

use std::collections::HashMap;

use anyhow::Result;
use relay_paperwork::{Papers, Revision};
use relay_project::{BranchMove, JointPush};
use relay_protocol::{NEXT_STEPS, Slot, Status, next_steps_copy};
use relay_role::PassContext;

use crate::builds;
use crate::plan::PassPlan;
use crate::world::{BuildState, World};

/// Commits the plan, and pushes it with the `moves` of the builds that passed. Unless that lands,
/// nothing is written.
pub(crate) fn commit(
    context: &PassContext,
    papers: &Papers,
    world: &World,
    plan: &PassPlan,
    moves: &[BranchMove],
) -> Result<JointPush> {
    let project = context.project;
    let cancel = || context.ending();
    let revision = revision(papers, world, plan, context);
    if !moves.is_empty() {
        return revision.unwrap_or_default().commit_with(project, papers, moves, &cancel);
    }
    let has_landed = revision.map_or(Ok(true), |it| it.commit(project, papers, &cancel))?;
    Ok(if has_landed { JointPush::Landed } else { JointPush::Raced })
}

fn revision(
    papers: &Papers,
    world: &World,
    plan: &PassPlan,
    context: &PassContext,
) -> Option<Revision> {
    let notes =
        plan.events.iter().map(|event| format!("brief {} {}", event.id, event.text)).collect();
    let mut revision = Revision { notes, ..Revision::default() };
    revision.files.extend(world.intake.vacated.iter().map(|path| (path.clone(), None)));
    let by_path: HashMap<_, _> = papers.briefs().collect();
    for item in &plan.items {
        // A brief that a person set to DONE is not filed while it holds the slot, since the canary
        // may still revert it.
        let is_done = matches!(item.brief.status, Status::Done(_)) && !plan.holds_slot(&item.id);
        if is_done || item.brief.is_rejected() && world.wound_up.contains(&item.id) {
            revision = revision.file_away(papers, &item.path, &item.brief);
        } else if by_path.get(item.path.as_str()) != Some(&&item.brief) {
            revision = revision.brief(&item.path, &item.brief);
        }
    }
    let slot = Slot { runner: Some(world.machine.clone()), ..plan.slot.clone() };
    let taken_over =
        context.take_over && papers.slot.runner.is_some() && papers.slot.runner != slot.runner;
    // No commit is made only to reword the slot under a switch, or before the first brief.
    let is_unused = papers.slot == Slot::default() && plan.items.is_empty();
    let header_only = world.switch.is_some() || is_unused;
    // While work is under way, the day's total goes with the commits that the work makes anyway.
    let is_idle = !header_only && !plan.next_wake.is_moving() && !plan.slot_is_taken();
    let has_spent_more = slot.spent_on(world.day()) > papers.slot.spent_on(world.day());
    let compared = if header_only { Compared::Header } else { Compared::HeaderAndSections };
    let text_has_changed =
        significant_text(&slot, compared) != significant_text(&papers.slot, compared);
    let slot_has_changed = text_has_changed || (is_idle && has_spent_more);
    if revision.files.is_empty() && !slot_has_changed && !taken_over {
        return None;
    }
    let shown = plan.items.iter().find(|item| Some(&item.id) == slot.brief.as_ref());
    if let Some(item) = shown.filter(|_| !world.intake.keep_next_steps) {
        revision.files.insert(NEXT_STEPS.into(), Some(next_steps_copy(&item.brief.text())));
    }
    Some(revision.slot(&slot))
}

/// Which parts of the slot cause a commit when they change.
#[derive(Clone, Copy)]
enum Compared {
    Header,
    HeaderAndSections,
}

/// The slot's text without the parts that may change without causing a commit.
fn significant_text(slot: &Slot, compared: Compared) -> String {
    let mut sections = match compared {
        Compared::Header => relay_protocol::Sections::default(),
        Compared::HeaderAndSections => slot.sections.clone(),
    };
    sections.remove(relay_protocol::section::SPENDING);
    Slot { written: None, due: None, runner: None, sections, ..slot.clone() }.render()
}

pub(crate) fn carry_out(context: &PassContext, world: &World, plan: &PassPlan) -> Result<()> {
    let project = context.project;
    for event in &plan.events {
        context.record_event(event.kind, Some(&event.id), &event.text);
        if matches!(event.kind, "done" | "waiting") {
            project.alerts.progress(&format!("#{} {}", event.id, event.text))?;
        }
    }
    if plan.setbacks != world.setbacks {
        plan.setbacks.write(&project.home)?;
    }
    for build in &world.builds {
        let dir = project.home.build(&build.order.id.key());
        match build.state {
            BuildState::Running if plan.unwanted.contains(&build.order.id) => builds::cancel(&dir),
            BuildState::Running => {}
            _ => dir.remove()?,
        }
    }
    for item in plan.items.iter().filter(|item| plan.starts.contains(&item.id)) {
        if !context.interrupted() {
            builds::start(context, world, &plan.setbacks, item)?;
        }
    }
    if let Err(error) = relay_intake::consume_all(project, &world.intake.taken) {
        tracing::warn!("{error:#}");
    }
    Ok(())
}
