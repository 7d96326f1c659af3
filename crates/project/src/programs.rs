//! Finds Relay's own programs, which are installed side by side.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use relay_process::Marker;

use crate::Project;

impl Project {
    /// What to add to the environment of one of Relay's own programs, so that it has this mark and this home.
    pub fn child_env(&self, marker: &Marker) -> Vec<(OsString, OsString)> {
        let (name, value) = marker.variable();
        let homes = self.home.root().parent().map(OsString::from).unwrap_or_default();
        vec![(name.into(), value.into()), ("RELAY_HOME".into(), homes)]
    }

    /// The flag that gives one of Relay's own programs the same settings, where they are not in `relay.yaml`.
    pub fn settings_flag(&self) -> Option<String> {
        self.settings_file.as_ref().map(|file| format!("--settings={}", file.display()))
    }
}

/// The program called `name` beside the running one, or else just that name, for `PATH` to find.
pub fn program(name: &str) -> PathBuf {
    let beside = env::current_exe().map(|exe| exe.with_file_name(name));
    beside.ok().filter(|path| path.exists()).unwrap_or_else(|| name.into())
}

/// The program and first arguments that run a role: `relay-watch`, or `relay watch` where only `relay` was copied.
pub fn role_command(role: &str) -> (PathBuf, Vec<String>) {
    match program(&format!("relay-{role}")) {
        shim if shim.is_absolute() => (shim, Vec::new()),
        _ => (program("relay"), vec![role.into()]),
    }
}
