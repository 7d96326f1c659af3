//! Names from earlier releases, kept for programs that were written against them. Relay itself uses
//! none of them.

use std::path::Path;

use anyhow::Result;
use relay_git::Git;

use crate::files::{self, Item};

#[deprecated(note = "use `init_bare` or `init_checkout`")]
pub fn init(dir: &Path, object_format: &str, bare: bool) -> Result<()> {
    if bare {
        crate::init_bare(dir, object_format)
    } else {
        crate::init_checkout(dir, object_format)
    }
}

#[deprecated(note = "use `list_commit` or `list_commit_with_folders`")]
pub fn of_commit(git: &Git, commit: &str, folders: bool) -> Result<Vec<Item>> {
    if folders {
        files::list_commit_with_folders(git, commit)
    } else {
        files::list_commit(git, commit)
    }
}
