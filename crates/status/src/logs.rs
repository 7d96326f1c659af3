//! `relay logs`: an agent's output, or a role's, as a person reads it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use relay_home::Home;
use relay_project::Project;
use relay_protocol::BriefId;

use crate::ROLES;
use crate::words::{safe, safe_line};

const POLL: Duration = Duration::from_millis(100);

/// Whose logs are wanted.
enum Subject {
    Role(&'static str),
    Brief(BriefId),
    /// The build whose log is this one, and any that start after it.
    BuildsFrom(Option<PathBuf>),
}

/// How logs are shown.
#[derive(Clone, Copy, Debug, Default)]
pub struct LogOptions {
    /// Keep showing new lines until cancelled.
    pub follow: bool,
    /// Show an agent's events as JSON, as they were logged.
    pub raw: bool,
}

/// Writes the logs of the brief or role that `what` names, or else those of the newest build. A
/// closed pipe is not an error.
pub fn write_logs(
    project: &Project,
    what: Option<&str>,
    options: LogOptions,
    out: &mut dyn Write,
    cancel: &dyn Fn() -> bool,
) -> Result<()> {
    let LogOptions { follow, raw } = options;
    let home = &project.home;
    let subject = Subject::named(project, what)?;
    if !follow && subject.files(home).is_empty() {
        bail!("{}", subject.nothing_yet(home));
    }
    let titled = !raw && !matches!(subject, Subject::Role(_));
    let mut reader =
        Reader { project, follow, raw, titled, out, cancel, offsets: BTreeMap::new(), last: None };
    loop {
        for file in subject.files(home) {
            match reader.catch_up(&file) {
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(()),
                // The file was pruned after it was listed.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                shown => shown.with_context(|| format!("cannot show {}", file.display()))?,
            }
        }
        if !follow || cancel() {
            return Ok(());
        }
        std::thread::sleep(POLL);
    }
}

/// The last lines of the brief's newest log, as a person reads them. It is empty if there is none.
pub fn log_tail(project: &Project, id: &BriefId, lines: usize) -> String {
    const READ: u64 = 256 * 1024;
    let read = |path: PathBuf| -> io::Result<String> {
        let mut file = File::open(path)?;
        let start = file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(READ)))?;
        let mut bytes = Vec::new();
        file.take(READ).read_to_end(&mut bytes)?;
        // Only whole lines count, since part of a secret would not be recognised.
        let text = String::from_utf8_lossy(&bytes);
        let whole = text.split_inclusive('\n').skip(usize::from(start > 0));
        let whole = project.redact(&whole.filter(|line| line.ends_with('\n')).collect::<String>());
        Ok(whole.lines().filter_map(relay_agent::render_log_line).collect::<Vec<_>>().join("\n"))
    };
    let newest = listing(&project.home.brief_logs(&id.key())).pop();
    let text = newest.and_then(|path| read(path).ok()).unwrap_or_default();
    safe(project, &relay_protocol::last_lines(&text, lines))
}

impl Subject {
    fn named(project: &Project, what: Option<&str>) -> Result<Self> {
        let home = &project.home;
        let Some(what) = what.map(str::trim) else {
            return Ok(Self::BuildsFrom(builds(home).pop()));
        };
        let role = crate::all_roles()
            .find(|role| role.eq_ignore_ascii_case(what.trim_start_matches("relay-")));
        role.map(Self::Role).or_else(|| BriefId::parse(what).map(Self::Brief)).with_context(|| {
            format!(
                "\"{}\" is neither a brief nor a role\nhint: {}",
                safe_line(project, what),
                choices(home)
            )
        })
    }

    /// Oldest first.
    fn files(&self, home: &Home) -> Vec<PathBuf> {
        match self {
            Self::Role(role) => {
                Vec::from_iter(Some(home.role_log(role)).filter(|file| file.exists()))
            }
            Self::Brief(id) => listing(&home.brief_logs(&id.key())),
            Self::BuildsFrom(first) => builds(home)
                .into_iter()
                .filter(|file| {
                    first.as_ref().is_none_or(|first| start_order(file) >= start_order(first))
                })
                .collect(),
        }
    }

    fn nothing_yet(&self, home: &Home) -> String {
        match self {
            Self::Role(role) => {
                format!(
                    "{role} has logged nothing on this machine\nhint: `relay status` shows if it ran"
                )
            }
            Self::Brief(id) => {
                format!("#{id} has no log on this machine\nhint: {}", choices(home))
            }
            Self::BuildsFrom(_) => {
                "nothing has been built on this machine\nhint: `relay run` starts the queue".into()
            }
        }
    }
}

fn choices(home: &Home) -> String {
    let mut keys: Vec<String> = Vec::new();
    for key in builds(home).iter().rev().map(|file| brief_of(file)) {
        if keys.len() < 10 && !keys.contains(&key) {
            keys.push(key);
        }
    }
    let briefs = if keys.is_empty() { String::new() } else { format!(" ({})", keys.join(", ")) };
    format!("name a brief that has been built{briefs} or a role ({})", ROLES.join(", "))
}

fn listing(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// The log of every attempt at any brief, oldest first.
fn builds(home: &Home) -> Vec<PathBuf> {
    let all = listing(&home.brief_logs("")).into_iter().flat_map(|folder| listing(&folder));
    let mut builds: Vec<_> = all.filter(|file| name(file).contains("-attempt-")).collect();
    builds.sort_by_cached_key(|file| start_order(file));
    builds
}

/// Names start with the time; the brief only breaks a tie.
fn start_order(file: &Path) -> (String, String) {
    (name(file), brief_of(file))
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

fn brief_of(file: &Path) -> String {
    file.parent().map(name).unwrap_or_default()
}

struct Reader<'a> {
    project: &'a Project,
    follow: bool,
    raw: bool,
    /// Whether a line names each file before its text.
    titled: bool,
    out: &'a mut dyn Write,
    cancel: &'a dyn Fn() -> bool,
    offsets: BTreeMap<PathBuf, u64>,
    last: Option<PathBuf>,
}

impl Reader<'_> {
    fn catch_up(&mut self, path: &Path) -> io::Result<()> {
        let mut file = BufReader::new(File::open(path)?);
        let length = file.get_ref().metadata()?.len();
        let mut offset =
            self.offsets.get(path).copied().filter(|offset| *offset <= length).unwrap_or(0);
        file.seek(SeekFrom::Start(offset))?;
        let mut line = Vec::new();
        // When following, wait for the whole line. Part of a secret would not be recognised and
        // redacted.
        while file.read_until(b'\n', &mut line)? > 0
            && (line.ends_with(b"\n") || !self.follow)
            && !(self.cancel)()
        {
            offset += line.len() as u64;
            self.show(path, String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']))?;
            line.clear();
        }
        self.offsets.insert(path.into(), offset);
        self.out.flush()
    }

    fn show(&mut self, path: &Path, line: &str) -> io::Result<()> {
        // Redact first. Rendering shortens lines, and a secret that was cut would not be
        // recognised.
        let line = self.project.redact(line);
        let Some(text) = (if self.raw { Some(line) } else { relay_agent::render_log_line(&line) })
        else {
            return Ok(());
        };
        if self.titled && self.last.as_deref() != Some(path) {
            let gap = if self.last.replace(path.into()).is_some() { "\n" } else { "" };
            writeln!(
                self.out,
                "{gap}--- #{} {} ---",
                brief_of(path),
                name(path).trim_end_matches(".log")
            )?;
        }
        writeln!(self.out, "{}", safe(self.project, &text))
    }
}
