//! Names from earlier releases, kept for programs that were written against them. Relay itself uses
//! none of them.

use crate::Status;

impl Status {
    #[deprecated(note = "compare `Brief::reason` with `Reason::Delivered`")]
    pub const DELIVERED: &str = "reviewed";

    #[deprecated(note = "compare `Brief::reason` with `Reason::Delivered`")]
    pub fn is_delivered(&self) -> bool {
        matches!(self, Self::Waiting(text) if text.starts_with("reviewed"))
    }

    #[deprecated(note = "use `Brief::reason` and `Reason::is_doubtful`")]
    pub fn is_doubtful(&self) -> bool {
        matches!(self, Self::Done(text) if text.starts_with("unverified") || text.starts_with("flagged"))
    }
}
