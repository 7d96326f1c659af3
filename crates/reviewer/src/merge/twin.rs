//! Landing a branch whose commits must not reach the target as they are, where the forge will not
//! squash them.
//!
//! A rebase replays each commit of the branch, takes no message from Relay, and drops whatever a
//! merge commit holds. A merge commit brings the branch's whole history, even a commit that the
//! owner has removed from the target. Such a branch gets a twin: a second branch and pull request,
//! with the reviewed product as one commit. Rewriting the first branch instead would take a force
//! push.

use anyhow::{Context, Result, anyhow};
use chrono::DateTime;
use relay_config::Config;
use relay_forge::{Forge, MergeMethod, Pull};
use relay_git::{Commit, short};
use relay_paperwork::{BRIEF_TRAILER, removed_history};
use relay_pr_gate::GateDecision;
use relay_project::{Project, Push};
use relay_protocol::{BriefId, Review};
use relay_role::{PassContext, time_since};

use crate::land::{self, Approval};
use crate::{NoResult, ReviewResult};

/// Whether the change must go through a twin.
pub(super) fn is_needed(project: &Project, forge: &Forge, approval: &Approval) -> Result<bool> {
    let git = project.git();
    let tip = project.target_tip()?;
    match forge.merge_method(project.target())? {
        MergeMethod::Squash => return Ok(false),
        MergeMethod::Merge => {
            return Ok(removed_history(git, &tip, &approval.candidate.change)?.is_some());
        }
        _ => {}
    }
    let commits = git.log(&[&format!("{tip}..{}", approval.candidate.change)])?;
    let is_one_commit = matches!(&commits[..], [only] if only.parents.len() == 1);
    // The canary would take two neighbouring commits of one brief for a rebase of several, and
    // revert neither.
    let is_of_brief = |commit: &Commit| {
        commit
            .trailers(BRIEF_TRAILER)
            .any(|named| BriefId::parse(named).as_ref() == Some(approval.id))
    };
    let follows_itself = git.log(&["-1", &tip])?.iter().any(is_of_brief);
    // Flags are kept in the commit's message.
    Ok(!is_one_commit || follows_itself || !approval.flags.is_empty())
}

/// The twin of `pull`, once it has passed the checks that the target requires. The inner error is
/// the verdict that takes the place of the pass.
pub(super) fn prepare(
    context: &PassContext,
    forge: &Forge,
    pull: &Pull,
    approval: &Approval,
) -> ReviewResult<Result<Pull, Review>> {
    let project = context.project;
    let candidate = approval.candidate;
    let branch =
        format!("{}{}", branch_prefix(&project.config, &candidate.change), short(&candidate.tree));
    let head = match project.clone.tip(&branch)? {
        Some(head) => head,
        None => {
            delete_twins(context, &candidate.change)?;
            let head = land::signed_commit(project, &project.target_tip()?, approval, &|| {
                context.interrupted()
            })?;
            match project.push(&head, &branch, None, &|| context.interrupted())? {
                Push::Landed => {}
                Push::Raced => {
                    return Err(
                        anyhow!("someone else made {branch} while Relay did; delete it").into()
                    );
                }
                Push::Refused(why) => {
                    return Ok(Err(Review::Hold(format!("{branch} cannot be pushed: {why}"))));
                }
            }
            head
        }
    };
    if forge.has_closed_pull_at(&branch, project.target(), &head)? {
        return Ok(Err(Review::Hold(format!(
            "a person closed the pull request from {branch}, which was to land it"
        ))));
    }
    let commit = project
        .git()
        .log(&["-1", &head])?
        .pop()
        .with_context(|| format!("{branch} is gone from the clone"))?;
    let body =
        format!("This is #{} as one commit, since this repository does not squash.", pull.number);
    let twin = match forge.propose(&branch, project.target(), commit.subject(), &body)? {
        Ok(twin) => Pull { head, ..twin },
        Err(why) => {
            return Ok(Err(Review::Hold(format!(
                "{} refuses a pull request from {branch}: {why}",
                forge.name()
            ))));
        }
    };
    // CI has already passed on the change itself, so it is waited for only where the forge insists.
    if forge.rules(project.target())?.required.is_empty() {
        return Ok(Ok(twin));
    }
    let pushed = DateTime::from_timestamp_secs(commit.time).unwrap_or_default();
    Ok(match relay_pr_gate::ask_ci(project, &twin.head, time_since(pushed))? {
        GateDecision::Pass => Ok(twin),
        GateDecision::Wait(why) => {
            return Err(NoResult::poll_again(
                project.config.poll,
                format!("#{} waits on {branch}: {why}", approval.id),
            ));
        }
        GateDecision::Refuse(why) => Err(Review::Fail(why)),
        GateDecision::Hold(holds) => Err(Review::Hold(holds.join("; "))),
    })
}

/// The open pull requests of the twins of the commit `change`.
pub(super) fn open_twins(project: &Project, forge: &Forge, change: &str) -> Result<Vec<Pull>> {
    let mut pulls = Vec::new();
    for (branch, _) in twin_branches(project, change)? {
        pulls.extend(forge.open_pull_from(&branch)?);
    }
    Ok(pulls)
}

/// Deletes the twins of the commit `change`, which closes their pull requests. They hold no work of
/// their own.
pub(crate) fn delete_twins(context: &PassContext, change: &str) -> Result<()> {
    for (branch, head) in twin_branches(context.project, change)? {
        context.project.clone.delete(&branch, &head, &|| context.interrupted())?;
    }
    Ok(())
}

fn twin_branches(project: &Project, change: &str) -> Result<Vec<(String, String)>> {
    let prefix = branch_prefix(&project.config, change);
    Ok(project
        .clone
        .branches()?
        .into_iter()
        .filter(|(name, _)| name.starts_with(&prefix))
        .collect())
}

fn branch_prefix(config: &Config, change: &str) -> String {
    format!("{}landing-{}-", config.branch_prefix, short(change))
}
