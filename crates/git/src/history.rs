//! Questions about commits and refs.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::{Git, Oid};

/// A commit as the log shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Commit {
    pub id: Oid,
    pub parents: Vec<Oid>,
    /// When it was committed, in seconds since 1970.
    pub time: i64,
    pub message: String,
}

impl Commit {
    pub fn subject(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }

    /// The values of the lines `name: value` in the last paragraph of the message.
    pub fn trailers<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let last = self.message.trim_end().rsplit_once("\n\n").map_or("", |(_, last)| last);
        last.lines().filter_map(move |line| line.strip_prefix(name)?.strip_prefix(": "))
    }
}

impl Git {
    /// The commits that `git log` lists for these arguments, newest first.
    pub fn log(&self, args: &[&str]) -> Result<Vec<Commit>> {
        let records = self.fields(&[&["log", "-z", "--format=%H%n%P%n%ct%n%B"], args, &["--"]].concat())?;
        let parse = |record: &String| {
            let mut lines = record.splitn(4, '\n');
            let (id, parents) = (lines.next()?.into(), lines.next()?.split_whitespace().map(Oid::from).collect());
            Some(Commit { id, parents, time: lines.next()?.parse().ok()?, message: lines.next()?.into() })
        };
        Ok(records.iter().filter_map(parse).collect())
    }

    /// Whether `descendant` is, or comes after, `ancestor`.
    pub fn is_ancestor(&self, ancestor: &str, descendant: &str) -> Result<bool> {
        Ok(ancestor == descendant || self.ask(&["merge-base", "--is-ancestor", ancestor, descendant])?.is_some())
    }

    pub fn merge_base(&self, a: &str, b: &str) -> Result<Option<Oid>> {
        self.ask(&["merge-base", a, b])
    }

    /// The refs under `prefix`, which ends in `/`, by the rest of their names.
    pub fn refs(&self, prefix: &str) -> Result<BTreeMap<String, Oid>> {
        if let Some(store) = self.store(&[])? {
            return store.refs(prefix);
        }
        let listing = self.run(&["for-each-ref", "--format=%(objectname) %(refname)", prefix])?;
        let parse = |line: &str| {
            let (id, name) = line.split_once(' ')?;
            Some((name.strip_prefix(prefix)?.to_owned(), id.to_owned()))
        };
        Ok(listing.lines().filter_map(parse).collect())
    }

    /// Points the full ref `name` at `id`.
    pub fn set_ref(&self, name: &str, id: &str) -> Result<()> {
        self.run(&["update-ref", name, id]).map(drop)
    }

    /// The branch that is checked out, or `None` on a detached HEAD.
    pub fn current_branch(&self) -> Result<Option<String>> {
        let head = self.ask(&["symbolic-ref", "--quiet", "HEAD"])?;
        Ok(head.and_then(|head| head.strip_prefix("refs/heads/").map(str::to_owned)))
    }
}
