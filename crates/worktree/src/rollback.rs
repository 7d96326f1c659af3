//! Undoes what a command, such as a test or a hook, did to a worktree's files.

use anyhow::Result;
use relay_git::{Change, Edit};

use crate::Worktree;

impl Worktree {
    /// Puts the files back as they were at the last check-out, `setup`, save or call of this.
    /// Ignored files stay as they are, and so does each path that `keep` accepts. Returns those of
    /// the kept paths that have changed.
    pub fn roll_back(&self, keep: &dyn Fn(&str) -> bool) -> Result<Vec<String>> {
        let before = self.index("")?.git.run(&["write-tree"])?;
        let now = self.capture("")?.tree;
        let mut changes = self.clone.differences(&before, &now)?;
        changes.retain(|change| keep(change.path()));
        let as_edit = |change: &Change| -> Edit {
            change
                .new
                .as_ref()
                .map_or_else(|| (change.path().to_owned(), None), |entry| entry.edit())
        };
        let kept: Vec<Edit> = changes.iter().map(as_edit).collect();
        let wanted = self.clone.edit_tree(Some(&before), &kept)?;
        if wanted != now {
            let index = self.index("")?;
            index.git.run(&["read-tree", "--reset", "-u", &wanted])?;
            index.keep(&self.kept_index(""))?;
        }
        Ok(changes.iter().map(|change| change.path().to_owned()).collect())
    }
}
