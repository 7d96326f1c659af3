//! The views that the digest's page and `relay web` share. The templates escape every value.
//!
//! A [`Surface`] supplies what differs between the two: a file holds its pictures and names commands,
//! while the live page links to its pictures and has buttons.

mod card;
mod diff;
mod file;
mod timeline;

use std::path::Path;

use maud::{DOCTYPE, Markup, PreEscaped, html};

pub use self::card::whole_card;
pub use self::timeline::timeline;
use crate::{Card, Item, Morning};

/// The most open briefs that a page lists.
const MOST_ROWS: usize = 200;

/// Where the views are shown.
pub trait Surface {
    /// The `src` of a picture, or `None` if it is left out.
    fn picture(&mut self, card: &Card, file: &Path) -> Option<String>;

    /// The address of the brief's own page, if it has one.
    fn address(&self, card: &Card) -> Option<String>;

    /// The ways to decide about the brief.
    fn decisions(&self, card: &Card) -> Markup;

    /// The ways to deal with something that is no brief, such as a halt.
    fn remedies(&self, _item: &Item) -> Markup {
        html! {}
    }

    /// The most lines of a diff that a card holds.
    fn diff_lines(&self) -> u64;

    /// The most views of the site that a card holds.
    fn views(&self) -> usize;
}

/// A whole document with Relay's style. `head` adds to its head.
pub fn document(title: &str, head: &Markup, body: &Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                (head)
                link rel="icon" href="data:,";
                title { (title) }
                style { (PreEscaped(include_str!("html/style.css"))) }
            }
            body { (body) }
        }
    };
    page.into_string()
}

/// The top of a page: the name of what it covers, and the night in two lines.
pub fn masthead(morning: &Morning, above: &Markup) -> Markup {
    html! {
        header.masthead #masthead {
            div.inner {
                p.brand { b { "Relay" } " " bdi { (morning.digest.sources.join(", ")) } (above) }
                h1 { (morning.verdict()) }
                p.tally { (morning.tally()) }
            }
        }
    }
}

/// Every heading with its cards.
pub fn sections(morning: &Morning, surface: &mut dyn Surface) -> Markup {
    html! {
        @for part in morning.parts() {
            @let is_list = matches!(part.key, "open" | "closed");
            @let shown = if is_list { MOST_ROWS } else { usize::MAX };
            section id=(part.key) {
                h2 { (part.heading) }
                div class=(if is_list { "rows" } else { "cards" }) {
                    @for (item, card) in part.entries.iter().take(shown) {
                        @let prefix = morning.prefix(&item.source, item.brief.as_ref());
                        @match card {
                            Some(card) if is_list => (card::row(card, &prefix, surface)),
                            Some(card) => (card::card(card, item.kind, &prefix, surface)),
                            None => (note(item, &prefix, surface)),
                        }
                    }
                }
                @if part.entries.len() > shown {
                    p.aside { "And " (part.entries.len() - shown) " more, which " code { "relay status" } " lists." }
                }
            }
        }
    }
}

/// Something that has no card.
fn note(item: &Item, prefix: &str, surface: &dyn Surface) -> Markup {
    let about = format!("{}{}{prefix}{}", item.source, item.kind, item.title);
    let key = relay_home::digest(&(about + &item.detail));
    html! {
        article class={ "card " (item.kind) } id={ "note-" (key) } {
            p.meta { span.tag { (tag(item.kind)) } " " (prefix) }
            h3 { bdi { (prose(&item.title)) } }
            @if !item.detail.is_empty() { p.detail { (prose(&item.detail)) } }
            (surface.remedies(item))
        }
    }
}

/// The word on a card of this kind.
fn tag(kind: &str) -> &str {
    match kind {
        "merge" => "to merge",
        "halt" => "halted",
        "unread" => "unreadable",
        kind => kind,
    }
}

/// The text, with what stands between backticks as code.
pub fn prose(text: &str) -> Markup {
    let pairs = if text.contains("```") { 0 } else { text.matches('`').count() / 2 };
    html! {
        @for (index, part) in text.splitn(2 * pairs + 1, '`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::{Digest, Item};

    #[test]
    fn text_is_escaped_and_backticks_show_as_code() {
        let item = Item {
            kind: "alert",
            title: "<b>".into(),
            detail: "run `a & \"b\"` or `c".into(),
            ..Item::default()
        };
        let page = Digest { needs_you: vec![item], ..Digest::default() }.html();
        assert!(page.contains("<h3><bdi>&lt;b&gt;</bdi></h3>"), "{page}");
        assert!(page.contains("run <code>a &amp; &quot;b&quot;</code> or `c</p>"), "{page}");
    }
}
