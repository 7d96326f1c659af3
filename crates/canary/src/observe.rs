//! Looks at production: which build it runs, and whether the probes pass.

use std::collections::HashSet;

use anyhow::Result;
use relay_git::{Git, Oid, short};
use relay_paperwork::product;
use relay_probe::{Place, Round};
use relay_project::{Cancel, Project};

use crate::judgement::{LiveBuild, Observation};

/// One round, with what a person would want to read of it.
#[derive(Clone, Debug)]
pub(crate) struct ProbeReport {
    pub seen: Observation,
    pub round: Round,
    /// The live commit, or why it is not known.
    pub revision: String,
}

/// Watches production for one commit.
pub(crate) struct Observer<'a> {
    project: &'a Project,
    commit: &'a str,
    place: Place,
    cancel: Cancel<'a>,
    /// Ids that were still unknown after a fetch. They cause no further fetch.
    unknown_ids: HashSet<String>,
}

impl<'a> Observer<'a> {
    pub fn new(project: &'a Project, commit: &'a str, cancel: Cancel<'a>) -> Self {
        let dir = project.checkout.clone();
        let env = project.config.command_env();
        let place = Place { dir, marker: project.marker("canary"), env };
        Self { project, commit, place, cancel, unknown_ids: HashSet::new() }
    }

    /// Runs one round of probes. Returns `None` if it was cancelled.
    pub fn look(&mut self) -> Result<Option<ProbeReport>> {
        let (mut live, mut revision) = self.live()?;
        let (mut round, untried) =
            relay_probe::try_round(&self.project.config.canary.probes, &self.place, self.cancel);
        if !round.ok() && live == LiveBuild::Ours {
            // Another deploy may have gone live during the round and caused the failure.
            let after = self.live()?;
            if after.0 != LiveBuild::Unreadable {
                (live, revision) = after;
            }
        }
        let offline = !round.ok()
            && live == LiveBuild::Unreadable
            && self.project.fetch(self.cancel).is_err();
        // Another probe's failure stands without the browser.
        let blind = round.ok() && !untried.is_empty();
        round.outcomes.extend(untried);
        let seen = Observation { live, passed: round.ok(), offline, blind };
        Ok((!round.cancelled && !(self.cancel)()).then_some(ProbeReport { seen, round, revision }))
    }

    fn live(&mut self) -> Result<(LiveBuild, String)> {
        let Some(source) = &self.project.config.canary.revision else {
            return Ok((
                LiveBuild::Unreadable,
                "not known, since `canary.revision` is not set".into(),
            ));
        };
        let ids = match relay_probe::revision(
            source,
            self.project.host.as_deref(),
            &self.place,
            self.cancel,
        ) {
            Ok(ids) => ids,
            Err(error) => return Ok((LiveBuild::Unreadable, format!("{error:#}"))),
        };
        Ok(match self.first_commit(&ids)? {
            Some(live) => {
                (classify_live(self.project.git(), self.commit, &live)?, short(&live).into())
            }
            None => {
                (LiveBuild::Unreadable, format!("no commit of this repository: {}", ids.join(", ")))
            }
        })
    }

    fn first_commit(&mut self, ids: &[String]) -> Result<Option<Oid>> {
        let git = self.project.git();
        let mut fetched = None;
        for id in ids {
            let mut commit = git.commit_id(id)?;
            if commit.is_none()
                && !self.unknown_ids.contains(id)
                && *fetched.get_or_insert_with(|| self.project.fetch(self.cancel).is_ok())
            {
                commit = git.commit_id(id)?;
                self.unknown_ids.insert(id.clone());
            }
            if commit.is_some() {
                return Ok(commit);
            }
        }
        Ok(None)
    }
}

/// Where the commit `live` stands in relation to `commit`.
pub(crate) fn classify_live(git: &Git, commit: &str, live: &str) -> Result<LiveBuild> {
    Ok(if !git.is_ancestor(commit, live)? {
        LiveBuild::Old
    } else if product(git, commit)? == product(git, live)? {
        LiveBuild::Ours
    } else {
        LiveBuild::Later
    })
}
