//! Notices the landings that have been taken out of the target at a person's wish, by `relay revert`
//! or with git, and records that in their briefs.

use std::collections::HashMap;

use anyhow::Result;
use chrono::Utc;
use relay_git::{Commit, Oid, short};
use relay_paperwork::{Papers, REVERT_TRAILER, Revision, update};
use relay_project::Project;
use relay_protocol::{Brief, Status};
use relay_role::PassContext;

/// How git starts the body of a revert.
const REVERTS: &str = "This reverts commit ";

/// The reverts in the target's history, as far as it has been read.
#[derive(Debug, Default)]
pub(crate) struct RevertLog {
    tip: Option<Oid>,
    /// Each commit that was reverted, and its last revert.
    reverted_by: HashMap<Oid, Oid>,
}

impl RevertLog {
    /// Records one brief's revert, and says whether there was one to record.
    pub fn notice(&mut self, context: &PassContext) -> Result<bool> {
        let project = context.project;
        // A batch's own file says which of its work is done.
        if !project.is_batch() {
            self.catch_up(project)?;
        }
        let mut news = None;
        let is_written = update(project, &|| context.ending(), |papers| {
            let taken_out = self.taken_out(papers);
            let Some((path, brief)) = affected(papers, &taken_out)? else { return Ok(None) };
            let by = brief.landings().into_iter().rev().find_map(|it| taken_out.get(&it));
            let sentence = format!("reverted by {}", by.map_or("a person", String::as_str));
            let mut brief = brief.clone();
            brief.take_out(|landing| taken_out.contains_key(landing), &sentence, Utc::now());
            let id = brief.id.as_ref().map(ToString::to_string).unwrap_or_default();
            let revision = Revision::new(format!("brief {id} is reverted")).brief(path, &brief);
            news = Some((id, format!("was {sentence}")));
            Ok(Some(revision))
        })?;
        if let Some((id, text)) = news.filter(|_| is_written) {
            context.record_event("reverted", Some(&id), &text);
        }
        Ok(is_written)
    }

    fn catch_up(&mut self, project: &Project) -> Result<()> {
        let git = project.git();
        let tip = project.target_tip()?;
        let since_last = match &self.tip {
            Some(last) if *last == tip => return Ok(()),
            Some(last) if git.commit_id(last)?.is_some() && git.is_ancestor(last, &tip)? => {
                git.straight_since(last, &tip)?
            }
            _ => None,
        };
        let commits = match since_last {
            Some(commits) => commits,
            None => {
                self.reverted_by.clear();
                let ours = format!("--grep=^{REVERT_TRAILER}: ");
                git.log(&[&ours, &format!("--grep=^{REVERTS}"), "--since=90.days", &tip])?
            }
        };
        for commit in commits.iter().rev() {
            self.reverted_by.extend(undone_by(commit).map(|undone| (undone, commit.id.clone())));
        }
        self.tip = Some(tip);
        Ok(())
    }

    /// Each commit that is out of the target, and the name of what took it out.
    fn taken_out(&self, papers: &Papers) -> HashMap<Oid, String> {
        // A revert that was itself reverted has put the change back.
        let is_out = |commit: &Oid| {
            let chain = std::iter::successors(Some(commit), |it| self.reverted_by.get(*it));
            chain.take(self.reverted_by.len() + 1).count() % 2 == 0
        };
        let in_history = self.reverted_by.iter().filter(|(commit, _)| is_out(commit));
        let mut all: HashMap<Oid, String> =
            in_history.map(|(commit, revert)| (commit.clone(), short(revert).into())).collect();
        // A person's merge of a revert may have lost its trailer.
        for file in papers.done.iter().filter(|file| !file.took_out.is_empty()) {
            let name = file.id.as_ref().map(|id| format!("#{id}")).unwrap_or_default();
            all.extend(file.took_out.iter().map(|commit| (commit.clone(), name.clone())));
        }
        all
    }
}

/// The commits that this one says it reverts.
fn undone_by(commit: &Commit) -> impl Iterator<Item = Oid> {
    let by_git = commit.message.lines().filter_map(|line| line.strip_prefix(REVERTS));
    let by_git = by_git.filter_map(|rest| rest.split(|c: char| !c.is_ascii_hexdigit()).next());
    by_git.chain(commit.trailers(REVERT_TRAILER)).map(Oid::from)
}

/// A brief that still counts one of these commits among its landings.
fn affected<'a>(
    papers: &'a Papers,
    taken_out: &HashMap<Oid, String>,
) -> Result<Option<(&'a str, &'a Brief)>> {
    if taken_out.is_empty() {
        return Ok(None);
    }
    let has_one = |landings: &[Oid]| landings.iter().any(|it| taken_out.contains_key(it));
    // An unfinished brief's last landing is for the reviewer, the canary or its reopening to judge.
    let is_affected = |brief: &Brief| {
        let is_done = matches!(brief.status, Status::Done(_));
        let mut landings = brief.landings();
        landings.retain(|landing| is_done || brief.ledger.merged.as_ref() != Some(landing));
        has_one(&landings)
    };
    let filed = papers.done.briefs(|file| has_one(&file.landings))?;
    Ok(papers.briefs().chain(filed).find(|(_, brief)| is_affected(brief)))
}
