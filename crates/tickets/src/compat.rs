//! Names from earlier releases, kept for programs that were written against them. Relay itself uses
//! none of them.

#[deprecated(note = "renamed to `TicketOutlook`")]
pub type Verdict = crate::TicketOutlook;
