//! Keeps cards and their briefs in step, and finds the cards that may be taken.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::{Context, Result};
use relay_build::Roster;
use relay_forge::{Board, Card, CardKind, Forge};
use relay_paperwork::{Papers, Revision, update};
use relay_project::{Alarm, Project};
use relay_protocol::{Brief, Source, Status, fence, one_line};
use relay_role::PassContext;

use crate::cards::{self, COLUMN, CardStep, NOWHERE, SOURCE};
use crate::stages;

/// The board as it was last read, and when. It is read again before anything is changed.
#[derive(Debug, Default)]
pub(crate) struct BoardReader(Option<(Board, Instant)>);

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

/// With no `board` in the settings, an empty one.
pub(crate) fn read(project: &Project) -> Result<Board> {
    project
        .config
        .routine
        .board
        .as_ref()
        .map_or_else(|| Ok(Board::default()), |wanted| forge(project)?.board(wanted))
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
    fn read_since(&mut self, context: &PassContext, time: Instant) -> Result<&Board> {
        self.0.take_if(|(_, read_at)| *read_at < time);
        self.recent(context)
    }

    /// The board as it was at most one poll ago.
    fn recent(&mut self, context: &PassContext) -> Result<&Board> {
        let kept = self.0.take().filter(|(_, at)| at.elapsed() < context.project.config.poll);
        let board = kept.map_or_else(
            || {
                context.allow(std::time::Duration::from_mins(10));
                read(context.project).map(|board| (board, Instant::now()))
            },
            Ok,
        )?;
        Ok(&self.0.insert(board).0)
    }

    /// Brings one card and its brief into step, and says whether any needed it.
    pub fn sync(&mut self, context: &PassContext, papers: &Papers) -> Result<bool> {
        let project = context.project;
        let taken = taken(papers)?;
        let started = Instant::now();
        let Some(wanted) = project.config.routine.board.as_ref().filter(|_| !taken.is_empty())
        else {
            return Ok(false);
        };
        let due = |board: &Board| {
            let cards: BTreeMap<&str, &Card> =
                board.cards.iter().map(|card| (card.id.as_str(), card)).collect();
            taken.iter().find_map(|(id, (path, brief))| {
                let card = cards.get(id).copied();
                let step = cards::step(wanted, brief, brief.record.get(COLUMN), column(card));
                // Archiving a finished card is worth no commit.
                let is_over = card.is_none() && matches!(brief.status, Status::Done(_));
                (!is_over && !matches!(step, CardStep::Nothing | CardStep::Again))
                    .then(|| (*path, *brief, card.cloned(), step))
            })
        };
        if due(self.recent(context)?).is_none() {
            return Ok(false);
        }
        let board = self.read_since(context, started)?;
        let Some((path, brief, card, step)) = due(board) else { return Ok(false) };
        let mut now_in = column(card.as_ref());
        if let (CardStep::Move(to), Some(card)) = (step, &card) {
            let reason = fence(&project.redact(brief.status.reason()));
            let remark = format!(
                "Relay has stopped on this. Move it to {} for another try.\n\n{reason}",
                wanted.ready
            );
            forge(project)?.move_card(
                board,
                card,
                to,
                (to == wanted.blocked && brief.status != Status::Open).then_some(&remark),
            )?;
            self.0
                .iter_mut()
                .flat_map(|(board, _)| &mut board.cards)
                .filter(|own| own.id == card.id)
                .for_each(|own| own.column = to.into());
            now_in = to;
        }
        let text = format!(
            "{} its card is in {now_in}",
            if step == CardStep::Drop { "is dropped:" } else { "notes that" }
        );
        let written = update(project, &|| context.ending(), |papers| {
            let Some((path, now)) = all(papers)?.find(|(own, now)| {
                now.id == brief.id && (*own == path || brief.status == Status::Open)
            }) else {
                return Ok(None);
            };
            let mut now = now.clone();
            now.record.set(COLUMN, now_in);
            if step == CardStep::Drop && now.status == Status::Open {
                now.status = Status::Draft;
            }
            let id = now.id.as_ref().map(ToString::to_string).unwrap_or_default();
            Ok(Some(Revision::new(format!("brief {id} {text}")).brief(path, &now)))
        })?;
        if written && step != CardStep::Note {
            context.record_event(
                "card",
                brief.id.as_ref().map(|id| id as _),
                &text.replace("notes that its card is in", "has its card moved to"),
            );
        }
        Ok(true)
    }

    /// The Ready cards that may be taken, in the board's order. Each that may not has an alert.
    pub fn offers(&mut self, context: &PassContext, papers: &Papers) -> Result<Vec<Offer>> {
        let started = Instant::now();
        let mut found = offers(context.project, self.recent(context)?, papers)?;
        if !found.0.is_empty() && self.0.as_ref().is_none_or(|(_, at)| *at < started) {
            found = offers(context.project, self.read_since(context, started)?, papers)?;
        }
        context.project.set_alarms("card", &found.1)?;
        Ok(found.0)
    }
}

fn offers(project: &Project, board: &Board, papers: &Papers) -> Result<(Vec<Offer>, Vec<Alarm>)> {
    let routine = &project.config.routine;
    let mut offers = Vec::new();
    let mut refused = Vec::new();
    let Some(wanted) = &routine.board else { return Ok((offers, refused)) };
    let taken = taken(papers)?;
    let mut trusted = BTreeMap::new();
    let is_free = |card: &&Card| match taken.get(card.id.as_str()) {
        Some((_, brief)) => {
            cards::step(wanted, brief, brief.record.get(COLUMN), &card.column) == CardStep::Again
        }
        None => card.column.eq_ignore_ascii_case(&wanted.ready),
    };
    for card in board.cards.iter().filter(is_free).filter(|card| card.kind != CardKind::Other) {
        if !trusted.contains_key(&card.author) {
            let listed =
                wanted.authors.iter().any(|author| author.eq_ignore_ascii_case(&card.author));
            trusted.insert(&card.author, listed || forge(project)?.is_writer(&card.author)?);
        }
        let is_bug = cards::is_bug(wanted, card);
        let triage = routine.stages.as_ref().filter(|_| is_bug);
        let header = [
            ("Model", cards::labelled(card, "model").or_else(|| triage?.triage.clone())),
            (
                "Specialist",
                cards::labelled(card, "specialist").or(triage.map(|_| stages::DEBUGGER.into())),
            ),
        ];
        let why = match cards::brief(
            &project.redact(&card.title),
            &header,
            &project.redact(&cards::body(card)),
        ) {
            _ if card.kind == CardKind::Hidden => {
                "the token may not see it. Give the token its repository.".into()
            }
            _ if !trusted[&card.author] => format!(
                "its author, {:?}, cannot write to the repository. To trust them, add them to `board.authors`.",
                card.author
            ),
            Err(problem) => problem.to_string(),
            Ok(mut brief) => {
                brief.ledger.source =
                    Some(Source { path: format!("{SOURCE}{}", card.id), blobs: Vec::new() });
                offers.push(Offer { brief, is_bug });
                continue;
            }
        };
        refused.push(Alarm::normal(
            &card.id,
            format!("The card {:?} is not taken: {why}", one_line(&card.title, 80)),
        ));
    }
    Ok((offers, refused))
}

/// For a dry run: the Ready cards, and who would build each.
pub fn rehearse(project: &Project) -> Result<String> {
    let (offers, refused) = offers(project, &read(project)?, &Papers::read(project)?)?;
    let roster = Roster::read(project, offers.iter().map(|offer| &offer.brief))?;
    let line = |Offer { brief, is_bug }: &Offer| {
        let route =
            roster.choose(brief).map_or_else(|| "no specialist".into(), |route| route.to_string());
        format!("\n  {}{}: {route}", brief.title, if *is_bug { ", a bug" } else { "" })
    };
    let lines: String = offers
        .iter()
        .map(line)
        .chain(refused.iter().map(|alarm| format!("\n  {}", alarm.text)))
        .collect();
    Ok(match (&project.config.routine.board, lines.is_empty()) {
        (None, _) => String::new(),
        (_, true) => "No card on the board is ready to be taken.".into(),
        _ => format!("Ready on the board:{lines}"),
    })
}
