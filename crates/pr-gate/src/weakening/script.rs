//! Changes to what the `test` command runs.

use std::sync::LazyLock;

use regex::Regex;

use super::language::Language;
use super::source::Source;
use super::trace::{Part, is_shell_script, trace};
use super::{Read, pattern};
use crate::diff::{FileChange, finding, lines, lines_beyond, split_path};

/// Follows `test` with and without the change, and names each piece that differs.
pub fn changed(changes: &[FileChange], test: &str, read_target: Read) -> Vec<String> {
    // A touched file is compared with the change's own "before", since the target may have moved
    // on.
    let old = |path: &str| changes.iter().find(|change| change.old_path.as_deref() == Some(path));
    let new = |path: &str| changes.iter().find(|change| change.new_path.as_deref() == Some(path));
    let read_before = |path: &str| match old(path) {
        Some(change) => Some(change.before.clone()),
        None => read_target(path),
    };
    let read_after = |path: &str| match new(path) {
        Some(change) => Some(change.after.clone()),
        None => read_target(path).filter(|_| old(path).is_none()),
    };
    let old_paths = changes.iter().filter_map(|change| change.old_path.as_deref()).map(split_path);
    let packages: Vec<_> =
        old_paths.filter(|(_, name)| *name == "package.json").map(|(dir, _)| dir).collect();
    let before = trace(test, &packages, &read_before);
    let after = trace(test, &packages, &read_after);

    let mut found = Vec::new();
    for (key @ (path, part), old) in &before {
        // What the target lacks tests nothing yet, so supplying it takes nothing away.
        let Some(old) = old else { continue };
        let verb = match after.get(key) {
            Some(Some(new)) if is_harmless(path, part, old, new) => continue,
            Some(Some(_)) if old.is_empty() => "added",
            Some(Some(_)) => "changed",
            Some(None) if old.is_empty() => continue,
            Some(None) => "removed",
            // Nothing leads to it any more. Usually its caller changed, and is named instead.
            None => continue,
        };
        found.push(match part {
            Part::File => finding(path, format!("is {verb}, and the test command runs it")),
            Part::Script(name) => finding(
                path,
                format!("has its script \"{name}\" {verb}, which the test command runs"),
            ),
            Part::Recipe(name) => finding(
                path,
                format!("has its recipe \"{name}\" {verb}, which the test command runs"),
            ),
            Part::Variable(name) => {
                finding(path, format!("has {name} {verb}, which the test command uses"))
            }
        });
    }
    let unreached = |(key, old): (&(String, Part), &Option<String>)| {
        let is_lost = matches!(key.1, Part::Recipe(_))
            && old.is_some()
            && !after.keys().any(|(path, _)| *path == key.0);
        is_lost.then(|| finding(&key.0, "is no longer what the test command runs"))
    };
    found.extend(before.iter().find_map(unreached).filter(|_| found.is_empty()));
    found
}

fn is_harmless(path: &str, part: &Part, old: &str, new: &str) -> bool {
    match part {
        Part::File => is_harmless_in_file(path, old, new),
        Part::Variable(_) if is_list(old) && is_list(new) => {
            old.split_whitespace().all(|name| new.split_whitespace().any(|each| each == name))
        }
        _ => lines(old) == lines(new),
    }
}

/// Whether a value is only names of files or scripts, so that more of them is more to build or
/// test.
fn is_list(value: &str) -> bool {
    let is_name = |word: &str| word.contains(['.', ':']) && !word.starts_with('-');
    !value.is_empty() && value.split_whitespace().all(is_name)
}

/// Comments may change, and a file that is itself a test may gain lines that do not get round the
/// old ones.
fn is_harmless_in_file(path: &str, old: &str, new: &str) -> bool {
    static WAY_OUT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r#"\b(?:exit|return)\s*(?:0\s*)?(?:$|[;}&|])|(?:exit|quit)\(\s*0?\s*\)|exitCode\s*=\s*0|\bSystemExit\b(?:\(0?\))?$"#,
            r"|^set \+|^(?:trap|exec|alias)\b|\bif\W+(?:false|False|0)\b|^(?:try|except|catch)\b|uncaughtException",
            r#"|^(?:"""|'''|: *<<|: *')|^assert[\w.]*\s*=[^=]"#
        ))
    });
    static STOPS_ON_ERROR: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)^(?:set|#!.*) -(?:[a-z]*e|o errexit)"));
    let is_shell = is_shell_script(path, old);
    let language = Language::of(if is_shell { "a.sh" } else { path });
    let [old, new] = [old, new]
        .map(|text| language.map_or(text.to_owned(), |language| language.without_comments(text)));
    let significant = |text: &str| {
        Vec::from_iter(
            text.lines().map(|line| line.trim_end().to_owned()).filter(|line| !line.is_empty()),
        )
    };
    let old_lines = significant(&old);
    let new_lines = significant(&new);
    if old_lines == new_lines {
        return true;
    }
    let mut rest = new_lines.iter();
    let only_gains = old_lines.iter().all(|line| rest.any(|each| each == line));
    // Without `set -e`, a shell script's verdict is that of its last command.
    let decided = |last: &String| {
        !last.contains("exit") && !last.starts_with("echo") && new_lines.last() != Some(last)
    };
    let hides_verdict =
        is_shell && !STOPS_ON_ERROR.is_match(&old) && old_lines.last().is_some_and(decided);
    Source::read(path, &old, &[]).is_some_and(|source| source.is_test)
        && only_gains
        && !hides_verdict
        && !lines_beyond(&new, &old).iter().any(|line| WAY_OUT.is_match(line))
}
