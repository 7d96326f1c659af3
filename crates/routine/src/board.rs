//! Keeps cards and their briefs in step, and finds the cards that may be taken.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::{Context, Result};
use relay_build::Roster;
use relay_config::Board as BoardSettings;
use relay_forge::{Board, Card, CardKind, Forge};
use relay_paperwork::{Papers, Revision, update};
use relay_project::{Alarm, Project};
use relay_protocol::{Brief, Problem, Source, Status, fence, one_line};
use relay_role::PassContext;

use crate::cards::{self, COLUMN, CardStep, NOWHERE, SOURCE};
use crate::stages;

/// Reads the board, at most once a poll. It is read again before anything is changed.
#[derive(Debug, Default)]
pub(crate) struct BoardReader {
    last: Option<Reading>,
}

#[derive(Debug)]
struct Reading {
    board: Board,
    time: Instant,
}

/// A card and its brief that are out of step, and the step that fixes it.
struct Mismatch<'a> {
    path: &'a str,
    brief: &'a Brief,
    /// `None` if the card is no longer on the board.
    card: Option<Card>,
    step: CardStep<'a>,
}

/// The Ready cards, sorted into those that may be taken and an alarm for each that may not.
#[derive(Default)]
struct ReadyCards {
    offers: Vec<Offer>,
    refused: Vec<Alarm>,
}

/// A Ready card, as the brief that it would be.
#[derive(Clone, Debug)]
pub(crate) struct Offer {
    pub brief: Brief,
    pub is_bug: bool,
}

fn forge(project: &Project) -> Result<&Forge> {
    project
        .forge
        .as_ref()
        .context("`board` needs a remote on GitHub\nhint: set `forge`, or remove `board`")
}

/// Reads the board. With no `board` in the settings, it is empty.
pub(crate) fn read(project: &Project) -> Result<Board> {
    match &project.config.routine.board {
        Some(settings) => forge(project)?.board(settings),
        None => Ok(Board::default()),
    }
}

/// Every brief that can be read, finished or not, with its path.
pub(crate) fn all(papers: &Papers) -> Result<impl Iterator<Item = (&str, &Brief)>> {
    Ok(papers.done.briefs(|_| true)?.into_iter().chain(papers.briefs()))
}

/// The newest brief of each card, by the card's id.
pub(crate) fn taken(papers: &Papers) -> Result<BTreeMap<&str, (&str, &Brief)>> {
    let cards = all(papers)?.filter_map(|(path, brief)| {
        Some((brief.ledger.source.as_ref()?.path.strip_prefix(SOURCE)?, (path, brief)))
    });
    let mut cards: Vec<_> = cards.collect();
    cards
        .sort_by_key(|(_, (_, brief))| brief.id.as_ref().and_then(relay_protocol::BriefId::number));
    Ok(cards.into_iter().collect())
}

fn column(card: Option<&Card>) -> &str {
    card.map(|card| card.column.as_str()).filter(|column| !column.is_empty()).unwrap_or(NOWHERE)
}

impl BoardReader {
    /// The board as it was at some time after `time`.
    fn read_since(&mut self, context: &PassContext, time: Instant) -> Result<&mut Board> {
        self.last.take_if(|reading| reading.time < time);
        self.recent(context)
    }

    /// The board as it was at most one poll ago.
    fn recent(&mut self, context: &PassContext) -> Result<&mut Board> {
        let reading = match self.last.take() {
            Some(reading) if reading.time.elapsed() < context.project.config.poll => reading,
            _ => {
                context.allow(std::time::Duration::from_mins(10));
                Reading { board: read(context.project)?, time: Instant::now() }
            }
        };
        Ok(&mut self.last.insert(reading).board)
    }

    /// Brings one card and its brief into step, and says whether any needed it.
    pub fn sync(&mut self, context: &PassContext, papers: &Papers) -> Result<bool> {
        let project = context.project;
        let Some(settings) = &project.config.routine.board else { return Ok(false) };
        let taken = taken(papers)?;
        let started = Instant::now();
        if taken.is_empty() || first_mismatch(settings, self.recent(context)?, &taken).is_none() {
            return Ok(false);
        }
        let board = self.read_since(context, started)?;
        let Some(mismatch) = first_mismatch(settings, board, &taken) else { return Ok(false) };
        let mut now_in = column(mismatch.card.as_ref());
        if let (CardStep::Move(to), Some(card)) = (mismatch.step, &mismatch.card) {
            let reason = fence(&project.redact(mismatch.brief.status.reason()));
            let ready = &settings.ready;
            let comment = format!(
                "Relay has stopped on this. Move it to {ready} for another try.\n\n{reason}"
            );
            let has_stopped = to == settings.blocked && mismatch.brief.status != Status::Open;
            forge(project)?.move_card(board, card, to, has_stopped.then_some(&comment))?;
            if let Some(cached) = board.cards.iter_mut().find(|cached| cached.id == card.id) {
                cached.column = to.into();
            }
            now_in = to;
        }
        record_column(context, &mismatch, now_in)?;
        Ok(true)
    }

    /// The Ready cards that may be taken, in the board's order. Each that may not has an alert.
    pub fn offers(&mut self, context: &PassContext, papers: &Papers) -> Result<Vec<Offer>> {
        let project = context.project;
        let started = Instant::now();
        let mut ready = ready_cards(project, self.recent(context)?, papers)?;
        let is_cached = self.last.as_ref().is_none_or(|reading| reading.time < started);
        if is_cached && !ready.offers.is_empty() {
            ready = ready_cards(project, self.read_since(context, started)?, papers)?;
        }
        project.set_alarms("card", &ready.refused)?;
        Ok(ready.offers)
    }
}

fn first_mismatch<'a>(
    settings: &'a BoardSettings,
    board: &Board,
    taken: &BTreeMap<&str, (&'a str, &'a Brief)>,
) -> Option<Mismatch<'a>> {
    let cards: BTreeMap<&str, &Card> =
        board.cards.iter().map(|card| (card.id.as_str(), card)).collect();
    taken.iter().find_map(|(id, &(path, brief))| {
        let card = cards.get(id).copied();
        let step = cards::step(settings, brief, brief.record.get(COLUMN), column(card));
        // Archiving a finished card is worth no commit.
        let is_archived = card.is_none() && matches!(brief.status, Status::Done(_));
        if is_archived || matches!(step, CardStep::Nothing | CardStep::Again) {
            return None;
        }
        Some(Mismatch { path, brief, card: card.cloned(), step })
    })
}

/// Writes the card's column into its brief, and makes the brief a draft if a person dropped it.
fn record_column(context: &PassContext, mismatch: &Mismatch, column: &str) -> Result<()> {
    let Mismatch { brief, step, .. } = *mismatch;
    let id = brief.id.as_ref().map(ToString::to_string).unwrap_or_default();
    let dropped = format!("is dropped: its card is in {column}");
    let note = match step {
        CardStep::Drop => format!("brief {id} {dropped}"),
        _ => format!("brief {id} notes that its card is in {column}"),
    };
    // An open brief may have been filed in `queue/done/` since it was read.
    let is_same = |(path, current): &(&str, &Brief)| {
        current.id == brief.id && (*path == mismatch.path || brief.status == Status::Open)
    };
    let is_written = update(context.project, &|| context.ending(), |papers| {
        let Some((path, current)) = all(papers)?.find(is_same) else { return Ok(None) };
        let mut current = current.clone();
        current.record.set(COLUMN, column);
        if step == CardStep::Drop && current.status == Status::Open {
            current.status = Status::Draft;
        }
        Ok(Some(Revision::new(&note).brief(path, &current)))
    })?;
    let event = match step {
        _ if !is_written => return Ok(()),
        CardStep::Drop => dropped,
        CardStep::Move(_) => format!("has its card moved to {column}"),
        CardStep::Note | CardStep::Nothing | CardStep::Again => return Ok(()),
    };
    context.record_event("card", brief.id.as_ref().map(|id| id as _), &event);
    Ok(())
}

fn ready_cards(project: &Project, board: &Board, papers: &Papers) -> Result<ReadyCards> {
    let mut ready = ReadyCards::default();
    let Some(settings) = &project.config.routine.board else { return Ok(ready) };
    let taken = taken(papers)?;
    let is_ready = |card: &&Card| match taken.get(card.id.as_str()) {
        Some((_, brief)) => {
            cards::step(settings, brief, brief.record.get(COLUMN), &card.column) == CardStep::Again
        }
        None => card.column.eq_ignore_ascii_case(&settings.ready),
    };
    let mut is_trusted = BTreeMap::new();
    for card in board.cards.iter().filter(is_ready).filter(|card| card.kind != CardKind::Other) {
        let author = &card.author;
        if !is_trusted.contains_key(author) {
            let is_listed =
                settings.authors.iter().any(|listed| listed.eq_ignore_ascii_case(author));
            is_trusted.insert(author, is_listed || forge(project)?.is_writer(author)?);
        }
        let offer = if card.kind == CardKind::Hidden {
            Err("the token may not see it. Give the token its repository.".into())
        } else if !is_trusted[author] {
            Err(format!(
                "its author, {author:?}, cannot write to the repository. To trust them, add them to \
                 `board.authors`."
            ))
        } else {
            offer(project, settings, card).map_err(|problem| problem.to_string())
        };
        match offer {
            Ok(offer) => ready.offers.push(offer),
            Err(why) => {
                let text = format!("The card {:?} is not taken: {why}", one_line(&card.title, 80));
                ready.refused.push(Alarm::normal(&card.id, text));
            }
        }
    }
    Ok(ready)
}

fn offer(project: &Project, settings: &BoardSettings, card: &Card) -> Result<Offer, Problem> {
    let is_bug = cards::is_bug(settings, card);
    let triage = project.config.routine.stages.as_ref().filter(|_| is_bug);
    let model = cards::labelled(card, "model").or_else(|| triage?.triage.clone());
    let specialist =
        cards::labelled(card, "specialist").or(triage.map(|_| stages::DEBUGGER.into()));
    let header = [("Model", model), ("Specialist", specialist)];
    let title = project.redact(&card.title);
    let mut brief = cards::brief(&title, &header, &project.redact(&cards::body(card)))?;
    brief.ledger.source = Some(Source { path: format!("{SOURCE}{}", card.id), blobs: Vec::new() });
    Ok(Offer { brief, is_bug })
}

/// For a dry run: the Ready cards, and who would build each.
pub fn rehearse(project: &Project) -> Result<String> {
    if project.config.routine.board.is_none() {
        return Ok(String::new());
    }
    let ready = ready_cards(project, &read(project)?, &Papers::read(project)?)?;
    let roster = Roster::read(project, ready.offers.iter().map(|offer| &offer.brief))?;
    let mut lines = String::new();
    for Offer { brief, is_bug } in &ready.offers {
        let route =
            roster.choose(brief).map_or_else(|| "no specialist".into(), |route| route.to_string());
        lines += &format!("\n  {}{}: {route}", brief.title, if *is_bug { ", a bug" } else { "" });
    }
    lines.extend(ready.refused.iter().map(|alarm| format!("\n  {}", alarm.text)));
    if lines.is_empty() {
        return Ok("No card on the board is ready to be taken.".into());
    }
    Ok(format!("Ready on the board:{lines}"))
}
