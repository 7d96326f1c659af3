//! The programs that hooks need, and the signs that one is not installed.

use std::path::{Path, PathBuf};

use relay_process::{End, Finished};

use super::owner::{OwnersHooks, is_executable};
use super::{FoundHooks, HookSource, PRE_COMMIT};

/// Where a project installs programs of its own.
const PROJECT_FOLDERS: [&str; 4] = ["node_modules/.bin", ".venv/bin", "venv/bin", "vendor/bin"];
/// How a shell exits when it cannot find a command.
const NOT_FOUND: i32 = 127;

impl HookSource {
    /// The program that runs these hooks, where they are no scripts of their own.
    pub fn program(&self) -> Option<&'static str> {
        match self {
            Self::PreCommit => Some("pre-commit"),
            Self::Lefthook => Some("lefthook"),
            Self::HooksPath(_) | Self::GitFolder | Self::Husky(_) => None,
        }
    }
}

impl FoundHooks {
    /// The program that these hooks need, if it is neither on `PATH` nor installed in the checkout.
    pub fn missing_program(&self, checkout: &Path) -> Option<&'static str> {
        self.source.program().filter(|name| locate(name, checkout, checkout).is_none())
    }
}

/// Looks in the worktree, where `setup` may have installed the program, then on `PATH`, then where
/// the owner has it.
pub(super) fn locate(name: &str, worktree: &Path, checkout: &Path) -> Option<PathBuf> {
    let installed_in = |root: &Path| {
        PROJECT_FOLDERS
            .iter()
            .map(|folder| root.join(folder).join(name))
            .find(|program| is_executable(program))
    };
    installed_in(worktree)
        .or_else(|| relay_process::which(name))
        .or_else(|| installed_in(checkout))
        .or_else(|| beside_installed_python(name, checkout))
}

/// `pre-commit install` notes its Python in the hook, and that is often a virtual environment
/// outside `PATH`.
fn beside_installed_python(name: &str, checkout: &Path) -> Option<PathBuf> {
    let launcher = OwnersHooks::of(checkout).ok()?.text(PRE_COMMIT);
    let python = launcher.lines().find_map(|line| line.strip_prefix("INSTALL_PYTHON="))?;
    Some(Path::new(python.trim_matches('\'')).with_file_name(name))
        .filter(|program| is_executable(program))
}

/// Whether a hook failed because a command that it runs is not installed.
pub(super) fn lacks_a_program(run: &Finished) -> bool {
    let says_so = |line: &str| {
        let from_pre_commit = line.starts_with("Executable `") && line.ends_with("` not found");
        let from_lefthook = line.ends_with(&format!("exit status {NOT_FOUND}"));
        let from_npx = line.contains("npx canceled due to missing packages");
        from_pre_commit || from_lefthook || from_npx
    };
    run.end == End::Exited(NOT_FOUND) || run.tail.lines().map(str::trim).any(says_so)
}
