//! Pushes the builds that passed, and opens their pull requests.
//!
//! The slot never names a commit that the remote lacks: a branch goes in the same push as the
//! paperwork that records its pass, or else before it. Doing it again finds the same commit and the
//! same pull request, so a crash in between is harmless.

use anyhow::Result;
use relay_build::{BuildOutcome, Order, Outcome};
use relay_intake::Item;
use relay_paperwork::{Description, propose};
use relay_project::{BranchMove, Project, Push};
use relay_role::PassContext;

use crate::decide::awaits_result;
use crate::world::{Build, BuildState, World};

/// How a pass pushes the branches of its builds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Pushes {
    #[default]
    WithPaperwork,
    OneByOne,
}

impl Pushes {
    /// On a forge, the paperwork names each pull request, which needs its branch first.
    pub fn where_possible(self, project: &Project) -> Self {
        let is_possible = project.forge.is_none() && project.clone.can_push_together();
        if is_possible { self } else { Self::OneByOne }
    }
}

/// The most builds that one pass publishes where the reviewer checks ahead.
const MOST_IN_ONE_PASS: usize = 2;

/// Leaves all but the oldest passed builds for the next pass, and says whether there are any.
///
/// Each costs a push and the start of another build, while the slot turns only once in a pass. A
/// wave of them would thus starve it.
pub(crate) fn put_off_a_wave(world: &mut World) -> bool {
    if world.config.review_ahead < 2 {
        return false;
    }
    let passed_at = |build: &Build| match &build.state {
        BuildState::Ended(Outcome { verdict: BuildOutcome::Passed(_), ended, .. }) => Some(*ended),
        _ => None,
    };
    let mut passed: Vec<_> = world.builds.iter_mut().filter(|it| passed_at(it).is_some()).collect();
    passed.sort_by_key(|build| passed_at(build));
    for build in passed.iter_mut().skip(MOST_IN_ONE_PASS) {
        build.state = BuildState::Running;
    }
    passed.len() > MOST_IN_ONE_PASS
}

/// Publishes each pass that its brief still wants. A build that cannot be published gets another
/// outcome, which says why. Returns the moves that must be pushed with the paperwork.
pub(crate) fn passed_builds(
    context: &PassContext,
    world: &mut World,
    pushes: Pushes,
) -> Result<Vec<BranchMove>> {
    let project = context.project;
    let mut moves = Vec::new();
    for Build { order, state, opened, .. } in &mut world.builds {
        let BuildState::Ended(outcome) = state else { continue };
        let BuildOutcome::Passed(commit) = &outcome.verdict else { continue };
        let Some(item) = world.intake.items.iter().find(|item| awaits_result(item, order)) else {
            continue;
        };
        let Some(built) = project.git().commit_id(commit)? else {
            outcome.verdict = BuildOutcome::Interrupted;
            continue;
        };
        let is_as_ordered = world.branches.get(&order.branch) == order.pushed.as_ref();
        outcome.verdict = match pushes {
            Pushes::WithPaperwork if is_as_ordered => {
                add_move(context, item, order, &built, &mut moves)?
            }
            _ => push(context, item, order, &built)?,
        };
        if matches!(outcome.verdict, BuildOutcome::Passed(_)) {
            *opened = open_pull(context, item, order, outcome)?;
        }
    }
    // A force push to the target may have removed commits that these branches would bring back.
    let target = [project.target(), &project.base]
        .into_iter()
        .find_map(|branch| world.branches.get_key_value(branch));
    if let Some((branch, tip)) = target
        && !moves.is_empty()
        && *branch != project.paperwork
    {
        moves.push(BranchMove::staying(branch, tip));
    }
    Ok(moves)
}

/// Like [`push`], but leaves the push itself to whoever takes the `moves`.
fn add_move(
    context: &PassContext,
    item: &Item,
    order: &Order,
    built: &str,
    moves: &mut Vec<BranchMove>,
) -> Result<BuildOutcome> {
    let cancel = || context.ending();
    let title = &item.brief.title;
    let outgoing =
        relay_build::commit_for_known_target(context.project, order, title, built, &cancel)?;
    let Some(commit) = outgoing else { return Ok(BuildOutcome::Interrupted) };
    moves.push(BranchMove::new(&order.branch, order.pushed.as_deref(), Some(&commit)));
    Ok(BuildOutcome::Passed(commit))
}

/// Returns the build's outcome after the push. Signing may give the pass another commit.
fn push(context: &PassContext, item: &Item, order: &Order, built: &str) -> Result<BuildOutcome> {
    let project = context.project;
    let cancel = || context.ending();
    let outgoing = relay_build::commit_to_push(project, order, &item.brief.title, built, &cancel)?;
    let Some(commit) = outgoing else { return Ok(BuildOutcome::Interrupted) };
    Ok(match project.push(&commit, &order.branch, order.pushed.as_deref(), &cancel)? {
        Push::Landed => BuildOutcome::Passed(commit),
        Push::Raced => BuildOutcome::Interrupted,
        Push::Refused(why) => {
            BuildOutcome::Blocked(format!("the remote refuses {}: {why}", order.branch))
        }
    })
}

/// Returns the number of the pull request, if one had to be opened.
fn open_pull(
    context: &PassContext,
    item: &Item,
    order: &Order,
    outcome: &mut Outcome,
) -> Result<Option<u64>> {
    let project = context.project;
    // Nothing is opened under `.halt` or `.stop`. The reviewer opens it later.
    if item.brief.ledger.pr.is_some() || project.switch().is_some() {
        return Ok(None);
    }
    let Some(forge) = project.pulls() else { return Ok(None) };
    let description =
        Description { brief: Some(&item.brief), report: &outcome.report, ..Description::default() };
    let change = (&item.id, item.brief.title.as_str(), order.branch.as_str());
    match propose(project, forge, change, &description, &|| context.ending())? {
        Ok(pull) => Ok(Some(pull.number)),
        Err(why) => {
            outcome.verdict = BuildOutcome::Blocked(why);
            Ok(None)
        }
    }
}
