//! Reads refs and objects, and writes small objects, in this process. Every pass asks these things of Relay's clone
//! dozens of times, and starting git for each took most of Relay's own time.
//!
//! Nothing is kept between calls, so whatever git or another process has just done is seen.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use gix_hash::ObjectId;
use gix_object::tree::{self, EntryMode};
use gix_object::{CommitRefIter, Find, Kind, Tree, TreeRef, Write};

use crate::Oid;
use crate::objects::Names;

/// A bare repository that Relay made: its refs are files, and it has every object that they reach.
pub(crate) struct Store {
    dir: PathBuf,
    hash: gix_hash::Kind,
    objects: gix_odb::Handle,
}

impl Store {
    pub fn open(dir: &Path) -> Result<Self> {
        let gone = || format!("cannot read {}; the next fetch makes it again", dir.display());
        let config = fs::read_to_string(dir.join("config")).with_context(gone)?;
        let hash = if config.contains("objectformat = sha256") { gix_hash::Kind::Sha256 } else { gix_hash::Kind::Sha1 };
        Ok(Self { dir: dir.into(), hash, objects: gix_odb::at(dir.join("objects"), hash).with_context(gone)? })
    }

    /// Whether `revision` is a full id or a full ref, which is all that this reads.
    pub fn understands(revision: &str) -> bool {
        let id = matches!(revision.len(), 40 | 64) && revision.bytes().all(|byte| byte.is_ascii_hexdigit());
        id || revision.starts_with("refs/") && gix_ref::FullName::try_from(revision).is_ok()
    }

    /// The object that `revision` names, if it exists.
    pub fn object(&self, revision: &str) -> Result<Option<(Oid, Kind, Vec<u8>)>> {
        let id = match ObjectId::from_hex(revision.as_bytes()) {
            Ok(id) => Some(id).filter(|id| id.kind() == self.hash),
            Err(_) => {
                let found = self.ref_store().try_find(revision).map_err(|error| self.damaged(error))?;
                found.filter(|found| found.name.as_bstr() == revision).and_then(|found| found.target.try_into_id().ok())
            }
        };
        let Some(id) = id else { return Ok(None) };
        if id.is_empty_tree() {
            return Ok(Some((id.to_string(), Kind::Tree, Vec::new())));
        }
        let mut buffer = Vec::new();
        let found = self.objects.try_find(&id, &mut buffer).map_err(|error| self.damaged(error))?;
        Ok(found.map(|found| (id.to_string(), found.kind, found.data.to_vec())))
    }

    pub fn blob(&self, id: &str) -> Result<Vec<u8>> {
        Ok(self.object(id)?.with_context(|| format!("{} lacks {id}", self.dir.display()))?.2)
    }

    /// The id and the bytes of a tree, or of a commit's tree.
    pub fn tree(&self, revision: &str) -> Result<(Oid, Vec<u8>)> {
        match self.object(revision)? {
            Some((id, Kind::Tree, bytes)) => Ok((id, bytes)),
            Some((_, Kind::Commit, bytes)) => {
                let tree = CommitRefIter::from_bytes(&bytes, self.hash).tree_id();
                self.tree(&tree.map_err(|error| self.damaged(error))?.to_string())
            }
            _ => bail!("{} has no commit or tree {revision}", self.dir.display()),
        }
    }

    pub fn folder(&self, revision: &str) -> Result<Names> {
        let bytes = self.tree(revision)?.1;
        let tree = TreeRef::from_bytes(&bytes, self.hash).map_err(|error| self.damaged(error))?;
        let named = |entry: &tree::EntryRef| {
            let mode = format!("{:0>6}", entry.mode.kind().as_octal_str().to_string());
            (entry.filename.to_vec(), (mode, entry.oid.to_string()))
        };
        Ok(tree.entries.iter().map(named).collect())
    }

    pub fn refs(&self, prefix: &str) -> Result<BTreeMap<String, Oid>> {
        let (store, mut refs) = (self.ref_store(), BTreeMap::new());
        let listing = store.iter().map_err(|error| self.damaged(error))?;
        for found in listing.prefixed(prefix.try_into().map_err(|error| self.damaged(error))?)? {
            let found = found.map_err(|error| self.damaged(error))?;
            let name = found.name.to_string();
            refs.extend(
                name.strip_prefix(prefix)
                    .map(str::to_owned)
                    .zip(found.target.try_id().map(|id| id.to_hex().to_string())),
            );
        }
        Ok(refs)
    }

    pub fn write_blob(&self, bytes: &[u8]) -> Result<Oid> {
        self.write(Kind::Blob, bytes)
    }

    pub fn write_folder(&self, names: &Names) -> Result<Oid> {
        let entry = |(name, (mode, id)): (&Vec<u8>, &(String, Oid))| -> Result<tree::Entry> {
            let mode = EntryMode::try_from(u32::from_str_radix(mode, 8)?).ok().context("not a mode that git knows")?;
            let oid = ObjectId::from_hex(id.as_bytes()).map_err(|error| self.damaged(error))?;
            Ok(tree::Entry { mode, filename: name.clone().into(), oid })
        };
        let mut tree = Tree { entries: names.iter().map(entry).collect::<Result<_>>()? };
        tree.entries.sort();
        let mut bytes = Vec::new();
        gix_object::WriteTo::write_to(&tree, &mut bytes)?;
        self.write(Kind::Tree, &bytes)
    }

    fn write(&self, kind: Kind, bytes: &[u8]) -> Result<Oid> {
        let id = gix_object::compute_hash(self.hash, kind, bytes).map_err(|error| self.damaged(error))?;
        if !gix_object::Exists::exists(&self.objects, &id) {
            let full = |error| anyhow!("cannot write to {}; check that the disk has room: {error}", self.dir.display());
            self.objects.write_buf_with_known_id(kind, bytes, id).map_err(full)?;
        }
        Ok(id.to_string())
    }

    fn ref_store(&self) -> gix_ref::file::Store {
        gix_ref::file::Store::at(self.dir.clone(), self.hash)
    }

    fn damaged(&self, error: impl std::fmt::Display) -> anyhow::Error {
        anyhow!("cannot read {}: {error}", self.dir.display())
    }
}
