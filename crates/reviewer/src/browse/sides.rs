//! The two sites that the browser compares: each is served here, or already deployed.

use std::path::{Path, PathBuf};

use relay_browser::{Check, ServeError, Site};
use relay_build::Commands;
use relay_checks::Step;
use relay_config::Config;
use relay_pr_gate::Candidate;
use relay_worktree::Worktree;

use super::Subject;
use crate::preview::Deployed;
use crate::verdict::ReviewFindings;
use crate::workspace::ReviewWorkspace;
use crate::{NoResult, ReviewResult};

/// One side of a comparison. A server that Relay started for it ends when this is dropped.
pub(super) struct Side {
    pub at: Deployed,
    /// The server, and the folder that it serves.
    pub server: Option<(Site, PathBuf)>,
}

impl Side {
    pub fn served(site: Site, dir: &Path) -> Self {
        let at = Deployed { url: site.url().into(), cookies: Vec::new() };
        Self { at, server: Some((site, dir.into())) }
    }

    /// Runs `review.reset`, if there is one: in the served folder, or else in `dir`.
    pub fn reset(&self, config: &Config, commands: &Commands, dir: &Path) -> Result<(), String> {
        let Some(command) = &config.proof.browser.reset else { return Ok(()) };
        let dir = self.server.as_ref().map_or(dir, |(_, served)| served);
        match commands.reset(command, dir, &self.at.url) {
            Ok(run) if run.ok() => Ok(()),
            Ok(run) => {
                let last = run.tail.trim_end().lines().last().unwrap_or_default();
                Err(format!("`review.reset` {}: {}", run.end, relay_protocol::one_line(last, 200)))
            }
            Err(error) => Err(format!("`review.reset` could not be run: {error:#}")),
        }
    }
}

impl From<Deployed> for Side {
    fn from(at: Deployed) -> Self {
        Self { at, server: None }
    }
}

/// A side, or why it cannot be served.
pub(super) type Served = Result<Side, String>;

/// Whether the checks would act on production, and the target can be served here instead.
pub(super) fn needs_own_control(config: &Config, checks: &[Check]) -> bool {
    let acts = checks.iter().flat_map(|check| &check.steps).any(Step::may_change_data);
    acts && !config.proof.browser.acts_on_production && config.review.serve.is_some()
}

/// The target's site: the deployed one if there is one, or else served here.
pub(super) fn serve_control(
    workspace: &ReviewWorkspace,
    candidate: &Candidate,
    deployed: Option<Deployed>,
    worktree: &mut Worktree,
    findings: &mut ReviewFindings,
) -> ReviewResult<Served> {
    workspace.doing("preparing the control");
    if let Some(deployed) = deployed {
        let url = &deployed.url;
        findings.notes.push(format!("The control is {url}, which serves the target's product."));
        return Ok(Ok(deployed.into()));
    }
    if workspace.context.project.config.review.serve.is_none() {
        let why = "neither `review.production` nor a preview is known to serve it, and \
                   `review.serve` is not set";
        return Ok(Err(why.into()));
    }
    match workspace.prepare(worktree, &candidate.before, &candidate.target)? {
        Some(failed) => Ok(Err(format!("`setup` {}\n{}", failed.run.end, failed.run.tail))),
        None => serve(workspace, worktree.path()),
    }
}

pub(super) fn serve_candidate(
    workspace: &ReviewWorkspace,
    subject: Subject,
    findings: &mut ReviewFindings,
) -> ReviewResult<Served> {
    workspace.doing("serving the candidate");
    match subject {
        Subject::Folder(dir) => serve(workspace, dir),
        Subject::Preview(preview) => {
            let url = &preview.url;
            findings.notes.push(format!("The browser looked at its deploy preview, {url}."));
            Ok(Ok(preview.into()))
        }
    }
}

fn serve(workspace: &ReviewWorkspace, dir: &Path) -> ReviewResult<Served> {
    let command = workspace.context.project.config.review.serve.as_deref().unwrap_or_default();
    match workspace.commands().serve(command, dir) {
        Ok(site) => Ok(Ok(Side::served(site, dir))),
        Err(ServeError::Cancelled) => Err(NoResult::Interrupted),
        Err(error) => Ok(Err(error.to_string())),
    }
}
