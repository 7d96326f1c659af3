//! Finds Relay's own programs, which are installed side by side.

use std::env;
use std::path::PathBuf;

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
