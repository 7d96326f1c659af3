//! Keeps the integration branch up with the base.

use anyhow::Result;
use relay_config::Deliver;
use relay_git::{Git, Merge, Oid, short};
use relay_paperwork::{
    FLAG_TRAILER, Messages, Papers, ROLLED_UP_TRAILER, add_halt, graft, lift_halt, product,
};
use relay_project::{Alarm, Cancel, Project, Push, RewriteStage};
use relay_protocol::HaltKind;
use relay_role::{NextWake, PassContext};

use crate::limits::ROLE;
use crate::rollup::rolled_up;
use crate::{NoResult, ReviewResult, land};

const CONFLICT: HaltKind = HaltKind::BaseConflict;
/// On a merge of the base that follows a force push: the commit that the base no longer has.
const REMOVED_TRAILER: &str = "Relay-Removed";

/// What the integration branch needs in order to hold the base's product.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum SyncStep {
    Nothing,
    /// To move forward to this commit.
    Advance(Oid),
    Conflict(Vec<String>),
    /// A force push removed work from the base, on which the branch has built in these files.
    BuiltOnRemovedWork(Vec<String>),
    Unrelated,
}

/// The upkeep of the integration branch.
#[derive(Debug, Default)]
pub(crate) struct IntegrationSync {
    /// The base's product and the branch's tip when they last conflicted, and where: the search for
    /// a roll-up is slow.
    conflict: Option<((Oid, Oid), SyncStep)>,
}

impl IntegrationSync {
    /// Afterwards the branch is missing, or its merge base with the base has the base's product, or
    /// Relay is halted.
    pub fn run(&mut self, context: &PassContext) -> ReviewResult<()> {
        let project = context.project;
        let cancel = || context.interrupted();
        let halts = Papers::read(project)?.slot.halts;
        if project.switch().is_some() || !halts.iter().all(|halt| halt.is(ROLE, CONFLICT)) {
            return Ok(());
        }
        let base = &project.base;
        let branch = &project.config.integration_branch;
        // A missing branch is made by the first landing, on the base's tip.
        let tip =
            project.clone.tip(branch)?.filter(|_| project.config.deliver == Deliver::Integrate);
        let need = tip.as_deref().map_or(Ok(SyncStep::Nothing), |tip| self.need(context, tip))?;
        let cause = match need {
            SyncStep::Nothing => None,
            SyncStep::Advance(commit) => match push(project, &commit, tip.as_deref(), &cancel)? {
                Push::Landed => {
                    context.record_event(
                        "integrated",
                        None,
                        &format!("brought {branch} up to date with {base}"),
                    );
                    None
                }
                Push::Raced => return Err(NoResult::NextWake(NextWake::Again)),
                Push::Refused(reason) => {
                    let text = format!(
                        "{base} cannot be merged into {branch}: {}",
                        land::refusal(project, &reason)
                    );
                    return Err(NoResult::Stalled(Alarm::urgent("integration", text)));
                }
            },
            SyncStep::Conflict(paths) => Some(format!(
                "{base} and {branch} conflict in {}. Merge {base} into {branch} and push; Relay then goes on.",
                relay_protocol::one_line(&paths.join(", "), 1000)
            )),
            SyncStep::BuiltOnRemovedWork(paths) => Some(format!(
                "a force push removed work from {base} that {branch} has changed further, in {}. Make those \
                 files on {branch} as {base} has them, or merge {base} into it, and push; Relay then goes on.",
                relay_protocol::one_line(&paths.join(", "), 1000)
            )),
            SyncStep::Unrelated => Some(format!(
                "{base} and {branch} have no history in common. Save what you need of {branch}, and delete it."
            )),
        };
        match cause {
            Some(cause) => add_halt(project, ROLE, CONFLICT, &cause, &cancel)?,
            None if !halts.is_empty() => lift_halt(project, ROLE, CONFLICT, &cancel)?,
            None => {}
        }
        Ok(())
    }

    fn need(&mut self, context: &PassContext, tip: &str) -> Result<SyncStep> {
        let project = context.project;
        let base_tip = context.project.base_tip()?;
        let key = (product(project.git(), &base_tip)?, tip.to_owned());
        if let Some((_, need)) = self.conflict.as_ref().filter(|(known, _)| *known == key) {
            return Ok(need.clone());
        }
        let old_tips = project.clone.rewrites(RewriteStage::Settled)?.into_iter();
        let old_tips = old_tips.chain(project.clone.rewrites(RewriteStage::Reported)?);
        let base = Base {
            name: &project.base,
            tip: &base_tip,
            old_tips: old_tips
                .filter(|rewrite| rewrite.branch == project.base)
                .map(|it| it.old_tip)
                .collect(),
        };
        let need =
            need(project.git(), &Messages::of(project), &base, tip, &|| context.interrupted())?;
        self.conflict = matches!(need, SyncStep::Conflict(_)).then(|| (key, need.clone()));
        Ok(need)
    }
}

/// Moves the integration branch to `commit`, which is signed unless it is the base's own.
fn push(project: &Project, commit: &str, expected: Option<&str>, cancel: Cancel) -> Result<Push> {
    let is_the_bases = project.git().is_ancestor(commit, &project.base_tip()?)?;
    let commit = if is_the_bases { commit.into() } else { project.signed(commit, cancel)? };
    project.push(&commit, &project.config.integration_branch, expected, cancel)
}

/// The base branch, as the integration branch follows it.
pub(crate) struct Base<'a> {
    pub name: &'a str,
    pub tip: &'a str,
    /// Where it was before each force push.
    pub old_tips: Vec<Oid>,
}

/// Compares the integration branch at `tip` with the base.
pub(crate) fn need(
    git: &Git,
    messages: &Messages,
    base: &Base,
    tip: &str,
    cancel: Cancel,
) -> Result<SyncStep> {
    let fork = git.merge_base(base.tip, tip)?;
    if let Some(removed) = removed_from_base(git, base, tip)? {
        let flag = format!(
            "this branch's history has {}, which was removed from {}; squash the branch to leave that out",
            short(&removed),
            base.name
        );
        let trailers = [(REMOVED_TRAILER, removed.clone()), (FLAG_TRAILER, flag)];
        // Measured from there, the base has taken that work out, and so the merge does too.
        let step = merge_base_in(git, messages, base, tip, &product(git, &removed)?, &trailers)?;
        let SyncStep::Conflict(paths) = step else { return Ok(step) };
        // A person who has merged the rewritten base in has resolved this conflict.
        let is_resolved =
            fork.as_ref().map(|fork| git.is_ancestor(fork, &removed)).transpose()? == Some(false);
        if !is_resolved {
            return Ok(SyncStep::BuiltOnRemovedWork(paths));
        }
    }
    let Some(fork) = fork else { return Ok(SyncStep::Unrelated) };
    let at_fork = product(git, &fork)?;
    if at_fork == product(git, base.tip)? {
        return Ok(SyncStep::Nothing);
    }
    if fork == tip {
        return Ok(SyncStep::Advance(base.tip.into()));
    }
    match rolled_up(git, &fork, base.tip, tip, cancel)? {
        Some(rolled) => {
            let trailers = [(ROLLED_UP_TRAILER, rolled.commit)];
            merge_base_in(git, messages, base, tip, &rolled.product, &trailers)
        }
        None => merge_base_in(git, messages, base, tip, &at_fork, &[]),
    }
}

/// Merges the base into the branch at `tip`, taking `common` for the product that both started
/// from.
fn merge_base_in(
    git: &Git,
    messages: &Messages,
    base: &Base,
    tip: &str,
    common: &str,
    trailers: &[(&str, String)],
) -> Result<SyncStep> {
    let tree = match git.merge_trees(common, &product(git, tip)?, &product(git, base.tip)?)? {
        Merge::Clean(tree) => tree,
        Merge::Conflict { paths, .. } => return Ok(SyncStep::Conflict(paths)),
    };
    // With the base's paperwork as it is in the new merge base, a roll-up cannot conflict there.
    let tree = graft(git, &tree, base.tip)?;
    let summary = format!("Merge {} at {} into the integration branch", base.name, short(base.tip));
    let message = messages.housekeeping(&summary, trailers);
    Ok(SyncStep::Advance(git.commit(&tree, &[tip, base.tip], &message)?))
}

/// The newest commit that the branch at `tip` took from the base, if a force push has since removed
/// its work from the base and the branch has not followed yet.
fn removed_from_base(git: &Git, base: &Base, tip: &str) -> Result<Option<Oid>> {
    for old_tip in &base.old_tips {
        let Some(taken) = git.merge_base(old_tip, tip)? else { continue };
        let still_shared =
            git.merge_base(&taken, base.tip)?.map(|commit| product(git, &commit)).transpose()?;
        if still_shared == Some(product(git, &taken)?) {
            continue;
        }
        let followed = format!("--grep=^{REMOVED_TRAILER}: {taken}$");
        if git.log(&["-1", &followed, &format!("{taken}..{tip}")])?.is_empty() {
            return Ok(Some(taken));
        }
    }
    Ok(None)
}
