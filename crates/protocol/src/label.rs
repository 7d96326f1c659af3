//! One `Name: value` line, in the shapes in which people and agents write it.

use crate::markdown::{bullet, heading};

pub(crate) const DASHES: [char; 7] = ['-', '‐', '‑', '‒', '–', '—', '−'];

/// A line that starts with a name and a colon.
#[derive(Clone, Debug)]
pub(crate) struct Label<'a> {
    pub name: &'a str,
    /// The name as [`key`] gives it.
    pub key: String,
    pub value: &'a str,
}

impl<'a> Label<'a> {
    /// Reads a plain, bold, bulleted or heading line.
    pub fn read(line: &'a str) -> Option<Self> {
        let line =
            heading(line).map(|(_, text)| text).or_else(|| bullet(line)).unwrap_or(line).trim();
        let bare = line.trim_start_matches(['*', '_']);
        let marks = &line[..line.len() - bare.len()];
        let (name, mut value) = bare.split_once([':', '：'])?;
        let name = name.trim_end();
        let name = name.strip_suffix(marks).unwrap_or_else(|| {
            value =
                value.strip_prefix(marks).or_else(|| value.strip_suffix(marks)).unwrap_or(value);
            name
        });
        let name = name.trim_matches('"').trim();
        let is_name = name.starts_with(char::is_alphabetic)
            && name.len() <= 40
            && name.split_whitespace().count() <= 3
            && name.chars().all(|c| {
                c.is_alphanumeric() || c.is_whitespace() || c == '_' || DASHES.contains(&c)
            });
        (is_name && !value.starts_with("//")).then(|| Self {
            name,
            key: key(name),
            value: value.trim(),
        })
    }
}

/// A name without its case and punctuation, so that `Blocked by` and `blocked_by` are one line.
pub(crate) fn key(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// A value without the quotes or emphasis around the whole of it.
pub(crate) fn unwrapped(value: &str) -> &str {
    const PAIRS: [(&str, &str); 8] = [
        ("**", "**"),
        ("*", "*"),
        ("__", "__"),
        ("`", "`"),
        ("\"", "\""),
        ("'", "'"),
        ("“", "”"),
        ("‘", "’"),
    ];
    PAIRS.iter().fold(value.trim(), |value, (open, close)| {
        let inner = value.strip_prefix(open).and_then(|rest| rest.strip_suffix(close));
        inner.filter(|inner| !inner.contains(close)).map_or(value, str::trim)
    })
}

/// A value without a YAML or HTML comment after it.
pub(crate) fn uncommented(value: &str) -> &str {
    let yaml = value
        .match_indices(" # ")
        .find(|(at, _)| !value[at + 3..].starts_with(|c: char| c.is_ascii_digit()));
    let value = yaml.map_or(value, |(at, _)| &value[..at]);
    value.split("<!--").next().unwrap_or_default().trim()
}

/// The text after one leading dash, colon or comma.
pub(crate) fn after_separator(text: &str) -> &str {
    let text = text.trim();
    text.strip_prefix([':', ',', ';', '.'])
        .unwrap_or_else(|| text.trim_start_matches(DASHES))
        .trim_start()
}

/// A value's first word in capitals, without emphasis or a sign before it, and the rest.
pub(crate) fn first_word(value: &str) -> (String, &str) {
    let sign = |c: char| "*_`\"' ".contains(c) || !(c.is_ascii() || c.is_alphanumeric());
    let text = unwrapped(value).trim_start_matches(sign);
    let (word, rest) =
        text.split_at(text.find(|c: char| !c.is_alphanumeric()).unwrap_or(text.len()));
    (word.to_uppercase(), rest.trim_start_matches(['*', '_', '`', '"', '\'']).trim())
}

/// Whether a value says that there is nothing: `none`, `n/a`, a dash.
pub(crate) fn is_nothing(value: &str) -> bool {
    match key(value).as_str() {
        "" => !value.contains(['*', '?', '#']),
        word => {
            ["none", "na", "no", "nothing", "null", "nil"].contains(&word) && !value.contains('?')
        }
    }
}

/// A pull request's number, from `#23`, `23` or its address, with any remark after it.
pub(crate) fn pr_number(value: &str) -> Option<u64> {
    let value = crate::plain_spaces(value);
    let value = unwrapped(&value);
    let value = value.strip_prefix("PR").unwrap_or(value).trim_start_matches(['#', '[', '*', ' ']);
    let (first, remark) = value.split_once([' ', ']', '*']).unwrap_or((value, ""));
    let number = match first.split_once("/pull/").or_else(|| first.split_once("/pulls/")) {
        Some((_, path)) => path.split(['/', '#', '?', '>']).next()?,
        None => first.trim_end_matches('.'),
    };
    let only_remark =
        remark.is_empty() || remark.starts_with(['(', '*']) || remark.starts_with(DASHES);
    number.parse().ok().filter(|_| only_remark)
}
