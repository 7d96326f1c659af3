//! A brief's pull request: opening it, and what its description says.

use std::sync::LazyLock;

use anyhow::{Result, bail};
use regex::{Captures, Regex};
use relay_forge::{Forge, Pull};
use relay_git::Oid;
use relay_project::{Cancel, Project, Push};
use relay_protocol::{Brief, BriefId, fence};

use crate::{Messages, Papers};

/// Relay's part of a description starts here. What is above it is a person's, and is kept.
const START: &str = "<!-- Relay writes what follows. -->";
const INTENT: &str = "<!-- Relay merges ";
/// GitHub takes 65,536 characters; the rest is for headings and fences.
const MAX_TEXT_CHARS: usize = 60_000;

static SKIP_MARKER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\[((skip|no)[ -]\w+|\w+[ -]skip)\]|\bskip-checks:")
        .expect("the pattern is valid")
});

/// What Relay says in a pull request.
#[derive(Clone, Debug, Default)]
pub struct Description<'a> {
    pub brief: Option<&'a Brief>,
    pub report: &'a str,
    pub review: &'a str,
    pub intent: Option<Intent>,
}

/// The reviewer's record that it is about to merge. A merge queue drops the commit's message, so
/// this is the proof that Relay made the merge.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Intent {
    pub change: Oid,
    /// The product that was reviewed.
    pub tree: Oid,
    pub mends: bool,
}

impl Intent {
    /// The intent on the last line of the description, if it is about the current head.
    pub fn of(pull: &Pull) -> Option<Self> {
        let line =
            pull.body.trim_end().lines().last()?.strip_prefix(INTENT)?.strip_suffix(" -->")?;
        let [change, "as", tree, ref rest @ ..] = line.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        (change == pull.head).then(|| Self {
            change: change.into(),
            tree: tree.into(),
            mends: rest == ["mending"],
        })
    }
}

impl Description<'_> {
    /// Puts it into the pull request, unless it is there already.
    pub fn write(&self, project: &Project, forge: &Forge, pull: &Pull) -> Result<()> {
        self.write_after(project, forge, pull, "")
    }

    /// The same, with `opening` above Relay's other parts. That is markdown which the caller has made
    /// safe.
    pub fn write_after(
        &self,
        project: &Project,
        forge: &Forge,
        pull: &Pull,
        opening: &str,
    ) -> Result<()> {
        let persons_text = pull.body.split(START).next().unwrap_or_default().trim();
        let body = self.render(project, persons_text, &inert_markers(&project.redact(opening)));
        if body == pull.body.trim() { Ok(()) } else { forge.edit(pull, "body", &body) }
    }

    /// Every text is in a code block, where it mentions nobody and closes no issue.
    fn render(&self, project: &Project, persons_text: &str, opening: &str) -> String {
        let brief = self.brief.map(Brief::text).unwrap_or_default();
        let room = MAX_TEXT_CHARS.saturating_sub(persons_text.chars().count() + opening.len()) / 3;
        let parts = [("Review", self.review), ("Brief", &brief), ("Evidence", self.report)];
        let part = |(name, text): (&str, &str)| {
            format!("## {name}\n\n{}", fenced(&project.redact(text), room))
        };
        let ours = parts.into_iter().filter(|(_, text)| !text.trim().is_empty()).map(part);
        let intent = self.intent.iter().map(|Intent { change, tree, mends }| {
            format!("{INTENT}{change} as {tree}{} -->", if *mends { " mending" } else { "" })
        });
        [persons_text.into(), START.into()]
            .into_iter()
            .chain((!opening.is_empty()).then(|| opening.into()))
            .chain(ours)
            .chain(intent)
            .collect::<Vec<_>>()
            .join("\n\n")
            .trim()
            .into()
    }
}

fn fenced(text: &str, room: usize) -> String {
    // A fence must be longer than any run of backticks inside it.
    let text = inert_markers(text.trim()).replace("````", "``` `");
    match text.char_indices().nth(room) {
        Some((end, _)) => fence(&format!("{}\n[cut; the brief's file has the rest]", &text[..end])),
        None => fence(&text),
    }
}

/// Disables markers such as `[skip ci]`. A person's squash may turn this text into a commit
/// message, where they would skip CI or a deploy.
pub fn inert_markers(text: &str) -> String {
    SKIP_MARKER
        .replace_all(text, |found: &Captures| {
            found[0].replace('[', "(").replace(']', ")").replace('-', " ")
        })
        .into()
}

/// The open pull request from `branch` into the target, which is opened if need be; or the forge's
/// refusal.
pub fn propose(
    project: &Project,
    forge: &Forge,
    (id, title, branch): (&BriefId, &str, &str),
    description: &Description,
    cancel: Cancel,
) -> Result<Result<Pull, String>> {
    ensure_branch(project, cancel)?;
    let opened = forge.propose(
        branch,
        project.target(),
        &Messages::of(project).change_subject(id, &project.redact(title)),
        &description.render(project, "", ""),
    )?;
    Ok(opened
        .map_err(|why| format!("{} refuses a pull request from {branch}: {why}", forge.name())))
}

/// Makes the integration branch if it is missing, since a pull request needs a branch to go into.
pub fn ensure_branch(project: &Project, cancel: Cancel) -> Result<()> {
    let target = project.target();
    if project.clone.tip(target)?.is_none()
        && let Push::Refused(why) = project.push(&project.base_tip()?, target, None, cancel)?
    {
        bail!(
            "{} refuses to make {target}; allow it, or change `deliver`. Git says: {why}",
            project.clone.remote()
        );
    }
    Ok(())
}

/// The project with the target of the change in the slot. That differs from the usual target only
/// for a brief with a `Target-PR`.
pub fn aimed(project: &Project, papers: &Papers) -> Result<Project> {
    let brief = papers.slot.brief.as_ref().and_then(|id| papers.find(id));
    let number = brief
        .and_then(|(_, brief)| brief.target_pr)
        .filter(|number| papers.slot.pr == Some(*number));
    let pull = match (&project.forge, number) {
        (Some(forge), Some(number)) => forge.pull(number)?,
        _ => None,
    };
    Ok(pull.map_or_else(|| project.clone(), |pull| project.aimed_at(&pull.base)))
}
