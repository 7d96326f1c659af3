//! What `init` and `doctor` find out about the forge, its CI and the host.

use anyhow::{Result, ensure};
use relay_config::{Deliver, WhenAbsent};
use relay_forge::Forge;
use relay_project::{LOCAL_PAPERWORK, Project};

use super::Finding::{self, Failure, Fine, Warning};

const WORKFLOWS: [&str; 3] = [".github/workflows/", ".gitea/workflows/", ".forgejo/workflows/"];
const OTHER_CI: [&str; 7] =
    [".circleci", ".travis.yml", "Jenkinsfile", ".woodpecker", ".woodpecker.yml", ".drone.yml", ".buildkite"];

pub(crate) fn on_forge(project: &Project) -> Vec<Finding> {
    let Some(forge) = &project.forge else { return Vec::new() };
    let findings = [protection(project, forge), ci(project).map(|finding| vec![finding])];
    findings.into_iter().flat_map(|found| found.unwrap_or_else(|error| vec![Failure(format!("{error:#}"))])).collect()
}

pub(super) fn on_host(project: &Project) -> Vec<Finding> {
    let ask = |host: &std::sync::Arc<dyn relay_host::Host>| match host
        .deploys_since(project.config.budget.day_start(chrono::Utc::now()))
    {
        Ok(count) => Fine(format!(
            "it answers{}",
            count.map(|count| format!(", and counts {count} deploys today")).unwrap_or_default()
        )),
        Err(error) => Failure(format!("{error:#}")),
    };
    project.host.iter().map(ask).collect()
}

fn protection(project: &Project, forge: &Forge) -> Result<Vec<Finding>> {
    let (name, repo, target) = (forge.name(), forge.repo(), project.target());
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
        findings.push(Failure(format!("{target} is protected, so the base cannot be merged into it; lift that")));
    } else if rules.approvals && project.config.deliver == Deliver::Merge {
        findings.push(Warning(format!(
            "{target} needs a person's approval, so each change and each revert will wait for you"
        )));
    } else if rules.protected && project.config.deliver == Deliver::Merge {
        findings.push(Fine(format!("{target} is protected, so a revert goes by pull request")));
    }
    Ok(findings)
}

/// Goes by the workflows that are committed in the checkout.
fn ci(project: &Project) -> Result<Finding> {
    let (git, target, config) = (project.owners_git(), project.target(), &project.config);
    let listed = |paths: &[&str]| git.commit_id("HEAD")?.map_or(Ok(Vec::new()), |head| git.entries(&head, paths));
    let (branch, mut running, mut idle) = (format!("{}1-example", config.branch_prefix), Vec::new(), Vec::new());
    for file in
        listed(&WORKFLOWS)?.into_iter().filter(|file| file.path.ends_with(".yml") || file.path.ends_with(".yaml"))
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
    let without =
        format!("each change waits {} s (`ci.appear`) for a check, and then {then}", config.ci.appear.as_secs());
    Ok(match (&running[..], &idle[..], listed(&OTHER_CI)?.first()) {
        ([_, ..], ..) => Fine(format!("CI runs for pull requests into {target}: {}", running.join(", "))),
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
