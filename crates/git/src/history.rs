//! Questions about commits and refs.

use std::collections::BTreeMap;

use anyhow::Result;
use gix_ref::Target;

use crate::store::Durability;
use crate::{Git, Oid};

/// Beyond this many commits, starting git is faster than reading them in this process.
const MAX_WALKED_COMMITS: usize = 200;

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

    /// Like [`Self::trailers`], but each value includes the indented lines that continue it.
    pub fn unfolded_trailers(&self, name: &str) -> Vec<String> {
        let unfolded = Self { message: self.message.replace("\n ", " "), ..self.clone() };
        unfolded.trailers(name).map(str::to_owned).collect()
    }
}

impl Git {
    /// The commits that `git log` lists for these arguments, newest first.
    pub fn log(&self, args: &[&str]) -> Result<Vec<Commit>> {
        if let ["-1", revision] = args
            && let Some(store) = self.store(&[revision])?
            && let Some(commit) = store.commit(revision)?
        {
            return Ok(vec![commit]);
        }
        let records =
            self.fields(&[&["log", "-z", "--format=%H%n%P%n%ct%n%B"], args, &["--"]].concat())?;
        let parse = |record: &String| {
            let mut lines = record.splitn(4, '\n');
            let id = lines.next()?.into();
            let parents = lines.next()?.split_whitespace().map(Oid::from).collect();
            Some(Commit {
                id,
                parents,
                time: lines.next()?.parse().ok()?,
                message: lines.next()?.into(),
            })
        };
        Ok(records.iter().filter_map(parse).collect())
    }

    /// The commits of `old..new`, read without starting git. `None` unless they are few, include no
    /// merge, and are in one of Relay's own repositories.
    pub fn straight_since(&self, old: &str, new: &str) -> Result<Option<Vec<Commit>>> {
        let Some((store, bases)) = self.store(&[])?.zip(self.merge_bases(old, new)?) else {
            return Ok(None);
        };
        let mut commits = Vec::new();
        let mut next = store.commit(new)?;
        while let Some(commit) = next.filter(|_| commits.len() < MAX_WALKED_COMMITS) {
            if bases.contains(&commit.id) {
                return Ok(Some(commits));
            }
            next = if let [parent] = &commit.parents[..] { store.commit(parent)? } else { None };
            commits.push(commit);
        }
        Ok(None)
    }

    /// Whether `descendant` is, or comes after, `ancestor`.
    pub fn is_ancestor(&self, ancestor: &str, descendant: &str) -> Result<bool> {
        if let Some(bases) = self.merge_bases(ancestor, descendant)? {
            return Ok(self.commit_id(ancestor)?.is_some_and(|id| bases.contains(&id)));
        }
        Ok(ancestor == descendant
            || self.ask(&["merge-base", "--is-ancestor", ancestor, descendant])?.is_some())
    }

    pub fn merge_base(&self, a: &str, b: &str) -> Result<Option<Oid>> {
        match self.merge_bases(a, b)? {
            Some(mut bases) if bases.len() < 2 => Ok(bases.pop()),
            _ => self.ask(&["merge-base", a, b]),
        }
    }

    fn merge_bases(&self, a: &str, b: &str) -> Result<Option<Vec<Oid>>> {
        self.store(&[a, b])?.map_or(Ok(None), |store| store.merge_bases(a, b))
    }

    /// The refs under `prefix`, which ends in `/`. Each key is a ref's name without the prefix.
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
        match self.store(&[name])? {
            Some(store) if self.durability() == Durability::Buffered && store.size(id).is_ok() => {
                store.set_ref(name, id)
            }
            _ => self.run(&["update-ref", name, id]).map(drop),
        }
    }

    /// Deletes the full ref `name`, if it exists.
    pub fn delete_ref(&self, name: &str) -> Result<()> {
        match self.store(&[name])? {
            Some(store) if self.durability() == Durability::Buffered => store.delete_ref(name),
            _ => self.run(&["update-ref", "-d", name]).map(drop),
        }
    }

    /// The branch that is checked out, or `None` on a detached HEAD.
    pub fn current_branch(&self) -> Result<Option<String>> {
        let head = match self.plain_head() {
            Some((name, _)) => name,
            None => self.ask(&["symbolic-ref", "--quiet", "HEAD"])?,
        };
        Ok(head.and_then(|head| head.strip_prefix("refs/heads/").map(str::to_owned)))
    }

    /// The commit that is checked out. In an ordinary checkout this starts no git.
    pub fn head(&self) -> Result<Option<Oid>> {
        self.plain_head().map_or_else(|| self.commit_id("HEAD"), |(_, id)| Ok(Some(id)))
    }

    /// The ref that HEAD names, and its commit, where both are in plain files.
    fn plain_head(&self) -> Option<(Option<String>, Oid)> {
        let store = gix_ref::file::Store::at(self.dir().join(".git"), gix_hash::Kind::Sha1);
        let (name, target) = match store.find("HEAD").ok()?.target {
            Target::Symbolic(name) => (Some(name.to_string()), store.find(&name).ok()?.target),
            detached => (None, detached),
        };
        Some((name, target.try_id()?.to_hex().to_string()))
    }
}

/// Whether git would take this as the full name of a ref.
pub fn is_ref_name(name: &str) -> bool {
    name.starts_with("refs/") && gix_ref::FullName::try_from(name).is_ok()
}

/// Whether git would take this as the name of a branch.
pub fn is_branch_name(name: &str) -> bool {
    is_ref_name(&format!("refs/heads/{name}"))
}
