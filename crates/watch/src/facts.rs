//! Reads the world of one pass. Nothing here changes the remote.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use chrono::{SubsecRound, Utc};
use relay_build::{SAVED, TargetTests};
use relay_config::Deliver;
use relay_forge::PullState;
use relay_git::{Git, Merge, Oid};
use relay_home::Liveness;
use relay_intake::Item;
use relay_paperwork::{
    BRIEF_TRAILER, Papers, Stamps, find_landing, landing_lock, merge_change, product, revert_of,
};
use relay_process::Lock;
use relay_project::Project;
use relay_protocol::{Brief, Reason, Review, Status, Turn};
use relay_role::PassContext;

use crate::decide::{owns_branch, should_leave};
use crate::pulls::PullCache;
use crate::setbacks::Setbacks;
use crate::world::{Obstacle, Refusal, World};

/// For each commit of a brief, the target's product at the last search that did not find it landed.
#[derive(Debug, Default)]
pub(crate) struct LandingCache(HashMap<Oid, Oid>);

/// Adds what git and the forge show, once the builds that passed have been pushed. Returns the
/// lock, if one is needed, that keeps the change in the slot from landing during this pass.
pub(crate) fn complete(
    context: &PassContext,
    papers: &Papers,
    world: &mut World,
    landings: &mut LandingCache,
    pulls: &mut PullCache,
) -> Result<Option<Lock>> {
    let project = context.project;
    // These are read after the builds, so neither is older than a result that this pass records.
    count_spending(project, papers, world);
    look_at_target_tests(project, world)?;
    if world.switch.is_none() {
        world.pulls = pulls.look(context, &world.intake.items)?;
    }
    world.branches = project.clone.branches()?;
    look_at_own_branches(project, world, landings)?;
    look_at_unmerged_changes(project, world)?;
    world.refusal = refusal(project, papers, world)?;
    let lock = lock_slot_if_leaving(context, world)?;
    world.branches = project.clone.branches()?;
    Ok(lock)
}

/// Finds the branches that a person has merged, and the landings that a person has reverted.
fn look_at_own_branches(
    project: &Project,
    world: &mut World,
    landings: &mut LandingCache,
) -> Result<()> {
    let git = project.git();
    let target = project.target_tip()?;
    for item in world.intake.items.iter().filter(|item| owns_branch(&project.config, item)) {
        let in_slot = world.slot.holder() == Some(&item.id);
        let branch = item.brief.ledger.branch.as_deref().unwrap_or_default();
        if git.commit_id(&format!("{SAVED}{branch}"))?.is_some() {
            world.saved_work.insert(item.id.clone());
        }
        // In a long line, a search for each change after each landing would slow the slot, and so
        // lengthen the line. The reviewer finds a person's merge when the change's turn comes.
        let is_in_line = project.config.review_ahead > 1
            && world.slot.holder().is_some()
            && item.brief.status == Status::Open
            && item.brief.ledger.verified.is_some();
        match &item.brief.ledger.merged {
            Some(merged)
                if item.brief.status == Status::Open && git.commit_id(merged)?.is_some() =>
            {
                world.reverted.extend(revert_of(git, &target, merged)?.map(|_| item.id.clone()));
            }
            None if !in_slot && !is_in_line && item.brief.status != Status::Draft => {
                if let Some(commit) = landings.find(project.git(), &target, item, world)? {
                    world.landed.insert(item.id.clone(), commit);
                }
            }
            _ => {}
        }
    }
    Ok(())
}

/// Finds the pull requests that were merged on the forge, and the changes with outdated stamps.
fn look_at_unmerged_changes(project: &Project, world: &mut World) -> Result<()> {
    let target = project.target_tip()?;
    let unmerged = world.intake.items.iter().filter(|item| item.brief.ledger.merged.is_none());
    for Item { id, brief, .. } in unmerged {
        let state = world.pull_of(brief).map(|pull| pull.state.clone());
        if let Some(PullState::Merged(commit)) = state {
            world.landed.insert(id.clone(), commit);
        } else if is_outdated(project, brief, world.pull_base_tip(brief).unwrap_or(&target))? {
            world.outdated.insert(id.clone());
        }
    }
    Ok(())
}

/// A change may leave the slot early only while the reviewer cannot land it.
fn lock_slot_if_leaving(context: &PassContext, world: &mut World) -> Result<Option<Lock>> {
    let project = context.project;
    if should_leave(&world.slot, &world.intake.items).is_none() {
        return Ok(None);
    }
    let lock = Lock::try_take(landing_lock(project))?;
    world.slot_is_locked = lock.is_none();
    if let (Some(_), Some(id), Some(commit)) = (&lock, &world.slot.brief, &world.slot.commit) {
        // A reviewer may have died between its push and its record.
        context.fetch()?;
        let landing = find_landing(project.git(), &project.target_tip()?, id, commit)?;
        world.slot_cannot_land = landing.is_none();
    }
    Ok(lock)
}

/// Reads the part of the world that needs no change to any build, branch or pull request.
pub(crate) fn look(project: &Project, papers: &Papers) -> Result<World> {
    let switch = project.switch();
    let now = Utc::now().trunc_subsecs(3);
    let intake = if switch.is_some() {
        relay_intake::as_pushed(papers)
    } else {
        relay_intake::look(project, papers)?
    };
    Ok(World {
        config: project.config.clone(),
        now,
        machine: relay_home::Machine::this().id().to_owned(),
        pid: std::process::id(),
        switch,
        slot: papers.slot.clone(),
        roster: relay_build::Roster::read(project, intake.items.iter().map(|item| &item.brief))?,
        done: papers.done_blockers(intake.items.iter().map(|item| &item.brief)),
        rejected: BTreeMap::from_iter(
            papers.rejected_blockers(intake.items.iter().map(|item| &item.brief))?,
        ),
        intake,
        setbacks: Setbacks::read(&project.home).without_impossible_pauses(&project.config, now),
        target: project.target().into(),
        branches: project.clone.branches()?,
        reserved: vec![
            project.base.clone(),
            project.config.integration_branch.clone(),
            project.paperwork.clone(),
        ],
        has_forge: project.forge.is_some(),
        spent_today: papers.slot.spent_on(project.config.budget.day_start(now)),
        obstacle: obstacle(project)?,
        ..World::default()
    })
}

fn count_spending(project: &Project, papers: &Papers, world: &mut World) {
    let in_paperwork = papers.slot.spent_on(world.day());
    match relay_build::check_spending(project, world.day(), in_paperwork) {
        Ok(total) => world.spent_today = total,
        Err(error) => {
            world.spent_today = project.home.spent(world.day()).max(in_paperwork);
            // A full disk stops every build too, and has its own alert.
            let disk_is_full = matches!(world.obstacle, Some(Obstacle::LowDisk(_)));
            world.spending_fault =
                (!disk_is_full).then(|| relay_build::spending_fault(project, &error));
        }
    }
}

fn look_at_target_tests(project: &Project, world: &mut World) -> Result<()> {
    let tests = TargetTests::of(project);
    let target = project.target_tip()?;
    tests.note_target(&target)?;
    world.target_health = tests.health(&target)?;
    Ok(())
}

impl LandingCache {
    /// The commit that brought the brief's change to the target, if a person has merged it.
    fn find(&mut self, git: &Git, target: &str, item: &Item, world: &World) -> Result<Option<Oid>> {
        let ledger = &item.brief.ledger;
        let verified = ledger.verified.as_ref().map(|verified| &verified.commit);
        let tip = ledger.branch.as_ref().and_then(|branch| world.branches.get(branch));
        for commit in verified.into_iter().chain(tip) {
            let now = product(git, target)?;
            if self.0.get(commit) == Some(&now) {
                continue;
            }
            // A branch that a person has emptied, or reset to the target, has not landed.
            let holds_built_work = || -> Result<bool> {
                let Some(verified) = verified else {
                    return Ok(git
                        .log(&["-1", commit])?
                        .iter()
                        .any(|tip| tip.trailers(BRIEF_TRAILER).next().is_some()));
                };
                Ok(git.commit_id(verified)?.is_some() && git.is_ancestor(verified, commit)?)
            };
            let landing = if Some(commit) == verified || holds_built_work()? {
                find_landing(git, target, &item.id, commit)?
            } else {
                None
            };
            match landing.filter(|landing| landing.reverted.is_none()) {
                Some(landing) => return Ok(Some(landing.commit.id)),
                None => self.0.insert(commit.clone(), now),
            };
        }
        Ok(None)
    }
}

/// Whether merging a delivered change by hand would now give the wrong stamps.
fn is_outdated(project: &Project, brief: &Brief, target: &str) -> Result<bool> {
    let stamps = Stamps::of(project);
    let Some(verified) = brief
        .ledger
        .verified
        .as_ref()
        .filter(|_| !stamps.files.is_empty() && brief.reason() == Some(Reason::Delivered))
    else {
        return Ok(false);
    };
    let git = project.git();
    if git.commit_id(&verified.commit)?.is_none()
        || git.merge_base(target, &verified.commit)?.is_none()
    {
        return Ok(false);
    }
    let wanted = stamps.merge(target, &verified.commit)?;
    Ok(matches!(wanted, Merge::Clean(_))
        && merge_change(project.git(), target, &verified.commit)? != wanted)
}

/// Looks in git for a cause of the review's FAIL that is not the executor's fault.
fn refusal(project: &Project, papers: &Papers, world: &World) -> Result<Option<Refusal>> {
    let slot = &papers.slot;
    let (Turn::Watch, Some(Review::Fail(_)), Some(branch)) =
        (slot.turn(), &slot.review, &slot.branch)
    else {
        return Ok(None);
    };
    let Some(tip) = project.clone.tip(branch)?.filter(|tip| slot.commit.as_ref() == Some(tip))
    else {
        return Ok(Some(Refusal::BranchMoved));
    };
    let pull_base = slot
        .brief
        .as_ref()
        .and_then(|id| papers.find(id))
        .and_then(|(_, brief)| world.pull_base_tip(brief));
    let target = pull_base.cloned().map_or_else(|| project.target_tip(), Ok)?;
    if relay_paperwork::fork_point(project.git(), &target, &tip)?.is_none() {
        return Ok(None);
    }
    Ok(match Stamps::of(project).merge(&target, &tip)? {
        Merge::Conflict { paths, .. } => Some(Refusal::Conflict(paths)),
        Merge::Clean(_) => None,
    })
}

fn obstacle(project: &Project) -> Result<Option<Obstacle>> {
    let git = project.git();
    let floor = project.config.watchdog.min_free;
    let free = relay_process::free_bytes(project.home.root())?;
    if free < floor {
        let home = project.home.root().display();
        let text =
            format!("{home} has less than watchdog.min_free left; work resumes once there is room");
        return Ok(Some(Obstacle::LowDisk(text)));
    }
    let base = project.base_tip()?;
    if project.config.deliver != Deliver::Integrate {
        return Ok(None);
    }
    let fork = git.merge_base(&base, &project.target_tip()?)?;
    let current = fork.map(|fork| product(git, &fork)).transpose()? == Some(product(git, &base)?);
    let reviewer_at_work =
        matches!(project.home.liveness("reviewer"), Liveness::Running(beat) if !beat.stuck);
    Ok((!current).then_some(Obstacle::StaleTarget { reviewer_at_work }))
}
