//! Merges and reverts with no checkout.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use anyhow::Result;

use crate::objects::{TREE, TreeEntries};
use crate::store::Store;
use crate::{Git, Oid};

/// The result of a merge.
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
        let args =
            ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs];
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

    /// Applies to the tree `ours` the difference from `base` to `theirs`. Swapping those two
    /// reverts it.
    ///
    /// The `.gitattributes` files of `ours` say how each file is merged, as they would in a
    /// checkout of it.
    pub fn merge_trees(&self, base: &str, ours: &str, theirs: &str) -> Result<Merge> {
        self.merge_three(base, ours, theirs, Attributes::OfOurs)
    }

    /// Like [`Self::merge_trees`], but ignores attributes, as a forge does.
    pub fn merge_trees_plainly(&self, base: &str, ours: &str, theirs: &str) -> Result<Merge> {
        self.merge_three(base, ours, theirs, Attributes::Ignored)
    }

    fn merge_three(
        &self,
        base: &str,
        ours: &str,
        theirs: &str,
        attributes: Attributes,
    ) -> Result<Merge> {
        if let Some(store) = self.store(&[base, ours, theirs])?
            && let Some(names) = merge_disjoint(&store, Some(base), ours, theirs)?
        {
            return store.write_folder(&names).map(Merge::Clean);
        }
        // `merge-tree --merge-base` needs git 2.40. Three temporary commits have the same effect.
        let git = self.as_relay().dated(0);
        let base_commit = git.commit(base, &[], "base")?;
        let our_commit = git.commit(ours, &[&base_commit], "ours")?;
        let their_commit = git.commit(theirs, &[&base_commit], "theirs")?;
        let files = match attributes {
            Attributes::OfOurs => self.attribute_files(ours)?,
            Attributes::Ignored => Vec::new(),
        };
        if files.is_empty() {
            return self.merge(&our_commit, &their_commit);
        }
        // Before 2.41, git reads attributes only from working files, so it is given a folder with
        // nothing else.
        let folder = tempfile::tempdir()?;
        for (path, text) in files {
            let file = folder.path().join(path);
            fs::create_dir_all(file.parent().unwrap_or(folder.path()))?;
            fs::write(file, text)?;
        }
        self.started_in(folder.path())
            .with_env("GIT_WORK_TREE", folder.path())
            .merge(&our_commit, &their_commit)
    }

    /// The path and the text of each `.gitattributes` in a commit or tree.
    pub(crate) fn attribute_files(&self, id: &str) -> Result<Vec<(PathBuf, Vec<u8>)>> {
        let mut files = Vec::new();
        for (path, mode, blob) in self.walk_where(id, &|name| name == b".gitattributes")? {
            let path = Path::new(OsStr::from_bytes(&path));
            // Git's own checks let a tree hold a name such as `..`, which must not lead out of a
            // folder.
            let is_plain = || path.components().all(|part| matches!(part, Component::Normal(_)));
            if mode.starts_with("100") && is_plain() {
                files.push((path.to_owned(), self.blobs(&[&blob])?.concat()));
            }
        }
        Ok(files)
    }
}

/// Which `.gitattributes` files a merge uses.
#[derive(Clone, Copy)]
enum Attributes {
    OfOurs,
    Ignored,
}

/// Merges two sides that change no file in common. Otherwise it returns `None`, and git must merge,
/// since a rename may be involved. That includes a file that both sides deleted.
fn merge_disjoint(
    store: &Store,
    base: Option<&str>,
    ours: &str,
    theirs: &str,
) -> Result<Option<TreeEntries>> {
    let base = base.map(|base| store.folder(base)).transpose()?.unwrap_or_default();
    let mut merged = store.folder(ours)?;
    let theirs = store.folder(theirs)?;
    let changed =
        base.keys().chain(theirs.keys()).filter(|name| base.get(*name) != theirs.get(*name));
    for name in changed.collect::<BTreeSet<_>>() {
        let result = match (base.get(name), merged.get(name), theirs.get(name)) {
            (base, ours, theirs) if base == ours => theirs.cloned(),
            (base, Some(ours), Some(theirs))
                if base.into_iter().chain([ours, theirs]).all(|side| side.0 == TREE) =>
            {
                match merge_disjoint(store, base.map(|base| base.1.as_str()), &ours.1, &theirs.1)? {
                    Some(names) if !names.is_empty() => {
                        Some((TREE.into(), store.write_folder(&names)?))
                    }
                    _ => return Ok(None),
                }
            }
            _ => return Ok(None),
        };
        match result {
            Some(object) => merged.insert(name.clone(), object),
            None => merged.remove(name),
        };
    }
    Ok(Some(merged))
}
