//! What Relay needs to know of markdown: code blocks, headings, bullets and boxes.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

use crate::{one_line, plain_spaces};

/// A code block. Its lines are counted from 0 and include the fences.
pub(crate) struct Code {
    pub lines: Range<usize>,
    /// What follows the opening fence, in lower case.
    pub info: String,
    pub text: String,
}

/// A text's lines, and which of them are code or comments rather than the writer's own statements.
pub(crate) struct Page<'a> {
    pub lines: Vec<&'a str>,
    pub code: Vec<Code>,
    is_code_or_comment: Vec<bool>,
}

/// A checkbox, with its wrapped lines joined.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Item {
    pub ticked: bool,
    pub text: String,
}

impl<'a> Page<'a> {
    pub fn read(text: &'a str) -> Self {
        let lines: Vec<&str> = text.split('\n').collect();
        let text =
            &lines.iter().map(|line| with_plain_margins(line)).collect::<Vec<_>>().join("\n");
        let breaks: Vec<usize> = text.match_indices('\n').map(|(at, _)| at).collect();
        let line_at = |byte: usize| breaks.partition_point(|at| *at < byte);
        let span = |bytes: Range<usize>| {
            line_at(bytes.start)..line_at(bytes.start + text[bytes].trim_end().len()) + 1
        };
        let mut page =
            Self { is_code_or_comment: vec![false; lines.len()], lines, code: Vec::new() };
        let mut open = None;
        for (event, bytes) in Parser::new(text).into_offset_iter() {
            match event {
                Event::Start(Tag::CodeBlock(kind)) => {
                    let info = match kind {
                        CodeBlockKind::Fenced(info) => info.to_lowercase(),
                        CodeBlockKind::Indented => String::new(),
                    };
                    page.is_code_or_comment[span(bytes.clone())].fill(true);
                    open = Some(Code { lines: span(bytes), info, text: String::new() });
                }
                Event::Text(piece) => open.iter_mut().for_each(|code| code.text.push_str(&piece)),
                Event::End(TagEnd::CodeBlock) => page.code.extend(open.take()),
                Event::Start(Tag::HtmlBlock)
                    if text[bytes.clone()].trim_start().starts_with("<!--") =>
                {
                    page.is_code_or_comment[span(bytes)].fill(true);
                }
                _ => {}
            }
        }
        page
    }

    /// The line at `at`, unless it is code, a comment or a quotation.
    pub fn statement(&self, at: usize) -> Option<&'a str> {
        self.lines
            .get(at)
            .copied()
            .filter(|line| !self.is_code_or_comment[at] && !line.trim_start().starts_with('>'))
    }

    /// The lines after `at` that continue its sentence.
    pub fn wrapped(&self, at: usize) -> impl Iterator<Item = &'a str> {
        (at + 1..).map_while(|next| self.statement(next).filter(|line| is_prose(line)))
    }

    pub fn boxes(&self, lines: Range<usize>) -> Vec<Item> {
        let item = |at: usize| {
            let (ticked, first) = checkbox(self.statement(at)?)?;
            let text = self.wrapped(at).fold(first.to_owned(), |text, line| text + " " + line);
            Some(Item { ticked, text: one_line(&text, usize::MAX) })
        };
        lines.filter_map(item).filter(|item| !item.text.is_empty()).collect()
    }
}

/// The line with ordinary spaces before and after it. Markdown knows no others around a fence.
fn with_plain_margins(line: &str) -> String {
    let rest = line.trim_start();
    let before = &line[..line.len() - rest.len()];
    let middle = rest.trim_end();
    let after = &rest[middle.len()..];
    [&plain_spaces(before), middle, &plain_spaces(after)].concat()
}

/// The level and text of a `#` heading.
pub(crate) fn heading(line: &str) -> Option<(usize, &str)> {
    let line = line.trim();
    let text = line.trim_start_matches('#');
    let level = line.len() - text.len();
    ((1..=6).contains(&level) && text.starts_with(char::is_whitespace))
        .then(|| (level, text.trim()))
}

/// The text of a bulleted or numbered item.
pub(crate) fn bullet(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let unnumbered = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let marks: &[char] =
        if unnumbered.len() < line.len() { &['.', ')'] } else { &['-', '*', '+', '•', '–'] };
    unnumbered
        .strip_prefix(marks)
        .filter(|text| text.starts_with(char::is_whitespace))
        .map(str::trim)
}

fn checkbox(line: &str) -> Option<(bool, &str)> {
    let line = bullet(line).unwrap_or(line).trim_start().trim_start_matches(['-', '*']);
    let (mark, text) =
        line.strip_prefix('[')?.split_once(']').filter(|(_, text)| !text.starts_with('('))?;
    match mark.trim() {
        "x" | "X" | "✓" | "✔" => Some((true, text)),
        "" | "-" | "~" | "?" | "!" | "✗" => Some((false, text)),
        _ => None,
    }
}

/// A horizontal rule, or the line under a title.
pub(crate) fn is_rule(line: &str) -> bool {
    let line = line.trim();
    line.len() >= 3 && ['-', '=', '*', '_'].iter().any(|mark| line.chars().all(|c| c == *mark))
}

/// The run of backticks or tildes with which a line opens or closes a code block.
pub(crate) fn fence_marks(line: &str) -> Option<&str> {
    let line = line.trim();
    let mark = line.chars().next().filter(|c| matches!(c, '`' | '~'))?;
    let (marks, info) = line.split_at(line.len() - line.trim_start_matches(mark).len());
    (marks.len() >= 3 && (mark == '~' || !info.contains('`'))).then_some(marks)
}

/// Whether a line is plain text, which could continue the line above it.
pub(crate) fn is_prose(line: &str) -> bool {
    let line = line.trim();
    let marked = heading(line).is_some()
        || bullet(line).is_some()
        || checkbox(line).is_some()
        || is_rule(line);
    !(line.is_empty()
        || marked
        || fence_marks(line).is_some()
        || line.starts_with(['>', '|'])
        || line.starts_with("<!"))
}
