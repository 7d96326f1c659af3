//! What is open, what has still to be sent, and when each sink is next tried. No I/O; the time is
//! handed in.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};

use serde::{Deserialize, Serialize};

use crate::Route;
use crate::message::{Event, Level, Message, Open};
use crate::send::{AfterFailure, Failure};

pub(crate) const CAPACITY: usize = 200;
const KEEP: TimeDelta = TimeDelta::days(7);
const REMIND_AFTER: TimeDelta = TimeDelta::hours(1);
const FIRST_DELAY: Duration = Duration::from_secs(5);
const LONGEST_DELAY: Duration = Duration::from_mins(10);
const LONGEST_RETRY_AFTER: Duration = Duration::from_hours(1);
/// Far longer than any delivery takes. A process that began one so long ago is frozen.
const FROZEN_AFTER: TimeDelta = TimeDelta::minutes(2);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Outbox {
    causes: Vec<Cause>,
    queue: Vec<Queued>,
    sinks: BTreeMap<String, SinkState>,
    next_id: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Cause {
    open: Open,
    /// When it was last queued; none if there was no sink then.
    announced: Option<DateTime<Utc>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Queued {
    id: u64,
    message: Message,
    /// The sinks that have still to get it.
    owed: BTreeSet<String>,
    /// The sinks that refused this particular message. For those, it is tried after all other
    /// messages.
    refused: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct SinkState {
    /// A digest of the sink's settings. The other fields are reset when they change.
    settings: String,
    failures: u32,
    failed_at: Option<DateTime<Utc>>,
    not_before: Option<DateTime<Utc>>,
    gone: bool,
    trouble: Option<String>,
    sending_since: Option<DateTime<Utc>>,
}

impl SinkState {
    /// A delay that has not begun yet, or is longer than any that is ever set, means that the clock
    /// was put back.
    fn is_delayed(&self, now: DateTime<Utc>) -> bool {
        let has_begun = self.failed_at.is_none_or(|time| time <= now);
        has_begun
            && self
                .not_before
                .is_some_and(|until| now < until && until <= now + LONGEST_RETRY_AFTER)
    }
}

/// Whether a delivery to a sink is under way, as far as the outbox knows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sending {
    No,
    Yes,
    Frozen,
}

impl Outbox {
    pub fn open(&self) -> impl Iterator<Item = &Open> {
        self.causes.iter().map(|cause| &cause.open)
    }

    pub fn undelivered(&self, routes: &[Route]) -> impl Iterator<Item = &Message> {
        let owed = |queued: &&Queued| routes.iter().any(|route| queued.owed.contains(&route.name));
        self.queue.iter().filter(owed).map(|queued| &queued.message)
    }

    pub fn raise(
        &mut self,
        cause: &str,
        level: Level,
        text: &str,
        routes: &[Route],
        now: DateTime<Utc>,
    ) -> bool {
        let earlier = self.causes.iter_mut().find(|known| known.open.cause == cause);
        let since = earlier.as_ref().map_or(now, |known| known.open.since);
        if let Some(known) = earlier.filter(|known| known.open.level >= level) {
            known.open.text = text.to_owned();
            return false;
        }
        self.causes.retain(|known| known.open.cause != cause);
        let open = Open { cause: cause.to_owned(), level, text: text.to_owned(), since };
        self.causes.push(Cause { open, announced: (!routes.is_empty()).then_some(now) });
        self.causes.sort_by_key(|known| known.open.since);
        // Urgent messages overtake others, so an older, less urgent message on this cause would
        // arrive later and mislead.
        self.queue.retain(|queued| queued.message.cause != cause || queued.message.level >= level);
        self.queue(Message::new(Event::Alert, cause, level, text, now), routes);
        true
    }

    /// Records an alert that has already been sent to the owner.
    pub fn record_as_sent(&mut self, cause: &str, level: Level, text: &str, now: DateTime<Utc>) {
        if !self.open().any(|open| open.cause == cause) {
            let open = Open { cause: cause.to_owned(), level, text: text.to_owned(), since: now };
            self.causes.push(Cause { open, announced: Some(now) });
        }
    }

    pub fn close(
        &mut self,
        cause: &str,
        recovery: Option<&str>,
        routes: &[Route],
        now: DateTime<Utc>,
    ) {
        let Some(index) = self.causes.iter().position(|known| known.open.cause == cause) else {
            return;
        };
        let known = self.causes.remove(index);
        self.queue.retain(|queued| {
            queued.message.cause != cause || queued.message.event != Event::Reminder
        });
        if let Some(text) = recovery.filter(|_| known.announced.is_some()) {
            self.queue(Message::new(Event::Recovery, cause, known.open.level, text, now), routes);
        }
    }

    pub fn queue(&mut self, message: Message, routes: &[Route]) {
        let has_backlog = |route: &Route| {
            self.queue.iter().any(|queued| {
                queued.message.cause == message.cause && queued.owed.contains(&route.name)
            })
        };
        let wanted = routes.iter().filter(|route| route.sink.level <= message.rank());
        // Reminders do not pile up behind a sink that is down.
        let wanted = wanted.filter(|route| message.event != Event::Reminder || !has_backlog(route));
        let owed: BTreeSet<_> = wanted.map(|route| route.name.clone()).collect();
        if owed.is_empty() {
            return;
        }
        self.next_id += 1;
        self.queue.push(Queued { id: self.next_id, message, owed, refused: BTreeSet::new() });
        if self.queue.len() > CAPACITY {
            // The newest message is kept. The older ones may wait only for a dead sink, and
            // must not crowd out messages for the others.
            let older = self.queue.iter().take(CAPACITY);
            let least_important = older.min_by_key(|queued| (queued.message.rank(), queued.id));
            let dropped = least_important.map(|queued| queued.id);
            self.queue.retain(|queued| Some(queued.id) != dropped);
        }
    }

    /// Queues the reminders that are due and the alerts that had no sink, and drops stale
    /// messages.
    pub fn advance(&mut self, routes: &[Route], now: DateTime<Utc>) {
        self.queue.retain(|queued| now - queued.message.at < KEEP);
        let mut due = Vec::new();
        for Cause { open, announced } in self.causes.iter_mut().filter(|_| !routes.is_empty()) {
            let event = match *announced {
                None => Event::Alert,
                Some(last) if open.level == Level::Urgent && (now - last).abs() >= REMIND_AFTER => {
                    Event::Reminder
                }
                Some(_) => continue,
            };
            *announced = Some(now);
            due.push(Message::new(event, &open.cause, open.level, &open.text, now));
        }
        for message in due {
            self.queue(message, routes);
        }
    }

    /// The message to send to this sink now, and its id.
    pub fn due(&self, route: &Route, now: DateTime<Utc>) -> Option<(u64, Message)> {
        if self.state(route).is_some_and(|state| state.gone || state.is_delayed(now)) {
            return None;
        }
        let owed = self.queue.iter().filter(|queued| queued.owed.contains(&route.name));
        let order = |queued: &&Queued| {
            (queued.refused.contains(&route.name), Reverse(queued.message.rank()), queued.id)
        };
        owed.min_by_key(order).map(|queued| (queued.id, queued.message.clone()))
    }

    pub fn sending(&self, route: &Route, now: DateTime<Utc>) -> Sending {
        match self.state(route).and_then(|state| state.sending_since) {
            None => Sending::No,
            Some(since) if (now - since).abs() < FROZEN_AFTER => Sending::Yes,
            Some(_) => Sending::Frozen,
        }
    }

    pub fn begin(&mut self, route: &Route, now: DateTime<Utc>) {
        self.state_mut(route).sending_since = Some(now);
    }

    pub fn delivered(&mut self, route: &Route, id: u64) {
        self.clear_retry_delay(route);
        self.queue.retain_mut(|queued| {
            if queued.id == id {
                queued.owed.remove(&route.name);
            }
            !queued.owed.is_empty()
        });
    }

    pub fn failed(&mut self, route: &Route, id: u64, failure: &Failure, now: DateTime<Utc>) {
        let state = self.state_mut(route);
        let growing = (FIRST_DELAY * 2_u32.pow(state.failures.min(10))).min(LONGEST_DELAY);
        let delay = match failure.verdict {
            AfterFailure::RetryAfter(delay) => {
                delay.clamp(Duration::from_millis(100), LONGEST_RETRY_AFTER)
            }
            AfterFailure::Retry | AfterFailure::Refused | AfterFailure::Gone => growing,
        };
        state.failures = state.failures.saturating_add(1);
        state.failed_at = Some(now);
        state.not_before = Some(now + delay);
        state.gone = failure.verdict == AfterFailure::Gone;
        state.trouble = Some(failure.why.clone());
        state.sending_since = None;
        if failure.verdict == AfterFailure::Refused
            && let Some(queued) = self.queue.iter_mut().find(|queued| queued.id == id)
        {
            queued.refused.insert(route.name.clone());
        }
    }

    pub fn clear_retry_delay(&mut self, route: &Route) {
        self.sinks.remove(&route.name);
    }

    pub fn trouble(&self, route: &Route) -> Option<&str> {
        self.state(route)?.trouble.as_deref()
    }

    fn state(&self, route: &Route) -> Option<&SinkState> {
        self.sinks.get(&route.name).filter(|state| state.settings == digest(route))
    }

    fn state_mut(&mut self, route: &Route) -> &mut SinkState {
        let state = self.sinks.entry(route.name.clone()).or_default();
        let settings = digest(route);
        if state.settings != settings {
            *state = SinkState { settings, ..SinkState::default() };
        }
        state
    }
}

/// A hash of the sink's settings. It is long enough to show a change, but too short to help guess a
/// password.
fn digest(route: &Route) -> String {
    sha1_smol::Sha1::from(format!("{:?}", route.sink.channel)).digest().to_string()[..6].to_owned()
}
