//! Finds Relay's own programs, which are installed side by side.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use relay_process::Marker;

use crate::Project;

impl Project {
    /// What to add to the environment of one of Relay's own programs, so that it has this mark and
    /// this home.
    pub fn child_env(&self, marker: &Marker) -> Vec<(OsString, OsString)> {
        let (name, value) = marker.variable();
        let homes = self.home.root().parent().map(OsString::from).unwrap_or_default();
        vec![(name.into(), value.into()), ("RELAY_HOME".into(), homes)]
    }

    /// The flag that gives one of Relay's own programs the same settings, where they are not in
    /// `relay.yaml`.
    pub fn settings_flag(&self) -> Option<String> {
        self.settings_file.as_ref().map(|file| format!("--settings={}", file.display()))
    }
}

/// The program called `name` beside the running one, or else just that name, for `PATH` to find.
pub fn program(name: &str) -> PathBuf {
    let beside = env::current_exe().map(|exe| exe.with_file_name(name));
    beside.ok().filter(|path| path.exists()).unwrap_or_else(|| name.into())
}

/// The program and first arguments that run a role. The running program is preferred, as its memory
/// is then shared.
pub fn role_command(role: &str) -> (PathBuf, Vec<String>) {
    let shim = program(&format!("relay-{role}"));
    if env::current_exe().is_ok_and(|exe| exe == shim) {
        (shim, Vec::new())
    } else {
        (program("relay"), vec![role.into()])
    }
}
