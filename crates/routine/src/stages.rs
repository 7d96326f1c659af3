//! Runs the stage that is due. A stage that writes code only queues a brief.

use anyhow::Result;
use chrono::Utc;
use relay_paperwork::{Papers, Revision, free_path, update};
use relay_project::Project;
use relay_protocol::{Brief, BriefId, QUEUE, Source, Status, Turn, fence, slug};
use relay_role::PassContext;

use crate::board::{self, BoardReader};
use crate::cards::{self, COLUMN};
use crate::plan::{Fault, Stage, StageFacts, next_stage};
use crate::state::RoutineState;
use crate::{code_review, qa};

/// The section of a brief that names the stage which chose it.
pub(crate) const STAGE: &str = "Stage";
pub(crate) const DEBUGGER: &str = "debugger";
pub(crate) const TRIAGE: &str = "Bug triage";
pub(crate) const FEATURE: &str = "Feature work";

/// Whether the other roles have a brief to work on.
pub(crate) fn is_busy(project: &Project, papers: &Papers) -> Result<bool> {
    // This includes the drops that watch has not taken in yet.
    let intake = relay_intake::look(project, papers)?;
    let can_start = |brief: &Brief| {
        brief.status == Status::Open && brief.blocked_by.iter().all(|id| papers.is_done(id))
    };
    // Watch may have taken a drop in since `papers` were read.
    let is_stale = project.clone.tip(&project.paperwork)? != papers.tip;
    Ok(is_stale
        || papers.slot.turn() != Turn::Free
        || intake.items.iter().any(|item| can_start(&item.brief)))
}

/// Takes the next step that is due, and says whether there was one.
pub(crate) fn advance(
    context: &PassContext,
    reader: &mut BoardReader,
    state: &mut RoutineState,
    papers: &Papers,
) -> Result<bool> {
    let project = context.project;
    let config = &context.project.config;
    let Some(stages) = &config.routine.stages else {
        // A card is taken only when it can start, so the owner can reorder the board until then.
        let open = board::taken(papers)?
            .values()
            .filter(|(_, brief)| brief.status == Status::Open)
            .count();
        let offers =
            if open < config.parallel { reader.offers(context, papers)? } else { Vec::new() };
        let Some(offer) = offers.first() else { return Ok(false) };
        enqueue(context, &offer.brief, None)?;
        return Ok(true);
    };
    if is_busy(project, papers)? {
        return Ok(false);
    }
    // Work that an earlier night began, and this one ended, counts for this one.
    let is_tonights = |brief: &Brief| {
        brief.record.get(STAGE).is_some() && brief.ledger.ended >= Some(state.night.began)
    };
    let ended_tonight = board::all(papers)?.filter(|(_, brief)| is_tonights(brief)).count();
    let has_room = ended_tonight < stages.per_night as usize;
    // The board is read only once a card could be taken.
    let may_take = has_room && state.night.tested;
    let offers = if may_take { reader.offers(context, papers)? } else { Vec::new() };
    let facts = StageFacts { has_room, offers, sources: sources(papers) };
    match next_stage(&facts, state) {
        Stage::TestTarget => {
            state.night.red = qa::test_failure(context, &project.target_tip()?)?;
            state.night.tested = true;
            state.save(context, "the target's tests", None)?;
        }
        Stage::TriageFault(fault) => {
            let brief = brief_for(fault, project.target(), stages.triage.clone())?;
            enqueue(context, &brief, Some(TRIAGE))?;
        }
        Stage::CloseQaFailure => {
            state.qa_failure = None;
            state.night.red = None;
            // The fix has changed the target, so it is tested again if another brief may follow.
            state.night.tested = !has_room;
            state.save(context, "triage has had what QA found", None)?;
        }
        Stage::TriageBug(brief) => enqueue(context, brief, Some(TRIAGE))?,
        Stage::CodeReview => code_review::run(context, state, papers)?,
        Stage::Feature(brief) => enqueue(context, brief, Some(FEATURE))?,
        Stage::Qa => return qa::run_if_due(context, state),
    }
    Ok(true)
}

/// The source of every brief, whether it is queued or done.
fn sources(papers: &Papers) -> Vec<String> {
    let queued = papers.briefs().filter_map(|(_, brief)| Some(&brief.ledger.source.as_ref()?.path));
    let done = papers.done.iter().filter_map(|file| Some(&file.source.as_ref()?.0));
    queued.chain(done).cloned().collect()
}

fn brief_for(fault: Fault, target: &str, model: Option<String>) -> Result<Brief> {
    let evidence = fence(&fault.evidence);
    let body = format!("This was found on {target}. Find the cause, and fix it.\n\n{evidence}");
    let headers = [("Model", model), ("Specialist", Some(DEBUGGER.into()))];
    let mut brief = cards::brief(fault.title, &headers, &body)?;
    brief.ledger.source = Some(Source { path: fault.source, blobs: Vec::new() });
    Ok(brief)
}

/// Puts a brief into the queue. One from the same source that has not landed is opened again in its
/// place, with its work.
fn enqueue(context: &PassContext, new: &Brief, stage: Option<&str>) -> Result<()> {
    let mut taken = None;
    update(context.project, &|| context.ending(), |papers| {
        let mut brief = new.clone();
        let old = papers.briefs().find(|(_, old)| {
            old.ledger.source == new.ledger.source && !matches!(old.status, Status::Done(_))
        });
        let path = if let Some((path, old)) = old {
            brief.id = old.id.clone();
            brief.ledger = old.ledger.clone();
            brief.record = old.record.clone();
            // OPEN with an `Ended` line is what gives fresh attempts.
            brief.ledger.ended = Some(Utc::now());
            brief.record.remove(COLUMN);
            path.to_owned()
        } else {
            let number = papers.last_number() + 1;
            brief.id = Some(BriefId::from_number(number));
            let name = format!("{number}-{}", slug(&brief.title));
            free_path(&format!("{QUEUE}/{}.md", name.trim_end_matches('-')), |path| {
                papers.queue.iter().any(|filed| filed.path == path)
            })
        };
        brief.record.set(STAGE, stage.unwrap_or_default());
        taken.clone_from(&brief.id);
        Ok(Some(Revision::new(format!("the routine queues {path}")).brief(&path, &brief)))
    })?;
    let purpose = stage.map(|stage| format!(", for {}", stage.to_lowercase())).unwrap_or_default();
    context.record_event(
        "queued",
        taken.as_ref().map(|id| id as _),
        &format!("is queued{purpose}: {}", new.title),
    );
    Ok(())
}
