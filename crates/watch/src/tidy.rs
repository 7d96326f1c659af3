//! Housekeeping after a pass. None of it is needed for the next, so a failure is only a warning.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use relay_git::Oid;
use relay_project::{BranchMove, Project, Switch};
use relay_role::{NextWake, PassContext};

use crate::plan::PassPlan;
use crate::world::World;

/// How often old files are looked for.
const SWEEP_EVERY: Duration = Duration::from_hours(6);
/// How often the owner's checkout is fast-forwarded while briefs are moving. Each time, git reads
/// all its files.
const FORWARD_EVERY: Duration = Duration::from_mins(1);
/// At this size a role's log is renamed, and later pruned like any other old file.
const LONGEST_LOG: u64 = 20_000_000;

/// The deletions of the branches that have landed, for a push that is made anyway. [`tidy`] deletes
/// any that are left.
pub(crate) fn deletions(world: &World, plan: &PassPlan) -> Vec<BranchMove> {
    let is_as_landed =
        |(branch, commit): &&(String, Oid)| world.branches.get(branch) == Some(commit);
    let landed = plan.landed_branches.iter().filter(is_as_landed);
    landed.map(|(branch, commit)| BranchMove::new(branch, Some(commit), None)).collect()
}

pub(crate) fn tidy(context: &PassContext, plan: &PassPlan) {
    let project = context.project;
    if context.interrupted() {
        return;
    }
    let delete = |(branch, commit): &(String, String)| match project.clone.tip(branch)? {
        Some(tip) if tip == *commit => {
            project.clone.delete(branch, commit, &|| context.interrupted()).map(drop)
        }
        _ => Ok(()),
    };
    let results = plan
        .landed_branches
        .iter()
        .map(delete)
        .chain([fast_forward_checkout(project, plan), sweep(context)]);
    for error in results.filter_map(Result::err) {
        tracing::warn!("{error:#}");
    }
}

fn fast_forward_checkout(project: &Project, plan: &PassPlan) -> Result<()> {
    let stamp = project.home.path("forwarded");
    let is_busy = plan.slot_is_taken() || matches!(plan.next_wake, NextWake::Busy(..));
    match age(&stamp) {
        Some(age) if is_busy && age < FORWARD_EVERY => return Ok(()),
        None if is_busy => return relay_home::write_file(&stamp, b""),
        _ => relay_home::remove_file(&stamp)?,
    }
    let tip = project.base_tip()?;
    if project.git().entries(&tip, &Switch::ALL.map(Switch::file))?.is_empty() {
        project.clone.fast_forward_checkout(&project.base, &tip)?;
    }
    Ok(())
}

fn sweep(context: &PassContext) -> Result<()> {
    let project = context.project;
    let home = &context.project.home;
    let stamp = home.path("swept");
    if age(&stamp).is_some_and(|age| age < SWEEP_EVERY) {
        return Ok(());
    }
    relay_home::write_file(&stamp, b"")?;
    for log in
        fs::read_dir(home.path("logs")).into_iter().flatten().flatten().map(|entry| entry.path())
    {
        if log.extension().is_some_and(|extension| extension == "log")
            && fs::metadata(&log)?.len() > LONGEST_LOG
        {
            fs::rename(&log, log.with_extension("old"))?;
        }
    }
    // A budget day's spending must outlast the day, whatever the setting.
    prune(&home.path("spending"), project.config.keep_logs.max(Duration::from_hours(48)));
    prune(&home.path("logs"), project.config.keep_logs);
    prune(&home.path("evidence"), project.config.keep_logs);
    context.allow(Duration::from_mins(10));
    project.build_pool().trim(project.config.parallel)?;
    project.clone.pack(&|| context.interrupted())
}

/// Removes the files below `folder` that are older than `keep`, and the old folders that this
/// leaves empty.
fn prune(folder: &Path, keep: Duration) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        let old = age(&entry.path()).is_some_and(|age| age > keep);
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            prune(&path, keep);
            if old {
                // This fails for a folder that still holds files, which is meant to stay.
                let _ = fs::remove_dir(&path);
            }
        } else if old {
            // The next sweep tries again.
            let _ = fs::remove_file(&path);
        }
    }
}

fn age(path: &Path) -> Option<Duration> {
    path.symlink_metadata().ok()?.modified().ok()?.elapsed().ok()
}
