//! Which files are paperwork, and in which order briefs are taken.

use std::cmp::Ordering;

/// The folder of unfinished briefs.
pub const QUEUE: &str = "queue";
/// The folder of finished briefs.
pub const DONE: &str = "queue/done";
/// The copy of the brief that the slot is about.
pub const NEXT_STEPS: &str = "NEXT-STEPS.md";
/// The slot.
pub const COWORK_STATUS: &str = "COWORK-STATUS.md";
/// The switch that ends all work.
pub const HALT: &str = ".halt";
/// The switch that also forbids every push.
pub const STOP: &str = ".stop";

/// Whether a file of this name is a brief, and not a README or an editor's swap, backup or lock
/// file.
pub fn is_brief_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    // Editors' `#x.md#` and `x.md~` do not end in `.md`. A leading `#` is therefore allowed, as in
    // `#62 fix.md`.
    let Some(stem) = name.strip_suffix(".md") else { return false };
    let readme = stem.split('.').next() == Some("readme");
    !(readme || name.starts_with('.') || name.starts_with("~$") || name.contains('/'))
}

/// Whether a path from the top of the repository is paperwork rather than product.
pub fn is_paperwork(path: &str) -> bool {
    match path.rsplit_once('/') {
        Some((folder, name)) => [QUEUE, DONE].contains(&folder) && is_brief_name(name),
        None => [NEXT_STEPS, COWORK_STATUS, HALT, STOP].contains(&path),
    }
}

/// Orders names as people do: `2-x` before `10-x`, in any letter case. Only equal names compare
/// equal.
pub fn natural_order(a: &str, b: &str) -> Ordering {
    // Skip the common prefix, but never into the middle of a number or a character.
    let shared = a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count();
    let start = a.as_bytes()[..shared]
        .iter()
        .rposition(|byte| byte.is_ascii() && !byte.is_ascii_digit())
        .map_or(0, |at| at + 1);
    pieces(&a[start..]).cmp(pieces(&b[start..])).then_with(|| a.cmp(b))
}

/// A piece for each character, but one for a whole number, which sorts by its length and then its
/// digits.
fn pieces(mut name: &str) -> impl Iterator<Item = (char, usize, &str)> {
    std::iter::from_fn(move || {
        let first = name.chars().next()?;
        let length = name.bytes().take_while(u8::is_ascii_digit).count().max(first.len_utf8());
        let digits = name[..length].trim_start_matches('0');
        name = &name[length..];
        Some(match first {
            '0'..='9' => ('0', digits.len(), digits),
            // The end of a stem comes first, so that `fix.md` runs before `fix-2.md`.
            '.' => ('\0', 0, ""),
            other => (other.to_lowercase().next().unwrap_or(other), 0, ""),
        })
    })
}
