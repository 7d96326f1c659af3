//! What an executor's report says: its verdict, its question, its evidence and its ticks.

use crate::Verification;
use crate::label::{DASHES, Label, is_nothing, key, unwrapped};
use crate::markdown::{Item, Page, bullet, heading};
use crate::text::{MAX_VALUE, one_line, printable};
use crate::verdict::has_reservation;

/// The parts of a report that Relay acts on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// PASS or FAIL, never PENDING.
    pub verdict: Option<Verification>,
    /// The text of a `Question:` or `Blocked:` line.
    pub question: Option<String>,
    /// Whether the report pastes some output.
    pub evidence: bool,
    boxes: Vec<Item>,
    /// The question with its lines, and the options below it.
    whole_question: String,
}

impl Report {
    /// Reads the lines outside code blocks, comments and quotations.
    pub fn parse(text: &str) -> Self {
        let text = crate::plain_spaces(&printable(text));
        let page = Page::read(&text);
        let mut verdicts = Vec::new();
        let mut question = None;
        let mut whole_question = String::new();
        for at in 0..page.lines.len() {
            let Some(line) = page.statement(at) else { continue };
            if key(line) == "verification" {
                // This line may be only a heading above the evidence, so the next line counts as a
                // verdict only if it is in capitals.
                let below = (at + 1..)
                    .map_while(|next| page.statement(next))
                    .find(|line| !line.trim().is_empty());
                let below = below.filter(|line| line.contains("PASS") || line.contains("FAIL"));
                verdicts.extend(below.and_then(Verification::read).map(Some));
                continue;
            }
            let Some(label) = Label::read(line) else { continue };
            match label.key.as_str() {
                "verification" => {
                    let next =
                        page.wrapped(at).next().filter(|next| next.starts_with(char::is_lowercase));
                    let reservation = next.filter(|next| has_reservation(next)).unwrap_or_default();
                    verdicts.push(Verification::read(&one_line(
                        &format!("{} {reservation}", label.value),
                        MAX_VALUE,
                    )));
                }
                "question" | "blocked" if question.is_none() && may_start_question(label.value) => {
                    question =
                        Some(value(&page, at, label.value)).filter(|text| !is_no_question(text));
                    whole_question = with_lines_below(&page, at, label.value);
                }
                _ => {}
            }
        }
        let failure = verdicts
            .iter()
            .flatten()
            .find(|verdict| matches!(verdict, Verification::Fail(_)))
            .cloned();
        let passed = !verdicts.is_empty()
            && verdicts.iter().all(|verdict| *verdict == Some(Verification::Pass));
        let verdict = failure.or(passed.then_some(Verification::Pass));
        Self {
            verdict,
            question,
            evidence: pastes_output(&page),
            boxes: page.boxes(0..page.lines.len()),
            whole_question,
        }
    }

    /// The question as it was written, with the options and remarks below it.
    pub fn whole_question(&self) -> Option<&str> {
        self.question.as_ref().map(|_| self.whole_question.as_str())
    }

    /// The boxes of a Completion Signal that the report does not tick.
    pub fn unticked(&self, signal: &[String]) -> Vec<String> {
        crate::ticks::unticked(signal, &self.boxes)
    }
}

/// Whether the text has a code block with more in it than a template's placeholder.
pub fn has_evidence(text: &str) -> bool {
    pastes_output(&Page::read(&crate::plain_spaces(&printable(text))))
}

fn pastes_output(page: &Page) -> bool {
    let filled = |line: &str| !is_placeholder(line.trim().trim_start_matches("$ "));
    page.code
        .iter()
        .any(|code| !is_placeholder(&one_line(&code.text, 400)) && code.text.lines().any(filled))
}

/// A label's value with its wrapped lines; for a label alone on its line, the paragraph or list
/// under it.
fn value(page: &Page, at: usize, first: &str) -> String {
    let lines: Vec<&str> = if first.is_empty() {
        let below = (at + 1..)
            .map_while(|next| page.statement(next))
            .skip_while(|line| line.trim().is_empty());
        let below: Vec<&str> =
            below.take_while(|line| !line.trim().is_empty() && heading(line).is_none()).collect();
        // After a blank line, text with no question mark is the rest of the report, and the label
        // was left empty.
        let adjacent = page.statement(at + 1).is_some_and(|line| !line.trim().is_empty());
        let headed = heading(page.lines[at]).is_some();
        if adjacent || headed || below.iter().any(|line| line.contains('?')) {
            below
        } else {
            Vec::new()
        }
    } else {
        page.wrapped(at).collect()
    };
    let own = lines
        .into_iter()
        .take_while(|line| Label::read(line).is_none_or(|label| !is_report_name(&label.key)));
    one_line(
        &own.fold(first.to_owned(), |text, line| text + " " + bullet(line).unwrap_or(line)),
        MAX_VALUE,
    )
}

/// A label's value and all that follows it, up to the next part of the report.
fn with_lines_below(page: &Page, at: usize, first: &str) -> String {
    let is_next_part = |next: &usize| {
        page.lines[*next].trim_start().starts_with("<!--")
            || !page.boxes(*next..next + 1).is_empty()
            || page.statement(*next).is_some_and(|line| {
                let name = Label::read(line).map(|label| label.key);
                let ends = name.is_some_and(|name| name != "question" && is_report_name(&name));
                ends || heading(line).is_some()
            })
    };
    let end = (at + 1..page.lines.len()).find(is_next_part).unwrap_or(page.lines.len());
    let whole = format!("{first}\n{}", page.lines[at + 1..end].join("\n"));
    whole[..whole.floor_char_boundary(crate::MAX_NOTE)].trim().into()
}

fn is_report_name(key: &str) -> bool {
    ["question", "blocked", "evidence", "summary"].contains(&key)
        || crate::slot::is_header_name(key)
}

/// Whether a question may start with this value of a label. After an empty value, the question may
/// be on the lines below.
fn may_start_question(value: &str) -> bool {
    value.is_empty() || !is_no_question(value)
}

/// Whether the text asks nothing.
fn is_no_question(text: &str) -> bool {
    let text = unwrapped(text);
    // "None — all went well" asks nothing; "No key for the API" and "No: which one?" do.
    let opening =
        text.split(|c| DASHES[3..].contains(&c) || ".(".contains(c)).next().unwrap_or_default();
    let opening = opening.split(" - ").next().unwrap_or_default();
    let denies = !key(opening).is_empty() && is_nothing(opening) && !text.contains('?');
    is_nothing(text)
        || denies
        || is_placeholder(text)
        || ["noquestions", "notblocked"].contains(&key(text).as_str())
}

/// Whether the text is nothing, dots, or words in brackets that stand for what should be there.
fn is_placeholder(text: &str) -> bool {
    const PROMPTS: [&str; 12] = [
        "paste", "output", "command", "here", "your", "only", "question", "what", "why", "reason",
        "if", "optional",
    ];
    let prompts = |inner: &str| {
        let prompt = |word: &str| PROMPTS.contains(&word.to_lowercase().as_str());
        !inner.contains(['<', '>', '[', ']', '"', '='])
            && inner.split(|c: char| !c.is_alphabetic()).any(prompt)
    };
    let bracketed =
        [("<!--", "-->"), ("<", ">"), ("[", "]"), ("{{", "}}")].iter().any(|(open, close)| {
            text.strip_prefix(open).and_then(|rest| rest.strip_suffix(close)).is_some_and(prompts)
        });
    let bare = key(text);
    let instruction =
        bare.starts_with("paste") && (bare.ends_with("here") || bare.ends_with("output"));
    bracketed || instruction || ["", "...", "…", "$", "TODO"].contains(&text)
}
