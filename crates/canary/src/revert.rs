//! Takes one of Relay's own merges off the base again.

use anyhow::{Context, Result, bail};
use relay_git::{Commit, Git, Merge, Oid, short};
use relay_paperwork::{BRIEF_TRAILER, CHANGE_TRAILER, Messages, REVERT_TRAILER, graft, product};
use relay_project::{Cancel, Project, Push};
use relay_protocol::{BriefId, Slot};
use relay_role::PassContext;

use crate::pull;
use crate::undone::undone_by;

const TRIES: usize = 40;

/// How an attempt to revert ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Revert {
    /// This commit undoes the merge.
    By(Oid),
    /// The remote would not take the revert, for this reason. It may take it later.
    Refused(String),
    Impossible(String),
}

/// What shows that a merge is Relay's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Proof {
    /// The commit's message must show it.
    Trailer,
    /// The forge shows it, whatever the message says.
    Forge,
}

/// Reverts `merge` on the base, unless that has been done.
pub(crate) fn revert(
    context: &PassContext,
    slot: &Slot,
    merge: &Commit,
    cancel: Cancel,
) -> Result<Revert> {
    let project = context.project;
    let proof = if pull::forge_confirms(project.forge.as_ref(), slot, merge)? {
        Proof::Forge
    } else {
        Proof::Trailer
    };
    for _ in 0..TRIES {
        let tip = project.base_tip()?;
        let commit = match prepare(project.git(), &Messages::of(project), &tip, slot, merge, proof)?
        {
            Revert::By(commit) if !project.git().is_ancestor(&commit, &tip)? => {
                project.signed(&commit, cancel)?
            }
            settled => return Ok(settled),
        };
        match project.push(&commit, &project.base, Some(&tip), cancel)? {
            Push::Landed => return Ok(Revert::By(commit)),
            Push::Raced => {}
            Push::Refused(reason) => {
                if let Some(forge) = &project.forge {
                    return pull::revert(context, forge, merge, &commit, cancel);
                }
                return Ok(Revert::Refused(format!(
                    "{} refused the revert: {reason}",
                    project.clone.remote()
                )));
            }
        }
    }
    bail!(
        "{} moved {TRIES} times while Relay tried to revert; look for what keeps pushing",
        project.base
    )
}

/// The commands with which the owner reverts `merge`.
pub(crate) fn manual_revert_command(project: &Project, merge: &Commit) -> String {
    let base = relay_process::shell_quote(&project.base);
    let revert = format!(
        "git revert --no-edit {}{}",
        if merge.parents.len() > 1 { "-m 1 " } else { "" },
        merge.id
    );
    match project.clone.remote().name.as_deref().map(relay_process::shell_quote) {
        Some(remote) => {
            format!(
                "git switch {base} && git pull --ff-only {remote} {base} && {revert} && git push {remote} {base}"
            )
        }
        None => format!("git switch {base} && {revert}"),
    }
}

/// The revert that `tip` already has, or else a new one on top of it.
pub(crate) fn prepare(
    git: &Git,
    messages: &Messages,
    tip: &str,
    slot: &Slot,
    merge: &Commit,
    proof: Proof,
) -> Result<Revert> {
    let impossible = |why: &str| Ok(Revert::Impossible(format!("{} {why}", short(&merge.id))));
    let brief = slot.brief.as_ref().context("the slot names no brief")?;
    if !git.is_ancestor(&merge.id, tip)? {
        return impossible("is not on the base");
    }
    if let Some(earlier) = undone_by(git, tip, merge)? {
        return Ok(Revert::By(earlier));
    }
    if is_revert(merge) {
        return impossible("is itself a revert");
    }
    let is_own = proof == Proof::Forge || lands(merge, brief, slot.commit.as_deref());
    let Some(parent) = merge.parents.first().filter(|_| is_own) else {
        return impossible(&format!("is not Relay's own merge of #{brief}"));
    };
    let of_brief = |commit: &Commit| {
        commit.trailers(BRIEF_TRAILER).any(|named| BriefId::parse(named).as_ref() == Some(brief))
    };
    if proof == Proof::Forge && git.log(&["-1", parent])?.iter().any(of_brief) {
        return impossible("is only the last of several commits that a rebase landed");
    }
    let now = product(git, tip)?;
    let tree = match git.merge_trees(&product(git, &merge.id)?, &now, &product(git, parent)?)? {
        Merge::Clean(tree) if tree == now => {
            return impossible("has been built on in a way that a revert would not change");
        }
        Merge::Clean(tree) => tree,
        Merge::Conflict { paths, .. } => {
            return impossible(&format!(
                "cannot be reverted without a conflict in {}",
                paths.join(", ")
            ));
        }
    };
    // No text from production goes in here: a skip marker in it would keep the revert from being
    // deployed.
    let body = format!("This reverts commit {}.\nProduction failed its probes after it.", merge.id);
    let message = messages.revert(brief, &slot.title, &body, &[(REVERT_TRAILER, merge.id.clone())]);
    Ok(Revert::By(git.commit(&graft(git, &tree, tip)?, &[tip], &message)?))
}

fn is_revert(commit: &Commit) -> bool {
    commit.trailers(REVERT_TRAILER).next().is_some()
        || commit.message.lines().any(|line| line.starts_with("This reverts commit "))
}

/// Whether the commit is the reviewer's landing of `brief` at `change`, which a person may have
/// shortened.
fn lands(commit: &Commit, brief: &BriefId, change: Option<&str>) -> bool {
    let Some(change) = change.map(str::to_lowercase) else { return false };
    let mut named = commit.trailers(CHANGE_TRAILER).filter_map(|value| value.rsplit_once(' '));
    named.any(|(id, full)| BriefId::parse(id).as_ref() == Some(brief) && full.starts_with(&change))
}
