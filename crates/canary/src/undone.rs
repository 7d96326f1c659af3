//! Finds out whether a merge has already been taken out of the base, by Relay or by a person.

use anyhow::Result;
use relay_git::{Commit, Git, Merge, Oid};
use relay_paperwork::{product, revert_of};

/// The commit in the history of `tip` that took `merge` out: one that says so, or else the first
/// that no longer has it.
///
/// A forge's Revert button and an edit by hand leave no mark in a message.
pub(crate) fn undone_by(git: &Git, tip: &str, merge: &Commit) -> Result<Option<Oid>> {
    if let Some(revert) = revert_of(git, tip, &merge.id)? {
        return Ok(Some(revert));
    }
    if !is_undone_in(git, tip, merge)? {
        return Ok(None);
    }
    for commit in git.log(&["--reverse", "--first-parent", &format!("{}..{tip}", merge.id)])? {
        if is_undone_in(git, &commit.id, merge)? {
            return Ok(Some(commit.id));
        }
    }
    Ok(None)
}

/// Whether a revert would change nothing in `commit`, while applying the merge again would.
fn is_undone_in(git: &Git, commit: &str, merge: &Commit) -> Result<bool> {
    let Some(parent) = merge.parents.first() else { return Ok(false) };
    let now = product(git, commit)?;
    let after = product(git, &merge.id)?;
    if now == after {
        return Ok(false);
    }
    let before = product(git, parent)?;
    let unchanged = Merge::Clean(now.clone());
    Ok(git.merge_trees(&after, &now, &before)? == unchanged
        && git.merge_trees(&before, &now, &after)? != unchanged)
}
