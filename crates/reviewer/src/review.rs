//! One review, from the gate to the landing.

use anyhow::Context;
use relay_config::Deliver;
use relay_paperwork::Papers;
use relay_pr_gate::{Candidate, GateDecision, Ruling};
use relay_protocol::Review;
use relay_role::{NextWake, PassContext};

use crate::cache::ReviewCache;
use crate::land::{Approval, land};
use crate::record::{Landed, ReviewRecord, record};
use crate::submission::Submission;
use crate::verdict::{AfterGate, Decision, after_gate, decide, section};
use crate::{NoResult, ReviewResult, examine, limits, merge, production, pull, recover};

/// Reviews the change in the slot, which is the reviewer's turn and has not landed.
pub(crate) fn review(
    context: &PassContext,
    papers: &Papers,
    cache: &mut ReviewCache,
) -> ReviewResult<NextWake> {
    let project = context.project;
    let config = &context.project.config;
    let submission = Submission::of(papers);
    if let (Some(forge), Ok(Some(submission))) = (&project.forge, &submission)
        && let Some(pull) = merge::left_in_queue(project, forge, submission)?
    {
        let refusal = merge::follow(context, forge, submission, &pull)?;
        return after_merge(context, submission, refusal, String::new());
    }
    limits::require_no_halt(project, papers)?;
    limits::require_open_window(&config.budget)?;
    let Some(submission) = submission? else { return Ok(NextWake::Idle) };
    context.doing(&format!("#{}: asking the gate", submission.id));
    let pull_refusal = pull::prepare(context, &submission)?.err().filter(|why| !why.is_empty());
    let Ruling { answer, objections, .. } = relay_pr_gate::rule(project, papers, None)?;
    if !objections.is_empty() {
        // A request for changes sends the brief back, which makes a review of this commit pointless.
        require_no_new_decision(context, &submission)?;
    }
    let commit = submission.slot.commit.as_deref();
    let mut holds = match after_gate(&answer.verdict, commit, pull_refusal.as_deref()) {
        AfterGate::RefusedByGate(why) => return refuse(context, &submission, &why, &answer.ci),
        AfterGate::Unmergeable(why) => return refuse(context, &submission, &why, ""),
        AfterGate::Wait(why) => {
            return Err(NoResult::poll_again(
                project.config.poll,
                format!("#{} waits: {why}", submission.id),
            ));
        }
        AfterGate::Examine(holds) => holds,
    };
    let candidate = answer
        .candidate
        .with_context(|| format!("the gate passed #{} with no candidate", submission.id))?;
    limits::require_budget(context)?;
    if !submission.slot.approved {
        production::require_health(context, &submission.id)?;
    }
    let mut findings = cache.examine(context, papers, &submission, &candidate)?;
    findings.ci_passed = answer.green;
    findings.approved = submission.slot.approved;
    holds.extend(examine::unchecked(config, &submission, &findings));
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
        section(&findings, &decision, submission.brief.as_ref().map_or(&[], |brief| &brief.signal));
    let entry = match decision {
        Decision::Fail(why) => ReviewRecord::new(Review::Fail(why), section),
        Decision::Hold(holds) => ReviewRecord::new(Review::Hold(holds.join("; ")), section),
        Decision::Pass(flags) => ReviewRecord { flags, ..ReviewRecord::new(Review::Pass, section) },
    };
    let entry = ReviewRecord { proof: findings.proof, ..entry };
    let next_wake = if entry.review == Review::Pass && config.deliver != Deliver::Pr {
        deliver(context, &submission, &candidate, &answer.verdict, entry)?
    } else {
        conclude(context, &submission, &entry)?
    };
    cache.forget_change();
    Ok(next_wake)
}

/// Asks for another pass if someone has just decided about the brief on the forge.
pub(crate) fn require_no_new_decision(
    context: &PassContext,
    submission: &Submission,
) -> ReviewResult<()> {
    let cancel = || context.interrupted();
    match relay_inbox::read_before_merge(context.project, &submission.id, &cancel)? {
        true => Err(NoResult::NextWake(NextWake::Again)),
        false => Ok(()),
    }
}

fn refuse(
    context: &PassContext,
    submission: &Submission,
    why: &str,
    ci: &str,
) -> ReviewResult<NextWake> {
    let section = format!("The gate refused it, so nothing was run: {why}.\n\n{ci}");
    conclude(context, submission, &ReviewRecord::new(Review::Fail(why.into()), section))
}

/// Records a verdict that lands nothing.
fn conclude(
    context: &PassContext,
    submission: &Submission,
    entry: &ReviewRecord,
) -> ReviewResult<NextWake> {
    pull::describe(context, submission, entry, None)?;
    if let Some(change) = &submission.slot.commit {
        merge::delete_twins(context, change)?;
    }
    record(context, &submission.id, entry, &|papers| submission.stands(papers))?;
    Ok(NextWake::Again)
}

fn after_merge(
    context: &PassContext,
    submission: &Submission,
    refusal: Option<Review>,
    section: String,
) -> ReviewResult<NextWake> {
    match refusal {
        Some(review) => conclude(context, submission, &ReviewRecord::new(review, section)),
        None => {
            context.project.fetch(&|| context.ending())?;
            recover::record_landing(context, &Papers::read(context.project)?)?;
            Ok(NextWake::Again)
        }
    }
}

fn deliver(
    context: &PassContext,
    submission: &Submission,
    candidate: &Candidate,
    gate: &GateDecision,
    mut entry: ReviewRecord,
) -> ReviewResult<NextWake> {
    let project = context.project;
    let id = &submission.id;
    context.doing(&format!("#{id}: landing"));
    let mut mends = false;
    if !submission.slot.approved {
        production::require_health(context, id)?;
    } else if let Some(failure) = production::failure(context)? {
        entry.section +=
            &format!("\n\nA person let it through to fix production, which was failing: {failure}");
        mends = true;
    }
    recover::keep_for_record(project, id, &candidate.change, &entry)?;
    let flags = entry.flags.iter().map(|flag| project.redact(flag)).collect();
    let title = &project.redact(submission.title());
    let reverts = submission.reverts().map_or(&[][..], |of| &of.landings);
    let approval = Approval { id, title, candidate, flags, mends, reverts };
    let lock = recover::lock_landing(context)?;
    if let Some(forge) = project.pulls() {
        let refusal = merge::merge(context, forge, submission, &approval, gate, &entry)?;
        drop(lock);
        return after_merge(context, submission, refusal, entry.section);
    }
    // A `Target-PR` has a pull request even where Relay lands by a push.
    if let Some((forge, number)) = project.forge.as_ref().zip(submission.slot.pr)
        && !forge.objections(number)?.is_empty()
    {
        return Err(NoResult::NextWake(NextWake::Again));
    }
    require_no_new_decision(context, submission)?;
    let commit = land(context, submission, &approval)?;
    entry.landed = Some(Landed { commit, branch: project.target().into(), by_relay: true, mends });
    record(context, id, &entry, &|papers| {
        crate::submission::same_change(&papers.slot, &submission.slot)
    })?;
    Ok(NextWake::Again)
}
