//! Names from earlier releases, kept for programs that were written against them. Relay itself uses
//! none of them.

use std::time::Duration;

impl crate::Config {
    #[deprecated(note = "use `review_waits_on_forge` or `review_waits_without_forge`")]
    pub fn review_waits(&self, on_forge: bool) -> Duration {
        if on_forge { self.review_waits_on_forge() } else { self.review_waits_without_forge() }
    }
}
