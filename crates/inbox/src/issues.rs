//! Takes labelled issues as briefs, and follows what people do to them.

mod outcome;
mod trust;

use std::collections::HashMap;

use anyhow::{Context, Result};
use chrono::Utc;
use relay_forge::Issue;
use relay_paperwork::{ISSUE_SOURCE, Papers, Revision, free_path, issue_number, update};
use relay_project::Alarm;
use relay_protocol::{
    Brief, BriefId, Channel, Decision, QUEUE, Refused, Source, Speaker, Verb, one_line, slug,
};

pub(crate) use self::outcome::report;
use crate::session::Session;

/// What has been learnt of the issues, so that the forge is not asked again.
#[derive(Debug, Default)]
pub(crate) struct IssueMemory {
    /// The labelled issues that were open at the last reading.
    open: Vec<Issue>,
    /// Why each of these is not taken, for as long as it stays as it is.
    refused: HashMap<u64, (Issue, String)>,
    /// The key of the last outcome that each issue is known to have been told.
    told: HashMap<u64, String>,
}

/// Returns an alarm for each labelled issue that may not be taken.
pub(crate) fn take(session: &Session, memory: &mut IssueMemory) -> Result<Vec<Alarm>> {
    let Some(settings) = &session.project.config.issues else {
        memory.open.clear();
        return Ok(Vec::new());
    };
    let label = &settings.label;
    memory.open = session.forge.labelled_issues(label)?;
    let mut alarms = Vec::new();
    for issue in &memory.open {
        let papers = Papers::read(session.project)?;
        let known = brief_of(&papers, issue.number)?;
        let wanted = as_brief(session, issue);
        let is_settled = |known: &Brief| {
            known.is_finished() || wanted.as_ref().is_ok_and(|wanted| has_text_of(known, wanted))
        };
        if known.is_some_and(is_settled) {
            continue;
        }
        let remembered = memory.refused.get(&issue.number).filter(|(then, _)| then == issue);
        let refusal = match (remembered, &wanted) {
            (Some((_, why)), _) => Some(why.clone()),
            (None, Err(why)) => Some(why.clone()),
            (None, Ok(_)) => trust::doubt(session, issue, label)?,
        };
        match (refusal, wanted) {
            (None, Ok(wanted)) => queue(session, issue, &wanted)?,
            (why, _) => {
                let why = why.unwrap_or_default();
                alarms.push(not_taken(session, issue, known, &why));
                memory.refused.insert(issue.number, (issue.clone(), why));
            }
        }
    }
    reject_withdrawn(session, &memory.open, label)?;
    Ok(alarms)
}

/// The brief that the issue has become.
fn brief_of(papers: &Papers, number: u64) -> Result<Option<&Brief>> {
    let mut queued = papers.briefs().map(|(_, brief)| brief);
    if let Some(brief) = queued.find(|brief| issue_of(brief) == Some(number)) {
        return Ok(Some(brief));
    }
    let source = format!("{ISSUE_SOURCE}{number}");
    let filed = papers.done.iter().find(|it| it.source.as_ref().is_some_and(|it| it.0 == source));
    Ok(filed.map(|file| papers.done.read(file)).transpose()?.flatten())
}

fn issue_of(brief: &Brief) -> Option<u64> {
    issue_number(&brief.ledger.source.as_ref()?.path)
}

/// The brief that the issue would be. Its source holds a digest of the issue's text, so that an edit
/// of the issue can be told from the owner's edit of the brief.
fn as_brief(session: &Session, issue: &Issue) -> Result<Brief, String> {
    let title = session.project.redact(&issue.title);
    let text = if issue.body.trim().is_empty() { &issue.title } else { &issue.body };
    let is_bug = issue.has_label("bug");
    let header = if is_bug { &[("Kind", "fix")][..] } else { &[] };
    let mut brief = Brief::from_outside(&title, header, &session.project.redact(text))
        .map_err(|problem| format!("{}; {}", problem.cause, problem.hint))?;
    let digest = relay_home::digest(&format!("{}\n{}", issue.title, issue.body));
    let path = format!("{ISSUE_SOURCE}{}", issue.number);
    brief.ledger.source = Some(Source { path, blobs: vec![digest] });
    Ok(brief)
}

fn has_text_of(known: &Brief, wanted: &Brief) -> bool {
    let digest = |brief: &Brief| brief.ledger.source.as_ref()?.blobs.first().cloned();
    digest(known) == digest(wanted)
}

/// Adds the brief, or gives the one that is there the issue's new text.
fn queue(session: &Session, issue: &Issue, wanted: &Brief) -> Result<()> {
    let project = session.project;
    let number = issue.number;
    let mut news = String::new();
    let is_written = update(project, session.cancel, |papers| {
        let mut brief = wanted.clone();
        let known = papers.briefs().find(|(_, brief)| issue_of(brief) == Some(number));
        let (path, what) = match known {
            Some((path, known)) => {
                brief.id.clone_from(&known.id);
                brief.status = known.status.clone();
                brief.keep_history_of(known);
                brief.ledger.source.clone_from(&wanted.ledger.source);
                (path.to_owned(), "edited")
            }
            None if brief_of(papers, number)?.is_some() => return Ok(None),
            None => {
                // Drops keep the numbers that `relay status` has shown for them.
                let items = relay_intake::look(project, papers)?.items;
                let numbers = items.iter().filter_map(|item| item.id.number());
                let id = numbers.fold(papers.last_number(), u64::max) + 1;
                brief.id = Some(BriefId::from_number(id));
                let name = format!("{QUEUE}/issue-{number}-{}", slug(&brief.title));
                let is_used = |path: &str| papers.queue.iter().any(|filed| filed.path == path);
                (free_path(&format!("{}.md", name.trim_end_matches('-')), is_used), "queued")
            }
        };
        let id = brief.id.as_ref().context("the brief has no number")?;
        news = format!("#{id} is {what} from issue {number}: {}", brief.title);
        Ok(Some(Revision::new(format!("brief {id} is {what} from an issue")).brief(&path, &brief)))
    })?;
    if is_written {
        tracing::info!("{news}");
    }
    Ok(())
}

fn not_taken(session: &Session, issue: &Issue, known: Option<&Brief>, why: &str) -> Alarm {
    let what = if known.is_some() { "An edit of issue" } else { "Issue" };
    let text = format!(
        "{what} {} ({}) is not taken: {why}.\n{}",
        issue.number,
        one_line(&issue.title, 80),
        session.forge.issue_page(issue.number)
    );
    Alarm::normal(issue.number.to_string(), text)
}

/// Rejects each unfinished brief whose issue a person has closed, deleted or unlabelled.
fn reject_withdrawn(session: &Session, open: &[Issue], label: &str) -> Result<()> {
    let project = session.project;
    let papers = Papers::read(project)?;
    for (_, brief) in papers.briefs().filter(|(_, brief)| !brief.is_finished()) {
        let Some((id, number)) = brief.id.as_ref().zip(issue_of(brief)) else { continue };
        // Such a brief was opened again on purpose, after its issue had been closed.
        let was_reopened = brief.is_follow_up()
            || brief.ledger.merged.is_some()
            || brief.decisions().iter().any(|decided| decided.verb == Verb::Reject);
        if was_reopened || open.iter().any(|issue| issue.number == number) {
            continue;
        }
        let reason = match session.forge.issue(number)? {
            None => "its issue was deleted",
            Some(issue) if !issue.is_open => "its issue was closed",
            Some(issue) if !issue.has_label(label) => "its issue no longer has the label",
            Some(_) => continue,
        };
        let by =
            Speaker { name: "a person".into(), channel: Channel::Issue(number), at: Utc::now() };
        let decision = Decision::Reject { reason: reason.into() };
        match relay_decisions::apply(project, id, &decision, &by, session.cancel) {
            // It has landed meanwhile.
            Err(error) if error.is::<Refused>() => {}
            applied => drop(applied?),
        }
    }
    Ok(())
}
