//! Reads the text of changed files, within a bound on memory.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use relay_git::{Entry, Git};

use crate::FileChange;

/// The most bytes that are read of one file, and of a whole change.
pub(crate) const MAX_FILE: usize = 8_000_000;
const MAX_CHANGE: usize = 128_000_000;
/// Git looks this far for the NUL that marks a binary file.
const BINARY_CHECK_BYTES: usize = 8000;

/// The files that differ between two trees, and the paths of the text files among them that were
/// too large to read.
pub(crate) fn changes(git: &Git, from: &str, to: &str) -> Result<(Vec<FileChange>, Vec<String>)> {
    let changes = git.changes(from, to)?;
    let sides = || {
        changes
            .iter()
            .flat_map(|change| change.old.iter().chain(&change.new))
            .filter(|side| is_blob(side))
    };
    let ids: BTreeSet<&str> = sides().map(|side| side.id.as_str()).collect();
    let mut sized = sizes(git, &Vec::from_iter(ids))?;
    sized.sort_by_key(|(_, size)| *size);
    let mut total = 0;
    let mut small = Vec::new();
    let mut unread = BTreeSet::new();
    for (id, size) in sized {
        total += size;
        if size <= MAX_FILE && total <= MAX_CHANGE {
            small.push(id);
        } else if !is_binary(git, id)? {
            unread.insert(id);
        }
    }
    let texts: BTreeMap<&str, String> =
        small.iter().copied().zip(git.blobs(&small)?.into_iter().map(text)).collect();
    let path = |side: &Option<Entry>| side.as_ref().map(|side| side.path.clone());
    let content = |side: &Option<Entry>| {
        side.as_ref().and_then(|side| texts.get(&*side.id)).cloned().unwrap_or_default()
    };
    let files = changes.iter().map(|change| FileChange {
        old_path: path(&change.old),
        new_path: path(&change.new),
        before: content(&change.old),
        after: content(&change.new),
    });
    let unread: BTreeSet<_> =
        sides().filter(|side| unread.contains(&*side.id)).map(|side| side.path.clone()).collect();
    Ok((files.collect(), unread.into_iter().collect()))
}

/// The text of the file at `path` in a tree; empty if it is binary or too large.
pub(crate) fn file(git: &Git, tree: &str, path: &str) -> Result<Option<String>> {
    // The path comes from a command, which may point anywhere; git fails on one outside the tree.
    if path.contains('\0') || path.split('/').any(|part| matches!(part, "" | "..")) {
        return Ok(None);
    }
    let Some(entry) = git.entries(tree, &[path])?.into_iter().find(is_blob) else {
        return Ok(None);
    };
    let small: Vec<&str> = sizes(git, &[&entry.id])?
        .iter()
        .filter(|(_, size)| *size <= MAX_FILE)
        .map(|(id, _)| *id)
        .collect();
    Ok(Some(git.blobs(&small)?.pop().map(text).unwrap_or_default()))
}

/// A file or a link, rather than a folder or a submodule.
fn is_blob(entry: &Entry) -> bool {
    entry.is_file() || entry.mode == "120000"
}

fn sizes<'a>(git: &Git, ids: &[&'a str]) -> Result<Vec<(&'a str, usize)>> {
    Ok(ids.iter().copied().zip(git.sizes(ids)?).collect())
}

fn is_binary(git: &Git, id: &str) -> Result<bool> {
    Ok(git
        .run(&["diff", "--numstat", "--no-textconv", &git.write_blob(b"")?, id])?
        .starts_with('-'))
}

fn text(bytes: Vec<u8>) -> String {
    if bytes.iter().take(BINARY_CHECK_BYTES).any(|byte| *byte == 0) {
        String::new()
    } else {
        String::from_utf8_lossy(&bytes).into()
    }
}
