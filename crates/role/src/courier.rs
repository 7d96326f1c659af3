//! Delivers alerts beside a role's work, whichever process raised them.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use relay_project::Project;

/// How often the outbox is checked. The longer time applies while it is empty and is watched for
/// file events.
const BUSY_POLL: Duration = Duration::from_millis(500);
const QUIET_POLL: Duration = Duration::from_secs(20);

/// Runs `work` while a thread delivers alerts, and delivers what is left before it returns.
pub fn with_courier<T>(project: &Project, work: impl FnOnce() -> T) -> T {
    let finished = AtomicBool::new(false);
    thread::scope(|scope| {
        let courier = scope.spawn(|| deliver(project, &|| finished.load(Ordering::SeqCst)));
        // A panic is caught so that the thread is stopped. Otherwise the scope would wait for it
        // forever.
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        finished.store(true, Ordering::SeqCst);
        courier.thread().unpark();
        result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn deliver(project: &Project, is_finished: &dyn Fn() -> bool) {
    let mut alerts = project.alerts.clone();
    let outbox = project.home.path("alerts");
    let mut watcher = None;
    while !is_finished() {
        let is_watched = watcher.as_mut().is_some_and(|watcher| watch_outbox(watcher, &outbox));
        // The owner may have fixed a sink's address since.
        if alerts.depth() > 0 && !alerts.failing_sinks().is_empty() {
            alerts = project.reopen().map_or(alerts, |project| project.alerts);
        }
        alerts.flush();
        if !is_finished() {
            thread::park_timeout(if is_watched && alerts.depth() == 0 {
                QUIET_POLL
            } else {
                BUSY_POLL
            });
        }
        // The watcher is made only after the first wait, so that a short pass does not pay for it.
        if !is_finished() {
            watcher = watcher.or_else(new_watcher);
        }
    }
    alerts.flush();
}

/// Returns whether the folder is now watched.
fn watch_outbox(watcher: &mut RecommendedWatcher, outbox: &Path) -> bool {
    // The folder usually exists. If it cannot be made, it is polled instead of watched.
    let _ = std::fs::create_dir(outbox);
    watcher.watch(outbox, RecursiveMode::NonRecursive).is_ok()
}

/// Makes a watcher that unparks this thread when a file is replaced or removed.
fn new_watcher() -> Option<RecommendedWatcher> {
    let courier = thread::current();
    crate::wake::change_watcher(move |_| courier.unpark()).ok()
}
