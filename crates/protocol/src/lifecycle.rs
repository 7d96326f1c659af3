//! Where a brief stands, and what may happen to it next. The roles and the views all ask here.
//!
//! ```text
//! Draft ─▶ Queued ─▶ Building ─▶ Passed ─▶ InReview ─▶ Watching ─▶ Done
//!            ▲          │                     │           │
//!            └── retry ─┴─────────────────────┤           └─▶ Blocked(Reverted)
//!                       ▼                     ▼
//!         Blocked(Question | Exhausted | …)   Waiting(Held | Delivered | ByOwner)
//! ```
//!
//! | File | Answers |
//! |---|---|
//! | `reason` | Why did Relay stop work on a brief, or send it back to be built? |
//! | `transitions` | What does each step change in the brief? |
//! | `queue` | Which phase is it in? May it start, and if not, why? |
//! | `decision` | What may a person say about it, and what does that change? |
//! | `journal`, `marks` | How are decisions kept in the brief? |
//! | `stored` | How are reasons kept in the brief's header? |
//! | `block_cause` | Did a blocked build ask a question, or meet an obstacle? |
//! | `sentences` | What does a brief without those header lines mean? |

mod block_cause;
mod decision;
mod journal;
mod marks;
mod queue;
mod reason;
mod sentences;
mod stored;
mod transitions;

pub use block_cause::BlockCause;
pub use decision::{Decision, Effect, MAX_NOTE, Refused, Shown, Standing};
pub use journal::{Channel, Decided, Speaker, Verb};
pub use marks::{Priority, RevertOf};
pub use queue::{Limits, Phase, QueueState, Wait};
pub use reason::{Reason, Rebuild};
pub(crate) use stored::StoredReasons;
