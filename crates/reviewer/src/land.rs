//! Puts a reviewed candidate on the target, as one commit.

use anyhow::{Result, anyhow};
use relay_git::{Git, Oid};
use relay_paperwork::{CHANGE_TRAILER, FLAG_TRAILER, MENDS_TRAILER, Papers, graft, inert, product, subject};
use relay_pr_gate::Candidate;
use relay_project::{Alarm, Project, Push};
use relay_protocol::BriefId;
use relay_role::{Rest, Shift};

use crate::case::Case;
use crate::{Pause, Step, limits};

const TRIES: usize = 40;

/// A candidate that passed, and what its commit must say.
#[derive(Clone, Debug)]
pub(crate) struct Approval<'a> {
    pub id: &'a BriefId,
    pub title: &'a str,
    pub candidate: &'a Candidate,
    pub flags: Vec<String>,
    pub mends: bool,
}

/// Lands it, or asks for another pass if what the review rests on has moved. The caller holds the landing lock.
pub(crate) fn land(shift: &Shift, case: &Case, approval: &Approval) -> Step<Oid> {
    let (project, cancel) = (shift.project, || shift.ending());
    project.fetch(&|| shift.interrupted())?;
    for _ in 0..TRIES {
        // Read before the checks: another role's fetch may move the clone's refs at any time.
        let expected = project.clone.tip(project.target())?;
        let tip = expected.clone().map_or_else(|| project.base_tip(), Ok)?;
        require_current(shift, case, approval.candidate, &tip)?;
        let commit = commit(project.git(), &tip, approval)?;
        match project.push(&commit, project.target(), expected.as_deref(), &cancel)? {
            Push::Landed => return Ok(commit),
            Push::Raced => {}
            Push::Refused(reason) => {
                let text = format!("#{} passed its review but cannot land: {}", case.id, refusal(project, &reason));
                return Err(Pause::Stalled(Alarm::urgent("landing", text)));
            }
        }
    }
    Err(anyhow!("{} moved {TRIES} times while Relay tried to land; look for what keeps pushing", project.target())
        .into())
}

/// Asks for another pass unless all that the review rests on is as it was, with the target at `tip`.
pub(crate) fn require_current(shift: &Shift, case: &Case, candidate: &Candidate, tip: &str) -> Step<Papers> {
    let (project, papers) = (shift.project, Papers::read(shift.project)?);
    project.mirror_switches()?;
    limits::require_no_halt(project, &papers)?;
    let head = project.clone.tip(case.slot.branch.as_deref().unwrap_or_default())?;
    let same = head.as_ref() == Some(&candidate.change) && product(project.git(), tip)? == candidate.before;
    if same && case.stands(&papers) && !shift.interrupted() { Ok(papers) } else { Err(Pause::Rest(Rest::Again)) }
}

/// Why a push to the target was refused, and what to do.
pub(crate) fn refusal(project: &Project, reason: &str) -> String {
    let (remote, target) = (project.clone.remote(), project.target());
    if remote.is_checkout() {
        format!("your edits to {target} in the checkout are in the way; commit or stash them. Git says: {reason}")
    } else {
        format!("{remote} refuses the push to {target}; allow it, or change `deliver`. Git says: {reason}")
    }
}

/// The candidate's product with the paperwork of `tip`, as a commit on `tip`.
pub(crate) fn commit(git: &Git, tip: &str, approval: &Approval) -> Result<Oid> {
    git.commit(&graft(git, &approval.candidate.tree, tip)?, &[tip], &message(approval))
}

pub(crate) fn message(approval: &Approval) -> String {
    let Approval { id, title, candidate, flags, mends } = approval;
    let mut message = format!("{}\n\n{CHANGE_TRAILER}: #{id} {}\n", subject(id, title), candidate.change);
    message.extend(flags.iter().map(|flag| format!("{FLAG_TRAILER}: {}\n", inert(flag, 600))));
    if *mends {
        message += &format!("{MENDS_TRAILER}: yes\n");
    }
    message
}
