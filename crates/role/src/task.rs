//! Work that a role does in the background, across its passes.

use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};

use relay_home::Pulse;

use crate::{PassContext, Signals};

/// A thread with a heartbeat of its own, so that it cannot hide that its role is frozen. The
/// switches stop it as they stop the role.
///
/// Dropping it stops the work and waits for that, unless the work is frozen.
#[derive(Debug)]
pub struct Task<T> {
    signals: Signals,
    pulse: Arc<Pulse>,
    result: Arc<OnceLock<T>>,
    thread: JoinHandle<()>,
}

impl<T: Send + Sync + 'static> Task<T> {
    /// `name` is a file name that no other task of the role has.
    pub fn start(
        context: &PassContext,
        name: &str,
        work: impl FnOnce(&PassContext) -> T + Send + 'static,
    ) -> Self {
        let (project, role) = (context.project.clone(), context.role);
        let patience = project.config.watchdog.silent_after;
        let pulse = Arc::new(project.home.start_task_heartbeat(role, name, patience));
        let signals = Signals::default();
        let result = Arc::new(OnceLock::new());
        let shared = (pulse.clone(), signals.clone(), result.clone());
        let thread = thread::spawn(move || {
            let (pulse, signals, result) = &shared;
            crate::log::ROLE.set(role);
            let context = PassContext { project: &project, take_over: false, role, pulse, signals };
            result.get_or_init(|| work(&context));
        });
        Self { signals, pulse, result, thread }
    }
}

impl<T> Task<T> {
    /// `None` until the work is done.
    pub fn result(&self) -> Option<&T> {
        self.result.get()
    }

    /// False once the work has ended, crashed or missed its heartbeat.
    pub fn is_at_work(&self) -> bool {
        self.result().is_none() && !self.thread.is_finished() && !self.pulse.last().is_overdue()
    }

    /// What the work last said that it was doing.
    pub fn doing(&self) -> String {
        self.pulse.last().doing
    }

    /// Asks the work to stop, and does not wait.
    pub fn cancel(&self) {
        self.signals.finish();
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.cancel();
        while self.is_at_work() {
            thread::sleep(std::time::Duration::from_millis(5));
        }
        self.pulse.remove();
    }
}
