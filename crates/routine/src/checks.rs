//! The stages that write no code: the target's tests, the code review and QA.

use anyhow::Result;
use relay_build::{FailedCommand, SetupAndTest, plain_transcript};
use relay_git::Oid;
use relay_paperwork::{CHANGE_TRAILER, Papers, merge_change, product};
use relay_project::{Alarm, Project};
use relay_protocol::{Status, fence};
use relay_role::PassContext;

use crate::board;
use crate::state::RoutineState;
use crate::workspace::{Opinion, RoutineWorkspace};

/// The most branches that are reviewed in a night.
const REVIEWS: usize = 5;
const REVIEW: &str = "Code review";

/// The end of what `setup` or `test` printed on the commit, if one failed.
pub(crate) fn red(context: &PassContext, commit: &str) -> Result<Option<String>> {
    let config = &context.project.config;
    if config.test.is_none() {
        return Ok(None);
    }
    context.doing(&format!("testing {}", context.project.target()));
    let mut workspace = RoutineWorkspace::at(context, commit, &config.copy)?;
    let failure = match workspace.setup_and_test()? {
        SetupAndTest::SetupFailed(FailedCommand { command, run }) => {
            Some(plain_transcript(&command, &run))
        }
        SetupAndTest::Tested(result) if !result.last.ok() => {
            Some(plain_transcript(&result.command, &result.last))
        }
        SetupAndTest::Tested(_) | SetupAndTest::NoTest => None,
    };
    workspace.release()?;
    Ok(failure.map(|failure| context.project.redact(&failure)))
}

/// Each agent's branch with work that the target lacks: its name, its commit, and whether it
/// conflicts.
pub(crate) fn unmerged(project: &Project) -> Result<Vec<(String, Oid, bool)>> {
    let config = &project.config;
    let git = project.git();
    let target = project.target_tip()?;
    let mut found = Vec::new();
    let reserved =
        [&project.base, &project.paperwork, &config.integration_branch, &config.routine.log_branch];
    for (name, tip) in project.clone.branches()? {
        // A batch's branches are in folders of their own.
        let is_agents =
            name.strip_prefix(&config.branch_prefix).is_some_and(|rest| !rest.contains('/'));
        if is_agents && !reserved.contains(&&name) && git.merge_base(&target, &tip)?.is_some() {
            match merge_change(git, &target, &tip)? {
                relay_git::Merge::Clean(tree) if tree == product(git, &target)? => {}
                merge => {
                    found.push((name, tip, matches!(merge, relay_git::Merge::Conflict { .. })))
                }
            }
        }
    }
    Ok(found)
}

pub(crate) fn review(
    context: &PassContext,
    state: &mut RoutineState,
    papers: &Papers,
) -> Result<()> {
    let project = context.project;
    let branches = unmerged(context.project)?;
    let model = project.config.routine.stages.as_ref().and_then(|stages| stages.review.as_ref());
    state.reviewed.retain(|name, _| branches.iter().any(|(branch, ..)| branch == name));
    let all: Vec<_> = board::all(papers)?.collect();
    let is_relays = |name: &String| {
        let mut briefs = all.iter().filter(|(_, brief)| brief.ledger.branch.as_ref() == Some(name));
        briefs.any(|(_, brief)| {
            brief.reason() == Some(relay_protocol::Reason::Delivered)
                || matches!(brief.status, Status::Open | Status::Done(_) | Status::Draft)
        })
    };
    let due: Vec<_> = branches
        .iter()
        .filter(|(name, tip, _)| state.reviewed.get(name) != Some(tip) && !is_relays(name))
        .take(REVIEWS)
        .collect();
    let mut alarms = Vec::new();
    for (name, tip, _) in due {
        context.doing(&format!("reviewing {name}"));
        let workspace = RoutineWorkspace::at(context, tip, &[])?;
        let fork = project.git().merge_base(&project.target_tip()?, tip)?;
        let Opinion { verdict, usd } =
            workspace.ask("code-reviewer", model, (&fork.unwrap_or_default(), tip))?;
        workspace.release()?;
        let text = match verdict {
            Ok((passes, findings)) => {
                state.reviewed.insert(name.clone(), tip.clone());
                format!(
                    "{name} {}.\n\n{}",
                    if passes { "could be merged" } else { "needs changes" },
                    fence(&findings)
                )
            }
            Err(error) => {
                alarms.push(Alarm::normal(
                    name,
                    format!("{name} was not reviewed, and is tried again next night: {error:#}"),
                ));
                format!("{name} was not reviewed: {error:#}")
            }
        };
        state.note(context, REVIEW, text, usd);
        state.save(context, "a code review", None)?;
    }
    project.set_alarms("code review", &alarms)?;
    state.night.reviewed = true;
    state.save(context, "the code review is over", None)
}

/// Runs QA if anything has landed since the last, and says whether it did.
pub(crate) fn qa(context: &PassContext, state: &mut RoutineState) -> Result<bool> {
    let project = context.project;
    let git = context.project.git();
    let tip = context.project.target_tip()?;
    let known = state.checked.as_ref().map(|checked| git.commit_id(checked)).transpose()?.flatten();
    let since = known.map_or_else(|| project.base_tip(), Ok)?;
    let landed = git.log(&[&format!("--grep=^{CHANGE_TRAILER}: "), &format!("{since}..{tip}")])?;
    let tried = Some(product(git, &tip)?);
    if landed.is_empty() || state.night.qa_tried == tried {
        return Ok(false);
    }
    let Opinion { verdict, usd } = match red(context, &tip)? {
        Some(output) => Opinion { verdict: Ok((false, output)), usd: 0.0 },
        None => {
            context.doing("QA");
            let workspace = RoutineWorkspace::at(context, &tip, &[])?;
            let model =
                project.config.routine.stages.as_ref().and_then(|stages| stages.qa.as_ref());
            let opinion = workspace.ask("test-engineer", model, (&since, &tip))?;
            workspace.release().map(|()| opinion)?
        }
    };
    let text = match &verdict {
        Ok((passes, findings)) => {
            state.checked = Some(tip);
            state.qa_failure = (!passes).then(|| (state.night.began, findings.clone()));
            let word = if *passes { "PASS" } else { "FAIL, so triage goes first next night" };
            format!(
                "{word}. It covered {} of the changes on {}.\n\n{}",
                landed.len(),
                project.target(),
                fence(findings)
            )
        }
        Err(error) => format!("Not run, and tried again next night: {error:#}"),
    };
    let alarm = (!matches!(verdict, Ok((true, _))))
        .then(|| Alarm::normal(verdict.is_ok().to_string(), format!("QA: {text}")));
    project.set_alarms("qa", alarm.as_slice())?;
    state.night.qa_tried = tried;
    state.note(context, "QA", text, usd);
    state.save(context, "QA", None).map(|()| true)
}
