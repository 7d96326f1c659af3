//! Reads the reset time out of the CLI's own limit message, for when no event gives it as a number.

use std::sync::LazyLock;

use chrono::{DateTime, Datelike, Local, Month, NaiveTime, TimeDelta, TimeZone, Utc};
use chrono_tz::Tz;
use regex::{Captures, Regex};

static RESET: LazyLock<Regex> = LazyLock::new(|| {
    let date = r"(?:(?<month>[a-z]{3})[a-z]* (?<day>\d{1,2})(?:st|nd|rd|th)?(?:, \d{4})?(?:,| at|, at)? )?";
    let time = r"(?<hour>\d{1,2})(?::(?<minute>\d\d))?\s?(?<half>am|pm)";
    Regex::new(&format!(
        r"(?i)(?:resets? (?:at |on )?|(?<local>try again at )){date}{time}(?: \((?<zone>[^)]+)\))?"
    ))
    .expect("a valid pattern")
});

/// The next moment that fits `resets 6:41pm (UTC)` or `resets Jan 2, 9am (Europe/Paris)`; or
/// Codex's `try again at 6:41 PM`, which is by this machine's clock.
pub(crate) fn reset_time(message: &str, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
    let found = RESET.captures(message)?;
    match found.name("zone") {
        Some(zone) => next(&found, zone.as_str().parse::<Tz>().ok()?, now),
        // Codex drops the seconds, so the limit may last to the end of that minute.
        None if found.name("local").is_some() => {
            Some(next(&found, Local, now)? + TimeDelta::minutes(1))
        }
        None => None,
    }
}

fn next(found: &Captures, zone: impl TimeZone, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
    let number = |name| found.name(name)?.as_str().parse::<u32>().ok();
    let hour = number("hour")? % 12 + if found["half"].eq_ignore_ascii_case("pm") { 12 } else { 0 };
    let time = NaiveTime::from_hms_opt(hour, number("minute").unwrap_or(0), 0)?;
    let date = match found.name("month") {
        Some(month) => {
            Some((month.as_str().parse::<Month>().ok()?.number_from_month(), number("day")?))
        }
        None => None,
    };
    // The message is rounded to the minute, so a time that has only just passed does not mean
    // tomorrow.
    let earliest = now - TimeDelta::minutes(5);
    let days = earliest.with_timezone(&zone).date_naive().iter_days().take(40);
    days.filter(|day| date.is_none_or(|date| date == (day.month(), day.day())))
        .filter_map(|day| zone.from_local_datetime(&day.and_time(time)).latest())
        .map(|moment| moment.to_utc())
        .find(|moment| *moment >= earliest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_time_only_with_its_zone() {
        let now = "2026-12-31T16:42:00Z".parse().unwrap();
        for (message, expected) in [
            ("You've hit your limit · resets 6:41pm (UTC)", Some("2026-12-31T18:41:00Z")),
            ("Your limit will reset at 12am (America/New_York).", Some("2027-01-01T05:00:00Z")),
            ("resets 3pm (Europe/Paris)", Some("2027-01-01T14:00:00Z")),
            ("resets 4:41pm (UTC)", Some("2026-12-31T16:41:00Z")),
            ("resets Jan 2 at 12:30pm (Asia/Kolkata)", Some("2027-01-02T07:00:00Z")),
            ("resets 6:41pm", None),
            ("resets 6:41pm (Nowhere/Land)", None),
        ] {
            assert_eq!(
                reset_time(message, now),
                expected.map(|time| time.parse().unwrap()),
                "{message}"
            );
        }
    }
}
