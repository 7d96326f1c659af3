//! All that the owner needs to judge one brief. `relay show`, the digest and the page show the same.

use std::sync::Arc;

use anyhow::Result;
use chrono::{DateTime, Utc};
use relay_git::Oid;
use relay_paperwork::{Papers, Place, Places, forge_links};
use relay_project::Project;
use relay_protocol::{Brief, BriefId, Status, Verb, one_line, section};
use relay_status::{BriefRow, safe};
use serde::Serialize;

use crate::{Change, Moment, Shots};

/// One brief. Its JSON is a public interface, described in `docs/morning.md`: only ever add to it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Card {
    pub source: String,
    pub id: BriefId,
    pub title: String,
    pub status: &'static str,
    /// As in `relay status`, or else `done` or `rejected`.
    pub stage: &'static str,
    /// What it is doing or waiting for, or how it ended.
    pub detail: String,
    /// What the owner wrote.
    pub request: String,
    pub question: Option<String>,
    /// The agent's own account of what it changed.
    pub summary: Option<String>,
    pub proof: Option<String>,
    /// How `test` went in the review.
    pub tests: Option<String>,
    /// The commit that an approval would be of.
    pub commit: Option<String>,
    pub change: Option<Change>,
    /// Oldest first.
    pub landings: Vec<Landing>,
    pub links: Vec<Link>,
    pub pictures: Vec<Shots>,
    /// What has happened to it, as far as this machine knows.
    pub history: Vec<Moment>,
    pub decisions: Vec<DecisionRow>,
    /// The sections of its record that are for reading.
    pub record: Vec<RecordPart>,
    pub usd: f64,
    pub estimated: bool,
    /// The likeliest first.
    pub next: Vec<NextStep>,
}

/// A commit by which a brief landed.
#[derive(Clone, Debug, Serialize)]
pub struct Landing {
    pub commit: Oid,
    /// The base if that has it, else the integration branch. `None` if neither does.
    pub branch: Option<String>,
    pub on_base: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Link {
    pub name: String,
    pub url: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct DecisionRow {
    pub time: DateTime<Utc>,
    pub verb: Verb,
    pub by: String,
    pub via: String,
    pub question: String,
    pub text: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct RecordPart {
    pub name: &'static str,
    pub text: String,
}

/// A decision that the owner can make now.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct NextStep {
    pub verb: Verb,
    pub command: String,
}

/// What the cards of one repository are made from.
pub(crate) struct CardMaker<'a> {
    pub project: &'a Arc<Project>,
    pub source: &'a str,
    pub papers: &'a Papers,
    pub places: &'a Places<'a>,
}

impl CardMaker<'_> {
    /// The card without its change and its pictures, which take longer to find. `row` is what
    /// `relay status` says of an unfinished brief.
    pub fn card(&self, id: &BriefId, brief: &Brief, row: Option<&BriefRow>) -> Result<Card> {
        let project = &**self.project;
        let text = |text: &str| safe(project, text);
        let slot = Some(&self.papers.slot).filter(|slot| slot.holder() == Some(id));
        let part = |name| slot.and_then(|slot| slot.sections.get(name)).or(brief.record.get(name));
        let ending = if brief.is_rejected() { "rejected" } else { "done" };
        let is_open = brief.status == Status::Open;
        let spent = brief.ledger.spent.unwrap_or_default();
        let read = [section::FEEDBACK, section::REPORT, section::REVIEW, section::CANARY];
        let read =
            read.into_iter().filter_map(|name| Some(RecordPart { name, text: text(part(name)?) }));
        let decisions = brief.decisions().into_iter().map(|it| DecisionRow {
            time: it.by.at,
            verb: it.verb,
            by: text(&it.by.name),
            via: it.by.channel.to_string(),
            question: text(&it.question),
            text: text(&it.text),
        });
        let has_just_landed = slot.is_some_and(|slot| slot.merged.is_some());
        let choices = if has_just_landed { vec![Verb::Revert] } else { brief.choices() };
        let flag = project.settings_flag().map(|it| relay_process::shell_quote(&it) + " ");
        let step = |verb| NextStep {
            verb,
            command: format!(
                "relay {}{}",
                flag.as_deref().unwrap_or_default(),
                brief.command(id, verb)
            ),
        };
        let landings = brief.landings().into_iter().chain(slot.and_then(|it| it.merged.clone()));
        Ok(Card {
            source: self.source.into(),
            id: id.clone(),
            title: one_line(&text(&brief.title), 300),
            status: brief.status_word(),
            stage: row.map_or(ending, |row| row.stage),
            detail: row
                .filter(|_| is_open)
                .map_or(text(brief.status.reason()), |it| it.detail.clone()),
            request: text(brief.words().trim_start_matches("## The work").trim()),
            question: brief.question().map(text),
            summary: part(section::REPORT).and_then(what_changed).map(|it| text(&it)),
            proof: brief.proof().map(|proof| text(&proof.to_string())),
            tests: part(section::REVIEW).and_then(line_on_tests).map(text),
            commit: brief.commit_to_approve().map(Into::into),
            change: None,
            landings: landings.map(|commit| self.landing(commit)).collect::<Result<_>>()?,
            links: forge_links(project, brief)
                .into_iter()
                .map(|(name, url)| Link { name, url })
                .collect(),
            pictures: Vec::new(),
            history: Vec::new(),
            decisions: decisions.collect(),
            record: read.collect(),
            usd: row.map_or(spent.usd, |row| row.usd),
            estimated: row.map_or(spent.estimated, |row| row.estimated),
            next: choices.into_iter().map(step).collect(),
        })
    }

    /// Adds the change, and the pictures that are of that very change.
    pub fn add_change(&self, card: &mut Card, brief: &Brief) -> Result<()> {
        let project = self.project;
        let slot = Some(&self.papers.slot).filter(|slot| slot.holder() == Some(&card.id));
        let just_landed = slot.and_then(|slot| slot.merged.clone());
        let landings: Vec<Oid> = match &brief.status {
            Status::Done(_) => brief.landings(),
            _ => just_landed.or(brief.ledger.merged.clone()).into_iter().collect(),
        };
        card.change = Change::of(project, &card.id, brief, &landings)?;
        let reviewed = match (landings.last(), &brief.ledger.verified) {
            (Some(landing), _) => reviewed_commit(project, landing)?,
            (None, Some(verified)) => Some(verified.commit.clone()),
            (None, None) => return Ok(()),
        };
        let pictures = project.home.pictures(&card.id.key(), reviewed.as_deref()).into_iter();
        card.pictures = pictures
            .map(|it| Shots { name: it.name, control: it.before, candidate: it.after })
            .collect();
        Ok(())
    }

    fn landing(&self, commit: Oid) -> Result<Landing> {
        let place = self.places.of_landing(&commit)?;
        let branch = match place {
            Place::Base => Some(self.project.base.clone()),
            Place::Integration => Some(self.project.config.integration_branch.clone()),
            Place::Unknown => None,
        };
        Ok(Landing { commit, branch, on_base: place == Place::Base })
    }
}

impl Card {
    /// Where its landed change is, such as `On main`.
    pub fn place(&self) -> Option<String> {
        let landing = self.landings.last()?;
        Some(match (&landing.branch, landing.on_base) {
            (Some(branch), true) => format!("On {branch}"),
            (Some(branch), false) => format!("On {branch}, for you to merge"),
            (None, _) => "It landed, but its branch no longer has it".into(),
        })
    }

    /// Its cost, if it has one that shows in cents.
    pub fn cost(&self) -> Option<String> {
        let about = if self.estimated { "about " } else { "" };
        (self.usd >= 0.005).then(|| format!("{about}${:.2}", self.usd))
    }
}

/// The commit that was reviewed, if the landing names it.
fn reviewed_commit(project: &Project, landing: &str) -> Result<Option<Oid>> {
    let git = project.git();
    let Some(landing) = git.commit_id(landing)? else { return Ok(None) };
    let commit = git.log(&["-1", &landing])?.pop();
    let named = commit.as_ref().and_then(|it| it.trailers(relay_paperwork::CHANGE_TRAILER).next());
    Ok(named.and_then(|named| named.rsplit(' ').next()).map(Oid::from))
}

/// The first paragraph under the report's `What changed` heading.
fn what_changed(report: &str) -> Option<String> {
    let is_heading =
        |line: &str| line.trim_matches(['#', '*', ' ', ':']).eq_ignore_ascii_case("what changed");
    let below = report.lines().skip_while(|line| !is_heading(line)).skip(1);
    let lines = below.skip_while(|line| line.trim().is_empty());
    let lines: Vec<&str> =
        lines.take_while(|it| !it.trim().is_empty() && !it.starts_with('#')).collect();
    (!lines.is_empty()).then(|| one_line(&lines.join(" "), 1000))
}

/// The line with which the review introduces the output of `test`.
fn line_on_tests(review: &str) -> Option<&str> {
    let line = review.lines().find(|line| line.starts_with("`test` ") && line.ends_with(':'))?;
    Some(line.trim_end_matches(':'))
}
