//! Reads and writes refs and small objects without starting git. Every pass does that dozens of
//! times in Relay's clone, and a git process for each would take most of Relay's time.
//!
//! No ref is kept between calls, so whatever git or another process has just done is seen.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use gix_hash::ObjectId;
use gix_object::tree::{self, EntryMode};
use gix_object::{CommitRef, CommitRefIter, Find, FindHeader, Kind, Tree, TreeRef, Write};
use gix_odb::store::init::{Options, Slots};
use gix_ref::Target;
use gix_ref::transaction::{Change, LogChange, PreviousValue, RefEdit, RefLog};

use crate::objects::{NameFilter, TREE, TreeEntries};
use crate::{Commit, Oid};

/// How long to wait for a ref that another process is writing.
const REF_LOCK_TIMEOUT: Duration = Duration::from_millis(500);

const OBJECT_CACHE_BYTES: usize = 1 << 20;
/// An open store can read only as many packs as it made room for, and a role keeps one open for
/// weeks. Git joins packs once there are 50.
const FEWEST_PACK_SLOTS: usize = 128;

thread_local! {
    static LAST_OPENED: RefCell<Option<Rc<Store>>> = const { RefCell::new(None) };
}

/// Whether a write must survive a power cut.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Durability {
    Buffered,
    Flushed,
}

/// A bare repository that Relay made: its refs are files, and it has every object that they reach.
pub(crate) struct Store {
    dir: PathBuf,
    /// The inode and change time of its config. They differ for a later repository at the same
    /// path.
    identity: (u64, i64, i64),
    hash: gix_hash::Kind,
    objects: gix_odb::Handle,
    durability: Durability,
}

impl Store {
    /// Returns `None` if the repository does not store its refs as files.
    pub fn open(dir: &Path, durability: Durability) -> Result<Option<Rc<Self>>> {
        let cannot_read =
            || format!("cannot read {}; the next fetch makes it again", dir.display());
        let config = fs::metadata(dir.join("config")).with_context(cannot_read)?;
        let identity = (config.ino(), config.ctime(), config.ctime_nsec());
        let is_same = |open: &Rc<Self>| {
            open.dir == dir && open.identity == identity && open.durability == durability
        };
        if let Some(open) = LAST_OPENED.with_borrow(Clone::clone).filter(is_same) {
            return Ok(Some(open));
        }
        let config = fs::read_to_string(dir.join("config")).with_context(cannot_read)?;
        let hash = if config.contains("objectformat = sha256") {
            gix_hash::Kind::Sha256
        } else {
            gix_hash::Kind::Sha1
        };
        let slots = match durability {
            Durability::Flushed => Slots::default(),
            Durability::Buffered => {
                Slots::AsNeededByDiskState { multiplier: 2.0, minimum: FEWEST_PACK_SLOTS }
            }
        };
        let options = Options { slots, ..Options::default() };
        let objects =
            gix_odb::at_opts(dir.join("objects"), hash, None, options).with_context(cannot_read)?;
        // Similar briefs are packed as long delta chains, which are slow to read without a cache.
        let mut objects = objects.with_pack_cache(|| {
            Box::new(gix_pack::cache::lru::StaticLinkedList::<64>::new(1 << 20))
        });
        // Each pass walks the same recent commits, which would be a file each to open and inflate.
        if durability == Durability::Buffered {
            objects.set_object_cache(|| {
                Box::new(gix_pack::cache::object::MemoryCappedHashmap::new(OBJECT_CACHE_BYTES))
            });
        }
        let store = (!config.contains("refstorage"))
            .then(|| Rc::new(Self { dir: dir.into(), identity, hash, objects, durability }));
        // The snapshot store, which is the flushed one, is not kept open. It gets pruned, and an
        // open pack would still show the deleted objects.
        LAST_OPENED.set(store.clone().filter(|_| durability == Durability::Buffered));
        Ok(store)
    }

    /// Whether `revision` is a full id or a full ref, which is all that this reads.
    pub fn understands(revision: &str) -> bool {
        let id = matches!(revision.len(), 40 | 64)
            && revision.bytes().all(|byte| byte.is_ascii_hexdigit());
        id || crate::is_ref_name(revision)
    }

    /// The object that `revision` names, if it exists.
    pub fn object(&self, revision: &str) -> Result<Option<(Oid, Kind, Vec<u8>)>> {
        let id = match ObjectId::from_hex(revision.as_bytes()) {
            Ok(id) => Some(id).filter(|id| id.kind() == self.hash),
            Err(_) => {
                let found =
                    self.ref_store().try_find(revision).map_err(|error| self.damaged(error))?;
                found
                    .filter(|found| found.name.as_bstr() == revision)
                    .and_then(|found| found.target.try_into_id().ok())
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

    pub fn has(&self, id: &str) -> bool {
        self.parse(id).is_ok_and(|id| gix_object::Exists::exists(&self.objects, &id))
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

    pub fn folder(&self, revision: &str) -> Result<TreeEntries> {
        self.folder_where(revision, &|_, _| true)
    }

    /// The entries that `keep` accepts. It gets each name, and whether that is a folder.
    pub fn folder_where(&self, revision: &str, keep: NameFilter) -> Result<TreeEntries> {
        let bytes = self.tree(revision)?.1;
        let entries = self.parse_tree(&bytes)?.into_iter();
        Ok(entries.filter(|entry| keep(entry.filename, entry.mode.is_tree())).map(named).collect())
    }

    /// The entries of each of two trees that the other does not have just so. A tree may be absent.
    pub fn unshared(&self, sides: [Option<&str>; 2]) -> Result<[TreeEntries; 2]> {
        let [old, new] = sides.map(|side| side.map(|id| self.tree(id)).transpose());
        let [old, new] = [old?, new?].map(|tree| tree.map(|(_, bytes)| bytes).unwrap_or_default());
        let mut old = self.parse_tree(&old)?.into_iter().peekable();
        let mut only = [TreeEntries::new(), TreeEntries::new()];
        // Both are sorted, so one pass over them finds the pairs.
        for entry in self.parse_tree(&new)? {
            while let Some(gone) = old.next_if(|it| *it < entry) {
                only[0].extend([named(gone)]);
            }
            if old.next_if_eq(&entry).is_none() {
                only[1].extend([named(entry)]);
            }
        }
        only[0].extend(old.map(named));
        Ok(only)
    }

    fn parse_tree<'a>(&self, bytes: &'a [u8]) -> Result<Vec<tree::EntryRef<'a>>> {
        Ok(TreeRef::from_bytes(bytes, self.hash).map_err(|error| self.damaged(error))?.entries)
    }

    /// The size of an object, which is not read.
    pub fn size(&self, id: &str) -> Result<usize> {
        let header =
            self.objects.try_header(&self.parse(id)?).map_err(|error| self.damaged(error))?;
        Ok(header.with_context(|| format!("{} lacks {id}", self.dir.display()))?.size.try_into()?)
    }

    /// The best common ancestors of two commits. `None` if git must be asked instead.
    pub fn merge_bases(&self, a: &str, b: &str) -> Result<Option<Vec<Oid>>> {
        let (Some((a, Kind::Commit, _)), Some((b, Kind::Commit, _))) =
            (self.object(a)?, self.object(b)?)
        else {
            return Ok(None);
        };
        if self.dir.join("shallow").exists() {
            return Ok(None);
        }
        let mut graph = gix_revision::Graph::new(&self.objects, None);
        let bases = gix_revision::merge_base(self.parse(&a)?, &[self.parse(&b)?], &mut graph);
        let bases = bases.map_err(|error| self.damaged(error))?;
        Ok(Some(bases.into_iter().flatten().map(|id| hex(&id)).collect()))
    }

    /// The commit that `revision` names, if git would show it just as it is stored.
    pub fn commit(&self, revision: &str) -> Result<Option<Commit>> {
        let Some((id, Kind::Commit, bytes)) = self.object(revision)? else { return Ok(None) };
        let commit = CommitRef::from_bytes(&bytes, self.hash)
            .ok()
            .filter(|commit| commit.encoding.is_none());
        let Some(commit) = commit else { return Ok(None) };
        if self.dir.join("shallow").exists() {
            return Ok(None);
        }
        let Ok(time) = commit.time() else { return Ok(None) };
        let parents = commit.parents().map(|id| hex(&id)).collect();
        Ok(Some(Commit { id, parents, time: time.seconds, message: commit.message.to_string() }))
    }

    pub fn set_ref(&self, name: &str, id: &str) -> Result<()> {
        let new = Target::Object(self.parse(id)?);
        let expected = PreviousValue::Any;
        self.edit_ref(name, Change::Update { log: LogChange::default(), expected, new })
    }

    pub fn delete_ref(&self, name: &str) -> Result<()> {
        let expected = PreviousValue::Any;
        self.edit_ref(name, Change::Delete { expected, log: RefLog::AndReference })
    }

    fn edit_ref(&self, name: &str, change: Change) -> Result<()> {
        let edit = RefEdit {
            change,
            name: name.try_into().map_err(|error| self.damaged(error))?,
            deref: false,
        };
        let store = self.ref_store();
        let wait = gix_lock::acquire::Fail::AfterDurationWithBackoff(REF_LOCK_TIMEOUT);
        let failed = |error| {
            anyhow!(
                "cannot write {name} in {}; check that the disk has room: {error}",
                self.dir.display()
            )
        };
        let prepared = store.transaction().prepare([edit], wait, wait).map_err(failed)?;
        prepared.commit(None).map(drop).map_err(failed)
    }

    pub fn refs(&self, prefix: &str) -> Result<BTreeMap<String, Oid>> {
        let store = self.ref_store();
        let mut refs = BTreeMap::new();
        let listing = store.iter().map_err(|error| self.damaged(error))?;
        for found in listing.prefixed(prefix.try_into().map_err(|error| self.damaged(error))?)? {
            let found = found.map_err(|error| self.damaged(error))?;
            let name = found.name.to_string();
            if let Some(name) = name.strip_prefix(prefix)
                && let Some(id) = found.target.try_id()
            {
                refs.insert(name.to_owned(), hex(id));
            }
        }
        Ok(refs)
    }

    pub fn write_blob(&self, bytes: &[u8]) -> Result<Oid> {
        self.write(Kind::Blob, bytes)
    }

    pub fn write_folder(&self, names: &TreeEntries) -> Result<Oid> {
        let entry = |(name, (mode, id)): (&Vec<u8>, &(String, Oid))| -> Result<tree::Entry> {
            let mode = EntryMode::try_from(u32::from_str_radix(mode, 8)?)
                .ok()
                .context("not a mode that git knows")?;
            Ok(tree::Entry { mode, filename: name.clone().into(), oid: self.parse(id)? })
        };
        let mut tree = Tree { entries: names.iter().map(entry).collect::<Result<_>>()? };
        tree.entries.sort();
        let mut bytes = Vec::new();
        gix_object::WriteTo::write_to(&tree, &mut bytes)?;
        self.write(Kind::Tree, &bytes)
    }

    pub fn write(&self, kind: Kind, bytes: &[u8]) -> Result<Oid> {
        let id = gix_object::compute_hash(self.hash, kind, bytes)
            .map_err(|error| self.damaged(error))?;
        if !gix_object::Exists::exists(&self.objects, &id) {
            let written = match self.durability {
                Durability::Flushed => self.write_flushed(kind, bytes, id),
                Durability::Buffered => self
                    .objects
                    .write_buf_with_known_id(kind, bytes, id)
                    .map(drop)
                    .map_err(|error| anyhow!("{error}")),
            };
            written.with_context(|| {
                format!("cannot write to {}; check that the disk has room", self.dir.display())
            })?;
        }
        Ok(id.to_string())
    }

    /// Flushes the object before renaming it into place, so that a power cut cannot leave an empty
    /// one.
    fn write_flushed(&self, kind: Kind, bytes: &[u8], id: ObjectId) -> Result<()> {
        let objects = self.dir.join("objects");
        let scratch = tempfile::Builder::new().prefix("tmp_objdir-").tempdir_in(&objects)?;
        let loose = gix_odb::loose::Store::at(scratch.path(), self.hash);
        loose.write_buf_with_known_id(kind, bytes, id).map_err(|error| anyhow!("{error}"))?;
        let draft = loose.object_path(&id);
        let name = hex(&id);
        fs::File::open(&draft)?.sync_all()?;
        fs::create_dir_all(objects.join(&name[..2]))?;
        Ok(fs::rename(draft, objects.join(&name[..2]).join(&name[2..]))?)
    }

    fn parse(&self, id: &str) -> Result<ObjectId> {
        ObjectId::from_hex(id.as_bytes()).map_err(|error| self.damaged(error))
    }

    fn ref_store(&self) -> gix_ref::file::Store {
        let mut store = gix_ref::file::Store::at(self.dir.clone(), self.hash);
        store.write_reflog = gix_ref::store::WriteReflog::Disable;
        store
    }

    fn damaged(&self, error: impl std::fmt::Display) -> anyhow::Error {
        // The fault may be in what this store remembers, so the next call opens another.
        LAST_OPENED.set(None);
        anyhow!("cannot read {}: {error}", self.dir.display())
    }
}

/// An entry as a key and a value of [`TreeEntries`].
fn named(entry: tree::EntryRef) -> (Vec<u8>, (String, Oid)) {
    let mode = if entry.mode.is_tree() {
        TREE.into()
    } else {
        entry.mode.kind().as_octal_str().to_string()
    };
    (entry.filename.to_vec(), (mode, hex(entry.oid)))
}

fn hex(id: &gix_hash::oid) -> Oid {
    id.to_hex().to_string()
}
