//! The digest with a card for each of its briefs, and the order in which every form shows it.

use std::collections::HashSet;

use chrono::Local;
use relay_protocol::BriefId;
use serde::Serialize;

use crate::{Card, Digest, Item};

/// The kind of what must come before all else.
pub(crate) const PRODUCTION: &str = "production";
/// The kind of a change that has landed, and is not on the base.
pub(crate) const LANDED: &str = "landed";
/// The kinds of item that add a remark to a brief, and do not stand for it.
const REMARKS: [&str; 2] = ["flaky", "refused"];

/// All that the owner sees in the morning. Each brief that is unfinished, needs a look, waits to be
/// merged or ended in the span is in one of its lists.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Morning {
    #[serde(flatten)]
    pub digest: Digest,
    /// Briefs that are queued or under way, and drafts.
    pub unfinished: Vec<Item>,
    /// Briefs that ended and landed nothing.
    pub closed: Vec<Item>,
    pub briefs: Vec<Card>,
}

/// A heading, and what stands under it.
pub(crate) struct Part<'a> {
    pub key: &'static str,
    pub heading: &'static str,
    pub entries: Vec<(&'a Item, Option<&'a Card>)>,
}

impl From<Digest> for Morning {
    fn from(digest: Digest) -> Self {
        Self { digest, ..Self::default() }
    }
}

impl Morning {
    /// The whole night in one line.
    pub fn headline(&self) -> String {
        format!("{}. {}", self.verdict(), self.tally())
    }

    /// What matters most, with no full stop.
    pub fn verdict(&self) -> String {
        let needs_you = &self.digest.needs_you;
        let count = match needs_you.len() {
            0 => "Nothing needs you".into(),
            1 => "1 thing needs you".into(),
            count => format!("{count} things need you"),
        };
        match needs_you.iter().find(|item| item.kind == PRODUCTION) {
            Some(item) => format!("{}. {count}", item.title),
            None => count,
        }
    }

    /// The counts and the cost.
    pub fn tally(&self) -> String {
        let digest = &self.digest;
        let landed = digest.shipped.iter().filter(|item| item.kind == LANDED).count();
        let more = [
            (landed, "landed and not yet shipped"),
            (digest.reverted.len(), "reverted"),
            (self.closed.len(), "closed"),
            (digest.open, "still open"),
        ];
        let more = more.into_iter().filter(|(count, _)| *count > 0);
        let more: String = more.map(|(count, what)| format!(", {count} {what}")).collect();
        let about = if digest.estimated { "about " } else { "" };
        format!(
            "{} shipped{more}. It cost {about}${:.2}.",
            digest.shipped.len() - landed,
            digest.usd
        )
    }

    pub(crate) fn span(&self) -> String {
        let time = |time: &chrono::DateTime<chrono::Utc>| {
            time.with_timezone(&Local).format("%a %-d %b %H:%M")
        };
        format!("{} to {}", time(&self.digest.since), time(&self.digest.until))
    }

    /// Each heading that has something under it. A brief stands only under the first that has it.
    pub(crate) fn parts(&self) -> Vec<Part<'_>> {
        let digest = &self.digest;
        let (landed, shipped) = digest.shipped.iter().partition(|item| item.kind == LANDED);
        let lists: [(_, _, Vec<&Item>); 7] = [
            ("needs", "Needs you", digest.needs_you.iter().collect()),
            ("landed", "Landed, and not yet shipped", landed),
            ("shipped", "Shipped", shipped),
            ("reverted", "Reverted", digest.reverted.iter().collect()),
            ("open", "Still open", self.unfinished.iter().collect()),
            ("closed", "Closed", self.closed.iter().collect()),
            ("sessions", "Other sessions", digest.sessions.iter().collect()),
        ];
        let cards: std::collections::HashMap<_, _> = self
            .briefs
            .iter()
            .map(|card| ((card.source.as_str(), card.id.clone()), card))
            .collect();
        let mut shown = HashSet::new();
        let mut parts = Vec::new();
        for (key, heading, items) in lists {
            let mut entries = Vec::new();
            for item in items {
                let id = item.brief.as_deref().and_then(BriefId::parse);
                let id = id.filter(|_| !REMARKS.contains(&item.kind));
                let card = id.and_then(|id| cards.get(&(item.source.as_str(), id)).copied());
                if card.is_none_or(|card| shown.insert((&card.source, &card.id))) {
                    entries.push((item, card));
                }
            }
            parts.extend((!entries.is_empty()).then_some(Part { key, heading, entries }));
        }
        parts
    }

    /// What stands before an item's title: its brief's number and, if there are several sources,
    /// its source. It is empty, or ends in a space.
    pub(crate) fn prefix(&self, source: &str, brief: Option<&String>) -> String {
        let source =
            if self.digest.sources.len() > 1 { format!("{source}: ") } else { String::new() };
        source + &brief.map(|id| format!("#{id} ")).unwrap_or_default()
    }
}
