//! Brings back the briefs and landings that a force push took, on top of what it left.
//!
//! Other people's commits are not brought back, since removing one of them may have been the point
//! of the push.

use anyhow::{Result, bail};
use relay_git::{Merge, Oid, short};
use relay_project::{Cancel, Project, Push, RewriteStage};
use relay_protocol::{Brief, COWORK_STATUS, NEXT_STEPS, Slot, is_paperwork};

use super::loss::Loss;
use super::{is_for_force_push, report_force_pushes};
use crate::{Papers, Revision, graft, product, update};

/// A landing that was made again, under a new id.
struct Replayed {
    old: Oid,
    new: Oid,
}

/// Brings back what the last force push took, and lifts its halt. Returns a line for each thing
/// that the owner should know; none if nothing was lost. It is safe to repeat.
pub fn recover(project: &Project, cancel: Cancel) -> Result<Vec<String>> {
    project.fetch(cancel)?;
    report_force_pushes(project, cancel)?;
    let losses = Loss::all(project, RewriteStage::Reported)?;
    let mut lines = Vec::new();
    let mut replayed = Vec::new();
    for loss in &losses {
        lines.push(format!("Brought back: {}.", loss.describe()));
        lines.extend(note_on_other_commits(project, loss)?);
        replay_landings(project, loss, &mut replayed, cancel)?;
    }
    update(project, cancel, |papers| restore_paperwork(project, papers, &losses, &replayed))?;
    for rewrite in project.clone.rewrites(RewriteStage::Reported)? {
        project.clone.advance_rewrite(&rewrite, RewriteStage::Settled)?;
    }
    Ok(lines)
}

/// Makes each lost landing again on the branch's tip, and pushes them all at once.
fn replay_landings(
    project: &Project,
    loss: &Loss,
    replayed: &mut Vec<Replayed>,
    cancel: Cancel,
) -> Result<()> {
    let git = project.git();
    let branch = &loss.rewrite.branch;
    let Some(start) = project.clone.tip(branch)?.filter(|_| !loss.landings.is_empty()) else {
        return Ok(());
    };
    let mut tip = start.clone();
    for landing in &loss.landings {
        let before = product(git, &landing.parents[0])?;
        let after = product(git, &landing.id)?;
        let tree = match git.merge_trees(&before, &product(git, &tip)?, &after)? {
            Merge::Clean(tree) => tree,
            Merge::Conflict { paths, .. } => bail!(
                "\"{}\" now conflicts with {branch} in {}, so it is not brought back\n\
                 hint: on {branch}, run `git cherry-pick {}` and push; then run `relay recover` again",
                landing.subject(),
                paths.join(", "),
                landing.id
            ),
        };
        let message = with_new_ids(&landing.message, replayed);
        let commit = git.commit(&graft(git, &tree, &tip)?, &[&tip], &message)?;
        tip = project.signed(&commit, cancel)?;
        replayed.push(Replayed { old: landing.id.clone(), new: tip.clone() });
    }
    match project.push(&tip, branch, Some(&start), cancel)? {
        Push::Landed => Ok(()),
        Push::Raced => bail!("{branch} moved just now\nhint: run `relay recover` again"),
        Push::Refused(why) => {
            bail!("{} refuses the push to {branch}: {why}", project.clone.remote())
        }
    }
}

/// The paperwork as it was before the force push, with whatever has been written since and without
/// the halt.
fn restore_paperwork(
    project: &Project,
    papers: &Papers,
    losses: &[Loss],
    replayed: &[Replayed],
) -> Result<Option<Revision>> {
    let git = project.git();
    let now = papers.tip.clone().map_or_else(|| git.empty_tree(), Ok)?;
    let mut revision = Revision::new("bring back what a force push took");
    let mut slot = papers.slot.clone();
    // Landings on another branch than the paperwork's are still on record, under their old ids.
    for Replayed { old, new } in replayed {
        let records_it = |brief: &Brief| brief.ledger.merged.as_ref() == Some(old);
        let finished = papers.done.briefs(|_| true)?;
        for (path, brief) in papers.briefs().chain(finished).filter(|(_, brief)| records_it(brief))
        {
            revision.files.insert(path.into(), Some(brief.render().replace(old, new)));
        }
    }
    for loss in losses.iter().filter(|loss| loss.rewrite.branch == project.paperwork) {
        for change in git.differences(&loss.fork, &loss.rewrite.old_tip)? {
            let path = change.path();
            if !is_paperwork(path) {
                continue;
            }
            let bytes = match &change.new {
                Some(entry) => Some(git.blobs(&[&entry.id])?.concat()),
                None => None,
            };
            let is_untouched = git.entries(&now, &[path])? == git.entries(&loss.fork, &[path])?;
            if path == COWORK_STATUS {
                slot = Slot::parse(&bytes.unwrap_or_default());
            } else if is_untouched || path == NEXT_STEPS && is_relays_copy(papers) {
                let text =
                    bytes.map(|bytes| with_new_ids(&String::from_utf8_lossy(&bytes), replayed));
                revision.files.insert(path.into(), text);
            }
        }
    }
    let later_halts: Vec<_> =
        papers.slot.halts.iter().filter(|halt| !slot.halts.contains(halt)).cloned().collect();
    slot.halts.extend(later_halts);
    slot.halts.retain(|halt| !is_for_force_push(halt));
    slot.merged = slot.merged.map(|merged| with_new_ids(&merged, replayed));
    let is_unchanged = revision.files.is_empty() && slot == papers.slot;
    Ok((!is_unchanged).then(|| revision.slot(&slot)))
}

fn is_relays_copy(papers: &Papers) -> bool {
    papers.next_steps.as_ref().is_some_and(|(_, bytes)| relay_protocol::is_next_steps_copy(bytes))
}

fn with_new_ids(text: &str, replayed: &[Replayed]) -> String {
    replayed
        .iter()
        .fold(text.into(), |text: String, landing| text.replace(&landing.old, &landing.new))
}

/// Copies the old tip into the checkout. Returns a note if the branch also lost other people's
/// commits.
fn note_on_other_commits(project: &Project, loss: &Loss) -> Result<Option<String>> {
    let git = project.git();
    let old_tip = &loss.rewrite.old_tip;
    let Some(tip) = project.clone.tip(&loss.rewrite.branch)? else { return Ok(None) };
    let name = format!("refs/relay/before-force-push/{}", short(old_tip));
    project.clone.share(&loss.rewrite.reference(), &name)?;
    let mut others = 0;
    for commit in git.log(&["--first-parent", "--max-count=1000", old_tip, "--not", &tip])? {
        let parent = commit.parents.first().map(|parent| product(git, parent)).transpose()?;
        let is_relays = loss.landings.iter().any(|landing| landing.id == commit.id);
        if !is_relays && parent != Some(product(git, &commit.id)?) {
            others += 1;
        }
    }
    Ok((others > 0)
        .then(|| format!("{others} other commit(s) went too, and were not brought back. `git log {name}` shows them.")))
}
