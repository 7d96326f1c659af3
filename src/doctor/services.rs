//! What `init` and `doctor` find out about the forge, its CI and the host.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use relay_config::{CountedChecks, Deliver, Sign, WhenAbsent};
use relay_forge::Forge;
use relay_host::Host;
use relay_project::{LOCAL_PAPERWORK, Project};

use super::Finding::{self, Failure, Fine, Warning};

const WORKFLOWS: [&str; 3] = [".github/workflows/", ".gitea/workflows/", ".forgejo/workflows/"];
const OTHER_CI: [&str; 7] = [
    ".circleci",
    ".travis.yml",
    "Jenkinsfile",
    ".woodpecker",
    ".woodpecker.yml",
    ".drone.yml",
    ".buildkite",
];

pub(crate) fn on_forge(project: &Project) -> Vec<Finding> {
    let Some(forge) = &project.forge else { return Vec::new() };
    let mut findings = match protection(project, forge) {
        Ok(findings) => findings,
        // Every further question would fail for the same cause.
        Err(error) => return vec![failure(&error)],
    };
    findings.extend(
        signatures(project, forge).unwrap_or_else(|error| vec![Warning(format!("{error:#}"))]),
    );
    findings.extend(read_checks(project, forge).err().as_ref().map(failure));
    findings.push(ci(project, forge).unwrap_or_else(|error| failure(&error)));
    findings.extend(nothing_required(project, forge).unwrap_or_else(|error| Some(failure(&error))));
    findings.extend(paperwork_silences_ci(project));
    findings
}

pub(super) fn on_host(project: &Project) -> Vec<Finding> {
    let mut findings = Vec::new();
    if let Some(host) = &project.host {
        findings = ask_host(project, host.as_ref()).unwrap_or_else(|error| vec![failure(&error)]);
    }
    let is_on_vercel = matches!(project.config.host, Some(relay_config::Host::Vercel { .. }))
        || relay_survey::is_on_vercel(&project.checkout);
    if is_on_vercel && project.paperwork == project.base {
        findings.push(Warning(format!(
            "Vercel ignores `[skip ci]`, so each push of paperwork to {} is a deploy, and counts against the day's; \
             set `paperwork: {LOCAL_PAPERWORK}` in relay.yaml",
            project.base
        )));
    }
    findings
}

fn failure(error: &anyhow::Error) -> Finding {
    Failure(format!("{error:#}"))
}

fn ask_host(project: &Project, host: &dyn Host) -> Result<Vec<Finding>> {
    let count = host.deploys_since(project.config.budget.day_start(chrono::Utc::now()))?;
    let counted =
        count.map(|count| format!(", and counts {count} deploys today")).unwrap_or_default();
    let mut findings = vec![Fine(format!("it answers{counted}"))];
    if project.config.review.preview.is_some() {
        findings.extend(host.no_previews_into(project.target())?.map(Warning));
    }
    Ok(findings)
}

fn protection(project: &Project, forge: &Forge) -> Result<Vec<Finding>> {
    let name = forge.name();
    let repo = forge.repo();
    let target = project.target();
    ensure!(
        forge.may_write()?,
        "the token may only read {repo}; give it the right to write contents and pull requests"
    );
    let mut findings = vec![Fine(format!("{name} takes the token for {repo}"))];
    if forge.rules(&project.paperwork)?.protected {
        let fix = if project.paperwork == LOCAL_PAPERWORK {
            "lift that".into()
        } else {
            format!("set `paperwork: {LOCAL_PAPERWORK}` in relay.yaml")
        };
        findings.push(Failure(format!(
            "{} is protected, so the paperwork cannot be pushed to it; {fix}",
            project.paperwork
        )));
    }
    let rules = forge.rules(target)?;
    if rules.protected && project.config.deliver == Deliver::Integrate {
        findings.push(Failure(format!(
            "{target} is protected, so the base cannot be merged into it; lift that"
        )));
    } else if rules.approvals && project.config.deliver == Deliver::Merge {
        findings.push(Warning(format!(
            "{target} needs a person's approval, so each change and each revert will wait for you"
        )));
    } else if rules.protected && project.config.deliver == Deliver::Merge {
        findings.push(Fine(format!("{target} is protected, so a revert goes by pull request")));
    }
    Ok(findings)
}

/// Warns of each branch that takes only signed commits and would get unsigned ones.
fn signatures(project: &Project, forge: &Forge) -> Result<Vec<Finding>> {
    let is_asked_for =
        project.owners_git().ask(&["config", "--type=bool", "--get", "commit.gpgsign"])?;
    let unsigned = match project.config.rules.sign {
        Sign::Never => Some("`sign` is `never`; remove that from relay.yaml"),
        Sign::Auto if is_asked_for.as_deref() != Some("true") => Some(
            "this checkout does not sign; set up a key, and run `git config commit.gpgsign true`",
        ),
        Sign::Auto | Sign::Always => None,
    };
    let mut findings = Vec::new();
    for branch in BTreeSet::from([project.target(), &project.base, &project.paperwork]) {
        if !forge.requires_signatures(branch)? {
            continue;
        }
        findings.extend(
            unsigned.map(|why| Warning(format!("{branch} requires signed commits, but {why}"))),
        );
        if branch == project.target() && project.pulls().is_some() && !forge.has_signing_key()? {
            findings.push(Warning(format!(
                "{branch} requires signed commits, and Gitea has no key to sign its merges, so each change will be \
                 held; give the server one under `[repository.signing]`, or set `pull_requests: false`"
            )));
        }
    }
    Ok(findings)
}

/// A token may be allowed to write and still not to read checks.
fn read_checks(project: &Project, forge: &Forge) -> Result<()> {
    let Some(tip) = forge.tip(&project.base)? else { return Ok(()) };
    let fix = forge.token_advice();
    forge
        .checks(&tip)
        .with_context(|| format!("the checks of {} cannot be read; {fix}", project.base))?;
    Ok(())
}

fn nothing_required(project: &Project, forge: &Forge) -> Result<Option<Finding>> {
    if project.config.rules.counted_checks != CountedChecks::Required {
        return Ok(None);
    }
    let base = &project.base;
    let warning = format!(
        "`ci.only` is `required`, but {base} requires no check, so none counts; require one there"
    );
    Ok(forge.rules(base)?.required.is_empty().then_some(Warning(warning)))
}

fn paperwork_silences_ci(project: &Project) -> Option<Finding> {
    let base = &project.base;
    let warning = format!(
        "the paperwork is on {base} and says `[skip ci]`, so a release tag put on it starts no workflow; while the \
         queue is empty, set `paperwork: {LOCAL_PAPERWORK}` in relay.yaml"
    );
    (project.paperwork == *base && relay_survey::has_ci(&project.checkout))
        .then_some(Warning(warning))
}

/// Goes by the workflows that are committed in the checkout.
fn ci(project: &Project, forge: &Forge) -> Result<Finding> {
    let git = project.owners_git();
    let target = project.target();
    let config = &project.config;
    let listed = |paths: &[&str]| {
        git.commit_id("HEAD")?.map_or(Ok(Vec::new()), |head| git.entries(&head, paths))
    };
    let branch = format!("{}1-example", config.branch_prefix);
    let mut running = Vec::new();
    let mut idle = Vec::new();
    for file in listed(&WORKFLOWS)?
        .into_iter()
        .filter(|file| file.path.ends_with(".yml") || file.path.ends_with(".yaml"))
    {
        let text = String::from_utf8_lossy(&git.blobs(&[&file.id])?.concat()).into_owned();
        match relay_survey::runs_for(&text, &branch, target) {
            Some(true) => running.push(file.path),
            _ => idle.push(file.path),
        }
    }
    let then = match config.ci.when_absent {
        WhenAbsent::Test if config.test.is_some() => "Relay's own run of `test` stands in",
        WhenAbsent::Test if config.review.has_site() => "only the browser checks it",
        _ => "is held",
    };
    let without = format!(
        "each change waits {} s (`ci.appear`) for a check, and then {then}",
        config.ci.appear.as_secs()
    );
    let has_workflows = !running.is_empty() || !idle.is_empty();
    if has_workflows && forge.has_actions_off()? {
        return Ok(Warning(format!(
            "Actions is turned off for {}, so its workflows do not run, and {without}.\nTurn it on in the \
             repository's settings.",
            forge.repo()
        )));
    }
    Ok(match (&running[..], &idle[..], listed(&OTHER_CI)?.first()) {
        ([_, ..], ..) => {
            Fine(format!("CI runs for pull requests into {target}: {}", running.join(", ")))
        }
        (.., Some(other)) => Warning(format!(
            "Relay cannot tell whether {} runs for pull requests into {target}; if not, {without}",
            other.path
        )),
        (_, [], _) => Warning(format!("no CI was found, so {without}")),
        _ => Warning(format!(
            "CI does not run for pull requests into {target}, so {without}.\nAdd {target} to `on.pull_request.branches` in {}.",
            idle.join(" or ")
        )),
    })
}
