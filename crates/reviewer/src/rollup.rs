//! Finds how much of the integration branch the base has taken in by a squash or a rebase, which
//! leave no ancestry.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use relay_git::{Commit, Git, Merge, Oid};
use relay_paperwork::product;
use relay_project::Cancel;
use relay_protocol::{COWORK_STATUS, NEXT_STEPS, QUEUE};

/// The most commits of each branch that are searched. Beyond them the ordinary merge base serves.
const SEARCHED: usize = 300;

/// The newest commit of the integration branch whose changes the base held at some commit.
pub(crate) struct RolledUp {
    pub commit: Oid,
    /// What the two branches have in common: that commit, and all of the base that was merged in
    /// before.
    pub product: Oid,
}

/// `fork` is the ordinary merge base of `base` and the integration branch's `tip`.
pub(crate) fn rolled_up(
    git: &Git,
    fork: &str,
    base: &str,
    tip: &str,
    cancel: Cancel,
) -> Result<Option<RolledUp>> {
    let at_fork = product(git, fork)?;
    let mut states = Vec::new();
    for commit in product_commits(git, fork, base)? {
        ensure!(!cancel(), "stopped while looking for a roll-up");
        let state = product(git, &commit)?;
        states.push((paths(git, &at_fork, &state)?, state));
    }
    for commit in unrolled(git, base, tip)? {
        let Some(common) = with_fork(git, fork, &commit.id)?.filter(|common| *common != at_fork)
        else {
            continue;
        };
        let touched = paths(git, &at_fork, &common)?;
        for (_, state) in states.iter().filter(|(changed, _)| changed.is_superset(&touched)) {
            ensure!(!cancel(), "stopped while looking for a roll-up");
            if holds(git, state, &at_fork, &common)? && holds_own_step(git, state, &commit)? {
                return Ok(Some(RolledUp { commit: commit.id, product: common }));
            }
        }
    }
    Ok(None)
}

/// The commits of the base since `fork` that may change the product, newest first.
fn product_commits(git: &Git, fork: &str, base: &str) -> Result<Vec<Oid>> {
    let paperwork = [NEXT_STEPS, COWORK_STATUS, &format!("{QUEUE}/*.md")]
        .map(|path| format!(":(top,exclude){path}"));
    let limit = format!("--max-count={SEARCHED}");
    let range = format!("{fork}..{base}");
    let mut args = vec!["rev-list", "--full-history", &limit, &range, "--"];
    args.extend(paperwork.iter().map(String::as_str));
    let listed = git.run(&args)?;
    Ok([base].into_iter().chain(listed.lines().filter(|id| *id != base)).map(Oid::from).collect())
}

/// The branch's own commits, newest first, down to the last roll-up.
pub(crate) fn unrolled(git: &Git, base: &str, tip: &str) -> Result<Vec<Commit>> {
    relay_paperwork::unrolled(git, base, tip, Some(SEARCHED))
}

/// The product of `commit`, with whatever the base had gained by `fork`.
fn with_fork(git: &Git, fork: &str, commit: &str) -> Result<Option<Oid>> {
    let Some(earlier) = git.merge_base(fork, commit)? else { return Ok(None) };
    if earlier == fork {
        return product(git, commit).map(Some);
    }
    Ok(
        match git.merge_trees(
            &product(git, &earlier)?,
            &product(git, fork)?,
            &product(git, commit)?,
        )? {
            Merge::Clean(tree) => Some(tree),
            Merge::Conflict { .. } => None,
        },
    )
}

/// Whether the difference from `from` to `to` is already in `state`.
fn holds(git: &Git, state: &str, from: &str, to: &str) -> Result<bool> {
    Ok(state == to || git.merge_trees(from, state, to)? == Merge::Clean(state.into()))
}

/// A commit that takes back part of an earlier one adds nothing to the sum, and would pass for
/// rolled up with it.
fn holds_own_step(git: &Git, state: &str, commit: &Commit) -> Result<bool> {
    let [parent] = &commit.parents[..] else { return Ok(true) };
    let from = product(git, parent)?;
    let to = product(git, &commit.id)?;
    // A conflict shows only that the base has since written near it; the sum has already been found
    // there.
    Ok(!matches!(git.merge_trees(&from, state, &to)?, Merge::Clean(tree) if tree != state))
}

fn paths(git: &Git, from: &str, to: &str) -> Result<BTreeSet<String>> {
    Ok(git
        .fields(&["diff-tree", "-r", "-z", "--no-renames", "--name-only", from, to, "--"])?
        .into_iter()
        .collect())
}
