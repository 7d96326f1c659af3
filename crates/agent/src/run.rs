//! Starts an agent, follows its output, and ends it when it must not go on.

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use chrono::Utc;
use relay_process::{End, Spec, Stream, run_lines};

use crate::stream::Reader;
use crate::{Ending, Outcome, Progress, Provider, Request, claude, codex, judge, pi};

/// How long an objection waits for the result of a run that may be just about to end.
const LAST_CHANCE: Duration = Duration::from_secs(2);
/// How long Claude may stay alive after its result.
const LINGER: Duration = Duration::from_secs(5);

pub(crate) const NO_COMMAND: &str =
    "agent.provider is `command`, but there is no command. Set agent.command.";

/// Runs the agent to its end. `cancel` is asked many times a second; `on_progress` is called on
/// each change.
pub fn run(
    request: &Request,
    cancel: &dyn Fn() -> bool,
    on_progress: &mut dyn FnMut(&Progress),
) -> Outcome {
    let watch = RefCell::new(Watch::default());
    let ending = follow(request, &watch, cancel, on_progress);
    let read = watch.into_inner().read;
    let (usage, last_words, answer) =
        (read.usage(), read.last_words(), request.inquiry.as_ref().and_then(|_| read.answer()));
    Outcome { ending, usage, last_words, window: read.window, denied: read.denied, answer }
}

fn follow(
    request: &Request,
    watch: &RefCell<Watch>,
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
    let cancelled = Cell::new(false);
    let should_end = || {
        cancelled.set(cancel());
        cancelled.get() || watch.borrow_mut().has_waited_enough(request)
    };
    let mut shown = Progress::default();
    let finished = run_lines(&spec, &should_end, &mut |stream, line| {
        let flow = watch.borrow_mut().take_line(request, stream, line);
        let progress = watch.borrow().read.progress();
        if progress != shown {
            on_progress(&progress);
            shown = progress;
        }
        flow
    });
    let mut watch = watch.borrow_mut();
    match (finished.map(|finished| finished.end), watch.cut.take()) {
        (Err(error), _) => Ending::CannotStart(format!("{error:#}")),
        (Ok(End::Cancelled), _) if cancelled.get() => Ending::Cancelled,
        (Ok(End::Cancelled | End::Stopped), Some(cut)) => cut,
        (Ok(end), _) => judge::ending(request.provider, &watch.read, end, Utc::now()),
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
    let mut spec = match request.provider {
        Provider::Claude if request.prompt.len() > 10_000_000 => {
            return Err(Ending::Failed(
                "The prompt is over Claude Code's limit of 10 MB. Shorten the brief.".into(),
            ));
        }
        Provider::Codex if request.prompt.chars().count() > 1_048_000 => {
            return Err(Ending::Failed(
                "The prompt is over Codex's limit of a million characters. Shorten the brief."
                    .into(),
            ));
        }
        Provider::Claude => claude::spec(request, scratch).map_err(no_scratch)?,
        Provider::Codex => codex::spec(request, scratch).map_err(no_scratch)?,
        Provider::Pi => pi::spec(request, scratch).map_err(no_scratch)?,
        Provider::Command => {
            let command = request.command.as_deref().filter(|command| !command.trim().is_empty());
            let command = command.ok_or_else(|| Ending::CannotStart(NO_COMMAND.into()))?;
            let spec = Spec::shell(command, &request.dir, &request.marker, request.timeout);
            Spec { stdin: Some(request.prompt.clone().into_bytes()), ..spec }
        }
    };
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

#[derive(Default)]
struct Watch {
    read: Reader,
    objecting_since: Option<Instant>,
    concluded_since: Option<Instant>,
    /// The ending, once it was decided to end the agent. What it prints on its way out does not
    /// change that.
    cut: Option<Ending>,
}

impl Watch {
    fn take_line(&mut self, request: &Request, stream: Stream, line: &str) -> ControlFlow<()> {
        let steps = self.read.steps;
        self.read.read(request.provider, stream, line);
        if self.cut.is_none() && self.read.steps > steps {
            self.concluded_since = None;
            self.cut = judge::objection(request, &self.read);
        }
        if self.cut.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn has_waited_enough(&mut self, request: &Request) -> bool {
        let objection = judge::objection(request, &self.read);
        // A command may well run Claude and then carry on with work of its own.
        let concluded = request.provider == Provider::Claude && self.read.conclusion.is_some();
        if held_for(&mut self.objecting_since, objection.is_some()) >= LAST_CHANCE {
            self.cut = objection;
        } else if held_for(&mut self.concluded_since, concluded) >= LINGER {
            self.cut = Some(judge::ending(request.provider, &self.read, End::Stopped, Utc::now()));
        }
        self.cut.is_some()
    }
}

/// How long a condition has been true without a break.
fn held_for(since: &mut Option<Instant>, holds: bool) -> Duration {
    *since = holds.then(|| since.unwrap_or_else(Instant::now));
    since.map_or(Duration::ZERO, |since| since.elapsed())
}
