//! Whether a change weakens the tests.
//!
//! These rules read text and run nothing, so they find careless changes, and not every deliberate
//! one. A finding is a hold for a person, never a refusal. They do not judge whether
//! an edited assertion is as strict.

mod cases;
mod language;
mod marks;
mod recipes;
mod runner;
mod script;
mod source;
#[cfg(test)]
mod tests;
mod trace;

use crate::diff::FileChange;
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
    let before: Vec<_> = changes
        .iter()
        .map(|change| Source::read(change.old_path.as_deref()?, &change.before))
        .collect();
    let after: Vec<_> = changes
        .iter()
        .map(|change| Source::read(change.new_path.as_deref()?, &change.after))
        .collect();
    let mut found = cases::removed(changes, &before, &after);
    found.extend(marks::added(&before, &after));
    found.extend(test.map(|test| script::changed(changes, test, read_target)).unwrap_or_default());
    found.extend(runner::narrowed(changes, read_target));
    found
}

/// Compiles a pattern that is written in this crate.
fn pattern(text: &str) -> regex::Regex {
    regex::Regex::new(text).expect("a valid pattern")
}
