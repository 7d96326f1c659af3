//! Keeps the integration branch up with the base.

use anyhow::Result;
use relay_config::Deliver;
use relay_git::{Git, Merge, Oid, short};
use relay_paperwork::{Papers, graft, halt, lift, product};
use relay_project::{Alarm, Cancel, Push};
use relay_role::{Rest, Shift};

use crate::limits::{ROLE, is_own};
use crate::rollup::{ROLLED_UP_TRAILER, rolled_up};
use crate::{Pause, Step, land};

const CONFLICT: &str = "integration conflict";

/// What the integration branch needs in order to hold the base's product.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Need {
    Nothing,
    /// To move forward to this commit.
    Advance(Oid),
    Conflict(Vec<String>),
    Unrelated,
}

/// The upkeep of the integration branch.
#[derive(Debug, Default)]
pub(crate) struct Upkeep {
    /// The base's product and the branch's tip when they last conflicted, and where: the search for a roll-up is slow.
    conflict: Option<((Oid, Oid), Need)>,
}

impl Upkeep {
    /// Afterwards the branch is missing, or its merge base with the base has the base's product, or Relay is halted.
    pub fn run(&mut self, shift: &Shift) -> Step<()> {
        let (project, cancel) = (shift.project, || shift.interrupted());
        let halts = Papers::read(project)?.slot.halts;
        if project.switch().is_some() || !halts.iter().all(|halt| is_own(halt, CONFLICT)) {
            return Ok(());
        }
        let (base, branch) = (&project.base, &project.config.integration_branch);
        // A missing branch is made by the first landing, on the base's tip.
        let tip = project.clone.tip(branch)?.filter(|_| project.config.deliver == Deliver::Integrate);
        let need = tip.as_deref().map_or(Ok(Need::Nothing), |tip| self.need(shift, tip))?;
        let cause = match need {
            Need::Nothing => None,
            Need::Advance(commit) => match project.push(&commit, branch, tip.as_deref(), &cancel)? {
                Push::Landed => {
                    shift.tell("integrated", None, &format!("brought {branch} up to date with {base}"));
                    None
                }
                Push::Raced => return Err(Pause::Rest(Rest::Again)),
                Push::Refused(reason) => {
                    let text = format!("{base} cannot be merged into {branch}: {}", land::refusal(project, &reason));
                    return Err(Pause::Stalled(Alarm::urgent("integration", text)));
                }
            },
            Need::Conflict(paths) => Some(format!(
                "{base} and {branch} conflict in {}. Merge {base} into {branch} and push; Relay then goes on.",
                relay_protocol::one_line(&paths.join(", "), 1000)
            )),
            Need::Unrelated => Some(format!(
                "{base} and {branch} have no history in common. Save what you need of {branch}, and delete it."
            )),
        };
        match cause {
            Some(cause) => halt(project, ROLE, CONFLICT, &cause, &cancel)?,
            None if !halts.is_empty() => lift(project, ROLE, CONFLICT, &cancel)?,
            None => {}
        }
        Ok(())
    }

    fn need(&mut self, shift: &Shift, tip: &str) -> Result<Need> {
        let (project, base_tip) = (shift.project, shift.project.base_tip()?);
        let key = (product(project.git(), &base_tip)?, tip.to_owned());
        if let Some((_, need)) = self.conflict.as_ref().filter(|(known, _)| *known == key) {
            return Ok(need.clone());
        }
        let need = need(project.git(), &project.base, &base_tip, tip, &|| shift.interrupted())?;
        self.conflict = matches!(need, Need::Conflict(_)).then(|| (key, need.clone()));
        Ok(need)
    }
}

/// Compares the integration branch at `tip` with the branch called `name` at `base`.
pub(crate) fn need(git: &Git, name: &str, base: &str, tip: &str, cancel: Cancel) -> Result<Need> {
    let Some(fork) = git.merge_base(base, tip)? else { return Ok(Need::Unrelated) };
    let (at_fork, theirs) = (product(git, &fork)?, product(git, base)?);
    if at_fork == theirs {
        return Ok(Need::Nothing);
    }
    if fork == tip {
        return Ok(Need::Advance(base.into()));
    }
    let mut message = format!("Merge {name} at {} into the integration branch", short(base));
    let common = match rolled_up(git, &fork, base, tip, cancel)? {
        Some(rolled) => {
            message += &format!("\n\n{ROLLED_UP_TRAILER}: {}", rolled.commit);
            rolled.product
        }
        None => at_fork,
    };
    Ok(match git.merge_trees(&common, &product(git, tip)?, &theirs)? {
        // With the base's paperwork as it is in the new merge base, a roll-up cannot conflict there.
        Merge::Clean(tree) => Need::Advance(git.commit(&graft(git, &tree, base)?, &[tip, base], &message)?),
        Merge::Conflict { paths, .. } => Need::Conflict(paths),
    })
}
