//! Looks things up in the folder that a command runs in. This is all of the guard's I/O.

use std::fs;
use std::path::{Component, Path, PathBuf};

use relay_git::Git;
use serde_json::Value;

#[derive(Clone, Debug)]
pub(crate) struct WorkingDir(PathBuf);

impl WorkingDir {
    pub fn new(dir: &Path) -> Self {
        Self(std::path::absolute(dir).unwrap_or_else(|_| dir.into()))
    }

    pub fn enter(&self, path: &str) -> Self {
        let mut dir = PathBuf::new();
        let whole = match (path.strip_prefix('~'), std::env::home_dir()) {
            (Some(rest), Some(home)) => home.join(rest.trim_start_matches('/')),
            _ => self.0.join(path),
        };
        for part in whole.components() {
            match part {
                Component::ParentDir => _ = dir.pop(),
                part => dir.push(part),
            }
        }
        Self(dir)
    }

    pub fn is_folder(&self, path: &str) -> bool {
        self.enter(path).0.is_dir()
    }

    /// Whether `path` is the repository that this folder is in, or a folder above it. Outside a
    /// repository, this folder itself is used.
    pub fn is_contained_in(&self, path: &str) -> bool {
        let top = self.0.ancestors().find(|dir| dir.join(".git").exists()).unwrap_or(&self.0);
        top.starts_with(self.enter(path).0)
    }

    pub fn is_revision(&self, name: &str) -> bool {
        Git::at(&self.0).commit_id(name).is_ok_and(|found| found.is_some())
    }

    pub fn git_alias(&self, name: &str) -> Option<String> {
        Git::at(&self.0).ask(&["config", "--get", &format!("alias.{name}")]).ok().flatten()
    }

    /// The script of that name in the nearest `package.json`.
    pub fn package_script(&self, name: &str) -> Option<String> {
        let bytes = self.0.ancestors().find_map(|dir| fs::read(dir.join("package.json")).ok())?;
        Some(serde_json::from_slice::<Value>(&bytes).ok()?["scripts"][name].as_str()?.into())
    }
}
