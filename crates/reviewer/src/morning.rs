//! The one pull request from the integration branch to the base, which a person merges in the
//! morning.

use anyhow::{Result, anyhow};
use relay_config::{Deliver, MessageStyle};
use relay_git::{Commit, Oid, short};
use relay_paperwork::{CHANGE_TRAILER, FLAG_TRAILER, Messages, inert_markers, product};
use relay_project::Project;
use relay_protocol::one_line;
use relay_role::PassContext;

use crate::rollup::unrolled;

/// With lines of at most 200 characters, twice this fits any forge's description.
const LISTED: usize = 120;

/// The branch's tip and the base's product when the pull request was last seen to.
#[derive(Debug, Default)]
pub(crate) struct RollUp(Option<(Oid, Oid)>);

impl RollUp {
    pub fn keep(&mut self, context: &PassContext) -> Result<()> {
        let project = context.project;
        let git = context.project.git();
        let branch = &context.project.config.integration_branch;
        let wanted = project.config.deliver == Deliver::Integrate && project.switch().is_none();
        let (Some(forge), Some(tip)) =
            (project.forge.as_ref().filter(|_| wanted), project.clone.tip(branch)?)
        else {
            return Ok(());
        };
        let base = project.base_tip()?;
        let state = (tip.clone(), product(git, &base)?);
        // Until the base has been merged in, a roll-up that a person has squashed still looks like
        // new work.
        let current = || {
            anyhow::Ok(
                git.merge_base(&base, &tip)?.map(|fork| product(git, &fork)).transpose()?.as_ref()
                    == Some(&state.1),
            )
        };
        if self.0.as_ref() == Some(&state) || !current()? {
            return Ok(());
        }
        if product(git, &tip)? != state.1 {
            let (title, body) = describe(project, &unrolled(git, &base, &tip)?);
            let pull = forge.propose(branch, &project.base, &title, &body)?;
            let pull = pull.map_err(|why| {
                anyhow!("{} refuses a pull request from {branch}: {why}", forge.name())
            })?;
            // On Gitea it is the title that makes a draft, so a new one would undo a person's
            // choice.
            if pull.title.trim() != title && !pull.draft {
                forge.edit(&pull, "title", &title)?;
            }
            if pull.body.trim() != body {
                forge.edit(&pull, "body", &body)?;
            }
        } else if let Some(pull) = forge.open_pull_from(branch)? {
            forge.edit(&pull, "state", "closed")?;
        }
        self.0 = Some(state);
        Ok(())
    }
}

/// The title and the description, from the branch's own commits, newest first.
fn describe(project: &Project, commits: &[Commit]) -> (String, String) {
    let is_work = |commit: &&Commit| {
        commit.parents.len() == 1
            || commit.trailers(CHANGE_TRAILER).next().is_some()
            || commit.subject().starts_with("Merge pull request")
    };
    let work: Vec<&Commit> = commits.iter().rev().filter(is_work).collect();
    let line = |commit: &Commit, text: &str| {
        format!(
            "- {} `{}`",
            short(&commit.id),
            inert_markers(&one_line(text, 180)).replace('`', "'")
        )
    };
    // A merge of the base can carry a flag too.
    let mut flags = Vec::new();
    for commit in commits.iter().rev() {
        flags.extend(commit.unfolded_trailers(FLAG_TRAILER).iter().map(|flag| line(commit, flag)));
    }
    let changes: Vec<String> = work.iter().map(|commit| line(commit, commit.subject())).collect();
    let list = |heading: &str, lines: &[String]| {
        let more = if lines.len() > LISTED {
            format!("\n- and {} more", lines.len() - LISTED)
        } else {
            String::new()
        };
        (!lines.is_empty()).then(|| {
            format!("## {heading}\n\n{}{more}", lines[..lines.len().min(LISTED)].join("\n"))
        })
    };
    let end =
        "Merge it in any way you like. Relay never does, and rewrites this text as changes land. To take \
         the change of brief 5 out first, comment `/relay revert 5`."
            .to_owned();
    let body = [list("Flagged: look at these first", &flags), list("Changes", &changes), Some(end)];
    let flagged = if flags.is_empty() { "" } else { ", with flags" };
    let summary = format!(
        "{} reviewed change{}{flagged}",
        work.len(),
        if work.len() == 1 { "" } else { "s" }
    );
    (title(project, &summary), body.into_iter().flatten().collect::<Vec<_>>().join("\n\n"))
}

/// A squash makes a commit's subject of the title, so it follows the repository's convention.
fn title(project: &Project, summary: &str) -> String {
    let settings = &project.config.rules.messages;
    if settings.style == MessageStyle::Plain && settings.paperwork.is_none() {
        return format!("Relay: {summary}");
    }
    let message = Messages::of(project).housekeeping(&format!("merge {summary}"), &[]);
    message.lines().next().unwrap_or_default().into()
}
