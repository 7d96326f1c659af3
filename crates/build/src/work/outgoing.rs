//! Turns the commit that a build left into the one to push. Only the owner's machine can do that:
//! it has the signing key, and knows whether the target still holds what the build started from.

use anyhow::{Context, Result};
use relay_git::{Commit, Git, Merge, Oid};
use relay_paperwork::{BASE_TRAILER, Messages, Stamps, graft, removed_history};
use relay_project::{Cancel, Project};

use super::{FOLLOWS, record_published, reference};
use crate::Order;

/// On saved work: the build's commit from which the one that it follows was made.
const MADE_FROM: &str = "Relay-Made-From";

/// The commit to push for the passing commit `built`: worded and signed as the repository wants,
/// and with no commit in its history that was removed from the target meanwhile. Asking again gives
/// the same commit.
///
/// `None` if the work conflicts with what the target has become, so that it must be built again.
pub fn commit_to_push(
    project: &Project,
    order: &Order,
    title: &str,
    built: &str,
    cancel: Cancel,
) -> Result<Option<Oid>> {
    if order.pushed.is_none() {
        project.fetch(cancel)?;
    }
    commit_for_known_target(project, order, title, built, cancel)
}

/// Like [`commit_to_push`], for the target as it was at the last fetch. The push must fail if the
/// target has moved since.
pub fn commit_for_known_target(
    project: &Project,
    order: &Order,
    title: &str,
    built: &str,
    cancel: Cancel,
) -> Result<Option<Oid>> {
    let git = project.git();
    if order.pushed.as_deref() == Some(built) {
        return Ok(Some(built.into()));
    }
    if let Some(made) = made_before(project.git(), order, built)?
        && !is_on_removed_history(project, order, &made)?
    {
        return Ok(Some(made));
    }
    let original =
        git.log(&["-1", built])?.pop().context("the build's commit is gone from Relay's clone")?;
    let built_on = original.trailers(BASE_TRAILER).next().unwrap_or(&order.target);
    let mut base = built_on.to_owned();
    let mut tree = git.tree_id(built)?;
    let mut parents = original.parents.clone();

    // A branch that is on the remote already cannot be given another history, and lands by its own
    // work alone.
    if order.pushed.is_none() {
        let target = project.target_tip()?;
        if !git.is_ancestor(built_on, &target)? {
            let stamps = Stamps::of(project);
            let merge = git.merge_trees(
                &stamps.blank(built_on)?,
                &stamps.blank(&target)?,
                &stamps.blank(built)?,
            )?;
            let Merge::Clean(product) = merge else { return Ok(None) };
            tree = graft(git, &stamps.stamped(&product)?, &target)?;
            parents = vec![target.clone()];
            base = target;
        }
    }

    let message = Messages::of(project).change(&order.id, title, &trailers(&original, &base));
    let is_as_built = parents == original.parents && message == original.message;
    let parents: Vec<&str> = parents.iter().map(Oid::as_str).collect();
    let unsigned = if is_as_built { built.into() } else { git.commit(&tree, &parents, &message)? };
    let commit = project.signed(&unsigned, cancel)?;
    if commit != built {
        let product = Stamps::of(project).blank(&tree)?;
        record_published(git, order, &base, &product, &commit, &format!("\n{MADE_FROM}: {built}"))?;
    }
    Ok(Some(commit))
}

fn made_before(git: &Git, order: &Order, built: &str) -> Result<Option<Oid>> {
    let Some(saved) = git.commit_id(&reference(order))? else { return Ok(None) };
    let saved = git
        .log(&["-1", &saved])?
        .pop()
        .filter(|saved| saved.trailers(MADE_FROM).any(|from| from == built));
    Ok(saved.and_then(|saved| saved.trailers(FOLLOWS).next().map(Oid::from)))
}

/// Whether a commit that has not been pushed yet rests on one that the target has lost.
fn is_on_removed_history(project: &Project, order: &Order, commit: &str) -> Result<bool> {
    let is_pushed = order.pushed.is_some() || project.clone.tip(&order.branch)?.is_some();
    Ok(!is_pushed && removed_history(project.git(), &project.target_tip()?, commit)?.is_some())
}

/// The commit's own trailers, naming `base` as what it was built on.
fn trailers<'a>(commit: &'a Commit, base: &str) -> Vec<(&'a str, String)> {
    let lines = commit.message.lines().skip(1).filter(|line| line.starts_with("Relay-"));
    let pairs = lines.filter_map(|line| line.split_once(": "));
    pairs
        .map(|(name, value)| (name, if name == BASE_TRAILER { base.into() } else { value.into() }))
        .collect()
}
