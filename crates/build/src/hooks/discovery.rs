//! Finds the hooks that a repository has, in a checkout or in a commit.

use std::fmt;
use std::path::Path;

use super::owner::{OwnersHooks, is_executable};
use super::{COMMIT_MSG, PRE_COMMIT};

/// The hooks that can stop a commit or a push.
const KNOWN_HOOKS: [&str; 5] =
    [PRE_COMMIT, "prepare-commit-msg", COMMIT_MSG, "pre-merge-commit", "pre-push"];
const HUSKY_FOLDER: &str = ".husky";
pub(super) const PRE_COMMIT_CONFIG: &str = ".pre-commit-config.yaml";
const LEFTHOOK_NAMES: [&str; 3] = ["lefthook", ".lefthook", ".config/lefthook"];
const LEFTHOOK_EXTENSIONS: [&str; 5] = ["yml", "yaml", "toml", "json", "jsonc"];

/// Where hooks come from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HookSource {
    /// The folder that `core.hooksPath` names.
    HooksPath(String),
    /// `.git/hooks` of the owner's checkout.
    GitFolder,
    /// Husky, with its folder.
    Husky(String),
    /// The pre-commit framework.
    PreCommit,
    Lefthook,
}

/// The hooks of one source.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FoundHooks {
    pub source: HookSource,
    /// Git's names for them, such as `pre-commit`. There is at least one.
    pub hooks: Vec<&'static str>,
}

/// One version of a repository's files.
pub(super) trait Files {
    fn text(&self, path: &str) -> Option<String>;
    fn is_executable(&self, path: &str) -> bool;
}

impl Files for &Path {
    fn text(&self, path: &str) -> Option<String> {
        Some(String::from_utf8_lossy(&std::fs::read(self.join(path)).ok()?).into_owned())
    }

    fn is_executable(&self, path: &str) -> bool {
        is_executable(&self.join(path))
    }
}

/// The hooks of a checkout, also those of a manager that its owner has not installed. Outside a
/// checkout there are none.
pub fn find_hooks(checkout: &Path) -> Vec<FoundHooks> {
    OwnersHooks::of(checkout).map(|owners| discover(&owners, &checkout)).unwrap_or_default()
}

pub(super) fn discover(owners: &OwnersHooks, files: &dyn Files) -> Vec<FoundHooks> {
    let mut found = Vec::new();
    let mut add = |source: HookSource, has: &dyn Fn(&str) -> bool| {
        let hooks: Vec<&str> = KNOWN_HOOKS.into_iter().filter(|hook| has(hook)).collect();
        if !hooks.is_empty() {
            found.push(FoundHooks { source, hooks });
        }
    };
    let is_owners_own = |hook: &str| owners.has(hook) && !owners.is_launcher(hook);
    let installed_husky = owners.relative_folder().and_then(husky_folder);
    match &owners.setting {
        None => add(HookSource::GitFolder, &is_owners_own),
        Some(_) if installed_husky.is_some() => {}
        Some(setting) => {
            let in_files = |hook: &str| {
                owners
                    .relative_folder()
                    .is_some_and(|folder| files.is_executable(&format!("{folder}/{hook}")))
            };
            let has =
                |hook: &str| !owners.is_launcher(hook) && (in_files(hook) || owners.has(hook));
            add(HookSource::HooksPath(setting.clone()), &has);
        }
    }
    let husky = installed_husky.unwrap_or(HUSKY_FOLDER);
    add(HookSource::Husky(husky.into()), &|hook| files.text(&format!("{husky}/{hook}")).is_some());
    if let Some(config) = files.text(PRE_COMMIT_CONFIG) {
        let is_installed = |hook: &str| owners.text(hook).contains(&format!("--hook-type={hook}"));
        add(HookSource::PreCommit, &|hook| {
            hook == PRE_COMMIT || names_hook(&config, hook) || is_installed(hook)
        });
    }
    if let Some(config) = lefthook_configs("").find_map(|path| files.text(&path)) {
        // The hooks may be in another file, which this one only names.
        let is_indirect = config.contains("extends") || config.contains("remotes");
        let may_be_elsewhere = |hook: &str| is_indirect && super::HOOKS_THAT_RUN.contains(&hook);
        add(HookSource::Lefthook, &|hook| names_hook(&config, hook) || may_be_elsewhere(hook));
    }
    found
}

/// Each name that lefthook's settings may have. `suffix` is empty, or `-local` for the file that
/// overrides them.
pub(super) fn lefthook_configs(suffix: &str) -> impl Iterator<Item = String> {
    LEFTHOOK_NAMES.into_iter().flat_map(move |name| {
        LEFTHOOK_EXTENSIONS.map(|extension| format!("{name}{suffix}.{extension}"))
    })
}

/// Husky 9 points `core.hooksPath` at `.husky/_`, and earlier versions at `.husky`.
fn husky_folder(hooks_path: &str) -> Option<&str> {
    let folder = hooks_path.strip_suffix("/_").unwrap_or(hooks_path);
    (folder != hooks_path || folder.ends_with(HUSKY_FOLDER)).then_some(folder)
}

/// Whether a manager's settings name the hook outside a comment.
fn names_hook(config: &str, hook: &str) -> bool {
    let code = config.lines().map(|line| line.split('#').next().unwrap_or_default());
    code.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '-'))
        .any(|word| word == hook)
}

impl fmt::Display for HookSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::HooksPath(path) => write!(f, "core.hooksPath ({path})"),
            Self::GitFolder => f.write_str(".git/hooks"),
            Self::Husky(_) => f.write_str("husky"),
            Self::PreCommit => f.write_str("the pre-commit framework"),
            Self::Lefthook => f.write_str("lefthook"),
        }
    }
}

impl fmt::Display for FoundHooks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} from {}", self.hooks.join(", "), self.source)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is found in a new repository after the script has run in it.
    fn found_after(script: &str) -> Vec<String> {
        let folder = tempfile::tempdir().unwrap();
        let hook = "hook() { mkdir -p $(dirname $1); echo \"$2\" > $1; chmod +x $1; }";
        let mut shell = std::process::Command::new("sh");
        shell.args(["-ec", &format!("git init -q; {hook}; {script}")]).current_dir(folder.path());
        assert!(shell.status().unwrap().success(), "{script}");
        find_hooks(folder.path()).iter().map(ToString::to_string).collect()
    }

    #[test]
    fn each_source_is_found_once() {
        for (script, expected) in [
            ("hook .git/hooks/commit-msg true", "commit-msg from .git/hooks"),
            (
                "hook ci/pre-push true; git config core.hooksPath ci",
                "pre-push from core.hooksPath (ci)",
            ),
            ("mkdir .husky; echo true > .husky/pre-commit", "pre-commit from husky"),
            (
                "hook web/.husky/_/pre-push; hook web/.husky/commit-msg; git config core.hooksPath web/.husky/_",
                "commit-msg from husky",
            ),
            (
                "echo 'repos: []' > .pre-commit-config.yaml; hook .git/hooks/pre-commit '# File generated by pre-commit'",
                "pre-commit from the pre-commit framework",
            ),
            ("printf '# pre-push:\\ncommit-msg: {}' > .lefthook.yaml", "commit-msg from lefthook"),
        ] {
            assert_eq!(found_after(script), [expected], "{script}");
        }
    }

    #[test]
    fn what_git_would_not_run_is_not_found() {
        for script in [
            "true",
            "mkdir -p .git/hooks; echo true > .git/hooks/pre-commit",
            "hook .git/hooks/pre-commit true; git config core.hooksPath /dev/null",
            "echo '# pre-commit:' > lefthook.yml",
        ] {
            assert_eq!(found_after(script), [""; 0], "{script}");
        }
    }
}
