//! The stage that reviews agents' branches which Relay's own reviewer will not get to.

use std::collections::BTreeMap;

use anyhow::Result;
use relay_git::{Merge, Oid};
use relay_paperwork::{Papers, merge_change, product};
use relay_project::{Alarm, Project};
use relay_protocol::{Brief, Reason, Status, fence};
use relay_role::PassContext;

use crate::board;
use crate::state::RoutineState;
use crate::workspace::{CommitRange, Opinion, RoutineWorkspace};

pub(crate) const CODE_REVIEW: &str = "Code review";
const MOST_PER_NIGHT: usize = 5;

/// An agent's branch with work that the target lacks.
#[derive(Clone, Debug)]
pub(crate) struct UnmergedBranch {
    pub name: String,
    pub tip: Oid,
    pub conflicts: bool,
}

pub(crate) fn unmerged(project: &Project) -> Result<Vec<UnmergedBranch>> {
    let config = &project.config;
    let git = project.git();
    let target = project.target_tip()?;
    let reserved =
        [&project.base, &project.paperwork, &config.integration_branch, &config.routine.log_branch];
    let mut found = Vec::new();
    for (name, tip) in project.clone.branches()? {
        // A batch's branches are in folders of their own.
        let is_agents =
            name.strip_prefix(&config.branch_prefix).is_some_and(|rest| !rest.contains('/'));
        if !is_agents || reserved.contains(&&name) || git.merge_base(&target, &tip)?.is_none() {
            continue;
        }
        let conflicts = match merge_change(git, &target, &tip)? {
            Merge::Clean(tree) if tree == product(git, &target)? => continue,
            merge => matches!(merge, Merge::Conflict { .. }),
        };
        found.push(UnmergedBranch { name, tip, conflicts });
    }
    Ok(found)
}

pub(crate) fn run(context: &PassContext, state: &mut RoutineState, papers: &Papers) -> Result<()> {
    let branches = unmerged(context.project)?;
    let briefs: Vec<&Brief> = board::all(papers)?.map(|(_, brief)| brief).collect();
    state.reviewed.retain(|name, _| branches.iter().any(|branch| branch.name == *name));
    let mut alarms = Vec::new();
    for branch in due(&branches, &briefs, &state.reviewed) {
        let name = &branch.name;
        let opinion = review(context, branch)?;
        let text = match opinion.assessment {
            Ok(assessment) => {
                state.reviewed.insert(name.clone(), branch.tip.clone());
                let result = if assessment.passes { "could be merged" } else { "needs changes" };
                format!("{name} {result}.\n\n{}", fence(&assessment.findings))
            }
            Err(error) => {
                let text =
                    format!("{name} was not reviewed, and is tried again next night: {error:#}");
                alarms.push(Alarm::normal(name, text));
                format!("{name} was not reviewed: {error:#}")
            }
        };
        state.note(context, CODE_REVIEW, text, opinion.usd);
        state.save(context, "a code review", None)?;
    }
    context.project.set_alarms("code review", &alarms)?;
    state.night.reviewed = true;
    state.save(context, "the code review is over", None)
}

/// The branches to review tonight. `reviewed` has the commit at which each was last reviewed.
fn due<'a>(
    branches: &'a [UnmergedBranch],
    briefs: &[&Brief],
    reviewed: &BTreeMap<String, Oid>,
) -> Vec<&'a UnmergedBranch> {
    let needs_no_review = |brief: &Brief| {
        brief.reason() == Some(Reason::Delivered)
            || matches!(brief.status, Status::Open | Status::Done(_) | Status::Draft)
    };
    let is_due = |branch: &&UnmergedBranch| {
        let mut owners =
            briefs.iter().filter(|brief| brief.ledger.branch.as_ref() == Some(&branch.name));
        reviewed.get(&branch.name) != Some(&branch.tip)
            && !owners.any(|brief| needs_no_review(brief))
    };
    branches.iter().filter(is_due).take(MOST_PER_NIGHT).collect()
}

fn review(context: &PassContext, branch: &UnmergedBranch) -> Result<Opinion> {
    let project = context.project;
    context.doing(&format!("reviewing {}", branch.name));
    let model = project.config.routine.stages.as_ref().and_then(|stages| stages.review.as_ref());
    let workspace = RoutineWorkspace::at(context, &branch.tip, &[])?;
    let fork = project.git().merge_base(&project.target_tip()?, &branch.tip)?.unwrap_or_default();
    let range = CommitRange { from: &fork, to: &branch.tip };
    let opinion = workspace.ask("code-reviewer", model, range)?;
    workspace.release()?;
    Ok(opinion)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_branch_is_due_once_for_each_commit_unless_its_brief_is_still_being_built() {
        let branch =
            |name: &str| UnmergedBranch { name: name.into(), tip: "new".into(), conflicts: false };
        let brief = |branch: &str, status| {
            let mut brief = Brief::default();
            brief.ledger.branch = Some(branch.into());
            brief.status = status;
            brief
        };
        let branches = ["open", "blocked", "no brief", "seen", "moved"].map(branch);
        let briefs =
            [&brief("open", Status::Open), &brief("blocked", Status::Blocked("why".into()))];
        let reviewed = [("seen".into(), "new".into()), ("moved".into(), "old".into())].into();
        let names: Vec<_> = due(&branches, &briefs, &reviewed).iter().map(|it| &*it.name).collect();
        assert_eq!(names, ["blocked", "no brief", "moved"]);
    }
}
