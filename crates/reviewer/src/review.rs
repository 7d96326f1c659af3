//! One review, from the gate to the landing.

use anyhow::Context;
use relay_config::Deliver;
use relay_paperwork::Papers;
use relay_pr_gate::{Candidate, GateDecision, Ruling};
use relay_protocol::Review;
use relay_role::{NextWake, PassContext};

use crate::case::Case;
use crate::land::{Approval, land};
use crate::memory::Memory;
use crate::record::{Entry, Landed, record};
use crate::verdict::{AfterGate, Decision, after_gate, decide, section};
use crate::{Pause, Step, examine, limits, merge, production, pull, recover};

/// Reviews the change in the slot, which is the reviewer's turn and has not landed.
pub(crate) fn review(
    context: &PassContext,
    papers: &Papers,
    memory: &mut Memory,
) -> Step<NextWake> {
    let (project, config) = (context.project, &context.project.config);
    let case = Case::of(papers);
    if let (Some(forge), Ok(Some(case))) = (&project.forge, &case)
        && let Some(pull) = merge::left_in_queue(project, forge, case)?
    {
        let refusal = merge::follow(context, forge, case, &pull)?;
        return after_merge(context, case, refusal, String::new());
    }
    limits::require_no_halt(project, papers)?;
    limits::require_open_window(project)?;
    let Some(case) = case? else { return Ok(NextWake::Idle) };
    context.doing(&format!("#{}: asking the gate", case.id));
    let pull_refusal = pull::prepare(context, &case)?.err().filter(|why| !why.is_empty());
    let Ruling { answer, objections, .. } = relay_pr_gate::rule(project, papers, None)?;
    let commit = case.slot.commit.as_deref();
    let mut holds = match after_gate(&answer.verdict, commit, pull_refusal.as_deref()) {
        AfterGate::RefusedByGate(why) => return refuse(context, &case, &why, &answer.ci),
        AfterGate::Unmergeable(why) => return refuse(context, &case, &why, ""),
        AfterGate::Wait(why) => {
            return Err(Pause::glance(project, format!("#{} waits: {why}", case.id)));
        }
        AfterGate::Examine(holds) => holds,
    };
    let candidate = answer
        .candidate
        .with_context(|| format!("the gate passed #{} with no candidate", case.id))?;
    limits::require_budget(context)?;
    if !case.slot.approved {
        production::require_health(context, &case.id)?;
    }
    let mut findings = memory.examine(context, papers, &case, &candidate)?;
    findings.ci_passed = answer.green;
    findings.approved = case.slot.approved;
    holds.extend(examine::unchecked(config, &case, &findings));
    findings.holds.splice(0..0, holds);
    if !answer.ci.is_empty() {
        findings.notes.push(answer.ci);
    }
    findings.notes.extend(answer.warnings.iter().map(|warning| format!("The gate: {warning}")));
    // The review runs in spite of an objection, so that the hold lists all that a later approval
    // would lift.
    findings.objected = !objections.is_empty();
    let decision = decide(&findings, config.on_hold());
    let section =
        section(&findings, &decision, case.brief.as_ref().map_or(&[], |brief| &brief.signal));
    let entry = match decision {
        Decision::Fail(why) => Entry::new(Review::Fail(why), section),
        Decision::Hold(holds) => Entry::new(Review::Hold(holds.join("; ")), section),
        Decision::Pass(flags) => Entry { flags, ..Entry::new(Review::Pass, section) },
    };
    let rest = if entry.review == Review::Pass && config.deliver != Deliver::Pr {
        deliver(context, &case, &candidate, &answer.verdict, entry)?
    } else {
        conclude(context, &case, &entry)?
    };
    memory.forget_change();
    Ok(rest)
}

fn refuse(context: &PassContext, case: &Case, why: &str, ci: &str) -> Step<NextWake> {
    let section = format!("The gate refused it, so nothing was run: {why}.\n\n{ci}");
    conclude(context, case, &Entry::new(Review::Fail(why.into()), section))
}

/// Records a verdict that lands nothing.
fn conclude(context: &PassContext, case: &Case, entry: &Entry) -> Step<NextWake> {
    pull::describe(context, case, entry, None)?;
    if let Some(change) = &case.slot.commit {
        merge::delete_twins(context, change)?;
    }
    record(context, &case.id, entry, &|papers| case.stands(papers))?;
    Ok(NextWake::Again)
}

fn after_merge(
    context: &PassContext,
    case: &Case,
    refusal: Option<Review>,
    section: String,
) -> Step<NextWake> {
    match refusal {
        Some(review) => conclude(context, case, &Entry::new(review, section)),
        None => {
            context.project.fetch(&|| context.ending())?;
            recover::record_landing(context, &Papers::read(context.project)?)?;
            Ok(NextWake::Again)
        }
    }
}

fn deliver(
    context: &PassContext,
    case: &Case,
    candidate: &Candidate,
    gate: &GateDecision,
    mut entry: Entry,
) -> Step<NextWake> {
    let (project, id) = (context.project, &case.id);
    context.doing(&format!("#{id}: landing"));
    let mut mends = false;
    if !case.slot.approved {
        production::require_health(context, id)?;
    } else if let Some(failure) = production::failure(context)? {
        entry.section +=
            &format!("\n\nA person let it through to fix production, which was failing: {failure}");
        mends = true;
    }
    let kept = recover::kept_section(project, id, &candidate.change);
    relay_home::write_file(&kept, project.redact(&entry.section).as_bytes())?;
    let flags = entry.flags.iter().map(|flag| project.redact(flag)).collect();
    let title = &project.redact(case.title());
    let (approval, lock) =
        (Approval { id, title, candidate, flags, mends }, recover::lock_landing(context)?);
    if let Some(forge) = project.pulls() {
        let refusal = merge::merge(context, forge, case, &approval, gate, &entry)?;
        drop(lock);
        return after_merge(context, case, refusal, entry.section);
    }
    // A `Target-PR` has a pull request even where Relay lands by a push.
    if let Some((forge, number)) = project.forge.as_ref().zip(case.slot.pr)
        && !forge.objections(number)?.is_empty()
    {
        return Err(Pause::NextWake(NextWake::Again));
    }
    let commit = land(context, case, &approval)?;
    entry.landed = Some(Landed { commit, branch: project.target().into(), by_relay: true, mends });
    record(context, id, &entry, &|papers| crate::case::same_change(&papers.slot, &case.slot))?;
    Ok(NextWake::Again)
}
