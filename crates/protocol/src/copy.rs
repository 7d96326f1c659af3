//! Tells Relay's copy of a brief in `NEXT-STEPS.md` from a brief that a person wrote or edited
//! there.

use crate::text::{digest, unix};

const OPEN: &str = "<!-- relay:copy ";

/// The text, and after it a comment that holds its digest.
pub fn next_steps_copy(brief_text: &str) -> String {
    let text = unix(brief_text);
    let text = text.trim_end();
    format!("{text}\n\n{OPEN}{} -->\n", digest(text))
}

/// Whether the file is what [`next_steps_copy`] wrote, but for its line endings.
pub fn is_next_steps_copy(bytes: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(bytes).map(unix) else { return false };
    let Some((text, last)) = text.trim_end().rsplit_once('\n') else { return false };
    copy_digest(last) == Some(&digest(text.trim_end()))
}

/// The digest in a line that is such a comment.
pub(crate) fn copy_digest(line: &str) -> Option<&str> {
    line.trim_end()
        .strip_prefix(OPEN)?
        .strip_suffix(" -->")
        .filter(|digest| crate::text::is_hex_id(digest))
}
