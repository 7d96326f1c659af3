//! Whether a change weakens the tests.
//!
//! These rules read code and run nothing, so they find careless changes, and not every deliberate
//! one. A finding is a hold for a person, never a refusal. They do not judge whether an edited
//! assertion is as strict: that takes the runs that `proof` makes.

mod assertions;
mod cases;
mod coverage;
mod language;
mod marks;
mod pairing;
mod recipes;
mod runner;
mod script;
mod source;
#[cfg(test)]
mod tests;
mod trace;

use relay_config::{LetterCase, Pattern};

use crate::diff::FileChange;
use pairing::Pairing;
use source::Source;

/// Gives the text of a file, by its path from the top of the repository.
type Read<'a> = &'a dyn Fn(&str) -> Option<String>;

/// One line for each way in which `changes` weaken the tests. `test` is the setting of that name,
/// and `read_target` gives a file as it is on the target, without the change.
pub fn weakenings(
    changes: &[FileChange],
    test: Option<&str>,
    read_target: &dyn Fn(&str) -> Option<String>,
) -> Vec<String> {
    weakenings_with(changes, test, &[], read_target)
}

/// The same, where the files that match `test_globs` are tests too, whatever their names.
pub(crate) fn weakenings_with(
    changes: &[FileChange],
    test: Option<&str>,
    test_globs: &[String],
    read_target: Read,
) -> Vec<String> {
    let chosen: Vec<_> =
        test_globs.iter().map(|glob| Pattern::new(glob, LetterCase::Exact)).collect();
    let before: Vec<_> = changes
        .iter()
        .map(|change| Source::read(change.old_path.as_deref()?, &change.before, &chosen))
        .collect();
    let after: Vec<_> = changes
        .iter()
        .map(|change| Source::read(change.new_path.as_deref()?, &change.after, &chosen))
        .collect();
    let pairing = Pairing::of(&before, &after);
    let mut found = cases::removed(changes, &before, &after, &pairing);
    found.extend(assertions::removed(&after, &pairing));
    found.extend(marks::added(&before, &after, &pairing));
    found.extend(coverage::lowered(changes));
    found.extend(test.map(|test| script::changed(changes, test, read_target)).unwrap_or_default());
    found.extend(runner::narrowed(changes, read_target));
    found
}

/// Compiles a pattern that is written in this crate.
fn pattern(text: &str) -> regex::Regex {
    regex::Regex::new(text).expect("a valid pattern")
}
