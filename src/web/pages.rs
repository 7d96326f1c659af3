//! The pages: the whole night, one brief, and a message.

use std::path::Path;

use anyhow::Result;
use chrono::{TimeDelta, Utc};
use maud::{Markup, PreEscaped, html};
use relay_decisions::NoSuchBrief;
use relay_digest::html::{Surface, document, masthead, prose, sections, timeline, whole_card};
use relay_digest::{Card, Digest, Item, Morning};
use relay_project::Project;
use relay_protocol::BriefId;
use relay_status::{Overview, log_tail};

use super::{NO_SANDBOX, forms};

/// How far back the page looks.
const SPAN: TimeDelta = TimeDelta::hours(24);
/// The stages in which a log grows.
const AT_WORK: [&str; 5] = ["preparing", "setup", "agent", "test", "review"];

/// Why what is shown may be out of date.
pub(super) struct Faults {
    pub settings: Option<String>,
    pub remote: Option<String>,
}

/// The live page, as the shared views see it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Live {
    Night,
    OneBrief,
}

pub(super) fn home(project: &Project, faults: &Faults) -> Result<String> {
    let mut morning = Morning::from(Digest::new(Utc::now() - SPAN));
    let overview = morning.add_project(project, faults.remote.as_deref())?;
    let at_work: Vec<&Card> =
        morning.briefs.iter().filter(|it| AT_WORK.contains(&it.stage)).collect();
    let state = html! { span.state title=(overview.headline) { (overview.state.label()) } };
    let body = html! {
        (masthead(&morning, &state))
        main {
            (warnings(faults))
            (sections(&morning, &mut Live::Night))
            @if !at_work.is_empty() {
                section #logs {
                    h2 { "At work now" }
                    div.cards { @for card in at_work { (log(project, card, 8)) } }
                }
            }
            section #controls {
                h2 { "Tonight" }
                div.cards { (forms::add()) (controls(project, &overview)) }
            }
            (timeline(&morning))
        }
    };
    let count = morning.digest.needs_you.len();
    let count = if count > 0 { format!("({count}) ") } else { String::new() };
    Ok(page(&format!("{count}Relay: {}", morning.digest.sources.join(", ")), &body))
}

pub(super) fn brief(project: &Project, id: &BriefId, faults: &Faults) -> Result<String> {
    let card = Card::of(project, id)?.ok_or_else(|| NoSuchBrief(id.clone()))?;
    let tail = log_tail(project, id, 200);
    let log = html! {
        @if !tail.is_empty() {
            section #logs {
                h2 { "Its last log" }
                details.card open[AT_WORK.contains(&card.stage)] {
                    summary { "The last lines; " code { "relay logs " (id) } " has all" }
                    pre.output.log tabindex="0" { (tail) }
                }
            }
        }
    };
    let body = html! {
        (bar())
        main.narrow { (warnings(faults)) (whole_card(&card, &mut Live::OneBrief, &log)) }
    };
    Ok(page(&format!("#{id} {}", card.title), &body))
}

/// What a request came to. The script shows only the paragraph.
pub(super) fn message(text: &str) -> String {
    let body = html! { (bar()) main.narrow { p.card.whole.detail #message { (prose(text)) } } };
    document("Relay", &html! { (style()) }, &body)
}

fn page(title: &str, body: &Markup) -> String {
    let head = html! { (style()) script src="/live.js" defer {} };
    let body = html! {
        div #live { (body) }
        p #offline hidden { "The page has lost its connection to Relay, so this may be out of date." }
        p #toast role="status" {}
    };
    document(title, &head, &body)
}

fn style() -> Markup {
    html! { style { (PreEscaped(include_str!("live.css"))) } }
}

fn bar() -> Markup {
    html! {
        header.masthead #masthead { p.inner.brand { b { "Relay" } a.state href="/" { "‹ The whole night" } } }
    }
}

fn warnings(faults: &Faults) -> Markup {
    let all = [
        ("The settings cannot be read, so the last good ones are used", &faults.settings),
        ("The remote does not answer, so this may be out of date", &faults.remote),
    ];
    html! {
        div #warnings {
            @for (what, why) in all { @if let Some(why) = why { p.warning { (what) ": " (prose(why)) } } }
        }
    }
}

fn log(project: &Project, card: &Card, lines: usize) -> Markup {
    html! {
        article.card id={ "log-" (card.id.key()) } {
            h3 { span.number { "#" (card.id) " " } a href={ "/brief/" (card.id) } { bdi { (card.title) } } }
            pre.output.log { (log_tail(project, &card.id, lines)) }
        }
    }
}

/// What Relay is doing, what it has spent, and the switch.
fn controls(project: &Project, overview: &Overview) -> Markup {
    let spend = &overview.spend;
    let is_halted = overview.switch.is_some() || !overview.halts.is_empty();
    html! {
        article.card #engine {
            h3 { (if spend.complete { "$" } else { "At least $" }) (format!("{:.2}", spend.usd)) " spent today"
                @if let Some(limit) = spend.limit { small { " of $" (format!("{limit:.2}")) } }
            }
            @if let Some(limit) = spend.limit {
                meter value=(spend.usd) max=(limit) aria-label="The day's budget" {}
            }
            p.aside { (prose(&overview.headline)) }
            @for warning in &overview.warnings { p.warning { (prose(warning)) } }
            @if !project.config.sandbox.is_on() { p.warning { (prose(NO_SANDBOX)) } }
            @if is_halted { (forms::resume()) } @else { (forms::halt()) }
        }
    }
}

impl Surface for Live {
    fn picture(&mut self, card: &Card, file: &Path) -> Option<String> {
        let commit = file.parent()?.file_name()?.to_str()?;
        Some(format!("/picture/{}/{commit}/{}", card.id, file.file_name()?.to_str()?))
    }

    fn address(&self, card: &Card) -> Option<String> {
        (*self == Self::Night).then(|| format!("/brief/{}", card.id))
    }

    fn decisions(&self, card: &Card) -> Markup {
        forms::decisions(card)
    }

    fn remedies(&self, item: &Item) -> Markup {
        if item.kind == "halt" {
            forms::resume()
        } else {
            html! {}
        }
    }

    fn diff_lines(&self) -> u64 {
        if *self == Self::Night { 400 } else { 10_000 }
    }

    fn views(&self) -> usize {
        if *self == Self::Night { 3 } else { usize::MAX }
    }
}
