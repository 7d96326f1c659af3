//! Builds and runs each git command: in a stated folder, untranslated, with no hooks and no
//! prompts.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::rc::Rc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use crate::store::{Durability, Store};

/// These variables are set when Relay is started from a git hook. They are removed, since they
/// would point git at the wrong repository.
const LOCATION_VARIABLES: [&str; 6] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_QUARANTINE_PATH",
];

const UNATTENDED_ENV: [(&str, &str); 6] = [
    ("LC_ALL", "C"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GCM_INTERACTIVE", "never"),
    // With no askpass program, this makes ssh fail instead of asking the terminal for a passphrase.
    ("SSH_ASKPASS_REQUIRE", "force"),
    // `git status` would otherwise rewrite the owner's index.
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_NO_REPLACE_OBJECTS", "1"),
];

/// Settings for every command. Git does not pass them on to a remote, so a local remote's own hooks
/// still run.
const SETTINGS: [&str; 7] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "color.ui=never",
    "log.showSignature=false",
    "gc.auto=0",
    "maintenance.auto=false",
];

/// A repository to run git in.
#[derive(Clone, Debug)]
pub struct Git {
    dir: PathBuf,
    env: Vec<(OsString, OsString)>,
    /// Whether Relay made this bare repository, so that [`Store`] may be used instead of git.
    own: bool,
}

/// What a command printed, and how it exited.
#[derive(Clone, Debug)]
pub struct Output {
    /// None if a signal ended it.
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

/// Limits how long a command that talks to a remote may run.
#[derive(Clone, Copy)]
pub struct Limit<'a> {
    pub timeout: Duration,
    /// This is called many times a second. The command is stopped when it returns true.
    pub cancel: &'a dyn Fn() -> bool,
}

impl Output {
    pub fn ok(&self) -> bool {
        self.code == Some(0)
    }

    /// Standard output without its last line break.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).trim_end_matches('\n').to_owned()
    }

    /// Standard error as one line, without git's advice.
    pub fn complaint(&self) -> String {
        let lines = self
            .stderr
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with("hint:"));
        lines.take(12).collect::<Vec<_>>().join(" ")
    }

    fn of(output: std::process::Output) -> Self {
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        Self { code: output.status.code(), stdout: output.stdout, stderr }
    }
}

impl Git {
    /// The repository that git finds from `dir`.
    pub fn at(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into(), env: Vec::new(), own: false }
    }

    /// The bare repository at `dir`, and never one above it.
    pub fn bare(dir: &Path) -> Self {
        Self::at(dir).with_env("GIT_DIR", dir)
    }

    /// A bare repository that Relay made, which can be read with no git process.
    pub fn own(dir: &Path) -> Self {
        Self { own: true, ..Self::bare(dir).with_env("GIT_DEFAULT_REF_FORMAT", "files") }
    }

    /// The repository at `git_dir`, working on the files in `work_tree`.
    pub fn split(git_dir: &Path, work_tree: &Path) -> Self {
        Self::at(work_tree).with_env("GIT_DIR", git_dir).with_env("GIT_WORK_TREE", work_tree)
    }

    /// The same repository, with one more variable for each command.
    #[must_use]
    pub fn with_env(&self, name: &str, value: impl AsRef<OsStr>) -> Self {
        let mut git = self.clone();
        git.env.push((name.into(), value.as_ref().into()));
        // The store cannot read alternate object folders, so git must do the work then.
        git.own &= name != "GIT_ALTERNATE_OBJECT_DIRECTORIES";
        git
    }

    /// The same bare repository, with its commands started in another folder.
    #[must_use]
    pub(crate) fn started_in(&self, dir: &Path) -> Self {
        Self { dir: dir.into(), own: false, ..self.clone() }
    }

    /// The value that was last set for a variable with [`Self::with_env`].
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.env.iter().rfind(|(set, _)| set == name)?.1.to_str()
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Runs a command that must succeed, and returns its text.
    pub fn run(&self, args: &[&str]) -> Result<String> {
        Ok(self.feed(args, &[])?.text())
    }

    /// Runs a command that must succeed, with `input` on its standard input.
    pub fn feed(&self, args: &[&str], input: &[u8]) -> Result<Output> {
        let output = self.attempt(args, input)?;
        if output.ok() { Ok(output) } else { Err(self.failure(args, &output)) }
    }

    /// Runs a command that exits 1 to say "no". Any other failure is an error, never a "no".
    pub fn ask(&self, args: &[&str]) -> Result<Option<String>> {
        let output = self.attempt(args, &[])?;
        match output.code {
            Some(0) => Ok(Some(output.text())),
            Some(1) => Ok(None),
            _ => Err(self.failure(args, &output)),
        }
    }

    /// Runs a command given `-z`, and returns its fields.
    pub fn fields(&self, args: &[&str]) -> Result<Vec<String>> {
        Ok(self.run(args)?.split_terminator('\0').map(str::to_owned).collect())
    }

    /// Runs a command whose exit code the caller judges.
    pub fn attempt(&self, args: &[&str], input: &[u8]) -> Result<Output> {
        let mut child =
            self.spawn(args, if input.is_empty() { Stdio::null() } else { Stdio::piped() })?;
        let stdin = child.stdin.take();
        let output = thread::scope(|scope| {
            if let Some(mut stdin) = stdin {
                // A git that stops reading says why on standard error.
                scope.spawn(move || stdin.write_all(input));
            }
            child.wait_with_output()
        });
        Ok(Output::of(output.context("cannot read git's output")?))
    }

    /// Runs a command that may hang on the network. An error means that it was cut short, perhaps
    /// after it took effect.
    pub fn within(&self, args: &[&str], limit: Limit) -> Result<Output> {
        let child = self.spawn(args, Stdio::null())?;
        let pid = child.id();
        let started = Instant::now();
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || sender.send(child.wait_with_output()));
        let why = loop {
            match receiver.recv_timeout(Duration::from_millis(25)) {
                Err(RecvTimeoutError::Timeout) if (limit.cancel)() => {
                    break "was stopped".to_owned();
                }
                Err(RecvTimeoutError::Timeout) if started.elapsed() > limit.timeout => {
                    break format!("got no answer in {} s", limit.timeout.as_secs());
                }
                Err(RecvTimeoutError::Timeout) => {}
                output => return Ok(Output::of(output??)),
            }
        };
        // SIGTERM lets git remove its lock files. It goes to the whole group, so that ssh and other
        // helpers end too.
        relay_process::terminate_group(pid);
        // This only gives git a moment to end. What it says by then no longer matters.
        let _ = receiver.recv_timeout(Duration::from_millis(500));
        bail!("git {} {why}", subcommand(args))
    }

    /// The in-process store, if it can read this repository and these revisions.
    pub(crate) fn store(&self, revisions: &[&str]) -> Result<Option<Rc<Store>>> {
        let is_understood = self.own && revisions.iter().all(|name| Store::understands(name));
        if is_understood { Store::open(&self.dir, self.durability()) } else { Ok(None) }
    }

    /// Writes are flushed if git's settings for this repository ask for that.
    pub(crate) fn durability(&self) -> Durability {
        match self.variable("GIT_CONFIG_PARAMETERS") {
            Some(settings) if settings.contains("core.fsync") => Durability::Flushed,
            _ => Durability::Buffered,
        }
    }

    /// Whether this is a bare repository that Relay made.
    pub(crate) fn is_own(&self) -> bool {
        self.own
    }

    pub(crate) fn failure(&self, args: &[&str], output: &Output) -> anyhow::Error {
        anyhow::anyhow!(
            "git {} failed in {}: {}",
            subcommand(args),
            self.dir.display(),
            output.complaint()
        )
    }

    fn spawn(&self, args: &[&str], stdin: Stdio) -> Result<Child> {
        let mut command = Command::new("git");
        for name in LOCATION_VARIABLES {
            command.env_remove(name);
        }
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting])).args(args);
        // Git gets its own process group, so that Ctrl-C cannot interrupt a write.
        command
            .current_dir(&self.dir)
            .envs(UNATTENDED_ENV)
            .envs(self.env.iter().cloned())
            .process_group(0);
        command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped());
        let cannot_run = || {
            format!(
                "cannot run git in {}; check that git is on PATH and the folder exists",
                self.dir.display()
            )
        };
        command.spawn().with_context(cannot_run)
    }
}

fn subcommand<'a>(args: &[&'a str]) -> &'a str {
    args.iter().copied().find(|arg| !arg.starts_with('-') && !arg.contains('=')).unwrap_or_default()
}
