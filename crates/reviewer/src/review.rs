//! One review, from the gate to the landing.

use relay_config::Deliver;
use relay_paperwork::Papers;
use relay_pr_gate::{Candidate, Verdict};
use relay_protocol::Review;
use relay_role::{Rest, Shift};

use crate::bench::Bench;
use crate::case::Case;
use crate::land::{Approval, land};
use crate::record::{Entry, Landed, record};
use crate::verdict::{Decision, Seen, decide, section};
use crate::{Pause, Step, browse, examine, limits, production, recover};

/// What need not be found out again.
#[derive(Debug, Default)]
pub(crate) struct Memory {
    /// The last examination and all that it rested on, for a change that then had to wait.
    examined: Option<(String, Seen)>,
    browser_works: bool,
}

impl Memory {
    pub fn forget_change(&mut self) {
        self.examined = None;
    }

    fn examine(&mut self, shift: &Shift, case: &Case, candidate: &Candidate) -> Step<Seen> {
        let config = &shift.project.config;
        let change = (&case.id, case.edition(), &candidate.change, &candidate.before, &candidate.tree);
        let settings = (&config.setup, &config.test, &config.copy, &config.review, &config.canary.probes);
        let key = format!("{change:?} {settings:?} {}", shift.project.target());
        if let Some((_, seen)) = self.examined.as_ref().filter(|(known, _)| *known == key) {
            return Ok(seen.clone());
        }
        let bench = Bench::new(shift, &case.id);
        if config.review.serve.is_some() && !self.browser_works {
            browse::preflight(&bench)?;
        }
        let seen = examine::examine(&bench, case, candidate);
        self.browser_works = !matches!(&seen, Err(Pause::Stalled(alarm)) if alarm.key == browse::BROWSER);
        let seen = seen?;
        if shift.interrupted() {
            return Err(Pause::Interrupted);
        }
        self.examined = Some((key, seen.clone()));
        Ok(seen)
    }
}

/// Reviews the change in the slot, which is the reviewer's turn and has not landed.
pub(crate) fn review(shift: &Shift, papers: &Papers, memory: &mut Memory) -> Step<Rest> {
    let (project, config) = (shift.project, &shift.project.config);
    limits::require_no_halt(project, papers)?;
    limits::require_open_window(project)?;
    let Some(case) = Case::of(papers)? else { return Ok(Rest::Idle) };
    shift.doing(&format!("#{}: asking the gate", case.id));
    let answer = relay_pr_gate::ask(project, papers, None)?;
    let (candidate, holds) = match (answer.verdict, answer.candidate) {
        (Verdict::Refuse(why), _) => return refuse(shift, &case, &why),
        (Verdict::Wait(why), _) => return Err(Pause::Rest(Rest::Until(chrono::Utc::now() + config.poll, why))),
        _ if case.slot.commit.is_none() => {
            return refuse(shift, &case, "the verdict names no commit, and only a named commit is merged");
        }
        (_, None) => return Err(anyhow::anyhow!("the gate passed #{} with no candidate", case.id).into()),
        (Verdict::Pass, Some(candidate)) => (candidate, Vec::new()),
        (Verdict::Hold(holds), Some(candidate)) => (candidate, holds),
    };
    limits::require_budget(shift)?;
    if !case.slot.approved {
        production::require_health(shift, &case.id)?;
    }
    let mut seen = memory.examine(shift, &case, &candidate)?;
    seen.holds.splice(0..0, holds);
    seen.notes.extend(answer.warnings.iter().map(|warning| format!("The gate: {warning}")));
    let decision = decide(&seen, case.slot.approved, config.on_hold());
    let section = section(&seen, &decision, case.brief.as_ref().map_or(&[], |brief| &brief.signal));
    let entry = match decision {
        Decision::Fail(why) => Entry::new(Review::Fail(why), section),
        Decision::Hold(holds) => Entry::new(Review::Hold(holds.join("; ")), section),
        Decision::Pass(flags) => Entry { flags, ..Entry::new(Review::Pass, section) },
    };
    let rest = if entry.review == Review::Pass && config.deliver != Deliver::Pr {
        deliver(shift, &case, &candidate, entry)?
    } else {
        conclude(shift, &case, &entry)?
    };
    memory.forget_change();
    Ok(rest)
}

fn refuse(shift: &Shift, case: &Case, why: &str) -> Step<Rest> {
    let section = format!("The gate refused it, so nothing was run: {why}.");
    conclude(shift, case, &Entry::new(Review::Fail(why.into()), section))
}

/// Records a verdict that lands nothing.
fn conclude(shift: &Shift, case: &Case, entry: &Entry) -> Step<Rest> {
    record(shift, &case.id, entry, &|papers| case.stands(papers))?;
    Ok(Rest::Again)
}

fn deliver(shift: &Shift, case: &Case, candidate: &Candidate, mut entry: Entry) -> Step<Rest> {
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
    let _lock = recover::lock_landing(shift)?;
    let commit = land(shift, case, &Approval { id, title, candidate, flags, mends })?;
    entry.landed = Some(Landed { commit, branch: project.target().into(), by_relay: true, mends });
    record(shift, id, &entry, &|papers| crate::case::same_change(&papers.slot, &case.slot))?;
    Ok(Rest::Again)
}
