//! A command as data.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::Marker;

/// Set when Relay is started from a git hook; they would point a child's git at the wrong
/// repository.
pub(crate) const GIT_LOCATION: [&str; 3] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"];

/// The signal that asks a command to stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    Terminate,
    Interrupt,
}

/// What to run, and within which limits. It always gets `CI=1` and a process group of its own.
#[derive(Clone, Debug)]
pub struct Spec {
    pub program: OsString,
    pub args: Vec<OsString>,
    pub dir: PathBuf,
    pub marker: Marker,
    /// Time that the machine spends asleep counts neither here nor for `silence`.
    pub timeout: Duration,
    /// Added to the inherited environment, after `env_remove` is taken out of it.
    pub env: Vec<(OsString, OsString)>,
    pub env_remove: Vec<OsString>,
    /// Written to standard input, which is then closed. With `None` it reads `/dev/null`.
    pub stdin: Option<Vec<u8>>,
    /// Ends the command once it has printed nothing for this long.
    pub silence: Option<Duration>,
    /// Both streams are appended here as they come. Past 20 MB, the middle is cut out.
    pub log: Option<PathBuf>,
    pub first_signal: Signal,
    /// Ends the command's process group even when the caller dies by SIGKILL. Off by default.
    pub end_with_parent: bool,
}

impl Spec {
    /// Runs `command` with `/bin/sh`.
    pub fn shell(command: &str, dir: &Path, marker: &Marker, timeout: Duration) -> Self {
        Self::program("/bin/sh", ["-c", command], dir, marker, timeout)
    }

    /// Runs `program` with no shell in between.
    pub fn program(
        program: impl AsRef<OsStr>,
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
        dir: &Path,
        marker: &Marker,
        timeout: Duration,
    ) -> Self {
        Self {
            program: program.as_ref().to_owned(),
            args: args.into_iter().map(|arg| arg.as_ref().to_owned()).collect(),
            dir: dir.to_owned(),
            marker: marker.clone(),
            timeout,
            env: Vec::new(),
            env_remove: Vec::new(),
            stdin: None,
            silence: None,
            log: None,
            first_signal: Signal::Terminate,
            end_with_parent: false,
        }
    }

    pub(crate) fn command(&self, scope: &Marker) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.args).current_dir(&self.dir).process_group(0);
        for name in GIT_LOCATION
            .iter()
            .map(OsStr::new)
            .chain(self.env_remove.iter().map(OsString::as_os_str))
        {
            command.env_remove(name);
        }
        command.envs(self.env.iter().cloned()).env("CI", "1").envs([scope.variable()]);
        let stdin = if self.stdin.is_some() { Stdio::piped() } else { Stdio::null() };
        command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }
}
