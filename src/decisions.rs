//! The owner's decisions about one brief. Each is an edit of its header that they could also make
//! by hand.

use anyhow::{Context, Result, bail};
use chrono::Utc;
use relay_paperwork::{Papers, Revision, update};
use relay_project::Project;
use relay_protocol::{Brief, BriefId, Reason, Status};

use crate::exit::{Exit, Usage};
use crate::say;

pub(crate) fn retry(project: &Project, id: &BriefId) -> Exit {
    decide(project, id, |papers, path, mut brief| {
        if brief.status == Status::Open
            && (brief.ledger.retry_at.is_none() || holds_slot(papers, id))
        {
            return Ok(None);
        }
        // OPEN with an `Ended` line is what gives fresh attempts.
        let is_filed = papers.find(id).is_none();
        if brief.ledger.branch.is_some() || is_filed {
            brief.ledger.ended.get_or_insert_with(Utc::now);
        }
        brief.reopen();
        brief.ledger.approved = None;
        Ok(Some(Revision::new(format!("the owner opens brief {id} again")).brief(path, &brief)))
    })?;
    relay_watch::forget_setbacks(&project.home)?;
    announce(project, &format!("#{id} is OPEN"))
}

pub(crate) fn approve(project: &Project, id: &BriefId) -> Exit {
    decide(project, id, |papers, path, mut brief| {
        let commit = match &brief.ledger.verified {
            _ if matches!(brief.status, Status::Done(_)) => bail!("#{id} is DONE already"),
            _ if brief.reason() == Some(Reason::Delivered) => {
                bail!("#{id} is not held: it is {}", brief.status.reason())
            }
            Some(verified) if verified.edition == brief.edition() => verified.commit.clone(),
            _ => {
                bail!(
                    "#{id} has no commit that passed its build, so there is nothing to approve\nhint: `relay status`"
                )
            }
        };
        let mut revision = Revision::new(format!(
            "the owner approves brief {id} at {}",
            relay_git::short(&commit)
        ));
        if holds_slot(papers, id) && papers.slot.merged.is_none() {
            let mut slot = papers.slot.clone();
            slot.approved = true;
            // A hold that watch has yet to read goes back to the reviewer.
            slot.review.take_if(|review| matches!(review, relay_protocol::Review::Hold(_)));
            revision = revision.slot(&slot);
        }
        brief.approve(commit);
        Ok(Some(revision.brief(path, &brief)))
    })?;
    let approved = find(&Papers::read(project)?, id)?.1.ledger.approved.clone().unwrap_or_default();
    let commit = relay_git::short(&approved);
    announce(
        project,
        &format!("#{id} is approved at {commit}, which must still pass its tests and checks"),
    )
}

pub(crate) fn done(project: &Project, id: &BriefId) -> Exit {
    decide(project, id, |papers, path, mut brief| {
        if matches!(brief.status, Status::Done(_)) {
            return Ok(None);
        }
        brief.end(Reason::DeclaredDone, "on the owner's word", Utc::now());
        let revision = Revision::new(format!("the owner calls brief {id} done"));
        let stays = holds_slot(papers, id) || papers.find(id).is_none();
        Ok(Some(if stays {
            revision.brief(path, &brief)
        } else {
            revision.file_away(papers, path, &brief)
        }))
    })?;
    announce(project, &format!("#{id} is DONE"))
}

fn decide(
    project: &Project,
    id: &BriefId,
    change: impl Fn(&Papers, &str, Brief) -> Result<Option<Revision>>,
) -> Result<(), crate::exit::Failure> {
    project.fetch(&|| false)?;
    find(&Papers::read(project)?, id).usage()?;
    update(project, &|| false, |papers| {
        find(papers, id).and_then(|(path, brief)| change(papers, path, brief.clone()))
    })?;
    Ok(())
}

/// The brief with this identity, in the queue or done.
pub(crate) fn find<'a>(papers: &'a Papers, id: &BriefId) -> Result<(&'a str, &'a Brief)> {
    papers
        .find_anywhere(id)?
        .with_context(|| format!("there is no brief #{id}\nhint: `relay status` lists them"))
}

fn holds_slot(papers: &Papers, id: &BriefId) -> bool {
    papers.slot.holder() == Some(id)
}

/// Says what was done, and what stands between that and its effect.
fn announce(project: &Project, text: &str) -> Exit {
    relay_role::nudge(project);
    let next = match Papers::read(project)?.halted(project) {
        Some(_) => " Relay is halted; `relay resume` lets it go on.",
        None => "",
    };
    say(&format!("{text}.{next}"))
}
