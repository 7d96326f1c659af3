//! What tests look like in each language.

use std::sync::{LazyLock, OnceLock};

use regex::{Captures, Regex};
use relay_syntax::{Mark, MarkKind, Test, TestFile};

use super::pattern;
use crate::diff::split_path;
use crate::shell::among;

/// A pattern that is compiled when first needed, from parts that are its alternatives.
pub struct Forms(&'static [&'static str], OnceLock<Regex>);

const fn forms(parts: &'static [&'static str]) -> Forms {
    Forms(parts, OnceLock::new())
}

impl Forms {
    pub fn get(&self) -> &Regex {
        self.1.get_or_init(|| pattern(&format!("(?m){}", self.0.join("|"))))
    }
}

pub struct Language {
    extensions: &'static str,
    /// Its comments, which start with `/*`, `//` or `#`, and its strings.
    prose: Forms,
    /// The paths that runners collect by their name.
    pub named: Forms,
    /// Whether any file in a test folder may be run.
    pub by_folder: bool,
    /// For a language that Relay has no grammar of.
    patterns: Option<Patterns>,
}

/// These are matched on code whose comments and strings are blank.
struct Patterns {
    /// The start of a test. The group that matches is its name.
    case: Forms,
    /// What skips a test, or focuses on it and so skips the others.
    mark: Forms,
}

const SLASHES: &str = r"//.*|/\*(?s:.*?)\*/";
const HASH: &str = r"(?:^|[ \t])#.*";
const QUOTES: &str = r#""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"#;
const TRIPLES: &str = r#""""(?s:.*?)"""|'''(?s:.*?)'''"#;
const NAMED_AS_CLASS: &str = r"(?:Tests?|TestCase|Spec|IT)\.[a-z]+$|(?:^|/)Test[A-Z][^/]*$";

static LANGUAGES: [Language; 10] = [
    Language {
        extensions: "js jsx mjs cjs ts tsx mts cts",
        prose: forms(&[SLASHES, QUOTES, r"`(?:[^`\\]|\\(?s:.))*`", r"\\."]),
        named: forms(&[r"(?:^|[/._-])(?:tests?|spec|cy)\.[a-z]+$", r"(?:^|/)__tests__/"]),
        by_folder: true,
        patterns: None,
    },
    Language {
        extensions: "py",
        prose: forms(&[TRIPLES, QUOTES, "#.*"]),
        named: forms(&[r"(?:^|/)(?:test[^/]*|[^/]*_tests?)\.py$"]),
        by_folder: false,
        patterns: None,
    },
    Language {
        extensions: "rs",
        prose: forms(&[
            SLASHES,
            r###"\bb?r##"(?s:.*?)"##|\bb?r#"(?s:.*?)"#|\bb?r"[^"]*""###,
            r#""(?:[^"\\]|\\(?s:.))*"|'(?:[^'\\]|\\.)'"#,
        ]),
        named: forms(&[r"(?:^|/)tests\.rs$"]),
        by_folder: true,
        patterns: None,
    },
    Language {
        extensions: "go",
        prose: forms(&[SLASHES, QUOTES, "`[^`]*`"]),
        named: forms(&[r"_test\.go$"]),
        by_folder: false,
        patterns: None,
    },
    Language {
        extensions: "rb",
        prose: forms(&[QUOTES, HASH, r"^=begin(?s:.*?)^=end"]),
        named: forms(&[r"_(?:spec|test)\.rb$|(?:^|/)test_[^/]*$"]),
        by_folder: false,
        patterns: Some(Patterns {
            case: forms(&[
                r#"^[ \t]*[xf]?(?:it|specify|scenario|test)[ (]+["']([^"']*)"#,
                r"^[ \t]*[xf]?it *(\{.*)",
                r"\bdef\s+(test_\w*)",
            ]),
            mark: forms(&[
                r"^[ \t]*[xf](?:it|specify|scenario|describe|context)\b[ (]+[^=\s]",
                r#"^[ \t]*(?:skip|pending)(?:[ \t\r]*$|[ (]+["']| if | unless )"#,
                r"^[ \t]*(?:RSpec\.)?(?:it|specify|scenario|describe|context)\b.*,\s*(?::(?:skip|focus|pending)\b|(?:skip|focus|pending):\s*[^f\s])",
            ]),
        }),
    },
    Language {
        extensions: "java kt scala groovy",
        prose: forms(&[SLASHES, TRIPLES, QUOTES]),
        named: forms(&[NAMED_AS_CLASS]),
        by_folder: true,
        patterns: Some(Patterns {
            case: forms(&[
                r"@(?:Parameterized|Repeated)?Test\b[^;]*?\b(?:void|fun|def)\s+(\w+|`[^`]*`)",
            ]),
            mark: forms(&[
                r"@(?:[a-z.]+\.)?(?:Disabled\w*|Ignore)\b|@Test\([^)]*enabled\s*=\s*false|\bassume(?:True|False)\(",
            ]),
        }),
    },
    Language {
        extensions: "cs",
        prose: forms(&[SLASHES, TRIPLES, QUOTES]),
        named: forms(&[NAMED_AS_CLASS]),
        by_folder: true,
        patterns: Some(Patterns {
            case: forms(&[
                r"\[(?:Fact|Theory|Test|TestCase|TestMethod)\b[^;]*?\b(?:void|Task)\s+(\w+)",
            ]),
            mark: forms(&[
                r"\[(?:[^\]\n]*, *)?(?:Ignore|Explicit)\b|\[(?:Fact|Theory)\([^)]*\bSkip\s*=|\bAssert\.(?:Ignore|Inconclusive|Skip)\(",
            ]),
        }),
    },
    Language {
        extensions: "php",
        prose: forms(&[SLASHES, QUOTES]),
        named: forms(&[NAMED_AS_CLASS]),
        by_folder: false,
        patterns: Some(Patterns {
            case: forms(&[
                r"\bfunction\s+(test\w*)",
                r"#\[Test\][^;{]*?function\s+(\w+)",
                r#"^(?:it|test)\(["']([^"']*)"#,
            ]),
            mark: forms(&[r"\bmarkTest(?:Skipped|Incomplete)\(|\}\)->(?:skip|only)\("]),
        }),
    },
    Language {
        extensions: "swift",
        prose: forms(&[SLASHES, TRIPLES, QUOTES]),
        named: forms(&[NAMED_AS_CLASS]),
        by_folder: true,
        patterns: Some(Patterns {
            case: forms(&[r"@Test\b[^{]*?\bfunc\s+(\w+)", r"\bfunc\s+(test\w*)"]),
            mark: forms(&[
                r"\bXCTSkip\w*|\bXCTExpectFailure\b|@(?:Test|Suite)\([^{]*?\.disabled\b",
            ]),
        }),
    },
    Language {
        extensions: "sh bash bats",
        prose: forms(&[QUOTES, HASH]),
        named: forms(&[r"\.bats$|(?:^|/)(?:tests?|test[_-][^/]*|[^/]*[._]test)\.[a-z]+$"]),
        by_folder: true,
        patterns: Some(Patterns {
            case: forms(&[r#"^@test\s+["']([^"']*)"#, r"^(test_\w+)\s*\(\)"]),
            mark: forms(&[r#"^[ \t]*skip(?:[ \t\r]*$| +["'])"#]),
        }),
    },
];

#[derive(PartialEq)]
enum Strings {
    Kept,
    Blanked,
}

impl Language {
    /// The language of a file, by its extension.
    pub fn of(path: &str) -> Option<&'static Self> {
        let (_, extension) = split_path(path).1.rsplit_once('.')?;
        LANGUAGES.iter().find(|language| among(extension, language.extensions))
    }

    /// `text` with spaces in place of its comments. No byte moves.
    pub fn without_comments(&self, text: &str) -> String {
        self.blank(text, Strings::Kept)
    }

    /// The tests and marks that the language's patterns find. A test is taken to run on until the
    /// next, and no assertion is counted.
    pub fn match_tests(&self, text: &str) -> TestFile {
        static CONDITION: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"\b(?:if|unless)\b|OnOs|If|Unless|assume"));
        let Some(patterns) = &self.patterns else { return TestFile::default() };
        let code = self.blank(text, Strings::Blanked);
        let heads: Vec<_> = (patterns.case.get().captures_iter(&code))
            .filter_map(|head| Some((head.get(0)?, head.iter().skip(1).flatten().next()?)))
            .collect();
        let mut tests = Vec::new();
        for (at, (head, name)) in heads.iter().enumerate() {
            let end = heads.get(at + 1).map_or(text.len(), |(next, _)| next.start());
            let name = text[name.range()].to_owned();
            tests.push(Test {
                name,
                span: head.start()..end,
                body: head.end()..end,
                assertions: 0,
            });
        }
        let mark = |found: regex::Match| {
            let start = found.end() - found.as_str().trim_start().len();
            let line = code[start..].lines().next().unwrap_or_default();
            // An attribute stands before its test's name; a call stands in its head or body.
            let test = if line.starts_with(['@', '#', '[']) {
                tests.iter().find(|test| test.body.start > start)
            } else {
                tests.iter().rfind(|test| test.span.start <= start)
            };
            let covers = test.map_or(0..text.len(), |test| test.span.clone());
            Mark { kind: MarkKind::Skip, start, covers, is_conditional: CONDITION.is_match(line) }
        };
        let marks = patterns.mark.get().find_iter(&code).map(mark).collect();
        TestFile { tests, marks }
    }

    fn blank(&self, text: &str, strings: Strings) -> String {
        static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| pattern("^(?://go:build |#!/)"));
        let spaces = |text: &str| {
            String::from_iter(text.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }))
        };
        let blank = |found: &Captures| match &found[0] {
            found if DIRECTIVE.is_match(found) => found.to_owned(),
            found if found.trim_start().starts_with(['/', '#', '=']) => spaces(found),
            found if strings == Strings::Kept => found.to_owned(),
            found if found.starts_with('\\') => spaces(found),
            found => format!("\"{}\"", spaces(&found[1..found.len() - 1])),
        };
        self.prose.get().replace_all(text, blank).into_owned()
    }
}
