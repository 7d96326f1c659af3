//! The digest as one page that needs no other file, runs no script and calls nobody.

use std::path::Path;

use base64::Engine;
use chrono::Local;

use crate::{Digest, Item, Moment};

/// The most bytes of screenshots in a page.
const ROOM: usize = 15_000_000;
/// The most moments that the timeline shows, which are the last.
const MOMENTS: usize = 600;

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// Escaped, with what stands between backticks as code.
fn prose(text: &str) -> String {
    let (text, pairs) = (escape(text), text.matches('`').count() / 2);
    let parts = text.splitn(2 * pairs + 1, '`').enumerate();
    parts
        .map(|(at, part)| if at % 2 == 1 { format!("<code>{part}</code>") } else { part.into() })
        .collect()
}

impl Digest {
    pub fn html(&self) -> String {
        let mut room = ROOM;
        let counts = [
            (self.needs_you.len(), "need you", "needs"),
            (self.shipped.len(), "shipped", "good"),
            (self.reverted.len(), "reverted", "bad"),
        ];
        let tile = |(count, name, class): (usize, &str, &str)| {
            format!(r#"<li class="{}"><b>{count}</b> {name}"#, if count > 0 { class } else { "" })
        };
        let mut body = format!(
            r#"<header><p>{} · {}<h1>{}</h1><ul class="tiles">{}<li><b>${:.2}</b> {}</ul></header>"#,
            escape(&self.sources.join(", ")),
            self.span(),
            escape(self.headline().split(". ").next().unwrap_or_default()),
            counts.map(tile).concat(),
            self.usd,
            if self.estimated { "spent, in part estimated" } else { "spent" }
        );
        body.extend(self.summary.iter().map(|summary| {
            format!(
                r#"<blockquote>{} <small>Written by an agent.</small></blockquote>"#,
                escape(summary)
            )
        }));
        for (heading, items) in self.parts() {
            body += &format!(
                "<section><h2>{heading}</h2>{}</section>",
                items.iter().map(|item| self.card(item, &mut room)).collect::<String>()
            );
        }
        body += &self.chart();
        format!("{}{body}</main>\n", include_str!("page.html"))
    }

    fn card(&self, item: &Item, room: &mut usize) -> String {
        let mut picture = |file: &Path, side: &str| {
            let bytes = std::fs::read(file).ok().filter(|bytes| bytes.len() <= *room)?;
            *room -= bytes.len();
            let data = base64::engine::general_purpose::STANDARD.encode(bytes);
            Some(format!(
                r#"<figure><img alt="{side}" src="data:image/png;base64,{data}"><figcaption>{side}</figcaption></figure>"#
            ))
        };
        let mut views = String::new();
        for (at, shots) in item.screenshots.iter().enumerate() {
            let control = shots
                .control
                .as_deref()
                .and_then(|file| picture(file, "Without the change"))
                .unwrap_or_default();
            if let Some(candidate) = picture(&shots.candidate, "With the change") {
                let (open, name) = (if at == 0 { " open" } else { "" }, escape(&shots.name));
                views += &format!(
                    r#"<details{open}><summary>{name}</summary><div class="pair">{control}{candidate}</div></details>"#
                );
            }
        }
        let usd = item
            .usd
            .filter(|usd| *usd >= 0.005)
            .map(|usd| format!(" <small>${usd:.2}</small>"))
            .unwrap_or_default();
        let (kind, name, detail) = (item.kind, prose(&self.name(item)), prose(&item.detail));
        format!(
            r#"<article class="{kind}"><h3><span class="tag">{kind}</span> {name}{usd}</h3><p>{detail}</p>{views}</article>"#
        )
    }

    /// A row for each brief, with a mark for each of its moments; and under that the moments in
    /// words.
    fn chart(&self) -> String {
        let moments = &self.timeline[self.timeline.len().saturating_sub(MOMENTS)..];
        let (Some(first), Some(last)) = (moments.first(), moments.last()) else {
            return String::new();
        };
        let place = |moment: &Moment| {
            100.0 * (moment.time - first.time).as_seconds_f64()
                / (last.time - first.time).as_seconds_f64().max(1.0)
        };
        let clock = |moment: &Moment| moment.time.with_timezone(&Local).format("%H:%M:%S");
        let name = |moment: &Moment| {
            escape(
                self.name(&Item {
                    source: moment.source.clone(),
                    brief: moment.brief.clone(),
                    ..Item::default()
                })
                .trim_end_matches([' ', ':']),
            )
        };
        let mut rows: Vec<(String, Vec<&Moment>)> = Vec::new();
        for moment in
            moments.iter().filter(|moment| moment.kind != "queued" && !name(moment).is_empty())
        {
            match rows.iter_mut().find(|(row, _)| *row == name(moment)) {
                Some((_, own)) => own.push(moment),
                None => rows.push((name(moment), vec![moment])),
            }
        }
        let mark = |moment: &&Moment| {
            format!(
                r#"<i class="{}" style="left:{:.1}%" title="{} {}"></i>"#,
                tone(moment),
                place(moment),
                clock(moment),
                escape(&moment.text)
            )
        };
        let row = |(name, own): &(String, Vec<&Moment>)| {
            let (start, end) = (place(own[0]), place(own[own.len() - 1]));
            format!(
                r#"<b>{name}</b><div><u style="left:{start:.1}%;width:{:.1}%"></u>{}</div>"#,
                end - start,
                own.iter().map(mark).collect::<String>()
            )
        };
        let line = |moment: &Moment| {
            format!(
                r#"<li class="{}"><time>{}</time> {} {}"#,
                tone(moment),
                clock(moment),
                name(moment),
                escape(&moment.text)
            )
        };
        format!(
            r#"<section id="timeline"><h2>The night</h2><div class="chart">{}<b></b><p><time>{}</time><time>{}</time></div><details><summary>Every step</summary><ol>{}</ol></details></section>"#,
            rows.iter().map(row).collect::<String>(),
            clock(first),
            clock(last),
            moments.iter().map(line).collect::<String>()
        )
    }
}

fn tone(moment: &Moment) -> &'static str {
    match moment.kind.as_str() {
        "merged" | "healthy" | "done" | "prompt.commit" | "pr.automerge" => "good",
        "failed" | "refused" | "reverted" | "blocked" | "unknown" | "alarm" | "halt"
        | "ci.failed" | "prompt.failed" => "bad",
        _ => "",
    }
}
