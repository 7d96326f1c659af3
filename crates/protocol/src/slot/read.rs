//! Reads a slot that Relay wrote, a person edited, or an agent wrote by hand.

use super::{Halt, Slot, deliver_name};
use crate::id::read_name;
use crate::label::{DASHES, Label, after_separator, first_word, key, pr_number, unwrapped};
use crate::ledger::word;
use crate::markdown::{Page, bullet, heading, is_prose, is_rule};
use crate::sections::{MAX_SECTIONS, is_relays_own, section, section_name, unquoted};
use crate::text::{is_hex_id, one_line, read_time};
use crate::verdict::has_reservation;
use crate::{Canary, Deliver, Proof, Review, Sections, Verification};

const NAMES: &str = "brief branch pr commit deliver verification proof review merged canary \
                     flagged approved mends outcome halt exhausted edition runner written due";

pub(crate) fn is_header_name(key: &str) -> bool {
    NAMES.split(' ').any(|name| name == key)
}

pub(crate) fn is_halt(line: &str) -> bool {
    halt(line).is_some()
}

pub(super) fn slot(text: &str) -> Slot {
    let page = Page::read(text);
    let mut header = Header::read(&page.lines);
    let (brief, title) = header.one("brief", |value| read_name(value).ok()).unwrap_or_default();
    let commit = |value: &str| word(unwrapped(value)).filter(|id| is_hex_id(id));
    let yes = |value: &str| ["yes", "true"].contains(&key(value).as_str()).then_some(());
    let text = |value: &str| Some(value.to_owned());
    let deliver = |value: &str| {
        [Deliver::Integrate, Deliver::Merge, Deliver::Pr]
            .into_iter()
            .find(|way| deliver_name(*way) == key(value))
    };
    let mut slot = Slot {
        brief,
        title,
        branch: header.one("branch", |value| word(unwrapped(value))),
        pr: header.one("pr", pr_number),
        commit: header.one("commit", commit),
        deliver: header.one("deliver", deliver),
        verification: header.one("verification", Verification::read),
        review: header.one("review", Review::read),
        merged: header.one("merged", commit),
        canary: header.one("canary", Canary::read),
        flagged: header.one("flagged", text),
        approved: header.one("approved", yes).is_some(),
        mends: header.one("mends", yes).is_some(),
        edition: header.one("edition", text),
        outcome: header.one("outcome", text),
        exhausted: header.one("exhausted", |value| value.parse().ok()).unwrap_or(0),
        runner: header.one("runner", text),
        written: header.one("written", read_time),
        due: header.one("due", read_time),
        ..Slot::default()
    };
    let proof = header.one("proof", Proof::read);
    let mut parts = vec![(None, Vec::new())];
    for (at, line) in page.lines.iter().copied().enumerate().filter(|(at, _)| !header.used[*at]) {
        // A halt counts wherever a person put it, at the foot of the file too.
        let statement = if at < header.end { Some(line) } else { page.statement(at) };
        if let Some(halt) = statement.and_then(halt) {
            slot.halts.push(halt);
        } else if let Some(name) = statement.and_then(section_name).filter(|_| at >= header.end) {
            parts.push((Some(name), Vec::new()));
        } else if let Some((_, lines)) = parts.last_mut() {
            lines.push(line);
        }
    }
    slot.sections = sections(parts);
    if proof.is_some() {
        slot.set_proof(proof.as_ref());
    }
    slot
}

/// Whatever is not one of Relay's sections belongs to the report, headings and all.
fn sections(parts: Vec<(Option<&str>, Vec<&str>)>) -> Sections {
    let mut texts: Vec<(&str, String)> = Vec::new();
    for (name, lines) in parts {
        let known = name.and_then(|name| {
            section::ALL.into_iter().find(|known| known.eq_ignore_ascii_case(name))
        });
        let first = lines.iter().find(|line| !line.trim().is_empty());
        let quoted = first.is_some_and(|line| line.starts_with('>'));
        let plain = || {
            lines.iter().map(|line| unquoted(line).unwrap_or(line)).collect::<Vec<_>>().join("\n")
        };
        let all_quoted =
            quoted && lines.iter().all(|line| line.trim().is_empty() || line.starts_with('>'));
        let (name, text) = match (known, name) {
            (Some(known), _) if quoted || is_relays_own(known) => (known, plain()),
            (Some(known), _) => (known, lines.join("\n")),
            (None, Some(name)) if all_quoted && texts.len() < MAX_SECTIONS => (name, plain()),
            (None, Some(name)) => (section::REPORT, format!("## {name}\n{}", lines.join("\n"))),
            (None, None) if first.is_none() => continue,
            (None, None) => (section::REPORT, lines.join("\n")),
        };
        match texts.iter_mut().find(|(earlier, _)| *earlier == name) {
            Some((_, earlier)) => *earlier += &format!("\n{text}"),
            None => texts.push((name, text)),
        }
    }
    let mut sections = Sections::default();
    texts.iter().for_each(|(name, text)| sections.append(name, text));
    sections
}

fn halt(line: &str) -> Option<Halt> {
    let value = match Label::read(line) {
        Some(label) if label.key == "halt" => label.value,
        _ => {
            let (word, rest) = first_word(bullet(line).unwrap_or(line));
            let set_off = rest.is_empty()
                || rest.starts_with(':')
                || rest.trim_start_matches(DASHES).starts_with(' ');
            (word == "HALT" && set_off).then(|| after_separator(rest))?
        }
    };
    let value = one_line(value, usize::MAX);
    let dashed = |rest: &str| rest.starts_with(DASHES);
    Some(match value.split_once(' ') {
        Some((role, rest)) if dashed(rest) => {
            Halt { role: role.into(), cause: after_separator(rest).into() }
        }
        _ if dashed(&value) => Halt { role: String::new(), cause: after_separator(&value).into() },
        _ if value.is_empty() => Halt { role: "owner".into(), cause: "no cause given".into() },
        _ => Halt { role: "owner".into(), cause: value },
    })
}

struct Header {
    /// The key, value and lines of each header line.
    fields: Vec<(String, String, std::ops::Range<usize>)>,
    /// The lines that need not be kept as text.
    used: Vec<bool>,
    end: usize,
}

impl Header {
    fn read(lines: &[&str]) -> Self {
        let mut header = Self { fields: Vec::new(), used: vec![false; lines.len()], end: 0 };
        let mut titled = false;
        while let Some(line) = lines.get(header.end) {
            let at = header.end;
            let mut end = at + 1;
            let level = heading(line).map(|(level, _)| level);
            match Label::read(line).filter(|label| level.is_none() || is_header_name(&label.key)) {
                Some(label) => {
                    let wraps = |line: &&&str| {
                        is_prose(line) && Label::read(line).is_none() && !is_halt(line)
                    };
                    let run = lines[end..].iter().take_while(wraps).count();
                    // Lines between two header lines are a wrapped value; so is "except …" under a
                    // verdict.
                    let enclosed =
                        lines.get(end + run).is_some_and(|next| Label::read(next).is_some());
                    let free_text = label.key == "brief" || !is_header_name(&label.key);
                    let carries_on =
                        run > 0 && lines[end].starts_with(|c: char| c.is_lowercase() || c == ' ');
                    let verdict =
                        ["verification", "review", "canary"].contains(&label.key.as_str());
                    let reserved = verdict && carries_on && has_reservation(lines[end]);
                    if free_text && (enclosed || carries_on) || reserved {
                        end += run;
                    }
                    let value = lines[at + 1..end]
                        .iter()
                        .fold(label.value.to_owned(), |all, line| all + " " + line);
                    header.fields.push((label.key, one_line(&value, usize::MAX), at..end));
                }
                None if line.trim().is_empty() => {}
                None if is_rule(line) => header.used[at] = true,
                None if is_halt(line)
                    || line.starts_with("<!--") && line.trim_end().ends_with("-->") => {}
                None if !titled && (level == Some(1) || at == 0 && is_prose(line)) => {
                    titled = true;
                    header.used[at] =
                        ["coworkstatus", "coworkstatusmd"].contains(&key(line).as_str());
                }
                None => break,
            }
            header.end = end;
        }
        header
    }

    /// The value of the lines with this key, if all can be read and they agree.
    fn one<T: PartialEq>(&mut self, key: &str, read: impl Fn(&str) -> Option<T>) -> Option<T> {
        let fields = || self.fields.iter().filter(|(name, ..)| name == key);
        let mut values = fields().map(|(_, value, _)| read(value));
        let first = values.next()??;
        if !values.all(|value| value.as_ref() == Some(&first)) {
            return None;
        }
        fields().for_each(|(.., lines)| self.used[lines.clone()].fill(true));
        Some(first)
    }
}
