//! One version of a file that holds tests: its cases and its skip marks.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::language::Language;
use super::pattern;
use crate::diff::split_path;

static TEST_FOLDER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)(?:^|[/.])(?:tests?|specs?|e2e|__tests__)/"));
/// Folders whose files no runner collects.
static SHELVED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?:^|/)[._]*(?:node_modules|vendor|fixtures|testdata|disabled|skipped|quarantined?|archived?)_*/",
    )
});
static HELPER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)(?:^|[/._-])(?:helpers?|utils?|support|common|setup|mocks?|config|mod)[/._-]")
});

/// A file in which tests run.
pub struct Source<'a> {
    pub path: &'a str,
    /// Without its comments.
    pub text: String,
    /// Whether the whole file is a test, unlike a helper or a Rust module with tests at its end.
    pub is_test: bool,
    pub is_named_as_test: bool,
    pub cases: Vec<Case>,
    pub marks: Vec<Mark>,
}

/// One test.
pub struct Case {
    pub name: String,
    /// The words of its body, by which it is known again under another name.
    pub words: HashSet<String>,
}

/// A place that skips tests or focuses on some.
pub struct Mark {
    pub line: usize,
    pub text: String,
    /// The name of the test that it seems to belong to.
    pub case: Option<String>,
}

impl<'a> Source<'a> {
    /// `None` if no runner would take tests from this path.
    pub fn read(path: &'a str, text: &str) -> Option<Self> {
        let language = Language::of(path).filter(|_| !SHELVED.is_match(path))?;
        let is_named_as_test = language.named.get().is_match(path);
        let is_collected = is_named_as_test || language.by_folder && TEST_FOLDER.is_match(path);
        if !is_collected && !path.ends_with(".rs") && split_path(path).1 != "conftest.py" {
            return None;
        }
        let text = text.trim_start_matches('\u{feff}');
        let code = language.code_only(text);
        let text = language.without_comments(text);
        let found = language.case.get().captures_iter(&code);
        let heads: Vec<_> = found
            .filter_map(|head| Some((head.get(0)?, head.iter().skip(1).flatten().next()?)))
            .collect();
        let name = |at: usize| heads.get(at).map(|(_, name)| text[name.range()].to_owned());

        let mut cases = Vec::new();
        for (at, (head, _)) in heads.iter().enumerate() {
            let end = heads.get(at + 1).map_or(text.len(), |(next, _)| next.start());
            let words = text[head.end()..end]
                .split(|c: char| !c.is_alphanumeric())
                .filter(|word| !word.is_empty());
            cases.push(Case { name: name(at)?, words: words.map(str::to_owned).collect() });
        }
        let mark = |found: regex::Match| {
            let start = found.end() - found.as_str().trim_start().len();
            // An attribute stands before its test's name; a call stands in its head or body.
            let at = match code[start..].starts_with(['@', '#', '[']) {
                true => Some(heads.partition_point(|(head, _)| head.end() <= start)),
                false => heads.partition_point(|(head, _)| head.start() <= start).checked_sub(1),
            };
            let shown =
                text[start..].lines().next().unwrap_or_default().trim().chars().take(80).collect();
            Mark {
                line: text[..start].matches('\n').count() + 1,
                text: shown,
                case: at.and_then(name),
            }
        };
        let marks = language.mark.get().find_iter(&code).map(mark).collect();
        let is_test = is_collected && (!cases.is_empty() || !HELPER.is_match(path));
        Some(Self { path, text, is_test, is_named_as_test, cases, marks })
    }
}
