//! Tells each issue what has become of its brief, once, and closes it when the change is on the base.

use anyhow::Result;
use relay_forge::{Issue, IssueAct};
use relay_git::short;
use relay_paperwork::{Papers, Place, Places};
use relay_project::Project;
use relay_protocol::{Brief, BriefId, Reason, Status, Verb, fence};

use super::{IssueMemory, brief_of};
use crate::session::Session;

/// What an issue is to be told.
struct Outcome {
    /// It differs for each thing that is worth a comment.
    key: String,
    text: String,
    closes: bool,
}

pub(crate) fn report(session: &Session, memory: &mut IssueMemory) -> Result<()> {
    let project = session.project;
    if memory.open.is_empty() {
        return Ok(());
    }
    let papers = Papers::read(project)?;
    let mut places = None;
    for issue in &memory.open {
        let Some(brief) = brief_of(&papers, issue.number)? else { continue };
        // The canary may still revert the change in the slot.
        let Some(id) = brief.id.as_ref().filter(|id| papers.slot.holder() != Some(id)) else {
            continue;
        };
        let landing = brief.landings().pop().filter(|_| matches!(brief.status, Status::Done(_)));
        let outcome = match landing {
            Some(landing) => {
                let places = match &places {
                    Some(places) => places,
                    None => places.insert(Places::of(project)?),
                };
                landed(project, brief, &landing, places.of_landing(&landing)?)
            }
            None => not_landed(id, brief),
        };
        if memory.told.get(&issue.number) != Some(&outcome.key) {
            tell(session, issue, &outcome)?;
            memory.told.insert(issue.number, outcome.key);
        }
    }
    Ok(())
}

fn tell(session: &Session, issue: &Issue, outcome: &Outcome) -> Result<()> {
    let forge = session.forge;
    let comments = forge.comments_on(issue.number)?;
    let was_reopened = match session.find_own(&comments, &outcome.key)? {
        None => session.say(issue.number, &outcome.key, &outcome.text).map(|()| false)?,
        Some(_) if !outcome.closes => false,
        Some(said) => {
            let events = forge.issue_events(issue)?;
            events.iter().any(|event| event.act == IssueAct::Closed && event.at >= said.created)
        }
    };
    if outcome.closes && !was_reopened { forge.close_issue(issue.number) } else { Ok(()) }
}

fn landed(project: &Project, brief: &Brief, landing: &str, place: Place) -> Outcome {
    let commit = short(landing);
    let base = &project.base;
    let closes = place == Place::Base;
    let (key, opening) = match closes {
        true => (format!("shipped {commit}"), format!("This is on `{base}`.")),
        false => (
            format!("landed {commit}"),
            format!(
                "This has landed on `{}` as {commit}. The issue is closed once that is merged into `{base}`.",
                project.config.integration_branch
            ),
        ),
    };
    let remarks = brief.with_proof(brief.status.reason());
    let remarks = if remarks.is_empty() { remarks } else { format!("\n\n{}", fence(&remarks)) };
    Outcome { key, text: format!("{opening}{remarks}\n\n{}", commands(brief)), closes }
}

fn not_landed(id: &BriefId, brief: &Brief) -> Outcome {
    let Some(ended) = brief.ledger.ended.filter(|_| brief.status != Status::Open) else {
        let text = format!("Relay has queued this as brief {id}.");
        return Outcome { key: format!("taken {}", id.key()), text, closes: false };
    };
    let (opening, details) = match (brief.question(), brief.reason()) {
        (Some(question), _) => ("The agent asks:", question.to_owned()),
        (_, Some(Reason::Delivered)) => ("Its change is ready.", brief.status_line()),
        _ => ("Relay has stopped work on this.", brief.status_line()),
    };
    let pull = brief.ledger.pr.map(|pull| format!("Its pull request is #{pull}. "));
    Outcome {
        key: format!("ended {} {}", ended.timestamp(), relay_home::digest(&details)),
        text: format!(
            "{opening}\n\n{}\n\n{}{}",
            fence(&details),
            pull.unwrap_or_default(),
            commands(brief)
        ),
        closes: false,
    }
}

fn commands(brief: &Brief) -> String {
    let command = |verb: Verb| match verb {
        Verb::Answer => "`/relay answer` with your answer".into(),
        Verb::Retry => "`/relay retry` with a note".into(),
        verb => format!("`/relay {}`", verb.name()),
    };
    let commands: Vec<String> = brief.choices().into_iter().map(command).collect();
    format!("If you may write here, you can comment {}.", commands.join(", or "))
}
