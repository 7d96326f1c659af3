//! The files that a project was read from, so that a change to one is noticed without reading them
//! again.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use relay_git::Git;

/// A file's inode, size, and the time of its last change; `None` if it is missing.
type Stamp = Option<(u64, u64, i64, i64)>;

#[derive(Clone, Debug)]
pub(crate) struct Sources(Vec<(PathBuf, Stamp)>);

impl Sources {
    /// Call this before the files are read, so that a change in between is not missed.
    pub(crate) fn of(checkout: &Git, settings_file: Option<&Path>) -> Result<Self> {
        let mut args = vec!["rev-parse", "--path-format=absolute"];
        args.extend(
            ["HEAD", "config", "reftable/tables.list"]
                .into_iter()
                .flat_map(|name| ["--git-path", name]),
        );
        let mut files: Vec<PathBuf> = checkout.run(&args)?.lines().map(PathBuf::from).collect();
        files.push(
            settings_file
                .map_or_else(|| checkout.dir().join(relay_config::FILE_NAME), Path::to_owned),
        );
        files.push(relay_process::config_dir().join("env"));
        files.extend(std::env::home_dir().map(|home| home.join(".gitconfig")));
        Ok(Self(files.into_iter().map(|file| (file.clone(), stamp(&file))).collect()))
    }

    /// Adds files that have yet to be read.
    pub(crate) fn add(&mut self, files: impl IntoIterator<Item = PathBuf>) {
        self.0.extend(files.into_iter().map(|file| (file.clone(), stamp(&file))));
    }

    pub(crate) fn unchanged(&self) -> bool {
        self.0.iter().all(|(file, then)| stamp(file) == *then)
    }
}

fn stamp(file: &Path) -> Stamp {
    fs::metadata(file).ok().map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}
