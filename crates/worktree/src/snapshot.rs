//! Reads the files of a folder that another process or a person is working in.

use std::path::Path;

use anyhow::Result;
use relay_git::{Git, Oid};

use relay_process::Lock;

use crate::caches;
use crate::worktree::{STATE, WORK, Worktree, WorktreeRecord, read_json};

/// The tree that saving `folder` would give, written into `clone`. `base` is the commit that its
/// work started from. Nothing is changed in the folder or its repository; `scratch` takes the index.
pub fn snapshot(folder: &Path, base: &str, clone: &Git, scratch: &Path) -> Result<Oid> {
    let lock = Lock::take(scratch.join("lock"))?;
    let mut worktree = Worktree::open("snapshot".into(), scratch.into(), clone, lock)?;
    worktree.path = folder.into();
    // The record of a pool's worktree says what `setup` and `copy` put there.
    let record = folder.ends_with(WORK).then(|| read_json(&folder.with_file_name(STATE)).ok()?);
    worktree.state = (record.flatten())
        .filter(|record: &WorktreeRecord| record.base.is_some())
        .unwrap_or_else(|| WorktreeRecord { base: Some(base.into()), ..WorktreeRecord::default() });
    let tree = worktree.without_setup(&worktree.capture("")?.tree)?;
    Ok(caches::leave_out(&worktree.clone, &tree, &[base.into()])?.0)
}
