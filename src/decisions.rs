//! The commands by which the owner decides about one brief.

use std::path::PathBuf;

use anyhow::Result;
use relay_decisions::NoSuchBrief;
use relay_project::Project;
use relay_protocol::{BriefId, Channel, Decision, Effect, Shown, Verb};

use crate::exit::{Exit, Usage};
use crate::say;

/// Decides from the terminal. `words` are the text that follows the brief, and `-` is standard input.
pub(crate) fn command(project: &Project, id: &BriefId, verb: Verb, words: &[String]) -> Exit {
    let text = crate::add::words(words).usage()?;
    let decision = match Decision::new(verb, &text) {
        Decision::Approve(Shown::Present) => {
            let shown = relay_home::read_json(&shown_file(project, id));
            Decision::Approve(shown.map_or(Shown::Present, Shown::Commit))
        }
        decision => decision,
    };
    match decide(project, id, &decision, Channel::Terminal) {
        Err(error) if error.is::<NoSuchBrief>() => Err(error).usage(),
        decided => say(&decided?),
    }
}

/// Applies the owner's decision, and returns what to tell them.
pub(crate) fn decide(
    project: &Project,
    id: &BriefId,
    decision: &Decision,
    channel: Channel,
) -> Result<String> {
    project.fetch(&|| false)?;
    let owner = relay_decisions::owner(project, channel);
    let applied = relay_decisions::apply(project, id, decision, &owner, &|| false)?;
    if decision.verb() == Verb::Retry {
        relay_watch::forget_setbacks(&project.home)?;
        relay_role::nudge(project);
    }
    // They expect a newer commit now, so the one that they saw no longer counts.
    if applied.effect == Effect::Recorded && decision.words().is_some() {
        note_shown(project, id, None)?;
    }
    Ok(applied.reply)
}

/// Remembers which commit the terminal last showed, so that an approval which names none is of that.
pub(crate) fn note_shown(project: &Project, id: &BriefId, commit: Option<&str>) -> Result<()> {
    let file = shown_file(project, id);
    match commit {
        Some(commit) => relay_home::write_json(&file, &commit),
        None => relay_home::remove_file(&file),
    }
}

fn shown_file(project: &Project, id: &BriefId) -> PathBuf {
    project.home.path("shown").join(id.key())
}
