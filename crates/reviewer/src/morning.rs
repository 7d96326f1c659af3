//! The one pull request from the integration branch to the base, which a person merges in the morning.

use anyhow::{Result, anyhow};
use relay_config::Deliver;
use relay_git::{Commit, Oid, short};
use relay_paperwork::{CHANGE_TRAILER, FLAG_TRAILER, inert_markers, product};
use relay_protocol::one_line;
use relay_role::Shift;

use crate::rollup::unrolled;

/// With lines of at most 200 characters, twice this fits any forge's description.
const LISTED: usize = 120;

/// The branch's tip and the base's product when the pull request was last seen to.
#[derive(Debug, Default)]
pub(crate) struct RollUp(Option<(Oid, Oid)>);

impl RollUp {
    pub fn keep(&mut self, shift: &Shift) -> Result<()> {
        let (project, git, branch) = (shift.project, shift.project.git(), &shift.project.config.integration_branch);
        let wanted = project.config.deliver == Deliver::Integrate && project.switch().is_none();
        let (Some(forge), Some(tip)) = (project.forge.as_ref().filter(|_| wanted), project.clone.tip(branch)?) else {
            return Ok(());
        };
        let base = project.base_tip()?;
        let state = (tip.clone(), product(git, &base)?);
        // Until the base has been merged in, a roll-up that a person has squashed still looks like new work.
        let current = || {
            anyhow::Ok(
                git.merge_base(&base, &tip)?.map(|fork| product(git, &fork)).transpose()?.as_ref() == Some(&state.1),
            )
        };
        if self.0.as_ref() == Some(&state) || !current()? {
            return Ok(());
        }
        if product(git, &tip)? != state.1 {
            let (title, body) = describe(&unrolled(git, &base, &tip)?);
            let pull = forge.propose(branch, &project.base, &title, &body)?;
            let pull = pull.map_err(|why| anyhow!("{} refuses a pull request from {branch}: {why}", forge.name()))?;
            for (field, old, new) in [("title", &pull.title, title), ("body", &pull.body, body)] {
                if old.trim() != new {
                    forge.edit(&pull, field, &new)?;
                }
            }
        } else if let Some(pull) = forge.open_pull_from(branch)? {
            forge.edit(&pull, "state", "closed")?;
        }
        self.0 = Some(state);
        Ok(())
    }
}

/// The title and the description, from the branch's own commits, newest first.
fn describe(commits: &[Commit]) -> (String, String) {
    let is_work = |commit: &&Commit| {
        commit.parents.len() == 1
            || commit.trailers(CHANGE_TRAILER).next().is_some()
            || commit.subject().starts_with("Merge pull request")
    };
    let work: Vec<&Commit> = commits.iter().rev().filter(is_work).collect();
    let line = |commit: &Commit, text: &str| {
        format!("- {} `{}`", short(&commit.id), inert_markers(&one_line(text, 180)).replace('`', "'"))
    };
    let flags: Vec<String> =
        work.iter().flat_map(|commit| commit.trailers(FLAG_TRAILER).map(|flag| line(commit, flag))).collect();
    let changes: Vec<String> = work.iter().map(|commit| line(commit, commit.subject())).collect();
    let list = |heading: &str, lines: &[String]| {
        let more = if lines.len() > LISTED { format!("\n- and {} more", lines.len() - LISTED) } else { String::new() };
        (!lines.is_empty()).then(|| format!("## {heading}\n\n{}{more}", lines[..lines.len().min(LISTED)].join("\n")))
    };
    let end = "Merge it in any way you like. Relay never does, and rewrites this text as changes land.".to_owned();
    let body = [list("Flagged: look at these first", &flags), list("Changes", &changes), Some(end)];
    let flagged = if flags.is_empty() { "" } else { ", with flags" };
    let title = format!("Relay: {} reviewed change{}{flagged}", work.len(), if work.len() == 1 { "" } else { "s" });
    (title, body.into_iter().flatten().collect::<Vec<_>>().join("\n\n"))
}
