//! Running programs as an ordinary user with nothing inherited.
//!
//! Claude Code refuses root, and must never see the login or keys of whoever runs the tests.

use std::ffi::OsStr;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

use crate::require;

const NOBODY: u32 = 65534;
const INSIDE: &str = "RELAY_TEST_AS_USER";

/// A fresh home, and commands that run in it: as `nobody` if the tests run as root, else as the
/// same user.
pub struct User {
    _folder: TempDir,
    root: PathBuf,
}

impl Default for User {
    fn default() -> Self {
        Self::new()
    }
}

impl User {
    pub fn new() -> Self {
        // Not $TMPDIR, which may be closed to other users.
        let folder = tempfile::Builder::new()
            .prefix("relay-user-")
            .tempdir_in("/tmp")
            .expect("a folder in /tmp");
        let user = Self { root: folder.path().canonicalize().unwrap(), _folder: folder };
        for name in ["", "bin", "home", "tmp"] {
            fs::create_dir_all(user.root.join(name)).unwrap();
            fs::set_permissions(user.root.join(name), fs::Permissions::from_mode(0o755)).unwrap();
        }
        let identity =
            "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n";
        fs::write(user.home().join(".gitconfig"), identity).unwrap();
        user.hand_over(&user.home());
        user.hand_over(&user.root.join("tmp"));
        user
    }

    /// The user's `HOME`. It holds a git identity, and is deleted on drop.
    pub fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    /// Makes `path`, and all below it, the user's own. The folders above it must be open to the
    /// user already.
    pub fn hand_over(&self, path: &Path) {
        if is_root() {
            succeed(
                Command::new("chown").args(["-R", "-h", &format!("{NOBODY}:{NOBODY}")]).arg(path),
            );
        }
    }

    /// Puts a program on the user's `PATH`, even one in a folder that only root can enter, and
    /// returns its path.
    pub fn install(&self, program: &Path) -> PathBuf {
        let place = self.root.join("bin").join(program.file_name().expect("a program's path"));
        let real = program.canonicalize().expect("a program that exists");
        if place.exists() {
            return place;
        }
        if reachable(&real) {
            symlink(&real, &place).unwrap();
        } else if !open_to_all(&real) || fs::hard_link(&real, &place).is_err() {
            // Copied by another process: a file that this one has open while a thread forks cannot
            // be run.
            succeed(Command::new("install").args(["-m", "755"]).arg(&real).arg(&place));
        }
        place
    }

    /// A command that runs as the user, in its home, with only `HOME`, `PATH`, `TMPDIR` and `SHELL`
    /// set. Add [`Model::env`](crate::Model::env) for one that starts `claude`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let inherited = env::var_os("PATH").unwrap_or_default();
        let open = env::split_paths(&inherited).filter(|dir| reachable(dir));
        let path = env::join_paths([self.root.join("bin")].into_iter().chain(open)).unwrap();
        let mut command = Command::new(program);
        command.current_dir(self.home()).env_clear().env("HOME", self.home()).env("PATH", path);
        command.env("TMPDIR", self.root.join("tmp")).env("SHELL", "/bin/bash");
        if is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

/// Runs `body` in a second copy of the calling test, started by [`User::command`] with `programs`
/// on its `PATH`. Call it as the test's only statement. A missing program is treated as [`require`]
/// treats it.
pub fn as_ordinary_user(programs: &[&str], body: impl FnOnce()) {
    if env::var_os(INSIDE).is_some() {
        return body();
    }
    let user = User::new();
    for program in programs {
        let Some(program) = require(program) else { return };
        user.install(&program);
    }
    let test = std::thread::current().name().expect("a test's thread").to_owned();
    let mut command = user.command(user.install(&env::current_exe().unwrap()));
    let output =
        command.args(["--exact", "--include-ignored", &test]).env(INSIDE, "1").output().unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout);
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success() && stdout.contains(" 1 passed"),
        "as an ordinary user:\n{stdout}{stderr}"
    );
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

fn open_to_all(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.permissions().mode() & 0o005 == 0o005)
}

fn reachable(path: &Path) -> bool {
    !is_root() || path.ancestors().all(open_to_all)
}

fn succeed(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?} failed");
}
