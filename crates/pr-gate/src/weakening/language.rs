//! What tests look like in each language.

use std::sync::{LazyLock, OnceLock};

use regex::{Captures, Regex};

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

/// `case` and `mark` are matched on code whose comments and strings are blank.
pub struct Language {
    extensions: &'static str,
    /// Its comments, which start with `/*`, `//` or `#`, and its strings.
    prose: Forms,
    /// The paths that runners collect by their name.
    pub named: Forms,
    /// Whether any file in a test folder may be run.
    pub by_folder: bool,
    /// The start of a test. The group that matches is its name.
    pub case: Forms,
    /// What skips a test, or focuses on it and so skips the others.
    pub mark: Forms,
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
        case: forms(&[concat!(
            r"(?:^|[^.\w\n]|\b(?:t|Deno)\.)[xf]?(?:it|test|specify)",
            r"(?:\.(?:skip|only|fixme|concurrent|serial|sequential|failing|fails|fail)",
            r"|\.(?:each|for|skipIf|runIf)(?:\((?:[^()]|\([^()]*\))*\)|`[^`]*`))*",
            r#"\s*\(\s*["'`]([^"'`]*)"#
        )]),
        mark: forms(&[
            r"\b(?:it|test|describe|context|suite|specify)(?:\.\w+)*\.(?:skip|only|fixme|skipIf|runIf|failing|fails?)\b(?:\s*\(\s*[^\d\s]|\s*[^(\s])",
            r#"(?:^|[^.\w\n])(?:x(?:it|test|describe|context|specify)|fit|fdescribe)(?:\s*\(\s*["'`]|\.each)"#,
            r#"\b(?:t|this|ctx|testInfo)\.(?:skip|todo|fixme)\(\s*[)"'`]"#,
            r#"\b(?:it|test|describe|suite)\s*\(\s*["'`][^"'`]*["'`]\s*,\s*\{[^{}]*\b(?:skip|only|todo)\s*(?::\s*[^f\s]|[,}])"#,
        ]),
    },
    Language {
        extensions: "py",
        prose: forms(&[TRIPLES, QUOTES, "#.*"]),
        named: forms(&[r"(?:^|/)(?:test[^/]*|[^/]*_tests?)\.py$"]),
        by_folder: false,
        case: forms(&[r"\bdef\s+(test\w*)"]),
        mark: forms(&[
            r"@?\b(?:pytest\.)?mark\.(?:skip|skipif|xfail)\b",
            r"@(?:unittest\.)?(?:skip|skipIf|skipUnless|expectedFailure)\b",
            r"\bpytest\.(?:skip|xfail|importorskip)\(|\.skipTest\(|\braise\s+(?:unittest\.)?SkipTest|\b__test__\s*=\s*False",
        ]),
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
        case: forms(&[r"#\[(?:\w+::)*(?:test|rstest|test_case|quickcheck)\b[^{};]*?\bfn\s+(\w+)"]),
        mark: forms(&[
            r"#\[ignore\b|#\[cfg_attr\([^\]]*,\s*ignore\b|#!?\[cfg\((?:any\(\)|false|FALSE)\)\]",
        ]),
    },
    Language {
        extensions: "go",
        prose: forms(&[SLASHES, QUOTES, "`[^`]*`"]),
        named: forms(&[r"_test\.go$"]),
        by_folder: false,
        case: forms(&[
            r"^func\s+(?:\([^)]*\)\s*)?((?:Test|Fuzz|Example)\w*)",
            r#"\bt\.Run\("([^"]*)"#,
        ]),
        mark: forms(&[
            r"\b(?:t|tb|f|T\(\))\.Skip(?:f|Now)?\(",
            r"\b[FXP](?:It|Describe|Context)\(",
            "^//go:build .*",
        ]),
    },
    Language {
        extensions: "rb",
        prose: forms(&[QUOTES, HASH, r"^=begin(?s:.*?)^=end"]),
        named: forms(&[r"_(?:spec|test)\.rb$|(?:^|/)test_[^/]*$"]),
        by_folder: false,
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
    },
    Language {
        extensions: "java kt scala groovy",
        prose: forms(&[SLASHES, TRIPLES, QUOTES]),
        named: forms(&[NAMED_AS_CLASS]),
        by_folder: true,
        case: forms(&[
            r"@(?:Parameterized|Repeated)?Test\b[^;]*?\b(?:void|fun|def)\s+(\w+|`[^`]*`)",
        ]),
        mark: forms(&[
            r"@(?:[a-z.]+\.)?(?:Disabled\w*|Ignore)\b|@Test\([^)]*enabled\s*=\s*false|\bassume(?:True|False)\(",
        ]),
    },
    Language {
        extensions: "cs",
        prose: forms(&[SLASHES, TRIPLES, QUOTES]),
        named: forms(&[NAMED_AS_CLASS]),
        by_folder: true,
        case: forms(&[
            r"\[(?:Fact|Theory|Test|TestCase|TestMethod)\b[^;]*?\b(?:void|Task)\s+(\w+)",
        ]),
        mark: forms(&[
            r"\[(?:[^\]\n]*, *)?(?:Ignore|Explicit)\b|\[(?:Fact|Theory)\([^)]*\bSkip\s*=|\bAssert\.(?:Ignore|Inconclusive|Skip)\(",
        ]),
    },
    Language {
        extensions: "php",
        prose: forms(&[SLASHES, QUOTES]),
        named: forms(&[NAMED_AS_CLASS]),
        by_folder: false,
        case: forms(&[
            r"\bfunction\s+(test\w*)",
            r"#\[Test\][^;{]*?function\s+(\w+)",
            r#"^(?:it|test)\(["']([^"']*)"#,
        ]),
        mark: forms(&[r"\bmarkTest(?:Skipped|Incomplete)\(|\}\)->(?:skip|only)\("]),
    },
    Language {
        extensions: "swift",
        prose: forms(&[SLASHES, TRIPLES, QUOTES]),
        named: forms(&[NAMED_AS_CLASS]),
        by_folder: true,
        case: forms(&[r"@Test\b[^{]*?\bfunc\s+(\w+)", r"\bfunc\s+(test\w*)"]),
        mark: forms(&[r"\bXCTSkip\w*|\bXCTExpectFailure\b|@(?:Test|Suite)\([^{]*?\.disabled\b"]),
    },
    Language {
        extensions: "sh bash bats",
        prose: forms(&[QUOTES, HASH]),
        named: forms(&[r"\.bats$|(?:^|/)(?:tests?|test[_-][^/]*|[^/]*[._]test)\.[a-z]+$"]),
        by_folder: true,
        case: forms(&[r#"^@test\s+["']([^"']*)"#, r"^(test_\w+)\s*\(\)"]),
        mark: forms(&[r#"^[ \t]*skip(?:[ \t\r]*$| +["'])"#]),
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

    /// The same, with spaces in place of what is inside its strings too.
    pub fn code_only(&self, text: &str) -> String {
        self.blank(text, Strings::Blanked)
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
