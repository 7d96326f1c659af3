//! Starts an agent, follows its output, and ends it when it must not go on.

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use chrono::Utc;
use relay_process::{End, Spec, Stream, run_lines};

use crate::providers::adapter;
use crate::state::RunState;
use crate::{Ending, Outcome, Progress, Request, judge};

/// How long Relay waits before it stops a run, in case the run is just about to end by itself.
const GRACE: Duration = Duration::from_secs(2);
/// How long an agent that lingers may stay alive after its result.
const LINGER: Duration = Duration::from_secs(5);

/// Runs the agent to its end. `cancel` is asked many times a second; `on_progress` is called on
/// each change.
pub fn run(
    request: &Request,
    cancel: &dyn Fn() -> bool,
    on_progress: &mut dyn FnMut(&Progress),
) -> Outcome {
    run_wrapped(request, &|spec, _| Ok(spec), cancel, on_progress)
}

/// Gives the process that is started in place of the agent's own. The path is a folder of files
/// that the agent must be able to read.
pub type Wrap<'a> = &'a dyn Fn(Spec, &Path) -> anyhow::Result<Spec>;

/// Like [`run`], for an agent that runs inside something, such as a sandbox.
pub fn run_wrapped(
    request: &Request,
    wrap: Wrap,
    cancel: &dyn Fn() -> bool,
    on_progress: &mut dyn FnMut(&Progress),
) -> Outcome {
    let supervisor = RefCell::new(Supervisor::default());
    let ending = follow(request, wrap, &supervisor, cancel, on_progress);
    let state = supervisor.into_inner().state;
    Outcome {
        ending,
        usage: state.usage(),
        last_words: state.last_words(),
        answer: request.inquiry.as_ref().and_then(|_| state.answer()),
        window: state.window,
        denied: state.denied,
    }
}

fn follow(
    request: &Request,
    wrap: Wrap,
    supervisor: &RefCell<Supervisor>,
    cancel: &dyn Fn() -> bool,
    on_progress: &mut dyn FnMut(&Progress),
) -> Ending {
    let scratch = match tempfile::Builder::new().prefix("relay-agent-").tempdir() {
        Ok(scratch) => scratch,
        Err(error) => return no_scratch(error),
    };
    let spec = match spec(request, scratch.path()) {
        Ok(_) if cancel() => return Ending::Cancelled,
        Ok(spec) => spec,
        Err(refusal) => return refusal,
    };
    let spec = match wrap(spec, scratch.path()) {
        Ok(spec) => spec,
        Err(error) => return Ending::CannotStart(format!("{error:#}")),
    };
    let cancelled = Cell::new(false);
    let should_end = || {
        cancelled.set(cancel());
        cancelled.get() || supervisor.borrow_mut().has_waited_enough(request)
    };
    let mut shown = Progress::default();
    let finished = run_lines(&spec, &should_end, &mut |stream, line| {
        let flow = supervisor.borrow_mut().take_line(request, stream, line);
        let progress = supervisor.borrow().state.progress();
        if progress != shown {
            on_progress(&progress);
            shown = progress;
        }
        flow
    });
    let mut supervisor = supervisor.borrow_mut();
    match (finished.map(|finished| finished.end), supervisor.forced_ending.take()) {
        (Err(error), _) => Ending::CannotStart(format!("{error:#}")),
        (Ok(End::Cancelled), _) if cancelled.get() => Ending::Cancelled,
        (Ok(End::Cancelled | End::Stopped), Some(forced_ending)) => forced_ending,
        (Ok(end), _) => judge::ending(request.provider, &supervisor.state, end, Utc::now()),
    }
}

fn no_scratch(error: std::io::Error) -> Ending {
    Ending::CannotStart(format!(
        "The temporary folder cannot be written to: {error}. Check TMPDIR and the disk."
    ))
}

fn spec(request: &Request, scratch: &Path) -> Result<Spec, Ending> {
    if request.max_usd.is_some_and(|usd| usd <= 0.0) {
        return Err(Ending::OverBudget);
    }
    let adapter = adapter(request.provider);
    if let Some(refusal) = adapter.refusal(request) {
        return Err(refusal);
    }
    let mut spec = adapter.spec(request, scratch).map_err(no_scratch)?;
    // The provider's own variables come last, and so win.
    spec.env.splice(..0, request.env.iter().cloned());
    spec.env_remove.extend(request.env_remove.iter().cloned());
    Ok(Spec {
        silence: Some(request.silence),
        log: Some(request.log.clone()),
        end_with_parent: true,
        ..spec
    })
}

/// Follows a run, and decides when Relay ends it.
#[derive(Default)]
struct Supervisor {
    state: RunState,
    stop_wanted_since: Option<Instant>,
    concluded_since: Option<Instant>,
    /// The ending, once it was decided to end the agent. What it prints on its way out does not
    /// change that.
    forced_ending: Option<Ending>,
}

impl Supervisor {
    fn take_line(&mut self, request: &Request, stream: Stream, line: &str) -> ControlFlow<()> {
        let steps = self.state.steps;
        self.state.read_line(request.provider, stream, line);
        if self.forced_ending.is_none() && self.state.steps > steps {
            self.concluded_since = None;
            self.forced_ending = judge::reason_to_stop(request, &self.state);
        }
        if self.forced_ending.is_some() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }

    fn has_waited_enough(&mut self, request: &Request) -> bool {
        let reason = judge::reason_to_stop(request, &self.state);
        let concluded = adapter(request.provider).may_linger() && self.state.conclusion.is_some();
        if reason.is_none() {
            self.stop_wanted_since = None;
        }
        if !concluded {
            self.concluded_since = None;
        }
        if reason.is_some() && start_or_read(&mut self.stop_wanted_since) >= GRACE {
            self.forced_ending = reason;
        } else if concluded && start_or_read(&mut self.concluded_since) >= LINGER {
            self.forced_ending =
                Some(judge::ending(request.provider, &self.state, End::Stopped, Utc::now()));
        }
        self.forced_ending.is_some()
    }
}

/// The time on a timer, which is started if it is not running.
fn start_or_read(timer: &mut Option<Instant>) -> Duration {
    timer.get_or_insert_with(Instant::now).elapsed()
}
