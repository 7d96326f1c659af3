//! The variables that Relay has under a service manager. No secret is written into a unit.

use std::collections::BTreeMap;
use std::env;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use relay_config::Variables;
use relay_home::Home;
use relay_project::Project;

use super::Manager;

pub(crate) type Environment = BTreeMap<String, String>;

const RECORD: &str = "service.json";
/// Written into the units, where this shell has them.
const CARRIED: [&str; 5] = ["XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "LANG", "TZ"];
/// How the names begin that send Claude Code to a cloud, and name its models there.
const CLOUD_CHOICES: [&str; 6] = [
    "CLAUDE_CODE_USE_",
    "CLAUDE_CODE_SKIP_",
    "ANTHROPIC_BEDROCK_",
    "ANTHROPIC_VERTEX_",
    "ANTHROPIC_FOUNDRY_",
    "ANTHROPIC_DEFAULT_",
];
/// How the names end whose values are known to be no secret. Paths and addresses with no password
/// are none either.
const HARMLESS: [&str; 8] = [
    "_PROFILE",
    "_REGION",
    "_PROJECT",
    "_PROJECT_ID",
    "_LOCATION",
    "_MODEL",
    "_PROXY",
    "_BASE_URL",
];
/// In a unit, this names the private file that holds the rest of its variables.
const SECRETS_FILE: &str = "RELAY_SERVICE_SECRETS";
/// Every service manager sets these.
const GIVEN: [&str; 4] = ["HOME", "USER", "LOGNAME", "SHELL"];

/// What units that are installed now would set.
pub(super) fn chosen(project: &Project) -> Environment {
    let mut environment = of_this_process(&CARRIED);
    environment.extend(for_connecting().filter(|(name, value)| is_harmless(name, value)));
    if !secrets().is_empty() {
        environment.insert(SECRETS_FILE.into(), secrets_file(&project.home).display().to_string());
    }
    let path = env::var("PATH").unwrap_or_default();
    let absolute: Vec<&str> = path.split(':').filter(|dir| dir.starts_with('/')).collect();
    let homes =
        project.home.root().parent().map(|dir| dir.display().to_string()).unwrap_or_default();
    environment.extend([("PATH".into(), absolute.join(":")), ("RELAY_HOME".into(), homes)]);
    environment
}

/// This shell's variables for a cloud, a proxy or certificates.
fn for_connecting() -> impl Iterator<Item = (String, String)> {
    let is_wanted = |name: &str| {
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        is_plain
            && (Variables::is_for_connecting(name)
                || CLOUD_CHOICES.iter().any(|start| name.starts_with(start)))
    };
    let all = env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    all.filter(move |(name, _)| is_wanted(name))
}

/// What is not known to be harmless counts as a secret.
fn is_harmless(name: &str, value: &str) -> bool {
    let name = name.to_uppercase();
    let is_flag = ["0", "1", "true", "false"].contains(&value);
    // A key in base64 can start with a slash too.
    let is_path = value.starts_with('/') && std::path::Path::new(value).exists();
    let is_known =
        name.starts_with("VERTEX_REGION_") || HARMLESS.iter().any(|end| name.ends_with(end));
    is_flag || is_path || is_known && !value.contains(['@', '?'])
}

/// This shell's variables that a service needs and a unit may not hold.
pub(super) fn secrets() -> Environment {
    for_connecting().filter(|(name, value)| !is_harmless(name, value)).collect()
}

/// Beside the env file, since a service must go on working after the loss of its home.
pub(super) fn secrets_file(home: &Home) -> PathBuf {
    let home = home.root().file_name().unwrap_or_default().display();
    relay_process::config_dir().join(format!("services/{home}.json"))
}

/// Under a unit that names a file of secrets, runs this program again with those in its
/// environment.
pub(crate) fn load_secrets() -> Result<()> {
    let Some(file) = env::var_os(SECRETS_FILE).map(PathBuf::from) else { return Ok(()) };
    // A role that goes on without them can still raise the alert for what then fails.
    let secrets: Environment = relay_home::read_json(&file).unwrap_or_else(|| {
        eprintln!("warning: cannot read {}; run `relay service install` again", file.display());
        Environment::new()
    });
    let mut command = Command::new(env::current_exe()?);
    command.args(env::args_os().skip(1)).envs(secrets).env_remove(SECRETS_FILE);
    Err(command.exec()).context("cannot run relay; run `relay service install` again")
}

/// All that a role will have: the manager's own variables, and those of the units as they were
/// installed.
pub(crate) fn whole(project: &Project) -> Environment {
    let mut environment = of_this_process(&GIVEN);
    environment.extend(Manager::here().environment());
    environment.extend(
        relay_home::read_json(&project.home.path(RECORD)).unwrap_or_else(|| chosen(project)),
    );
    if let Some(file) = environment.remove(SECRETS_FILE) {
        environment.extend(relay_home::read_json(file.as_ref()).unwrap_or_else(secrets));
    }
    environment
}

pub(super) fn remember(project: &Project, environment: &Environment) -> Result<()> {
    if environment.contains_key(SECRETS_FILE) {
        // Like every file that is written this way, it is readable by its owner alone.
        relay_home::write_json(&secrets_file(&project.home), &secrets())?;
    } else {
        relay_home::remove_file(&secrets_file(&project.home))?;
    }
    relay_home::write_json(&project.home.path(RECORD), environment)
}

pub(super) fn forget(project: &Project) -> Result<()> {
    relay_home::remove_file(&secrets_file(&project.home))?;
    relay_home::remove_file(&project.home.path(RECORD))
}

pub(super) fn of_this_process(names: &[&str]) -> Environment {
    names.iter().filter_map(|name| Some(((*name).to_owned(), env::var(name).ok()?))).collect()
}
