//! Ctrl-C and SIGTERM as a flag that loops look at.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, Thread};
use std::time::Duration;

use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

/// The value that stands for a request to end that did not come from a signal.
const FINISH: usize = usize::MAX;

/// Whether the process has been asked to end. Copies share the answer.
#[derive(Clone, Debug, Default)]
pub struct Signals(Arc<AtomicUsize>, Arc<Mutex<Vec<Thread>>>);

impl Signals {
    /// Catches SIGINT, SIGTERM and the SIGHUP of a closed terminal, unless that is ignored as under
    /// `nohup`.
    pub fn catch() -> Result<Self> {
        let signals = Self::default();
        let hangup = (!relay_process::ignores_hangup()).then_some(SIGHUP);
        let caught: Vec<i32> = [SIGINT, SIGTERM].into_iter().chain(hangup).collect();
        for &signal in &caught {
            signal_hook::flag::register_usize(
                signal,
                Arc::clone(&signals.0),
                usize::try_from(signal)?,
            )?;
        }
        let mut arrivals = signal_hook::iterator::Signals::new(caught)?;
        let waker = signals.clone();
        thread::spawn(move || arrivals.forever().for_each(|_| waker.finish()));
        Ok(signals)
    }

    /// Asks every loop to end, as a signal would.
    pub fn finish(&self) {
        // If a signal came first, its number stays for the exit code.
        let _ = self.0.compare_exchange(0, FINISH, Ordering::SeqCst, Ordering::SeqCst);
        self.1.lock().unwrap_or_else(PoisonError::into_inner).iter().for_each(Thread::unpark);
    }

    /// Sleeps for at most `time`: until the process is asked to end, or this thread is unparked.
    pub fn park(&self, time: Duration) {
        let mut sleepers = self.1.lock().unwrap_or_else(PoisonError::into_inner);
        if sleepers.iter().all(|sleeper| sleeper.id() != thread::current().id()) {
            sleepers.push(thread::current());
        }
        drop(sleepers);
        if !self.ending() {
            thread::park_timeout(time);
        }
    }

    pub fn ending(&self) -> bool {
        self.0.load(Ordering::SeqCst) != 0
    }

    /// 128 plus the signal's number, if one came.
    pub fn exit_code(&self) -> Option<u8> {
        u8::try_from(self.0.load(Ordering::SeqCst))
            .ok()
            .filter(|&signal| signal != 0)
            .map(|signal| 128 + signal)
    }
}
