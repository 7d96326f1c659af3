//! Makes text from anywhere safe for a header line, a code block, a ref or a path.

use chrono::{DateTime, SecondsFormat, Utc};

/// The most characters of a reason that a header line holds.
pub(crate) const MAX_VALUE: usize = 4000;
const MAX_SLUG: usize = 40;

/// The text on one line, with single spaces and no control characters, cut with `…` to `limit`
/// characters.
pub fn one_line(text: &str, limit: usize) -> String {
    let is_plain_word =
        |word: &str| !word.is_empty() && word.bytes().all(|it| it.is_ascii_graphic());
    if text.len() <= limit && text.split(' ').all(is_plain_word) {
        return text.into();
    }
    let visible: String = text.chars().filter(|c| !is_invisible(*c)).collect();
    let words = visible
        .split(|c: char| c.is_whitespace() || c.is_control())
        .filter(|word| !word.is_empty());
    let line = words.collect::<Vec<_>>().join(" ");
    if line.chars().count() <= limit {
        return line;
    }
    let Some(room) = limit.checked_sub(1) else { return String::new() };
    format!("{}…", line.chars().take(room).collect::<String>().trim_end())
}

/// Zero-width and text-direction marks, which could make a line look like a different one.
fn is_invisible(c: char) -> bool {
    matches!(c, '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
}

/// The text in a code block that it cannot close. There is no line break after the block.
pub fn fence(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let marks = "`".repeat(longest.max(2) + 1);
    format!("{marks}\n{}\n{marks}", text.trim_end_matches(['\r', '\n']))
}

/// Lower-case ASCII words joined by dashes, safe in a ref and a path. It may be empty.
pub fn slug(text: &str) -> String {
    let plain: String = text.to_lowercase().chars().filter_map(unaccented).collect();
    let mut words =
        plain.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut slug: String = words.next().unwrap_or_default().chars().take(MAX_SLUG).collect();
    for word in words {
        if slug.len() + 1 + word.len() > MAX_SLUG {
            break;
        }
        slug = format!("{slug}-{word}");
    }
    slug
}

fn unaccented(c: char) -> Option<char> {
    Some(match c {
        '\'' | '’' | '\u{300}'..='\u{36f}' => return None,
        'à'..='å' => 'a',
        'ç' => 'c',
        'è'..='ë' => 'e',
        'ì'..='ï' => 'i',
        'ñ' => 'n',
        'ò'..='ö' | 'ø' => 'o',
        'ß' => 's',
        'ù'..='ü' => 'u',
        other => other,
    })
}

/// The text with `\n` for every line ending, and no byte order mark.
pub(crate) fn unix(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// The text without colour codes and control characters. Whatever any reader takes for a line break
/// becomes `\n`.
pub(crate) fn printable(text: &str) -> String {
    let text = unix(text).replace(['\u{b}', '\u{c}', '\u{85}', '\u{2028}', '\u{2029}'], "\n");
    let mut pieces = text.split("\u{1b}[");
    let first = pieces.next().unwrap_or_default();
    let uncoloured = pieces.map(|piece| {
        let end = piece.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';' || c == '?');
        end.strip_prefix(|c: char| c.is_ascii_alphabetic()).unwrap_or(piece)
    });
    let chars = [first].into_iter().chain(uncoloured).flat_map(str::chars);
    chars.filter(|c| matches!(c, '\n' | '\t') || !(c.is_control() || *c == '\u{feff}')).collect()
}

/// The text without the blank lines before it and the white space after it.
pub(crate) fn trim_lines(text: &str) -> &str {
    let blank = &text[..text.len() - text.trim_start().len()];
    text[blank.rfind('\n').map_or(0, |at| at + 1)..].trim_end()
}

pub(crate) fn digest(text: &str) -> String {
    sha1_smol::Sha1::from(text).digest().to_string()[..12].to_owned()
}

/// Whether it is a git object's id, perhaps shortened.
pub(crate) fn is_hex_id(text: &str) -> bool {
    (7..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub(crate) fn write_time(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::AutoSi, true)
}

pub(crate) fn read_time(text: &str) -> Option<DateTime<Utc>> {
    DateTime::parse_from_rfc3339(text).ok().map(|time| time.to_utc())
}

/// The last `count` lines of a command's output, without the blank ones at its end.
pub fn last_lines(text: &str, count: usize) -> String {
    let lines: Vec<&str> = text.trim_end().lines().collect();
    lines[lines.len().saturating_sub(count)..].join("\n")
}
