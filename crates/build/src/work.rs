//! A brief's work between attempts: where the next one starts, and the one commit that is
//! published.

mod outgoing;

use anyhow::{Context, Result};
use relay_config::RetryFrom;
use relay_git::{Git, Merge, Oid};
use relay_paperwork::{
    BASE_TRAILER, BRIEF_TRAILER, Messages, Stamps, before_landing, fork_point, graft,
};
use relay_protocol::Brief;
use relay_worktree::Claim;

pub use self::outgoing::{commit_for_known_target, commit_to_push};
use crate::Order;

/// On saved work, beside the commit of the target that it holds: the pushed commit that it follows,
/// and its attempt.
const FOLLOWS: &str = "Relay-Follows";
const ATTEMPT: &str = "Relay-Attempt";

/// Where Relay's clone keeps each branch's work, and by branch and number each attempt that the
/// next started without.
pub const SAVED: &str = "refs/relay/work/";
pub const SET_ASIDE: &str = "refs/relay/attempts/";

/// A product tree with its stamps blank, and the commit of the target that it was built on.
#[derive(Clone, Debug)]
pub(crate) struct Work {
    pub base: Oid,
    pub tree: Oid,
    /// Files that were given conflict markers in putting it together.
    pub conflicts: Vec<String>,
}

/// The commits that a worktree starts from. None of them holds paperwork, and none is ever pushed.
#[derive(Clone, Debug)]
pub(crate) struct Start {
    pub head: Oid,
    /// The target, where its product has moved since the work was built.
    pub merge: Option<Oid>,
    /// The commit of the target that the worktree holds after that merge.
    pub base: Oid,
}

/// The ref in Relay's clone that keeps a branch's work and the agents' own commits.
pub(crate) fn reference(order: &Order) -> String {
    format!("{SAVED}{}", order.branch)
}

/// Says where work is saved, and what it rests on.
pub(crate) fn claim(order: &Order, base: &str, follows: Option<&str>) -> Claim {
    let follows = follows.map(|commit| format!("\n{FOLLOWS}: {commit}")).unwrap_or_default();
    let message = format!(
        "Work on brief {}\n\n{BASE_TRAILER}: {base}\n{ATTEMPT}: {}{follows}",
        order.id, order.attempt
    );
    Claim { reference: reference(order), message }
}

/// What earlier attempts, a person's push, or a reverted landing give this attempt to start from.
pub(crate) fn earlier(
    stamps: Stamps,
    order: &Order,
    brief: &Brief,
    retry_from: RetryFrom,
) -> Result<Option<Work>> {
    let git = stamps.git;
    let saved = git.commit_id(&reference(order))?.map(|id| git.log(&["-1", &id])).transpose()?;
    let saved = saved.into_iter().flatten().next();
    let trailer = |name| saved.as_ref().and_then(|commit| commit.trailers(name).next());
    if retry_from == RetryFrom::Fresh
        && order.attempt > 1
        && trailer(ATTEMPT) != Some(&order.attempt.to_string())
    {
        if let Some((saved, attempt)) = saved.as_ref().zip(trailer(ATTEMPT)) {
            git.set_ref(&format!("{SET_ASIDE}{}/{attempt}", order.branch), &saved.id)?;
        }
        return reverted(stamps, brief, &order.target);
    }
    let pushed =
        order.pushed.as_deref().map(|tip| pushed_work(stamps, tip, &order.target)).transpose()?;
    let (Some(saved), Some(base)) = (&saved, trailer(BASE_TRAILER)) else {
        return match (pushed, &brief.ledger.reverted) {
            (None, Some(landing)) => applied_again(stamps, landing, &order.target),
            (None, None) => reverted(stamps, brief, &order.target),
            (pushed, _) => Ok(pushed),
        };
    };
    let own = Work { base: base.into(), tree: stamps.blank(&saved.id)?, conflicts: Vec::new() };
    let follows = trailer(FOLLOWS).unwrap_or(base);
    let (Some(tip), Some(pushed)) = (&order.pushed, pushed) else { return Ok(Some(own)) };
    if git.is_ancestor(tip, follows)? {
        return Ok(Some(own));
    }
    // Someone has pushed to the branch since: keep both their work and the agent's.
    let common = git.merge_base(follows, tip)?.unwrap_or_else(|| own.base.clone());
    let base = if git.is_ancestor(&own.base, &pushed.base)? { pushed.base } else { own.base };
    Ok(Some(Work::of(base, git.merge_trees(&stamps.blank(&common)?, &own.tree, &pushed.tree)?)))
}

fn pushed_work(stamps: Stamps, tip: &str, target: &str) -> Result<Work> {
    let git = stamps.git;
    let base = fork_point(git, target, tip)?
        .context("the brief's branch shares no history with the target")?;
    Ok(Work { base, tree: stamps.blank(tip)?, conflicts: Vec::new() })
}

/// A merge of the old branch would bring nothing back, since the target's history has it already.
fn applied_again(stamps: Stamps, landing: &str, target: &str) -> Result<Option<Work>> {
    let git = stamps.git;
    let Some(before) = git.commit_id(&format!("{landing}^"))? else { return Ok(None) };
    let merge =
        git.merge_trees(&stamps.blank(&before)?, &stamps.blank(target)?, &stamps.blank(landing)?)?;
    Ok(Some(Work::of(target.into(), merge)))
}

/// The target without the landings that the brief is to take out. `None` for any other brief, and
/// where the history lacks them.
pub(crate) fn reverted(stamps: Stamps, brief: &Brief, target: &str) -> Result<Option<Work>> {
    let git = stamps.git;
    let Some(of) = brief.reverts() else { return Ok(None) };
    let mut work = Work { base: target.into(), tree: stamps.blank(target)?, conflicts: Vec::new() };
    for landing in of.landings.iter().rev() {
        let Some(before) = before_landing(git, &of.brief, landing)? else { return Ok(None) };
        let merge =
            git.merge_trees(&stamps.blank(landing)?, &work.tree, &stamps.blank(&before)?)?;
        let undone = Work::of(target.into(), merge);
        work.tree = undone.tree;
        work.conflicts.extend(undone.conflicts);
    }
    Ok(Some(work))
}

impl Work {
    fn of(base: Oid, merge: Merge) -> Self {
        match merge {
            Merge::Clean(tree) => Self { base, tree, conflicts: Vec::new() },
            Merge::Conflict { tree, paths } => Self { base, tree, conflicts: paths },
        }
    }
}

/// Makes the commits that put `work` into a worktree, up to date with `target`.
pub(crate) fn start(stamps: Stamps, work: Option<&Work>, target: &str) -> Result<Start> {
    let git = &stamps.git.as_relay();
    let without_paperwork = |commit: &str| -> Result<Oid> {
        let tree = stamps.blank(commit)?;
        if tree == git.tree_id(commit)? {
            Ok(commit.into())
        } else {
            git.commit(&tree, &[commit], "Set paperwork aside")
        }
    };
    let Some(work) = work else {
        return Ok(Start { head: without_paperwork(target)?, merge: None, base: target.into() });
    };
    let before = without_paperwork(&work.base)?;
    let head = git.commit(&work.tree, &[&before], "Work so far on this brief")?;
    let now = stamps.blank(target)?;
    if now == git.tree_id(&before)? && git.is_ancestor(&work.base, target)? {
        return Ok(Start { head, merge: None, base: work.base.clone() });
    }
    let merge = git.commit(&now, &[&before, target], "What has landed since")?;
    Ok(Start { head, merge: Some(merge), base: target.into() })
}

/// Makes the passing commit: one, on the pushed tip, with the target as second parent where it was
/// merged in.
pub(crate) fn publish(
    stamps: Stamps,
    order: &Order,
    title: &str,
    base: &str,
    tree: &str,
) -> Result<Oid> {
    let git = stamps.git;
    let whole = graft(git, &stamps.stamped(tree)?, base)?;
    let parents = match order.pushed.as_deref() {
        None => vec![base],
        Some(tip) if !git.is_ancestor(base, tip)? => vec![tip, base],
        Some(tip) if git.tree_id(tip)? == whole => return Ok(tip.into()),
        Some(tip) => vec![tip],
    };
    let trailers = [(BRIEF_TRAILER, format!("#{}", order.id)), (BASE_TRAILER, base.into())];
    let commit =
        git.commit(&whole, &parents, &Messages::default().change(&order.id, title, &trailers))?;
    record_published(git, order, base, tree, &commit, "")?;
    Ok(commit)
}

/// From now on the saved work follows `commit`, whether or not its push happens. `more` ends the
/// record's message.
fn record_published(
    git: &Git,
    order: &Order,
    base: &str,
    tree: &str,
    commit: &str,
    more: &str,
) -> Result<()> {
    let claim = claim(order, base, Some(commit));
    let saved = git.commit_id(&claim.reference)?;
    let parents: Vec<&str> = saved.as_deref().into_iter().chain([commit]).collect();
    git.set_ref(&claim.reference, &git.as_relay().commit(tree, &parents, &(claim.message + more))?)
}
