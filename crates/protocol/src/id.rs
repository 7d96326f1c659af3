//! A brief's identity, and the `#62 — title` that names it in a header.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

use crate::label::{DASHES, after_separator, unwrapped};
use crate::natural_order;
use crate::problem::{Problem, quoted};
use crate::text::{digest, one_line};

const MAX_ID: usize = 64;
const MAX_KEY: usize = 80;

/// The word after `#`, such as `62` or `7-merge`. Letter case and leading zeros make no difference.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct BriefId(String);

impl BriefId {
    /// Reads an identity, with or without its `#`. The template's placeholder `N` gives `None`.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let word = text.strip_prefix('#').unwrap_or(text);
        let is_valid = word.starts_with(char::is_alphanumeric)
            && word.chars().all(is_id_char)
            && !word.ends_with(['.', '-'])
            && word.chars().count() <= MAX_ID;
        (is_valid && !word.eq_ignore_ascii_case("n")).then(|| Self(word.to_owned()))
    }

    pub fn from_number(number: u64) -> Self {
        Self(number.to_string())
    }

    /// The digits that it starts with.
    pub fn number(&self) -> Option<u64> {
        self.0.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    }

    /// A name for files and git refs. Two identities have the same key only if they are equal.
    pub fn key(&self) -> String {
        let spell = |byte: u8| match byte {
            b'a'..=b'z' | b'0'..=b'9' | b'-' => char::from(byte).to_string(),
            _ => format!("_{byte:02x}"),
        };
        let key: String = self.folded().bytes().map(spell).collect();
        if key.len() <= MAX_KEY {
            key
        } else {
            format!("{}__{}", &key[..MAX_KEY / 2], digest(&key))
        }
    }

    fn folded(&self) -> Cow<'_, str> {
        let mut word = self.0.as_str();
        while word.starts_with('0') && word[1..].starts_with(|c: char| c.is_ascii_digit()) {
            word = &word[1..];
        }
        let is_folded = word.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase());
        if is_folded { word.into() } else { word.to_lowercase().into() }
    }
}

fn is_id_char(c: char) -> bool {
    // Many scripts spell words with combining marks, which are not alphanumeric.
    c.is_alphanumeric()
        || matches!(c, '-' | '_' | '.' | '\u{300}'..='\u{36f}' | '\u{900}'..='\u{eff}' | '\u{3099}')
}

/// Splits the value of a `Brief:` line into the identity and the title.
pub(crate) fn read_name(value: &str) -> Result<(Option<BriefId>, String), Problem> {
    let value = one_line(unwrapped(value), usize::MAX);
    let bare = value.trim_start_matches(['*', '`']);
    let marked = bare.strip_prefix('#').map(str::trim_start);
    let text = marked.unwrap_or(bare);
    let word =
        text.split(|c| !is_id_char(c)).next().unwrap_or_default().trim_end_matches(['.', '-']);
    let rest = text[word.len()..].trim_start_matches(['*', '`']);
    // Without a `#`, "62 — Fix it" has a number and "404 page" has none.
    let numbered = word.parse::<u64>().is_ok()
        && (rest.is_empty() || rest.trim_start().starts_with(DASHES) || rest.starts_with(": "));
    if marked.is_none() && !numbered {
        return Ok((None, value));
    }
    let id = BriefId::parse(word);
    if id.is_none() && !word.eq_ignore_ascii_case("n") {
        let hint = format!(
            "write `Brief: #62 — title`, with one word of at most {MAX_ID} letters, digits and dashes"
        );
        return Err(Problem::new(
            format!("{} does not start with a brief's number", quoted(&value)),
            hint,
        ));
    }
    Ok((id, after_separator(rest).to_owned()))
}

/// The value of a `Brief:` line.
pub(crate) fn write_name(id: Option<&BriefId>, title: &str) -> String {
    let id = id.map_or("N", |id| &id.0);
    if title.is_empty() { format!("#{id}") } else { format!("#{id} — {title}") }
}

impl PartialEq for BriefId {
    fn eq(&self, other: &Self) -> bool {
        self.folded() == other.folded()
    }
}

impl Eq for BriefId {}

impl Hash for BriefId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.folded().hash(state);
    }
}

impl Ord for BriefId {
    fn cmp(&self, other: &Self) -> Ordering {
        natural_order(&self.folded(), &other.folded())
    }
}

impl PartialOrd for BriefId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for BriefId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl From<BriefId> for String {
    fn from(id: BriefId) -> Self {
        id.0
    }
}

impl TryFrom<String> for BriefId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(&text).ok_or_else(|| format!("{} is not a brief's number", quoted(&text)))
    }
}
