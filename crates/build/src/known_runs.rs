//! The latest runs of `test` that the proof made, so that no tree is tested twice.
//!
//! They are kept in the home, a file each. One that is lost or damaged is made again.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use relay_home::{Home, read_json, write_json};
use relay_paperwork::Stamps;
use relay_project::Project;
use relay_proof::{RunEnd, TestRun};

const FOLDER: &str = "test-runs";
/// A review makes up to four runs. This keeps the target's through a few reviews that fail.
const KEPT: usize = 16;

/// The memory of one project.
#[derive(Clone, Copy, Debug)]
pub struct KnownRuns<'a> {
    project: &'a Project,
}

impl<'a> KnownRuns<'a> {
    pub fn of(project: &'a Project) -> Self {
        Self { project }
    }

    pub fn get(self, tree: &str) -> Result<Option<TestRun>> {
        Ok(read_json(&self.file(tree)?))
    }

    /// A run that could not be made is not kept, so that it is tried again.
    pub fn keep(self, tree: &str, run: &TestRun) -> Result<()> {
        if matches!(run.end, RunEnd::NotMade(_)) {
            return Ok(());
        }
        write_json(&self.file(tree)?, run)?;
        let mut files: Vec<_> = fs::read_dir(self.project.home.path(FOLDER))?.flatten().collect();
        files.sort_by_key(|file| file.metadata().and_then(|about| about.modified()).ok());
        for file in files.iter().rev().skip(KEPT) {
            // One that stays goes with the next.
            let _ = fs::remove_file(file.path());
        }
        Ok(())
    }

    pub(crate) fn forget(home: &Home) -> Result<()> {
        relay_snapshot::disk::remove(&home.path(FOLDER))
    }

    fn file(self, tree: &str) -> Result<PathBuf> {
        let config = &self.project.config;
        let tree = Stamps::of(self.project).blank(tree)?;
        let settings =
            (&config.setup, &config.test, &config.copy, &config.proof.test_report, &config.sandbox);
        let key = relay_home::digest(&format!("{tree} {settings:?}"));
        Ok(self.project.home.path(FOLDER).join(format!("{key}.json")))
    }
}
