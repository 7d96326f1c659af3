//! One brief: as a row, as a card, and as a page of its own.

use maud::{Markup, html};
use relay_protocol::section;

use super::{Surface, diff, prose, tag};
use crate::text::day_and_time;
use crate::{Card, Shots};

/// A brief that asks nothing of the owner.
pub(super) fn row(card: &Card, prefix: &str, surface: &dyn Surface) -> Markup {
    html! {
        article class={ "row " (card.stage) } id=(anchor(card)) {
            h3 { span.number { (prefix) } (title(card, surface)) }
            p { span.tag { (card.stage) } " " bdi { (prose(&card.detail)) } }
        }
    }
}

/// What is needed to judge the brief, and the ways to decide.
pub(super) fn card(card: &Card, kind: &str, prefix: &str, surface: &mut dyn Surface) -> Markup {
    html! {
        article class={ "card " (kind) } id=(anchor(card)) {
            (heading(card, kind, prefix))
            h3 { (title(card, surface)) }
            (body(card, surface))
            div.folds {
                details { summary { "What was asked" } pre.words dir="auto" { (card.request) } }
                @if let Some(change) = &card.change {
                    details {
                        summary { "The change " small { (change.size()) } }
                        (diff::diff(card, change, surface))
                    }
                }
                (record(card))
            }
            (surface.decisions(card))
        }
    }
}

/// All that is known of the brief. `live` stands above its history.
pub fn whole_card(card: &Card, surface: &mut dyn Surface, live: &Markup) -> Markup {
    let kind = if card.question.is_some() { "question" } else { card.stage };
    html! {
        article class={ "card whole " (kind) } id=(anchor(card)) {
            (heading(card, kind, &format!("#{}", card.id)))
            h1 { bdi { (card.title) } }
            (body(card, surface))
            (surface.decisions(card))
        }
        (live)
        section #request { h2 { "What was asked" } pre.words.card dir="auto" { (card.request) } }
        @if let Some(change) = &card.change {
            section #change {
                h2 { "The change" }
                div.card { p.aside { (change.size()) ", " (change.found) } (diff::diff(card, change, surface)) }
            }
        }
        @if !card.record.is_empty() {
            section #record { h2 { "The evidence" } div.card { div.folds { (record(card)) } } }
        }
        @if !card.decisions.is_empty() {
            section #decisions {
                h2 { "Decisions" }
                ol.steps.card {
                    @for it in &card.decisions {
                        li {
                            time { (day_and_time(it.time)) } " " (it.verb.name()) ", by " bdi { (it.by) } " (" (it.via) ")"
                            @for text in [&it.question, &it.text].into_iter().filter(|text| !text.is_empty()) {
                                blockquote dir="auto" { (text) }
                            }
                        }
                    }
                }
            }
        }
        @if !card.history.is_empty() {
            section #history {
                h2 { "What happened" }
                ol.steps.card {
                    @for it in &card.history { li { time { (day_and_time(it.time)) } " " (prose(&it.text)) } }
                }
            }
        }
    }
}

/// The card's id in the page.
fn anchor(card: &Card) -> String {
    format!("brief-{}-{}", card.id.key(), &relay_home::digest(&card.source)[..4])
}

fn heading(card: &Card, kind: &str, prefix: &str) -> Markup {
    html! {
        p.meta {
            span.tag { (tag(kind)) } " " span.number { (prefix) }
            @if let Some(cost) = card.cost() { span.cost { (cost) } }
        }
    }
}

fn title(card: &Card, surface: &dyn Surface) -> Markup {
    html! {
        @match surface.address(card) {
            Some(address) => a href=(address) { bdi { (card.title) } },
            None => bdi { (card.title) },
        }
    }
}

fn body(card: &Card, surface: &mut dyn Surface) -> Markup {
    html! {
        @if let Some(question) = &card.question {
            blockquote.question dir="auto" { (prose(question)) }
        } @else if !card.detail.is_empty() {
            p.detail { (prose(&card.detail)) }
        }
        @if let Some(summary) = card.summary.as_ref().filter(|_| card.question.is_none()) {
            p.summary { small { "The agent says " } bdi { (prose(summary)) } }
        }
        ul.facts {
            @for fact in card.place().iter().chain(card.proof.iter().filter(|proof| !card.detail.contains(*proof))).chain(&card.tests) { li { (prose(fact)) } }
            @for link in &card.links { li { a href=(link.url) rel="noreferrer" { (link.name) } } }
        }
        (pictures(card, surface))
    }
}

fn record(card: &Card) -> Markup {
    let name = |name| match name {
        section::REPORT => "The agent's report",
        section::REVIEW => "Tests and review",
        section::CANARY => "In production",
        name => name,
    };
    let is_shown = |name| name != section::FEEDBACK || card.question.is_none();
    html! {
        @for part in card.record.iter().filter(|part| is_shown(part.name)) {
            details { summary { (name(part.name)) } pre.output { (part.text) } }
        }
    }
}

/// The first view, then the others behind a fold, and a word on any that are left out.
fn pictures(card: &Card, surface: &mut dyn Surface) -> Markup {
    let wanted = card.pictures.iter().enumerate().take(surface.views());
    let pairs: Vec<Markup> =
        wanted.filter_map(|(index, view)| pair(card, index, view, surface)).collect();
    let left_out = card.pictures.len() - pairs.len();
    html! {
        @if let Some(first) = pairs.first() { (first) }
        @if pairs.len() > 1 {
            details.views { summary { "Other views " small { (pairs.len() - 1) } } @for pair in &pairs[1..] { (pair) } }
        }
        @if left_out > 0 {
            p.aside {
                (left_out) " of " (card.pictures.len()) " views are left out here. "
                @match surface.address(card) {
                    Some(address) => a href=(address) { "See them all" },
                    None => { code { "relay web" } " has them all." },
                }
            }
        }
    }
}

/// One view, side by side. Each picture links to itself, and fills the screen while it is the target.
fn pair(card: &Card, index: usize, view: &Shots, surface: &mut dyn Surface) -> Option<Markup> {
    let after = surface.picture(card, &view.candidate)?;
    let before = match &view.control {
        Some(file) => Some(surface.picture(card, file)?),
        None => None,
    };
    let sides =
        [("before", "Without the change", before), ("after", "With the change", Some(after))];
    let pair = format!("{}-view-{index}", anchor(card));
    Some(html! {
        div.pair id=(pair) {
            p.aside { (view.name) }
            @for (side, caption, source) in sides {
                figure id={ (pair) "-" (side) } {
                    @match source {
                        Some(source) => a.open href={ "#" (pair) "-" (side) } {
                            img alt={ (view.name) ": " (caption) } src=(source);
                        },
                        None => p.missing { "There is no picture." },
                    }
                    a.close href={ "#" (pair) } { "Close" }
                    figcaption { (caption) }
                }
            }
        }
    })
}
