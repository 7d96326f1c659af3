//! Finds the header of a brief: which lines belong to it, and where each value ends.

use std::ops::Range;

use super::Line;
use crate::label::{DASHES, Label, first_word, key, unwrapped};
use crate::lifecycle::StoredReasons;
use crate::markdown::{bullet, fence_marks, heading, is_prose, is_rule};
use crate::{Ledger, Status};

/// The header lines that the owner writes and Relay leaves as they are.
const SETTINGS: [&str; 6] = ["model", "specialist", "blockedby", "owns", "targetpr", "kind"];
/// Those of them whose value may be a bulleted list.
pub(super) const LISTS: [&str; 2] = ["blockedby", "owns"];
const SECTIONS: [&str; 4] = ["why", "thework", "completionsignal", "iterationlimit"];
/// A line this long may have been wrapped by its writer.
const FULL_LINE: usize = 60;

/// A header line, with the lines that it wraps onto.
pub(super) struct Field {
    pub name: String,
    pub key: String,
    /// The value on each line, without bullets.
    pub parts: Vec<String>,
    pub lines: Range<usize>,
}

pub(super) struct Header {
    pub fields: Vec<Field>,
    pub title: Option<String>,
}

fn is_known(key: &str) -> bool {
    key == "status" || key == "brief" || SETTINGS.contains(&key)
}

pub(super) fn starts_with_setting(words: &str) -> bool {
    words.lines().next().and_then(label).is_some_and(|label| SETTINGS.contains(&label.key.as_str()))
}

/// A heading is a title or a section, unless it is plainly `# Brief: #62` or `## Status: DRAFT`.
fn label(line: &str) -> Option<Label<'_>> {
    Label::read(line).filter(|label| match label.key.as_str() {
        _ if heading(line).is_none() => true,
        "brief" => label.value.starts_with('#'),
        "status" => Status::read(label.value).is_ok(),
        _ => false,
    })
}

fn is_known_line(line: &Line) -> bool {
    label(&line.text).is_some_and(|label| is_known(&label.key))
}

fn is_blank(line: &Line) -> bool {
    line.text.trim().is_empty()
}

fn indent(line: &Line) -> usize {
    line.text.chars().take_while(|c| c.is_whitespace()).count()
}

/// Rewrites front matter and a plain title line. Both are recognised only at the very top, and
/// Relay's own lines will go above them.
pub(super) fn normalise_top(lines: &mut Vec<Line>) {
    lines.drain(..lines.iter().take_while(|line| is_blank(line)).count());
    let Some(first) = lines.first().map(|line| line.text.trim().to_owned()) else { return };
    let close =
        lines.iter().skip(1).position(|line| ["---", "..."].contains(&line.text.trim_end()));
    let opening = lines.iter().skip(1).find(|line| !is_blank(line) && !line.text.starts_with('#'));
    let fields_follow = opening.is_some_and(|line| label(&line.text).is_some());
    let in_body = |line: &Line| line.text.starts_with("## ") || fence_marks(&line.text).is_some();
    if let Some(close) = close
        .filter(|close| first == "---" && fields_follow && !lines[..*close].iter().any(in_body))
    {
        lines[close + 1].text.clear();
        lines.remove(0);
        let mut at = 0;
        while at < close {
            if label(&lines[at].text).is_none() && !is_blank(&lines[at]) {
                lines[at].text = format!("Note: {}", lines[at].text.trim_start_matches(['#', ' ']));
            }
            at = field(lines, at).map_or(at + 1, |field| field.lines.end);
        }
        return;
    }
    let next = lines.iter().skip(1).find(|line| !is_blank(line) && !is_rule(&line.text));
    let text = heading(&first).map_or(unwrapped(&first), |(_, text)| text);
    let plain = is_prose(&first) && first.len() <= 120 && !first.ends_with(['.', ':', ',']);
    let is_title = (plain || heading(&first).is_some()) && !SECTIONS.contains(&key(text).as_str());
    if is_title && label(&first).is_none() && next.is_some_and(is_known_line) {
        lines[0].text = format!("# {text}");
    }
}

/// Reads from the top to the first section or paragraph of prose.
pub(super) fn scan(lines: &[Line]) -> Header {
    let mut header = Header { fields: Vec::new(), title: None };
    let mut at = 0;
    while let Some(line) = lines.get(at) {
        let text = line.text.trim();
        let underlined =
            lines.get(at + 1).is_some_and(|next| is_rule(&next.text) && next.text.contains('='));
        let title = match heading(text) {
            Some((level, title)) => (level == 1).then_some(title),
            None => (underlined && is_prose(text)).then_some(text),
        };
        let title = title
            .filter(|title| header.title.is_none() && !SECTIONS.contains(&key(title).as_str()));
        if let Some(field) = field(lines, at) {
            at = field.lines.end;
            header.fields.push(field);
        } else if let Some(title) = title {
            header.title = Some(title.to_owned());
            at += 1;
        } else if text.is_empty() || is_rule(text) {
            at += 1;
        } else if text.starts_with("<!--") {
            let Some(length) = lines[at..].iter().position(|line| line.text.contains("-->")) else {
                break;
            };
            at += length + 1;
        } else {
            break;
        }
    }
    header
}

fn field(lines: &[Line], at: usize) -> Option<Field> {
    let Label { name, key, value } = label(&lines[at].text)?;
    let mut field = Field { name: name.into(), key, parts: vec![value.into()], lines: at..at + 1 };
    // Relay's own lines never wrap.
    if Ledger::default().take(&field.key, value) || StoredReasons::default().take(&field.key, value)
    {
        return Some(field);
    }
    if ["|", ">", "|-", ">-"].contains(&value) {
        field.parts[0].clear();
    }
    while let Some(next) = continuation(lines, &field) {
        let text = lines[next].text.trim();
        field.parts.push(bullet(text).unwrap_or(text).into());
        field.lines.end = next + 1;
    }
    Some(field)
}

/// The line on which the field's value goes on, if it does.
fn continuation(lines: &[Line], field: &Field) -> Option<usize> {
    let at = field.lines.end;
    let first = &lines[field.lines.start];
    let last = &lines[at - 1];
    let next = lines.get(at)?;
    let text = next.text.trim();
    let opens_list = field.parts[0].is_empty();
    let listed = LISTS.contains(&field.key.as_str());
    let word = field
        .parts
        .get(usize::from(opens_list))
        .filter(|_| field.key == "status")
        .map(|part| first_word(part).0);
    if word.is_some_and(|word| word == "OPEN" || word == "DRAFT") {
        // OPEN and DRAFT have no reason text that could wrap.
        return None;
    }
    if text.is_empty() {
        let item = lines.get(at + 1).and_then(|line| bullet(&line.text));
        let fits = |item: &str| {
            is_prose(item)
                && label(item).is_none()
                && (field.parts.len() == 1 || !item.contains(' '))
        };
        return (listed && opens_list && item.is_some_and(fits)).then_some(at + 1);
    }
    let deeper = indent(next) > indent(first);
    if label(text).is_some() {
        // A line nested under an unknown key, as in front matter, belongs to that key even if Relay
        // knows its name.
        let nested = opens_list && !is_known(&field.key);
        return (deeper && (nested || !is_known_line(next))).then_some(at);
    }
    if let Some(item) = bullet(text) {
        return ((deeper || opens_list) && is_prose(item)).then_some(at);
    }
    let so_far = field.parts.last().map_or("", String::as_str);
    let is_incomplete = so_far.is_empty()
        || so_far.ends_with([',', '&'])
        || so_far.ends_with(DASHES) && !listed
        || so_far.ends_with(" and");
    let continues = match field.key.as_str() {
        "model" | "specialist" | "targetpr" | "kind" => so_far.is_empty() && !text.contains(' '),
        "status" | "brief" => {
            let full = last.text.chars().count() >= FULL_LINE && !so_far.ends_with(['.', '!', '?']);
            let sentence =
                text.starts_with(char::is_uppercase) && text.ends_with(['.', '!', '?', ':']);
            let enclosed = lines.get(at + 1).is_some_and(is_known_line);
            let has_several_words = so_far.contains(' ') || field.parts.len() > 1;
            let mid_sentence =
                text.starts_with(char::is_lowercase) && last.text.len() >= FULL_LINE / 2;
            deeper
                || is_incomplete
                || has_several_words && (enclosed || mid_sentence || full && !sentence)
        }
        // The line under an empty `Blocked-by:` is always its value. Prose there must be an error,
        // or the brief would start with no blockers.
        "blockedby" => {
            deeper || is_incomplete || text.starts_with('#') || text.starts_with("and #")
        }
        "owns" => deeper || is_incomplete && !so_far.is_empty() || text.split(", ").all(is_path),
        _ => true,
    };
    (continues && is_prose(text)).then_some(at)
}

fn is_path(text: &str) -> bool {
    !text.contains([' ', ':']) && text.trim_end_matches('.').contains(['/', '.'])
}
