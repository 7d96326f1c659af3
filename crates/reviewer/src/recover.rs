//! Records a landing that the slot does not show: the reviewer died after its push, or a person merged the branch.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use relay_git::short;
use relay_paperwork::{FLAG_TRAILER, Landing, MENDS_TRAILER, Papers, find_landing, landing_lock, product};
use relay_process::Lock;
use relay_project::Project;
use relay_protocol::{BriefId, Review, Turn};
use relay_role::Shift;

use crate::case::same_change;
use crate::record::{Entry, Landed, record};

/// Waits for the lock that keeps watch from emptying the slot.
pub(crate) fn lock_landing(shift: &Shift) -> Result<Lock> {
    loop {
        if let Some(lock) = Lock::try_take(landing_lock(shift.project))? {
            return Ok(lock);
        }
        ensure!(shift.sleep(Duration::from_millis(25), &|| shift.ending()), "stopped while waiting to land");
    }
}

/// Where the Review section waits between a push and its record.
pub(crate) fn kept_section(project: &Project, id: &BriefId, change: &str) -> PathBuf {
    project.home.evidence(&id.key()).join(short(change)).join("review.md")
}

/// Says whether the change in the slot had landed.
pub(crate) fn record_landing(shift: &Shift) -> Result<bool> {
    let project = shift.project;
    let slot = Papers::read(project)?.slot;
    let (Turn::Reviewer, Some(id), Some(named)) = (slot.turn(), &slot.brief, &slot.commit) else { return Ok(false) };
    let change = project.git().commit_id(named)?.unwrap_or_else(|| named.to_lowercase());
    let Some((branch, landing)) = find(project, id, &change)? else { return Ok(false) };
    let (commit, by_relay) = (&landing.commit, landing.by_relay);
    let entry = if let Some(revert) = &landing.reverted {
        let why = format!("it landed as {} and was reverted by {}", short(&commit.id), short(revert));
        Entry::new(Review::Fail(why.clone()), format!("This commit is not landed a second time: {why}."))
    } else {
        let section = if by_relay {
            let kept = std::fs::read_to_string(kept_section(project, id, &change));
            kept.unwrap_or_else(|_| format!("It was found on {branch}. The notes of its review were lost."))
        } else {
            format!(
                "It was not reviewed, since {branch} already holds this change, by a person's merge or another brief."
            )
        };
        let own = |name| commit.trailers(name).filter(move |_| by_relay).map(str::to_owned);
        let landed = Landed { commit: commit.id.clone(), branch, by_relay, mends: own(MENDS_TRAILER).count() > 0 };
        Entry { review: Review::Pass, flags: own(FLAG_TRAILER).collect(), landed: Some(landed), section }
    };
    let _lock = lock_landing(shift)?;
    record(shift, id, &entry, &|papers| same_change(&papers.slot, &slot))?;
    Ok(true)
}

/// Looks on the target first, then where other settings would have put it.
fn find(project: &Project, id: &BriefId, change: &str) -> Result<Option<(String, Landing)>> {
    let git = project.git();
    let mut branches = vec![project.target(), &project.base];
    branches.dedup();
    for branch in branches {
        let Some(tip) = project.clone.tip(branch)? else { continue };
        let Some(landing) = find_landing(git, &tip, id, change)? else { continue };
        // A branch that changes nothing looks merged, whatever the target holds. It is for the gate to refuse.
        let fork = if landing.by_relay { None } else { git.merge_base(&tip, change)?.filter(|fork| fork != change) };
        if fork.map(|fork| anyhow::Ok(product(git, &fork)? == product(git, change)?)).transpose()? != Some(true) {
            return Ok(Some((branch.into(), landing)));
        }
    }
    Ok(None)
}
