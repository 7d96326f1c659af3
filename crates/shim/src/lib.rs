//! Starts `relay` as one of its roles. It uses only the standard library, which keeps the six
//! programs that bear the roles' names small.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

/// Relay's exit code for a command that cannot start.
const CANNOT_START: u8 = 2;

/// Becomes `relay ROLE` with this program's arguments. The process keeps its id, so its signals
/// and its exit code are the role's own. This returns only if `relay` cannot be started.
pub fn become_role(role: &str) -> ExitCode {
    let beside = env::current_exe().map(|own| own.with_file_name("relay"));
    let relay = beside.ok().filter(|path| path.exists()).unwrap_or_else(|| "relay".into());
    let mut arguments = env::args_os();
    let own_name = arguments.next().unwrap_or_default();
    let error = Command::new(&relay).arg0(own_name).arg(role).args(arguments).exec();
    eprintln!("error: cannot start {}: {error}", relay.display());
    eprintln!("hint: keep `relay` in the same folder as relay-{role}, or on PATH");
    ExitCode::from(CANNOT_START)
}
