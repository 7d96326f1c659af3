//! Finds a ticket's title, status and lists of blockers, in whichever way they are labelled.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag};
use regex::Regex;

static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    let lead = r"^[\s\u{feff}>]*(?<heading>#+\s+)?(?:[-*+]\s+)?";
    let name = r"(?<bold>[*_]{1,2})?(?<name>\p{Alphabetic}[\w -]{0,24}?)";
    Regex::new(&format!(
        r"{lead}{name}[*_]{{0,2}}\s*(?:(?<colon>[:：])[*_]{{0,2}}\s*(?<value>.*?))?\s*$"
    ))
    .expect("a valid pattern")
});
static BULLET: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?<indent>\s*)(?:[-*+]|[1-9]\d?[.)])\s+(?<box>\[[ xX]\]\s*)?")
        .expect("a valid pattern")
});
static STATUS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?i)\b(?:ready for (?:agent|human)|to do|in progress|needs (?:info|triage)|[a-z][a-z0-9]*(?:[-_][a-z0-9]+)*)",
    )
    .expect("a valid pattern")
});

const BLOCKED_BY: [&str; 5] = ["blockedby", "dependson", "blockers", "blocker", "dependencies"];

/// One entry under `Blocked by`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub text: String,
    /// A bullet below a bullet, which may be only a remark on that.
    pub nested: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Fields {
    pub title: Option<String>,
    /// The bytes of the status's word.
    pub status: Option<Range<usize>>,
    pub blockers: Vec<Entry>,
}

struct Line<'a> {
    start: usize,
    text: &'a str,
}

struct Label {
    key: String,
    heading: bool,
    bold: bool,
    /// Where the value is in the line.
    value: Range<usize>,
}

fn label(line: &str) -> Option<Label> {
    let found = LABEL.captures(line)?;
    let heading = found.name("heading").is_some();
    let bold = found.name("bold").is_some();
    let key = found["name"].to_lowercase().replace([' ', '-', '_'], "");
    let value = found.name("value").map_or(line.len()..line.len(), |value| value.range());
    (heading || bold || found.name("colon").is_some()).then_some(Label {
        key,
        heading,
        bold,
        value,
    })
}

pub(crate) fn read(text: &str) -> Fields {
    // A zero-width space is no white space to Unicode, but it hides a label just as well.
    let plain = relay_protocol::plain_spaces(text).replace('\u{200b}', " ");
    let mut fields = read_plain(&plain);
    // The two texts have the same number of characters, but not of bytes.
    let written_at = |byte: usize| {
        text.char_indices().nth(plain[..byte].chars().count()).map_or(text.len(), |(at, _)| at)
    };
    fields.status = fields.status.map(|word| written_at(word.start)..written_at(word.end));
    fields
}

fn read_plain(text: &str) -> Fields {
    // A lone CR ends a line too. Every byte keeps its place.
    let text = &text
        .replace('\r', "\n")
        .char_indices()
        .map(|(at, c)| if text[at..].starts_with("\r\n") { '\r' } else { c })
        .collect::<String>();
    let mut fields = Fields::default();
    let mut quoted = Vec::new();
    let skipped = text.len() - text.trim_start_matches('\u{feff}').len();
    for (event, range) in
        Parser::new_ext(&text[skipped..], Options::ENABLE_YAML_STYLE_METADATA_BLOCKS)
            .into_offset_iter()
    {
        let range = range.start + skipped..range.end + skipped;
        match event {
            Event::Start(Tag::CodeBlock(_)) => quoted.push(range),
            Event::Start(Tag::HtmlBlock)
                if text[range.clone()].trim_start().starts_with("<!--") =>
            {
                quoted.push(range)
            }
            Event::Start(Tag::Heading { level: HeadingLevel::H1, .. })
                if fields.title.is_none() =>
            {
                fields.title = text[range]
                    .lines()
                    .next()
                    .map(|line| line.trim_start_matches('#').trim().into());
            }
            _ => {}
        }
    }
    let mut end = 0;
    let lines = text.split_inclusive('\n').map(|line| {
        end += line.len();
        let is_quoted =
            quoted.iter().any(|range| range.start < end && end - line.len() < range.end);
        Line { start: end - line.len(), text: if is_quoted { "" } else { line.trim_end() } }
    });
    // History is appended under `## Comments`, where it quotes old statuses and blockers.
    let lines: Vec<Line> = lines
        .take_while(|line| {
            !label(line.text).is_some_and(|label| label.heading && label.key == "comments")
        })
        .collect();
    for (at, line) in lines.iter().enumerate() {
        let Some(label) = label(line.text) else { continue };
        if label.key == "status" && fields.status.is_none() {
            let below = lines[at + 1..]
                .iter()
                .find(|line| !line.text.is_empty())
                .filter(|_| label.heading && label.value.is_empty());
            let (start, value) = below
                .map_or((line.start + label.value.start, &line.text[label.value]), |line| {
                    (line.start, line.text)
                });
            // A word that other words come before is no status.
            let word = STATUS
                .find(value)
                .filter(|word| !value[..word.start()].contains(char::is_alphanumeric));
            fields.status = Some(word.map_or(start..start + value.len(), |word| {
                start + word.start()..start + word.end()
            }));
        } else if BLOCKED_BY[..if label.heading { 3 } else { 5 }].contains(&label.key.as_str()) {
            fields.blockers.extend(entries(
                &label,
                &line.text[label.value.clone()],
                &lines[at + 1..],
            ));
        }
    }
    fields
}

/// The value after a label, with the lines that continue it. A heading's is its whole section.
fn entries(own_label: &Label, value: &str, below: &[Line]) -> Vec<Entry> {
    let section = own_label.heading;
    let mut entries: Vec<Entry> =
        Vec::from_iter((!value.is_empty()).then(|| Entry { text: value.into(), nested: false }));
    let mut gap = false;
    let mut indent = None;
    for Line { text, .. } in below {
        let bullet = BULLET.captures(text);
        let plain = text.trim();
        let is_field = label(text).is_some_and(|label| {
            let known = ["status", "type", "blocks", "blocking"].contains(&label.key.as_str());
            let names_ticket = label.key.contains(|c: char| c.is_ascii_digit())
                || ["none", "nothing"].contains(&label.key.as_str());
            known
                || !names_ticket
                    && (!section && (bullet.is_none() || label.bold && !value.is_empty())
                        || label.bold && bullet.is_none())
        });
        let is_heading = plain.starts_with('#') && plain.trim_start_matches('#').starts_with(' ');
        let is_box = bullet.as_ref().is_some_and(|bullet| bullet.name("box").is_some()) && !section;
        let goes_on = section || !gap || entries.is_empty() && bullet.is_some();
        if plain.is_empty() {
            gap = true;
            continue;
        } else if is_field || is_heading || is_box || plain.starts_with("---") || !goes_on {
            break;
        }
        match (bullet, entries.last_mut()) {
            (Some(bullet), _) => {
                let nested = bullet["indent"].len() > *indent.get_or_insert(bullet["indent"].len());
                entries.push(Entry { text: text[bullet[0].len()..].into(), nested });
            }
            (None, Some(last)) if !gap => last.text += &format!("\n{plain}"),
            (None, _) => entries.push(Entry { text: plain.into(), nested: false }),
        }
        gap = false;
    }
    entries
}
