//! Merges and reverts with no checkout.

use anyhow::Result;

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
        // `merge-tree --merge-base` needs git 2.40; three throwaway commits say the same.
        let git = self.as_relay().dated(0);
        let base = git.commit(base, &[], "base")?;
        self.merge(&git.commit(ours, &[&base], "ours")?, &git.commit(theirs, &[&base], "theirs")?)
    }
}
