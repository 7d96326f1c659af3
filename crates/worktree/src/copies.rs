//! Copies the owner's ignored files, such as `.env`, into a worktree.

use std::collections::VecDeque;
use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Component, Path};

use anyhow::{Context, Result, bail, ensure};
use relay_snapshot::disk;

use crate::sweep;

/// Checks a path from the settings, and returns it in the form that git prints.
pub(crate) fn normalize(path: &str) -> Result<String> {
    let mut names = Vec::new();
    for component in Path::new(path).components() {
        match component {
            Component::CurDir => {}
            Component::Normal(name) if !name.eq_ignore_ascii_case(".git") => {
                names.push(name.to_string_lossy())
            }
            _ => bail!(
                "cannot copy {path:?} into a worktree; name a path inside the checkout, and outside .git"
            ),
        }
    }
    ensure!(
        !names.is_empty() && !path.contains('\n'),
        "cannot copy {path:?} into a worktree; name a file or folder"
    );
    Ok(names.join("/"))
}

/// Copies `path` from the checkout, if it is there. What the commit already has stays as it is.
pub fn copy_in(checkout: &Path, worktree: &Path, path: &str) -> Result<()> {
    let from = checkout.join(path);
    let to = worktree.join(path);
    if !from.exists() {
        return Ok(());
    }
    let linked =
        to.ancestors().skip(1).take_while(|folder| *folder != worktree).any(Path::is_symlink);
    ensure!(
        !linked,
        "cannot copy {path} into the worktree, where its folder is a link; name the real path instead"
    );
    // The named path is followed if it is a link: an edit in the worktree must not reach the
    // owner's file.
    let copied = to
        .parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| copy(&from.canonicalize()?, &to));
    copied.with_context(|| {
        format!("cannot copy {} into the worktree; check that it is readable", from.display())
    })
}

/// The path and content of each file that `copy` names, directly or through a folder. They are
/// searched for credentials. Large files and dependency folders are skipped. So are unreadable
/// files, which cannot be copied either.
pub fn read_copies(checkout: &Path, copy: &[String]) -> Vec<(String, Vec<u8>)> {
    const LARGEST_FILE: u64 = 1 << 20;
    const MOST_FILES: usize = 5000;
    let mut files = Vec::new();
    // Breadth first, so that one large folder cannot crowd out a file that is named itself.
    let mut waiting: VecDeque<String> =
        copy.iter().filter_map(|path| normalize(path).ok()).collect();
    let named = waiting.clone();
    while let Some(path) = waiting.pop_front().filter(|_| files.len() < MOST_FILES) {
        let on_disk = checkout.join(&path);
        let Ok(metadata) = fs::metadata(&on_disk) else { continue };
        let is_entered =
            !sweep::is_cache(&path) && (named.contains(&path) || !on_disk.is_symlink());
        if metadata.is_file() && metadata.len() <= LARGEST_FILE {
            if let Ok(bytes) = fs::read(on_disk) {
                files.push((path, bytes));
            }
        } else if metadata.is_dir() && is_entered {
            for entry in fs::read_dir(on_disk).into_iter().flatten().flatten() {
                let name = entry.file_name();
                if name != ".git" {
                    waiting.push_back(format!("{path}/{}", name.display()));
                }
            }
        }
    }
    files
}

/// Lines of an ignore file that match exactly these paths.
pub(crate) fn patterns<'a>(paths: impl IntoIterator<Item = &'a String>) -> Vec<u8> {
    let escape = |letter: char| {
        if "\\*?[ ".contains(letter) { format!("\\{letter}") } else { letter.into() }
    };
    paths
        .into_iter()
        .flat_map(|path| {
            format!("/{}\n", path.chars().map(escape).collect::<String>()).into_bytes()
        })
        .collect()
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let source = fs::symlink_metadata(from)?;
    let exists = fs::symlink_metadata(to).is_ok();
    if source.is_dir() && (!exists || disk::is_folder(to)) {
        fs::create_dir_all(to)?;
        for entry in fs::read_dir(from)? {
            let name = entry?.file_name();
            // A copied repository would bring its remote along.
            if name != ".git" {
                copy(&from.join(&name), &to.join(&name))?;
            }
        }
    } else if source.is_symlink() && !exists {
        symlink(fs::read_link(from)?, to)?;
    } else if source.is_file() && !exists {
        fs::copy(from, to)?;
    }
    Ok(())
}
