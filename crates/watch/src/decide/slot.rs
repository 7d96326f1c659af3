//! Frees the slot when its verdict is in, and fills it with the brief that passed first.

use relay_build::Refresh;
use relay_config::Deliver;
use relay_intake::Item;
use relay_protocol::{Canary, Review, Slot, Status, Turn, Verification, one_line, section};

use crate::plan::{CONFLICT, DELIVERED, EDITED, PassPlan, REVERTED, STALE, refresh};
use crate::world::{Refusal, World};

/// Why a change should leave the slot before it has been reviewed, if it should.
pub(crate) fn should_leave(slot: &Slot, items: &[Item]) -> Option<&'static str> {
    // A slot with no edition was written by hand, and is left to the reviewer.
    let edition = slot.edition.as_ref().filter(|_| slot.turn() == Turn::Reviewer)?;
    match items.iter().find(|item| Some(&item.id) == slot.brief.as_ref()) {
        None => Some("its brief is no longer in the queue"),
        Some(item) if item.brief.status != Status::Open => Some("its brief is no longer OPEN"),
        Some(item) if item.brief.edition() != *edition => Some("its brief was edited"),
        // It may be waiting for production to recover, which is what the approved one is for.
        Some(item) if !slot.approved && !is_approved(item) && items.iter().any(is_approved) => {
            Some("an approved brief goes first")
        }
        Some(_) => None,
    }
}

fn is_approved(item: &Item) -> bool {
    let ledger = &item.brief.ledger;
    let approved = ledger
        .verified
        .as_ref()
        .is_some_and(|verified| ledger.approved.as_ref() == Some(&verified.commit));
    approved && item.brief.status == Status::Open
}

pub(crate) fn settle(world: &World, plan: &mut PassPlan) {
    let at = plan.slot.brief.as_ref().and_then(|id| plan.position(id));
    let outcome = match (plan.slot.turn(), at) {
        (Turn::Watch, Some(at)) => {
            let before = plan.events.len();
            conclude(world, plan, at);
            plan.events.get(before).map_or_else(
                || "it has left the slot".into(),
                |events| format!("it {}", events.text),
            )
        }
        (Turn::Watch, None) => "its brief is no longer in the queue".into(),
        _ => match should_leave(&plan.slot, &plan.items).filter(|_| world.slot_is_still) {
            Some(why) => why.into(),
            None => return,
        },
    };
    plan.slot.outcome = Some(one_line(&outcome, 600));
    if let Some(at) = at.filter(|&at| plan.items[at].brief.status == Status::Open) {
        let brief = &plan.items[at].brief;
        if brief
            .ledger
            .verified
            .as_ref()
            .is_some_and(|verified| verified.edition != brief.edition())
        {
            plan.send_round(at, "it was edited", EDITED);
        }
    }
}

/// Gives the brief in the slot what its verdict means.
fn conclude(world: &World, plan: &mut PassPlan, at: usize) {
    let slot = plan.slot.clone();
    let item = &mut plan.items[at];
    let (id, brief) = (item.id.clone(), &mut item.brief);
    let edited = slot.edition.as_ref().is_some_and(|edition| *edition != brief.edition());
    let said = |name| slot.sections.get(name).unwrap_or_default();
    brief.record.set(section::REVIEW, said(section::REVIEW));
    if let Some(note) = relay_build::find_flaky_note(said(section::REVIEW)) {
        brief.record.set(section::FLAKY, note);
    }
    brief.record.set(section::CANARY, said(section::CANARY));
    brief.ledger.merged.clone_from(&slot.merged);
    brief.ledger.pr = slot.pr.or(brief.ledger.pr);
    let flags = slot.flagged.as_ref().map(|holds| format!("flagged: {holds}"));
    match (&slot.canary, &slot.review) {
        (Some(Canary::Reverted(_)), _) => {
            (brief.ledger.verified, brief.ledger.approved, brief.ledger.reverted) =
                (None, None, slot.merged.clone());
            let feedback = format!(
                "This change landed, broke production and was reverted.\n\n{}",
                said(section::CANARY)
            );
            brief.record.set(section::FEEDBACK, feedback);
            let reason = format!(
                "{REVERTED}: it broke production; fix the brief, then run `relay retry {id}`"
            );
            plan.end(at, Status::Blocked(reason), world.now);
        }
        (Some(Canary::Unknown(why)), _) => {
            finish(world, plan, at, format!("unverified: {why}"), edited)
        }
        (Some(_), _) => finish(world, plan, at, flags.unwrap_or_default(), edited),
        _ if brief.status != Status::Open => brief.ledger.verified = None,
        _ if edited => plan.send_round(at, "it was edited", EDITED),
        (_, Some(Review::Fail(reason))) => refused(world, plan, at, reason, said(section::REVIEW)),
        (_, Some(Review::Hold(reason))) => {
            let reason =
                format!("held: {}; `relay approve {id}` lets it through", one_line(reason, 500));
            plan.end(at, Status::Waiting(reason), world.now);
        }
        _ => {
            plan.slot.exhausted = 0;
            let branch = slot.pr.map_or_else(
                || slot.branch.clone().unwrap_or_default(),
                |pr| format!("pull request #{pr}"),
            );
            let flags = flags.map(|flags| format!("; {flags}"));
            let reason = format!(
                "{DELIVERED}, and ready for you to merge {branch}{}",
                flags.unwrap_or_default()
            );
            plan.end(at, Status::Waiting(reason), world.now);
        }
    }
}

fn refused(world: &World, plan: &mut PassPlan, at: usize, reason: &str, review: &str) {
    match &world.refusal {
        None if reason.starts_with(Review::OUTSIDE) => {
            let brief = &mut plan.items[at].brief;
            (brief.ledger.verified, brief.ledger.approved) = (None, None);
            brief.record.set(
                section::FEEDBACK,
                format!("The work passed, and was stopped by a cause {reason}"),
            );
            plan.end(at, Status::Blocked(reason.into()), world.now);
        }
        None if reason.starts_with(Review::BEHIND) => {
            let ledger = &mut plan.items[at].brief.ledger;
            let approved = ledger.approved.take();
            (ledger.conflicts, ledger.verified) = (ledger.conflicts.saturating_add(1), None);
            if ledger.conflicts > world.config.retry.conflicts {
                let reason = format!(
                    "it is {reason}, and the target keeps moving; if the paperwork is on it, set `paperwork`"
                );
                return plan.end(at, Status::Blocked(reason), world.now);
            }
            plan.send_round(at, &format!("it is {reason}"), STALE);
            plan.items[at].brief.ledger.approved = approved;
        }
        None => plan.fail(world, at, &format!("the review: {reason}"), review),
        Some(Refusal::BranchMoved) => {
            let feedback = "The branch was changed by someone else after it had passed. Check that the brief is still met.";
            plan.send_round(
                at,
                "its branch changed after the verdict, and needs a new one",
                feedback,
            );
        }
        Some(Refusal::Conflict(paths)) => {
            let what = format!("{CONFLICT} {} in {}", world.target, paths.join(", "));
            let ledger = &mut plan.items[at].brief.ledger;
            ledger.conflicts = ledger.conflicts.saturating_add(1);
            if ledger.conflicts > world.config.retry.conflicts {
                ledger.verified = None;
                let reason = format!(
                    "{what}, and `retry.conflicts` allows no more; give it `Owns` and retry"
                );
                return plan.end(at, Status::Blocked(reason), world.now);
            }
            plan.send_round(
                at,
                &what,
                &format!("The work passed, but {what}. Leave no conflict marker."),
            );
        }
    }
}

/// The brief's change has landed for good. It is DONE, unless it was edited meanwhile.
pub(crate) fn finish(world: &World, plan: &mut PassPlan, at: usize, remark: String, edited: bool) {
    plan.slot.exhausted = 0;
    let brief = &mut plan.items[at].brief;
    let verified = brief.ledger.verified.take();
    let own = brief.ledger.branch.clone().filter(|_| brief.target_pr.is_none());
    plan.spent_branches.extend(own.zip(verified.map(|verified| verified.commit)));
    (brief.ledger.approved, brief.ledger.reverted) = (None, None);
    brief.record.remove(section::FEEDBACK);
    if !edited || matches!(brief.status, Status::Done(_)) {
        return plan.end(at, Status::Done(remark), world.now);
    }
    (brief.status, brief.ledger.merged, brief.ledger.ended, brief.ledger.attempts) =
        (Status::Open, None, None, 0);
    plan.new_branch(world, at);
    plan.send_round(at, "it has landed, but was edited meanwhile", EDITED);
}

pub(crate) fn fill(world: &World, plan: &mut PassPlan) {
    if plan.slot_is_taken() || world.switch.is_some() || !plan.slot.halts.is_empty() {
        return;
    }
    let ready =
        |item: &&Item| item.brief.status == Status::Open && plan.blockers(world, item).is_empty();
    // The slot is kept for a branch that is taking in the target, or the next landing would leave
    // it behind again.
    let catching_up = |item: &&Item| {
        refresh(&item.brief) == Some(Refresh::Behind)
            && !plan.setbacks.deaths.contains_key(&item.id.key())
    };
    if plan.items.iter().filter(catching_up).any(|item| {
        super::schedule::is_building(world, plan, item)
            || plan.slot.brief.as_ref() == Some(&item.id)
    }) {
        return;
    }
    let passed = plan
        .items
        .iter()
        .filter(ready)
        .filter_map(|item| Some((item, item.brief.ledger.verified.as_ref()?)));
    let Some((item, verified)) = passed.min_by_key(|(item, verified)| {
        (!is_approved(item), !plan.refreshed.contains(&item.id), verified.at)
    }) else {
        return;
    };
    let mut slot = Slot {
        commit: Some(verified.commit.clone()),
        verification: Some(Verification::Pass),
        edition: Some(verified.edition.clone()),
        approved: is_approved(item),
        ..super::display::about(world, &plan.slot, item)
    };
    let landing = if world.config.deliver == Deliver::Pr { "" } else { ", and then lands" };
    slot.sections.set(
        section::NOW,
        format!("Brief {} has passed its build. It is reviewed next{landing}.", item.id),
    );
    slot.sections.set(section::REPORT, item.brief.record.get(section::REPORT).unwrap_or_default());
    plan.slot = slot;
}
