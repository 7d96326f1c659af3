//! What differs between two trees.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::objects::TREE;
use crate::store::Store;
use crate::{Entry, Git, Oid};

/// One file that differs between two trees. A side is `None` where the file is absent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

impl Change {
    /// Where the file is now, or was if it is gone.
    pub fn path(&self) -> &str {
        self.new.as_ref().or(self.old.as_ref()).map_or("", |entry| &entry.path)
    }
}

impl Git {
    /// The files that differ between two commits or trees, with renames found.
    pub fn changes(&self, from: &str, to: &str) -> Result<Vec<Change>> {
        if self.store(&[from, to])?.is_none() {
            return self.diff_tree("-M", from, to);
        }
        // The store is faster than git, but cannot detect renames.
        let plain = self.differences(from, to)?;
        let may_be_renamed = plain.iter().any(|change| change.old.is_none())
            && plain.iter().any(|change| change.new.is_none());
        if may_be_renamed { self.diff_tree("-M", from, to) } else { Ok(plain) }
    }

    /// Like [`Self::changes`], but a renamed file is listed as one deleted and one added.
    pub fn differences(&self, from: &str, to: &str) -> Result<Vec<Change>> {
        let Some(store) = self.store(&[from, to])? else {
            return self.diff_tree("--no-renames", from, to);
        };
        let mut changes = Vec::new();
        compare(&store, "", [Some(from), Some(to)], &mut changes)?;
        changes.sort_by(|a, b| a.path().cmp(b.path()));
        Ok(changes)
    }

    fn diff_tree(&self, renames: &str, from: &str, to: &str) -> Result<Vec<Change>> {
        let mut fields =
            self.fields(&["diff-tree", "-r", "-z", renames, "--raw", from, to, "--"])?.into_iter();
        let mut changes = Vec::new();
        while let (Some(line), Some(old_path)) = (fields.next(), fields.next()) {
            let words: Vec<&str> = line.trim_start_matches(':').split(' ').collect();
            let [old_mode, new_mode, old_id, new_id, kind] = words[..] else {
                anyhow::bail!("git printed {line:?}")
            };
            let new_path = if kind.starts_with('R') {
                fields.next().unwrap_or_default()
            } else {
                old_path.clone()
            };
            let side = |path: String, mode: &str, id: &str| {
                (mode != "000000").then(|| Entry { path, mode: mode.into(), id: id.into() })
            };
            changes.push(Change {
                old: side(old_path, old_mode, old_id),
                new: side(new_path, new_mode, new_id),
            });
        }
        Ok(changes)
    }
}

/// Adds the files that differ between the old and the new tree of the folder `prefix`.
fn compare(
    store: &Store,
    prefix: &str,
    sides: [Option<&str>; 2],
    changes: &mut Vec<Change>,
) -> Result<()> {
    let [old, new] = store.unshared(sides)?;
    let all_names = old.keys().chain(new.keys());
    let changed: BTreeSet<_> = all_names.filter(|name| old.get(*name) != new.get(*name)).collect();
    for name in changed {
        let path = format!("{prefix}{}", String::from_utf8_lossy(name));
        let sides = [old.get(name), new.get(name)];
        let folders =
            sides.map(|side| side.filter(|(mode, _)| mode == TREE).map(|(_, id)| id.as_str()));
        compare(store, &format!("{path}/"), folders, changes)?;
        let entry = |(mode, id): &(String, Oid)| Entry {
            path: path.clone(),
            mode: mode.clone(),
            id: id.clone(),
        };
        let [old, new] = sides.map(|side| side.filter(|(mode, _)| mode != TREE).map(entry));
        if old != new {
            changes.push(Change { old, new });
        }
    }
    Ok(())
}
