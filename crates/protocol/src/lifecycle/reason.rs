//! The reasons that Relay acts on. Each comes with a sentence for people, which no code searches.

use crate::Status;

/// Why Relay gave a brief the status WAITING, BLOCKED or DONE.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// The review has a doubt that only a person can lift.
    Held,
    /// The change passed its review, and waits for a person to merge it.
    Delivered,
    /// The batch that it came from no longer asks for it.
    Withdrawn,
    /// The agent asked a question.
    Question,
    /// Every attempt failed.
    Exhausted,
    /// The change landed, broke production and was reverted.
    Reverted,
    /// The change conflicted with the target more often than `retry.conflicts` allows.
    Conflict,
    /// It has cost all of `budget.usd_per_brief`.
    OverBudget,
    /// Something else that no attempt can fix is in the way, such as a closed pull request.
    Obstacle,
    /// The change landed with no doubt.
    Landed,
    /// The change landed although the review had doubts.
    Flagged,
    /// The change landed, and the canary could not tell whether production is healthy.
    Unverified,
    /// The build passed without changing anything.
    Unchanged,
    /// The owner ran `relay done`.
    DeclaredDone,
    /// The owner has put it on hold.
    ByOwner,
    /// The owner gave it up, or had its change reverted. Its file says REJECTED, which reads as
    /// [`Status::Blocked`] with this reason.
    Rejected,
    /// A brief of its `Blocked-by` was rejected.
    BlockerRejected,
}

impl Reason {
    /// Each reason with its name in a brief's header. The names are stored, so they never change.
    /// `Rejected` needs none, since its status says it.
    pub(super) const NAMES: &[(Self, &str)] = &[
        (Self::Held, "held"),
        (Self::Delivered, "delivered"),
        (Self::Withdrawn, "withdrawn"),
        (Self::Question, "question"),
        (Self::Exhausted, "exhausted"),
        (Self::Reverted, "reverted"),
        (Self::Conflict, "conflict"),
        (Self::OverBudget, "over-budget"),
        (Self::Obstacle, "obstacle"),
        (Self::Landed, "landed"),
        (Self::Flagged, "flagged"),
        (Self::Unverified, "unverified"),
        (Self::Unchanged, "unchanged"),
        (Self::DeclaredDone, "declared-done"),
        (Self::ByOwner, "by-owner"),
        (Self::BlockerRejected, "blocker-rejected"),
    ];

    /// The status that a brief gets for this reason.
    pub(super) fn status(self, sentence: String) -> Status {
        match self {
            Self::Held | Self::Delivered | Self::Withdrawn | Self::ByOwner => {
                Status::Waiting(sentence)
            }
            Self::Question
            | Self::Exhausted
            | Self::Reverted
            | Self::Conflict
            | Self::OverBudget
            | Self::Rejected
            | Self::BlockerRejected
            | Self::Obstacle => Status::Blocked(sentence),
            Self::Landed
            | Self::Flagged
            | Self::Unverified
            | Self::Unchanged
            | Self::DeclaredDone => Status::Done(sentence),
        }
    }

    /// Whether the change landed with a doubt, so that the owner should look at it.
    pub fn is_doubtful(self) -> bool {
        matches!(self, Self::Flagged | Self::Unverified)
    }
}

/// Why a brief is built again although no attempt failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rebuild {
    /// The owner edited the brief after work on it had begun.
    Edited,
    /// The branch only needs the target merged into it, so no agent runs.
    Behind,
    /// A person pushed to the branch. It is tested again, and no agent runs.
    Pushed,
}

impl Rebuild {
    /// Each value with its name in a brief's header. The names are stored, so they never change.
    pub(super) const NAMES: &[(Self, &str)] =
        &[(Self::Edited, "edited"), (Self::Behind, "behind"), (Self::Pushed, "pushed")];

    /// The text for the brief's "What went wrong" section.
    pub(super) fn feedback(self) -> &'static str {
        match self {
            Self::Edited => {
                "The brief was edited after the work so far was begun. Bring that work in line \
                 with it."
            }
            Self::Behind => "Nothing. The target is being merged into the branch.",
            Self::Pushed => {
                "Nothing. A person has pushed to the branch, which is being tested again."
            }
        }
    }
}
