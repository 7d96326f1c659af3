//! Reads names and values from a file whose format is not known.
//!
//! A parser for one format is not enough. A value may hold another format, such as a connection
//! string in JSON, and a malformed file still holds its secrets. If it is unclear where a value
//! ends, every possible value is returned.

use std::sync::LazyLock;

use regex::Regex;

use super::pattern;

/// A name and what separates it from its value: `name=`, `"name": ` or `'name' => `.
static NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"([A-Za-z_][\w.-]*)\\?["']?\]?[^\S\n]*(?:=>|[:?]?=|:)[^\S\n]*"#));
/// Formats in which the name is followed by something else. Each gives the name, and then the
/// value.
static OTHER_FORMS: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    [
        // A call, such as PHP's `define('name', 'value')`.
        r#"\(\s*["']([\w.-]+)["'],\s*["']([^\n]+?)["']\s*\)"#,
        // XML.
        r"<([\w.-]+)>\s*([^<\s][^<\n]*?)\s*</",
        // A name and a value as two entries, as in Kubernetes and .NET.
        r#"\b(?:name|key)"?\s*[:=]\s*"?([\w.-]+)"?,?\s+"?value"?\s*[:=]\s*"?([^"\n]+)"#,
        // .netrc, a command line, and a server's settings.
        r#"(?i)(?:^|\s|--)([\w-]*(?:password|passwd|requirepass|token|secret))"?[ \t]+"?([^\s"=:]\S*?)"?(?m:$|\s+(?:-|login|machine|account))"#,
        // YAML with the value on the next line.
        r#"(?m)([\w.-]+):[ \t]*[|>]?[+-]?\n[ \t]+(?:- )?["']?([^\s"':]+)["']?$"#,
    ]
    .map(pattern)
});
/// No credential is longer, and a minified file would take very long without a limit.
const LONGEST_VALUE: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Pair {
    pub name: String,
    pub value: String,
}

pub(super) fn pairs(file_name: &str, text: &str) -> Vec<Pair> {
    let text = &text.lines().filter(|line| !is_prose_comment(line)).collect::<Vec<_>>().join("\n");
    let mut pairs = Vec::new();
    let mut add = |name: &str, value: &str| {
        pairs.push(Pair { name: name.into(), value: value.trim().into() })
    };
    for found in NAME.captures_iter(text) {
        let before = &text[..found.get_match().start()];
        let rest = &text[found.get_match().end()..];
        // A colon in a URL does not separate a name from a value.
        if before.ends_with("://") || rest.starts_with("//") && found[0].ends_with(':') {
            continue;
        }
        for value in possible_values(&rest[..rest.floor_char_boundary(LONGEST_VALUE)]) {
            add(&found[1], &value);
        }
    }
    for found in OTHER_FORMS.iter().flat_map(|form| form.captures_iter(text)) {
        add(&found[1], &found[2]);
    }
    if file_name.ends_with("pgpass") {
        text.lines()
            .filter_map(|line| line.splitn(5, ':').nth(4))
            .for_each(|password| add("password", password));
    }
    // A file such as `master.key` or `db_password` holds a value and nothing else.
    let whole = text.trim();
    if !whole.trim_end_matches('=').contains(['\n', '=', ':']) {
        add(file_name.trim_end_matches(".txt"), whole);
    }
    pairs
}

/// What the value at the start of `text` may be.
fn possible_values(text: &str) -> Vec<String> {
    let text = text.strip_prefix('\\').filter(|rest| rest.starts_with('"')).unwrap_or(text);
    if let Some(quote) = text.chars().next().filter(|first| "\"'`".contains(*first)) {
        return quoted(text.trim_start_matches(quote), quote)
            .filter(|_| !is_empty_string(text, quote))
            .unwrap_or_default();
    }
    let line = text.lines().next().unwrap_or_default();
    let without_comment =
        line.split(" #").next().unwrap_or_default().split("\t#").next().unwrap_or_default();
    let without_comment = without_comment.trim_end().trim_end_matches([',', ';']);
    let first_word = line
        .split(|c: char| c.is_whitespace() || ";&,\"'}<".contains(c))
        .next()
        .unwrap_or_default();
    // After a space come either more settings, or more words of a passphrase.
    let after = &without_comment[first_word.len().min(without_comment.len())..];
    let is_passphrase =
        after.starts_with(' ') && !after.contains(['=', '}']) && !after.starts_with(" -");
    if is_passphrase {
        vec![without_comment.into()]
    } else {
        vec![without_comment.into(), first_word.into()]
    }
}

/// Whether the line is a comment in prose, such as `# Token: create one in the dashboard`, rather
/// than a setting that is commented out.
fn is_prose_comment(line: &str) -> bool {
    let is_comment = ["#", ";", "// "].iter().any(|mark| line.trim_start().starts_with(mark));
    is_comment && !line.contains('=') && line.split_whitespace().count() > 3
}

/// Two quotes are an empty string, and three open a long one in TOML.
fn is_empty_string(text: &str, quote: char) -> bool {
    text.chars().take_while(|c| *c == quote).count() == 2
}

/// The text up to the closing quote, as it is written and with its escapes read.
fn quoted(text: &str, quote: char) -> Option<Vec<String>> {
    let mut unescaped = String::new();
    let mut letters = text.char_indices();
    while let Some((at, letter)) = letters.next() {
        if letter == quote {
            return Some(vec![text[..at].into(), unescaped]);
        }
        let is_escape = letter == '\\';
        unescaped.push(if is_escape { letters.next()?.1 } else { letter });
        // In JSON within a string, the escaped quote is the one that closes.
        if is_escape && unescaped.ends_with('"') && text[at + 2..].starts_with([',', '}']) {
            return Some(vec![text[..at].into()]);
        }
    }
    text.lines().next().map(|line| vec![line.into()])
}
