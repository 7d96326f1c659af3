//! Notices when a fetch shows that a branch was force-pushed or deleted, and keeps the tip that it
//! had.

use anyhow::Result;
use relay_git::Oid;

use crate::{BRANCHES, Repository};

/// The refs that record where each watched branch was at the last check. They are on disk, so that
/// a kill during a fetch cannot hide a rewrite.
const LAST_SEEN: &str = "refs/seen/";

/// A branch's tip that is no longer in its history.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rewrite {
    pub branch: String,
    pub old_tip: Oid,
    pub stage: RewriteStage,
}

/// How far Relay has got with a rewrite.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RewriteStage {
    /// Relay has not yet checked what it removed.
    Found,
    /// It removed briefs or landings, and the owner has been told. `relay recover` brings them
    /// back.
    Reported,
    /// It removed nothing of Relay's, or the loss has been dealt with.
    Settled,
}

impl RewriteStage {
    /// Where the clone keeps the old tips. Backups hold every ref below `refs/relay/`.
    fn prefix(self) -> &'static str {
        match self {
            Self::Found => "refs/relay/rewritten/found/",
            Self::Reported => "refs/relay/rewritten/reported/",
            Self::Settled => "refs/relay/rewritten/settled/",
        }
    }
}

impl Rewrite {
    /// The ref in the clone that keeps the old tip.
    pub fn reference(&self) -> String {
        format!("{}{}/{}", self.stage.prefix(), self.old_tip, self.branch)
    }
}

impl Repository {
    /// The same clone, noticing from now on when one of these branches is rewritten.
    #[must_use]
    pub fn watching(self, branches: &[&str]) -> Self {
        let mut watched: Vec<String> = branches.iter().map(|&branch| branch.into()).collect();
        watched.sort();
        watched.dedup();
        Self { watched, ..self }
    }

    /// The rewrites that are at this stage.
    pub fn rewrites(&self, stage: RewriteStage) -> Result<Vec<Rewrite>> {
        let rewrite = |(name, old_tip): (String, Oid)| {
            Some(Rewrite { branch: name.split_once('/')?.1.into(), old_tip, stage })
        };
        // A running fetch moves the branches before it records a rewrite, so the branches are
        // compared here too.
        let unrecorded =
            if stage == RewriteStage::Found { self.unrecorded_rewrites()? } else { Vec::new() };
        let mut rewrites: Vec<Rewrite> =
            self.git.refs(stage.prefix())?.into_iter().filter_map(rewrite).collect();
        for rewrite in unrecorded {
            if !rewrites.contains(&rewrite) {
                rewrites.push(rewrite);
            }
        }
        Ok(rewrites)
    }

    /// Moves a rewrite on to another stage. The old tip is kept at every stage.
    pub fn advance_rewrite(&self, rewrite: &Rewrite, stage: RewriteStage) -> Result<()> {
        self.git.set_ref(&Rewrite { stage, ..rewrite.clone() }.reference(), &rewrite.old_tip)?;
        self.git.delete_ref(&rewrite.reference())
    }

    /// Notes each rewrite, and where each watched branch is now. The caller holds the clone's lock.
    pub(crate) fn look_for_rewrites(&self) -> Result<()> {
        for rewrite in self.unrecorded_rewrites()? {
            self.git.set_ref(&rewrite.reference(), &rewrite.old_tip)?;
        }
        for branch in &self.watched {
            let last_seen = format!("{LAST_SEEN}{branch}");
            match self.git.commit_id(&format!("{BRANCHES}{branch}"))? {
                Some(tip) if self.git.commit_id(&last_seen)?.as_ref() == Some(&tip) => {}
                Some(tip) => self.git.set_ref(&last_seen, &tip)?,
                None => self.forget_last_seen(branch)?,
            }
        }
        Ok(())
    }

    fn unrecorded_rewrites(&self) -> Result<Vec<Rewrite>> {
        let mut rewrites = Vec::new();
        for branch in &self.watched {
            let Some(old_tip) = self.git.commit_id(&format!("{LAST_SEEN}{branch}"))? else {
                continue;
            };
            let is_kept = match self.git.commit_id(&format!("{BRANCHES}{branch}"))? {
                Some(tip) => tip == old_tip || self.git.is_ancestor(&old_tip, &tip)?,
                None => false,
            };
            if !is_kept {
                rewrites.push(Rewrite {
                    branch: branch.clone(),
                    old_tip,
                    stage: RewriteStage::Found,
                });
            }
        }
        Ok(rewrites)
    }

    pub(crate) fn forget_last_seen(&self, branch: &str) -> Result<()> {
        let reference = format!("{LAST_SEEN}{branch}");
        if self.git.commit_id(&reference)?.is_some() {
            self.git.delete_ref(&reference)?;
        }
        Ok(())
    }
}
