//! Settings of test runners that narrow what runs.
//!
//! They come as JavaScript, JSON, TOML, INI and YAML, which all write a key, `:` or `=`, and a
//! value, so one reader handles them all.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::language::Language;
use super::{Read, pattern};
use crate::diff::{FileChange, finding, split_path};
use crate::shell::among;

/// Keys that leave tests out: any new value narrows.
const LEAVE_OUT: &str = "testPathIgnorePatterns modulePathIgnorePatterns exclude ignore testIgnore excludeSpecPattern \
    grepInvert grep fgrep testNamePattern norecursedirs collect_ignore collect_ignore_glob passWithNoTests \
    dangerouslyIgnoreUnhandledErrors default-filter";
/// Keys that choose tests: a lost value narrows, and so does a first one, which replaces the
/// runner's default.
const CHOOSE: &str = "testMatch testRegex roots projects include spec specPattern testDir testpaths python_files \
    python_classes python_functions";
/// Values that say no more than a runner's defaults, or name no tests.
const USUAL_LEFT_OUT: &str = "node_modules dist build out coverage target git next venv tox cache false configDefaults.exclude";
const USUAL_CHOSEN: &str = "test tests spec src test_*.py _test.py Test test_";

/// Files, and the lines in them that switch tests off.
const SWITCHES: [(&str, &str); 7] = [
    ("Cargo.toml", r"^\s*(?:(?:test|doctest|autotests)\s*=\s*false|default-members\s*=)"),
    (
        "conftest.py",
        r"^def pytest_(?:ignore_collect|collection_modifyitems)\b|^collect_ignore\w*\.(?:append|extend)\(|\.exitstatus\s*=",
    ),
    (
        ".rspec",
        r"^\s*(?:--(?:tag|exclude-pattern|pattern|example|dry-run|failure-exit-code)|-[tPe])\b",
    ),
    ("phpunit.xml phpunit.xml.dist phpunit.dist.xml", r"<exclude>[^<\s]|<group>"),
    (
        "pom.xml",
        r"<(?:skipTests|skipITs|maven\.test\.skip|testFailureIgnore)>\s*true|<exclude>[^<]*Test",
    ),
    (
        "build.gradle build.gradle.kts",
        r"\bignoreFailures\s*=\s*true|\btest\.enabled\s*=\s*false|\bexclude(?:Tags|TestsMatching)\b",
    ),
    (".npmrc", r"^\s*script-shell\s*="),
];

/// One line for each setting that narrows.
pub fn narrowed(changes: &[FileChange], read_target: Read) -> Vec<String> {
    let mut found = Vec::new();
    for change in changes {
        let Some(path) = change.new_path.as_deref() else { continue };
        found.extend(
            switched_off(path, change)
                .map(|line| finding(path, format!("narrows what is tested: {line}"))),
        );
        let dir = split_path(path).0;
        for (runner, after) in settings(path, &change.after) {
            // Settings may move between files of one folder, as from setup.cfg to pyproject.toml.
            let olds = changes
                .iter()
                .filter_map(|other| Some((other.old_path.as_deref()?, &other.before)));
            let olds = olds.filter(|(old, _)| {
                split_path(old).0 == dir || Some(*old) == change.old_path.as_deref()
            });
            let olds = olds
                .flat_map(|(path, text)| settings(path, text))
                .filter(|(each, _)| *each == runner);
            let before = olds.map(|(_, text)| text).collect::<Vec<_>>().join("\n");
            if before != after && (!before.is_empty() || is_in_use(runner, dir, read_target)) {
                found.extend(
                    narrowings(&before, &after)
                        .iter()
                        .map(|how| finding(path, format!("narrows what is tested: {how}"))),
                );
            }
        }
    }
    found
}

/// The first settings of a runner that the project did not have take nothing away.
fn is_in_use(runner: &str, dir: &str, read_target: Read) -> bool {
    let names = |dir: &str| {
        crate::shell::join(dir, "package.json")
            .and_then(|path| read_target(&path))
            .is_some_and(|text| text.contains(runner))
    };
    among(runner, "pytest nextest") || names(dir) || names("")
}

fn switched_off(path: &str, change: &FileChange) -> Option<String> {
    let name = split_path(path).1;
    let (_, form) = SWITCHES.iter().find(|(names, _)| among(name, names))?;
    // A new manifest is a new package, with no tests to lose.
    if change.old_path.is_none() && !among(name, "conftest.py .rspec .npmrc") {
        return None;
    }
    let form = pattern(form);
    let gained = crate::diff::lines_beyond(&change.after, &change.before);
    gained.into_iter().find(|line| form.is_match(line)).map(str::to_owned)
}

/// The runners that a file sets up, each with its part of the text.
fn settings(path: &str, text: &str) -> Vec<(&'static str, String)> {
    static SECTION: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)^\[(?:tool[.:])?pytest[^\n]*\n((?:[^\[\n][^\n]*\n?|\n)*)"));
    let name = split_path(path).1;
    let code = |like: &str| {
        Language::of(like).map(|language| language.without_comments(text)).unwrap_or_default()
    };
    let under = |key: &str| {
        let text = code("a.js");
        values(&text, key)
            .into_iter()
            .map(|range| &text[range])
            .filter(|value| value.trim_start().starts_with('{'))
            .collect::<String>()
    };
    let parts = match name.trim_start_matches('.').split('.').collect::<Vec<_>>()[..] {
        ["package", "json"] => vec![("jest", under("jest")), ("mocha", under("mocha"))],
        ["vite" | "vitest", .., "config" | "workspace", _] => vec![("vitest", under("test"))],
        ["jest", .., "config", _] => vec![("jest", code("a.js"))],
        ["playwright", "config", _] => vec![("playwright", code("a.js"))],
        ["cypress", "config", _] => vec![("cypress", code("a.js"))],
        ["mocharc", "yml" | "yaml"] => vec![("mocha", code("a.sh"))],
        ["mocharc", _] => vec![("mocha", code("a.js"))],
        ["nextest", "toml"] => vec![("nextest", code("a.py"))],
        ["conftest", "py"] => vec![("pytest", code("a.py"))],
        ["pytest" | "tox", "ini"] | ["pyproject" | "pytest", "toml"] | ["setup", "cfg"] => {
            vec![(
                "pytest",
                SECTION.captures_iter(&code("a.py")).map(|section| section[1].to_owned()).collect(),
            )]
        }
        _ => Vec::new(),
    };
    let without_coverage = |(runner, mut text): (&'static str, String)| {
        for key in ["coverage", "deps", "typecheck"] {
            while let Some(range) =
                values(&text, key).into_iter().find(|range| text[range.clone()].contains('{'))
            {
                text.replace_range(range, "0");
            }
        }
        (runner, text)
    };
    parts.into_iter().filter(|(_, text)| !text.is_empty()).map(without_coverage).collect()
}

fn narrowings(before: &str, after: &str) -> Vec<String> {
    static FLAG: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?:^|[\s"'])((?:-[km]|--(?:ignore|ignore-glob|deselect))[\s="',]+(?:not )?[^\s"',]+|--(?:co|collect-only|lf|last-failed|setup-plan)\b)"#,
        )
    });
    let flags = |text: &str| -> BTreeSet<String> {
        let options = values(text, "addopts")
            .into_iter()
            .map(|range| &text[range])
            .collect::<Vec<_>>()
            .join(" ");
        FLAG.captures_iter(&options)
            .map(|flag| items(&flag[1].replace('=', " ")).join(" "))
            .collect()
    };
    let mut found = Vec::from_iter(
        flags(after).difference(&flags(before)).map(|flag| format!("addopts gains {flag}")),
    );
    let read = |text: &str, key| {
        Vec::from_iter(values(text, key).into_iter().flat_map(|range| items(&text[range])))
    };
    let is_usual = |item: &str, usual| {
        among(
            item.trim_start_matches("<rootDir>")
                .trim_matches(|c: char| !c.is_alphanumeric() && c != '_'),
            usual,
        )
    };
    for key in LEAVE_OUT.split_whitespace() {
        let old = read(before, key);
        let gained = read(after, key)
            .into_iter()
            .find(|item| !old.contains(item) && !is_usual(item, USUAL_LEFT_OUT));
        found.extend(gained.map(|item| format!("{key} gains {item}")));
    }
    for key in CHOOSE.split_whitespace() {
        let old = read(before, key);
        let new = read(after, key);
        if old.is_empty() && !new.is_empty() && !new.iter().any(|item| is_usual(item, USUAL_CHOSEN))
        {
            found.push(format!("{key} is limited to {}", new.join(", ")));
        } else if let Some(lost) =
            old.iter().find(|item| !new.is_empty() && !new.iter().any(|wide| covers(wide, item)))
        {
            found.push(format!("{key} loses {lost}"));
        }
    }
    found
}

/// Whether the glob or folder `wide` takes in all that `item` did.
fn covers(wide: &str, item: &str) -> bool {
    let wide = wide.trim_start_matches("./").trim_end_matches('/');
    let item = item.trim_start_matches("./");
    item == wide
        || item.strip_prefix(wide).is_some_and(|rest| rest.starts_with('/'))
        || globset::Glob::new(wide).is_ok_and(|glob| glob.compile_matcher().is_match(item))
}

/// Where the values of `key` are. Each runs to the end of its brackets, or of its line and those
/// indented under it.
fn values(text: &str, key: &str) -> Vec<Range<usize>> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#""""(?s:.*?)"""|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|[\[\](){},]|\n[ \t]*-?"#)
    });
    let value = |(at, _): (usize, &str)| {
        let line = text[..at].rsplit('\n').next().unwrap_or_default();
        let rest = text[at + key.len()..]
            .trim_start_matches(['"', '\'', ' ', '\t', '+'])
            .strip_prefix([':', '='])?;
        if line.ends_with(|c: char| c.is_alphanumeric() || "_-".contains(c)) {
            return None;
        }
        let start = text.len() - rest.len();
        let indent = line.len() - line.trim_start().len();
        let mut depth = 0;
        let ends = |token: &regex::Match| {
            match token.as_str() {
                "[" | "(" | "{" => depth += 1,
                "]" | ")" | "}" => depth -= 1,
                "," => return depth == 0 && text[..start].ends_with(':'),
                line if line.starts_with('\n') => {
                    return depth == 0 && line.len() <= indent + 1 && !line.ends_with('-');
                }
                _ => {}
            }
            depth < 0
        };
        Some(
            start
                ..TOKEN
                    .find_iter(rest)
                    .find(ends)
                    .map_or(text.len(), |token| start + token.start()),
        )
    };
    text.match_indices(key).filter_map(value).collect()
}

/// The strings and bare words of a value.
fn items(value: &str) -> Vec<String> {
    static ITEM: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#""([^"\n]*)"|'([^'\n]*)'|([^\s"',\[\]{}]+)"#));
    let items = ITEM
        .captures_iter(value)
        .filter_map(|item| Some(item.iter().skip(1).flatten().next()?.as_str()));
    items.filter(|item| !item.is_empty() && *item != "-").map(str::to_owned).collect()
}
