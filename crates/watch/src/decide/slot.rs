//! Frees the slot when its verdict is in, and fills it with the brief that passed first.
//!
//! A doubt about a change takes this path:
//!
//! 1. With `on_hold: flag`, the reviewer lands the change, and the brief ends DONE and flagged.
//!    With `on_hold: wait`, it writes `Review: HOLD`.
//! 2. `conclude` makes the brief WAITING, with `Reason::Held`. The slot is free for the next brief.
//! 3. `relay approve` calls `Brief::approve`, which opens the brief and notes the approved commit.
//! 4. `fill` gives that commit the slot before any other, with no new build. It is reviewed again,
//!    and the gate now reports its holds only as warnings.

use relay_config::Deliver;
use relay_intake::Item;
use relay_protocol::{
    Brief, BriefId, Canary, FailKind, Reason, Rebuild, Review, Slot, Status, Turn, Verification,
    one_line, section,
};

use crate::plan::PassPlan;
use crate::world::{Refusal, World};

/// Why a change should leave the slot before it has been reviewed, if it should.
pub(crate) fn should_leave(slot: &Slot, items: &[Item]) -> Option<&'static str> {
    // A slot with no edition was written by hand, and is left to the reviewer.
    let edition = slot.edition.as_ref().filter(|_| slot.turn() == Turn::Reviewer)?;
    match items.iter().find(|item| Some(&item.id) == slot.brief.as_ref()) {
        None => Some("its brief is no longer in the queue"),
        Some(item) if item.brief.status != Status::Open => Some("its brief is no longer OPEN"),
        Some(item) if item.brief.edition() != *edition => Some("its brief was edited"),
        // The change in the slot may be waiting for production to recover, and the approved one may
        // be the fix.
        Some(item) if !slot.approved && !is_approved(item) && items.iter().any(is_approved) => {
            Some("an approved brief goes first")
        }
        Some(_) => None,
    }
}

fn is_approved(item: &Item) -> bool {
    item.brief.status == Status::Open && item.brief.is_approved()
}

/// Frees the slot if its verdict is in, or if its change must leave early.
pub(crate) fn settle(world: &World, plan: &mut PassPlan) {
    let id = plan.slot.brief.as_ref().and_then(|id| plan.find(id)).map(|item| item.id.clone());
    let outcome = match (plan.slot.turn(), &id) {
        (Turn::Watch, Some(id)) => {
            let before = plan.events.len();
            conclude(world, plan, id);
            plan.events
                .get(before)
                .map_or_else(|| "it has left the slot".into(), |event| format!("it {}", event.text))
        }
        (Turn::Watch, None) => "its brief is no longer in the queue".into(),
        _ => match should_leave(&plan.slot, &plan.items).filter(|_| world.slot_cannot_land) {
            Some(why) => why.into(),
            None => return,
        },
    };
    plan.slot.outcome = Some(one_line(&outcome, 600));
    let Some(id) = &id else { return };
    let brief = plan.brief(id);
    if brief.status == Status::Open && brief.is_edited_since_pass() {
        plan.rebuild(id, "it was edited", Rebuild::Edited);
    }
}

/// Applies the slot's verdict to its brief.
fn conclude(world: &World, plan: &mut PassPlan, id: &BriefId) {
    let slot = plan.slot.clone();
    let brief = plan.brief_mut(id);
    copy_findings(&slot, brief);
    let is_edited = slot.edition.as_ref().is_some_and(|edition| *edition != brief.edition());
    let flags = slot.flagged.as_ref().map(|holds| format!("flagged: {holds}"));
    match (&slot.canary, &slot.review) {
        (Some(Canary::Reverted(_)), _) => {
            let probes = slot.sections.get(section::CANARY).unwrap_or_default();
            brief.send_back(&format!(
                "This change landed, broke production and was reverted.\n\n{probes}"
            ));
            brief.ledger.reverted = slot.merged.clone();
            let sentence = format!(
                "reverted: it broke production; `relay retry {id} --note \"…\"` has it fixed"
            );
            plan.end(id, Reason::Reverted, &sentence, world.now);
        }
        (Some(canary), _) => {
            let (reason, sentence) = match (canary, flags) {
                (Canary::Unknown(why), _) => (Reason::Unverified, format!("unverified: {why}")),
                (_, Some(flags)) => (Reason::Flagged, flags),
                (_, None) => (Reason::Landed, String::new()),
            };
            finish(world, plan, id, &Landing { reason, sentence, is_outdated: is_edited });
        }
        // A person has changed the status meanwhile, and that stands.
        _ if brief.status != Status::Open => brief.ledger.verified = None,
        _ if is_edited => plan.rebuild(id, "it was edited", Rebuild::Edited),
        (_, Some(Review::Fail(why))) => {
            let findings = slot.sections.get(section::REVIEW).unwrap_or_default();
            review_failed(world, plan, id, why, findings);
        }
        (_, Some(Review::Hold(why))) => {
            let sentence =
                format!("held: {}; `relay approve {id}` lets it through", one_line(why, 500));
            plan.end(id, Reason::Held, &sentence, world.now);
        }
        _ => {
            plan.slot.exhausted = 0;
            let change = match slot.pr {
                Some(number) => format!("pull request #{number}"),
                None => slot.branch.clone().unwrap_or_default(),
            };
            let flags = flags.map(|flags| format!("; {flags}")).unwrap_or_default();
            let sentence = format!("reviewed, and ready for you to merge {change}{flags}");
            plan.end(id, Reason::Delivered, &sentence, world.now);
        }
    }
}

/// Keeps in the brief what the reviewer and the canary wrote into the slot.
fn copy_findings(slot: &Slot, brief: &mut Brief) {
    let text = |name| slot.sections.get(name).unwrap_or_default();
    brief.record.set(section::REVIEW, text(section::REVIEW));
    if let Some(note) = relay_build::find_flaky_note(text(section::REVIEW)) {
        brief.record.set(section::FLAKY, note);
    }
    // A review that failed before the proof leaves the earlier one, which may have sent it back.
    if slot.proof().is_some() || slot.review == Some(Review::Pass) {
        brief.set_proof(slot.proof().as_ref());
    }
    brief.record.set(section::CANARY, text(section::CANARY));
    brief.ledger.merged.clone_from(&slot.merged);
    brief.ledger.pr = slot.pr.or(brief.ledger.pr);
}

/// Acts on a review's FAIL. Only a fault in the change itself spends an attempt.
fn review_failed(world: &World, plan: &mut PassPlan, id: &BriefId, why: &str, findings: &str) {
    let brief = plan.brief_mut(id);
    let allowed_conflicts = world.config.retry.conflicts;
    match (&world.refusal, FailKind::of(why)) {
        (None, FailKind::Change) => plan.fail(world, id, &format!("the review: {why}"), findings),
        (None, FailKind::Outside) => {
            brief.send_back(&format!("The work passed, and was stopped by a cause {why}"));
            plan.end(id, Reason::Obstacle, why, world.now);
        }
        (None, FailKind::Behind) => {
            let approved = brief.ledger.approved.clone();
            brief.forget_pass();
            brief.ledger.conflicts = brief.ledger.conflicts.saturating_add(1);
            if brief.ledger.conflicts > allowed_conflicts {
                let sentence = format!(
                    "it is {why}, and the target keeps moving; if the paperwork is on it, set \
                     `paperwork`"
                );
                return plan.end(id, Reason::Obstacle, &sentence, world.now);
            }
            plan.rebuild(id, &format!("it is {why}"), Rebuild::Behind);
            // Merging the target in adds nothing new, so the approval carries over.
            plan.brief_mut(id).ledger.approved = approved;
        }
        (Some(Refusal::BranchMoved), _) => {
            let feedback = "The branch was changed by someone else after it had passed. Check that \
                            the brief is still met.";
            plan.send_back(
                id,
                "its branch changed after the verdict, and needs a new one",
                feedback,
            );
        }
        (Some(Refusal::Conflict(paths)), _) => {
            let what = format!("it conflicts with {} in {}", world.target, paths.join(", "));
            brief.ledger.conflicts = brief.ledger.conflicts.saturating_add(1);
            if brief.ledger.conflicts > allowed_conflicts {
                brief.ledger.verified = None;
                let sentence = format!(
                    "{what}, and `retry.conflicts` allows no more; give it `Owns` and retry"
                );
                return plan.end(id, Reason::Conflict, &sentence, world.now);
            }
            let feedback = format!("The work passed, but {what}. Leave no conflict marker.");
            plan.send_back(id, &what, &feedback);
        }
    }
}

/// How a change has landed.
pub(super) struct Landing {
    pub reason: Reason,
    pub sentence: String,
    /// The brief was edited after this change was built.
    pub is_outdated: bool,
}

/// Ends a brief whose change has landed. It is DONE, unless it was edited meanwhile.
pub(super) fn finish(world: &World, plan: &mut PassPlan, id: &BriefId, landing: &Landing) {
    plan.slot.exhausted = 0;
    let brief = plan.brief(id);
    // The branch of a `Target-PR` is not Relay's to delete.
    if brief.target_pr.is_none()
        && let (Some(branch), Some(verified)) = (&brief.ledger.branch, &brief.ledger.verified)
    {
        plan.landed_branches.push((branch.clone(), verified.commit.clone()));
    }
    let brief = plan.brief_mut(id);
    brief.forget_pass();
    brief.set_feedback("");
    brief.ledger.reverted = None;
    if brief.is_rejected() {
        let sentence = format!(
            "flagged: it landed although it was rejected {}; `relay revert {id}` takes it out",
            brief.status.reason()
        );
        return plan.end(id, Reason::Flagged, &sentence, world.now);
    }
    if !landing.is_outdated || matches!(brief.status, Status::Done(_)) {
        return plan.end(id, landing.reason, &landing.sentence, world.now);
    }
    brief.resume();
    brief.begin_follow_up();
    brief.ledger.attempts = 0;
    plan.new_branch(world, id);
    plan.rebuild(id, "it has landed, but was edited meanwhile", Rebuild::Edited);
}

/// Gives a free slot to the next change: an approved one, one that has just caught up with the
/// target, one that the owner put first, or else the one that passed first.
pub(crate) fn fill(world: &World, plan: &mut PassPlan) {
    if plan.slot_is_taken() || world.switch.is_some() || !plan.slot.halts.is_empty() {
        return;
    }
    let queue = plan.queue_state(world);
    let ready =
        |item: &&Item| item.brief.status == Status::Open && queue.blockers(&item.brief).is_empty();
    // Keep the slot free while the target is being merged into a branch. Otherwise the next landing
    // would put that branch behind again.
    let catching_up = |item: &&Item| {
        item.brief.status == Status::Open
            && item.brief.rebuild() == Some(Rebuild::Behind)
            && !plan.setbacks.lost_builds.contains_key(&item.id.key())
    };
    if plan
        .items
        .iter()
        .filter(catching_up)
        .any(|item| plan.is_building(world, &item.id) || plan.slot.brief.as_ref() == Some(&item.id))
    {
        return;
    }
    let passed = plan
        .items
        .iter()
        .filter(ready)
        .filter_map(|item| Some((item, item.brief.ledger.verified.as_ref()?)));
    let Some((item, verified)) = passed.min_by_key(|(item, verified)| {
        (
            !is_approved(item),
            !plan.refreshed.contains(&item.id),
            !item.brief.is_first(),
            verified.at,
        )
    }) else {
        return;
    };
    let mut slot = Slot {
        commit: Some(verified.commit.clone()),
        verification: Some(Verification::Pass),
        edition: Some(verified.edition.clone()),
        approved: is_approved(item),
        ..super::display::slot_for(world, &plan.slot, item)
    };
    let landing = if world.config.deliver == Deliver::Pr { "" } else { ", and then lands" };
    slot.sections.set(
        section::NOW,
        format!("Brief {} has passed its build. It is reviewed next{landing}.", item.id),
    );
    slot.sections.set(section::REPORT, item.brief.record.get(section::REPORT).unwrap_or_default());
    plan.slot = slot;
}
