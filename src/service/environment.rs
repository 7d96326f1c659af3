//! The variables that Relay has under a service manager. Secrets are not among them: those are in the env file.

use std::collections::BTreeMap;
use std::env;

use anyhow::Result;
use relay_project::Project;

use super::Manager;

pub(crate) type Environment = BTreeMap<String, String>;

const RECORD: &str = "service.json";
/// Written into the units, where this shell has them.
const CARRIED: [&str; 6] = ["XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "LANG", "TZ", "SSL_CERT_FILE"];
/// Every service manager sets these.
const GIVEN: [&str; 4] = ["HOME", "USER", "LOGNAME", "SHELL"];

/// What units that are installed now would set.
pub(super) fn chosen(project: &Project) -> Environment {
    let mut environment = of_this_process(&CARRIED);
    let path = env::var("PATH").unwrap_or_default();
    let absolute: Vec<&str> = path.split(':').filter(|dir| dir.starts_with('/')).collect();
    let homes = project.home.root().parent().map(|dir| dir.display().to_string()).unwrap_or_default();
    environment.extend([("PATH".into(), absolute.join(":")), ("RELAY_HOME".into(), homes)]);
    environment
}

/// All that a role will have: the manager's own variables, and those of the units as they were installed.
pub(crate) fn whole(project: &Project) -> Environment {
    let mut environment = of_this_process(&GIVEN);
    environment.extend(Manager::here().environment());
    environment.extend(relay_home::read_json(&project.home.path(RECORD)).unwrap_or_else(|| chosen(project)));
    environment
}

pub(super) fn remember(project: &Project, environment: &Environment) -> Result<()> {
    relay_home::write_json(&project.home.path(RECORD), environment)
}

pub(super) fn forget(project: &Project) -> Result<()> {
    relay_home::remove_file(&project.home.path(RECORD))
}

pub(super) fn of_this_process(names: &[&str]) -> Environment {
    names.iter().filter_map(|name| Some(((*name).to_owned(), env::var(name).ok()?))).collect()
}
