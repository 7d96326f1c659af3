//! Caps on spending, and the working window with the days that it marks out.

use chrono::{DateTime, Local, NaiveDateTime, NaiveTime, Offset, TimeDelta, TimeZone, Utc};
use chrono_tz::{TZ_VARIANTS, Tz};

use crate::error::Result;
use crate::field::Field;

/// What a night may spend. Each cap is off until it is set.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Budget {
    pub usd_per_brief: Option<f64>,
    pub usd_per_day: Option<f64>,
    pub deploys_per_day: Option<u32>,
    /// The share of a subscription's usage window at which to pause: `80%` is 0.8.
    pub usage: Option<f64>,
    pub window: Option<Window>,
    /// Unset: the machine's.
    pub zone: Option<Tz>,
}

/// The hours of work by the wall clock: from `start` up to `end`, which may be on the next day.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub start: NaiveTime,
    pub end: NaiveTime,
}

impl std::fmt::Display for Window {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}-{}", self.start.format("%H:%M"), self.end.format("%H:%M"))
    }
}

impl Budget {
    /// When the window next opens, if it is closed now.
    pub fn closed_until(&self, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
        self.coming_window(now).map(|(opens, _)| opens).filter(|opens| *opens > now)
    }

    /// When the window closes, if there is one and it is open now.
    pub fn window_ends(&self, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
        self.coming_window(now).filter(|(opens, _)| *opens <= now).map(|(_, closes)| closes)
    }

    /// When the budget day that holds `now` began: at the window's opening, or with no window at
    /// midnight.
    pub fn day_start(&self, now: DateTime<Utc>) -> DateTime<Utc> {
        self.day_starts(now)
            .map(|start| self.instant(start))
            .filter(|start| *start <= now)
            .last()
            .unwrap_or(now)
    }

    /// The date on which the budget day that holds `now` began, by the owner's clock.
    pub fn date(&self, now: DateTime<Utc>) -> chrono::NaiveDate {
        self.day_starts(now)
            .filter(|start| self.instant(*start) <= now)
            .last()
            .unwrap_or(now.naive_utc())
            .date()
    }

    /// When the next budget day begins.
    pub fn next_day(&self, now: DateTime<Utc>) -> DateTime<Utc> {
        self.day_starts(now)
            .map(|start| self.instant(start))
            .find(|start| *start > now)
            .unwrap_or(now)
    }

    /// When the owner's clock last showed this time.
    pub fn last_at(&self, time: NaiveTime, now: DateTime<Utc>) -> DateTime<Utc> {
        self.day_starts(now)
            .map(|day| self.instant(day.date().and_time(time)))
            .filter(|at| *at <= now)
            .last()
            .unwrap_or(now)
    }

    /// The opening and closing of the window that is open now, or else of the next.
    fn coming_window(&self, now: DateTime<Utc>) -> Option<(DateTime<Utc>, DateTime<Utc>)> {
        let window = self.window?;
        let length =
            window.end - window.start + TimeDelta::days((window.end <= window.start).into());
        let mut spans =
            self.day_starts(now).map(|start| (self.instant(start), self.instant(start + length)));
        spans.find(|(opens, closes)| opens < closes && *closes > now)
    }

    /// The wall-clock starts of enough days around `now` for any zone, in order.
    fn day_starts(&self, now: DateTime<Utc>) -> impl Iterator<Item = NaiveDateTime> {
        let today =
            now.date_naive().and_time(self.window.map_or(NaiveTime::MIN, |window| window.start));
        (-3..=3).map(move |days| today + TimeDelta::days(days))
    }

    fn instant(&self, wall: NaiveDateTime) -> DateTime<Utc> {
        self.zone.map_or_else(|| first_reached(&Local, wall), |zone| first_reached(&zone, wall))
    }
}

/// When the zone's clock first shows `wall`, or jumps past it.
fn first_reached(zone: &impl TimeZone, mut wall: NaiveDateTime) -> DateTime<Utc> {
    loop {
        let found = zone.from_local_datetime(&wall);
        let instants = [found.clone().earliest(), found.latest()]
            .into_iter()
            .flatten()
            .map(|time| time.to_utc());
        // At the moment of a daylight saving change, the machine's zone may return an instant whose
        // wall time differs. Skip that one.
        let shown = |time: &DateTime<Utc>| {
            time.naive_utc() + zone.offset_from_utc_datetime(&time.naive_utc()).fix()
        };
        if let Some(instant) = instants.filter(|time| shown(time) == wall).min() {
            return instant;
        }
        wall += TimeDelta::minutes(1);
    }
}

pub(crate) fn read(field: &Field) -> Result<Budget> {
    let section = field.section(&[
        "usd_per_brief",
        "usd_per_day",
        "deploys_per_day",
        "usage",
        "window",
        "zone",
    ])?;
    Ok(Budget {
        usd_per_brief: section.get("usd_per_brief", Field::dollars)?,
        usd_per_day: section.get("usd_per_day", Field::dollars)?,
        deploys_per_day: section.get("deploys_per_day", Field::count)?,
        usage: section.get("usage", Field::share)?,
        window: section.get("window", window)?,
        zone: section.get("zone", zone)?,
    })
}

fn window(field: &Field) -> Result<Window> {
    let text = field.text()?.to_lowercase().replace("to", "-").replace("24:00", "00:00");
    let time = |text: &str| text.trim().parse::<NaiveTime>().ok();
    match text.split_once(['-', '–', '—']).and_then(|(start, end)| time(start).zip(time(end))) {
        Some((start, end)) if start != end => Ok(Window { start, end }),
        Some(_) => {
            Err(field
                .error("opens and closes at the same time", "remove it to work around the clock"))
        }
        None => Err(field.bad("a span of the day", "write one such as 22:00-06:00")),
    }
}

fn zone(field: &Field) -> Result<Tz> {
    let text = field.text()?.trim().replace(' ', "_").to_lowercase();
    TZ_VARIANTS.iter().copied().find(|zone| zone.name().eq_ignore_ascii_case(&text)).ok_or_else(
        || {
            let distance = |zone: &&Tz| {
                let name = zone.name().to_lowercase();
                let city = name.rsplit('/').next().unwrap_or_default();
                strsim::levenshtein(&text, &name).min(strsim::levenshtein(&text, city))
            };
            let nearest = TZ_VARIANTS
                .iter()
                .filter(|_| text.len() < 80)
                .min_by_key(distance)
                .unwrap_or(&Tz::UTC);
            field.bad("a time zone", format!("did you mean \"{}\"?", nearest.name()))
        },
    )
}
