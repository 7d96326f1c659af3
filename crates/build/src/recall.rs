//! What a prompt gets from the vault.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use relay_protocol::{Brief, fence};

/// Words that say nothing of a subject, or that Relay writes itself.
const PLAIN: &str = "that this with from have when then than they them there their what which will would should must only also \
                     into each every make does work brief status open done labels model specialist gotchas session history \
                     completion signal failed review blocked attempt";

fn words(text: &str) -> BTreeSet<String> {
    let words = text
        .split(|c: char| !c.is_alphabetic())
        .filter(|word| word.len() > 3)
        .map(str::to_lowercase);
    words
        .filter(|word| !PLAIN.split(' ').any(|plain| plain == word))
        .map(|word| word.trim_end_matches('s').into())
        .collect()
}

/// Only a plain file: a link in a pulled vault could bring in anything on the machine.
fn read(file: &Path) -> String {
    let plain = file.symlink_metadata().is_ok_and(|metadata| metadata.is_file());
    String::from_utf8_lossy(&plain.then(|| fs::read(file).ok()).flatten().unwrap_or_default())
        .trim()
        .into()
}

/// The text, or its start and its end, in `room` bytes.
fn fit(text: &str, room: usize) -> String {
    if text.len() <= room {
        return text.into();
    }
    let half = room.saturating_sub(5) / 2;
    format!(
        "{}\n…\n{}",
        &text[..text.floor_char_boundary(half)],
        &text[text.ceil_char_boundary(text.len() - half)..]
    )
}

/// The index, the end of the log, and the notes that share most words with the brief, in `limit`
/// bytes.
pub(crate) fn recall(vault: &Path, limit: usize, brief: &Brief) -> String {
    let wanted = words(&brief.text());
    let log = read(&vault.join("log.md"));
    let recent =
        log.lines().skip(log.lines().count().saturating_sub(20)).collect::<Vec<_>>().join("\n");
    let mut notes = Vec::new();
    for file in fs::read_dir(vault.join("features")).into_iter().flatten().flatten() {
        let name = file.file_name().to_string_lossy().into_owned();
        let text = read(&file.path());
        let score = 2 * words(&name).intersection(&wanted).count()
            + words(&text).intersection(&wanted).count();
        notes.extend((score >= 2 && name.ends_with(".md")).then_some((
            score,
            format!("features/{name}"),
            text,
        )));
    }
    notes.sort_by(|a, b| b.cmp(a));
    let always = [("INDEX.md", read(&vault.join("INDEX.md"))), ("log.md", recent)];
    let always = always.map(|(name, text)| (name.to_owned(), fit(&text, limit / 4)));
    let mut recalled = String::new();
    for (name, text) in always
        .into_iter()
        .chain(notes.into_iter().map(|(_, name, text)| (name, fit(&text, limit / 3))))
    {
        let part = format!("{}\n\n{}\n\n", relay_protocol::one_line(&name, 100), fence(&text));
        if !text.is_empty() && recalled.len() + part.len() <= limit {
            recalled += &part;
        }
    }
    recalled
}
