//! What a card and its brief mean for each other. No I/O.

use relay_config::Board;
use relay_forge::{Card, CardKind};
use relay_protocol::{Brief, Problem, Reason, Status, one_line};

/// The section of a brief that says in which column Relay last saw or put its card.
pub(crate) const COLUMN: &str = "Card";
/// How the `Source` of a card's brief starts.
pub(crate) const SOURCE: &str = "card ";
/// The column of a card that is in none, or is gone.
pub(crate) const NOWHERE: &str = "no column";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CardStep<'a> {
    Nothing,
    /// Record where the card is.
    Note,
    Move(&'a str),
    /// A person has pulled the card back.
    Drop,
    /// A person has put it into Ready again.
    Again,
}

/// The column for a brief. One that was dropped has none.
pub(crate) fn column_for<'a>(board: &'a Board, brief: &Brief) -> Option<&'a str> {
    match brief.status {
        Status::Draft => None,
        Status::Open => Some(&board.in_progress),
        Status::Done(_) => Some(&board.done),
        _ if brief.reason() == Some(Reason::Delivered) => Some(&board.done),
        _ => Some(&board.blocked),
    }
}

/// `noted` is where the card was last seen or put, and `column` where it is.
pub(crate) fn step<'a>(
    board: &'a Board,
    brief: &Brief,
    noted: Option<&str>,
    column: &str,
) -> CardStep<'a> {
    let is_in = |name: &str| name.eq_ignore_ascii_case(column);
    let is_new = noted.is_none() && is_in(&board.ready);
    // No person has moved it. With no note, Relay may have died between a move and its note.
    let untouched = is_new || noted.map_or(is_in(&board.in_progress), is_in);
    let settled = if noted.is_some_and(is_in) { CardStep::Nothing } else { CardStep::Note };
    let is_in_relays_column =
        [&board.in_progress, &board.done, &board.blocked].iter().any(|name| is_in(name));
    let may_leave = brief.status == Status::Open || !is_in(&board.done);
    let may_move = is_new || untouched && is_in_relays_column && may_leave;
    match column_for(board, brief) {
        Some(wanted) if is_in(wanted) => settled,
        Some(wanted) if may_move => CardStep::Move(wanted),
        _ if brief.status == Status::Open && !untouched => CardStep::Drop,
        _ if is_in(&board.ready) && !untouched => CardStep::Again,
        _ => settled,
    }
}

pub(crate) fn is_bug(board: &Board, card: &Card) -> bool {
    let titled = ["bug:", "[bug]"].iter().any(|start| card.title.to_lowercase().starts_with(start));
    titled
        || card
            .labels
            .iter()
            .any(|label| board.bug_labels.iter().any(|bug| bug.eq_ignore_ascii_case(label)))
}

/// The value of a label such as `model:opus`.
pub(crate) fn labelled(card: &Card, name: &str) -> Option<String> {
    let mut pairs = card.labels.iter().filter_map(|label| label.split_once(':'));
    pairs
        .find(|(key, _)| key.trim().eq_ignore_ascii_case(name))
        .map(|(_, value)| one_line(value, 100))
}

/// A brief with those of the header lines that have a value.
pub(crate) fn brief(
    title: &str,
    header: &[(&str, Option<String>)],
    body: &str,
) -> Result<Brief, Problem> {
    let set = header.iter().filter_map(|(name, value)| Some((*name, value.as_deref()?)));
    Brief::from_outside(title, &set.collect::<Vec<_>>(), body)
}

/// The card's text, and where it is from.
pub(crate) fn body(card: &Card) -> String {
    let text =
        if card.body.trim().is_empty() { one_line(&card.title, 1000) } else { card.body.clone() };
    let issue = if let CardKind::Issue(number) = card.kind {
        format!("This is issue {number}.\n")
    } else {
        String::new()
    };
    let labels = if card.labels.is_empty() {
        String::new()
    } else {
        format!("Labels: {}\n", one_line(&card.labels.join(", "), 1000))
    };
    format!("{issue}{labels}\n{text}").trim_start().into()
}
