//! Asks for a merge until the forge gives an answer that waiting will not change.

use std::time::{Duration, Instant};

use crate::Merging;

/// Calls `ask`, with `pause` between two calls, until it has a final answer.
///
/// `ask` is given the time since the first call. It returns `None` while it waits for something
/// with a time limit of its own, such as CI. [`Merging::Later`] is final only after `patience`. An
/// error from either function ends the loop.
pub fn retry_merge<E>(
    patience: Duration,
    mut ask: impl FnMut(Duration) -> Result<Option<Merging>, E>,
    mut pause: impl FnMut() -> Result<(), E>,
) -> Result<Merging, E> {
    let started = Instant::now();
    loop {
        match ask(started.elapsed())? {
            None => {}
            Some(Merging::Later(_)) if started.elapsed() < patience => {}
            Some(answer) => return Ok(answer),
        }
        pause()?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_is_asked_again_only_while_patience_lasts() {
        let later = Merging::Later("busy".into());
        for (patience, expected) in [(Duration::MAX, &Merging::Queued), (Duration::ZERO, &later)] {
            let mut answers = [None, Some(later.clone()), Some(Merging::Queued)].into_iter();
            let answer = retry_merge(patience, |_| answers.next().ok_or(()), || Ok(()));
            assert_eq!(answer.as_ref(), Ok(expected));
        }
    }

    #[test]
    fn a_pause_that_is_stopped_ends_the_loop() {
        assert_eq!(retry_merge(Duration::MAX, |_| Ok(None), || Err("stopped")), Err("stopped"));
    }
}
