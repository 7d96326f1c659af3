//! Cache-busters, such as the end of `app.js?v=1a2b3c4d`, in the files that `review.stamp` names.
//!
//! A stamp is a digest of the product with its stamps blank. Trees are merged blank and stamped
//! afterwards, so two changes never conflict over one.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::bytes::{Captures, Regex};
use relay_git::{Edit, Git, Merge, Oid};

use crate::product;

const BLANK: &str = "0";

static ASSET: LazyLock<Regex> = LazyLock::new(|| {
    let kinds = "css|m?js|json|svg|png|jpe?g|gif|webp|avif|ico|woff2?|wasm|webmanifest";
    Regex::new(&format!(r#"(?-u)([^\s"'`()<>=]+\.(?:{kinds})\?v=)[\w.-]+"#))
        .expect("the pattern is valid")
});

/// The stamped files of one repository. With none, nothing is changed.
#[derive(Clone, Copy, Debug)]
pub struct Stamps<'a> {
    pub git: &'a Git,
    pub files: &'a [String],
}

impl<'a> Stamps<'a> {
    pub fn of(project: &'a relay_project::Project) -> Self {
        Self { git: project.git(), files: &project.config.review.stamp }
    }

    /// The product of a commit or tree, with its stamps blank.
    pub fn blank(&self, id: &str) -> Result<Oid> {
        self.set(product(self.git, id)?, BLANK)
    }

    /// That product, with the stamps that its content calls for.
    pub fn stamped(&self, id: &str) -> Result<Oid> {
        let blank = self.blank(id)?;
        self.set(blank.clone(), &blank[..8])
    }

    /// The product of the commit `target` with the own work of the branch at `change` merged in,
    /// stamped.
    pub fn merge(&self, target: &str, change: &str) -> Result<Merge> {
        let base = crate::fork_point(self.git, target, change)?
            .context("the change and the target have no history in common")?;
        let base = self.blank(&base)?;
        let ours = self.blank(target)?;
        let theirs = self.blank(change)?;
        match self.git.merge_trees(&base, &ours, &theirs)? {
            Merge::Clean(tree) => Ok(Merge::Clean(self.stamped(&tree)?)),
            conflict => Ok(conflict),
        }
    }

    fn set(&self, tree: Oid, stamp: &str) -> Result<Oid> {
        if self.files.is_empty() {
            return Ok(tree);
        }
        let mut edits: Vec<Edit> = Vec::new();
        for entry in
            self.git.entries(&tree, &self.files.iter().map(String::as_str).collect::<Vec<_>>())?
        {
            if entry.is_file() {
                let text = restamp(&self.git.blobs(&[&entry.id])?.concat(), stamp);
                edits.push((entry.path, Some((entry.mode, self.git.write_blob(&text)?))));
            }
        }
        self.git.edit_tree(Some(&tree), &edits)
    }
}

/// Replaces each stamp in `text`, except in the addresses of other sites.
fn restamp(text: &[u8], stamp: &str) -> Vec<u8> {
    let replace = |found: &Captures| match found[1].windows(2).any(|pair| pair == b"//") {
        true => found[0].to_vec(),
        false => [&found[1], stamp.as_bytes()].concat(),
    };
    ASSET.replace_all(text, replace).into_owned()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_sites_own_assets_are_stamped() {
        let page = |stamp: &str| {
            let others = r#"<a href="/watch?v=abc"> <script src="https://cdn.example/x.js?v=3.1"> /plain.js"#;
            format!("é <link href='/a/b.css?v={stamp}&x=1'>\r\nurl(font.woff2?v={stamp}) {others}")
                .into_bytes()
        };
        assert_eq!(super::restamp(&page("2026-01.2"), "new"), page("new"));
    }
}
