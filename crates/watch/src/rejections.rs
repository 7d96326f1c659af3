//! Closes the pull requests of rejected briefs, which may then be filed.

use anyhow::Result;
use relay_role::PassContext;

use crate::decide::owns_branch;
use crate::world::World;

/// A brief waits while it has a build or the slot, since either may yet open a pull request or land.
pub(crate) fn close_pulls(context: &PassContext, world: &mut World) -> Result<()> {
    let project = context.project;
    let rejected = world.intake.items.iter().filter(|item| item.brief.is_rejected());
    for item in rejected.filter(|_| world.switch.is_none()) {
        let has_build = world.builds.iter().any(|build| build.order.id == item.id);
        if has_build || world.is_building(&item.id) || world.slot.holder() == Some(&item.id) {
            continue;
        }
        // A `Target-PR` is not Relay's to close.
        let is_own = item.brief.target_pr.is_none() && owns_branch(&project.config, item);
        let branch = item.brief.ledger.branch.as_ref().filter(|_| is_own);
        if let Some((forge, branch)) = project.forge.as_ref().zip(branch)
            && let Some(pull) = forge.open_pull_from(branch)?
        {
            forge.edit(&pull, "state", "closed")?;
        }
        world.wound_up.insert(item.id.clone());
    }
    Ok(())
}
