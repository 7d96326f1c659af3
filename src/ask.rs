//! Asks the person at the terminal.

use std::io::{self, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

/// Whether they say yes, which is what Enter alone means. The end of input and `cancel` mean no.
pub(crate) fn yes(question: &str, cancel: &dyn Fn() -> bool) -> io::Result<bool> {
    write!(io::stdout(), "{question} [Y/n] ")?;
    io::stdout().flush()?;
    let (send, answers) = mpsc::channel();
    // A signal that is caught does not end a read, so that is left to a thread.
    thread::spawn(move || send.send(io::stdin().lines().next()));
    while !cancel() {
        match answers.recv_timeout(Duration::from_millis(50)) {
            Ok(Some(line)) => return Ok(["", "y", "yes"].contains(&&*line?.trim().to_lowercase())),
            Err(RecvTimeoutError::Timeout) => {}
            Ok(None) | Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    Ok(false)
}
