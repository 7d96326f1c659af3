//! Tests that stay, but no longer assert anything.

use super::pairing::Pairing;
use super::source::Source;
use crate::diff::finding;

/// One line for each file. `after` holds the new side of each change.
pub fn removed(after: &[Option<Source>], pairing: &Pairing) -> Vec<String> {
    let mut emptied: Vec<_> = pairing
        .kept
        .iter()
        .filter(|((_, old), (_, new))| old.asserts && !new.asserts)
        .map(|(_, new)| *new)
        .collect();
    emptied.sort_by_key(|(file, case)| (*file, case.start));
    emptied.dedup_by_key(|(file, _)| *file);
    let describe = |(file, case): super::pairing::Placed| {
        let cause = format!("loses every assertion of the test \"{}\"", case.name);
        Some(finding(after[file].as_ref()?.path, cause))
    };
    emptied.into_iter().filter_map(describe).collect()
}
