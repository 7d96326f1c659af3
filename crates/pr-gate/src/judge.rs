//! The gate's decision. No I/O.

use relay_git::{Oid, short};
use relay_protocol::{Slot, Verification, has_evidence, section};

use crate::answer::{Answer, Candidate, GateDecision};
use crate::ci::ForgeFindings;

/// The most paths that a reason names.
const NAMED: usize = 10;

/// What git says of the slot's branch.
#[derive(Clone, Debug)]
pub(crate) struct Branch {
    pub head: Oid,
    /// The paperwork that it changes.
    pub paperwork: Vec<String>,
    pub trial: Trial,
}

/// What merging it into the target would give.
#[derive(Clone, Debug)]
pub(crate) enum Trial {
    Unrelated,
    Conflict(Vec<String>),
    Clean { candidate: Candidate, markers: Vec<String>, holds: Vec<String> },
}

/// The facts on which the gate decides.
#[derive(Clone, Debug)]
pub(crate) struct Facts<'a> {
    pub slot: &'a Slot,
    /// The branch or pull request that was asked about.
    pub asked: Option<&'a str>,
    pub target: &'a str,
    pub needs_evidence: bool,
    /// `None` if the remote has no such branch.
    pub branch: Option<Branch>,
    pub forge: ForgeFindings,
}

pub(crate) fn judge(facts: &Facts) -> Answer {
    let slot = facts.slot;
    let ForgeFindings { stop, holds: forge_holds, objections, mut warnings, green, shown: ci } =
        facts.forge.clone();
    let name = slot.branch.clone().unwrap_or_default();
    let (candidate, holds) = match (admit(facts).map_err(GateDecision::Refuse), stop) {
        (Ok((candidate, holds)), None) => (candidate, [holds, &forge_holds].concat()),
        (Err(verdict), _) | (_, Some(verdict)) => {
            return Answer { verdict, warnings, subject: name, candidate: None, green, ci };
        }
    };
    let subject = format!("{name} at {}", short(&candidate.change));
    if slot.commit.is_none() {
        warnings.push(format!(
            "the verdict names no commit, so it may be about an earlier one; the reviewer will not merge until \
             COWORK-STATUS.md has the line `Commit: {}`",
            candidate.change
        ));
    }
    // An approval belongs to one commit, so one that names no commit does not count.
    let mut open_holds = objections;
    if slot.approved && slot.commit.is_some() {
        warnings.extend(holds.iter().map(|hold| format!("approved in spite of: {hold}")));
    } else {
        open_holds.extend(holds);
    }
    let verdict =
        if open_holds.is_empty() { GateDecision::Pass } else { GateDecision::Hold(open_holds) };
    Answer { verdict, warnings, subject, candidate: Some(candidate.clone()), green, ci }
}

/// The candidate and its holds, or the first reason to refuse it.
pub(crate) fn admit<'a>(facts: &'a Facts) -> Result<(&'a Candidate, &'a [String]), String> {
    let slot = facts.slot;
    let target = facts.target;
    match &slot.verification {
        Some(Verification::Pass) => {}
        Some(other) => {
            return Err(format!("COWORK-STATUS.md says `Verification: {other}`, not PASS"));
        }
        None => return Err("COWORK-STATUS.md has no line `Verification: PASS`".into()),
    }
    if let Some(asked) = facts.asked.filter(|asked| !is_about(slot, asked)) {
        let about: Vec<String> =
            slot.branch.iter().cloned().chain(slot.pr.map(|pr| format!("#{pr}"))).collect();
        let about = if about.is_empty() { "no named change".into() } else { about.join(", ") };
        return Err(format!("the verdict in COWORK-STATUS.md is for {about}, not for {asked}"));
    }
    let name = slot
        .branch
        .as_deref()
        .ok_or("the verdict names no branch; add a `Branch:` line to COWORK-STATUS.md")?;
    let branch = facts
        .branch
        .as_ref()
        .ok_or_else(|| format!("the branch {name} is gone, or was never pushed"))?;
    if let Some(commit) =
        slot.commit.as_ref().filter(|commit| !branch.head.starts_with(&commit.to_lowercase()))
    {
        let old = short(commit);
        let new = short(&branch.head);
        return Err(format!(
            "the verdict is for commit {old}, but {name} is at {new}; a new commit needs a new verdict"
        ));
    }
    let relays_sections = [section::NOW, section::REVIEW, section::CANARY, section::QUEUE];
    if facts.needs_evidence
        && !slot
            .sections
            .iter()
            .any(|(name, text)| !relays_sections.contains(&name) && has_evidence(text))
    {
        return Err(
            "the report pastes no evidence; put the output of the checks in a code block".into()
        );
    }
    if !branch.paperwork.is_empty() {
        return Err(format!(
            "{name} changes paperwork ({}); take that off the branch",
            listed(&branch.paperwork)
        ));
    }
    match &branch.trial {
        Trial::Unrelated => {
            Err(format!("{name} has no history in common with {target}; start it from there"))
        }
        Trial::Conflict(paths) => {
            Err(format!("{name} conflicts with {target} in {}; merge that in", listed(paths)))
        }
        Trial::Clean { candidate, .. } if candidate.tree == candidate.before => {
            Err(format!("{name} changes no product file of {target}"))
        }
        Trial::Clean { markers, .. } if !markers.is_empty() => {
            Err(format!("conflict markers are left: {}; resolve them", listed(markers)))
        }
        Trial::Clean { candidate, holds, .. } => Ok((candidate, holds)),
    }
}

/// Whether the slot is about this branch, or this `#N` or `N`.
fn is_about(slot: &Slot, asked: &str) -> bool {
    let asked = asked.trim();
    let number = asked.strip_prefix('#').unwrap_or(asked).parse::<u64>().ok();
    slot.branch.as_deref() == Some(asked.strip_prefix("refs/heads/").unwrap_or(asked))
        || (number.is_some() && number == slot.pr)
}

pub(crate) fn listed(paths: &[String]) -> String {
    match paths.split_at_checked(NAMED) {
        Some((named, rest)) if !rest.is_empty() => {
            format!("{} and {} more", named.join(", "), rest.len())
        }
        _ => paths.join(", "),
    }
}
