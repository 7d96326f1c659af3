//! Holds a change that edits a file which the target's settings run or obey: a script of the
//! agent's hooks, a git hook, or the attributes that choose filters and merge drivers.

mod attributes;
mod scripts;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use relay_config::Hooks;
use relay_config::{LetterCase, Pattern};
use relay_git::Git;
use relay_project::Project;

use self::scripts::{ReadFile, Scripts};
use crate::answer::Candidate;
use crate::diff::{finding, split_path};
use crate::scope::is_always_protected;
use crate::{shell, texts};

/// The settings that an agent reads in the folder where it starts.
const AGENT_SETTINGS: [&str; 7] = [
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".mcp.json",
    ".codex/config.toml",
    ".codex/hooks.json",
    ".pi/settings.json",
    ".pi/mcp.json",
];
const HOOK_FOLDERS: [&str; 2] = [".husky", ".githooks"];
/// The hooks that Relay runs.
const HOOK_NAMES: [&str; 2] = ["pre-commit", "commit-msg"];
/// The settings of hook managers that name commands.
const HOOK_SETTINGS: [&str; 8] = [
    ".pre-commit-config.yaml",
    "lefthook.yml",
    "lefthook.yaml",
    "lefthook.toml",
    "lefthook.json",
    ".lefthook.yml",
    ".lefthook.yaml",
    ".config/lefthook.yml",
];
/// Globs of all that decides what the hooks enforce.
const HOOK_GLOBS: [&str; 7] = [
    ".pre-commit-config.{yaml,yml}",
    "{,.,.config/}lefthook{,-local}.{yml,yaml,toml,json,jsonc}",
    ".lefthook",
    ".huskyrc*",
    "{commitlint,lint-staged}.config.*",
    ".commitlintrc*",
    ".lintstagedrc*",
];

/// One line for each such file that the candidate changes.
pub(crate) fn holds(project: &Project, candidate: &Candidate) -> Result<Vec<String>> {
    let git = project.git();
    let changes = git.differences(&candidate.before, &candidate.tree)?;
    let touched: Vec<&str> = changes.iter().map(|change| change.path()).collect();
    let read_target = |path: &str| texts::file(git, &candidate.before, path);
    let mut holds = agent_holds(&touched, &read_target)?;
    if project.config.rules.hooks == Hooks::Run {
        holds.extend(git_hook_holds(
            &touched,
            hooks_path(&project.checkout)?.as_deref(),
            &read_target,
        )?);
    }
    for path in
        touched.into_iter().filter(|path| split_path(path).1.eq_ignore_ascii_case(".gitattributes"))
    {
        let before = read_target(path)?.unwrap_or_default();
        let after = texts::file(git, &candidate.tree, path)?.unwrap_or_default();
        holds.extend(attributes::objection(&before, &after).map(|cause| finding(path, cause)));
    }
    Ok(holds)
}

fn agent_holds(touched: &[&str], read_target: ReadFile) -> Result<Vec<String>> {
    // A package of a monorepo may have settings of its own.
    let mut folders = BTreeSet::from([""]);
    for path in touched {
        folders.extend(path.match_indices('/').map(|(slash, _)| &path[..slash]));
    }
    let mut scripts = Scripts::new(read_target);
    for folder in folders {
        for name in AGENT_SETTINGS {
            scripts.add_settings(folder, name)?;
        }
    }
    let hold = |path: &&str| {
        let source = scripts.named_by(path).filter(|_| !is_always_protected(path))?;
        Some(finding(path, format!("is run by the agent's settings in {source}")))
    };
    Ok(touched.iter().filter_map(hold).collect())
}

/// `hooks_path` is the checkout's `core.hooksPath`, if that is inside the repository.
fn git_hook_holds(
    touched: &[&str],
    hooks_path: Option<&str>,
    read_target: ReadFile,
) -> Result<Vec<String>> {
    let mut scripts = Scripts::new(read_target);
    let mut patterns: Vec<Pattern> =
        HOOK_GLOBS.iter().map(|glob| Pattern::new(glob, LetterCase::Ignored)).collect();
    for folder in HOOK_FOLDERS.into_iter().chain(hooks_path) {
        patterns.push(Pattern::new(&globset::escape(folder), LetterCase::Ignored));
        for name in HOOK_NAMES {
            scripts.add_hook(&format!("{folder}/{name}"))?;
        }
    }
    for name in HOOK_SETTINGS {
        scripts.add_settings("", name)?;
    }
    let hold = |path: &&str| {
        if patterns.iter().any(|pattern| pattern.covers(path)) {
            return Some(finding(path, "decides what the repository's git hooks enforce"));
        }
        Some(finding(path, format!("is run by the git hook in {}", scripts.named_by(path)?)))
    };
    Ok(touched.iter().filter_map(hold).collect())
}

fn hooks_path(checkout: &Path) -> Result<Option<String>> {
    let Some(setting) =
        Git::at(checkout).ask(&["config", "--type=path", "--get", "core.hooksPath"])?
    else {
        return Ok(None);
    };
    let relative = Path::new(&setting).strip_prefix(checkout).unwrap_or(Path::new(&setting));
    Ok(shell::join("", &relative.to_string_lossy()).filter(|folder| !folder.is_empty()))
}
