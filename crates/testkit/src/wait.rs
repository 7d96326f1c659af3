//! Waiting for a condition, with a limit that only a broken test reaches.

use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(120);

/// Polls until `look` finds something, and panics with `what` if it never does.
#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        let began = Instant::now();
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        // A look that starts programs must leave the cores to what it waits for.
        let pause = began.elapsed() * 4;
        std::thread::sleep(pause.clamp(Duration::from_millis(25), Duration::from_millis(300)));
    }
}

/// Polls until `holds` is true.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}
