//! The digest as one page that needs no other file, runs no script and makes no request.
//!
//! The templates escape every value. `li;` and `p;` write only a start tag, since HTML ends those
//! elements by itself.

use std::path::Path;

use base64::Engine;
use chrono::Local;
use maud::{Markup, html};

use crate::{Digest, Item, Moment, Shots};

/// The most bytes of screenshots in a page.
const ROOM: usize = 15_000_000;
/// The most moments that the timeline shows, which are the last.
const MOMENTS: usize = 600;

/// How many more bytes of screenshots the page may hold.
struct Room(usize);

/// One brief's row of the chart. It has at least one moment.
struct Row<'a> {
    name: String,
    moments: Vec<&'a Moment>,
}

impl Digest {
    /// The whole page.
    pub fn html(&self) -> String {
        let mut room = Room(ROOM);
        let body = html! {
            (self.header())
            @if let Some(summary) = &self.summary {
                blockquote { (summary) " " small { "Written by an agent." } }
            }
            @for (heading, items) in self.parts() {
                section {
                    h2 { (heading) }
                    @for item in items { (self.card(item, &mut room)) }
                }
            }
            (self.timeline_section())
        };
        [include_str!("page.html"), &body.into_string(), "</main>\n"].concat()
    }

    fn header(&self) -> Markup {
        let headline = self.headline();
        let tiles = [
            (self.needs_you.len(), "need you", "needs"),
            (self.shipped.len(), "shipped", "good"),
            (self.reverted.len(), "reverted", "bad"),
        ];
        html! {
            header {
                p; (self.sources.join(", ")) " · " (self.span())
                h1 { (headline.split(". ").next().unwrap_or_default()) }
                ul.tiles {
                    @for (count, name, class) in tiles {
                        li class=(if count > 0 { class } else { "" }); b { (count) } " " (name)
                    }
                    li; b { (dollars(self.usd)) } " spent"
                    @if self.estimated { ", in part estimated" }
                }
            }
        }
    }

    fn card(&self, item: &Item, room: &mut Room) -> Markup {
        html! {
            article class=(item.kind) {
                h3 {
                    span.tag { (item.kind) } " " (prose(&self.name(item)))
                    @if let Some(usd) = item.usd.filter(|usd| *usd >= 0.005) {
                        " " small { (dollars(usd)) }
                    }
                }
                p { (prose(&item.detail)) }
                @for (index, shots) in item.screenshots.iter().enumerate() {
                    @if let Some(pair) = room.pair(shots) {
                        details open[index == 0] { summary { (shots.name) } (pair) }
                    }
                }
            }
        }
    }

    /// A chart with a row for each brief, and under it the same moments in words.
    fn timeline_section(&self) -> Markup {
        let moments = &self.timeline[self.timeline.len().saturating_sub(MOMENTS)..];
        let (Some(first), Some(last)) = (moments.first(), moments.last()) else { return html! {} };
        let length = (last.time - first.time).as_seconds_f64().max(1.0);
        let percent =
            |moment: &Moment| 100.0 * (moment.time - first.time).as_seconds_f64() / length;
        html! {
            section #timeline {
                h2 { "The night" }
                div.chart {
                    @for row in self.rows(moments) { (row.render(percent)) }
                    b {}
                    p; time { (clock(first)) } time { (clock(last)) }
                }
                details {
                    summary { "Every step" }
                    ol {
                        @for moment in moments {
                            li class=(tone(moment));
                            time { (clock(moment)) } " " (self.subject(moment)) " " (moment.text)
                        }
                    }
                }
            }
        }
    }

    fn rows<'a>(&self, moments: &'a [Moment]) -> Vec<Row<'a>> {
        let mut rows: Vec<Row> = Vec::new();
        for moment in moments.iter().filter(|moment| moment.kind != "queued") {
            let name = self.subject(moment);
            match rows.iter_mut().find(|row| row.name == name) {
                Some(row) => row.moments.push(moment),
                None if name.is_empty() => {}
                None => rows.push(Row { name, moments: vec![moment] }),
            }
        }
        rows
    }

    /// The brief or source that a moment is about. It may be empty.
    fn subject(&self, moment: &Moment) -> String {
        let item =
            Item { source: moment.source.clone(), brief: moment.brief.clone(), ..Item::default() };
        self.name(&item).trim_end_matches([' ', ':']).into()
    }
}

impl Row<'_> {
    /// `percent` gives a moment's place between the left and the right edge.
    fn render(&self, percent: impl Fn(&Moment) -> f64) -> Markup {
        let start = percent(self.moments[0]);
        let width = percent(self.moments[self.moments.len() - 1]) - start;
        html! {
            b { (self.name) }
            div {
                u style=(format!("left:{start:.1}%;width:{width:.1}%")) {}
                @for moment in &self.moments {
                    i class=(tone(moment))
                        style=(format!("left:{:.1}%", percent(moment)))
                        title={ (clock(moment)) " " (moment.text) } {}
                }
            }
        }
    }
}

impl Room {
    /// The two screenshots side by side, if at least the one with the change can be shown.
    fn pair(&mut self, shots: &Shots) -> Option<Markup> {
        let control =
            shots.control.as_deref().and_then(|file| self.figure(file, "Without the change"));
        let candidate = self.figure(&shots.candidate, "With the change")?;
        Some(html! { div.pair { (control.unwrap_or_default()) (candidate) } })
    }

    fn figure(&mut self, file: &Path, caption: &str) -> Option<Markup> {
        let bytes = std::fs::read(file).ok()?;
        self.0 = self.0.checked_sub(bytes.len())?;
        let data = base64::engine::general_purpose::STANDARD.encode(bytes);
        Some(html! {
            figure {
                img alt=(caption) src={ "data:image/png;base64," (data) };
                figcaption { (caption) }
            }
        })
    }
}

/// The text, with what stands between backticks as code.
fn prose(text: &str) -> Markup {
    let pairs = text.matches('`').count() / 2;
    html! {
        @for (index, part) in text.splitn(2 * pairs + 1, '`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

fn dollars(usd: f64) -> String {
    format!("${usd:.2}")
}

fn clock(moment: &Moment) -> String {
    moment.time.with_timezone(&Local).format("%H:%M:%S").to_string()
}

fn tone(moment: &Moment) -> &'static str {
    match moment.kind.as_str() {
        "merged" | "healthy" | "done" | "prompt.commit" | "pr.automerge" => "good",
        "failed" | "refused" | "reverted" | "blocked" | "unknown" | "alarm" | "halt"
        | "ci.failed" | "prompt.failed" => "bad",
        _ => "",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_card_escapes_its_text_and_shows_backticks_as_code() {
        let item = Item {
            kind: "held",
            title: "<b>".into(),
            detail: "run `a & \"b\"` or `c".into(),
            usd: Some(1.5),
            ..Item::default()
        };
        assert_eq!(
            Digest::default().card(&item, &mut Room(0)).into_string(),
            concat!(
                r#"<article class="held"><h3><span class="tag">held</span> &lt;b&gt; "#,
                "<small>$1.50</small></h3>",
                "<p>run <code>a &amp; &quot;b&quot;</code> or `c</p></article>",
            )
        );
    }

    #[test]
    fn a_row_has_a_bar_and_a_mark_for_each_moment() {
        let moment = Moment {
            time: chrono::DateTime::UNIX_EPOCH,
            source: String::new(),
            brief: None,
            kind: "done".into(),
            text: "is \"DONE\"".into(),
        };
        let row = Row { name: "#1".into(), moments: vec![&moment] };
        let wanted = [
            r#"<b>#1</b><div><u style="left:25.0%;width:0.0%"></u>"#,
            r#"<i class="good" style="left:25.0%" title=""#,
            &clock(&moment),
            r#" is &quot;DONE&quot;"></i></div>"#,
        ];
        assert_eq!(row.render(|_| 25.0).into_string(), wanted.concat());
    }
}
