//! Serves the candidate and the control, and has the browser compare them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use relay_browser::{
    Check, Findings, Options, Plan, ServeError, Settings, SignIn, Site, Unavailable,
};
use relay_build::Commands;
use relay_checks::Step;
use relay_config::Config;
use relay_git::Git;
use relay_pr_gate::Candidate;
use relay_process::Marker;
use relay_project::Alarm;
use relay_worktree::Worktree;

use crate::preview::{self, Deployed};
use crate::submission::Submission;
use crate::verdict::ReviewFindings;
use crate::workspace::ReviewWorkspace;
use crate::{NoResult, ReviewResult};

/// The key of the alert for a browser that cannot be used.
pub(crate) const BROWSER: &str = "browser";

/// The largest file that an `upload` step can send.
const LARGEST_UPLOAD: usize = 10 << 20;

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

/// One side of a comparison. A server that Relay started for it ends when this is dropped.
struct Side {
    at: Deployed,
    /// The server, and the folder that it serves.
    server: Option<(Site, PathBuf)>,
}

impl Side {
    fn served(site: Site, dir: &Path) -> Self {
        let at = Deployed { url: site.url().into(), cookies: Vec::new() };
        Self { at, server: Some((site, dir.into())) }
    }

    /// Runs `review.reset`, if there is one: in the served folder, or else in `dir`.
    fn reset(&self, config: &Config, commands: &Commands, dir: &Path) -> Result<(), String> {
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
type Served = Result<Side, String>;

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
    let seen = look(workspace, &plan, &options, (&site, dir), control.as_ref().ok())?;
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

/// Whether the checks would act on production, and the target can be served here instead.
fn needs_own_control(config: &Config, checks: &[Check]) -> bool {
    let acts = checks.iter().flat_map(|check| &check.steps).any(Step::may_change_data);
    acts && !config.proof.browser.acts_on_production && config.review.serve.is_some()
}

/// A preview is served from no folder here, so `review.reset` gets a worktree of the candidate.
fn worktree_for_reset(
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
fn look(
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
    let marker = project.marker("review");
    let seen =
        relay_browser::review_with(&settings(config), plan, options, &marker, &cancel, &reset)
            .map_err(|unavailable| no_browser(workspace, &unavailable))?;
    match failure.take().filter(|_| !works_on_control.take()) {
        Some(why) => {
            let text = format!("#{} waits, since {why}; fix that command", workspace.id);
            Err(NoResult::Stalled(Alarm::urgent("reset", text)))
        }
        None => Ok(seen),
    }
}

/// `read` gives the files that `upload` steps name.
fn options(config: &Config, checks: &[Check], read: &dyn Fn(&str) -> Option<Vec<u8>>) -> Options {
    let mut uploads = HashMap::new();
    for step in checks.iter().flat_map(|check| &check.steps) {
        if let Step::Upload { file, text: None, .. } = step {
            let content = read(file).filter(|bytes| bytes.len() <= LARGEST_UPLOAD);
            uploads.extend(content.map(|bytes| (file.clone(), bytes)));
        }
    }
    let mut options = Options::default();
    options.allow.clone_from(&config.proof.browser.allow);
    options.uploads = uploads;
    options
}

/// A file that cannot be read fails its step, which says so.
fn upload(git: &Git, tree: &str, path: &str) -> Option<Vec<u8>> {
    git.file(tree, path).ok()?
}

/// The target's site: the deployed one if there is one, or else served here.
fn serve_control(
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

fn serve_candidate(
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

fn plan(
    config: &Config,
    candidate: &Deployed,
    control: Option<&Deployed>,
    checks: &[Check],
    evidence: &Path,
    visitor: &SignIn,
) -> Plan {
    Plan {
        candidate: candidate.url.clone(),
        control: control.map(|site| site.url.clone()),
        pages: config.review.pages.clone(),
        checks: checks.to_vec(),
        evidence: evidence.into(),
        schemes: config.review.schemes.clone(),
        sign_ins: [Some(candidate), control]
            .map(|side| visitor.clone().with_cookies(side.map_or(&[], |side| &side.cookies))),
    }
}
