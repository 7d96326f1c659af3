//! Works out what a rewrite of a branch took away.

use anyhow::Result;
use relay_git::{Commit, Git, Merge, Oid};
use relay_project::{Project, Rewrite, RewriteStage};
use relay_protocol::{Brief, COWORK_STATUS, DONE, NEXT_STEPS, is_paperwork, one_line};

use crate::{BRIEF_TRAILER, CHANGE_TRAILER, REVERT_TRAILER, product};

/// The trailers by which a landing or a revert of Relay's is known, whoever merged it.
const TRAILERS: [&str; 3] = [CHANGE_TRAILER, REVERT_TRAILER, BRIEF_TRAILER];
/// The most briefs or landings that a message names.
const MAX_NAMED: usize = 8;

/// The paperwork and landings that a branch lost when it was rewritten.
pub(super) struct Loss {
    pub rewrite: Rewrite,
    /// The last commit that the branch had both before and after, or else the empty tree.
    pub fork: Oid,
    /// A name for each brief or switch that went, or was set back to an earlier state.
    pub paperwork: Vec<String>,
    /// The landings and reverts that went, oldest first.
    pub landings: Vec<Commit>,
}

impl Loss {
    /// One for each rewrite at this stage that took something.
    pub fn all(project: &Project, stage: RewriteStage) -> Result<Vec<Self>> {
        let mut losses = Vec::new();
        for rewrite in project.clone.rewrites(stage)? {
            let loss = Self::of(project, rewrite)?;
            if !loss.paperwork.is_empty() || !loss.landings.is_empty() {
                losses.push(loss);
            }
        }
        Ok(losses)
    }

    fn of(project: &Project, rewrite: Rewrite) -> Result<Self> {
        let git = project.git();
        let tip = project.clone.tip(&rewrite.branch)?;
        let fork = match &tip {
            Some(tip) => git.merge_base(tip, &rewrite.old_tip)?,
            None => None,
        };
        let fork = fork.map_or_else(|| git.empty_tree(), Ok)?;
        let mut loss = Self { rewrite, fork, paperwork: Vec::new(), landings: Vec::new() };
        if loss.rewrite.branch == project.paperwork {
            let now = tip.clone().map_or_else(|| git.empty_tree(), Ok)?;
            loss.paperwork = lost_paperwork(git, &loss.fork, &loss.rewrite.old_tip, &now)?;
        }
        // Deleting the integration branch is the normal way to restart it, so that loses no
        // landing. Nor is a landing lost if the base still has it.
        if let Some(tip) = tip {
            let mut current_tips = vec![tip];
            if loss.rewrite.branch != project.base {
                current_tips.extend(project.clone.tip(&project.base)?);
            }
            loss.landings = lost_landings(git, &loss.rewrite.old_tip, &current_tips)?;
        }
        Ok(loss)
    }

    /// Such as `main lost #2 (Add a footer) and the commit "Fix the menu (brief 1)"`.
    pub fn describe(&self) -> String {
        let landings: Vec<String> = self
            .landings
            .iter()
            .map(|commit| format!("\"{}\"", one_line(commit.subject(), 120)))
            .collect();
        let parts = [list("", &self.paperwork), list("the landing of ", &landings)];
        format!(
            "{} lost {}",
            self.rewrite.branch,
            parts.into_iter().flatten().collect::<Vec<_>>().join(" and ")
        )
    }
}

fn list(start: &str, names: &[String]) -> Option<String> {
    let named = names.iter().take(MAX_NAMED).cloned().collect::<Vec<_>>().join(", ");
    let more = if names.len() > MAX_NAMED {
        format!(" and {} more", names.len() - MAX_NAMED)
    } else {
        String::new()
    };
    (!names.is_empty()).then(|| format!("{start}{named}{more}"))
}

/// The briefs and switches that were written between `fork` and `old`, and that `now` has just as
/// `fork` had them.
fn lost_paperwork(git: &Git, fork: &str, old: &str, now: &str) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in git.differences(fork, old)?.into_iter().filter_map(|change| change.new) {
        let path = entry.path.as_str();
        if !is_paperwork(path) || [COWORK_STATUS, NEXT_STEPS].contains(&path) {
            continue;
        }
        let at_fork = git.entries(fork, &[path])?;
        let filed = format!("{DONE}/{}", path.rsplit('/').next().unwrap_or_default());
        let has_finished_since = git.entries(now, &[&filed])? != git.entries(fork, &[&filed])?;
        if git.entries(now, &[path])? == at_fork && !has_finished_since {
            names.push(match Brief::parse(path, &git.blobs(&[&entry.id])?.concat()) {
                Ok(Brief { id: Some(id), title, .. }) if path.ends_with(".md") => {
                    format!("brief #{id} ({})", one_line(&title, 50))
                }
                _ => path.into(),
            });
        }
    }
    Ok(names)
}

/// Relay's commits in the history of `old` whose change none of the `current_tips` has, by trailer
/// or by content.
fn lost_landings(git: &Git, old: &str, current_tips: &[Oid]) -> Result<Vec<Commit>> {
    let greps = TRAILERS.map(|name| format!("--grep=^{name}: "));
    let relays_commits = |revisions: &[&str]| {
        let flags =
            ["--reverse", "--first-parent"].into_iter().chain(greps.iter().map(String::as_str));
        git.log(&flags.chain(revisions.iter().copied()).collect::<Vec<_>>())
    };
    let current_tips: Vec<&str> = current_tips.iter().map(Oid::as_str).collect();
    let kept: Vec<_> = relays_commits(&[&current_tips[..], &["--not", old]].concat())?
        .iter()
        .map(identifying_trailers)
        .collect();
    let mut lost = Vec::new();
    for commit in relays_commits(&[&[old, "--not"], &current_tips[..]].concat())? {
        let mut is_lost = !kept.contains(&identifying_trailers(&commit));
        for current_tip in &current_tips {
            is_lost = is_lost && lacks_change(git, current_tip, old, &commit)?;
        }
        if is_lost {
            lost.push(commit);
        }
    }
    Ok(lost)
}

/// The trailers that tell one of Relay's commits from every other. A rebase keeps them.
fn identifying_trailers(commit: &Commit) -> Vec<String> {
    let names = TRAILERS.into_iter().chain([crate::BASE_TRAILER]);
    names.flat_map(|name| commit.trailers(name)).map(str::to_owned).collect()
}

/// Whether `tip` lacks what `commit` changed. If `tip` has the same version of those files as
/// `old`, as after a squash, nothing is lacking.
fn lacks_change(git: &Git, tip: &str, old: &str, commit: &Commit) -> Result<bool> {
    let Some(parent) = commit.parents.first() else { return Ok(false) };
    let before = product(git, parent)?;
    let after = product(git, &commit.id)?;
    let changes = git.differences(&before, &after)?;
    let paths: Vec<&str> = changes.iter().map(|change| change.path()).collect();
    if paths.is_empty() || git.entries(tip, &paths)? == git.entries(old, &paths)? {
        return Ok(false);
    }
    let now = product(git, tip)?;
    Ok(git.merge_trees(&before, &now, &after)? != Merge::Clean(now))
}
