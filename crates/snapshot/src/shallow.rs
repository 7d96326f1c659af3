//! Keeps the store's list of commits whose parents it does not have.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use relay_git::{Git, Oid};

use crate::{disk, objects};

/// Prepares the store for a shallow source whose history stops at the commits `ends`. If the source
/// has been deepened, the older history is copied too.
pub(crate) fn admit(store: &Git, source: &Path, ends: &[Oid]) -> Result<()> {
    let file = store.dir().join("shallow");
    let mut all: BTreeSet<Oid> =
        objects::ids_in(&disk::read(&file)?.unwrap_or_default()).into_iter().collect();
    let write = |all: &BTreeSet<Oid>| disk::replace(&file, objects::lines(all).as_bytes());
    let both = objects::borrowing(store, source);
    for end in ends {
        // A commit that the store already has is either in the list, or stored with its history.
        if store.commit_id(end)?.is_none() && all.insert(end.clone()) {
            write(&all)?;
        }
    }
    for end in all.clone().iter().filter(|end| !ends.contains(end)) {
        let Ok(commit) = store.run(&["cat-file", "commit", end]) else { continue };
        let header = commit.lines().take_while(|line| !line.is_empty());
        let parents: Vec<Oid> =
            header.filter_map(|line| line.strip_prefix("parent ")).map(Oid::from).collect();
        if let Ok(listing) = objects::reach(&both, &parents, &[]) {
            objects::copy(store, source, &listing)?;
            all.remove(end);
            if all.is_empty() { disk::remove(&file)? } else { write(&all)? }
        }
    }
    Ok(())
}
