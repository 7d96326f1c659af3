//! What the doctor looks at. Every failure names its fix.

use std::time::Duration;

use crate::installed_agents;
use anyhow::{Context, Result, ensure};
use relay_config::{Deliver, Probe, ProofMode, Revision};
use relay_git::{Limit, short};
use relay_paperwork::Papers;
use relay_probe::Place;
use relay_process::{Spec, which};
use relay_project::Project;

use super::Finding::{self, Failure, Fine, Warning};
use super::{repository, services};
use crate::run::NO_SINK;
use crate::service::{self, Manager};

const LEAST_GIT: (u32, u32) = (2, 39);
const PATIENCE: Duration = Duration::from_mins(1);

type Check = fn(&Project) -> Vec<Finding>;

pub(super) const CHECKS: [(&str, Check); 19] = [
    ("user", user),
    ("git", |project| one(git(project))),
    ("programs", programs),
    ("sandbox", sandbox),
    ("agent", agent),
    ("remote", |project| one(remote(project))),
    ("lfs", repository::large_files),
    ("signing", repository::signing),
    ("hooks", super::hooks::check),
    ("forge", services::on_forge),
    ("host", services::on_host),
    ("paperwork", paperwork),
    ("proof", proof),
    ("browser", browser),
    ("slot", super::slot::check),
    ("production", production),
    ("alerts", alerts),
    ("disk", |project| one(disk(project))),
    ("service", logout),
];

pub(super) const SANDBOX_TRIAL: (&str, Check) =
    ("sandbox", |project| one(crate::sandbox::try_setup_and_test(project)));

fn one(result: Result<String>) -> Vec<Finding> {
    vec![result.map_or_else(|error| Failure(format!("{error:#}")), Fine)]
}

fn user(_: &Project) -> Vec<Finding> {
    vec![match relay_process::is_root() {
        true => Failure(
            "this is root, so an agent's slip could reach the whole machine; run Relay as an ordinary user".into(),
        ),
        false => Fine("not root".into()),
    }]
}

fn git(project: &Project) -> Result<String> {
    let text = project.owners_git().run(&["version"])?;
    let mut numbers = text.split([' ', '.']).filter_map(|word| word.parse::<u32>().ok());
    ensure!(
        numbers.next().zip(numbers.next()) >= Some(LEAST_GIT),
        "{text} is too old; install git 2.39 or newer"
    );
    Ok(text)
}

/// The first program of each command in the settings.
fn programs(project: &Project) -> Vec<Finding> {
    let config = &project.config;
    let mut commands = vec![
        ("setup", &config.setup),
        ("test", &config.test),
        ("review.serve", &config.review.serve),
    ];
    commands.retain(|(_, command)| command.is_some());
    let look = |(key, command): (&str, &Option<String>)| {
        let plain = |word: &&str| word.chars().all(|c| c.is_alphanumeric() || "_-./+".contains(c));
        let word = command
            .as_deref()?
            .split_whitespace()
            .find(|word| !word.contains('='))
            .filter(plain)?;
        let ask = ["-c", r#"command -v -- "$1""#, "sh", word];
        let spec =
            Spec::program("/bin/sh", ask, &project.checkout, &project.marker("doctor"), PATIENCE);
        let found = match word.contains('/') {
            true => which(project.checkout.join(word)).is_some(),
            false => relay_process::run(&spec, &|| false).is_ok_and(|finished| finished.ok()),
        };
        let missing =
            format!("`{key}` runs {word}, which is missing or not executable; install it");
        Some(match found {
            true => Fine(format!("`{key}` runs {word}")),
            false if word.contains("node_modules/") || word.contains("venv/") => return None,
            false => Failure(format!(
                "{missing}, and for a service run `relay service install` again, to renew its PATH"
            )),
        })
    };
    let blind = config.test.is_none() && !config.review.has_site() && project.forge.is_none();
    let warning = blind
        .then(|| Warning("with no `test` or `review.serve`, every change is held; set one".into()));
    commands.into_iter().filter_map(look).chain(warning).collect()
}

fn agent(project: &Project) -> Vec<Finding> {
    let budget = &project.config.budget;
    let billing = relay_build::billing(&project.config).map(|text| match budget.usd_per_day {
        None if text.contains("billed") => {
            Warning(format!("{text} Nothing caps a day; set `budget.usd_per_day`."))
        }
        _ => Fine(text),
    });
    let can_start = relay_build::preflight(project);
    let installed = installed_agents::find();
    let others = installed_agents::sentence(&installed)
        .filter(|_| can_start.is_err() || installed.len() > 1);
    one(can_start).into_iter().chain(billing).chain(others.map(Fine)).collect()
}

fn remote(project: &Project) -> Result<String> {
    project.fetch(&|| false)?;
    let remote = project.clone.remote();
    let tip = project.base_tip()?;
    if remote.is_checkout() {
        return Ok("there is none, so nothing is pushed".into());
    }
    let refspec = format!("{tip}:refs/heads/{}doctor", project.config.branch_prefix);
    let limit = Limit { timeout: PATIENCE, cancel: &|| false };
    let push =
        project.git().within(&["push", "--dry-run", "--", &remote.push_url, &refspec], limit)?;
    ensure!(
        push.ok(),
        "{remote} takes no push without a prompt: {}\nGive git a credential helper, or an SSH key with no passphrase.",
        push.complaint()
    );
    Ok(format!("{remote} answers, and takes a push with no prompt"))
}

fn paperwork(project: &Project) -> Vec<Finding> {
    // A remote that does not answer has had its line.
    let Ok(papers) = Papers::read(project) else { return Vec::new() };
    let halted = papers
        .halted(project)
        .map(|cause| Warning(format!("Relay is halted: {cause}; run `relay resume`")));
    let problems =
        relay_intake::look(project, &papers).map(|intake| intake.problems).unwrap_or_default();
    let problems = problems.into_iter().map(|problem| Warning(problem.to_string()));
    relay_watch::other_runner(project, &papers)
        .map(Failure)
        .into_iter()
        .chain(halted)
        .chain(problems)
        .collect()
}

fn browser(project: &Project) -> Vec<Finding> {
    if !project.config.review.has_site() {
        return vec![Fine("not needed, since `review.serve` is not set".into())];
    }
    let version = relay_browser::preflight(
        &relay_reviewer::browser_settings(&project.config),
        &project.marker("doctor"),
    );
    let visitor = relay_reviewer::sign_in(&project.config, &project.checkout);
    one(visitor
        .and(version)
        .map(|version| format!("Chromium {version} starts, and can see"))
        .map_err(Into::into))
}

fn sandbox(project: &Project) -> Vec<Finding> {
    let settings = &project.config.sandbox;
    let mut findings = match settings.chosen {
        None => vec![Warning(
            "agents and their code can read and change all that you can; set `sandbox: true`, and \
             try it with `relay doctor --sandbox`"
                .into(),
        )],
        Some(false) => vec![Fine("is off, as the settings say".into())],
        Some(true) => one(relay_sandbox::check()),
    };
    let missing = settings.read.iter().filter(|path| !project.checkout.join(path).exists());
    findings.extend(missing.map(|path| {
        Warning(format!("`sandbox.read` names {}, which is not there", path.display()))
    }));
    findings
}

fn proof(project: &Project) -> Vec<Finding> {
    let settings = &project.config.proof;
    vec![match (settings.chosen_mode, &settings.test_report) {
        (None, _) => Warning(
            "a change can land with no test that shows it works; set `proof: require`".into(),
        ),
        (Some(ProofMode::Off), _) => Fine("is off, as the settings say".into()),
        (_, Some(report)) => Fine(format!("is sought, and {report} names the tests")),
        (_, None) => Fine("is sought, by exit codes; `test_report` would name the tests".into()),
    }]
}

fn production(project: &Project) -> Vec<Finding> {
    let config = &project.config;
    let canary = &project.config.canary;
    let place = Place {
        dir: project.checkout.clone(),
        marker: project.marker("doctor"),
        env: config.command_env(),
    };
    let probe = |probe: &[Probe]| match relay_probe::round(probe, &place, &|| false) {
        round if round.ok() => Fine(round.lines().concat().trim_start_matches("ok").trim().into()),
        round => Failure(format!(
            "{}\nFix production, or that probe in `canary.probes`.",
            round.failures().concat()
        )),
    };
    let mut findings: Vec<Finding> = canary.probes.chunks(1).map(probe).collect();
    let only_fetches = |probe: &Probe| matches!(probe, Probe::Url(_));
    if !canary.probes.is_empty()
        && canary.probes.iter().all(only_fetches)
        && relay_survey::is_single_page_app(&project.checkout)
    {
        findings.push(Warning(
            "this is a single-page app, and a `url` probe passes when its script crashes and \
             leaves it blank; add `{page: URL}` to `canary.probes`"
                .into(),
        ));
    }
    match (&canary.revision, config.deliver == Deliver::Merge) {
        (Some(source), _) => findings.extend(one(revision(project, source, &place))),
        (None, true) if findings.is_empty() => {
            findings.push(Warning(
                "merges are not watched, so none is reverted; set `canary.probes`".into(),
            ));
        }
        (None, true) => findings
            .push(Warning("Relay cannot prove which build it sees; set `canary.revision`".into())),
        (None, false) => {}
    }
    findings
}

fn revision(project: &Project, source: &Revision, place: &Place) -> Result<String> {
    let ids = relay_probe::revision(source, project.host.as_deref(), place, &|| false)?;
    let live = ids.iter().find_map(|id| project.git().commit_id(id).ok()?);
    let unknown = "`canary.revision` shows no commit of this repository; have each deploy put its commit's id there";
    Ok(format!("it runs {}", short(&live.context(unknown)?)))
}

fn alerts(project: &Project) -> Vec<Finding> {
    let sent = |(sink, result): (String, Result<()>)| match result {
        Ok(()) => Fine(format!("{sink} took a test message")),
        Err(error) => {
            Failure(format!("{sink}: {error:#}\nFix that entry of `alerts` in relay.yaml."))
        }
    };
    let mut findings: Vec<Finding> = project.alerts.test_sinks().into_iter().map(sent).collect();
    findings.extend(findings.is_empty().then(|| Warning(NO_SINK.into())));
    let unwatched = "nothing would notice that this machine has died; set `watchdog.ping`";
    findings.extend(project.config.watchdog.ping.is_none().then(|| Warning(unwatched.into())));
    findings
}

fn disk(project: &Project) -> Result<String> {
    for (dir, setting) in
        [(project.home.root(), "RELAY_HOME"), (&project.backup_dir(), "backup.dir")]
    {
        let unwritable =
            || format!("cannot write to {}; fix that, or change {setting}", dir.display());
        std::fs::create_dir_all(dir)
            .and_then(|()| tempfile::tempfile_in(dir))
            .with_context(unwritable)?;
        let enough = relay_process::free_bytes(dir)? >= project.config.watchdog.min_free;
        ensure!(enough, "{} has less room than `watchdog.min_free`; free some", dir.display());
    }
    Ok(format!(
        "{} GB free for Relay's home",
        relay_process::free_bytes(project.home.root())? / 1_000_000_000
    ))
}

fn logout(project: &Project) -> Vec<Finding> {
    let manager = Manager::here();
    let installation = match (service::is_installed(project), manager.logout_trouble()) {
        (true, None) => Fine("installed, and outlasts a logout".into()),
        (true, Some(trouble)) if manager == Manager::Systemd => Failure(trouble.into()),
        (true, Some(trouble)) => Warning(trouble.into()),
        (false, trouble) => {
            let also = trouble.map(|trouble| format!("\nAlso, {trouble}")).unwrap_or_default();
            Warning(format!(
                "not installed, so Relay ends with its terminal; run `relay service install`{also}"
            ))
        }
    };
    [installation]
        .into_iter()
        .chain(service::access_trouble(project, manager).map(Warning))
        .collect()
}
