//! The day's spending, as the slot keeps it so that it outlasts the home.

use chrono::{DateTime, Utc};

use crate::text::{read_time, write_time};
use crate::{Slot, section};

impl Slot {
    /// What the paperwork says that agents have cost in the budget day that began at `day`.
    pub fn spent_on(&self, day: DateTime<Utc>) -> f64 {
        let recorded = self.sections.get(section::SPENDING).and_then(read);
        recorded.filter(|(since, _)| *since == day).map_or(0.0, |(_, usd)| usd)
    }

    /// Records that sum in place of any earlier one. Dollars are written to four decimals.
    pub fn set_spent_on(&mut self, day: DateTime<Utc>, usd: f64) {
        self.sections.set(section::SPENDING, format!("${usd:.4} since {}", write_time(day)));
    }
}

fn read(text: &str) -> Option<(DateTime<Utc>, f64)> {
    let (usd, since) = text.lines().next()?.strip_prefix('$')?.split_once(" since ")?;
    let usd = usd.parse().ok().filter(|usd: &f64| usd.is_finite() && *usd >= 0.0)?;
    Some((read_time(since)?, usd))
}
