//! Works out the paperwork commit that a decision makes.

use anyhow::{Context, Result};
use relay_git::short;
use relay_paperwork::{Papers, Revision, before_landing, free_path};
use relay_project::Project;
use relay_protocol::{
    Brief, BriefId, Decision, Effect, QUEUE, Refused, Review, Speaker, Standing, Status,
};

use crate::NoSuchBrief;

/// A decision that has been worked out.
pub(crate) struct Decided {
    /// `None` if it was so already.
    pub revision: Option<Revision>,
    /// The brief after the decision.
    pub brief: Brief,
    /// The brief that takes its landings out, if there is one.
    pub revert: Option<BriefId>,
}

pub(crate) fn decide(
    project: &Project,
    papers: &Papers,
    id: &BriefId,
    decision: &Decision,
    by: &Speaker,
) -> Result<Decided> {
    let (path, brief) = papers.find_anywhere(id)?.ok_or_else(|| NoSuchBrief(id.clone()))?;
    let mut brief = brief.clone();
    let holds_slot = papers.slot.holder() == Some(id);
    let just_landed = papers.slot.merged.clone().filter(|_| holds_slot);
    let mut landings = brief.landings();
    landings.extend(just_landed.clone());
    let revert_ids = revert_ids(papers, id, &landings)?;
    let branch = brief.ledger.branch.as_deref().filter(|name| relay_git::is_branch_name(name));
    let standing = Standing {
        holds_slot,
        just_landed,
        is_filed: papers.find(id).is_none(),
        is_at_head: papers.briefs().next().is_some_and(|(first, _)| first == path),
        has_revert: revert_ids.existing.is_some(),
        tip: branch.map(|branch| project.clone.tip(branch)).transpose()?.flatten(),
    };
    if brief.decide(id, decision, by, &standing)? == Effect::AlreadySo {
        return Ok(Decided { revision: None, brief, revert: revert_ids.existing });
    }

    let mut revision = Revision::new(format!("the owner says {} {id}", decision.verb().name()));
    let mut revert = None;
    match decision {
        Decision::Approve(_) if holds_slot && papers.slot.merged.is_none() => {
            let mut slot = papers.slot.clone();
            slot.approved = true;
            // A hold that watch has yet to read goes back to the reviewer.
            slot.review.take_if(|review| matches!(review, Review::Hold(_)));
            revision = revision.slot(&slot);
        }
        Decision::Revert => {
            require_known_landings(project, id, &landings)?;
            let new_id = revert_ids.free.context("its number is too long to name a revert by")?;
            let new = Brief::revert(new_id.clone(), id, &brief.title, landings)?;
            let is_used = |path: &str| papers.queue.iter().any(|filed| filed.path == path);
            revision =
                revision.brief(&free_path(&format!("{QUEUE}/{}.md", new_id.key()), is_used), &new);
            revert = Some(new_id);
        }
        _ => {}
    }
    let may_be_filed = matches!(brief.status, Status::Done(_)) && !holds_slot && !standing.is_filed;
    revision = if may_be_filed {
        revision.file_away(papers, path, &brief)
    } else {
        revision.brief(path, &brief)
    };
    Ok(Decided { revision: Some(revision), brief, revert })
}

/// The names `5-revert`, `5-revert-2` and so on of one brief.
#[derive(Default)]
struct RevertIds {
    /// The one that takes these very landings out, unless it was given up.
    existing: Option<BriefId>,
    free: Option<BriefId>,
}

fn revert_ids(papers: &Papers, id: &BriefId, landings: &[String]) -> Result<RevertIds> {
    let mut ids = RevertIds::default();
    let later = (2..).map(|round| format!("{id}-revert-{round}"));
    let names = [format!("{id}-revert")].into_iter().chain(later);
    for name in names.map_while(|name| BriefId::parse(&name)) {
        let Some((_, revert)) = papers.find_anywhere(&name)? else {
            ids.free = Some(name);
            break;
        };
        let is_given_up = revert.is_finished() && revert.landings().is_empty();
        if !is_given_up && revert.reverts().is_some_and(|of| of.landings == landings) {
            ids.existing = Some(name);
        }
    }
    Ok(ids)
}

/// Refuses at once where a revert could take out more or less than the brief's own change.
fn require_known_landings(project: &Project, id: &BriefId, landings: &[String]) -> Result<()> {
    for landing in landings {
        if before_landing(project.git(), id, landing)?.is_none() {
            let why = format!(
                "#{id} was merged by hand, at or before {}, and history does not show which commits \
                 are its own\nhint: revert it with git",
                short(landing)
            );
            return Err(Refused(why).into());
        }
    }
    Ok(())
}
