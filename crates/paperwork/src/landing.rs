//! The proof, in the target's own history, that a change landed or was reverted.

use std::path::PathBuf;

use anyhow::Result;
use chrono::{DateTime, Utc};
use relay_git::{Commit, Git, Merge, Oid};
use relay_project::Project;
use relay_protocol::{BriefId, one_line};

use crate::{merge_change, product};

/// On each commit that Relay publishes on a brief's branch: the brief.
pub const BRIEF_TRAILER: &str = "Relay-Brief";
/// On a landing: the brief, and the commit that was reviewed.
pub const CHANGE_TRAILER: &str = "Relay-Change";
/// On a landing: each hold that it landed with.
pub const FLAG_TRAILER: &str = "Relay-Flag";
/// On a landing that a person let through to fix production.
pub const MENDS_TRAILER: &str = "Relay-Mends";
/// On a revert of Relay's: each landing that it undoes.
pub const REVERT_TRAILER: &str = "Relay-Revert";

/// How a change came to be on a branch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Landing {
    /// The commit of that branch which brought it, as far as history shows.
    pub commit: Commit,
    /// Whether the reviewer landed it, rather than a person.
    pub by_relay: bool,
    /// The commit that undid it.
    pub reverted: Option<Oid>,
}

/// The lock that the reviewer holds from its last check of the slot until the landing is recorded.
/// Watch takes it to empty a slot early.
pub fn landing_lock(project: &Project) -> PathBuf {
    project.home.lock("landing")
}

/// Whether the branch of `brief`, at `change`, has landed in the history of `tip`: by trailer,
/// ancestry or content.
pub fn find_landing(
    git: &Git,
    tip: &str,
    brief: &BriefId,
    change: &str,
) -> Result<Option<Landing>> {
    let trailer = format!("--grep=^{CHANGE_TRAILER}: .* {change}$");
    if git.commit_id(change)?.is_none() {
        // The branch is gone and this clone never had it, so only a trailer can tell.
        return by_trailer(git, tip, git.log(&[&trailer, tip])?, brief, change);
    }
    let later = git
        .straight_since(change, tip)?
        .map_or_else(|| git.log(&[&trailer, &format!("{change}..{tip}")]), Ok)?;
    if let Some(landing) = by_trailer(git, tip, later, brief, change)? {
        return Ok(Some(landing));
    }
    let commit = if git.is_ancestor(change, tip)? {
        let later = git.log(&["--first-parent", "--ancestry-path", &format!("{change}..{tip}")])?;
        later
            .into_iter()
            .last()
            .filter(|first| first.parents.first().is_none_or(|parent| parent != change))
    } else if git.merge_base(tip, change)?.is_some()
        && merge_change(git, tip, change)? == Merge::Clean(product(git, tip)?)
    {
        // A person's squash or rebase leaves no trailer. It shows only in that merging the change
        // again would change nothing.
        git.log(&["-1", tip])?.pop()
    } else {
        return Ok(None);
    };
    let Some(commit) = commit.or(git.log(&["-1", change])?.pop()) else { return Ok(None) };
    Ok(Some(Landing { reverted: revert_of(git, tip, &commit.id)?, commit, by_relay: false }))
}

/// The commit in the history of `tip` that reverts `landing`: the canary's, or a person's `git
/// revert`.
pub fn revert_of(git: &Git, tip: &str, landing: &str) -> Result<Option<Oid>> {
    let ours = format!("--grep=^{REVERT_TRAILER}: {landing}$");
    let theirs = format!("--grep=^This reverts commit {landing}");
    Ok(git.log(&[&ours, &theirs, &format!("{landing}..{tip}")])?.pop().map(|commit| commit.id))
}

/// How many changes the reviewer has landed in the history of `tip` since a time.
pub fn landings_since(git: &Git, tip: &str, since: DateTime<Utc>) -> Result<usize> {
    let grep = format!("--grep=^{CHANGE_TRAILER}: ");
    let since = format!("--since={}", since.to_rfc3339());
    Ok(git.log(&[&grep, &since, tip])?.len())
}

/// Makes text safe for one line of a commit message, so that it cannot skip a deploy, close an
/// issue or start a trailer.
pub fn inert(text: &str, limit: usize) -> String {
    one_line(text, limit)
        .replace('[', "(")
        .replace(']', ")")
        .replace("***", "*")
        .replace('#', "no. ")
}

fn by_trailer(
    git: &Git,
    tip: &str,
    found: Vec<Commit>,
    brief: &BriefId,
    change: &str,
) -> Result<Option<Landing>> {
    let names = |value: &str| {
        value.rsplit_once(' ').is_some_and(|(id, commit)| {
            commit == change && BriefId::parse(id).as_ref() == Some(brief)
        })
    };
    let Some(commit) = found.into_iter().find(|commit| commit.trailers(CHANGE_TRAILER).any(names))
    else {
        return Ok(None);
    };
    Ok(Some(Landing { reverted: revert_of(git, tip, &commit.id)?, commit, by_relay: true }))
}
