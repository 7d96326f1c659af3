//! File events that bring the next pass forward. One that is missed only costs a poll.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use notify::{
    Config, Event, EventHandler, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher,
};
use relay_home::Home;
use relay_project::Project;

/// The names that matter in the checkout's top folder, and in a build's.
const NAMES: [&str; 6] = ["NEXT-STEPS.md", "queue", ".halt", ".stop", "relay.yaml", "result.json"];

/// Touched by the owner's commands, to wake every role.
const NUDGE: &str = "nudge";

pub(crate) struct Wake {
    watcher: Option<RecommendedWatcher>,
    woken: Arc<AtomicBool>,
    /// Each watched folder, with its inode and creation time. Those differ for a later folder of
    /// the same name.
    watched: HashMap<PathBuf, (u64, SystemTime)>,
}

impl Wake {
    /// For a role that no file event wakes.
    pub(crate) fn never() -> Self {
        Self { watcher: None, woken: Arc::default(), watched: HashMap::new() }
    }

    /// A relevant file event unparks the calling thread.
    pub(crate) fn on_file_events(checkout: &Path, home: &Home) -> Self {
        let woken = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&woken);
        let folders = whole_folders(checkout, home);
        let sleeper = std::thread::current();
        let handler = move |event: notify::Result<Event>| {
            let matters = |event: Event| event.paths.iter().any(|path| matters(path, &folders));
            if event.is_ok_and(matters) {
                flag.store(true, Ordering::SeqCst);
                sleeper.unpark();
            }
        };
        let watcher = change_watcher(handler).map(Some).unwrap_or_else(|error| {
            tracing::warn!("no file events ({error}), so changes are noticed on each poll; raise the system's limit");
            None
        });
        Self { watcher, woken, watched: HashMap::new() }
    }

    /// Watches what has appeared since the last call, and forgets the events so far.
    pub(crate) fn arm(&mut self, checkout: &Path, home: &Home) {
        if let Some(watcher) = &mut self.watcher {
            let builds = home.path("builds");
            let nudge = home.path(NUDGE);
            for folder in [&builds, &nudge] {
                // A folder that cannot be made is not watched, which only costs a poll.
                let _ = std::fs::create_dir_all(folder);
            }
            let whole = whole_folders(checkout, home)
                .into_iter()
                .chain([builds])
                .map(|folder| (folder, RecursiveMode::Recursive));
            for (folder, mode) in whole.chain([(checkout.to_owned(), RecursiveMode::NonRecursive)])
            {
                let identity = folder
                    .metadata()
                    .ok()
                    .and_then(|found| Some((found.ino(), found.created().ok()?)));
                let is_watched =
                    identity.is_some() && self.watched.get(&folder) == identity.as_ref();
                if !is_watched && watcher.watch(&folder, mode).is_ok() {
                    self.watched.extend(identity.map(|identity| (folder, identity)));
                }
            }
        }
        self.woken.store(false, Ordering::SeqCst);
    }

    pub(crate) fn woken(&self) -> bool {
        self.woken.load(Ordering::SeqCst)
    }
}

/// Makes a watcher that reports changes, but not reads.
pub(crate) fn change_watcher(handler: impl EventHandler) -> notify::Result<RecommendedWatcher> {
    RecommendedWatcher::new(handler, Config::default().with_event_kinds(EventKindMask::CORE))
}

/// Folders in which any change matters.
fn whole_folders(checkout: &Path, home: &Home) -> [PathBuf; 3] {
    [checkout.join("queue"), home.path("clone/refs/remotes"), home.path(NUDGE)]
}

fn matters(path: &Path, folders: &[PathBuf]) -> bool {
    let named = path.file_name().is_some_and(|name| NAMES.iter().any(|wanted| name == *wanted));
    let lock = path.extension().is_some_and(|extension| extension == "lock");
    named || (!lock && folders.iter().any(|folder| path.starts_with(folder)))
}

/// Wakes every role that is following.
pub fn nudge(project: &Project) {
    // Without the file, the roles wake at their next poll.
    let _ = relay_home::write_file(&project.home.path(NUDGE).join("now"), b"");
}
