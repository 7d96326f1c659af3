//! Merges and reverts with no checkout.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::objects::{Names, TREE};
use crate::store::Store;
use crate::{Git, Oid};

/// What came of a merge.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Merge {
    Clean(Oid),
    /// The tree holds conflict markers in these paths.
    Conflict {
        tree: Oid,
        paths: Vec<String>,
    },
}

impl Git {
    /// Merges two commits by their own history.
    pub fn merge(&self, ours: &str, theirs: &str) -> Result<Merge> {
        let args = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs];
        let output = self.attempt(&args, &[])?;
        let text = output.text();
        let mut fields = text.split('\0').filter(|field| !field.is_empty()).map(str::to_owned);
        // A bad revision exits 1 too, but prints no tree.
        match (output.code, fields.next()) {
            (Some(0), Some(tree)) => Ok(Merge::Clean(tree)),
            (Some(1), Some(tree)) => Ok(Merge::Conflict { tree, paths: fields.collect() }),
            _ => Err(self.failure(&args, &output)),
        }
    }

    /// Applies to the tree `ours` the difference from `base` to `theirs`. Swapping those two reverts it.
    pub fn merge_trees(&self, base: &str, ours: &str, theirs: &str) -> Result<Merge> {
        if let Some(store) = self.store(&[base, ours, theirs])?
            && let Some(names) = merge_apart(&store, Some(base), ours, theirs)?
        {
            return store.write_folder(&names).map(Merge::Clean);
        }
        // `merge-tree --merge-base` needs git 2.40; three throwaway commits say the same.
        let git = self.as_relay().dated(0);
        let base = git.commit(base, &[], "base")?;
        self.merge(&git.commit(ours, &[&base], "ours")?, &git.commit(theirs, &[&base], "theirs")?)
    }
}

/// Merges two sides that touch no file in common. `None` for all else, in which a rename may play a part: even a file
/// that both have deleted.
fn merge_apart(store: &Store, base: Option<&str>, ours: &str, theirs: &str) -> Result<Option<Names>> {
    let base = base.map(|base| store.folder(base)).transpose()?.unwrap_or_default();
    let (mut merged, theirs) = (store.folder(ours)?, store.folder(theirs)?);
    let changed = base.keys().chain(theirs.keys()).filter(|name| base.get(*name) != theirs.get(*name));
    for name in changed.collect::<BTreeSet<_>>() {
        let result = match (base.get(name), merged.get(name), theirs.get(name)) {
            (base, ours, theirs) if base == ours => theirs.cloned(),
            (base, Some(ours), Some(theirs)) if base.into_iter().chain([ours, theirs]).all(|side| side.0 == TREE) => {
                match merge_apart(store, base.map(|base| base.1.as_str()), &ours.1, &theirs.1)? {
                    Some(names) if !names.is_empty() => Some((TREE.into(), store.write_folder(&names)?)),
                    _ => return Ok(None),
                }
            }
            _ => return Ok(None),
        };
        merged.remove(name);
        merged.extend(result.map(|object| (name.clone(), object)));
    }
    Ok(Some(merged))
}
