//! Tells a change's own work from the commit that it was built on, which a force push may since
//! have removed.

use anyhow::Result;
use relay_git::{Git, Oid};

/// On each commit that Relay publishes on a brief's branch: the commit of the target that it was
/// built on.
pub const BASE_TRAILER: &str = "Relay-Base";

/// The commit against which the work of `change` is measured when it is merged into `target`.
///
/// That is their merge base, unless the change was built on a commit that the target no longer has.
/// Against the merge base, everything that was removed from the target would count as the change's
/// work, and land again with it.
pub fn fork_point(git: &Git, target: &str, change: &str) -> Result<Option<Oid>> {
    let tip = git.log(&["-1", change])?.pop();
    let built_on = match tip.as_ref().and_then(|tip| tip.trailers(BASE_TRAILER).next()) {
        Some(base) => Some(base.to_owned()),
        // A person may have pushed on top of Relay's commit.
        None => bases(git, target, change)?.into_iter().next(),
    };
    match built_on {
        Some(base) if was_removed(git, &base, target, change)? => Ok(Some(base)),
        _ => git.merge_base(target, change),
    }
}

/// A commit that was removed from `target`, and that is still in the history of `change`.
pub fn removed_history(git: &Git, target: &str, change: &str) -> Result<Option<Oid>> {
    for base in bases(git, target, change)? {
        if was_removed(git, &base, target, change)? {
            return Ok(Some(base));
        }
    }
    Ok(None)
}

/// What each of Relay's commits on the branch was built on, newest first.
fn bases(git: &Git, target: &str, change: &str) -> Result<Vec<Oid>> {
    let commits = match git.straight_since(target, change)? {
        Some(commits) => commits,
        None => git.log(&[
            "--first-parent",
            &format!("--grep=^{BASE_TRAILER}: "),
            &format!("{target}..{change}"),
        ])?,
    };
    Ok(commits.iter().flat_map(|commit| commit.trailers(BASE_TRAILER)).map(Oid::from).collect())
}

/// Whether `base` is in the history of `change` but no longer in that of `target`. Both are
/// checked, since a person's rebase keeps the trailer but drops the commit that it names.
fn was_removed(git: &Git, base: &str, target: &str, change: &str) -> Result<bool> {
    Ok(git.commit_id(base)?.is_some()
        && !git.is_ancestor(base, target)?
        && git.is_ancestor(base, change)?)
}
