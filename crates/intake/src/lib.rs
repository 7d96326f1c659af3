//! Finds the briefs that people hand in, and works out the queue that they make.
//!
//! It never commits. Only [`consume`] changes anything: it clears a drop from the checkout once
//! the paperwork has it.
//!
//! Start with [`look`]. `drops.rs` finds the files, and `merge.rs` decides which are new briefs,
//! which are edits and which must be refused.

mod blockers;
mod drops;
mod index;
mod merge;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::Result;
use relay_git::Git;
use relay_paperwork::{Filed, Papers};
use relay_project::Project;
use relay_protocol::{Brief, BriefId, Problem, QUEUE, Status};

pub use crate::drops::{Dropped, Origin, consume, consume_all};

/// A brief of the queue. It always has an identity.
#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    pub path: String,
    pub id: BriefId,
    pub brief: Brief,
}

/// The queue as it will be once what was handed in is committed.
#[derive(Clone, Debug, Default)]
pub struct Intake {
    /// In the order in which they start.
    pub items: Vec<Item>,
    /// What was taken in, a line each.
    pub news: Vec<(BriefId, String)>,
    /// Files that the paperwork will then hold, and that may go from the checkout.
    pub taken: Vec<Dropped>,
    /// Paths of the paperwork whose briefs have moved.
    pub vacated: Vec<String>,
    /// Files that cannot be taken. They are kept where they are.
    pub problems: Vec<Problem>,
    /// The files among those whose problem has the same cause as another's, such as the rest of a
    /// circle of blockers.
    pub repeats: BTreeSet<String>,
    /// Drafts in the checkout or without a number, which are left alone.
    pub drafts: Vec<String>,
    /// Whether the pushed `NEXT-STEPS.md` holds a person's words that are in no brief yet.
    pub keep_next_steps: bool,
    /// When to look again at files that are still being written.
    pub unsettled: Option<Duration>,
}

/// Reads what has been handed in, in the checkout and on the paperwork branch.
pub fn look(project: &Project, papers: &Papers) -> Result<Intake> {
    let found = drops::find(project, papers)?;
    let mut intake = merge::merge(papers, &found.drops, &overwritten(project.git(), papers)?);
    intake.problems.extend(found.problems);
    intake.unsettled = found.unsettled;
    Ok(intake)
}

/// The same, for a command that runs once: it waits for a file that was saved a moment ago.
pub fn look_settled(project: &Project, papers: &Papers) -> Result<Intake> {
    let intake = look(project, papers)?;
    let Some(wait) = intake.unsettled else { return Ok(intake) };
    std::thread::sleep(wait.min(Duration::from_secs(2)));
    look(project, papers)
}

/// The queue as it is on the paperwork branch, with nothing taken from the checkout.
pub fn as_pushed(papers: &Papers) -> Intake {
    let mut intake = merge::merge(papers, &[], &BTreeMap::new());
    let untouched =
        |item: &Item| papers.find(&item.id).is_some_and(|(_, brief)| *brief == item.brief);
    intake.items.retain(untouched);
    let keep_next_steps = drops::pushed_next_steps(papers).is_some();
    Intake { items: intake.items, problems: intake.problems, keep_next_steps, ..Intake::default() }
}

/// Relay's last version of each file that a person has since replaced whole, taking Relay's lines
/// with it.
fn overwritten(git: &Git, papers: &Papers) -> Result<BTreeMap<String, Brief>> {
    let mut earlier = BTreeMap::new();
    let is_bare = |filed: &&Filed| {
        !filed
            .brief
            .as_ref()
            .is_ok_and(|brief| brief.ledger.source.is_some() || brief.status == Status::Draft)
    };
    let mut bare: BTreeSet<&str> =
        papers.queue.iter().filter(is_bare).map(|filed| filed.path.as_str()).collect();
    let Some(tip) = papers.tip.as_ref().filter(|_| !bare.is_empty()) else { return Ok(earlier) };
    let paths: Vec<String> = match bare.len() {
        ..=100 => bare.iter().map(|path| format!(":(literal){path}")).collect(),
        _ => vec![format!(":(glob){QUEUE}/*")],
    };
    let by_trailer = format!("--grep=^{}: ", relay_paperwork::PAPERWORK_TRAILER);
    let mut args =
        vec!["log", "-z", "--since=90.days", "--format=", "--raw", "--no-renames", "--no-follow"];
    args.extend(
        ["--no-abbrev", "--grep=^relay: ", &by_trailer, tip, "--"]
            .into_iter()
            .chain(paths.iter().map(String::as_str)),
    );
    // Newest first: the modes, blobs and kind of each change, and then its path.
    for change in
        git.fields(&args)?.chunks_exact(2).filter(|change| bare.remove(change[1].as_str()))
    {
        if let [_, mode, _, blob, _] = change[0].split(' ').collect::<Vec<_>>()[..]
            && mode.starts_with("100")
        {
            let brief = Brief::parse(&change[1], &git.blobs(&[blob])?.concat());
            earlier.extend(brief.ok().map(|brief| (change[1].clone(), brief)));
        }
    }
    Ok(earlier)
}
