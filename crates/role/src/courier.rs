//! Delivers alerts beside a role's work, whichever process raised them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use relay_project::Project;

/// The time between two looks at the outbox, and that time while it is empty and a file event would
/// tell of news.
const BUSY: Duration = Duration::from_millis(500);
const QUIET: Duration = Duration::from_secs(20);

/// Runs `work` while a thread delivers alerts, and delivers what is left before it returns.
pub fn with_courier<T>(project: &Project, work: impl FnOnce() -> T) -> T {
    let finished = AtomicBool::new(false);
    thread::scope(|scope| {
        let courier = scope.spawn(|| deliver(project, &|| finished.load(Ordering::SeqCst)));
        // Also on a panic, which would otherwise wait here for ever.
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        finished.store(true, Ordering::SeqCst);
        courier.thread().unpark();
        result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn deliver(project: &Project, is_finished: &dyn Fn() -> bool) {
    let (mut alerts, outbox) = (project.alerts.clone(), project.home.path("alerts"));
    let mut watcher = None;
    let mut is_first = true;
    while !is_finished() {
        // A short pass is over before it would pay to set one up.
        if !std::mem::take(&mut is_first) {
            watcher = watcher.or_else(unparker);
        }
        // The folder usually exists. If it cannot be made, it is polled instead of watched.
        let _ = watcher.as_ref().map(|_| std::fs::create_dir(&outbox));
        let is_watched = watcher
            .as_mut()
            .is_some_and(|watcher| watcher.watch(&outbox, RecursiveMode::NonRecursive).is_ok());
        // The owner may have fixed a sink's address since.
        if alerts.depth() > 0 && !alerts.failing_sinks().is_empty() {
            alerts = project.reopen().map_or(alerts, |project| project.alerts);
        }
        alerts.flush();
        if !is_finished() {
            thread::park_timeout(if is_watched && alerts.depth() == 0 { QUIET } else { BUSY });
        }
    }
    alerts.flush();
}

/// Unparks this thread when a file is replaced or removed.
fn unparker() -> Option<RecommendedWatcher> {
    let courier = thread::current();
    crate::wake::changes(move |_| courier.unpark()).ok()
}
