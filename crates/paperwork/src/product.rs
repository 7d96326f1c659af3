//! The product is a tree without its paperwork.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use relay_git::{Edit, Entry, Git, Merge, Oid};
use relay_protocol::{COWORK_STATUS, HALT, NEXT_STEPS, QUEUE, STOP, is_brief_name, is_paperwork};

/// The paperwork at the top of a tree, and the folder with the rest.
const TOP_LEVEL_PAPERWORK: [&str; 5] = [NEXT_STEPS, COWORK_STATUS, HALT, STOP, QUEUE];
const MAX_CACHED: usize = 256;

/// A cache for [`without_briefs`]. A folder may hold thousands of briefs, and is filtered many
/// times in a pass.
static WITHOUT_BRIEFS: Mutex<BTreeMap<Oid, Option<Oid>>> = Mutex::new(BTreeMap::new());

/// The tree of a commit or tree, without paperwork. Two commits hold the same product if this is
/// equal.
pub fn product(git: &Git, id: &str) -> Result<Oid> {
    let mut edits: Vec<Edit> = Vec::new();
    for entry in git.entries(id, &TOP_LEVEL_PAPERWORK)? {
        if entry.is_tree() && entry.path == QUEUE {
            edits.push((entry.path, queue_product(git, &entry.id)?.map(|left| (entry.mode, left))));
        } else if !entry.is_tree() && is_paperwork(&entry.path) {
            edits.push((entry.path, None));
        }
    }
    if edits.is_empty() { git.tree_id(id) } else { git.edit_tree(Some(id), &edits) }
}

/// What the folder `queue/` holds besides briefs, such as a README.
fn queue_product(git: &Git, queue: &str) -> Result<Option<Oid>> {
    let Some(left) = without_briefs(git, queue)? else { return Ok(None) };
    let Some(done) = git.entries(&left, &["done"])?.into_iter().find(Entry::is_tree) else {
        return Ok(Some(left));
    };
    let edit = (done.path, without_briefs(git, &done.id)?.map(|left| (done.mode, left)));
    git.filter_tree(&git.edit_tree(Some(&left), &[edit])?, &|_, _| true)
}

fn without_briefs(git: &Git, folder: &str) -> Result<Option<Oid>> {
    let mut known = WITHOUT_BRIEFS.lock().unwrap_or_else(PoisonError::into_inner);
    // A cached tree is checked, since the clone that held it may have been removed.
    if let Some(left) =
        known.get(folder).filter(|left| left.as_ref().is_none_or(|left| git.tree_id(left).is_ok()))
    {
        return Ok(left.clone());
    }
    let left = git.filter_tree(folder, &|name, is_folder| {
        is_folder || !str::from_utf8(name).is_ok_and(is_brief_name)
    })?;
    if known.len() >= MAX_CACHED {
        known.clear();
    }
    known.insert(folder.into(), left.clone());
    Ok(left)
}

/// Adds the paperwork of the commit `from` to the `product` tree. Committing the result on top of
/// `from` then changes no paperwork.
pub fn graft(git: &Git, product: &str, from: &str) -> Result<Oid> {
    let queue = |id: &str| git.entries(id, &[QUEUE]);
    let additions: Vec<Entry> = if queue(product)? == queue(&self::product(git, from)?)? {
        // The change leaves `queue/` alone, so the folder can be taken whole.
        git.entries(from, &TOP_LEVEL_PAPERWORK)?
            .into_iter()
            .filter(|entry| !entry.is_tree() || entry.path == QUEUE)
            .collect()
    } else {
        let all =
            git.entries(from, &[NEXT_STEPS, COWORK_STATUS, HALT, STOP, "queue/", "queue/done/"])?;
        all.into_iter().filter(|entry| !entry.is_tree() && is_paperwork(&entry.path)).collect()
    };
    let additions: Vec<Edit> = additions.iter().map(Entry::edit).collect();
    if additions.is_empty() { Ok(product.into()) } else { git.edit_tree(Some(product), &additions) }
}

/// The product of the commit `target` with the own work of the branch at `change` merged in.
pub fn merge_change(git: &Git, target: &str, change: &str) -> Result<Merge> {
    let base = crate::fork_point(git, target, change)?
        .context("the change and the target have no history in common")?;
    git.merge_trees(&product(git, &base)?, &product(git, target)?, &product(git, change)?)
}

/// The result that a forge would get for the same merge. It uses history alone, and ignores the
/// target's `.gitattributes`. `None` if the two have no history in common.
pub fn merge_as_forge(git: &Git, target: &str, change: &str) -> Result<Option<Merge>> {
    let Some(base) = git.merge_base(target, change)? else { return Ok(None) };
    git.merge_trees_plainly(&product(git, &base)?, &product(git, target)?, &product(git, change)?)
        .map(Some)
}
