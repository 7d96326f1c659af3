//! The digest and one brief, for a terminal, a message or a markdown file.

use chrono::{DateTime, Local, Utc};

use crate::{Card, Item, Morning};

/// The most items under a heading, but for what needs the owner. The page and the JSON have all.
const LISTED: usize = 15;

/// How one form writes its parts.
struct Form {
    top: &'static str,
    heading: &'static str,
    bullet: &'static str,
    /// What stands before each line below an item's first.
    next_line: &'static str,
    escape: fn(&str) -> String,
}

impl Morning {
    pub fn text(&self) -> String {
        self.write(&Form {
            top: "",
            heading: "",
            bullet: "  ",
            next_line: "\n      ",
            escape: str::to_owned,
        })
    }

    /// The digest as markdown. Text from agents and briefs is escaped.
    pub fn markdown(&self) -> String {
        self.write(&Form {
            top: "# ",
            heading: "## ",
            bullet: "- ",
            next_line: "  \n  ",
            escape: escape_markdown,
        })
    }

    fn write(&self, form: &Form) -> String {
        let escape = form.escape;
        let mut blocks = vec![format!("{}{}", form.top, self.headline())];
        let summary = self.digest.summary.iter();
        blocks.extend(summary.map(|summary| format!("In an agent's words: {}", escape(summary))));
        for (index, part) in self.parts().into_iter().enumerate() {
            let is_whole = index == 0 && !self.digest.needs_you.is_empty();
            let listed = if is_whole { part.entries.len() } else { LISTED };
            let mut block = format!("{}{}", form.heading, part.heading);
            for (item, card) in part.entries.iter().take(listed) {
                block += &self.entry(form, item, *card, is_whole);
            }
            if part.entries.len() > listed {
                block += &format!("\n{}and {} more", form.bullet, part.entries.len() - listed);
            }
            blocks.push(block);
        }
        blocks.push(escape(&format!("{}; {}", self.span(), self.digest.sources.join(", "))));
        relay_process::plain_text(&blocks.join("\n\n")) + "\n"
    }

    fn entry(&self, form: &Form, item: &Item, card: Option<&Card>, needs_you: bool) -> String {
        let prefix = (form.escape)(&self.prefix(&item.source, item.brief.as_ref()));
        let title = isolated(&(form.escape)(&item.title));
        let usd = item.usd.filter(|usd| *usd >= 0.005).map(|usd| format!(" (${usd:.2})"));
        let mut lines: Vec<String> = item.detail.lines().map(str::to_owned).collect();
        if let Some(card) = card {
            let size = card.change.as_ref().map(|change| change.size());
            let facts: Vec<String> = card.place().into_iter().chain(size).collect();
            lines.push(facts.join("; "));
            lines.extend(card.links.first().map(|link| link.url.clone()));
            let step = card.next.first().filter(|_| needs_you);
            lines.extend(step.map(|step| format!("Next: {}", step.command)));
        }
        let lines = lines.iter().filter(|line| !line.trim().is_empty());
        let below: String =
            lines.map(|line| form.next_line.to_owned() + &escape_line(form, line)).collect();
        format!("\n{}{prefix}{title}{}{below}", form.bullet, usd.unwrap_or_default())
    }
}

/// In markdown, a line that starts with `#`, `-` or `=` would start a block of its own.
fn escape_line(form: &Form, line: &str) -> String {
    let starts_block = !form.top.is_empty() && line.trim_start().starts_with(['#', '-', '=', '+']);
    if starts_block {
        format!("\\{}", (form.escape)(line.trim_start()))
    } else {
        (form.escape)(line)
    }
}

fn escape_markdown(text: &str) -> String {
    let escape = |c: char| if "\\`*_[]<>&~|!@".contains(c) { format!("\\{c}") } else { c.into() };
    text.chars().map(escape).collect()
}

/// Keeps right-to-left text from changing places with the number and the cost beside it.
fn isolated(text: &str) -> String {
    let is_right_to_left = |c: char| matches!(c, '\u{590}'..='\u{8ff}' | '\u{fb1d}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}');
    if text.contains(is_right_to_left) { format!("\u{2068}{text}\u{2069}") } else { text.into() }
}

/// A time of the owner's day.
pub(crate) fn day_and_time(time: DateTime<Utc>) -> String {
    time.with_timezone(&Local).format("%a %-d %b %H:%M").to_string()
}

impl Card {
    /// What `relay show` prints.
    pub fn text(&self) -> String {
        let state = match (&self.question, self.detail.as_str()) {
            (Some(_), _) => format!("{}: the agent has a question", self.status),
            (None, "") if self.status == "OPEN" => format!("OPEN: {}", self.stage),
            (None, "") => self.status.into(),
            (None, detail) => format!("{}: {detail}", self.status),
        };
        let history =
            self.history.iter().map(|it| format!("{}  {}", day_and_time(it.time), it.text));
        let mut history: Vec<String> = history.collect();
        if history.is_empty() && !self.record.is_empty() {
            history.push("This machine has no log of it.".into());
        }
        let decisions = self.decisions.iter().map(|it| {
            let heading =
                format!("{}  {}, by {} ({})", day_and_time(it.time), it.verb.name(), it.by, it.via);
            let texts = [&it.question, &it.text].into_iter().flat_map(|text| text.lines());
            texts.fold(heading, |all, line| format!("{all}\n    {line}"))
        });
        let went_wrong =
            self.record.iter().find(|part| part.name == relay_protocol::section::FEEDBACK);
        let went_wrong = went_wrong.filter(|_| self.question.is_none());
        let links = self.links.iter().map(|link| format!("{}: {}", link.name, link.url));
        let pictures = self.pictures.first().and_then(|it| it.candidate.parent());
        let pictures = pictures.map(|folder| format!("Pictures: {}", folder.display()));
        let parts: [(&str, Vec<String>); 11] = [
            ("Asked", vec![self.request.clone()]),
            ("What happened", history),
            ("Decisions", decisions.collect()),
            ("The agent says", self.summary.iter().cloned().collect()),
            ("The agent asks", self.question.iter().cloned().collect()),
            ("What went wrong", went_wrong.map(|part| part.text.clone()).into_iter().collect()),
            ("Proof", self.proof.iter().chain(&self.tests).cloned().collect()),
            ("The change", self.change_lines()),
            ("Links", links.chain(pictures).collect()),
            ("Cost", self.cost().into_iter().collect()),
            ("Next", self.next.iter().map(|step| step.command.clone()).collect()),
        ];
        let mut text = format!("#{} {}\n{state}\n", self.id, isolated(&self.title));
        for (heading, lines) in
            parts.iter().filter(|(_, lines)| lines.iter().any(|it| !it.is_empty()))
        {
            let indented =
                lines.iter().flat_map(|line| line.lines()).map(|line| format!("  {line}"));
            let indented: Vec<String> = indented.map(|line| line.trim_end().to_owned()).collect();
            text += &format!("\n{heading}\n{}\n", indented.join("\n"));
        }
        text
    }

    fn change_lines(&self) -> Vec<String> {
        let mut lines: Vec<String> = self.place().into_iter().collect();
        let commits: Vec<&str> =
            self.landings.iter().map(|it| relay_git::short(&it.commit)).collect();
        if self.status != "DONE" && !commits.is_empty() {
            lines = vec![format!("It has landed before, as {}", commits.join(", "))];
        }
        if let Some(change) = &self.change {
            lines.push(format!(
                "{}, {}; `relay diff {}` shows it",
                change.size(),
                change.found,
                self.id
            ));
            let files = change.files.iter().take(LISTED * 2);
            lines.extend(
                files.map(|file| format!("  {}  +{} −{}", file.path, file.added, file.removed)),
            );
            let more = change.files.len().saturating_sub(LISTED * 2);
            lines.extend((more > 0).then(|| format!("  and {more} more")));
        }
        lines
    }
}
