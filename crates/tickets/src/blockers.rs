//! Reads what stands after `Blocked by`. Digits in a title, a note or a sentence name no ticket.

use std::fmt;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use regex::Regex;
use relay_protocol::one_line;

use crate::ticket::id_in;
use crate::{Feature, Ticket};

macro_rules! patterns {
    ($($name:ident = $text:expr;)*) => {
        $(static $name: LazyLock<Regex> = LazyLock::new(|| Regex::new($text).expect("a valid pattern"));)*
    };
}

patterns! {
    NONE = r"(?i)^[(（]?(?:(?:none|nothing|nil|null|n/a|no (?:blockers?|dependenc\w+)|can start immediately)\b|[无無]|[-—–~.\[\]\s]*$)";
    NOTE = r"\([^()]*\)|（[^（）]*）";
    GAP = r"(?i)^(?:[\s,;，；、&+\[\]\x22']|and\b|\.(?:\s|$)|。)*";
    BREAK = r"(?i)[,，、;；\n]|\sand\s";
    DASHED = r"[0-9a-z]\s*(?:[—–:：·]|\s--?\s)\s*\S";
    REFERS_BACK = r"(?i)\b(?:it|its|them|their|same|both)\b";
    OUTSIDE_STEP = r"(?i)\b(?:person|people|human|someone|somebody|owner|admin|team|legal|customer|client|vendor|manual\w*|by hand|approv\w+|sign(?:s|ed|[- ]?off)?|decision|decides?|a?wait\w*|until|pending|blocked|credentials?|account|DNS)\b";
    RANGE = r"^#?([0-9]{1,9})(?:[-—]|\s*(?:–|\.\.\.?|\sto\s|\sthrough\s)\s*)#?([0-9]{1,9})(?:$|[\s,;.\]])";
    FILE = r"(?i)^(?:(?:[^\s,;]*/)?([^\s,;/]+)/issues/|[^\s,;]*/)?(t?[0-9]{1,9}[a-z]?)(?:[-_][^\s,;，；、\]\x22']+|\.md)";
    NUMBER = r"(?i)^(?<marked>(?:tickets?|issues?)\s*#?|#)?(?<id>t?[0-9]{1,9}[a-z]?)(?:(?<dash>\s*[—–:：·]\s*|\s+--?\s+)|\.(?:\s|$)|$|[\s,;，；、。&+\]\x22'])";
}

/// Something that a ticket waits for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Blocker {
    /// By its number, as its file spells it if there is one.
    Ticket { feature: Option<String>, id: String },
    /// Words that name no ticket.
    Prose(String),
}

impl fmt::Display for Blocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ticket { feature: Some(feature), id } => write!(f, "{feature}/{id}"),
            Self::Ticket { feature: None, id } => f.write_str(id),
            Self::Prose(words) => write!(f, "{words:?}"),
        }
    }
}

/// The blockers of a ticket of `home`, each once. `all` holds every feature.
pub(crate) fn of(ticket: &Ticket, home: &Feature, all: &[Feature]) -> Vec<Blocker> {
    let mut blockers = Vec::new();
    let mut said_none = false;
    for entry in &ticket.fields.blockers {
        let mut text = flatten(&entry.text);
        if NONE.is_match(&text) && !text.starts_with("None of") {
            said_none = true;
            continue;
        }
        let written = text.clone();
        while NOTE.is_match(&text) {
            text = NOTE.replace_all(&text, " ").into();
        }
        let found = scan(if text.trim().is_empty() { &written } else { &text }, home, all);
        for blocker in found {
            let remark = matches!(blocker, Blocker::Prose(_)) && (entry.nested || said_none);
            if !remark && !blockers.contains(&blocker) {
                blockers.push(blocker);
            }
        }
    }
    blockers
}

/// The words without their markup. A link to a ticket's file stands for that file.
fn flatten(markdown: &str) -> String {
    // The word in front keeps `01. Title` and `- ` from being read as a list.
    let source = format!("x {}", markdown.replace('\n', "\nx "));
    let mut text = String::new();
    let mut in_link = false;
    for event in Parser::new(&source) {
        match event {
            Event::Start(Tag::Link { dest_url, .. }) => {
                let path = dest_url.split('#').next().unwrap_or_default();
                in_link =
                    path.ends_with(".md") && path.rsplit('/').next().and_then(id_in).is_some();
                text.extend(in_link.then(|| path.replace(' ', "-")));
            }
            Event::End(TagEnd::Link) => in_link = false,
            Event::Text(words) | Event::Code(words) | Event::InlineHtml(words)
                if !in_link && !words.starts_with("<!--") =>
            {
                text += &words
            }
            Event::SoftBreak | Event::HardBreak => text.push('\n'),
            _ => {}
        }
    }
    text.strip_prefix('x').unwrap_or(&text).replace("\nx ", "\n").trim().into()
}

fn scan(mut text: &str, home: &Feature, all: &[Feature]) -> Vec<Blocker> {
    let mut found = Vec::new();
    let mut before = Before::NoTicket;
    loop {
        text = &text[GAP.find(text).map_or(0, |gap| gap.end())..];
        if text.is_empty() {
            return found;
        }
        let named = |feature: &&Feature| {
            text.strip_prefix(&feature.name).is_some_and(|rest| rest.starts_with([' ', '#', '/']))
        };
        let elsewhere = all.iter().find(named).and_then(|feature| {
            let rest = text[feature.name.len()..].trim_start_matches([' ', '/']);
            reference(rest, feature, BareNumber::Ticket, home, all)
                .filter(|_| !rest.starts_with("issues/"))
        });
        let titled = || {
            home.tickets.iter().find_map(|ticket| {
                let rest = after_title(text, ticket)
                    .filter(|rest| rest.is_empty() || rest.starts_with([',', ';', '.', '\n']))?;
                Some((vec![blocker(&ticket.id.to_string(), home, home)], rest))
            })
        };
        if let Some((blockers, rest)) = elsewhere
            .or_else(|| reference(text, home, BareNumber::MayBeProse, home, all))
            .or_else(titled)
        {
            before = Before::of(&text[..text.len() - rest.len()], home);
            found.extend(blockers);
            text = rest;
            continue;
        }
        let (words, rest) = text.split_at(next_reference(text, home, 1));
        if !before.is_explained_by(words) {
            found.push(Blocker::Prose(one_line(words.trim_end_matches(['.', ' ']), 200)));
            before = Before::NoTicket;
        }
        text = rest;
    }
}

/// What stands before some words that name no ticket.
#[derive(Clone, Copy)]
enum Before {
    NoTicket,
    /// A ticket, perhaps with its title.
    Ticket,
    /// A ticket, a dash and a remark, as in `01 — same parser`.
    Remark,
}

impl Before {
    fn of(written: &str, home: &Feature) -> Self {
        let after_dash = DASHED.find(written).map(|dash| written[dash.start() + 1..].trim_start());
        let is_title =
            |words: &str| home.tickets.iter().any(|ticket| after_title(words, ticket) == Some(""));
        if after_dash.is_some_and(|words| !is_title(words)) { Self::Remark } else { Self::Ticket }
    }

    /// Whether the words only say why that ticket comes first. Otherwise they are one more thing to
    /// wait for.
    fn is_explained_by(self, words: &str) -> bool {
        match self {
            Self::NoTicket => false,
            Self::Ticket => REFERS_BACK.is_match(words) && !OUTSIDE_STEP.is_match(words),
            Self::Remark => !OUTSIDE_STEP.is_match(words),
        }
    }
}

fn blocker(written: &str, feature: &Feature, home: &Feature) -> Blocker {
    let id = feature
        .tickets
        .iter()
        .find(|ticket| ticket.answers_to(written))
        .map_or(written.into(), |ticket| ticket.id.to_string());
    Blocker::Ticket { feature: (feature.name != home.name).then(|| feature.name.clone()), id }
}

/// What a bare number at the start of a text is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum BareNumber {
    /// It follows a feature's name, so it is a ticket's.
    Ticket,
    /// It may be a word of a sentence, as in "2 more designs".
    MayBeProse,
}

/// The tickets of `feature` that the text starts by naming, and what follows their title.
fn reference<'a>(
    text: &'a str,
    feature: &Feature,
    bare_number: BareNumber,
    home: &Feature,
    all: &[Feature],
) -> Option<(Vec<Blocker>, &'a str)> {
    let is_file = |name: &str| {
        feature
            .tickets
            .iter()
            .any(|ticket| ticket.stem == name.trim_end_matches([' ', ',', ';', '.']))
    };
    if let Some(range) = RANGE.captures(text).filter(|range| !is_file(&range[0])) {
        let low: u64 = range[1].parse().ok()?;
        let high: u64 = range[2].parse().ok()?;
        let inside = feature.tickets.iter().filter(|ticket| {
            ticket.id.number().is_some_and(|number| (low..=high).contains(&number))
        });
        let ids = [range[1].to_owned()]
            .into_iter()
            .chain(inside.map(|ticket| ticket.id.to_string()))
            .chain([range[2].to_owned()]);
        return Some((
            ids.map(|id| blocker(&id, feature, home)).collect(),
            &text[range.get(2)?.end()..],
        ));
    }
    let (id, feature, marked) = match (FILE.captures(text), NUMBER.captures(text)) {
        (Some(file), _) => {
            let id = &file[2];
            let rest = &text[file[0].len()..];
            let unknown =
                |name: regex::Match| Feature { name: name.as_str().into(), ..Feature::default() };
            let named = file.get(1).filter(|name| !name.as_str().starts_with('.'));
            let other = named.map(|name| {
                all.iter()
                    .find(|feature| feature.name == name.as_str())
                    .cloned()
                    .unwrap_or_else(|| unknown(name))
            });
            let feature = other.as_ref().unwrap_or(feature);
            return Some((vec![blocker(id, feature, home)], skip_title(rest, id, feature)));
        }
        (None, Some(number)) => {
            (number.name("id")?, feature, number.name("marked").or(number.name("dash")).is_some())
        }
        (None, None) => return None,
    };
    let rest = &text[id.end()..];
    let alone =
        rest.trim_start_matches([' ', '.']).chars().next().is_none_or(|next| !next.is_alphabetic())
            || rest.starts_with(" and ");
    let titled = feature.tickets.iter().any(|ticket| {
        ticket.answers_to(id.as_str()) && after_title(rest.trim_start(), ticket).is_some()
    });
    // "2 weeks after the launch" is not ticket 02.
    let sure = bare_number == BareNumber::Ticket;
    (sure || marked || alone || titled || id.as_str().starts_with('0') || rest.starts_with('.'))
        .then(|| {
            (vec![blocker(id.as_str(), feature, home)], skip_title(rest, id.as_str(), feature))
        })
}

/// What follows the title or remark after a ticket's number, if it has one.
fn skip_title<'a>(text: &'a str, id: &str, feature: &Feature) -> &'a str {
    let words = text.trim_start_matches([' ', '—', '–', '-', ':', '：', '·']);
    let ticket = feature.tickets.iter().find(|ticket| ticket.answers_to(id));
    let known =
        ticket.and_then(|ticket| after_title(words.trim_start_matches(['.', ' ', '"']), ticket));
    let rest = known.unwrap_or(words);
    let dashed = known.is_none() && !text[..text.len() - words.len()].trim().is_empty();
    let over = rest
        .starts_with([',', ';', '，', '；', '、', '.', '。', '\n', '&', '+', ']', '"', '\''])
        || rest.trim_start().starts_with("and ");
    if !dashed && (over || NUMBER.is_match(rest.trim_start()) || FILE.is_match(rest.trim_start())) {
        rest
    } else {
        &rest[next_reference(rest, feature, 0)..]
    }
}

/// The text after the ticket's title, if it starts with that, whatever their case, notes and
/// punctuation.
fn after_title<'a>(text: &'a str, ticket: &Ticket) -> Option<&'a str> {
    let title = NOTE.replace_all(&ticket.title, "").to_lowercase();
    let mut letters = text.char_indices().filter(|(_, c)| c.is_alphanumeric());
    let mut end = None;
    for wanted in title.chars().filter(|c| c.is_alphanumeric()) {
        let (at, found) =
            letters.next().filter(|(_, c)| c.to_lowercase().next() == Some(wanted))?;
        end = Some(at + found.len_utf8());
    }
    Some(&text[end?..])
        .filter(|rest| !rest.starts_with(char::is_alphanumeric) && !text.starts_with([',', ';']))
}

/// Where free text ends: at a semicolon, or at the first break after which a ticket is plainly
/// named. The free text has at least `shortest` bytes.
fn next_reference(text: &str, feature: &Feature, shortest: usize) -> usize {
    let plainly = |rest: &str| {
        let rest = &rest[GAP.find(rest).map_or(0, |gap| gap.end())..];
        let spelt = |id: &str| {
            id.starts_with('0')
                || id.len() > 1 && feature.tickets.iter().any(|ticket| ticket.id.to_string() == id)
        };
        let number = NUMBER.captures(rest).is_some_and(|found| {
            found.name("marked").or(found.name("dash")).is_some() || spelt(&found["id"])
        });
        number || FILE.captures(rest).is_some_and(|file| spelt(&file[2]) || file.get(1).is_some())
    };
    let mut breaks = BREAK.find_iter(text).filter(|found| found.start() >= shortest);
    breaks
        .find(|found| [";", "；"].contains(&found.as_str()) || plainly(&text[found.end()..]))
        .map_or(text.len(), |found| found.start())
}
