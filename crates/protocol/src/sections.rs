//! The named sections below a header. Their text is quoted, so that it cannot be mistaken for a
//! header line or a heading.

use crate::label::{Label, key};
use crate::markdown::{Page, bullet, fence_marks, heading, is_prose};
use crate::text::{one_line, printable, trim_lines};

/// The most bytes that a section holds; a longer text loses its middle.
pub const MAX_SECTION: usize = 60 * 1024;

/// More sections than this are not Relay's work, and are read as plain text.
pub(crate) const MAX_SECTIONS: usize = 32;

/// The names of Relay's sections.
pub mod section {
    /// What is happening, in a line or two.
    pub const NOW: &str = "Now";
    /// The executor's report.
    pub const REPORT: &str = "Report";
    pub const REVIEW: &str = "Review";
    pub const CANARY: &str = "Canary";
    /// The rest of the queue.
    pub const QUEUE: &str = "Queue";
    /// What the next attempt is told about the last.
    pub const FEEDBACK: &str = "What went wrong";
    /// In a brief: the failure of a `test` that passed when it was run again.
    pub const FLAKY: &str = "Flaky test";
    /// In a brief: the doubts that its build found, a line each, which the review takes as holds.
    pub const HOLDS: &str = "Holds";
    /// In a brief: the agent's question, whole.
    pub const QUESTION: &str = "Question";
    /// In a brief: what people have decided.
    pub const DECISIONS: &str = "Decisions";
    /// In a blocked or rejected brief: where its work can be seen.
    pub const WORK: &str = "Its work";
    /// In the brief that a build is given: what reviewers have left open on its `Target-PR`.
    pub const REVIEW_COMMENTS: &str = "Open review comments";
    /// In the slot: what agents have cost in the budget day.
    pub const SPENDING: &str = "Spent today";

    pub(crate) const ALL: [&str; 7] = [NOW, REPORT, REVIEW, CANARY, QUEUE, FEEDBACK, SPENDING];
}

/// Named texts, in the order in which they were first set.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sections(Vec<(String, String)>);

impl Sections {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.position(name).map(|at| self.0[at].1.as_str())
    }

    /// Stores the text, trimmed, without control characters and cut to size. An empty one removes
    /// the section.
    pub fn set(&mut self, name: &str, text: impl AsRef<str>) {
        let text = cut(trim_lines(&printable(text.as_ref())));
        match self.position(name) {
            _ if text.is_empty() => self.remove(name),
            Some(at) => self.0[at].1 = text,
            None => self.0.push((plain_name(name), text)),
        }
    }

    pub fn remove(&mut self, name: &str) {
        if let Some(at) = self.position(name) {
            self.0.remove(at);
        }
    }

    /// Each name with its text.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, text)| (name.as_str(), text.as_str()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn position(&self, name: &str) -> Option<usize> {
        let wanted = key(&plain_name(name));
        self.0.iter().position(|(name, _)| key(name) == wanted)
    }

    pub(crate) fn put_first(&mut self, name: &str, line: String) {
        self.0.insert(0, (plain_name(name), line));
    }

    pub(crate) fn append(&mut self, name: &str, text: &str) {
        self.set(name, format!("{}\n\n{}", self.get(name).unwrap_or_default(), trim_lines(text)));
    }

    /// Every section, with a blank line before each.
    pub(crate) fn render(&self) -> String {
        let mut out = String::new();
        for (name, text) in self.iter() {
            out += &format!("\n## {name}\n\n");
            for line in text.split('\n') {
                let mark = match line {
                    _ if is_relays_own(name) && is_harmless(line) => "",
                    "" => ">",
                    _ => "> ",
                };
                out += &format!("{mark}{line}\n");
            }
        }
        out
    }
}

/// Whether Relay alone writes the section, which therefore reads better unquoted.
pub(crate) fn is_relays_own(name: &str) -> bool {
    [section::NOW, section::QUEUE].iter().any(|own| own.eq_ignore_ascii_case(name))
}

fn is_harmless(line: &str) -> bool {
    let text = bullet(line).unwrap_or(line);
    let header = Label::read(line).is_some_and(|label| crate::slot::is_header_name(&label.key));
    line.is_empty()
        || is_prose(text)
            && !text.trim_start().starts_with('<')
            && !header
            && !crate::slot::is_halt(line)
}

/// The name in a `## Name` line.
pub(crate) fn section_name(line: &str) -> Option<&str> {
    heading(line).filter(|_| line.starts_with("## ")).map(|(_, name)| name)
}

/// The text of a quoted line.
pub(crate) fn unquoted(line: &str) -> Option<&str> {
    line.strip_prefix("> ").or_else(|| line.strip_prefix('>'))
}

/// A colon would make the heading a header line.
fn plain_name(name: &str) -> String {
    let name = one_line(&name.replace([':', '：'], " "), 80);
    if name.is_empty() { "Notes".into() } else { name }
}

/// Leaves out the middle of a long text, and closes and reopens the code blocks that the cut runs
/// through.
fn cut(text: &str) -> String {
    if text.len() <= MAX_SECTION {
        return text.to_owned();
    }
    let half = MAX_SECTION / 2 - 200;
    let head = &text[..text.floor_char_boundary(half)];
    let tail = &text[text.ceil_char_boundary(text.len() - half)..];
    let head = head
        .rsplit_once('\n')
        .map(|(lines, _)| lines)
        .filter(|lines| lines.len() > half / 2)
        .unwrap_or(head);
    let tail = tail
        .split_once('\n')
        .map(|(_, lines)| lines)
        .filter(|lines| lines.len() > half / 2)
        .unwrap_or(tail);
    let page = Page::read(text);
    let fence_over = |line: usize| {
        let code = page.code.iter().find(|code| code.lines.start < line && line < code.lines.end);
        let marks = code
            .and_then(|code| fence_marks(page.lines[code.lines.start]))
            .filter(|marks| marks.len() < 100);
        marks.map(|marks| format!("{marks}\n")).unwrap_or_default()
    };
    let close = fence_over(head.matches('\n').count() + 1);
    let reopen = fence_over(text[..text.len() - tail.len()].matches('\n').count());
    format!(
        "{head}\n{close}\n[… {} bytes left out …]\n\n{reopen}{tail}",
        text.len() - head.len() - tail.len()
    )
}
