//! Which files a command sees, and which of them it can change.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::{Policy, packages, toolchains};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Access {
    /// An empty folder stands in its place.
    Hidden,
    Read,
    Write,
}

/// A path and all below it, unless a deeper rule says otherwise.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Rule {
    pub path: PathBuf,
    pub access: Access,
}

/// Where one command runs.
pub(crate) struct Place<'a> {
    pub dir: &'a Path,
    /// The owner's.
    pub home: &'a Path,
    /// What the command starts, and `relay` itself.
    pub program: Option<&'a Path>,
    pub relay: &'a Path,
}

/// The rules for paths that exist, shallow ones first. Of two for one path, the later wins.
pub(crate) fn rules(policy: &Policy, place: &Place) -> Result<Vec<Rule>> {
    let is_hidden = |path: &PathBuf| policy.hidden.iter().any(|hidden| path.starts_with(hidden));
    let mut read = toolchains::readable(place.home, place.program);
    // A folder on PATH may be in the checkout, as its `.venv/bin` is.
    read.retain(|path| !is_hidden(path) || Some(path.as_path()) == place.program);
    read.push(place.relay.into());
    read.extend_from_slice(&policy.read);
    let mut write = policy.write.clone();
    write.extend(policy.cache.clone());
    for folder in write.iter().filter(|path| !path.exists()) {
        fs::create_dir_all(folder).with_context(|| {
            format!("cannot make {}; check `sandbox.write` in relay.yaml", folder.display())
        })?;
    }
    write.push(place.dir.into());
    if let Some(folder) = policy.login.and_then(|login| login.folder(place.home)) {
        read.extend(folder.settings);
        write.push(folder.login);
    }
    // Relay later runs git here. With a rule of its own, `.git` cannot be moved aside either.
    let git = place.dir.join(".git");
    if is_plain(&git) && git.is_dir() {
        // It is there already, or a file is in its way and gets the rule.
        let _ = fs::create_dir(git.join("hooks"));
        read.extend(
            ["config", "hooks"]
                .map(|name| git.join(name))
                .into_iter()
                .filter(|path| is_plain(path)),
        );
        write.push(git);
    }
    let lists =
        [(policy.hidden.clone(), Access::Hidden), (read, Access::Read), (write, Access::Write)];
    let mut rules: Vec<Rule> = (lists.into_iter())
        .flat_map(|(paths, access)| paths.into_iter().map(move |path| Rule { path, access }))
        .filter(|rule| rule.path.exists())
        .collect();
    sort(&mut rules);
    Ok(rules)
}

pub(crate) fn sort(rules: &mut Vec<Rule>) {
    rules.sort_by_cached_key(|rule| {
        (rule.path.components().count(), rule.path.clone(), rule.access)
    });
    rules.dedup();
}

/// A link in a worktree may be the agent's, and lead anywhere.
fn is_plain(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|about| !about.is_symlink())
}

/// Fills the folder that the command gets as its home. It lasts as long as the command.
pub(crate) fn furnish(policy: &Policy, owners_home: &Path, home: &Path) -> Result<()> {
    let mut files = packages::settings_copies(owners_home);
    files.extend(policy.login.and_then(|login| login.account_copy(owners_home)));
    for (name, text) in files {
        let file = home.join(name);
        fs::create_dir_all(file.parent().unwrap_or(home))?;
        fs::write(file, text)?;
    }
    Ok(())
}
