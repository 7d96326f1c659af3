//! The JUnit XML that `test` writes: one file, or a folder of them.

use std::fs;
use std::path::{Path, PathBuf};

use relay_proof::TestReport;

/// A larger file is not read.
const MOST_MEGABYTES: u64 = 64;

/// Removes an earlier run's report, so that it cannot pass for the next one's.
pub(crate) fn remove(worktree: &Path, report: &str) {
    // One that stays is written over, or makes `test` fail with its own message.
    files(worktree, report).into_iter().for_each(|file| drop(fs::remove_file(file)));
}

/// The error says why there is no report.
pub(super) fn read(worktree: &Path, report: &str) -> Result<TestReport, String> {
    let files = files(worktree, report);
    if files.is_empty() {
        return Err(format!("`test` did not write {report}"));
    }
    let mut whole = TestReport::default();
    for file in files {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let part = read_file(&file).map_err(|cause| format!("{name} cannot be read: {cause}"))?;
        whole.cases.extend(part.cases);
    }
    // Some runners name a test by its file's whole path, which differs between worktrees.
    let top = format!("{}/", worktree.display());
    whole.cases.iter_mut().for_each(|case| case.name = case.name.replace(&top, ""));
    Ok(whole)
}

fn read_file(file: &Path) -> Result<TestReport, String> {
    if file.metadata().is_ok_and(|about| about.len() > MOST_MEGABYTES << 20) {
        return Err(format!("it is larger than {MOST_MEGABYTES} MB"));
    }
    let bytes = fs::read(file).map_err(|error| error.to_string())?;
    TestReport::parse(&String::from_utf8_lossy(&bytes))
}

/// The report's files. A link that leads out of the worktree is not followed.
fn files(worktree: &Path, report: &str) -> Vec<PathBuf> {
    let path = worktree.join(report);
    let mut files = match fs::read_dir(&path) {
        Ok(folder) => (folder.flatten().map(|entry| entry.path()))
            .filter(|file| file.extension().is_some_and(|extension| extension == "xml"))
            .collect(),
        Err(_) => vec![path],
    };
    let Ok(top) = worktree.canonicalize() else { return Vec::new() };
    files.retain(|file| {
        file.canonicalize().is_ok_and(|real| real.starts_with(&top) && real.is_file())
    });
    files.sort();
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    const ONE: &str = "<testsuite><testcase name='a'/></testsuite>";

    #[test]
    fn a_folders_files_are_one_report_and_only_they_are_removed() {
        let top = tempfile::tempdir().unwrap();
        for name in ["out/a.xml", "out/b.xml", "out/notes.txt"] {
            relay_home::write_file(&top.path().join(name), ONE.as_bytes()).unwrap();
        }
        assert_eq!(read(top.path(), "out").unwrap().ran(), 2);
        assert_eq!(read(top.path(), "out/a.xml").unwrap().ran(), 1);
        remove(top.path(), "out");
        assert_eq!(read(top.path(), "out").unwrap_err(), "`test` did not write out");
        assert!(top.path().join("out/notes.txt").exists());
    }

    #[test]
    fn a_link_out_of_the_worktree_is_neither_read_nor_emptied() {
        let (top, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        fs::write(outside.path().join("a.xml"), ONE).unwrap();
        std::os::unix::fs::symlink(outside.path(), top.path().join("out")).unwrap();
        remove(top.path(), "out");
        assert_eq!(read(top.path(), "out").unwrap_err(), "`test` did not write out");
        assert_eq!(read(outside.path(), "a.xml").unwrap().ran(), 1);
    }
}
