//! The screen of `relay run`: log lines that scroll, above a live line for each brief.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use relay_project::Project;
use unicode_width::UnicodeWidthStr;

use crate::rows::BriefRow;
use crate::words::{BOLD, YELLOW, fit, is_live, paint, safe_line, table};
use crate::{Facts, Queue};

const MOST_LINES: usize = 12;
/// The paperwork is read when its ref's file changes, and this often in case git keeps the ref
/// elsewhere.
const READ_AT_LEAST: Duration = Duration::from_secs(5);

/// Standard output, shared by every role of a run. Copies draw on the same screen.
#[derive(Clone, Debug)]
pub struct Screen {
    area: Arc<Mutex<Area>>,
    /// It has a lock of its own, so that no log line waits for git.
    reading: Arc<Mutex<Option<CachedQueue>>>,
}

#[derive(Debug)]
struct Area {
    live: bool,
    lines: Vec<String>,
}

#[derive(Debug)]
struct CachedQueue {
    tip: Option<Vec<u8>>,
    at: Instant,
    queue: Result<Queue, String>,
}

impl Default for Screen {
    fn default() -> Self {
        Self::new()
    }
}

impl Screen {
    /// Live if standard output is a terminal that can move its cursor; otherwise it only prints
    /// lines.
    pub fn new() -> Self {
        Self {
            area: Arc::new(Mutex::new(Area { live: is_live(), lines: Vec::new() })),
            reading: Arc::default(),
        }
    }

    /// Prints a log line above the live area.
    pub fn line(&self, text: &str) {
        let mut area = locked(&self.area);
        let lines = area.lines.clone();
        area.draw(&format!("{text}\n"), lines);
    }

    /// Brings the live area up to date. It runs git only when the paperwork has moved.
    pub fn refresh(&self, project: &Project) {
        if !locked(&self.area).live {
            return;
        }
        let facts = Facts::with_queue(project, self.queue(project));
        let (columns, rows) = size();
        let checks_ahead = project.home.task_heartbeats("reviewer");
        let briefs = BriefRow::all(&facts, &checks_ahead, &|text| safe_line(project, text));
        // Leave the last column empty, since terminals differ on where the cursor is after a full
        // line.
        let lines = live_lines(
            briefs,
            facts.now,
            columns.saturating_sub(1),
            (rows / 2).clamp(1, MOST_LINES),
        );
        let mut area = locked(&self.area);
        if area.live && area.lines != lines {
            area.draw("", lines);
        }
    }

    /// Removes the live area for good. Lines are still printed.
    pub fn close(&self) {
        let mut area = locked(&self.area);
        area.draw("", Vec::new());
        area.live = false;
    }

    fn queue(&self, project: &Project) -> Result<Queue, String> {
        let tip =
            std::fs::read(project.git().dir().join("refs/remotes/origin").join(&project.paperwork))
                .ok();
        let mut reading = locked(&self.reading);
        reading.take_if(|last| {
            last.tip != tip
                || last.at.elapsed() > READ_AT_LEAST
                || last.failed_before_last_fetch(project)
        });
        let read = || CachedQueue {
            tip,
            at: Instant::now(),
            queue: Queue::pushed(project).map_err(|error| error.to_string()),
        };
        reading.get_or_insert_with(read).queue.clone()
    }
}

impl CachedQueue {
    fn failed_before_last_fetch(&self, project: &Project) -> bool {
        self.queue.is_err() && project.clone.age().is_some_and(|age| age < self.at.elapsed())
    }
}

impl Area {
    /// Replaces the live lines with `above` and then `lines`, in one write so that nothing
    /// flickers.
    fn draw(&mut self, above: &str, lines: Vec<String>) {
        let mut text = String::new();
        if !self.lines.is_empty() {
            // A terminal that was made narrower has wrapped what was drawn.
            let columns = size().0;
            let rows: usize =
                self.lines.iter().map(|line| line.width().div_ceil(columns).max(1)).sum();
            text += &format!("\r\x1b[{rows}A\x1b[J");
        }
        text += above;
        for line in &lines {
            let (number, rest) = line.split_at(line.find(' ').unwrap_or(line.len()));
            let style = if number.starts_with('#') { BOLD } else { YELLOW };
            text += &format!("{}{rest}\n", paint(number, style));
        }
        self.lines = lines;
        let mut out = io::stdout().lock();
        // A closed standard output must not stop the run.
        let _ = out.write_all(text.as_bytes()).and_then(|()| out.flush());
    }
}

/// At most `height` lines of at most `columns`. What is moving comes first.
pub(crate) fn live_lines(
    mut briefs: Vec<BriefRow>,
    now: DateTime<Utc>,
    columns: usize,
    height: usize,
) -> Vec<String> {
    briefs.retain(|row| !matches!(row.stage, "draft" | "delivered"));
    briefs.sort_by_key(|row| (row.status != "OPEN", row.stage == "queued"));
    let hidden = if briefs.len() > height { briefs.split_off(height - 1).len() } else { 0 };
    let cells =
        |row: &BriefRow| [row.cells(now, (columns / 5).min(36)), vec![row.detail.clone()]].concat();
    let mut lines = table(&briefs.iter().map(cells).collect::<Vec<_>>());
    if hidden > 0 {
        lines.push(format!("+{hidden} more"));
    }
    lines.iter().map(|line| fit(line, columns)).collect()
}

/// Columns and rows.
fn size() -> (usize, usize) {
    let size = rustix::termios::tcgetwinsize(io::stdout())
        .ok()
        .filter(|size| size.ws_col > 0 && size.ws_row > 0);
    size.map_or((80, 24), |size| (size.ws_col.into(), size.ws_row.into()))
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
