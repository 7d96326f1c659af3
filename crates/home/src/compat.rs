//! Names from earlier releases, kept for programs that were written against them. Relay itself uses
//! none of them.

use std::time::Duration;

use chrono::{DateTime, Utc};

use crate::{Home, Pulse, RunMode};

impl Home {
    #[deprecated(note = "use `start_heartbeat`")]
    pub fn pulse(&self, role: &str, patience: Duration, follow: bool) -> Pulse {
        self.start_heartbeat(role, patience, if follow { RunMode::Follow } else { RunMode::Once })
    }
}

impl Pulse {
    #[deprecated(note = "use `working` or `stuck`")]
    pub fn doing(&self, doing: &str, stuck: bool) {
        if stuck { self.stuck(doing, None) } else { self.working(doing, None) }
    }

    #[deprecated(note = "use `working` or `stuck`")]
    pub fn waiting(&self, doing: &str, stuck: bool, until: Option<DateTime<Utc>>) {
        if stuck { self.stuck(doing, until) } else { self.working(doing, until) }
    }
}
