//! Runs `review.reset` before each check, and decides whose fault its failure is.

use std::cell::RefCell;
use std::path::Path;

use anyhow::Result;
use relay_browser::{Findings, Options, Plan};
use relay_pr_gate::Candidate;
use relay_project::Alarm;
use relay_worktree::Worktree;

use super::sides::Side;
use super::{no_browser, settings};
use crate::workspace::ReviewWorkspace;
use crate::{NoResult, ReviewResult};

/// A preview is served from no folder here, so `review.reset` gets a worktree of the candidate.
pub(super) fn worktree_for_reset(
    workspace: &ReviewWorkspace,
    candidate: &Candidate,
    site: &Side,
) -> Result<Option<Worktree>> {
    if site.server.is_some() || workspace.context.project.config.proof.browser.reset.is_none() {
        return Ok(None);
    }
    let mut worktree = workspace.worktree()?;
    // If `setup` fails and the command needs it, that fails too, and says so.
    workspace.prepare(&mut worktree, &candidate.tree, &candidate.target)?;
    Ok(Some(worktree))
}

/// Has the browser go through the plan. A `review.reset` that fails is the change's fault only if
/// it works without the change.
pub(super) fn review_with_resets(
    workspace: &ReviewWorkspace,
    plan: &Plan,
    options: &Options,
    (candidate, dir): (&Side, &Path),
    control: Option<&Side>,
) -> ReviewResult<Findings> {
    let project = workspace.context.project;
    let config = &project.config;
    let (works_on_control, failure) = (RefCell::new(false), RefCell::new(None));
    let reset = |side| {
        let control = control.filter(|_| side == relay_browser::Side::Control);
        // A deployed control is production, or shares its data.
        if control.is_some_and(|control| control.server.is_none()) {
            return Ok(());
        }
        let result = control.unwrap_or(candidate).reset(config, &workspace.commands(), dir);
        match (&result, control) {
            (Ok(()), Some(_)) => *works_on_control.borrow_mut() = true,
            (Err(why), None) => *failure.borrow_mut() = Some(project.redact(why)),
            _ => {}
        }
        result
    };
    let cancel = || workspace.context.interrupted();
    let marker = &workspace.marker;
    let seen =
        relay_browser::review_with(&settings(config), plan, options, marker, &cancel, &reset)
            .map_err(|unavailable| no_browser(workspace, &unavailable))?;
    match failure.take().filter(|_| !works_on_control.take()) {
        Some(why) => {
            let text = format!("#{} waits, since {why}; fix that command", workspace.id);
            Err(NoResult::Stalled(Alarm::urgent("reset", text)))
        }
        None => Ok(seen),
    }
}
