//! A change as plain values, and what can be said about it line by line.

use std::collections::HashMap;

/// One file that a change touches. Paths run from the top of the repository.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileChange {
    /// `None` if the file was added.
    pub old_path: Option<String>,
    /// `None` if it was deleted; another path than the old one if it was renamed.
    pub new_path: Option<String>,
    /// Lossy text; empty for a binary file.
    pub before: String,
    /// The text after the change, in the same form.
    pub after: String,
}

/// One line for each file that gains conflict markers.
pub fn conflict_markers(changes: &[FileChange]) -> Vec<String> {
    let gained = |change: &FileChange| {
        let path = change.new_path.as_deref()?;
        let before = markers(&change.before);
        let after = markers(&change.after);
        let known = |marker: &str| before.iter().any(|(_, old)| *old == marker);
        let (line, _) = after.iter().find(|(_, marker)| !known(marker)).or(after.last())?;
        (after.len() > before.len())
            .then(|| finding(path, format!("has a conflict marker on line {line}")))
    };
    changes.iter().filter_map(gained).collect()
}

/// Numbered lines that open or close a conflict. `=======` is left out, since it also underlines
/// headings.
fn markers(text: &str) -> Vec<(usize, &str)> {
    let is_marker = |line: &str| {
        let labelled =
            |sign| line.strip_prefix(sign).is_some_and(|rest: &str| rest.starts_with(' '));
        labelled("<<<<<<<") || labelled(">>>>>>>") || line == "<<<<<<<"
    };
    (1..)
        .zip(text.trim_start_matches('\u{feff}').lines())
        .filter(|(_, line)| is_marker(line))
        .collect()
}

/// `path` and what is wrong with it, on one line whatever they hold.
pub(crate) fn finding(path: &str, cause: impl AsRef<str>) -> String {
    format!("{path} {}", cause.as_ref())
        .replace(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'), " ")
}

/// The lines that are not blank, trimmed.
pub(crate) fn lines(text: &str) -> Vec<&str> {
    text.trim_start_matches('\u{feff}')
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .collect()
}

/// The lines of `text` that `other` lacks, or has fewer times.
pub(crate) fn lines_beyond<'a>(text: &'a str, other: &str) -> Vec<&'a str> {
    let mut spare = HashMap::<&str, isize>::new();
    lines(other).into_iter().for_each(|line| *spare.entry(line).or_default() += 1);
    let is_beyond = |line: &&str| {
        spare.get_mut(*line).is_none_or(|count| {
            *count -= 1;
            *count < 0
        })
    };
    lines(text).into_iter().filter(is_beyond).collect()
}

/// The folder of `path`, empty at the top, and its name there.
pub(crate) fn split_path(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub fn edit(path: &str, before: &str, after: &str) -> FileChange {
        let path = Some(path.to_owned());
        FileChange {
            old_path: path.clone(),
            new_path: path,
            before: before.into(),
            after: after.into(),
        }
    }

    pub fn add(path: &str, text: &str) -> FileChange {
        FileChange { old_path: None, ..edit(path, "", text) }
    }

    pub fn delete(path: &str, text: &str) -> FileChange {
        FileChange { new_path: None, ..edit(path, text, "") }
    }

    pub fn rename(from: &str, to: &str, text: &str) -> FileChange {
        FileChange { new_path: Some(to.into()), ..edit(from, text, text) }
    }

    #[test]
    fn only_gained_markers_count() {
        let conflict = "a\n<<<<<<< HEAD\nb\n=======\nc\n>>>>>>> main\n";
        for (change, expected) in [
            (edit("a.js", "a\n", conflict), Some("a.js has a conflict marker on line 2")),
            (
                add("a\nb", &conflict.replace('\n', "\r\n")),
                Some("a b has a conflict marker on line 2"),
            ),
            (edit("a.js", "", "b\n>>>>>>> main\n"), Some("a.js has a conflict marker on line 2")),
            (add("README.md", "Install\n=======\n"), None),
            (add("a.py", "# <<<<<<< HEAD\n>>>>>>>>>>>> banner\n"), None),
            (edit("git.md", conflict, &format!("Intro\n{conflict}")), None),
            (rename("git.md", "docs/git.md", conflict), None),
            (delete("a.js", conflict), None),
        ] {
            assert_eq!(conflict_markers(&[change]), Vec::from_iter(expected));
        }
    }
}
