//! Writes the review into the slot: one paperwork commit for each verdict, with its merge.

use anyhow::Result;
use chrono::Utc;
use relay_git::{Oid, short};
use relay_paperwork::{Papers, Revision, update};
use relay_protocol::{
    BriefId, Canary, Deliver, FailKind, Halt, Proof, Review, Turn, one_line, section,
};
use relay_role::PassContext;

/// What the reviewer has to say of a change.
#[derive(Clone, Debug)]
pub(crate) struct ReviewRecord {
    pub review: Review,
    pub flags: Vec<String>,
    pub landed: Option<Landed>,
    pub proof: Option<Proof>,
    /// The Review section.
    pub section: String,
    /// The cause of a halt that goes with the verdict.
    pub halt: Option<String>,
}

/// Where a change landed, and how.
#[derive(Clone, Debug)]
pub(crate) struct Landed {
    pub commit: Oid,
    pub branch: String,
    pub by_relay: bool,
    pub mends: bool,
}

impl ReviewRecord {
    pub fn new(review: Review, section: String) -> Self {
        Self { review, flags: Vec::new(), landed: None, proof: None, section, halt: None }
    }
}

/// Writes the entry, if the paperwork is still `wanted`. Says whether it did.
pub(crate) fn record(
    context: &PassContext,
    id: &BriefId,
    entry: &ReviewRecord,
    wanted: &dyn Fn(&Papers) -> bool,
) -> Result<bool> {
    let project = context.project;
    let config = &context.project.config;
    let review = match &entry.review {
        Review::Pass => Review::Pass,
        Review::Fail(why) => Review::Fail(project.redact(why)),
        Review::Hold(why) => Review::Hold(project.redact(why)),
    };
    let flagged = (!entry.flags.is_empty()).then(|| project.redact(&entry.flags.join("; ")));
    let proof = entry.proof.as_ref().map(|proof| proof.with_reason(project.redact(proof.reason())));
    let (kind, news) = match (&review, &entry.landed) {
        (Review::Fail(why), _) if FailKind::of(why) == FailKind::Behind => {
            ("behind", format!("is {why}"))
        }
        (Review::Fail(why), _) => ("refused", format!("failed its review: {why}")),
        (Review::Hold(why), _) => ("held", format!("is held for a person: {why}")),
        (Review::Pass, None) => {
            ("reviewed", "passed its review, and stays open for a person to merge".into())
        }
        (Review::Pass, Some(Landed { commit, branch, by_relay, .. })) => {
            let how = if *by_relay { "passed its review and landed on" } else { "is already on" };
            ("merged", format!("{how} {branch} as {}", short(commit)))
        }
    };
    let news = one_line(
        &flagged.iter().fold(news, |news, flags| format!("{news}; flagged: {flags}")),
        600,
    );
    let skipped = entry.landed.as_ref().and_then(|landed| {
        let reasons = [
            (!landed.by_relay, "a person merged it, and the canary judges only Relay's own merges"),
            (
                landed.branch != project.base,
                "it landed on the integration branch, which is not deployed",
            ),
            (config.canary.probes.is_empty(), "no probes are set, so there is nothing to watch"),
        ];
        reasons
            .into_iter()
            .find(|(applies, _)| *applies)
            .map(|(_, why)| Canary::Skipped(why.into()))
    });
    // A landing is recorded under `.halt` too, so that the canary can judge it.
    let wrote = update(project, &|| context.ending(), |papers| {
        if !wanted(papers) {
            return Ok(None);
        }
        let mut slot = papers.slot.clone();
        slot.review = Some(review.clone());
        slot.flagged = flagged.clone();
        slot.set_proof(proof.as_ref());
        slot.canary = skipped.clone();
        slot.merged = entry.landed.as_ref().map(|landed| landed.commit.clone());
        slot.mends = entry.landed.as_ref().is_some_and(|landed| landed.mends);
        slot.deliver = Some(match &entry.landed {
            // The settings may have changed between a landing and its record.
            Some(landed) if landed.by_relay && landed.branch == project.base => Deliver::Merge,
            _ => config.deliver,
        });
        let mut now = format!("Brief #{id} {news}.");
        let mut wait = config.poll + config.watchdog.silent_after;
        if slot.turn() == Turn::Canary {
            let canary = &config.canary;
            // At the most: the deploy, the watch, an outage, and the deploy of a revert.
            wait += 2 * canary.deploy_timeout.max(canary.settle.unwrap_or_default())
                + 3 * canary.watch_for;
            wait += canary.down_for;
            now += " The canary is watching production.";
        }
        slot.halts.extend(
            entry
                .halt
                .iter()
                .map(|cause| Halt { role: crate::limits::ROLE.into(), cause: cause.clone() }),
        );
        slot.due = Some(Utc::now() + wait);
        slot.sections.set(section::NOW, now);
        slot.sections.set(section::REVIEW, project.redact(&entry.section));
        slot.sections.remove(section::CANARY);
        Ok(Some(Revision::new(format!("review of brief {id}: {kind}")).slot(&slot)))
    })?;
    if wrote {
        context.record_event(kind, Some(id), &news);
    }
    Ok(wrote)
}
