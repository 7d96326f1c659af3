//! The migration for briefs that have no `Reason` or `Rebuild` line.
//!
//! Earlier releases stored only a sentence. This file recognises the sentences that Relay acts on,
//! by their exact form, and takes anything else for the owner's words. Add nothing here for a new
//! reason: it is stored from the start.

use super::{BlockCause, Reason, Rebuild};
use crate::Status;

pub(super) fn reason(status: &Status) -> Option<Reason> {
    let text = status.reason();
    let has_form = |start: &str, later: &str| text.starts_with(start) && text.contains(later);
    Some(match status {
        Status::Waiting(_) if is_delivery(text) => Reason::Delivered,
        Status::Waiting(_) if has_form("held: ", "; `relay approve ") => Reason::Held,
        Status::Blocked(_) if matches!(BlockCause::read(text), BlockCause::Question(_)) => {
            Reason::Question
        }
        Status::Blocked(_) if counts_failed_attempts(text) => Reason::Exhausted,
        Status::Blocked(_) if text.starts_with("reverted: it broke production") => Reason::Reverted,
        Status::Blocked(_) if is_conflict(text) => Reason::Conflict,
        Status::Blocked(_) if has_form("over budget: $", "usd_per_brief") => Reason::OverBudget,
        Status::Done(_) if text.starts_with("flagged:") => Reason::Flagged,
        Status::Done(_) if text.starts_with("unverified:") => Reason::Unverified,
        _ => return None,
    })
}

pub(super) fn rebuild(feedback: &str) -> Option<Rebuild> {
    match feedback {
        "The brief was edited after the work so far was begun. Bring that work in line with it." => {
            Some(Rebuild::Edited)
        }
        "Nothing. The target is being merged into the branch." => Some(Rebuild::Behind),
        "Nothing. A person has pushed to the branch, which is being tested again." => {
            Some(Rebuild::Pushed)
        }
        _ => None,
    }
}

/// The sentence names a branch or a pull request, and only flags may follow that.
fn is_delivery(text: &str) -> bool {
    let Some(rest) = text.strip_prefix("reviewed, and ready for you to merge ") else {
        return false;
    };
    let change = rest.split_once("; flagged:").map_or(rest, |(change, _)| change);
    !change.trim_start_matches("pull request #").contains(' ')
}

fn counts_failed_attempts(text: &str) -> bool {
    let Some((count, rest)) = text.split_once(' ') else { return false };
    count.parse::<u32>().is_ok()
        && (rest.starts_with("attempt failed:") || rest.starts_with("attempts failed:"))
}

/// If the list of files was long, the sentence was cut short before its advice.
fn is_conflict(text: &str) -> bool {
    text.starts_with("it conflicts with ")
        && (text.contains("`retry.conflicts` allows no more") || text.ends_with('…'))
}
