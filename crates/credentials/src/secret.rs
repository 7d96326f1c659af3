//! One known credential, in each form in which a program might write it.

use std::collections::BTreeSet;
use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// A shorter form counts only as a whole word, since it may well be part of another.
const DISTINCTIVE: usize = 12;
/// A shorter piece of base64 occurs by chance in any large image or font.
const SHORTEST_ENCODED: usize = 8;
/// Hiding a shorter value wherever it occurs would garble ordinary text.
const SHORTEST_HIDDEN: usize = 8;

/// The characters that most libraries percent-encode, and those that JavaScript does.
const STRICT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const JAVASCRIPT: &AsciiSet =
    &STRICT.remove(b'!').remove(b'*').remove(b'\'').remove(b'(').remove(b')');

/// A credential's value.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret {
    value: String,
    /// The value as it is, escaped in a string, and encoded for an address.
    written: BTreeSet<String>,
    /// The value in base64 and in hexadecimal, which may be any part of a longer text that is
    /// broken into lines.
    encoded: BTreeSet<String>,
}

impl Secret {
    pub fn new(value: &str) -> Self {
        let in_address = utf8_percent_encode(value, STRICT).to_string();
        let written = [
            value.to_owned(),
            value.replace('\\', "\\\\").replace('"', "\\\""),
            value
                .replace('&', "&amp;")
                .replace('<', "&lt;")
                .replace('>', "&gt;")
                .replace('"', "&quot;"),
            utf8_percent_encode(value, JAVASCRIPT).to_string(),
            in_address.replace("%20", "+"),
            in_address.replace("%2F", "/"),
            in_address,
        ];
        let mut encoded =
            BTreeSet::from([value.bytes().map(|byte| format!("{byte:02x}")).collect::<String>()]);
        for offset in 0..3 {
            let base64 = base64_after(offset, value);
            encoded.extend([base64.replace('+', "-").replace('/', "_"), base64]);
        }
        encoded.retain(|form| form.len() >= SHORTEST_ENCODED);
        Self { value: value.into(), written: written.into(), encoded }
    }

    pub fn value(&self) -> &str {
        &self.value
    }

    /// The forms that are long enough to be hidden wherever they occur.
    pub fn forms_to_hide(&self) -> impl Iterator<Item = &String> {
        self.written.iter().chain(&self.encoded).filter(|form| form.len() >= SHORTEST_HIDDEN)
    }

    /// The first line that holds it, counted from 1, and the form that it has there.
    pub fn find_in(&self, text: &SearchedText) -> Option<(usize, &str)> {
        for form in &self.written {
            let counts = |start: &usize| {
                form.len() >= DISTINCTIVE || is_whole_word(text.whole, *start, form.len())
            };
            if let Some(start) =
                text.whole.match_indices(form.as_str()).map(|(start, _)| start).find(counts)
            {
                return Some((text.whole[..start].matches('\n').count() + 1, form));
            }
        }
        self.encoded.iter().find_map(|form| {
            let start = text.joined.find(form.as_str())?;
            Some((
                text.line_starts.partition_point(|line_start| *line_start <= start),
                form.as_str(),
            ))
        })
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secret").finish_non_exhaustive()
    }
}

/// A text that is ready to be searched for many secrets.
#[derive(Clone, Debug)]
pub struct SearchedText<'a> {
    whole: &'a str,
    /// The lines without their indentation and line breaks, and where each starts in that.
    joined: String,
    line_starts: Vec<usize>,
}

impl<'a> SearchedText<'a> {
    pub fn new(whole: &'a str) -> Self {
        let mut text = Self { whole, joined: String::new(), line_starts: Vec::new() };
        for line in whole.lines() {
            text.line_starts.push(text.joined.len());
            text.joined.push_str(line.trim());
        }
        text
    }
}

/// The base64 characters that depend only on `value`, when it starts `offset` bytes into a group of
/// three.
fn base64_after(offset: usize, value: &str) -> String {
    let bytes = [&vec![0; offset], value.as_bytes()].concat();
    let first = (offset * 8).div_ceil(6);
    let end = bytes.len() * 8 / 6;
    STANDARD_NO_PAD.encode(bytes).get(first..end).unwrap_or_default().into()
}

fn is_whole_word(text: &str, start: usize, length: usize) -> bool {
    let before = &text[..start];
    // An encoded `:` or `=` ends in a letter, and yet separates two words.
    let follows_escape = before.len() >= 3 && before.as_bytes()[before.len() - 3] == b'%';
    let starts_word = follows_escape || !before.ends_with(char::is_alphanumeric);
    starts_word && !text[start + length..].starts_with(char::is_alphanumeric)
}
