//! Applies what the owner says about a brief to the paperwork: from a terminal, the page or the
//! forge.
//!
//! It never builds, merges or talks to a forge, so it needs no role to be alive. The roles find the
//! change in the paperwork, and carry it out.
//!
//! Start with [`apply`]. What each decision means is in `protocol`'s `lifecycle/decision.rs`.

mod drops;
mod reply;
mod revision;

use anyhow::Result;
use chrono::Utc;
use relay_home::Event;
use relay_paperwork::{Papers, update};
use relay_project::{Cancel, Project};
use relay_protocol::{BriefId, Channel, Decision, Effect, Speaker};

/// The error for a number that no brief has.
#[derive(Clone, Debug)]
pub struct NoSuchBrief(pub BriefId);

impl std::fmt::Display for NoSuchBrief {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "there is no brief #{}\nhint: `relay status` lists them", self.0)
    }
}

impl std::error::Error for NoSuchBrief {}

/// What came of a decision.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Applied {
    pub effect: Effect,
    /// What to tell the person: how the brief now stands, and what happens next.
    pub reply: String,
}

/// The owner of the checkout, speaking now. They are named as git names them.
pub fn owner(project: &Project, channel: Channel) -> Speaker {
    let name = project.git().variable("GIT_AUTHOR_NAME").unwrap_or("the owner").into();
    Speaker { name, channel, at: Utc::now() }
}

/// Applies the decision, as of the last fetch, and records who said it. It is safe to repeat.
///
/// The error is a [`relay_protocol::Refused`] or a [`NoSuchBrief`] if the decision does not apply.
pub fn apply(
    project: &Project,
    id: &BriefId,
    decision: &Decision,
    by: &Speaker,
    cancel: Cancel,
) -> Result<Applied> {
    let decision = &match decision.words() {
        Some(words) => Decision::new(decision.verb(), &project.redact(words)),
        None => decision.clone(),
    };
    drops::take_in(project, id, cancel)?;
    let mut reply = String::new();
    let is_recorded = update(project, cancel, |papers| {
        let decided = revision::decide(project, papers, id, decision, by)?;
        reply = reply::write(project, papers, id, decision, &decided);
        Ok(decided.revision)
    })?;
    if is_recorded {
        let text = format!("gets a decision from {}: {}", by.name, decision.verb().name());
        record_event(project, "decided", id, &text);
    }
    relay_role::nudge(project);
    if Papers::read(project)?.halted(project).is_some() {
        reply += " Relay is halted; `relay resume` lets it go on.";
    }
    Ok(Applied { effect: if is_recorded { Effect::Recorded } else { Effect::AlreadySo }, reply })
}

fn record_event(project: &Project, kind: &str, id: &BriefId, text: &str) {
    tracing::info!("#{id} {text}");
    project.home.record(&Event {
        time: Utc::now(),
        role: "owner".into(),
        kind: kind.into(),
        brief: Some(id.to_string()),
        text: project.redact(text),
    });
}
