//! Tests that leave a file and turn up nowhere else.

use std::collections::HashSet;

use super::source::{Case, Source};
use crate::diff::{FileChange, finding, lines, lines_beyond, split_path};

/// A test, and the index of the change whose file holds it.
type Placed<'a> = (usize, &'a Case);

/// `before` and `after` hold the two sides of each change.
pub fn removed(
    changes: &[FileChange],
    before: &[Option<Source>],
    after: &[Option<Source>],
) -> Vec<String> {
    let lost = lost_cases(before, after);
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

/// Pairs each old test with at most one new one, surest pairs first, and gives those left over.
fn lost_cases<'a>(before: &'a [Option<Source>], after: &'a [Option<Source>]) -> Vec<Placed<'a>> {
    let all = |sources: &'a [Option<Source>]| -> Vec<Placed<'a>> {
        let files =
            sources.iter().enumerate().filter_map(|(at, source)| Some((at, source.as_ref()?)));
        files.flat_map(|(at, source)| source.cases.iter().map(move |case| (at, case))).collect()
    };
    let mut lost = all(before);
    let mut spare = all(after);
    let rules: [fn(Placed, Placed) -> bool; 4] = [
        |old, new| old.0 == new.0 && old.1.name == new.1.name,
        |old, new| old.1.name == new.1.name && keeps(old.1, new.1, 30),
        |old, new| keeps(old.1, new.1, 75),
        // Renamed and edited at once, as when the behaviour that it describes changes.
        |old, new| old.0 == new.0 && keeps(old.1, new.1, 40),
    ];
    for is_same in rules {
        lost.retain(|old| {
            spare.iter().position(|new| is_same(*old, *new)).map(|at| spare.remove(at)).is_none()
        });
    }
    lost
}

fn keeps(old: &Case, new: &Case, percent: usize) -> bool {
    old.words.intersection(&new.words).count() * 100 >= old.words.len() * percent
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
