//! Serves the candidate and the control, and has the browser compare them.

mod plan;
mod reset;
mod sides;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use relay_browser::{Check, Findings, Settings, SignIn, Unavailable};
use relay_build::Commands;
use relay_config::Config;
use relay_pr_gate::Candidate;
use relay_process::Marker;
use relay_project::Alarm;

use self::plan::{options, plan, upload};
use self::reset::{review_with_resets, worktree_for_reset};
use self::sides::{Side, needs_own_control, serve_candidate, serve_control};
use crate::preview::{self, Deployed};
use crate::submission::Submission;
use crate::verdict::ReviewFindings;
use crate::workspace::ReviewWorkspace;
use crate::{NoResult, ReviewResult};

/// The key of the alert for a browser that cannot be used.
pub(crate) const BROWSER: &str = "browser";

/// Serves `dir` as it is and runs the checks there, with no control. Screenshots go into
/// `evidence`.
pub fn check_folder(
    config: &Config,
    dir: &Path,
    checks: &[Check],
    evidence: &Path,
    cancel: &dyn Fn() -> bool,
) -> Result<Findings> {
    let unset = "there is no site to check\nhint: set `review.serve` in relay.yaml to a command that serves it on $PORT";
    let command = config.review.serve.as_deref().context(unset)?;
    let marker = Marker::new("check", &std::process::id().to_string());
    let visitor = sign_in(config, dir)?;
    let commands = Commands::new(config, dir, marker.clone(), cancel);
    let site = Side::served(commands.serve(command, dir)?, dir);
    let plan = plan(config, &site.at, None, checks, evidence, &visitor);
    let read = |path: &str| std::fs::read(dir.join(path)).ok();
    let options = options(config, checks, &read);
    let reset = |_| site.reset(config, &commands, dir);
    Ok(relay_browser::review_with(&settings(config), &plan, &options, &marker, cancel, &reset)?)
}

/// Finds out whether the browser starts and can see.
pub(crate) fn preflight(workspace: &ReviewWorkspace) -> ReviewResult<()> {
    let project = workspace.context.project;
    workspace.doing("starting the browser");
    workspace.context.allow(Duration::from_mins(2));
    let started = relay_browser::preflight(&settings(&project.config), &project.marker("review"));
    started.map(drop).map_err(|unavailable| no_browser(workspace, &unavailable))
}

/// Where the candidate is.
pub(crate) enum Subject<'a> {
    Folder(&'a Path),
    Preview(Deployed),
}

/// Adds to `findings` what the browser makes of the candidate, beside the control.
pub(crate) fn compare(
    workspace: &ReviewWorkspace,
    submission: &Submission,
    candidate: &Candidate,
    subject: Subject,
    findings: &mut ReviewFindings,
) -> ReviewResult<()> {
    let project = workspace.context.project;
    let config = &project.config;
    let visitor = sign_in(config, &project.checkout)
        .map_err(|unavailable| no_browser(workspace, &unavailable))?;
    let mut worktree = workspace.worktree()?;
    let checks = submission.checks();
    let may_deploy = matches!(subject, Subject::Preview(_)) && !needs_own_control(config, checks);
    let deployed = if may_deploy { preview::control(workspace, candidate)? } else { None };
    let control = serve_control(workspace, candidate, deployed, &mut worktree, findings)?;
    let site = serve_candidate(workspace, subject, findings)?;
    findings.browsed = true;
    let site = match site {
        Ok(site) => site,
        Err(why) if control.is_ok() => {
            findings.fail_for_serving(&why);
            return Ok(());
        }
        Err(why) => {
            let id = workspace.id;
            let text = format!(
                "#{id} waits: the site cannot be served, with the change or without it: {why}"
            );
            return Err(NoResult::Stalled(Alarm::urgent("serve", text)));
        }
    };

    workspace.doing("checking the candidate in the browser");
    let evidence = workspace.evidence(&candidate.change);
    let control_site = control.as_ref().ok().map(|side| &side.at);
    let plan = plan(config, &site.at, control_site, submission.checks(), &evidence, &visitor);
    let mut options = options(config, checks, &|path| upload(project.git(), &candidate.tree, path));
    // A host's build of the target may share production's data as well.
    let is_deployed = control.as_ref().is_ok_and(|side| side.server.is_none());
    options.control_is_live = is_deployed && !config.proof.browser.acts_on_production;
    let own_worktree = worktree_for_reset(workspace, candidate, &site)?;
    let dir = own_worktree.as_ref().unwrap_or(&worktree).path();
    let seen = review_with_resets(workspace, &plan, &options, (&site, dir), control.as_ref().ok())?;
    findings.add_browser(&seen, &evidence);

    match &control {
        // Probes carry no cookie, and so cannot enter a protected preview.
        Ok(control) if findings.failures.is_empty() && site.at.cookies.is_empty() => {
            findings.holds.extend(outdated_markers(workspace, &control.at, &site.at));
        }
        Ok(_) => {}
        Err(why) => findings.hold_for_missing_control(submission.checks(), why),
    }
    Ok(())
}

/// The holds for what the canary looks for and the change takes away.
fn outdated_markers(
    workspace: &ReviewWorkspace,
    control: &Deployed,
    candidate: &Deployed,
) -> Vec<String> {
    let hold = |marker| {
        format!("the canary would revert it; if this is meant, fix `canary.probes` first: {marker}")
    };
    let mut holds = Vec::new();
    let probes = &workspace.context.project.config.canary.probes;
    for probe in probes.chunks(1).take_while(|_| !workspace.context.interrupted()) {
        workspace.context.allow(Duration::from_mins(2));
        match relay_probe::outdated_markers(probe, &control.url, &candidate.url) {
            Ok(markers) => holds.extend(markers.into_iter().map(hold)),
            Err(error) => holds.push(format!("{error:#}")),
        }
    }
    holds
}

fn no_browser(workspace: &ReviewWorkspace, unavailable: &Unavailable) -> NoResult {
    if unavailable.is_cancelled() {
        return NoResult::Interrupted;
    }
    NoResult::Stalled(Alarm::urgent(
        BROWSER,
        format!("#{} waits for a browser: {unavailable}", workspace.id),
    ))
}

/// The browser that the settings name.
pub fn settings(config: &Config) -> Settings {
    Settings::from(&config.review)
}

/// What `review.storage` holds. In the checkout it could reach a commit, a backup or an agent's
/// worktree.
pub fn sign_in(config: &Config, checkout: &Path) -> Result<SignIn, Unavailable> {
    let Some(file) = config.review.storage.as_ref().map(|file| checkout.join(file)) else {
        return Ok(SignIn::default());
    };
    if file.canonicalize().is_ok_and(|real| real.starts_with(checkout)) {
        let fix = format!("move it to {}", relay_process::config_dir().display());
        return Err(Unavailable::Broken {
            cause: format!("`review.storage`, {}, is inside the checkout", file.display()),
            fix,
        });
    }
    SignIn::read(&file)
}
