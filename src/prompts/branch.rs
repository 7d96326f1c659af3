//! Makes or adopts the batch's branch. Nothing is forced.

use anyhow::{Context, Result, bail};
use relay_git::Oid;
use relay_paperwork::product;
use relay_project::{Project, Push};

use super::plan::Plan;

pub(super) enum Adoption {
    /// The remote has the branch at this commit, with all that the checkout's has.
    At(Oid),
    /// How the branch has diverged, and what to do about it.
    Diverged(String),
}

pub(super) fn adopt(project: &Project, plan: &Plan) -> Result<Adoption> {
    let git = project.git();
    let name = &plan.batch.branch_name;
    let base_name = &plan.batch.base_branch;
    let local = |branch: &str| -> Result<Option<Oid>> {
        let tip = project.owners_git().commit_id(&format!("refs/heads/{branch}"))?;
        tip.map(|tip| project.clone.borrow(&tip).map(|()| tip)).transpose()
    };
    let base = || -> Result<Oid> {
        let tip =
            project.clone.tip(base_name)?.map_or_else(|| local(base_name), |tip| Ok(Some(tip)))?;
        tip.with_context(|| format!("there is no branch {base_name}; fix base_branch"))
    };
    let pushed = project.clone.tip(name)?;
    let mut tip = match (pushed.clone(), local(name)?) {
        (Some(pushed), Some(local)) if git.is_ancestor(&local, &pushed)? => pushed,
        (Some(pushed), Some(local)) if !git.is_ancestor(&pushed, &local)? => {
            return Ok(Adoption::Diverged(format!(
                "your {name} and that of {} have diverged; merge one into the other",
                project.clone.remote()
            )));
        }
        (_, Some(tip)) | (Some(tip), None) => tip,
        (None, None) => base()?,
    };
    // A batch's own branch must hold all of the base, unless an earlier run has worked on it.
    if plan.state_file.is_some() && plan.state.is_none() {
        let base = base()?;
        match git.merge_base(&base, &tip)? {
            Some(fork) if fork == tip => tip = base,
            Some(fork) if product(git, &fork)? == product(git, &base)? => {}
            _ => {
                return Ok(Adoption::Diverged(format!(
                    "{name} has diverged from {base_name}; merge {base_name} into it, or change branch_name"
                )));
            }
        }
    }
    if pushed.as_ref() != Some(&tip) {
        match project.push(&tip, name, pushed.as_deref(), &|| false)? {
            Push::Landed => {}
            Push::Raced => bail!("{name} moved while Relay pushed to it; run this again"),
            Push::Refused(why) => bail!("{} refuses {name}: {why}", project.clone.remote()),
        }
    }
    Ok(Adoption::At(tip))
}
