//! Writes the canary's verdict into the slot, with the halt that it causes.

use anyhow::Result;
use chrono::Utc;
use relay_paperwork::{Revision, alert_on_halts, awaits_recovery, update};
use relay_project::{Cancel, Project};
use relay_protocol::{BriefId, Canary, Halt, HaltKind, Slot, Turn, one_line, section};
use relay_role::PassContext;

use crate::undone::undone_by;

/// A verdict, and the words that go with it.
#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub verdict: Canary,
    /// Production fails its probes although the merge was reverted.
    pub is_still_failing: bool,
    /// One line: what happened, and what the owner should do.
    pub summary: String,
    /// What the probes showed.
    pub details: String,
}

impl Finding {
    pub fn new(verdict: Canary, summary: String, details: String) -> Self {
        Self { verdict, is_still_failing: false, summary, details }
    }
}

/// Whether `now` still waits for a verdict on the merge that `then` was about.
pub(crate) fn still_waits(now: &Slot, then: &Slot) -> bool {
    let is_same_merge =
        (&now.brief, &now.commit, &now.merged) == (&then.brief, &then.commit, &then.merged);
    now.turn() == Turn::Canary && is_same_merge && !awaits_recovery(now)
}

pub(crate) fn record(
    context: &PassContext,
    id: &BriefId,
    judged: &Slot,
    finding: &Finding,
    cancel: Cancel,
) -> Result<()> {
    let project = context.project;
    let summary = one_line(&project.redact(&finding.summary), 2000);
    let (verdict, kind, halt) = match &finding.verdict {
        Canary::Healthy => (Canary::Healthy, "healthy", None),
        Canary::Skipped(why) => (Canary::Skipped(why.clone()), "skipped", None),
        Canary::Reverted(commit) if finding.is_still_failing => {
            (Canary::Reverted(commit.clone()), "reverted", Some(HaltKind::NotRecovered))
        }
        Canary::Reverted(commit) => {
            (Canary::Reverted(commit.clone()), "reverted", Some(HaltKind::Reverted))
        }
        Canary::Unknown(why) => {
            (Canary::Unknown(project.redact(why)), "unknown", Some(HaltKind::Unverified))
        }
    };
    let halt = halt.map(|kind| Halt::new("canary", kind, &format!("#{id} {summary}")));
    let wrote = update(project, cancel, |papers| {
        let mut slot = papers.slot.clone();
        // A person may have reverted the merge meanwhile. The next pass then records that instead
        // of this verdict.
        if !matches!(verdict, Canary::Reverted(_)) && is_reverted(project, judged)? {
            return Ok(None);
        }
        if still_waits(&slot, judged) {
            slot.canary = Some(verdict.clone());
            slot.due =
                Some(Utc::now() + project.config.poll + project.config.watchdog.silent_after);
            slot.sections.set(section::NOW, format!("Brief #{id} {summary}"));
            slot.sections.set(
                section::CANARY,
                format!("It {summary}\n\n{}", project.redact(&finding.details)),
            );
        } else if !matches!(verdict, Canary::Reverted(_))
            || slot.halts.iter().any(|old| Some(old) == halt.as_ref())
        {
            // The slot has moved on. Only a revert is still recorded then, and only once.
            return Ok(None);
        }
        slot.halts.extend(halt.clone());
        Ok(Some(Revision::new(format!("canary on brief {id}: {kind}")).slot(&slot)))
    })?;
    if wrote {
        context.record_event(kind, Some(id), &summary);
    }
    alert_on_halts(project)
}

fn is_reverted(project: &Project, slot: &Slot) -> Result<bool> {
    let merge =
        crate::commit_on(project, &project.base, slot.merged.as_deref().unwrap_or_default())?;
    let revert =
        merge.map(|merge| undone_by(project.git(), &project.base_tip()?, &merge)).transpose()?;
    Ok(revert.flatten().is_some())
}
