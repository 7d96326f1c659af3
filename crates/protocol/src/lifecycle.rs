//! Where a brief stands, and what may happen to it next. The roles and the views all ask here.
//!
//! ```text
//! Draft ─▶ Queued ─▶ Building ─▶ Passed ─▶ InReview ─▶ Watching ─▶ Done
//!            ▲          │                     │           │
//!            └── retry ─┴─────────────────────┤           └─▶ Blocked(Reverted)
//!                       ▼                     ▼
//!         Blocked(Question | Exhausted | …)   Waiting(Held | Delivered)
//! ```
//!
//! | File | Answers |
//! |---|---|
//! | `reason` | Why did Relay stop work on a brief, or send it back to be built? |
//! | `transitions` | What does each step change in the brief? |
//! | `queue` | Which phase is it in? May it start, and if not, why? |
//! | `stored` | How are reasons kept in the brief's header? |
//! | `block_cause` | Did a blocked build ask a question, or meet an obstacle? |
//! | `sentences` | What does a brief without those header lines mean? |

mod block_cause;
mod queue;
mod reason;
mod sentences;
mod stored;
mod transitions;

pub use block_cause::BlockCause;
pub use queue::{Limits, Phase, QueueState, Wait};
pub use reason::{Reason, Rebuild};
pub(crate) use stored::StoredReasons;
