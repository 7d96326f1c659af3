//! Names from earlier releases, kept for programs that were written against them. Relay itself uses
//! none of them.

use relay_protocol::Status;

#[deprecated(note = "compare `Brief::reason` with `Reason::Conflict`")]
pub const CONFLICT: &str = "it conflicts with";

#[deprecated(note = "compare `Brief::reason` with `Reason::Exhausted`")]
pub fn is_exhausted(status: &Status) -> bool {
    let Status::Blocked(text) = status else { return false };
    text.trim_start_matches(char::is_numeric).starts_with(" attempt")
}
