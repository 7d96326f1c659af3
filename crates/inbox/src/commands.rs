//! Obeys each `/relay` comment once, and acknowledges it once.
//!
//! The brief records the comment's id, and the reply names it. So a crash between the two, or a lost
//! home, repeats neither.

use anyhow::Result;
use chrono::{DateTime, TimeDelta, Utc};
use relay_decisions::NoSuchBrief;
use relay_forge::Comment;
use relay_paperwork::{Papers, issue_number};
use relay_project::Alarm;
use relay_protocol::{BriefId, Channel, Refused, Speaker, fence};

use crate::command;
use crate::session::Session;

/// In the home: the time of the last comment that was dealt with.
const READ_UP_TO: &str = "comments-read.json";
/// How far back comments are read when that file is missing.
const FIRST_READING: TimeDelta = TimeDelta::days(7);

/// What an issue or a pull request is about.
enum Thread {
    Brief(BriefId),
    RollUp,
    /// It is none of this paperwork's. Another Relay may be running on the same repository.
    Other,
}

/// Returns an alarm for each writer that the forge would not vouch for.
pub(crate) fn obey(session: &Session) -> Result<Vec<Alarm>> {
    let file = session.project.home.path(READ_UP_TO);
    let known: Option<DateTime<Utc>> = relay_home::read_json(&file);
    let since = known.unwrap_or_else(|| Utc::now() - FIRST_READING);
    let comments = session.forge.comments_since(since)?;
    let mut alarms = Vec::new();
    for comment in &comments {
        let Some(command) = command::command_in(&comment.body) else { continue };
        let key = format!("reply {}", comment.id);
        if session.find_own(&comments, &key)?.is_some() {
            continue;
        }
        match session.may_write(&comment.author)? {
            Some(true) => {
                if let Some(reply) = carry_out(session, comment, command)? {
                    session.say(comment.thread, &key, &fence(&reply))?;
                }
            }
            Some(false) => {
                tracing::debug!("comment {} is by someone who may not write", comment.id)
            }
            None => alarms.push(unknown_writer(session, comment)),
        }
    }
    let newest = comments.iter().map(|comment| comment.created).max().unwrap_or(since);
    // A fixed time also keeps the request the same, which a forge can answer from its cache.
    if known != Some(newest) {
        relay_home::write_json(&file, &newest)?;
    }
    Ok(alarms)
}

/// Returns the reply, unless the thread is none of Relay's.
fn carry_out(session: &Session, comment: &Comment, command: &str) -> Result<Option<String>> {
    let project = session.project;
    project.fetch(session.cancel)?;
    let own = match thread(session, comment.thread)? {
        Thread::Brief(id) => Some(id),
        Thread::RollUp => None,
        Thread::Other => return Ok(None),
    };
    let (id, decision) = match command::read(command, own.as_ref(), comment.created) {
        Ok(read) => read,
        Err(why) => return Ok(Some(why)),
    };
    let channel = Channel::Comment(comment.id);
    let by = Speaker { name: comment.author.clone(), channel, at: comment.created };
    match relay_decisions::apply(project, &id, &decision, &by, session.cancel) {
        Ok(applied) => Ok(Some(applied.reply)),
        Err(error) if error.is::<Refused>() || error.is::<NoSuchBrief>() => {
            Ok(Some(error.to_string()))
        }
        Err(error) => Err(error),
    }
}

fn thread(session: &Session, number: u64) -> Result<Thread> {
    let project = session.project;
    let papers = Papers::read(project)?;
    let is_it = |pr: Option<u64>, source: Option<&String>| {
        pr == Some(number) || source.and_then(|source| issue_number(source)) == Some(number)
    };
    let queued = papers.briefs().map(|(_, brief)| brief).find(|brief| {
        let source = brief.ledger.source.as_ref().map(|source| &source.path);
        is_it(brief.ledger.pr.or(brief.target_pr), source)
    });
    let in_slot = papers.slot.holder().filter(|_| papers.slot.pr == Some(number));
    let filed = papers.done.iter().filter(|it| is_it(it.pr, it.source.as_ref().map(|it| &it.0)));
    let filed = filed.max_by_key(|file| file.ended).and_then(|file| file.id.as_ref());
    if let Some(id) = queued.and_then(|brief| brief.id.as_ref()).or(in_slot).or(filed) {
        return Ok(Thread::Brief(id.clone()));
    }
    let Some(pull) = session.forge.pull(number)?.filter(|pull| !pull.fork) else {
        return Ok(Thread::Other);
    };
    if pull.branch == project.config.integration_branch {
        return Ok(Thread::RollUp);
    }
    // The brief may have a later pull request by now, or not yet know of this one.
    let name = pull.branch.strip_prefix(&project.config.branch_prefix).unwrap_or_default();
    let ids = papers.queue.iter().filter_map(|filed| filed.id());
    let ids = ids.chain(papers.done.iter().filter_map(|file| file.id.as_ref()));
    let owner = ids.filter(|id| format!("{name}-").starts_with(&format!("{}-", id.key())));
    Ok(owner.max_by_key(|id| id.key().len()).cloned().map_or(Thread::Other, Thread::Brief))
}

fn unknown_writer(session: &Session, comment: &Comment) -> Alarm {
    let Comment { author, thread, .. } = comment;
    let text = format!(
        "A /relay comment by {author} is not obeyed: {} will not tell Relay's token whether they may \
         write. Give Relay the token of an administrator of the repository, then comment again.\n{}",
        session.forge.name(),
        session.forge.issue_page(*thread)
    );
    Alarm::normal(author, text)
}
