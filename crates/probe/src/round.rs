//! All the probes, once.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use anyhow::Result;
use relay_browser::Unavailable;
use relay_config::Probe;

use crate::ask::{Pending, Place, TICK, display_url, last_line};
use crate::judge;

/// What one probe found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// Its address without query or password, or its command.
    pub name: String,
    /// What a pass looked like, such as `200, 5120 bytes, 31 ms`.
    pub seen: String,
    pub failures: Vec<String>,
}

/// What each probe found, in the order of the settings.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Round {
    pub outcomes: Vec<Outcome>,
    /// A cancelled round says nothing about production, good or bad.
    pub cancelled: bool,
}

impl Round {
    /// Whether it ran to its end with no failure, as a round of no probes does.
    pub fn ok(&self) -> bool {
        !self.cancelled && self.outcomes.iter().all(|outcome| outcome.failures.is_empty())
    }

    /// A line for each probe that failed.
    pub fn failures(&self) -> Vec<String> {
        self.outcomes
            .iter()
            .filter(|outcome| !outcome.failures.is_empty())
            .map(Outcome::line)
            .collect()
    }

    /// A line for each probe, starting with `ok` or `FAIL`.
    pub fn lines(&self) -> Vec<String> {
        let word = |outcome: &Outcome| if outcome.failures.is_empty() { "ok  " } else { "FAIL" };
        self.outcomes
            .iter()
            .map(|outcome| format!("{} {}", word(outcome), outcome.line()))
            .collect()
    }
}

impl Outcome {
    /// Its name, and what it found.
    pub fn line(&self) -> String {
        let what =
            if self.failures.is_empty() { self.seen.clone() } else { self.failures.join("; ") };
        format!("{}: {what}", self.name).replace(char::is_control, " ")
    }
}

/// Runs the probes side by side. `cancel` is asked every 25 ms, on the caller's thread.
/// A page that could not be tried counts as failed; [`try_round`] tells the two apart.
pub fn round(probes: &[Probe], place: &Place, cancel: &dyn Fn() -> bool) -> Round {
    let (mut round, untried) = try_round(probes, place, cancel);
    round.outcomes.extend(untried);
    round
}

/// The round of the probes that could be tried, and the pages for which there was no browser.
/// Those say nothing about production.
pub fn try_round(
    probes: &[Probe],
    place: &Place,
    cancel: &dyn Fn() -> bool,
) -> (Round, Vec<Outcome>) {
    let stop = AtomicBool::new(false);
    let stopped = || stop.load(Ordering::Relaxed);
    thread::scope(|scope| {
        let runs: Vec<_> =
            probes.iter().map(|probe| scope.spawn(move || run(probe, place, &stopped))).collect();
        while !runs.iter().all(|run| run.is_finished()) {
            stop.fetch_or(cancel(), Ordering::Relaxed);
            thread::sleep(TICK);
        }
        let results = runs
            .into_iter()
            .map(|run| run.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        let (mut outcomes, mut untried) = (Vec::new(), Vec::new());
        for (probe, result) in probes.iter().zip(results) {
            let has_no_browser = result.as_ref().is_err_and(|error| error.is::<Unavailable>());
            let (seen, failures) =
                result.unwrap_or_else(|error| (String::new(), vec![format!("{error:#}")]));
            let list = if has_no_browser { &mut untried } else { &mut outcomes };
            list.push(Outcome { name: name(probe), seen, failures });
        }
        // A halt may have ended a probe's command since `cancel` was last asked.
        (Round { outcomes, cancelled: stopped() || cancel() }, untried)
    })
}

fn name(probe: &Probe) -> String {
    match probe {
        Probe::Url(probe) => display_url(&probe.url),
        Probe::Command { command, .. } => command.clone(),
        Probe::Page(probe) => format!("page {}", display_url(&probe.url)),
    }
}

fn run(probe: &Probe, place: &Place, cancel: &dyn Fn() -> bool) -> Result<(String, Vec<String>)> {
    match probe {
        Probe::Url(probe) => {
            let answer = Pending::start(probe.clone()).wait(cancel)?;
            let seen =
                format!("{}, {} bytes, {} ms", answer.status, answer.size, answer.took.as_millis());
            Ok((
                seen,
                judge(probe, &answer).into_iter().filter_map(|finding| finding.failure).collect(),
            ))
        }
        Probe::Page(probe) => {
            let failures = relay_browser::probe_page(probe, &place.marker, cancel)?;
            Ok(("it shows in the browser, with no uncaught error".into(), failures))
        }
        Probe::Command { command, timeout } => {
            let finished = relay_process::run(&place.spec(command, *timeout), cancel)?;
            let failure =
                (!finished.ok()).then(|| format!("{}{}", finished.end, last_line(&finished.tail)));
            Ok((finished.end.to_string(), failure.into_iter().collect()))
        }
    }
}
