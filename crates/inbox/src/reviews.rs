//! Turns what reviewers write on a pull request into words for the agent.

use anyhow::Result;
use chrono::Utc;
use relay_forge::{Forge, ReviewComment};
use relay_paperwork::Papers;
use relay_protocol::{
    Brief, BriefId, Channel, Decision, MAX_NOTE, Reason, Speaker, Status, one_line,
};

use crate::session::Session;

const CUT: &str = "\n\n[The review goes on, and was cut here.]";

/// Sends back each brief on whose pull request a new review asks for changes.
pub(crate) fn send_back_all(session: &Session) -> Result<()> {
    let papers = Papers::read(session.project)?;
    let mut ids = papers.briefs().filter_map(|(_, brief)| brief.id.as_ref());
    ids.try_for_each(|id| send_back(session, id))
}

/// The same for one brief. A review with no words has nothing for an agent, and only holds it.
pub(crate) fn send_back(session: &Session, id: &BriefId) -> Result<()> {
    let papers = Papers::read(session.project)?;
    let Some((_, brief)) = papers.find(id).filter(|(_, brief)| takes_reviews(brief)) else {
        return Ok(());
    };
    let is_in_slot = papers.slot.holder() == Some(id);
    let has_landed = is_in_slot && papers.slot.merged.is_some();
    let pull = brief.ledger.pr.or(papers.slot.pr.filter(|_| is_in_slot));
    let Some(pull) = pull.filter(|_| !has_landed) else { return Ok(()) };
    let passed = brief.ledger.verified.as_ref().map(|verified| &verified.commit);
    for request in session.forge.change_requests(pull)? {
        let channel = Channel::Review(request.id);
        let is_known = brief.decisions().iter().any(|decided| decided.by.channel == channel);
        // Each build of a `Target-PR` is given the reviews that are open when it starts.
        let was_given = brief.target_pr.is_some() && passed != Some(&request.commit);
        if is_known || was_given || !session.is_writer(&request.author)? {
            continue;
        }
        let mut comments = session.forge.review_comments(pull)?;
        comments.retain(|it| it.review == Some(request.id) && it.author == request.author);
        let note = fit(paragraphs(&[request.body], &comments));
        if !note.is_empty() {
            let by = Speaker { name: request.author, channel, at: Utc::now() };
            let decision = Decision::Retry { note };
            relay_decisions::apply(session.project, id, &decision, &by, session.cancel)?;
        }
    }
    Ok(())
}

/// A brief that a person has stopped, or that has stopped by itself, is not started by a review.
fn takes_reviews(brief: &Brief) -> bool {
    brief.status == Status::Open || matches!(brief.reason(), Some(Reason::Held | Reason::Delivered))
}

/// What people who may write have asked of a pull request and not withdrawn, for an agent.
pub fn open_comments(forge: &Forge, pull: u64) -> Result<String> {
    let mut requests = forge.change_requests(pull)?;
    let mut comments = forge.review_comments(pull)?;
    let mut authors: Vec<String> = requests.iter().map(|it| it.author.clone()).collect();
    authors.extend(comments.iter().map(|comment| comment.author.clone()));
    authors.sort();
    authors.dedup();
    for author in authors {
        if forge.write_access_of(&author)? != Some(true) {
            requests.retain(|request| request.author != author);
            comments.retain(|comment| comment.author != author);
        }
    }
    let bodies: Vec<String> = requests.into_iter().map(|request| request.body).collect();
    Ok(paragraphs(&bodies, &comments))
}

fn paragraphs(bodies: &[String], comments: &[ReviewComment]) -> String {
    let placed = comments.iter().map(|comment| {
        let line = comment.line.map(|line| format!(":{line}")).unwrap_or_default();
        format!("At {}{line}: {}", one_line(&comment.path, 300), comment.body.trim())
    });
    let all = bodies.iter().map(|body| body.trim().to_owned()).chain(placed);
    all.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// Leaves room for what redacting a secret may add.
fn fit(note: String) -> String {
    let room = MAX_NOTE - 1024;
    if note.len() <= room {
        note
    } else {
        format!("{}{CUT}", &note[..note.floor_char_boundary(room)])
    }
}
