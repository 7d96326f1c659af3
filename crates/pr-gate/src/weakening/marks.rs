//! Tests that are newly skipped or focused.

use super::source::{Mark, Source};
use crate::diff::finding;

/// Whether an old mark and a new one are the same.
type IsSame<'a> = &'a dyn Fn(&Mark, &Mark) -> bool;

/// `before` and `after` hold the two sides of each change.
pub fn added(before: &[Option<Source>], after: &[Option<Source>]) -> Vec<String> {
    let mut spare = all(before);
    let mut new = all(after);
    // A mark may pass to a test of another name only by a rename; otherwise enabling one test
    // would hide that another is skipped.
    let has = |sources: &[Option<Source>], name: &Option<String>| {
        sources
            .iter()
            .flatten()
            .flat_map(|source| &source.cases)
            .any(|case| Some(&case.name) == name.as_ref())
    };
    let rules: [IsSame; 3] = [
        &|old, new| old.case == new.case && old.text == new.text,
        &|old, new| old.case == new.case || !has(after, &old.case) && !has(before, &new.case),
        // One that covers a group or a file belongs to no test, whichever happens to be near it.
        &|old, new| old.text == new.text && !(has(after, &old.case) && has(before, &new.case)),
    ];
    for is_same in rules {
        new.retain(|(_, mark)| {
            spare
                .iter()
                .position(|(_, old)| is_same(old, mark))
                .map(|at| spare.remove(at))
                .is_none()
        });
    }
    // A new Go file's build constraint takes nothing away.
    let is_new_file = |path: &str| before.iter().flatten().all(|source| source.path != path);
    new.retain(|(path, mark)| !(mark.text.starts_with("//go:build") && is_new_file(path)));
    new.dedup_by_key(|(path, _)| *path);
    let describe =
        |mark: &Mark| format!("skips or focuses a test on line {}: {}", mark.line, mark.text);
    new.into_iter().map(|(path, mark)| finding(path, describe(mark))).collect()
}

fn all<'a>(sources: &'a [Option<Source>]) -> Vec<(&'a str, &'a Mark)> {
    sources
        .iter()
        .flatten()
        .flat_map(|source| source.marks.iter().map(|mark| (source.path, mark)))
        .collect()
}
