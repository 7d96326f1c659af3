//! Running one command to its end.

use std::fmt;
use std::fs::File;
use std::io::{self, PipeReader, Read, Write};
use std::ops::ControlFlow;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::footprint::Footprint;
use crate::output::{self, Lines, Stream, Tail};
use crate::sweep::{Sweep, SweepTarget, signal_group};
use crate::{Signal, Spec, platform};

const TICK: Duration = Duration::from_millis(25);
/// From the first signal to SIGKILL.
const GRACE: Duration = Duration::from_secs(2);
/// How long only the command's own group is signalled, before its descendants in other groups are
/// too.
const HEAD_START: Duration = Duration::from_millis(700);
const CHUNK: usize = 64 * 1024;

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    Silent,
    Cancelled,
    /// The caller's `on_line` asked for it.
    Stopped,
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited with code {code}"),
            Self::Signalled(signal) => write!(f, "was ended by signal {signal}"),
            Self::TimedOut => f.write_str("timed out"),
            Self::Silent => f.write_str("was silent for too long"),
            Self::Cancelled => f.write_str("was cancelled"),
            Self::Stopped => f.write_str("was stopped"),
        }
    }
}

/// A command that has ended, along with all its descendants.
#[derive(Clone, Debug)]
pub struct Finished {
    pub end: End,
    /// The last 8 KB of both streams, without terminal escapes.
    pub tail: String,
    pub took: Duration,
}

impl Finished {
    /// Whether it exited by itself, with code 0.
    pub fn ok(&self) -> bool {
        self.end == End::Exited(0)
    }
}

type OnLine<'a> = &'a mut dyn FnMut(Stream, &str) -> ControlFlow<()>;

/// Runs the command until it ends, passes a limit, or `cancel` returns true. `cancel` is called
/// every 25 ms. An error means that the command could not be started or watched.
pub fn run(spec: &Spec, cancel: &dyn Fn() -> bool) -> Result<Finished> {
    Running::start(spec)?.finish(spec, cancel, None)
}

/// Like [`run`], and hands each line to `on_line`, without its line ending and cut at 4 MB.
/// `Break` stops the command; what it prints while it stops is still handed over.
pub fn run_lines(
    spec: &Spec,
    cancel: &dyn Fn() -> bool,
    on_line: &mut dyn FnMut(Stream, &str) -> ControlFlow<()>,
) -> Result<Finished> {
    Running::start(spec)?.finish(spec, cancel, Some(on_line))
}

struct Pipe {
    stream: Stream,
    file: File,
    lines: Lines,
    open: bool,
}

/// A started command. Dropping it ends what is left of it, on a panic too.
pub(crate) struct Running {
    pub pid: u32,
    pub tail: Tail,
    sweep: Sweep,
    swept: bool,
    parent_monitor: Option<Child>,
    pipes: Vec<Pipe>,
    log: Option<File>,
    /// Becomes readable on exit, so that one `poll` waits for output and for the exit.
    exit_pipe: PipeReader,
    exit: Receiver<io::Result<ExitStatus>>,
    status: Option<io::Result<ExitStatus>>,
    started: Instant,
    last_output: Instant,
    stop_asked: bool,
}

impl Running {
    pub fn start(spec: &Spec) -> Result<Self> {
        let name = spec.program.display();
        ensure!(
            spec.dir.is_dir(),
            "cannot start {name}: the folder {} does not exist",
            spec.dir.display()
        );
        let log = spec.log.as_deref().map(output::open_log).transpose()?;
        let (exit_pipe, mut exit_writer) =
            io::pipe().context("cannot make a pipe; too many files may be open")?;
        let marker = spec.marker.unique_child();
        let spawned = spec.command(&marker).spawn();
        let mut child = spawned.with_context(|| {
            format!("cannot start {name}; check that it is installed and on PATH")
        })?;

        let pipe = |stream, fd: OwnedFd| Pipe {
            stream,
            file: fd.into(),
            lines: Lines::default(),
            open: true,
        };
        let stdout = child.stdout.take().map(|fd| pipe(Stream::Stdout, fd.into()));
        let stderr = child.stderr.take().map(|fd| pipe(Stream::Stderr, fd.into()));
        let footprints = Vec::from_iter(Footprint::record(&marker, child.id(), &spec.dir));
        let (report, exit) = mpsc::channel();
        let mut running = Self {
            pid: child.id(),
            tail: Tail::default(),
            sweep: Sweep::new(SweepTarget::Marked { marker, group: Some(child.id()), footprints }),
            swept: false,
            parent_monitor: None,
            pipes: stdout.into_iter().chain(stderr).collect(),
            log,
            exit_pipe,
            exit,
            status: None,
            started: Instant::now(),
            last_output: Instant::now(),
            stop_asked: false,
        };
        if let Some((mut stdin, bytes)) = child.stdin.take().zip(spec.stdin.clone()) {
            // A command need not read its input, so a broken pipe is no error.
            thread::spawn(move || stdin.write_all(&bytes));
        }
        thread::spawn(move || {
            // These fail only if nobody waits for the command any more.
            let _ = report.send(child.wait());
            let _ = exit_writer.write_all(b".");
        });
        if spec.end_with_parent {
            running.parent_monitor =
                Some(parent_monitor(running.pid).context("cannot start /bin/sh")?);
        }
        Ok(running)
    }

    pub fn finish(
        mut self,
        spec: &Spec,
        cancel: &dyn Fn() -> bool,
        mut on_line: Option<OnLine>,
    ) -> Result<Finished> {
        let cut_short = self.watch(spec, cancel, &mut on_line);
        let stopping = Instant::now();
        if self.status.is_none() {
            // List the descendants first. Once the command is gone, a child that dropped the marker
            // cannot be found.
            self.sweep.find_alive();
            let signal = match spec.first_signal {
                Signal::Terminate => rustix::process::Signal::TERM,
                Signal::Interrupt => rustix::process::Signal::INT,
            };
            signal_group(self.pid, signal);
            while self.status.is_none() && stopping.elapsed() < HEAD_START {
                self.read_output(TICK, &mut on_line);
            }
        }
        self.sweep.end(GRACE.saturating_sub(stopping.elapsed()));
        self.swept = true;

        // Read what is in the pipes, but do not wait until they close. A process that escaped the
        // sweep may keep them open.
        for _ in 0..1024 {
            if !self.read_output(Duration::ZERO, &mut on_line) {
                break;
            }
        }
        for index in 0..self.pipes.len() {
            self.deliver(index, &[], &mut on_line);
        }
        let end = match (cut_short, self.status.take()) {
            (Some(end), _) => end,
            (None, Some(status)) if !self.stop_asked => {
                let status = status.with_context(|| {
                    format!("cannot learn how {} ended", spec.program.display())
                })?;
                status.code().map_or_else(
                    || End::Signalled(status.signal().unwrap_or_default()),
                    End::Exited,
                )
            }
            (None, _) => End::Stopped,
        };
        Ok(Finished { end, tail: self.tail.text(), took: self.started.elapsed() })
    }

    /// Returns when the command exits, or with the reason for ending it. `Instant` stands still
    /// during sleep.
    fn watch(
        &mut self,
        spec: &Spec,
        cancel: &dyn Fn() -> bool,
        on_line: &mut Option<OnLine>,
    ) -> Option<End> {
        let mut last_cancel_check = Instant::now();
        loop {
            self.read_output(TICK.saturating_sub(last_cancel_check.elapsed()), on_line);
            if self.stop_asked {
                return Some(End::Stopped);
            } else if self.status.is_some() {
                return None;
            } else if self.started.elapsed() >= spec.timeout {
                return Some(End::TimedOut);
            } else if spec.silence.is_some_and(|limit| self.last_output.elapsed() >= limit) {
                return Some(End::Silent);
            } else if last_cancel_check.elapsed() >= TICK {
                if cancel() {
                    return Some(End::Cancelled);
                }
                last_cancel_check = Instant::now();
            }
        }
    }

    /// Waits for output or the exit, and takes one chunk from each stream. Returns whether there
    /// was any.
    fn read_output(&mut self, wait: Duration, on_line: &mut Option<OnLine>) -> bool {
        let open: Vec<usize> =
            (0..self.pipes.len()).filter(|&index| self.pipes[index].open).collect();
        let exit_pipe = self.status.is_none().then(|| self.exit_pipe.as_fd());
        let fds: Vec<_> =
            open.iter().map(|&index| self.pipes[index].file.as_fd()).chain(exit_pipe).collect();
        let ready = platform::readable(&fds, wait);
        let mut any = false;
        for (index, _) in open.into_iter().zip(ready).filter(|(_, ready)| *ready) {
            any = true;
            let mut chunk = [0; CHUNK];
            match self.pipes[index].file.read(&mut chunk) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                read => self.deliver(index, &chunk[..read.unwrap_or(0)], on_line),
            }
        }
        if self.status.is_none() {
            self.status = self.exit.try_recv().ok();
        }
        any
    }

    /// Passes a chunk on. An empty one is the end of its stream.
    fn deliver(&mut self, index: usize, bytes: &[u8], on_line: &mut Option<OnLine>) {
        let Pipe { stream, lines, open, .. } = &mut self.pipes[index];
        *open = !bytes.is_empty();
        if *open {
            self.last_output = Instant::now();
            self.tail.push(bytes);
            if let Some(log) = &self.log {
                // On a full disk the log is lost, but the command goes on.
                let _ = output::append(log, bytes);
            }
        }
        if let Some(on_line) = on_line {
            let mut emit = |line: &str| self.stop_asked |= on_line(*stream, line).is_break();
            if *open { lines.push(bytes, &mut emit) } else { lines.flush(&mut emit) }
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if !self.swept {
            self.sweep.end(GRACE);
        }
        if let Some(parent_monitor) = &mut self.parent_monitor {
            // These fail only if the process has already ended.
            let _ = parent_monitor.kill();
            let _ = parent_monitor.wait();
        }
    }
}

/// Starts a shell that ends `group` when its input closes. The kernel closes that input when this
/// process dies, even by SIGKILL.
fn parent_monitor(group: u32) -> io::Result<Child> {
    let script = r#"read line; kill -s TERM -- "-$1" && sleep 2 && kill -s KILL -- "-$1""#;
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", script, "relay-lifeline", &group.to_string()])
        .current_dir("/")
        .process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}
