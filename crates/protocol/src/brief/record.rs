//! The record at the foot of a brief: Relay's sections, between two comments.

use super::Line;
use crate::Sections;
use crate::copy::copy_digest;
use crate::markdown::fence_marks;
use crate::sections::{MAX_SECTIONS, is_relays_own, section_name, unquoted};

const START: &str = "<!-- relay:record -->";
const END: &str = "<!-- /relay:record -->";

pub(super) fn render(record: &Sections) -> String {
    if record.is_empty() {
        String::new()
    } else {
        format!("\n{START}\n{}\n{END}\n", record.render())
    }
}

/// Separates the record from the owner's lines. What a person wrote inside or after the record
/// counts as the owner's.
pub(super) fn split(text: &str) -> (Vec<Line>, Sections) {
    let mut lines: Vec<Line> = (1..)
        .zip(text.split('\n'))
        .map(|(number, text)| Line { number, text: text.into() })
        .collect();
    lines.retain(|line| copy_digest(&line.text).is_none());
    let mut record = Sections::default();
    if let Some((start, end)) = bounds(&lines) {
        let inside: Vec<Line> = lines.drain(start..=end).collect();
        let owners_lines = read(&inside[1..inside.len() - 1], &mut record);
        lines.splice(start..start, owners_lines);
    }
    // A marker left among the owner's words would be taken for the record's once the brief is
    // written again.
    for line in lines.iter_mut().filter(|line| [START, END].contains(&line.text.trim_end())) {
        line.text.insert(0, ' ');
    }
    (lines, record)
}

fn bounds(lines: &[Line]) -> Option<(usize, usize)> {
    let end = lines.iter().rposition(|line| line.text.trim_end() == END)?;
    let start = lines[..end].iter().rposition(|line| line.text.trim_end() == START)?;
    let fenced = |lines: &[Line]| {
        lines.iter().filter(|line| fence_marks(&line.text).is_some()).count() % 2 == 1
    };
    // Inside a code block, it is only an example of a record.
    (!(fenced(&lines[..start]) && fenced(&lines[end..]))).then_some((start, end))
}

/// Fills the record, and returns the lines that Relay cannot have written.
fn read(lines: &[Line], record: &mut Sections) -> Vec<Line> {
    let mut owners_lines = Vec::new();
    for (count, part) in lines.chunk_by(|_, next| section_name(&next.text).is_none()).enumerate() {
        let name = section_name(&part[0].text).filter(|_| count <= MAX_SECTIONS).filter(|name| {
            is_relays_own(name) || part.iter().any(|line| unquoted(&line.text).is_some())
        });
        let mut text = Vec::new();
        for line in &part[usize::from(name.is_some())..] {
            match (name, unquoted(&line.text)) {
                (Some(_), Some(quoted)) => text.push(quoted),
                (Some(name), None) if is_relays_own(name) => text.push(&line.text),
                _ if line.text.trim().is_empty() => {}
                _ => owners_lines.push(line.clone()),
            }
        }
        if let Some(name) = name {
            record.append(name, &text.join("\n"));
        }
    }
    owners_lines
}
