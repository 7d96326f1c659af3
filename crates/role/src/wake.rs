//! File events that bring the next pass forward. One that is missed only costs a poll.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};
use relay_project::Project;

/// The names that matter in the checkout's top folder, and in a build's.
const NAMES: [&str; 6] = ["NEXT-STEPS.md", "queue", ".halt", ".stop", "relay.yaml", "result.json"];

/// Touched by the owner's commands, to wake every role.
const NUDGE: &str = "nudge";

pub(crate) struct Wake {
    watcher: Option<RecommendedWatcher>,
    woken: Arc<AtomicBool>,
}

impl Wake {
    pub(crate) fn new(project: &Project, wanted: bool) -> Self {
        let woken = Arc::new(AtomicBool::new(false));
        let (flag, folders) = (Arc::clone(&woken), whole_folders(project));
        let handler = move |event: notify::Result<Event>| {
            let matters =
                |event: Event| !event.kind.is_access() && event.paths.iter().any(|path| matters(path, &folders));
            flag.fetch_or(event.is_ok_and(matters), Ordering::SeqCst);
        };
        let watcher = wanted.then(|| notify::recommended_watcher(handler)).transpose().unwrap_or_else(|error| {
            tracing::warn!("no file events ({error}), so changes are noticed on each poll; raise the system's limit");
            None
        });
        Self { watcher, woken }
    }

    /// Watches what has appeared since the last call, and forgets the events so far.
    pub(crate) fn arm(&mut self, project: &Project) {
        if let Some(watcher) = &mut self.watcher {
            let (builds, nudge) = (project.home.path("builds"), project.home.path(NUDGE));
            let _ = (std::fs::create_dir_all(&builds), std::fs::create_dir_all(&nudge));
            let _ = watcher.watch(&project.checkout, RecursiveMode::NonRecursive);
            for folder in whole_folders(project).iter().chain([&builds]) {
                let _ = watcher.watch(folder, RecursiveMode::Recursive);
            }
        }
        self.woken.store(false, Ordering::SeqCst);
    }

    pub(crate) fn woken(&self) -> bool {
        self.woken.load(Ordering::SeqCst)
    }
}

/// Folders in which any change matters.
fn whole_folders(project: &Project) -> [PathBuf; 3] {
    [project.checkout.join("queue"), project.home.path("clone/refs/remotes"), project.home.path(NUDGE)]
}

fn matters(path: &Path, folders: &[PathBuf]) -> bool {
    let named = path.file_name().is_some_and(|name| NAMES.iter().any(|wanted| name == *wanted));
    let lock = path.extension().is_some_and(|extension| extension == "lock");
    named || (!lock && folders.iter().any(|folder| path.starts_with(folder)))
}

/// Wakes every role that is following.
pub fn nudge(project: &Project) {
    let _ = relay_home::write_file(&project.home.path(NUDGE).join("now"), b"");
}
