//! One review, from the gate to the landing.

use relay_config::Deliver;
use relay_paperwork::Papers;
use relay_pr_gate::{Candidate, Ruling, Verdict};
use relay_protocol::Review;
use relay_role::{Rest, Shift};

use crate::case::Case;
use crate::land::{Approval, land};
use crate::memory::Memory;
use crate::record::{Entry, Landed, record};
use crate::verdict::{Decision, decide, section};
use crate::{Pause, Step, examine, limits, merge, production, pull, recover};

/// Reviews the change in the slot, which is the reviewer's turn and has not landed.
pub(crate) fn review(shift: &Shift, papers: &Papers, memory: &mut Memory) -> Step<Rest> {
    let (project, config) = (shift.project, &shift.project.config);
    let case = Case::of(papers);
    if let (Some(forge), Ok(Some(case))) = (&project.forge, &case)
        && let Some(pull) = merge::left_in_queue(project, forge, case)?
    {
        let refusal = merge::follow(shift, forge, case, &pull)?;
        return after_merge(shift, case, refusal, String::new());
    }
    limits::require_no_halt(project, papers)?;
    limits::require_open_window(project)?;
    let Some(case) = case? else { return Ok(Rest::Idle) };
    shift.doing(&format!("#{}: asking the gate", case.id));
    let unopened = pull::prepare(shift, &case)?.err().unwrap_or_default();
    let Ruling { answer, objections, .. } = relay_pr_gate::rule(project, papers, None)?;
    let (candidate, holds) = match (answer.verdict.clone(), answer.candidate) {
        (Verdict::Refuse(why), _) => return refuse(shift, &case, &why, &answer.ci),
        _ if !unopened.is_empty() => return refuse(shift, &case, &format!("{}{unopened}", Review::OUTSIDE), ""),
        (Verdict::Wait(why), _) => return Err(Pause::glance(project, format!("#{} waits: {why}", case.id))),
        _ if case.slot.commit.is_none() => {
            return refuse(shift, &case, "the verdict names no commit, and only a named commit is merged", "");
        }
        (_, None) => return Err(anyhow::anyhow!("the gate passed #{} with no candidate", case.id).into()),
        (Verdict::Pass, Some(candidate)) => (candidate, Vec::new()),
        (Verdict::Hold(holds), Some(candidate)) => (candidate, holds),
    };
    limits::require_budget(shift)?;
    if !case.slot.approved {
        production::require_health(shift, &case.id)?;
    }
    let mut seen = memory.examine(shift, papers, &case, &candidate)?;
    seen.holds.splice(0..0, holds.into_iter().chain(examine::unchecked(config, &case, answer.green, seen.browsed)));
    seen.notes.extend(Some(answer.ci).filter(|ci| !ci.is_empty()));
    seen.notes.extend(answer.warnings.iter().map(|warning| format!("The gate: {warning}")));
    // The review runs in spite of an objection, so that the hold lists all that a later approval would lift.
    seen.objected = !objections.is_empty();
    let decision = decide(&seen, case.slot.approved, config.on_hold());
    let section = section(&seen, &decision, case.brief.as_ref().map_or(&[], |brief| &brief.signal));
    let entry = match decision {
        Decision::Fail(why) => Entry::new(Review::Fail(why), section),
        Decision::Hold(holds) => Entry::new(Review::Hold(holds.join("; ")), section),
        Decision::Pass(flags) => Entry { flags, ..Entry::new(Review::Pass, section) },
    };
    let rest = if entry.review == Review::Pass && config.deliver != Deliver::Pr {
        deliver(shift, &case, &candidate, &answer.verdict, entry)?
    } else {
        conclude(shift, &case, &entry)?
    };
    memory.forget_change();
    Ok(rest)
}

fn refuse(shift: &Shift, case: &Case, why: &str, ci: &str) -> Step<Rest> {
    let section = format!("The gate refused it, so nothing was run: {why}.\n\n{ci}");
    conclude(shift, case, &Entry::new(Review::Fail(why.into()), section))
}

/// Records a verdict that lands nothing.
fn conclude(shift: &Shift, case: &Case, entry: &Entry) -> Step<Rest> {
    pull::describe(shift, case, entry, None)?;
    if let Some(change) = &case.slot.commit {
        merge::delete_twins(shift, change)?;
    }
    record(shift, &case.id, entry, &|papers| case.stands(papers))?;
    Ok(Rest::Again)
}

fn after_merge(shift: &Shift, case: &Case, refusal: Option<Review>, section: String) -> Step<Rest> {
    match refusal {
        Some(review) => conclude(shift, case, &Entry::new(review, section)),
        None => {
            shift.project.fetch(&|| shift.ending())?;
            recover::record_landing(shift, &Papers::read(shift.project)?)?;
            Ok(Rest::Again)
        }
    }
}

fn deliver(shift: &Shift, case: &Case, candidate: &Candidate, gate: &Verdict, mut entry: Entry) -> Step<Rest> {
    let (project, id) = (shift.project, &case.id);
    shift.doing(&format!("#{id}: landing"));
    let mut mends = false;
    if !case.slot.approved {
        production::require_health(shift, id)?;
    } else if let Some(failure) = production::failure(shift)? {
        entry.section += &format!("\n\nA person let it through to mend production, which was failing: {failure}");
        mends = true;
    }
    let kept = recover::kept_section(project, id, &candidate.change);
    relay_home::write_file(&kept, project.redact(&entry.section).as_bytes())?;
    let flags = entry.flags.iter().map(|flag| project.redact(flag)).collect();
    let title = &project.redact(case.title());
    let (approval, lock) = (Approval { id, title, candidate, flags, mends }, recover::lock_landing(shift)?);
    if let Some(forge) = project.pulls() {
        let refusal = merge::merge(shift, forge, case, &approval, gate, &entry)?;
        drop(lock);
        return after_merge(shift, case, refusal, entry.section);
    }
    // A `Target-PR` has a pull request even where Relay lands by a push.
    if let Some((forge, number)) = project.forge.as_ref().zip(case.slot.pr)
        && !forge.objections(number)?.is_empty()
    {
        return Err(Pause::Rest(Rest::Again));
    }
    let commit = land(shift, case, &approval)?;
    entry.landed = Some(Landed { commit, branch: project.target().into(), by_relay: true, mends });
    record(shift, id, &entry, &|papers| crate::case::same_change(&papers.slot, &case.slot))?;
    Ok(Rest::Again)
}
