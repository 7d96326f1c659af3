//! Relay's paperwork as plain values: briefs, the slot, reports, and whose turn it is. No I/O.
//!
//! Reading is lenient about how people type and strict about what a line means. Writing has one
//! form, in which no text from a person or an agent can pass for a header line or a section.

mod blockers;
mod brief;
mod copy;
mod id;
mod label;
mod ledger;
mod markdown;
mod owns;
mod paths;
mod problem;
mod report;
mod sections;
mod slot;
mod status;
mod text;
mod ticks;
mod verdict;

pub use blockers::{BlockerFault, blocker_faults};
pub use brief::{Brief, MAX_BRIEF, MAX_BRIEF_FILE};
pub use copy::{is_next_steps_copy, next_steps_copy};
pub use id::BriefId;
pub use ledger::{Ledger, Source, Spent, Verified};
pub use owns::owns_overlap;
pub use paths::{
    COWORK_STATUS, DONE, HALT, NEXT_STEPS, QUEUE, STOP, is_brief_name, is_paperwork, natural_order,
};
pub use problem::Problem;
pub use relay_checks::plain_spaces;
pub use relay_config::Deliver;
pub use report::{Report, has_evidence};
pub use sections::{MAX_SECTION, Sections, section};
pub use slot::{Halt, Slot, Turn, deliver_name};
pub use status::Status;
pub use text::{fence, one_line, slug};
pub use verdict::{Canary, Review, Verification};
