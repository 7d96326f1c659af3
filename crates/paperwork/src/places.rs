//! Where a landed change is now, and which commits make it up.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use anyhow::Result;
use relay_git::{Commit, Git, Merge, Oid};
use relay_project::Project;
use relay_protocol::BriefId;

use crate::{BRIEF_TRAILER, CHANGE_TRAILER, product};

/// On a merge of the base into the integration branch: the commit that served as its merge base.
pub const ROLLED_UP_TRAILER: &str = "Relay-Rolled-Up";

/// The branch that has a landed change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Base,
    /// The integration branch has it, and the base does not.
    Integration,
    /// Neither is known to have it.
    Unknown,
}

/// The base and the integration branch, as of the last fetch.
#[derive(Debug)]
pub struct Places<'a> {
    git: &'a Git,
    base: Oid,
    integration: Option<Oid>,
    has_roll_up: bool,
    /// The commits of the integration branch that the base has yet to take in, once they are needed.
    unmerged: OnceCell<BTreeSet<Oid>>,
}

impl<'a> Places<'a> {
    pub fn of(project: &'a Project) -> Result<Self> {
        let git = project.git();
        let base = project.base_tip()?;
        let integration = project.clone.tip(&project.config.integration_branch)?;
        let mut has_roll_up = false;
        if let Some(tip) = &integration
            && let Some(fork) = git.merge_base(&base, tip)?
        {
            has_roll_up = !holds(git, &base, &fork, tip)?;
        }
        Ok(Self { git, base, integration, has_roll_up, unmerged: OnceCell::new() })
    }

    /// Whether the integration branch has something for the owner to merge.
    pub fn has_roll_up(&self) -> bool {
        self.has_roll_up
    }

    /// The commits that wait on the integration branch.
    pub fn unmerged(&self) -> Result<&BTreeSet<Oid>> {
        if let Some(known) = self.unmerged.get() {
            return Ok(known);
        }
        let commits = match self.integration.as_ref().filter(|_| self.has_roll_up) {
            Some(tip) => unrolled(self.git, &self.base, tip, None)?,
            None => Vec::new(),
        };
        Ok(self.unmerged.get_or_init(|| commits.into_iter().map(|commit| commit.id).collect()))
    }

    pub fn of_landing(&self, landing: &str) -> Result<Place> {
        let git = self.git;
        if self.unmerged()?.contains(landing) {
            return Ok(Place::Integration);
        }
        if git.commit_id(landing)?.is_none() {
            return Ok(Place::Unknown);
        }
        // A roll-up that was squashed leaves its commits only on the integration branch.
        for tip in [&self.base].into_iter().chain(&self.integration) {
            if git.is_ancestor(landing, tip)? {
                return Ok(Place::Base);
            }
        }
        Ok(match git.commit_id(&format!("{landing}^"))? {
            Some(before) if holds(git, &self.base, &before, landing)? => Place::Base,
            _ => Place::Unknown,
        })
    }
}

/// Whether the product of `commit` already has the difference from `from` to `to`.
fn holds(git: &Git, commit: &str, from: &str, to: &str) -> Result<bool> {
    let now = product(git, commit)?;
    Ok(git.merge_trees(&product(git, from)?, &now, &product(git, to)?)? == Merge::Clean(now))
}

/// The integration branch's own commits, newest first, down to the last roll-up.
///
/// An earlier roll-up must not serve again: if the base dropped it and later took it back, that
/// would be lost.
pub fn unrolled(git: &Git, base: &str, tip: &str, limit: Option<usize>) -> Result<Vec<Commit>> {
    let limit = limit.map_or("--max-count=-1".into(), |limit| format!("--max-count={limit}"));
    let commits = git.log(&["--first-parent", &limit, &format!("{base}..{tip}")])?;
    let floors: BTreeSet<Oid> = commits
        .iter()
        .flat_map(|commit| commit.trailers(ROLLED_UP_TRAILER))
        .map(Oid::from)
        .collect();
    Ok(commits.into_iter().take_while(|commit| !floors.contains(&commit.id)).collect())
}

/// The commit that `landing` differs from by exactly the change of the brief `id`. It is `None` where
/// history does not show that, as after a person's squash that does not name the brief.
pub fn before_landing(git: &Git, id: &BriefId, landing: &str) -> Result<Option<Oid>> {
    let read = |commit: &str| anyhow::Ok(git.log(&["-1", commit])?.pop());
    let names = |commit: &Commit, trailer: &str| {
        let mut named = commit.trailers(trailer).filter_map(|value| value.split(' ').next());
        named.any(|word| BriefId::parse(word).as_ref() == Some(id))
    };
    if git.commit_id(landing)?.is_none() {
        return Ok(None);
    }
    let Some(mut commit) = read(landing)? else { return Ok(None) };
    if names(&commit, CHANGE_TRAILER) {
        return Ok(commit.parents.first().cloned());
    }
    if !names(&commit, BRIEF_TRAILER) {
        let merged = commit.parents.get(1).map(|parent| read(parent)).transpose()?.flatten();
        let is_own = merged.is_some_and(|merged| names(&merged, BRIEF_TRAILER))
            || commit.subject().contains(&format!("(brief {id})"));
        return Ok(commit.parents.first().filter(|_| is_own).cloned());
    }
    // A person's fast-forward or rebase brings each of the branch's commits.
    loop {
        let [parent] = &commit.parents[..] else { return Ok(commit.parents.last().cloned()) };
        match read(parent)?.filter(|earlier| names(earlier, BRIEF_TRAILER)) {
            Some(earlier) => commit = earlier,
            None => return Ok(Some(parent.clone())),
        }
    }
}
