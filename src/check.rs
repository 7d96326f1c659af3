//! `relay check`: a brief's browser checks on the current folder.

use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result};
use relay_config::Config;
use relay_paperwork::Papers;
use relay_project::{Project, find_checkout, read_settings};
use relay_protocol::{Brief, BriefId};
use relay_role::Signals;

use crate::exit::{Exit, TROUBLE, Usage};
use crate::say;

pub(crate) fn check(brief: Option<&str>) -> Exit {
    let config = settings().usage()?;
    let signals = Signals::catch()?;
    let checks = match brief.map(str::to_owned).or_else(|| env::var("RELAY_BRIEF_FILE").ok()) {
        Some(name) => read_brief(&name).usage()?.checks,
        None => Vec::new(),
    };
    let evidence = tempfile::Builder::new().prefix("relay-check-").tempdir()?;
    let folder = find_checkout(Path::new(".")).usage()?;
    let findings =
        relay_reviewer::check_folder(&config, &folder, &checks, evidence.path(), &|| {
            signals.ending()
        });
    if let Some(code) = signals.exit_code() {
        return Ok(code);
    }
    let findings = findings.usage()?;
    let verdict = if findings.failures().is_empty() { "PASS" } else { "FAIL" };
    say(&format!(
        "{}\nScreenshots are in {}\n{verdict}",
        findings.markdown().trim_end(),
        evidence.keep().display()
    ))?;
    Ok(if findings.failures().is_empty() { 0 } else { TROUBLE })
}

/// Inside a build these are the owner's, whatever the worktree's `relay.yaml` says.
fn settings() -> Result<Config> {
    match env::var_os("RELAY_CHECK_SETTINGS") {
        Some(file) => read_settings(&fs::read_to_string(file)?),
        None => Ok(Project::open(Path::new("."))?.config),
    }
}

fn read_brief(name: &str) -> Result<Brief> {
    let own = env::var("RELAY_BRIEF").is_ok_and(|id| id == name.trim_start_matches('#'));
    let file = env::var("RELAY_BRIEF_FILE").ok().filter(|_| own).unwrap_or_else(|| name.into());
    match BriefId::parse(name).filter(|id| id.number().is_some() && !Path::new(&file).is_file()) {
        Some(id) => {
            let project = Project::open(Path::new("."))?;
            project.fetch(&|| false)?;
            Ok(crate::decisions::find(&Papers::read(&project)?, &id)?.1.clone())
        }
        None => {
            let bytes = fs::read(&file)
                .with_context(|| format!("cannot read {file}; name a brief's file or number"))?;
            Ok(Brief::parse(&file, &bytes)?)
        }
    }
}
