//! The product is a tree without its paperwork.

use anyhow::{Context, Result};
use relay_git::{Edit, Entry, Git, Merge, Oid};
use relay_protocol::{COWORK_STATUS, HALT, NEXT_STEPS, STOP, is_paperwork};

/// The paperwork in a commit or tree.
pub(crate) fn entries(git: &Git, id: &str) -> Result<Vec<Entry>> {
    let entries = git.entries(id, &[NEXT_STEPS, COWORK_STATUS, HALT, STOP, "queue/", "queue/done/"])?;
    Ok(entries.into_iter().filter(|entry| !entry.is_tree() && is_paperwork(&entry.path)).collect())
}

/// The tree of a commit or tree, without paperwork. Two commits hold the same product if this is equal.
pub fn product(git: &Git, id: &str) -> Result<Oid> {
    let removals: Vec<Edit> = entries(git, id)?.into_iter().map(|entry| (entry.path, None)).collect();
    if removals.is_empty() { git.tree_id(id) } else { git.edit_tree(Some(id), &removals) }
}

/// The `product` tree with the paperwork of the commit `from`, so that a commit of it on `from` touches none.
pub fn graft(git: &Git, product: &str, from: &str) -> Result<Oid> {
    let additions: Vec<Edit> = entries(git, from)?.iter().map(Entry::edit).collect();
    if additions.is_empty() { Ok(product.into()) } else { git.edit_tree(Some(product), &additions) }
}

/// The product of the commit `target` with the branch at `change` merged in.
pub fn merge_change(git: &Git, target: &str, change: &str) -> Result<Merge> {
    let base = git.merge_base(target, change)?.context("the change and the target have no history in common")?;
    git.merge_trees(&product(git, &base)?, &product(git, target)?, &product(git, change)?)
}
