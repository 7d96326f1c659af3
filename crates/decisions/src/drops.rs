//! Queues a drop that a decision is about.

use anyhow::Result;
use relay_intake::Intake;
use relay_paperwork::{Revision, update};
use relay_project::{Cancel, Project};
use relay_protocol::BriefId;

/// If the brief is a drop that watch has yet to take in, commits it. The other drops go with it, so
/// that each keeps the number that `relay status` showed.
pub(crate) fn take_in(project: &Project, id: &BriefId, cancel: Cancel) -> Result<()> {
    let mut intake = Intake::default();
    let is_taken = update(project, cancel, |papers| {
        intake = relay_intake::look_settled(project, papers)?;
        let is_new = |item: &&relay_intake::Item| {
            papers.find(&item.id) != Some((item.path.as_str(), &item.brief))
        };
        if !intake.items.iter().filter(is_new).any(|item| item.id == *id) {
            return Ok(None);
        }
        let mut revision = Revision::new(format!("take in brief {id} for a decision"));
        revision.files.extend(intake.vacated.iter().map(|path| (path.clone(), None)));
        let new = intake.items.iter().filter(is_new);
        Ok(Some(new.fold(revision, |revision, item| revision.brief(&item.path, &item.brief))))
    })?;
    if is_taken {
        for (id, news) in &intake.news {
            crate::record_event(project, "queued", id, news);
        }
        relay_intake::consume_all(project, &intake.taken)?;
    }
    Ok(())
}
