//! Whether a run carries on from the state of an earlier one.

use crate::file::hash;
use crate::{BatchState, Prompt};

/// What the owner has asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mode {
    pub fresh: bool,
    pub force: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Resume {
    /// Every prompt runs.
    Start,
    /// The state is of another batch: it is put aside, and every prompt runs.
    Archive,
    Continue,
    /// For this reason.
    Halt(String),
}

pub fn resume(state: Option<&BatchState>, prompts: &[Prompt], mode: Mode) -> Resume {
    let Some(state) = state.filter(|_| !mode.fresh) else { return Resume::Start };
    let count = usize::try_from(state.last_completed_index + 1).unwrap_or(0);
    let in_common = prompts.iter().any(|prompt| state.completed(&prompt.id).is_some());
    if state.prompts_hash == hash(prompts) {
        Resume::Continue
    } else if !in_common {
        Resume::Archive
    } else if mode.force || prompts.get(..count).map(hash) == state.completed_prefix_hash {
        Resume::Continue
    } else {
        let last = state.last_completed_id.as_deref().unwrap_or("the last one");
        Resume::Halt(format!(
            "a completed prompt, {last} or one before it, has been edited, moved or removed"
        ))
    }
}
