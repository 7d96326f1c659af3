//! From a file's bytes to a brief.

use super::header::{self, Field};
use super::{Brief, Line, MAX_BRIEF, MAX_BRIEF_FILE, body, record, values};
use crate::id::read_name;
use crate::label::{Label, first_word, key, unwrapped};
use crate::markdown::{Page, bullet, is_prose};
use crate::status::REJECTED;
use crate::text::{MAX_VALUE, one_line, unix};
use crate::{Problem, Status};

pub(super) fn brief(path: &str, bytes: &[u8]) -> Result<Brief, Problem> {
    let (mut lines, record) = record::split(&decode(bytes)?);
    header::normalise_top(&mut lines);
    // The header is read from a copy, so that the owner's words keep the spaces that they were
    // written with.
    let plain = |line: &Line| Line { number: line.number, text: crate::plain_spaces(&line.text) };
    let header = header::scan(&lines.iter().map(plain).collect::<Vec<_>>());
    let mut brief = Brief { record, ..Brief::default() };
    let mut taken = vec![false; lines.len()];
    let mut note = None;
    for field in &header.fields {
        let line = &mut lines[field.lines.start];
        match take(&mut brief, field).map_err(|problem| problem.at(line.number))? {
            LineAction::Kept => {}
            LineAction::Taken => taken[field.lines.clone()].fill(true),
            LineAction::Renamed => line.text = line.text.replacen(&field.name, "Origin", 1),
            LineAction::Noted(remark) => {
                line.text = format!("Note: {remark}");
                note = Some(line.number);
                taken[field.lines.start + 1..field.lines.end].fill(true);
            }
        }
        brief.line_numbers.0.entry(field.key.clone()).or_insert(line.number);
    }
    let status = header.fields.iter().find(|field| field.key == "status");
    if status.is_some_and(|field| first_word(&field.parts.join(" ")).0 == REJECTED) {
        brief.mark_rejected();
    }
    let lines = remaining(lines, &taken, note);
    brief.words = lines
        .iter()
        .map(|line| line.text.as_str())
        .collect::<Vec<_>>()
        .join("\n")
        .trim_end()
        .into();
    if brief.words.len() + brief.title.len().saturating_sub(MAX_VALUE) > MAX_BRIEF {
        return Err(too_large());
    }
    if brief.words.is_empty()
        && brief.title.is_empty()
        && brief.id.is_none()
        && brief.status == Status::Open
    {
        return Err(Problem::new(
            "the brief is empty",
            "write what should change, or delete the file",
        ));
    }
    let page = Page::read(&brief.words);
    brief.checks = body::checks(&page, &lines)?;
    brief.signal = body::signal(&page);
    if brief.title.is_empty() {
        let field = header
            .fields
            .iter()
            .find(|field| field.key == "title")
            .map(|field| field.parts.join(" "));
        brief.title = title(path, header.title.or(field), &page);
    }
    Ok(brief)
}

fn decode(bytes: &[u8]) -> Result<String, Problem> {
    const HINT: &str = "save it as UTF-8 text";
    // Only a file that Relay wrote may be larger, by its ledger and record.
    let limit = if bytes.starts_with(b"Status: ") { MAX_BRIEF_FILE } else { MAX_BRIEF };
    if bytes.len() > limit {
        return Err(too_large());
    }
    if let [0xff, 0xfe, ..]
    | [0xfe, 0xff, ..]
    | [1..=255, 0, 1..=255, 0, ..]
    | [0, 1..=255, 0, 1..=255, ..] = bytes
    {
        return Err(Problem::new("the file is UTF-16, not UTF-8", HINT).at(1));
    }
    let line_at = |at: usize| bytes[..at].iter().filter(|byte| **byte == b'\n').count() + 1;
    let text = str::from_utf8(bytes).map_err(|error| {
        Problem::new("the file is not UTF-8", HINT).at(line_at(error.valid_up_to()))
    })?;
    match text.find('\0') {
        Some(at) => {
            Err(Problem::new("the file is not text: it holds a NUL byte", HINT).at(line_at(at)))
        }
        None => Ok(unix(text)),
    }
}

fn too_large() -> Problem {
    Problem::new(
        "the brief is over 1 MB",
        "put long logs and data in files of their own, and name them in the brief",
    )
}

/// What becomes of a header line among the owner's words.
enum LineAction {
    Kept,
    /// The line is removed, and Relay writes its own.
    Taken,
    /// A person's own `Source` line becomes `Origin`, since the ledger uses that name.
    Renamed,
    /// The same, but this remark is kept as a `Note:` line.
    Noted(String),
}

fn take(brief: &mut Brief, field: &Field) -> Result<LineAction, Problem> {
    let value = field.parts.join(" ");
    match field.key.as_str() {
        "status" | "brief" if brief.line_of(&field.key).is_some() => Ok(LineAction::Kept),
        "status" => {
            let (status, remark) = Status::read(&value)?;
            brief.status = status;
            Ok(if remark.contains(char::is_alphanumeric) {
                LineAction::Noted(remark)
            } else {
                LineAction::Taken
            })
        }
        "brief" => {
            (brief.id, brief.title) = read_name(&value)?;
            Ok(LineAction::Taken)
        }
        key if brief.ledger.take(key, &field.parts[0]) => Ok(LineAction::Taken),
        key if brief.reasons.take(key, &field.parts[0]) => Ok(LineAction::Taken),
        "source" => Ok(LineAction::Renamed),
        _ => values::take(brief, field).map(|()| LineAction::Kept),
    }
}

/// The lines that were not taken, arranged so that they read the same without the others.
/// `note` is the number of a line that stands in for one that was taken.
fn remaining(lines: Vec<Line>, taken: &[bool], note: Option<usize>) -> Vec<Line> {
    let is_blank = |line: &Line| line.text.trim().is_empty();
    let mut kept: Vec<Line> = Vec::new();
    let mut gap = false;
    let mut list_above = false;
    for (line, taken) in lines.into_iter().zip(taken) {
        let after_blank = kept.last().is_none_or(is_blank);
        let is_extra_blank = is_blank(&line) && (kept.is_empty() || (gap && after_blank));
        if *taken || is_extra_blank {
            gap = true;
            continue;
        }
        if is_blank(&line) {
            kept.push(line);
            continue;
        }
        // Text after a removed line must not be read as the wrapped value of the line before it.
        let label = Label::read(&line.text);
        let starts_afresh = label.is_some() && line.text.trim_start() == line.text;
        if gap && !after_blank && !starts_afresh {
            kept.push(Line { number: line.number, text: String::new() });
        }
        // A list reaches over one blank line, but not two.
        if gap && list_above && label.is_none() && bullet(&line.text).is_some() {
            kept.push(Line { number: line.number, text: String::new() });
        }
        list_above |= label.is_some_and(|label| {
            header::LISTS.contains(&label.key.as_str()) && label.value.len() <= 2
        });
        gap = note == Some(line.number);
        kept.push(line);
    }
    kept
}

/// The title of a brief whose `Brief:` line gives none.
fn title(path: &str, written: Option<String>, page: &Page) -> String {
    let is_file_name = |text: &str| ["nextsteps", "nextstepsmd"].contains(&key(text).as_str());
    let name = path.rsplit('/').next().unwrap_or(path);
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let written =
        written.map(|title| one_line(unwrapped(&title), 200)).filter(|title| !is_file_name(title));
    // `NEXT-STEPS` says nothing about the work, so its first words serve instead.
    let opening = || {
        let mut statement = (0..page.lines.len()).filter_map(|at| page.statement(at));
        let first = statement.find(|line| is_prose(line) && !header::starts_with_setting(line));
        first.filter(|_| is_file_name(stem)).map(|line| one_line(line, 60))
    };
    written
        .filter(|title| !title.is_empty())
        .or_else(opening)
        .unwrap_or_else(|| one_line(stem, 200))
}
