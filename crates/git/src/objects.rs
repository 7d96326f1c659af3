//! Reads and writes blobs, trees and commits with no checkout.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use crate::store::Store;
use crate::{Git, Oid};

/// With fewer objects than this, loose files are tidier than one more pack.
pub const PACK_FROM: usize = 100;

pub(crate) const TREE: &str = "040000";

/// One name in a tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub path: String,
    pub mode: String,
    pub id: Oid,
}

/// A path to set to a mode and an object, or to remove.
pub type Edit = (String, Option<(String, Oid)>);

/// Decides whether to keep an entry of a tree, given its name and whether it is a folder.
pub(crate) type NameFilter<'a> = &'a dyn Fn(&[u8], bool) -> bool;

/// The mode and the object of each name in one folder. Names are bytes, since not all are UTF-8.
pub(crate) type TreeEntries = BTreeMap<Vec<u8>, (String, Oid)>;

impl Entry {
    /// Whether it is a plain file, rather than a folder, a link or a submodule.
    pub fn is_file(&self) -> bool {
        self.mode.starts_with("100")
    }

    pub fn is_tree(&self) -> bool {
        self.mode == TREE
    }

    /// The edit that puts it into a tree.
    pub fn edit(&self) -> Edit {
        (self.path.clone(), Some((self.mode.clone(), self.id.clone())))
    }
}

impl Git {
    /// The commit that `revision` names, if there is one.
    pub fn commit_id(&self, revision: &str) -> Result<Option<Oid>> {
        if let Some(store) = self.store(&[revision])? {
            return Ok(store
                .object(revision)?
                .filter(|(_, kind, _)| kind.is_commit())
                .map(|(id, ..)| id));
        }
        self.ask(&[
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &format!("{revision}^{{commit}}"),
        ])
    }

    /// Those of these full ids that the repository has no object for.
    pub fn missing<'a>(&self, mut ids: Vec<&'a str>) -> Result<Vec<&'a str>> {
        if let Some(store) = self.store(&[])? {
            ids.retain(|id| !store.has(id));
            return Ok(ids);
        }
        let input: String = ids.iter().flat_map(|id| [id, "\n"]).collect();
        let found = self.feed(&["cat-file", "--batch-check"], input.as_bytes())?.text();
        let answers = ids.into_iter().zip(found.lines());
        Ok(answers.filter(|(_, answer)| answer.ends_with(" missing")).map(|(id, _)| id).collect())
    }

    /// The tree of a commit or tree.
    pub fn tree_id(&self, id: &str) -> Result<Oid> {
        if let Some(store) = self.store(&[id])? {
            return Ok(store.tree(id)?.0);
        }
        self.run(&["rev-parse", "--verify", "--end-of-options", &format!("{id}^{{tree}}")])
    }

    /// The entries at these exact paths of a commit or tree. A path that ends in `/` lists that
    /// folder.
    pub fn entries(&self, id: &str, paths: &[&str]) -> Result<Vec<Entry>> {
        if let Some(store) = self.store(&[id])? {
            return entries_below(&store, id, "", paths);
        }
        let args =
            [&["--literal-pathspecs", "ls-tree", "-z", "--full-tree", id, "--"], paths].concat();
        Ok(self.fields(&args)?.iter().filter_map(|line| parse_entry(line)).collect())
    }

    /// Every file and folder in a commit or tree, as its path, mode and object. A path is bytes,
    /// since not all are UTF-8.
    pub fn walk(&self, id: &str) -> Result<Vec<(Vec<u8>, String, Oid)>> {
        self.walk_where(id, &|_| true)
    }

    /// Like [`Self::walk`], but only what has a `wanted` name, in whichever folder.
    pub(crate) fn walk_where(
        &self,
        id: &str,
        wanted: &dyn Fn(&[u8]) -> bool,
    ) -> Result<Vec<(Vec<u8>, String, Oid)>> {
        let Some(store) = self.store(&[id])? else {
            let mut listing = self.listing(&["-r", "-t", id])?;
            listing.retain(|path, _| path.rsplit(|&byte| byte == b'/').next().is_some_and(wanted));
            return Ok(listing.into_iter().map(|(path, (mode, id))| (path, mode, id)).collect());
        };
        let mut all = Vec::new();
        let mut folders = vec![(Vec::new(), id.to_owned())];
        while let Some((prefix, id)) = folders.pop() {
            for (name, (mode, id)) in
                store.folder_where(&id, &|name, is_folder| is_folder || wanted(name))?
            {
                let path = [&prefix[..], &name].concat();
                if mode == TREE {
                    folders.push(([&path[..], b"/"].concat(), id.clone()));
                }
                if wanted(&name) {
                    all.push((path, mode, id));
                }
            }
        }
        Ok(all)
    }

    /// The bytes of the plain file at `path` in a commit or tree.
    pub fn file(&self, id: &str, path: &str) -> Result<Option<Vec<u8>>> {
        let entry = self
            .entries(id, &[path])?
            .into_iter()
            .find(|entry| entry.path == path && entry.is_file());
        entry.map(|entry| Ok(self.blobs(&[&entry.id])?.remove(0))).transpose()
    }

    /// The bytes of each blob, in order.
    pub fn blobs(&self, ids: &[&str]) -> Result<Vec<Vec<u8>>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        if let Some(store) = self.store(ids)? {
            return ids.iter().map(|id| store.blob(id)).collect();
        }
        let output =
            self.feed(&["cat-file", "--batch"], format!("{}\n", ids.join("\n")).as_bytes())?;
        let mut rest = output.stdout.as_slice();
        let next = |id: &&str| {
            let (blob, after) = split_batch(rest)
                .with_context(|| format!("{} lacks {id}", self.dir().display()))?;
            rest = after;
            Ok(blob.to_vec())
        };
        ids.iter().map(next).collect()
    }

    /// Stores the bytes as they are.
    pub fn write_blob(&self, bytes: &[u8]) -> Result<Oid> {
        if let Some(store) = self.store(&[])? {
            return store.write_blob(bytes);
        }
        Ok(self.feed(&["hash-object", "-w", "--stdin"], bytes)?.text())
    }

    /// Stores each of the texts as it is. Many go into one pack, which is far quicker to write and
    /// to read than a file for each.
    pub fn write_blobs(&self, texts: &[&[u8]]) -> Result<Vec<Oid>> {
        if texts.len() < PACK_FROM {
            return texts.iter().map(|text| self.write_blob(text)).collect();
        }
        let mut script = Vec::new();
        for text in texts {
            script.extend(format!("blob\nmark :1\ndata {}\n", text.len()).bytes());
            script.extend([text, &b"\nget-mark :1\n"[..]].concat());
        }
        let args = ["-c", "fastimport.unpackLimit=0", "fast-import", "--quiet", "--depth=0"];
        let ids = self.feed(&args, &script)?.text();
        let ids: Vec<Oid> = ids.lines().map(Oid::from).collect();
        ensure!(ids.len() == texts.len(), "git fast-import stored only {} files", ids.len());
        Ok(ids)
    }

    /// The size of each object, in order.
    pub fn sizes(&self, ids: &[&str]) -> Result<Vec<usize>> {
        if let Some(store) = self.store(ids)? {
            return ids.iter().map(|id| store.size(id)).collect();
        }
        let input: String = ids.iter().map(|id| format!("{id}\n")).collect();
        let listing =
            self.feed(&["cat-file", "--batch-check=%(objectsize)"], input.as_bytes())?.text();
        listing
            .lines()
            .map(|line| line.parse().with_context(|| format!("git says: {line}")))
            .collect()
    }

    /// A copy of the tree with only the entries that `keep` accepts. `keep` gets each name, and
    /// whether it is a folder. `None` if no entry is left.
    pub fn filter_tree(&self, id: &str, keep: NameFilter) -> Result<Option<Oid>> {
        let names = match self.store(&[id])? {
            Some(store) => store.folder_where(id, keep)?,
            None => self
                .folder(id)?
                .into_iter()
                .filter(|(name, (mode, _))| keep(name, mode == TREE))
                .collect(),
        };
        (!names.is_empty()).then(|| self.write_folder(&names)).transpose()
    }

    pub fn empty_tree(&self) -> Result<Oid> {
        self.write_folder(&TreeEntries::new())
    }

    /// The tree of `id` with the edits made. Only the folders on their paths are read, so size does
    /// not matter.
    pub fn edit_tree(&self, id: Option<&str>, edits: &[Edit]) -> Result<Oid> {
        self.edit_folder(id, edits)?.map_or_else(|| self.empty_tree(), Ok)
    }

    /// Returns `None` if the edits leave the folder empty.
    fn edit_folder(&self, id: Option<&str>, edits: &[Edit]) -> Result<Option<Oid>> {
        let mut names = id.map(|id| self.folder(id)).transpose()?.unwrap_or_default();
        let mut folders: BTreeMap<&str, Vec<Edit>> = BTreeMap::new();
        for (path, object) in edits {
            match (path.split_once('/'), object) {
                (Some((folder, rest)), _) => {
                    folders.entry(folder).or_default().push((rest.into(), object.clone()))
                }
                (None, Some(object)) => drop(names.insert(path.as_bytes().into(), object.clone())),
                (None, None) => drop(names.remove(path.as_bytes())),
            }
        }
        for (folder, edits) in folders {
            let old = names.get(folder.as_bytes()).cloned();
            let old_tree = old.as_ref().filter(|(mode, _)| mode == TREE).map(|(_, id)| id.as_str());
            match self.edit_folder(old_tree, &edits)? {
                Some(_) if old.is_some() && old_tree.is_none() => {
                    anyhow::bail!(
                        "cannot write into {folder}/, since a file has that name; rename that file"
                    )
                }
                Some(id) => drop(names.insert(folder.into(), (TREE.into(), id))),
                None if old_tree.is_some() => drop(names.remove(folder.as_bytes())),
                None => {}
            }
        }
        (!names.is_empty()).then(|| self.write_folder(&names)).transpose()
    }

    fn folder(&self, id: &str) -> Result<TreeEntries> {
        self.store(&[id])?.map_or_else(|| self.listing(&[id]), |store| store.folder(id))
    }

    fn listing(&self, args: &[&str]) -> Result<TreeEntries> {
        let named = |line: &[u8]| {
            let (object, name) = line.split_at(line.iter().position(|&byte| byte == b'\t')? + 1);
            parse_entry(str::from_utf8(object).ok()?)
                .map(|entry| (name.to_vec(), (entry.mode, entry.id)))
        };
        let listing = self.feed(&[&["ls-tree", "-z", "--full-tree"], args].concat(), &[])?.stdout;
        Ok(listing.split(|&byte| byte == 0).filter_map(named).collect())
    }

    pub(crate) fn write_folder(&self, names: &TreeEntries) -> Result<Oid> {
        if let Some(store) = self.store(&[])? {
            return store.write_folder(names);
        }
        let line = |(name, (mode, id)): (&Vec<u8>, &(String, Oid))| {
            [format!("{mode} {} {id}\t", kind(mode)).as_bytes(), name, b"\0"].concat()
        };
        let input: Vec<u8> = names.iter().flat_map(line).collect();
        let mut args = vec!["mktree", "-z"];
        if self.is_own() {
            // A snapshot writes its trees before it copies their objects. The store allows that too.
            args.push("--missing");
        }
        Ok(self.feed(&args, &input)?.text())
    }
}

/// Lists the folder at `prefix` as `git ls-tree` would. A folder that contains one of the `paths`
/// is entered instead of listed.
fn entries_below(store: &Store, id: &str, prefix: &str, paths: &[&str]) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for (name, (mode, id)) in store.folder(id)? {
        let path = format!("{prefix}{}", String::from_utf8_lossy(&name));
        let leads_in =
            |wanted: &&str| wanted.strip_prefix(&path).is_some_and(|rest| rest.starts_with('/'));
        if mode == TREE && paths.iter().any(leads_in) {
            entries.extend(entries_below(store, &id, &format!("{path}/"), paths)?);
        } else if paths.is_empty() || paths.contains(&prefix) || paths.contains(&path.as_str()) {
            entries.push(Entry { path, mode, id });
        }
    }
    Ok(entries)
}

fn kind(mode: &str) -> &'static str {
    match mode {
        TREE => "tree",
        "160000" => "commit",
        _ => "blob",
    }
}

fn parse_entry(line: &str) -> Option<Entry> {
    let (object, path) = line.split_once('\t')?;
    let mode = object.split(' ').next()?;
    let id = object.split(' ').nth(2)?;
    Some(Entry { path: path.into(), mode: mode.into(), id: id.into() })
}

/// One object of `cat-file --batch`, and what follows it.
fn split_batch(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let start = bytes.iter().position(|&byte| byte == b'\n')? + 1;
    let header = str::from_utf8(&bytes[..start]).ok()?.trim();
    let size: usize = header.rsplit(' ').next()?.parse().ok()?;
    Some((bytes.get(start..start + size)?, bytes.get(start + size + 1..)?))
}

/// The id that `bytes` have as a blob, in a repository whose ids are as long as `like`.
pub fn blob_id(bytes: &[u8], like: &str) -> Option<Oid> {
    let hash = gix_hash::Kind::from_hex_len(like.len())?;
    Some(gix_object::compute_hash(hash, gix_object::Kind::Blob, bytes).ok()?.to_string())
}
