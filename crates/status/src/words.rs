//! Formats times, costs, tables and untrusted text for a terminal.

use std::io::IsTerminal;
use std::time::Duration;

use chrono::{DateTime, Utc};
use relay_project::Project;
use relay_protocol::{Spent, one_line};
use unicode_width::UnicodeWidthStr;

pub(crate) const BOLD: &str = "1";
pub(crate) const RED: &str = "1;31";
pub(crate) const YELLOW: &str = "1;33";

/// A length of time in its two largest units: `45s`, `3m05s`, `2h10m`, `3d04h`.
pub fn span(time: Duration) -> String {
    match time.as_secs() {
        s @ ..60 => format!("{s}s"),
        s @ ..3600 => format!("{}m{:02}s", s / 60, s % 60),
        s @ ..86_400 => format!("{}h{:02}m", s / 3600, s / 60 % 60),
        s => format!("{}d{:02}h", s / 86_400, s / 3600 % 24),
    }
}

pub(crate) fn since(time: DateTime<Utc>, now: DateTime<Utc>) -> String {
    span((now - time).to_std().unwrap_or_default())
}

pub(crate) fn dollars(usd: f64) -> String {
    format!("${usd:.2}")
}

/// A cost for a table's cell: empty for none, and with `~` for an estimate.
pub(crate) fn cost(spent: Spent) -> String {
    let mark = if spent.estimated { "~" } else { "" };
    if spent.usd > 0.0 { format!("{mark}{}", dollars(spent.usd)) } else { String::new() }
}

/// The text without secrets and terminal control codes. It is redacted twice, since a control code
/// may split a secret.
pub fn safe(project: &Project, text: &str) -> String {
    let redacted = project.redact(text);
    if redacted == text && !text.contains(char::is_control) {
        return redacted;
    }
    let plain = relay_process::plain_text(&redacted);
    project.redact(&plain.replace(|c: char| c.is_control() && c != '\n' && c != '\t', ""))
}

/// The same, on one line.
pub(crate) fn safe_line(project: &Project, text: &str) -> String {
    one_line(&safe(project, text), 1000)
}

/// The text cut to `columns` of a terminal.
pub(crate) fn fit(text: &str, columns: usize) -> String {
    if text.width() <= columns {
        return text.into();
    }
    // Measured as a whole, since a character can change the width of the one before it.
    let ends = text.char_indices().map(|(at, _)| at).take_while(|at| text[..*at].width() < columns);
    ends.last().map_or_else(String::new, |end| format!("{}…", &text[..end]))
}

/// The rows with their columns lined up. A column that is empty throughout takes no room.
pub(crate) fn table(rows: &[Vec<String>]) -> Vec<String> {
    let width = |column: usize| {
        rows.iter().filter_map(|row| Some(row.get(column)?.width())).max().unwrap_or(0)
    };
    let widths: Vec<usize> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).filter(|(_, width)| **width > 0);
        let padded: String = cells
            .map(|(cell, width)| cell.clone() + &" ".repeat(width + 2 - cell.width()))
            .collect();
        padded.trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

/// Whether standard output is a terminal that can move its cursor.
pub(crate) fn is_live() -> bool {
    std::io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

fn wants_colour() -> bool {
    is_live() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// The text in this style, if standard output takes colour.
pub(crate) fn paint(text: &str, style: &str) -> String {
    if wants_colour() { format!("\x1b[{style}m{text}\x1b[0m") } else { text.into() }
}
