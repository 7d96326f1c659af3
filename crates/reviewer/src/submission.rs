//! The change under review, and the brief that it answers.

use anyhow::anyhow;
use relay_paperwork::Papers;
use relay_project::Alarm;
use relay_protocol::{
    Brief, BriefId, NEXT_STEPS, RevertOf, Slot, Status, Turn, is_next_steps_copy,
};

use crate::{NoResult, ReviewResult};

/// The slot as the review found it.
#[derive(Clone, Debug)]
pub(crate) struct Submission {
    pub id: BriefId,
    pub slot: Slot,
    /// `None` where a hand-written slot comes with no brief.
    pub brief: Option<Brief>,
}

impl Submission {
    /// `None` if there is nothing to review: the brief was edited, closed or withdrawn, and watch
    /// will empty the slot.
    pub fn of(papers: &Papers) -> ReviewResult<Option<Self>> {
        let slot = papers.slot.clone();
        let id = slot.brief.clone().ok_or_else(|| anyhow!("the slot names no brief"))?;
        let brief = match (papers.find(&id), &papers.next_steps) {
            (Some((_, brief)), _) => Some(brief.clone()),
            // Relay's own copy outlives a brief that the owner took out of the queue.
            (None, Some((_, bytes))) if slot.edition.is_some() && is_next_steps_copy(bytes) => None,
            (None, Some((_, bytes))) => {
                let unreadable = |problem| {
                    Alarm::normal("brief", format!("#{id} cannot be reviewed: {problem}"))
                };
                let brief = Brief::parse(NEXT_STEPS, bytes)
                    .map_err(unreadable)
                    .map_err(NoResult::Stalled)?;
                Some(brief).filter(|brief| brief.id.as_ref().is_none_or(|named| *named == id))
            }
            (None, None) => None,
        };
        let brief = brief.map(as_reviewed);
        let built = slot.edition.is_none() || slot.edition == brief.as_ref().map(Brief::edition);
        let open = brief.as_ref().is_none_or(|brief| brief.status == Status::Open);
        Ok((built && open).then_some(Self { id, slot, brief }))
    }

    /// What a brief that has passed its build will be when it takes the slot.
    pub fn foreseen(brief: &Brief) -> Option<Self> {
        let slot = Slot {
            commit: Some(brief.ledger.verified.as_ref()?.commit.clone()),
            approved: brief.is_approved(),
            ..Slot::default()
        };
        Some(Self { id: brief.id.clone()?, slot, brief: Some(as_reviewed(brief.clone())) })
    }

    /// Whether the paperwork still waits for a verdict on this very submission.
    pub fn stands(&self, papers: &Papers) -> bool {
        let same =
            |now: Self| now.edition() == self.edition() && now.slot.approved == self.slot.approved;
        same_change(&papers.slot, &self.slot) && Self::of(papers).ok().flatten().is_some_and(same)
    }

    pub fn edition(&self) -> Option<String> {
        self.brief.as_ref().map(Brief::edition)
    }

    pub fn title(&self) -> &str {
        self.brief
            .as_ref()
            .filter(|_| self.slot.title.is_empty())
            .map_or(&self.slot.title, |brief| &brief.title)
    }

    /// What it takes out of the target, if it is a revert that the owner asked for.
    pub fn reverts(&self) -> Option<&RevertOf> {
        self.brief.as_ref()?.reverts()
    }

    pub fn checks(&self) -> &[relay_browser::Check] {
        self.brief.as_ref().map_or(&[], |brief| &brief.checks)
    }
}

/// The target has the earlier landing of a follow-up, so the brief's checks pass there too.
fn as_reviewed(mut brief: Brief) -> Brief {
    if brief.is_follow_up() {
        brief.checks.iter_mut().for_each(|check| check.regression = true);
    }
    brief
}

/// Whether `now` still waits for the reviewer, about the change that `then` was about.
pub(crate) fn same_change(now: &Slot, then: &Slot) -> bool {
    now.turn() == Turn::Reviewer
        && (&now.brief, &now.branch, &now.commit) == (&then.brief, &then.branch, &then.commit)
}
