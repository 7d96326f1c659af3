//! Relay's paperwork as plain values: briefs, the slot, reports, and the rules of a brief's life.
//!
//! It never does I/O and never reads the clock. Reading is lenient about how people type and strict
//! about what a line means. Writing has one form, in which no text from a person or an agent can
//! pass for a header line or a section.
//!
//! Start with `lifecycle.rs`, which says where a brief stands and whether it may start. [`Brief`]
//! and [`Slot`] are the two file formats.

mod blockers;
mod brief;
mod compat;
mod copy;
mod id;
mod label;
mod ledger;
mod lifecycle;
mod markdown;
mod owns;
mod paths;
mod problem;
mod proof;
mod question;
mod report;
mod sections;
mod slot;
mod status;
mod text;
mod ticks;
mod verdict;

pub use blockers::{BlockerFault, blocker_faults, main_blocker_faults};
pub use brief::{Brief, MAX_BRIEF, MAX_BRIEF_FILE};
pub use copy::{is_next_steps_copy, next_steps_copy};
pub use id::BriefId;
pub use ledger::{Ledger, Source, Spent, Verified};
pub use lifecycle::{
    BlockCause, Channel, Decided, Decision, Effect, Limits, MAX_NOTE, Phase, Priority, QueueState,
    Reason, Rebuild, Refused, RevertOf, Shown, Speaker, Standing, Verb, Wait,
};
pub use owns::owns_overlap;
pub use paths::{
    COWORK_STATUS, DONE, HALT, NEXT_STEPS, QUEUE, STOP, is_brief_name, is_paperwork, natural_order,
};
pub use problem::Problem;
pub use proof::{Kind, Proof};
pub use question::question_in;
pub use relay_checks::plain_spaces;
pub use relay_config::Deliver;
pub use report::{Report, has_evidence};
pub use sections::{MAX_SECTION, Sections, section};
pub use slot::{Halt, HaltKind, Slot, Turn, deliver_name};
pub use status::Status;
pub use text::{fence, last_lines, one_line, slug};
pub use verdict::{Canary, FailKind, Review, Verification};
