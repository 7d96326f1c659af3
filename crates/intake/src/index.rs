//! Finds the briefs that a drop may have to do with, without a look at every one. No I/O.

use std::collections::{BTreeSet, HashMap};

use relay_paperwork::{Finished, Papers};
use relay_protocol::BriefId;

use crate::Item;

/// Positions in the queue. It forgets nothing when an item is edited, so the caller checks each.
#[derive(Default)]
pub(crate) struct ItemIndex {
    by_id: HashMap<BriefId, BTreeSet<usize>>,
    /// By the item's own path, and by the path and each blob of its source.
    by_file: HashMap<String, BTreeSet<usize>>,
    has_files: bool,
}

impl ItemIndex {
    /// Only drops are looked up by their files.
    pub fn new(has_drops: bool) -> Self {
        Self { has_files: has_drops, ..Self::default() }
    }

    pub fn note(&mut self, at: usize, item: &Item) {
        self.by_id.entry(item.id.clone()).or_default().insert(at);
        if !self.has_files {
            return;
        }
        let sources = item.brief.ledger.source.iter();
        let names = sources.flat_map(|source| source.blobs.iter().chain([&source.path]));
        for name in names.chain([&item.path]) {
            self.by_file.entry(name.clone()).or_default().insert(at);
        }
    }

    pub fn with_id(&self, id: &BriefId) -> impl Iterator<Item = usize> {
        self.by_id.get(id).into_iter().flatten().copied()
    }

    pub fn with_file(&self, path_or_blob: &str) -> impl Iterator<Item = usize> {
        self.by_file.get(path_or_blob).into_iter().flatten().copied()
    }
}

/// What the paperwork holds, by blob.
#[derive(Default)]
pub(crate) struct BlobIndex<'a> {
    /// The finished briefs that were handed in with this text.
    pub done: HashMap<&'a str, Vec<&'a Finished>>,
    /// The paths of the queue's readable files.
    pub queued: HashMap<&'a str, Vec<&'a str>>,
}

impl<'a> BlobIndex<'a> {
    pub fn of(papers: &'a Papers) -> Self {
        let mut index = Self::default();
        for file in papers.done.iter() {
            for blob in file.source.iter().flat_map(|(_, blobs)| blobs) {
                index.done.entry(blob).or_default().push(file);
            }
        }
        for filed in papers.queue.iter().filter(|filed| filed.brief.is_ok()) {
            index.queued.entry(&filed.blob).or_default().push(&filed.path);
        }
        index
    }
}
