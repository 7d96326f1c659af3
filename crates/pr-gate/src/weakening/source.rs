//! One version of a file that holds tests: its cases and its skip marks.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use relay_config::Pattern;
use relay_syntax::{Grammar, MarkKind, TestFile};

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
    pub start: usize,
    /// The words of its body, by which it is known again under another name.
    pub words: HashSet<String>,
    /// Whether an assertion was seen in it.
    pub asserts: bool,
}

/// A place that skips tests, focuses on some, or cuts one short.
pub struct Mark {
    pub kind: MarkKind,
    pub line: usize,
    pub text: String,
    /// The name of the test that it belongs to, unless it is for a group or a file.
    pub case: Option<String>,
    /// It applies to the tests that start here.
    pub covers: Range<usize>,
    pub is_conditional: bool,
}

impl<'a> Source<'a> {
    /// `None` if no runner would take tests from this path. `chosen` is `scope.tests`.
    pub fn read(path: &'a str, text: &str, chosen: &[Pattern]) -> Option<Self> {
        let language = Language::of(path).filter(|_| !SHELVED.is_match(path))?;
        let is_named_as_test = language.named.get().is_match(path);
        let is_collected = is_named_as_test
            || language.by_folder && TEST_FOLDER.is_match(path)
            || chosen.iter().any(|pattern| pattern.covers(path));
        if !is_collected && !path.ends_with(".rs") && split_path(path).1 != "conftest.py" {
            return None;
        }
        let written = text.trim_start_matches('\u{feff}');
        let file = match Grammar::of(path) {
            Some(grammar) => TestFile::read(grammar, written),
            None => language.match_tests(written),
        };
        let text = language.without_comments(written);
        let cases: Vec<_> = file.tests.iter().map(|test| Case::new(test, &text)).collect();
        let marks = file.marks.iter().map(|mark| Mark::new(mark, &file, written)).collect();
        let is_test = is_collected && (!cases.is_empty() || !HELPER.is_match(path));
        Some(Self { path, text, is_test, is_named_as_test, cases, marks })
    }
}

impl Case {
    fn new(test: &relay_syntax::Test, text: &str) -> Self {
        let words = text[test.body.clone()].split(|c: char| !c.is_alphanumeric());
        Self {
            name: test.name.clone(),
            start: test.span.start,
            words: words.filter(|word| !word.is_empty()).map(str::to_owned).collect(),
            asserts: test.assertions > 0,
        }
    }
}

impl Mark {
    fn new(mark: &relay_syntax::Mark, file: &TestFile, text: &str) -> Self {
        let (before, rest) = text.split_at(mark.start);
        let test = file.tests.iter().find(|test| test.span == mark.covers);
        Self {
            kind: mark.kind,
            line: before.matches('\n').count() + 1,
            text: rest.lines().next().unwrap_or_default().trim().chars().take(80).collect(),
            case: test.map(|test| test.name.clone()),
            covers: mark.covers.clone(),
            is_conditional: mark.is_conditional,
        }
    }
}
