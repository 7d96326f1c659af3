//! The parts of the night routine. Each is off until it is set.

use std::path::PathBuf;

use crate::error::Result;
use crate::field::{Field, Section};

/// `docs/routine.md` says what each means.
#[derive(Clone, Debug)]
pub struct Routine {
    pub board: Option<Board>,
    pub stages: Option<Stages>,
    pub specialists: Vec<Rule>,
    pub security_scan: bool,
    pub memory: Option<Memory>,
    /// The branch of the agent log, and of what the routine has finished.
    pub log_branch: String,
}

/// A GitHub project.
#[derive(Clone, Debug, Default)]
pub struct Board {
    pub owner: String,
    pub number: u32,
    /// The field whose options are the columns.
    pub field: String,
    pub ready: String,
    pub in_progress: String,
    pub done: String,
    pub blocked: String,
    /// Authors whose cards are accepted although they cannot write to the repository.
    pub authors: Vec<String>,
    pub bug_labels: Vec<String>,
}

/// Each stage's model, and how many stages may write code in a night.
#[derive(Clone, Debug, Default)]
pub struct Stages {
    pub triage: Option<String>,
    pub review: Option<String>,
    pub feature: Option<String>,
    pub qa: Option<String>,
    pub per_night: u32,
}

/// A rule that assigns briefs to a specialist.
#[derive(Clone, Debug, Default)]
pub struct Rule {
    pub name: String,
    pub model: Option<String>,
    pub labels: Vec<String>,
    pub paths: Vec<String>,
    pub words: Vec<String>,
}

/// The folder of notes that agents keep between nights, called the vault.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    pub vault: PathBuf,
    /// Where it is cloned from, if it is missing.
    pub remote: Option<String>,
    /// The most bytes of it in a prompt.
    pub limit: usize,
}

impl Default for Routine {
    fn default() -> Self {
        let log_branch = "relay/log".into();
        Self {
            board: None,
            stages: None,
            specialists: Vec::new(),
            security_scan: false,
            memory: None,
            log_branch,
        }
    }
}

impl Routine {
    /// Whether the role has anything to do. Specialists need none.
    pub fn is_on(&self) -> bool {
        self.board.is_some() || self.stages.is_some() || self.security_scan || self.memory.is_some()
    }
}

pub(crate) fn read(top: &Section) -> Result<Routine> {
    Ok(Routine {
        board: top.get("board", board)?,
        stages: top.or("stages", stages, None)?,
        specialists: top.list("specialists", rule)?,
        security_scan: top.or("security_scan", Field::flag, false)?,
        memory: top.get("memory", memory)?,
        log_branch: top.or("log_branch", Field::branch, Routine::default().log_branch)?,
    })
}

fn board(field: &Field) -> Result<Board> {
    let section = field.section(&[
        "project",
        "field",
        "ready",
        "in_progress",
        "done",
        "blocked",
        "authors",
        "bug_labels",
    ])?;
    let hint = "write `project: OWNER/NUMBER`, or paste the project's address";
    let project = section.field("project").ok_or_else(|| field.error("has no project", hint))?;
    let address = project.text()?;
    let short = ["/users/", "/orgs/"]
        .iter()
        .find_map(|kind| address.split_once(kind))
        .map_or(&*address, |(_, rest)| rest);
    let mut parts = short.trim().split(['/', '?']).filter(|part| *part != "projects");
    let owner = parts.next();
    let number = parts.next().and_then(|number| number.parse().ok());
    let (owner, number) = owner.zip(number).ok_or_else(|| project.bad("a project", hint))?;
    let name = |key: &str, defaults: &str| section.or(key, Field::text, defaults.into());
    let board = Board {
        owner: owner.into(),
        number,
        field: name("field", "Status")?,
        ready: name("ready", "Ready")?,
        in_progress: name("in_progress", "In Progress")?,
        done: name("done", "Done")?,
        blocked: name("blocked", "Blocked")?,
        authors: section
            .list("authors", |field| Ok(field.text()?.trim_start_matches('@').into()))?,
        bug_labels: section.or(
            "bug_labels",
            |field| field.list(Field::text),
            vec!["bug".into()],
        )?,
    };
    if [&board.in_progress, &board.done, &board.blocked]
        .iter()
        .any(|name| name.eq_ignore_ascii_case(&board.ready))
    {
        return Err(field.error(
            "would move cards into the column that it takes them from",
            "give `ready` a column of its own",
        ));
    }
    Ok(board)
}

fn stages(field: &Field) -> Result<Option<Stages>> {
    if !field.is_map() {
        return Ok(field.flag()?.then(|| Stages { per_night: 1, ..Stages::default() }));
    }
    let section = field.section(&["triage", "review", "feature", "qa", "per_night"])?;
    Ok(Some(Stages {
        triage: section.get("triage", Field::argument)?,
        review: section.get("review", Field::argument)?,
        feature: section.get("feature", Field::argument)?,
        qa: section.get("qa", Field::argument)?,
        per_night: section.or("per_night", Field::count, 1)?,
    }))
}

fn rule(field: &Field) -> Result<Rule> {
    let section = field.section(&["name", "model", "labels", "paths", "words"])?;
    Ok(Rule {
        name: section
            .get("name", Field::text)?
            .ok_or_else(|| field.error("has no name", "add one, such as `name: debugger`"))?,
        model: section.get("model", Field::argument)?,
        labels: section.list("labels", Field::text)?,
        paths: section.list("paths", Field::glob)?,
        words: section.list("words", Field::text)?,
    })
}

fn memory(field: &Field) -> Result<Memory> {
    let section = field.section(&["vault", "remote", "limit"])?;
    Ok(Memory {
        vault: section.or(
            "vault",
            Field::path,
            field.home().unwrap_or_default().join(".night-mem"),
        )?,
        remote: section.get("remote", |field| field.private().argument())?,
        limit: section.or("limit", Field::size, 16_000)?.try_into().unwrap_or(usize::MAX),
    })
}
