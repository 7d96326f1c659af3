//! Asks the forge about a change that has passed the gate's local checks.

use std::time::Duration;

use anyhow::Result;
use chrono::DateTime;
use relay_config::{CountedChecks, Deliver, Deploys};
use relay_forge::{Check, CheckState, Forge, Pull, PullState};
use relay_git::Merge;
use relay_host::Preview;
use relay_paperwork::{Papers, merge_as_forge, product};
use relay_project::Project;
use relay_protocol::{Review, fence, one_line};
use relay_role::time_since;

use crate::answer::{Candidate, GateDecision};
use crate::ci::{self, ForgeFindings};
use crate::counted::{self, Selection};
use crate::judge::listed;

/// How many failing checks have their logs shown.
const SHOWN: usize = 3;

pub(crate) fn consult(
    project: &Project,
    papers: &Papers,
    candidate: &Candidate,
) -> Result<ForgeFindings> {
    let head = &candidate.change;
    let asked = project.forge.as_ref().zip(papers.slot.pr);
    let pull = asked.map(|(forge, number)| forge.pull(number)).transpose()?.flatten();
    if let Some(verdict) = asked.and_then(|(_, number)| unusable(number, pull.as_ref(), papers)) {
        return Ok(ForgeFindings::stop(verdict));
    } else if let Some(why) = behind(project, pull.as_ref(), candidate)? {
        return Ok(ForgeFindings::stop(GateDecision::Refuse(format!("{}{why}", Review::BEHIND))));
    }
    let mut findings = ask_ci(project, head, &candidate.target, waited(project, papers, head)?)?;
    if let Some((forge, number)) = asked.filter(|_| findings.stop.is_none()) {
        findings.objections = forge.objections(number)?.iter().map(ToString::to_string).collect();
    }
    Ok(findings)
}

/// What CI says of `head`, which is for the target at `tip` and was pushed `waited` ago.
pub(crate) fn ask_ci(
    project: &Project,
    head: &str,
    tip: &str,
    waited: Duration,
) -> Result<ForgeFindings> {
    let settings = &project.config.ci;
    let forge =
        project.forge.as_ref().filter(|_| settings.checks || settings.deploys != Deploys::Ignore);
    let host = project.host.as_ref().filter(|_| settings.deploys == Deploys::Check);
    if forge.is_none() && host.is_none() {
        return Ok(ForgeFindings::absent(settings));
    }
    let mut checks = forge.map(|forge| forge.checks(head)).transpose()?.unwrap_or_default();
    checks.retain(|check| {
        if check.by_host { settings.deploys != Deploys::Ignore } else { settings.checks }
    });
    // Unless a host may only veto, its report counts like any other check.
    if settings.deploys != Deploys::Veto {
        checks.iter_mut().for_each(|check| check.by_host = false);
    }
    let required_on = |branch: &str| match forge {
        Some(forge) if settings.checks => anyhow::Ok(forge.rules(branch)?.required),
        _ => Ok(Vec::new()),
    };
    let required = required_on(project.target())?;
    let mut important = required.clone();
    // The integration branch has no required checks of its own, so those of the base count too.
    if project.config.rules.counted_checks == CountedChecks::Required
        && project.target() != project.base
    {
        important.extend(required_on(&project.base)?);
    }
    let Selection { counted: mut checks, left_out } =
        counted::select(checks, &project.config.rules, &important);
    if let Some(host) = host {
        let preview = match host.preview(head)? {
            // The host may not have heard of the push yet.
            Preview::Unknown if waited < settings.appear => Preview::Awaited,
            preview => preview,
        };
        checks.extend(as_check(preview));
    }
    let pending = checks.iter().filter(|check| check.state == CheckState::Pending);
    let since_last_start =
        pending.filter_map(|check| check.started).map(time_since).fold(waited, Duration::min);
    let mut findings = ci::judge(&checks, &required, since_last_start, settings);
    if matches!(findings.stop, Some(GateDecision::Refuse(_))) && checks.iter().any(is_bad) {
        findings.shown = diagnosis(forge, head, tip, &checks)?;
    }
    let red: Vec<String> = left_out
        .iter()
        .filter(|check| is_bad(check))
        .map(|check| one_line(&check.name, 80))
        .collect();
    if findings.stop.is_none() && !red.is_empty() {
        findings.shown +=
            &format!(" Red, but left out by `ci.ignore` or `ci.only`: {}.", listed(&red));
    }
    Ok(findings)
}

/// The host's build of a preview as one more check. `None` if the host builds none.
fn as_check(preview: Preview) -> Option<Check> {
    let (state, summary) = match preview {
        Preview::Ready(url) => (CheckState::Passed, url),
        Preview::Failed(why) => (CheckState::Failed, why),
        Preview::Awaited => (CheckState::Pending, String::new()),
        Preview::Unknown | Preview::NotBuilt(_) => return None,
    };
    Some(Check { name: "the host's build".into(), state, summary, ..Check::default() })
}

fn is_bad(check: &Check) -> bool {
    matches!(check.state, CheckState::Failed | CheckState::Broken)
}

/// How long ago the change in the slot, at `head`, was pushed.
pub fn waited(project: &Project, papers: &Papers, head: &str) -> Result<Duration> {
    let brief = papers.slot.brief.as_ref().and_then(|id| papers.find(id));
    let verified = brief
        .and_then(|(_, brief)| brief.ledger.verified.as_ref())
        .filter(|verified| verified.commit == head);
    if let Some(verified) = verified {
        return Ok(time_since(verified.at));
    }
    let commit = project.git().log(&["-1", head])?.pop();
    let committed = commit.and_then(|commit| DateTime::from_timestamp_secs(commit.time));
    Ok(committed.map(time_since).unwrap_or_default())
}

/// Why the pull request cannot carry the change, if it cannot.
fn unusable(number: u64, pull: Option<&Pull>, papers: &Papers) -> Option<GateDecision> {
    let outside = |what: &str| {
        Some(GateDecision::Refuse(format!("{}pull request #{number} {what}", Review::OUTSIDE)))
    };
    match pull {
        None => outside("does not exist"),
        Some(pull) if pull.fork || Some(&pull.branch) != papers.slot.branch.as_ref() => {
            outside("is from another branch")
        }
        Some(Pull { state: PullState::Closed, .. }) => outside("was closed by a person"),
        Some(Pull { state: PullState::Merged(_), .. }) => {
            Some(GateDecision::Wait(format!("#{number} has just been merged")))
        }
        Some(_) => None,
    }
}

/// Why the branch must take in the target before it can be judged, if it must.
fn behind(
    project: &Project,
    pull: Option<&Pull>,
    candidate: &Candidate,
) -> Result<Option<&'static str>> {
    let git = project.git();
    let config = &project.config;
    let merged_elsewhere = project.pulls().is_some() || config.deliver == Deliver::Pr;
    // A forge knows nothing of stamps, of the target's `.gitattributes` or of commits that were
    // force-pushed away.
    let merges_otherwise = || -> Result<bool> {
        let theirs = merge_as_forge(git, &candidate.target, &candidate.change)?;
        Ok(theirs != Some(Merge::Clean(candidate.tree.clone())))
    };
    Ok(if config.review.preview.is_some() && product(git, &candidate.change)? != candidate.tree {
        Some("its preview would not show what lands")
    } else if merged_elsewhere && merges_otherwise()? {
        let has_stamps = !config.review.stamp.is_empty();
        Some(if has_stamps {
            "its stamps are out of date"
        } else {
            "the forge would not merge it as it was reviewed"
        })
    } else if pull.is_some_and(|pull| pull.behind)
        && !git.is_ancestor(&candidate.target, &candidate.change)?
    {
        Some("the forge merges only a branch that is up to date")
    } else {
        None
    })
}

/// What the checks that are not green say, for the executor or the owner.
fn diagnosis(forge: Option<&Forge>, head: &str, tip: &str, checks: &[Check]) -> Result<String> {
    let mut bad: Vec<&Check> = checks.iter().filter(|check| is_bad(check)).collect();
    bad.sort_by_key(|check| check.state != CheckState::Failed);
    let on_target = forge.map(|forge| forge.checks(tip)).transpose()?.unwrap_or_default();
    let mut parts = Vec::new();
    for check in bad.into_iter().take(SHOWN) {
        let log = forge
            .map(|forge| forge.log_excerpt(head, check))
            .transpose()?
            .flatten()
            .unwrap_or_default();
        let summary: String = check.summary.chars().take(2000).collect();
        parts.push(fence(
            format!("{} {}\n{summary}\n{log}", one_line(&check.name, 200), check.url).trim(),
        ));
        if on_target
            .iter()
            .any(|other| other.name == check.name && other.state == CheckState::Failed)
        {
            parts.push("That check fails on the target too, without this change.".into());
        }
    }
    let advice = "If the cause lies outside the code, change nothing, and give the diagnosis in a `Blocked:` line.";
    Ok(format!("What CI says:\n\n{}\n\n{advice}", parts.join("\n\n")))
}
