//! Gives each path of an index the upper and lower case that it has on a disk which ignores case,
//! as a Mac's does.
//!
//! There, a file that was renamed from `readme` to `README` can still be opened by its old name, so
//! git never notices that the old name is gone.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::{Item, below};

/// What to change in an index.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Corrections {
    pub forget: Vec<Vec<u8>>,
    pub add: Vec<Item>,
}

/// Lists the names in a folder, given as a path that is empty or ends in `/`.
type ListFolder<'a> = &'a dyn Fn(&[u8]) -> Vec<Vec<u8>>;

/// Whether the disk opens one of these files under a name in another case.
pub(super) fn disk_ignores_case(root: &Path, paths: &BTreeSet<Vec<u8>>) -> bool {
    let inode = |path: &[u8]| Some(fs::symlink_metadata(below(root, path)).ok()?.ino());
    let answer_of = |path: &Vec<u8>| {
        let other_case = [path.to_ascii_uppercase(), path.to_ascii_lowercase()]
            .into_iter()
            .find(|it| it != path)?;
        let is_same_file = inode(&other_case) == Some(inode(path)?);
        // Two hard links are the same file too, but the folder lists both.
        let folder =
            &path[..path.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1)];
        let is_alike = |name: &&Vec<u8>| name.eq_ignore_ascii_case(&path[folder.len()..]);
        Some(is_same_file && names_on_disk(root, folder).iter().filter(is_alike).count() == 1)
    };
    paths.iter().find_map(answer_of).unwrap_or(false)
}

pub(super) fn names_on_disk(root: &Path, folder: &[u8]) -> Vec<Vec<u8>> {
    let entries = fs::read_dir(below(root, folder)).into_iter().flatten().flatten();
    entries.map(|entry| entry.file_name().into_vec()).collect()
}

/// The disk's spelling wins, except for a name that is `tracked` in two spellings. Such a disk can
/// show only one of them.
pub(super) fn corrections(
    index: &[Item],
    tracked: &BTreeSet<Vec<u8>>,
    list_folder: ListFolder,
) -> Corrections {
    let mut disk = Disk { list_folder, folders: HashMap::new() };
    let ambiguous = tracked_in_two_spellings(tracked);
    let tracked_folded: HashSet<String> = tracked.iter().map(|path| folded(path)).collect();
    let mut corrections = Corrections::default();
    for item in index {
        if prefixes(&item.path).any(|prefix| ambiguous.contains(&folded(prefix))) {
            let is_second_spelling =
                !tracked.contains(&item.path) && tracked_folded.contains(&folded(&item.path));
            if is_second_spelling {
                corrections.forget.push(item.path.clone());
            }
            continue;
        }
        let path = disk.spelling(&item.path);
        if path != item.path {
            corrections.forget.push(item.path.clone());
            corrections.add.push(Item { path, ..item.clone() });
        }
    }
    corrections
}

struct Disk<'a> {
    list_folder: ListFolder<'a>,
    /// The names in each folder that has been read, by their folded form.
    folders: HashMap<Vec<u8>, HashMap<String, Vec<u8>>>,
}

impl Disk<'_> {
    fn spelling(&mut self, path: &[u8]) -> Vec<u8> {
        let mut spelled = Vec::new();
        for name in path.split(|&byte| byte == b'/') {
            if !spelled.is_empty() {
                spelled.push(b'/');
            }
            let read = || {
                (self.list_folder)(&spelled).into_iter().map(|name| (folded(&name), name)).collect()
            };
            let names = self.folders.entry(spelled.clone()).or_insert_with(read);
            spelled.extend_from_slice(names.get(&folded(name)).map_or(name, Vec::as_slice));
        }
        spelled
    }
}

/// The folded form of each file or folder that has more than one spelling among the paths.
fn tracked_in_two_spellings(tracked: &BTreeSet<Vec<u8>>) -> HashSet<String> {
    let spellings: HashSet<&[u8]> = tracked.iter().flat_map(|path| prefixes(path)).collect();
    let mut seen = HashSet::new();
    spellings.into_iter().map(folded).filter(|name| !seen.insert(name.clone())).collect()
}

/// Each folder on the way to a path, and the path itself.
fn prefixes(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    (1..=path.len()).filter(|&end| end == path.len() || path[end] == b'/').map(|end| &path[..end])
}

fn folded(name: &[u8]) -> String {
    String::from_utf8_lossy(name).to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The paths of the index after its correction. Each argument is a list of paths, parted by
    /// spaces.
    fn corrected(index: &str, tracked: &str, on_disk: &str) -> String {
        let paths = |list: &str| list.split(' ').map(Vec::from).collect::<BTreeSet<_>>();
        let list_folder = |folder: &[u8]| {
            let name_in_folder = |path: &Vec<u8>| {
                Some(path.strip_prefix(folder)?.split(|&b| b == b'/').next()?.into())
            };
            paths(on_disk).iter().filter_map(name_in_folder).collect()
        };
        let items: Vec<Item> =
            paths(index).into_iter().map(|path| Item::new("100644", "1", path)).collect();
        let Corrections { forget, add } = corrections(&items, &paths(tracked), &list_folder);
        let mut result = paths(index);
        result.retain(|path| !forget.contains(path));
        result.extend(add.into_iter().map(|item| item.path));
        String::from_utf8(Vec::from_iter(result).join(&b' ')).unwrap()
    }

    #[test]
    fn a_rename_that_changes_only_case_leaves_one_file() {
        assert_eq!(corrected("README readme x", "README x", "README x"), "README x", "git mv");
        assert_eq!(corrected("readme", "readme", "README"), "README", "mv");
        assert_eq!(
            corrected("src/a src/é src/new", "src/a src/é", "Src/a Src/É Src/new"),
            "Src/a Src/new Src/É"
        );
    }

    #[test]
    fn what_is_tracked_in_two_spellings_stays_so() {
        assert_eq!(corrected("Docs/a docs/b", "Docs/a docs/b", "Docs/a Docs/b"), "Docs/a docs/b");
        assert_eq!(
            corrected("Docs/a Docs/b docs/b", "Docs/a docs/b", "Docs/a Docs/b"),
            "Docs/a docs/b"
        );
        assert_eq!(corrected("README readme", "README readme", "readme"), "README readme");
    }
}
