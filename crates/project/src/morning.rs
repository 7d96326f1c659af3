//! Whether today's digest has gone out.

use anyhow::Result;
use chrono::{DateTime, Utc};

use crate::Project;

const SENT: &str = "digest-sent.json";

impl Project {
    pub fn digest_is_due(&self) -> bool {
        let sent: Option<DateTime<Utc>> = relay_home::read_json(&self.home.path(SENT));
        self.config
            .digest
            .at
            .is_some_and(|at| sent < Some(self.config.budget.last_at(at, Utc::now())))
    }

    pub fn note_digest_sent(&self) -> Result<()> {
        relay_home::write_json(&self.home.path(SENT), &Utc::now())
    }
}
