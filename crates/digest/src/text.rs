//! The digest for a terminal, a message or a markdown file.

use chrono::Local;
use relay_protocol::one_line;

use crate::{Digest, Item};

/// The most items under one heading; the page and the JSON have all.
const LISTED: usize = 15;

impl Digest {
    /// The whole night in one line.
    pub fn headline(&self) -> String {
        let needs = match self.needs_you.len() {
            0 => "Nothing needs you".into(),
            1 => "1 thing needs you".into(),
            count => format!("{count} things need you"),
        };
        let more = [(self.reverted.len(), "reverted"), (self.open, "still open")]
            .into_iter()
            .filter(|(count, _)| *count > 0);
        let more: String = more.map(|(count, what)| format!(", {count} {what}")).collect();
        format!("{needs}. {} shipped{more}. It cost {}.", self.shipped.len(), self.cost())
    }

    pub(crate) fn cost(&self) -> String {
        format!("{}${:.2}", if self.estimated { "about " } else { "" }, self.usd)
    }

    pub(crate) fn span(&self) -> String {
        let time = |time: &chrono::DateTime<chrono::Utc>| {
            time.with_timezone(&Local).format("%a %-d %b %H:%M")
        };
        format!("{} to {}", time(&self.since), time(&self.until))
    }

    /// Each heading that has something under it.
    pub(crate) fn parts(&self) -> impl Iterator<Item = (&'static str, &[Item])> {
        let parts = [
            ("Needs you", &self.needs_you),
            ("Shipped", &self.shipped),
            ("Reverted", &self.reverted),
            ("Other sessions", &self.sessions),
        ];
        parts
            .into_iter()
            .filter(|(_, items)| !items.is_empty())
            .map(|(heading, items)| (heading, &items[..]))
    }

    /// An item's title, after its brief's number and, if there are several sources, its source.
    pub(crate) fn name(&self, item: &Item) -> String {
        let source =
            if self.sources.len() > 1 { format!("{}: ", item.source) } else { String::new() };
        format!(
            "{source}{}{}",
            item.brief.as_ref().map(|id| format!("#{id} ")).unwrap_or_default(),
            item.title
        )
    }

    pub fn text(&self) -> String {
        self.lines(["", "", "  ", "\n      "], |text| text.into())
    }

    /// The digest as markdown. Text from agents and briefs is escaped.
    pub fn markdown(&self) -> String {
        let escape =
            |c: char| if "\\`*_[]<>&~|!@".contains(c) { format!("\\{c}") } else { c.into() };
        self.lines(["# ", "## ", "- ", ": "], |text| text.chars().map(escape).collect())
    }

    fn lines(
        &self,
        [top, heading, bullet, then]: [&str; 4],
        escape: impl Fn(&str) -> String,
    ) -> String {
        let mut parts = vec![format!("{top}{}", self.headline())];
        parts.extend(
            self.summary
                .as_deref()
                .map(|summary| format!("In an agent's words: {}", escape(summary))),
        );
        for (name, items) in self.parts() {
            let line = |item: &Item| {
                let usd = item
                    .usd
                    .filter(|usd| *usd >= 0.005)
                    .map(|usd| format!(" (${usd:.2})"))
                    .unwrap_or_default();
                let detail = if item.detail.is_empty() {
                    String::new()
                } else {
                    format!("{then}{}", escape(&one_line(&item.detail, 240)))
                };
                format!("\n{bullet}{}{usd}{detail}", escape(&self.name(item)))
            };
            let more = if items.len() > LISTED {
                format!("\n{bullet}and {} more", items.len() - LISTED)
            } else {
                String::new()
            };
            parts.push(format!(
                "{heading}{name}{}{more}",
                items.iter().take(LISTED).map(line).collect::<String>()
            ));
        }
        parts.push(escape(&format!("{}; {}", self.span(), self.sources.join(", "))));
        relay_process::plain_text(&parts.join("\n\n")) + "\n"
    }
}
