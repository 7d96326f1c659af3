//! Waits that a change of the calendar clock cannot stretch.
//!
//! The calendar can be put back, and the monotonic clock stands still while the machine sleeps. So
//! a wait is over as soon as either clock says so. One that ends early costs a pass, which then
//! decides again.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};

/// The end of a wait, on both clocks.
#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    time: DateTime<Utc>,
    set: Instant,
    length: Duration,
}

impl Deadline {
    /// A wait from now until `time`.
    pub fn at(time: DateTime<Utc>) -> Self {
        Self::counted_from(time, Utc::now(), Instant::now())
    }

    /// A wait until `time`, counted from the instant `set`, at which the calendar clock showed
    /// `calendar`.
    pub(crate) fn counted_from(time: DateTime<Utc>, calendar: DateTime<Utc>, set: Instant) -> Self {
        Self { time, set, length: (time - calendar).to_std().unwrap_or_default() }
    }

    /// How much of the wait is left.
    pub fn left(&self) -> Duration {
        self.left_at(Utc::now(), Instant::now())
    }

    /// When it ends, by the calendar as it is now.
    pub fn time(&self) -> DateTime<Utc> {
        let by_monotonic_clock = Utc::now() + self.left();
        // The original time is kept if it is still right, so that the text of a wait does not
        // change from pass to pass.
        if (self.time - by_monotonic_clock).num_seconds() < 1 {
            self.time
        } else {
            by_monotonic_clock
        }
    }

    fn left_at(&self, calendar: DateTime<Utc>, instant: Instant) -> Duration {
        let by_calendar = (self.time - calendar).to_std().unwrap_or_default();
        by_calendar.min(self.length.saturating_sub(instant - self.set))
    }
}

/// Whether a stored wait, which can be `longest` at most, ends further ahead than that. The clock
/// was then put back after it was stored, and the wait counts as over.
pub fn is_too_far_ahead(until: DateTime<Utc>, now: DateTime<Utc>, longest: Duration) -> bool {
    // Stored times are rounded to seconds.
    (until - now).to_std().is_ok_and(|left| left > longest.saturating_add(Duration::from_secs(1)))
}

/// How long ago a stored time was. If it is in the future because the clock was put back, it is
/// counted from when this process first saw it.
pub fn time_since(time: DateTime<Utc>) -> Duration {
    static FOUND_AHEAD: Mutex<BTreeMap<DateTime<Utc>, Instant>> = Mutex::new(BTreeMap::new());
    let mut found_ahead = FOUND_AHEAD.lock().unwrap_or_else(PoisonError::into_inner);
    let by_calendar = (Utc::now() - time).to_std().unwrap_or_else(|_| {
        found_ahead.entry(time).or_insert_with(Instant::now);
        Duration::ZERO
    });
    by_calendar.max(found_ahead.get(&time).map(Instant::elapsed).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;

    const MINUTE: Duration = Duration::from_mins(1);
    const NIGHT: TimeDelta = TimeDelta::hours(8);

    #[test]
    fn a_wait_ends_on_time_when_the_clock_is_put_back_and_after_sleep() {
        let now = Utc::now();
        let set = Instant::now();
        let deadline = Deadline::counted_from(now + 5 * MINUTE, now, set);
        assert_eq!(deadline.left_at(now + MINUTE, set + MINUTE), 4 * MINUTE);
        assert_eq!(deadline.left_at(now + MINUTE - NIGHT, set + MINUTE), 4 * MINUTE);
        assert_eq!(deadline.left_at(now + NIGHT, set + MINUTE), Duration::ZERO);
    }

    #[test]
    fn a_stored_time_cannot_be_further_ahead_than_its_longest_wait() {
        let now = Utc::now();
        assert!(is_too_far_ahead(now + NIGHT, now, MINUTE));
        assert!(!is_too_far_ahead(now + MINUTE, now, MINUTE));
        assert!(!is_too_far_ahead(now - NIGHT, now, MINUTE));
    }

    #[test]
    fn time_passes_for_a_stored_time_that_lies_ahead() {
        let ahead = Utc::now() + NIGHT;
        let first = time_since(ahead);
        std::thread::sleep(Duration::from_millis(2));
        assert!(first < MINUTE && time_since(ahead) > first);
        assert!(time_since(Utc::now() - MINUTE) >= MINUTE);
    }
}
