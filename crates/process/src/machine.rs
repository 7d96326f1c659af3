//! Facts about this machine and its user.

use std::env;
use std::ffi::OsStr;
use std::fs::DirBuilder;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::DirBuilderExt;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::Access;

use crate::platform;

/// The machine's name.
pub fn hostname() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// Whether this process runs as root.
pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// The number of the user that this process runs as.
pub fn user_id() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// The space left to an ordinary user on the disk that holds `path`, or would hold it once made.
pub fn free_bytes(path: impl AsRef<Path>) -> Result<u64> {
    let path = path.as_ref();
    let existing = path.ancestors().find(|place| place.exists()).unwrap_or(Path::new("."));
    let disk = rustix::fs::statvfs(existing).with_context(|| {
        format!("cannot read the free space at {}; check that it is mounted", path.display())
    })?;
    Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
}

/// Relay's folder under `$XDG_STATE_HOME`, or else `~/.local/state`. Builds run below it, and many
/// build tools fail on a path with a space, so it is the same on macOS.
pub fn state_dir() -> PathBuf {
    user_dir("XDG_STATE_HOME", ".local/state")
}

/// Where earlier versions had [`state_dir`], if that was another place on this platform.
pub fn former_state_dir() -> Option<PathBuf> {
    platform::FORMER_STATE_DIR.map(|below_home| user_dir("XDG_STATE_HOME", below_home))
}

/// Relay's folder under `$XDG_CONFIG_HOME`, or else in the platform's usual place.
pub fn config_dir() -> PathBuf {
    user_dir("XDG_CONFIG_HOME", platform::CONFIG_DIR)
}

/// A private folder that all of this user's processes share, whatever their `HOME` or `TMPDIR`.
pub fn shared_dir() -> Result<PathBuf> {
    let dir = PathBuf::from(format!("/tmp/relay-{}", user_id()));
    let made = DirBuilder::new().recursive(true).mode(0o700).create(&dir);
    made.with_context(|| format!("cannot make {}; check that /tmp is writable", dir.display()))?;
    Ok(dir)
}

fn user_dir(variable: &str, below_home: &str) -> PathBuf {
    let chosen = env::var_os(variable).map(PathBuf::from).filter(|dir| dir.is_absolute());
    chosen
        .unwrap_or_else(|| env::home_dir().unwrap_or_else(|| "/".into()).join(below_home))
        .join("relay")
}

/// The absolute path of an executable: looked up on `PATH`, unless `program` holds a slash.
pub fn which(program: impl AsRef<OsStr>) -> Option<PathBuf> {
    let program = Path::new(&program);
    let runnable =
        |file: &PathBuf| file.is_file() && rustix::fs::access(file, Access::EXEC_OK).is_ok();
    let found = if program.as_os_str().as_encoded_bytes().contains(&b'/') {
        Some(program.to_owned()).filter(runnable)
    } else {
        env::split_paths(&env::var_os("PATH")?).map(|dir| dir.join(program)).find(runnable)
    };
    path::absolute(found?).ok()
}

/// `text` as one word of a POSIX shell command.
pub fn shell_quote(text: &str) -> String {
    let harmless = |c: char| c.is_ascii_alphanumeric() || "_-./:@+".contains(c);
    if !text.is_empty() && text.chars().all(harmless) {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

/// The columns of the terminal on standard output, if it is one.
pub fn terminal_width() -> Option<usize> {
    let size = rustix::termios::tcgetwinsize(std::io::stdout()).ok()?;
    Some(usize::from(size.ws_col)).filter(|&columns| columns > 0)
}

/// A port on 127.0.0.1 that nothing listens on just now.
pub fn free_port() -> Result<u16> {
    let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
        .and_then(|listener| listener.local_addr())
        .context("no port is free on 127.0.0.1; end some of the programs that listen there")?;
    Ok(address.port())
}
