//! Delivers the outbox to the sinks, each on a thread and under a lock of its own.

use std::thread;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use relay_config::Channel;

use crate::outbox::{Outbox, Sending};
use crate::{Alerts, Route};

/// After this, a flush starts no further delivery, so that a backlog does not hold up its caller.
const FLUSH_TIME_LIMIT: Duration = Duration::from_secs(10);
/// Slack takes about one message a second.
const SLACK_PACE: Duration = Duration::from_secs(1);

type Clock<'a> = &'a (dyn Fn() -> DateTime<Utc> + Sync);

impl Alerts {
    /// Delivers what is due. If another process is delivering, waits a limited time for it to
    /// finish.
    pub fn drain(&self) {
        let start = Instant::now();
        let due =
            || self.routes.iter().any(|route| self.store.read().due(route, Utc::now()).is_some());
        while due() && start.elapsed() < FLUSH_TIME_LIMIT {
            self.flush();
            thread::sleep(Duration::from_millis(10));
        }
    }

    pub(crate) fn flush_at(&self, clock: Clock) {
        let before = self.store.read();
        let mut outbox = before.clone();
        outbox.advance(&self.routes, clock());
        if outbox != before {
            self.change(|outbox| outbox.advance(&self.routes, clock()));
        }
        if self.routes.iter().any(|route| outbox.due(route, clock()).is_some()) {
            in_parallel(&self.routes, |route| self.deliver(route, clock));
        }
    }

    fn deliver(&self, route: &Route, clock: Clock) {
        let lock = self.store.sink_lock(&route.name);
        let may_send = |sending| match &lock {
            Ok(Some(_)) => true,
            Ok(None) => sending == Sending::Frozen,
            Err(_) => sending != Sending::Yes,
        };
        let start = Instant::now();
        let mut first = true;
        while start.elapsed() < FLUSH_TIME_LIMIT && self.store.read().due(route, clock()).is_some()
        {
            if !first && matches!(route.sink.channel, Channel::Slack(_)) {
                thread::sleep(SLACK_PACE);
            }
            let claim = |outbox: &mut Outbox| {
                let sending = outbox.sending(route, clock());
                let is_our_turn = may_send(sending) || (!first && sending == Sending::No);
                let due = outbox.due(route, clock()).filter(|_| is_our_turn)?;
                outbox.begin(route, clock());
                Some(due)
            };
            let Some((id, message)) = self.change(claim) else { return };
            first = false;
            if let Err(failure) = self.send(&route.sink.channel, &message) {
                tracing::warn!("the {} sink did not take a message: {}", route.name, failure.why);
                return self.change(|outbox| outbox.failed(route, id, &failure, clock()));
            }
            self.change(|outbox| outbox.delivered(route, id));
        }
    }

    /// Delivery goes on from memory when the outbox cannot be written.
    fn change<T>(&self, change: impl FnOnce(&mut Outbox) -> T) -> T {
        self.store.update(change).0
    }
}

pub(crate) fn in_parallel<T: Send>(routes: &[Route], work: impl Fn(&Route) -> T + Sync) -> Vec<T> {
    thread::scope(|scope| {
        let threads: Vec<_> = routes.iter().map(|route| scope.spawn(|| work(route))).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}
