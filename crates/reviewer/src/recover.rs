//! Records a landing that the slot does not show: the forge's, a person's, or that of a reviewer
//! which died.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use relay_build::SetupAndTest;
use relay_forge::{Forge, Pull, PullState};
use relay_git::short;
use relay_home::Home;
use relay_paperwork::{
    CHANGE_TRAILER, FLAG_TRAILER, Intent, Landing, MENDS_TRAILER, Papers, find_landing, fork_point,
    landing_lock, product, revert_of,
};
use relay_process::{Finished, Lock};
use relay_project::Project;
use relay_protocol::{BriefId, Proof, Review, Slot, Turn, fence};
use relay_role::PassContext;

use crate::ReviewResult;
use crate::record::{Landed, ReviewRecord, record};
use crate::submission::same_change;
use crate::workspace::ReviewWorkspace;

/// Waits for the lock that keeps watch from emptying the slot.
pub(crate) fn lock_landing(context: &PassContext) -> Result<Lock> {
    loop {
        if let Some(lock) = Lock::try_take(landing_lock(context.project))? {
            return Ok(lock);
        }
        ensure!(
            context.sleep(Duration::from_millis(25), &|| context.ending()),
            "stopped while waiting to land"
        );
    }
}

/// Keeps the Review section and the proof for the time between a push and its record.
pub(crate) fn keep_for_record(
    project: &Project,
    id: &BriefId,
    change: &str,
    entry: &ReviewRecord,
) -> Result<()> {
    let keep = |name, text: &str| {
        relay_home::write_file(
            &kept(&project.home, id, change, name),
            project.redact(text).as_bytes(),
        )
    };
    keep(KEPT_SECTION, &entry.section)?;
    keep(KEPT_PROOF, &entry.proof.as_ref().map(Proof::to_string).unwrap_or_default())
}

const KEPT_SECTION: &str = "review.md";
const KEPT_PROOF: &str = "proof.txt";

fn kept(home: &Home, id: &BriefId, change: &str, name: &str) -> PathBuf {
    home.evidence(&id.key()).join(short(change)).join(name)
}

/// Says whether the change in the slot had landed.
pub(crate) fn record_landing(context: &PassContext, papers: &Papers) -> Result<bool> {
    let project = context.project;
    let slot = &papers.slot;
    let (Turn::Reviewer, Some(id), Some(named)) = (slot.turn(), &slot.brief, &slot.commit) else {
        return Ok(false);
    };
    let change = project.git().commit_id(named)?.unwrap_or_else(|| named.to_lowercase());
    let pull = own_pull(project.forge.as_ref(), slot)?;
    let intent = pull.as_ref().and_then(Intent::of).filter(|intent| intent.change == change);
    let found = match pull.as_ref().map(|pull| on_forge(context, pull)).transpose()?.flatten() {
        Some((branch, landing)) => {
            Some((branch, Landing { by_relay: intent.is_some(), ..landing }))
        }
        None => find(project, id, &change)?,
    };
    let Some((branch, mut landing)) = found else { return Ok(false) };
    landing.by_relay |=
        landing.commit.trailers(CHANGE_TRAILER).any(|named| named.ends_with(&change));
    let intent = intent.filter(|_| landing.by_relay);
    let commit = &landing.commit;
    let by_relay = landing.by_relay;
    let mut entry = if let Some(revert) = &landing.reverted {
        let why =
            format!("it landed as {} and was reverted by {}", short(&commit.id), short(revert));
        ReviewRecord::new(
            Review::Fail(why.clone()),
            format!("This commit is not landed a second time: {why}."),
        )
    } else {
        let read_kept = |name| std::fs::read_to_string(kept(&project.home, id, &change, name));
        let section = if by_relay {
            read_kept(KEPT_SECTION).unwrap_or_else(|_| {
                format!("It was found on {branch}. The notes of its review were lost.")
            })
        } else {
            format!(
                "It was not reviewed, since {branch} already holds this change, by a person's merge or another brief."
            )
        };
        let own = |name| if by_relay { commit.unfolded_trailers(name) } else { Vec::new() };
        let mends =
            !own(MENDS_TRAILER).is_empty() || intent.as_ref().is_some_and(|intent| intent.mends);
        let landed = Landed { commit: commit.id.clone(), branch, by_relay, mends };
        ReviewRecord {
            flags: own(FLAG_TRAILER),
            landed: Some(landed),
            proof: read_kept(KEPT_PROOF).ok().and_then(|text| Proof::read(&text)),
            ..ReviewRecord::new(Review::Pass, section)
        }
    };
    // Where a twin has landed in its place, the brief's own pull request is still open.
    let replaced = pull.filter(|pull| pull.state == PullState::Open && intent.is_some());
    if entry.landed.is_some()
        && intent.is_some_and(|intent| product(project.git(), &commit.id).ok() != Some(intent.tree))
    {
        test_again(context, id, &commit.id, &mut entry);
    }
    let _lock = lock_landing(context)?;
    record(context, id, &entry, &|papers| same_change(&papers.slot, slot))?;
    // The landing stands even if this tidying fails.
    if let Some((forge, pull)) = project.forge.as_ref().zip(replaced) {
        let _ = forge.edit(&pull, "state", "closed");
    }
    // A twin that stays behind is never merged, since its change has landed.
    let _ = crate::merge::delete_twins(context, &change);
    Ok(true)
}

/// The pull request that the slot names, if it is from the slot's branch.
fn own_pull(forge: Option<&Forge>, slot: &Slot) -> Result<Option<Pull>> {
    let pull = forge
        .as_ref()
        .zip(slot.pr)
        .map(|(forge, number)| forge.pull(number))
        .transpose()?
        .flatten();
    Ok(pull.filter(|pull| !pull.fork && Some(&pull.branch) == slot.branch.as_ref()))
}

/// The branch and the landing by the forge's own record, which holds whatever the merge's message
/// says.
fn on_forge(context: &PassContext, pull: &Pull) -> Result<Option<(String, Landing)>> {
    let project = context.project;
    let git = project.git();
    let PullState::Merged(merged) = &pull.state else { return Ok(None) };
    if git.commit_id(merged)?.is_none() {
        context.fetch()?;
    }
    let unseen = || {
        format!("pull request #{} is merged, but {} does not show that yet", pull.number, pull.base)
    };
    let commit = git
        .log(&["-1", &git.commit_id(merged)?.with_context(unseen)?])?
        .pop()
        .with_context(unseen)?;
    let reverted = project
        .clone
        .tip(&pull.base)?
        .map(|tip| revert_of(git, &tip, &commit.id))
        .transpose()?
        .flatten();
    Ok(Some((pull.base.clone(), Landing { commit, by_relay: false, reverted })))
}

/// A forge pins only the head, so the target may have moved under the merge. It is recorded
/// whatever comes of this.
fn test_again(context: &PassContext, id: &BriefId, merged: &str, entry: &mut ReviewRecord) {
    let workspace = ReviewWorkspace::new(context, id);
    let config = &context.project.config;
    let run = || -> ReviewResult<Option<Finished>> {
        if config.test.is_none() {
            return Ok(None);
        }
        let doing = "testing what the forge merged";
        workspace.doing(doing);
        let mut worktree = workspace.worktree()?;
        let tree = product(context.project.git(), merged)?;
        Ok(match workspace.prepare_and_test(&mut worktree, &tree, merged, doing)? {
            SetupAndTest::SetupFailed(failed) => Some(failed.run),
            SetupAndTest::Tested(result) => Some(result.last),
            SetupAndTest::NoTest => None,
        })
    };
    let what = "the target moved as it was merged, so what landed is not what was reviewed";
    match run() {
        Ok(Some(finished)) if finished.ok() => {
            entry.section += &format!("\n\nNote: {what}. `test` passes on it too.")
        }
        Ok(Some(finished)) => {
            entry.section += &format!("\n\nNote: {what}. On it:\n\n{}", fence(&finished.tail));
            let target = context.project.target();
            let merged = short(merged);
            entry.halt = Some(format!(
                "the tests are red: they fail on {target} at {merged}, the merge of #{id}; {what}. Fix {target}."
            ));
            entry.flags.push(format!("{what}, and its tests fail"));
        }
        Ok(None) | Err(_) => entry.flags.push(format!("{what}, and was not tested")),
    }
}

/// Looks on the target first, then where other settings would have put it.
fn find(project: &Project, id: &BriefId, change: &str) -> Result<Option<(String, Landing)>> {
    let git = project.git();
    let mut branches = vec![project.target(), &project.base];
    branches.dedup();
    for branch in branches {
        let Some(tip) = project.clone.tip(branch)? else { continue };
        let Some(landing) = find_landing(git, &tip, id, change)? else { continue };
        // A change that undoes something which only the target has would change nothing on the base,
        // and so look merged there.
        if branch != project.target() && !landing.by_relay && !git.is_ancestor(change, &tip)? {
            let built_on = fork_point(git, &project.target_tip()?, change)?;
            if built_on.map(|built_on| git.is_ancestor(&built_on, &tip)).transpose()? != Some(true)
            {
                continue;
            }
        }
        // A branch that changes nothing looks merged, whatever the target holds. It is for the gate
        // to refuse.
        let fork = if landing.by_relay {
            None
        } else {
            git.merge_base(&tip, change)?.filter(|fork| fork != change)
        };
        if fork.map(|fork| anyhow::Ok(product(git, &fork)? == product(git, change)?)).transpose()?
            != Some(true)
        {
            return Ok(Some((branch.into(), landing)));
        }
    }
    Ok(None)
}
