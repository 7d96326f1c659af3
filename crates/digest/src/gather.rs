//! Fills the morning from one repository. What is happening comes from the code of `relay status`.

mod troubles;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use relay_paperwork::{Finished, Papers, Places};
use relay_project::Project;
use relay_protocol::{Brief, BriefId, Reason, Status, one_line, section};
use relay_status::{BriefRow, Facts, Overview, needs_a_look};

use crate::card::CardMaker;
use crate::morning::{LANDED, PRODUCTION};
use crate::{Card, Item, Moment, Morning};

/// For how many landed briefs the change is looked up. Those that need the owner always have theirs.
const MOST_CHANGES: usize = 100;
/// The most screenshots that an item lists. Its card has all.
const MOST_SCREENSHOTS: usize = 3;

/// The list that a brief belongs in, and its kind there.
#[derive(Clone, Copy)]
enum List {
    NeedsYou(&'static str),
    Landed,
    Reverted,
    Unfinished(&'static str),
    Closed(&'static str),
}

impl Morning {
    /// Adds a repository, as of its last fetch, and returns its status. `unreachable` is why that
    /// fetch failed, if it did.
    pub fn add_project(
        &mut self,
        project: &Project,
        unreachable: Option<&str>,
    ) -> Result<Overview> {
        let shared = Arc::new(project.clone());
        let source = self.free_name(project);
        let facts = Facts::gather(project);
        let overview = Overview::of(project, &facts, unreachable);
        let queue = facts.queue.as_ref().map_err(|why| anyhow!("{why}"))?;
        let papers = Papers::read(project)?;
        let places = Places::of(project)?;
        self.digest.add_source(&source);
        self.digest.needs_you.extend(troubles::of(project, &source, &facts, &overview));

        let since = self.digest.since;
        let unmerged = places.unmerged()?;
        let is_wanted = |file: &Finished| {
            let is_listed = file.ended >= Some(since)
                || file.doubtful
                || file.landings.iter().any(|landing| unmerged.contains(landing));
            is_listed
                && !file.reopened
                && file.id.as_ref().is_some_and(|id| papers.find(id).is_none())
        };
        let mut filed: Vec<&Brief> =
            papers.done.briefs(is_wanted)?.into_iter().map(|it| it.1).collect();
        filed.sort_by_key(|brief| (brief.ledger.ended, &brief.id));
        let rows = rows_by_id(&overview);
        let moments = moments(project, &source);
        let mut histories: HashMap<BriefId, Vec<Moment>> = HashMap::new();
        for moment in &moments {
            if let Some(id) = moment.brief.as_deref().and_then(BriefId::parse) {
                histories.entry(id).or_default().push(moment.clone());
            }
        }
        let maker =
            CardMaker { project: &shared, source: &source, papers: &papers, places: &places };
        let mut ledgers_usd = 0.0;
        for brief in queue.items.iter().map(|item| &item.brief).chain(filed) {
            let Some(id) = &brief.id else { continue };
            let is_recent = brief.ledger.ended >= Some(since);
            let list = list_of(brief, needs_a_look(project, Some(&places), brief));
            let waits_for_merge = brief.landings().iter().any(|landing| unmerged.contains(landing));
            if matches!(list, List::Landed) && !is_recent && !waits_for_merge {
                continue;
            }
            let mut card = maker.card(id, brief, rows.get(id).copied())?;
            card.history = histories.remove(id).unwrap_or_default();
            let wants_change = match list {
                List::NeedsYou(_) | List::Reverted => true,
                List::Landed => self.digest.shipped.len() < MOST_CHANGES,
                List::Unfinished(_) | List::Closed(_) => false,
            };
            if wants_change {
                maker.add_change(&mut card, brief)?;
            }
            if is_recent || brief.ledger.ended.is_none() {
                self.add_remarks(project, &card, brief);
                self.digest.estimated |= card.estimated;
            }
            if is_recent {
                ledgers_usd += card.usd;
            }
            self.add_brief(card, brief, list, is_recent || waits_for_merge);
        }
        let draft =
            |path: &String| Item { title: path.clone(), ..troubles::item(&source, "draft") };
        self.unfinished.extend(overview.drafts.iter().map(draft));
        self.digest.needs_you.extend(troubles::roll_up(project, &source, &overview));
        self.digest.needs_you.sort_by_key(|item| item.kind != PRODUCTION);
        // With the home lost or on another machine, the briefs' own ledgers are all that is known.
        self.digest.usd += project.home.spent_since(since).unwrap_or(ledgers_usd);
        self.digest.timeline.extend(moments.into_iter().filter(|moment| moment.time >= since));
        self.digest.timeline.sort_by_key(|moment| moment.time);
        Ok(overview)
    }

    /// The checkout's name, or its whole path if another source has that name.
    fn free_name(&self, project: &Project) -> String {
        let name = project.checkout.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if self.digest.sources.contains(&name) {
            project.checkout.display().to_string()
        } else {
            name
        }
    }

    /// `is_news` says that it ended in the span, or has yet to reach the base.
    fn add_brief(&mut self, card: Card, brief: &Brief, list: List, is_news: bool) {
        let item = |kind, detail: &str| Item {
            source: card.source.clone(),
            kind,
            brief: Some(card.id.to_string()),
            title: card.title.clone(),
            detail: detail.into(),
            usd: brief.ledger.spent.map(|_| card.usd),
            screenshots: card.pictures.iter().take(MOST_SCREENSHOTS).cloned().collect(),
        };
        let detail = match &card.question {
            Some(question) => relay_protocol::BlockCause::Question(question).to_string(),
            None => brief.with_proof(&card.detail),
        };
        let is_on_base = card.landings.last().is_some_and(|landing| landing.on_base);
        let landed = || item(if is_on_base { "shipped" } else { LANDED }, &detail);
        match list {
            List::NeedsYou(kind) => {
                self.digest.needs_you.push(item(kind, &detail));
                if is_news && matches!(brief.status, Status::Done(_)) {
                    self.digest.shipped.push(landed());
                } else if is_news && brief.reason() == Some(Reason::Reverted) {
                    self.digest.reverted.push(item("reverted", &card.detail));
                }
            }
            List::Landed => self.digest.shipped.push(landed()),
            List::Reverted => self.digest.reverted.push(item("reverted", &card.detail)),
            List::Unfinished(kind) => self.unfinished.push(item(kind, &card.detail)),
            List::Closed(kind) => self.closed.push(item(kind, &card.detail)),
        }
        self.digest.open += usize::from(brief.status == Status::Open);
        self.briefs.push(card);
    }

    /// Adds what its builds met that the owner should fix: a flaky test, and a refused host.
    fn add_remarks(&mut self, project: &Project, card: &Card, brief: &Brief) {
        let flaky = brief.record.get(section::FLAKY).map(relay_build::flaky_summary);
        for (kind, text) in [("flaky", flaky), ("refused", refusals(brief))] {
            self.digest.needs_you.extend(text.map(|text| Item {
                brief: Some(card.id.to_string()),
                title: card.title.clone(),
                detail: relay_status::safe(project, &text),
                ..troubles::item(&card.source, kind)
            }));
        }
    }
}

impl Card {
    /// The card of one brief, as of the last fetch. `None` if no brief or drop has that number.
    pub fn of(project: &Project, id: &BriefId) -> Result<Option<Self>> {
        let facts = Facts::gather(project);
        let queue = facts.queue.as_ref().map_err(|why| anyhow!("{why}"))?;
        let papers = Papers::read(project)?;
        let queued = queue.items.iter().find(|item| item.id == *id).map(|item| &item.brief);
        let filed = papers.find_anywhere(id)?.map(|(_, brief)| brief);
        let Some(brief) = queued.or(filed) else { return Ok(None) };
        let id = brief.id.as_ref().context("the brief has no number")?;
        let overview = Overview::of(project, &facts, None);
        let source = &Morning::default().free_name(project);
        let shared = &Arc::new(project.clone());
        let maker =
            CardMaker { project: shared, source, papers: &papers, places: &Places::of(project)? };
        let mut card = maker.card(id, brief, rows_by_id(&overview).get(id).copied())?;
        maker.add_change(&mut card, brief)?;
        card.history = moments(project, source);
        card.history.retain(|it| it.brief.as_deref().and_then(BriefId::parse).as_ref() == Some(id));
        Ok(Some(card))
    }
}

fn list_of(brief: &Brief, needs_a_look: bool) -> List {
    match (&brief.status, brief.reason()) {
        (_, Some(Reason::Rejected)) if brief.ledger.reverted.is_some() => List::Reverted,
        (_, Some(Reason::Rejected)) => List::Closed("rejected"),
        (_, Some(Reason::Question)) => List::NeedsYou("question"),
        (_, Some(Reason::Delivered)) => List::NeedsYou("merge"),
        (Status::Blocked(_), _) => List::NeedsYou("blocked"),
        (Status::Waiting(_), _) => List::NeedsYou("held"),
        (Status::Done(_), _) if needs_a_look => List::NeedsYou("flagged"),
        (Status::Done(_), _) if brief.landings().is_empty() => List::Closed("done"),
        (Status::Done(_), _) => List::Landed,
        (Status::Open, _) => List::Unfinished("open"),
        (Status::Draft, _) => List::Unfinished("draft"),
    }
}

fn rows_by_id(overview: &Overview) -> HashMap<BriefId, &BriefRow> {
    let rows = overview.briefs.iter().flatten();
    rows.filter_map(|row| Some((BriefId::parse(&row.id)?, row))).collect()
}

/// All that this machine has seen happen, oldest first.
fn moments(project: &Project, source: &str) -> Vec<Moment> {
    let events = project.home.events().into_iter().filter(|event| event.role != "backup");
    let moment = |event: relay_home::Event| Moment {
        time: event.time,
        source: source.into(),
        brief: event.brief,
        kind: event.kind,
        // Secrets were taken out when the event was recorded.
        text: one_line(&relay_process::plain_text(&event.text), 1000),
    };
    events.map(moment).collect()
}

/// The hosts that the sandbox refused in the brief's last attempt, and how to allow them.
fn refusals(brief: &Brief) -> Option<String> {
    let sections = [section::REPORT, section::FEEDBACK, section::REVIEW];
    let text: String = sections.into_iter().filter_map(|name| brief.record.get(name)).collect();
    let hosts = relay_sandbox::refused_hosts(&text);
    let quoted: Vec<String> = hosts.iter().map(|host| format!("\"{host}\"")).collect();
    (!quoted.is_empty()).then(|| {
        format!(
            "The sandbox refused it a host. If you trust that, add to relay.yaml: sandbox: {{allow: [{}]}}",
            quoted.join(", ")
        )
    })
}
