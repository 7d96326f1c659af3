//! Tests that are newly skipped, focused or cut short.

use relay_syntax::MarkKind;

use super::pairing::Pairing;
use super::source::{Mark, Source};
use crate::diff::finding;

/// Whether an old mark and a new one are the same.
type IsSame<'a> = &'a dyn Fn(&Mark, &Mark) -> bool;

/// `before` and `after` hold the two sides of each change.
pub fn added(
    before: &[Option<Source>],
    after: &[Option<Source>],
    pairing: &Pairing,
) -> Vec<String> {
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
    new.retain(|(source, mark)| !takes_nothing_away(source, mark, before, pairing));
    new.dedup_by_key(|(source, _)| source.path);
    let describe = |mark: &Mark| {
        let what = match mark.kind {
            MarkKind::Skip | MarkKind::Focus => "skips or focuses a test",
            MarkKind::EarlyReturn => "returns before the assertions of a test",
        };
        format!("{what} on line {}: {}", mark.line, mark.text)
    };
    new.into_iter().map(|(source, mark)| finding(source.path, describe(mark))).collect()
}

/// Whether the mark only keeps new tests from running somewhere, such as on one platform.
fn takes_nothing_away(
    source: &Source,
    mark: &Mark,
    before: &[Option<Source>],
    pairing: &Pairing,
) -> bool {
    let mut covered =
        source.cases.iter().filter(|case| mark.covers.contains(&case.start)).peekable();
    if covered.peek().is_none() {
        // A new Go file of helpers may have a build constraint.
        let is_new_file = before.iter().flatten().all(|old| old.path != source.path);
        return is_new_file && mark.text.starts_with("//go:build");
    }
    mark.is_conditional
        && mark.kind != MarkKind::Focus
        && covered.all(|case| pairing.is_added(case))
}

fn all<'a>(sources: &'a [Option<Source>]) -> Vec<(&'a Source<'a>, &'a Mark)> {
    let sources = sources.iter().flatten();
    sources.flat_map(|source| source.marks.iter().map(move |mark| (source, mark))).collect()
}
