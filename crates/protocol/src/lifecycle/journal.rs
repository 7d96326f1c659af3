//! The `Decisions` section of a brief: what people have decided, who said it, where and when.
//!
//! ```text
//! 2026-03-02T07:01:02Z answer by Ada (comment 41)
//!   ? Blue or green?
//!   | Green.
//! ```

use std::fmt;

use chrono::{DateTime, Utc};
use serde::Serialize;

use crate::text::{printable, read_time, write_time};
use crate::{Brief, BriefId, MAX_SECTION, one_line, section};

const QUESTION_MARK: &str = "  ?";
const TEXT_MARK: &str = "  |";
/// What stands for an old text once the section is full.
const LEFT_OUT: &str = "(left out for its age; the history of this file has it)";

/// The kinds of decision, named as their commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verb {
    Approve,
    Retry,
    Answer,
    Reject,
    Revert,
    First,
    Hold,
    Done,
}

/// Where a decision was said.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Channel {
    Terminal,
    Page,
    /// The comment on the forge that has this id.
    Comment(u64),
    /// The review on the forge that has this id.
    Review(u64),
    /// A change to the issue that has this number.
    Issue(u64),
}

/// Who says a decision, where and when.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Speaker {
    pub name: String,
    pub channel: Channel,
    pub at: DateTime<Utc>,
}

/// One decision on record.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Decided {
    pub verb: Verb,
    pub by: Speaker,
    /// The question that an answer is for.
    pub question: String,
    /// The answer, the note, the reason, or the commit that was approved.
    pub text: String,
}

impl Verb {
    pub const ALL: &[Self] = &[
        Self::Approve,
        Self::Retry,
        Self::Answer,
        Self::Reject,
        Self::Revert,
        Self::First,
        Self::Hold,
        Self::Done,
    ];

    /// The command's name. It is stored, so it never changes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Approve => "approve",
            Self::Retry => "retry",
            Self::Answer => "answer",
            Self::Reject => "reject",
            Self::Revert => "revert",
            Self::First => "first",
            Self::Hold => "hold",
            Self::Done => "done",
        }
    }

    /// The verb with this name, in any letter case.
    pub fn read(word: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|verb| verb.name().eq_ignore_ascii_case(word))
    }

    /// What follows `relay` to say this of a brief.
    pub fn words(self, id: &BriefId) -> String {
        let text = if self == Self::Answer { " \"your answer\"" } else { "" };
        format!("{} {id}{text}", self.name())
    }
}

impl Channel {
    fn read(text: &str) -> Option<Self> {
        let (kind, number) = text.split_once(' ').unwrap_or((text, ""));
        match kind {
            "terminal" => Some(Self::Terminal),
            "page" => Some(Self::Page),
            "comment" => number.parse().ok().map(Self::Comment),
            "review" => number.parse().ok().map(Self::Review),
            "issue" => number.parse().ok().map(Self::Issue),
            _ => None,
        }
    }

    /// Whether it names one utterance, which counts only once however often it is read.
    pub fn is_unique(self) -> bool {
        matches!(self, Self::Comment(_) | Self::Review(_))
    }
}

impl fmt::Display for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Terminal => f.write_str("terminal"),
            Self::Page => f.write_str("page"),
            Self::Comment(id) => write!(f, "comment {id}"),
            Self::Review(id) => write!(f, "review {id}"),
            Self::Issue(number) => write!(f, "issue {number}"),
        }
    }
}

impl Decided {
    pub(super) fn new(verb: Verb, by: &Speaker, question: &str, text: &str) -> Self {
        Self { verb, by: by.clone(), question: tidy(question), text: tidy(text) }
    }

    /// Whether it tells the agent something.
    pub fn guides(&self) -> bool {
        matches!(self.verb, Verb::Answer | Verb::Retry) && !self.text.is_empty()
    }

    fn read_heading(line: &str) -> Option<Self> {
        let (time, rest) = line.split_once(' ')?;
        let (verb, rest) = rest.split_once(" by ")?;
        let (name, channel) = rest.strip_suffix(')')?.rsplit_once(" (")?;
        let by =
            Speaker { name: name.into(), channel: Channel::read(channel)?, at: read_time(time)? };
        Some(Self::new(Verb::read(verb)?, &by, "", ""))
    }

    fn render(&self) -> String {
        let Speaker { name, channel, at } = &self.by;
        let marked = |mark: &str, text: &str| -> String {
            text.lines().map(|line| format!("{mark} {line}\n")).collect()
        };
        format!(
            "{} {} by {} ({channel})\n{}{}",
            write_time(*at),
            self.verb.name(),
            one_line(name, 80),
            marked(QUESTION_MARK, &self.question),
            marked(TEXT_MARK, &self.text),
        )
    }
}

/// The text as it will read from the file.
pub(super) fn tidy(text: &str) -> String {
    printable(text).trim().lines().map(str::trim_end).collect::<Vec<_>>().join("\n")
}

impl Brief {
    /// The decisions on record, oldest first.
    pub fn decisions(&self) -> Vec<Decided> {
        let mut all: Vec<Decided> = Vec::new();
        for line in self.record.get(section::DECISIONS).unwrap_or_default().lines() {
            let add = |text: &mut String, rest: &str| {
                *text += rest.strip_prefix(' ').unwrap_or(rest);
                text.push('\n');
            };
            match (all.last_mut(), line.strip_prefix(QUESTION_MARK), line.strip_prefix(TEXT_MARK)) {
                (Some(last), Some(rest), _) => add(&mut last.question, rest),
                (Some(last), _, Some(rest)) => add(&mut last.text, rest),
                _ => all.extend(Decided::read_heading(line)),
            }
        }
        all.iter().map(|it| Decided::new(it.verb, &it.by, &it.question, &it.text)).collect()
    }

    /// The owner's answers and notes, as markdown for an agent. It is empty if there are none.
    pub fn guidance(&self) -> String {
        let part = |Decided { verb, question, text, .. }: Decided| match verb {
            Verb::Answer => {
                format!("## Your question\n\n{question}\n\n## The owner's answer\n\n{text}")
            }
            _ => format!("## The owner's note\n\n{text}"),
        };
        let parts: Vec<String> =
            self.decisions().into_iter().filter(Decided::guides).map(part).collect();
        if parts.is_empty() {
            return String::new();
        }
        let opening =
            "These come after the brief, oldest first. Where they differ, the later counts.";
        format!("# From the owner\n\n{opening}\n\n{}", parts.join("\n\n"))
    }

    /// Adds a decision. Where the section would be too long, the oldest lose their texts.
    pub(super) fn add_decision(&mut self, decided: Decided) {
        let mut all = self.decisions();
        all.push(decided);
        let render = |all: &[Decided]| all.iter().map(Decided::render).collect::<String>();
        for oldest in 0..all.len() - 1 {
            if render(&all).len() <= MAX_SECTION {
                break;
            }
            let Decided { question, text, .. } = &mut all[oldest];
            for long in [question, text].into_iter().filter(|text| text.len() > LEFT_OUT.len()) {
                *long = LEFT_OUT.into();
            }
        }
        self.record.set(section::DECISIONS, render(&all));
    }
}
