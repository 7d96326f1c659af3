//! Ctrl-C and SIGTERM as a flag that loops look at.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

/// Asks for an end with no signal.
const FINISH: usize = usize::MAX;

/// Whether the process has been asked to end. Copies share the answer.
#[derive(Clone, Debug, Default)]
pub struct Signals(Arc<AtomicUsize>);

impl Signals {
    /// Catches SIGINT, SIGTERM and the SIGHUP of a closed terminal, unless that is ignored as under `nohup`.
    pub fn catch() -> Result<Self> {
        let signals = Self::default();
        let hangup = (!relay_process::ignores_hangup()).then_some(SIGHUP);
        for signal in [SIGINT, SIGTERM].into_iter().chain(hangup) {
            signal_hook::flag::register_usize(signal, Arc::clone(&signals.0), usize::try_from(signal)?)?;
        }
        Ok(signals)
    }

    /// Asks every loop to end, as a signal would.
    pub fn finish(&self) {
        let _ = self.0.compare_exchange(0, FINISH, Ordering::SeqCst, Ordering::SeqCst);
    }

    pub fn ending(&self) -> bool {
        self.0.load(Ordering::SeqCst) != 0
    }

    /// 128 plus the signal's number, if one came.
    pub fn exit_code(&self) -> Option<u8> {
        u8::try_from(self.0.load(Ordering::SeqCst)).ok().filter(|&signal| signal != 0).map(|signal| 128 + signal)
    }
}
