//! Tests that leave a file and turn up nowhere else.

use std::collections::HashSet;

use super::pairing::Pairing;
use super::source::Source;
use crate::diff::{FileChange, finding, lines, lines_beyond, split_path};

/// `before` and `after` hold the two sides of each change.
pub fn removed(
    changes: &[FileChange],
    before: &[Option<Source>],
    after: &[Option<Source>],
    pairing: &Pairing,
) -> Vec<String> {
    let lost = &pairing.lost;
    let mut arrived = HashSet::new();
    for (old, new) in before.iter().zip(after) {
        arrived.extend(
            new.iter()
                .flat_map(|new| lines_beyond(&new.text, old.as_ref().map_or("", |old| &old.text))),
        );
    }
    let judge = |(at, change): (usize, &FileChange)| {
        let old = before[at].as_ref()?;
        let new = after[at].as_ref();
        let names: Vec<_> =
            lost.iter().filter(|(file, _)| *file == at).map(|(_, case)| &case.name).collect();
        let is_gone = match old.cases.is_empty() {
            true => old.is_test && !has_moved(old, &arrived),
            false => !names.is_empty(),
        };
        let cause = match (change.new_path.as_deref(), new) {
            (Some(to), Some(new)) if has_lost_its_suffix(old, new) => {
                format!("is renamed to {to}, which is no test")
            }
            _ if !is_gone => return None,
            (None, _) => "is deleted, and its tests are not all added elsewhere".to_owned(),
            (Some(to), None) => format!("is renamed to {to}, which is no test"),
            (_, Some(new)) if lines(&new.text).is_empty() => "is emptied of its tests".to_owned(),
            _ => match names[..] {
                [] => return None,
                [name] => format!("loses the test \"{name}\""),
                [name, ..] => format!("loses {} tests, \"{name}\" among them", names.len()),
            },
        };
        Some(finding(old.path, cause))
    };
    changes.iter().enumerate().filter_map(judge).collect()
}

/// For a script of bare assertions, which has no cases to follow: whether most of its lines arrive
/// in other tests.
fn has_moved(old: &Source, arrived: &HashSet<&str>) -> bool {
    let lines = lines(&old.text);
    lines.iter().filter(|line| arrived.contains(*line)).count() * 3 >= lines.len() * 2
}

/// `test/a.test.js` to `test/a.js`: a runner that went by the folder would not have needed the
/// suffix.
fn has_lost_its_suffix(old: &Source, new: &Source) -> bool {
    let stays = split_path(old.path).0 == split_path(new.path).0;
    old.is_test
        && old.is_named_as_test
        && !new.is_named_as_test
        && stays
        && !new.path.ends_with(".rs")
}
