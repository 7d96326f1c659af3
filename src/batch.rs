//! A batch: briefs from another format, run on the one engine with settings and a paperwork branch
//! of their own.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use chrono::Utc;
use relay_config::{Config, RetryFrom};
use relay_git::{Git, Oid};
use relay_home::Home;
use relay_paperwork::{Papers, Revision, update};
use relay_project::{Project, owners_settings, read_settings};
use relay_protocol::{Brief, BriefId, Ledger, QUEUE, Reason, Status};
use serde_json::{Value, json};

/// How often a source hears from a run in which the paperwork does not change.
const AT_LEAST_EVERY: Duration = Duration::from_secs(2);

/// The section of a DONE brief that says that its source has been told.
pub(crate) const REPORTED: &str = "Reported";

/// Where a batch's briefs come from, and where their results go. `tests/tickets/contract.rs` has
/// what every source must do.
pub(crate) trait Source {
    /// Puts its briefs into the paperwork. No role is running yet.
    fn hand_in(&mut self, project: &Project) -> Result<()>;

    /// Passes on what the paperwork shows, and says whether the run should go on. It must be safe
    /// to repeat.
    fn report(&mut self, project: &Project, papers: &Papers) -> Result<bool>;
}

/// Tells a source of a run's progress.
pub(crate) struct Listener<'a> {
    source: &'a mut dyn Source,
    last_report: Option<(Option<Oid>, Instant)>,
    last_error: String,
}

impl<'a> Listener<'a> {
    pub fn new(source: &'a mut dyn Source) -> Self {
        Self { source, last_report: None, last_error: String::new() }
    }

    /// A report that fails is tried again, and stops nothing.
    pub fn tick(&mut self, project: &Project) -> bool {
        let tip = project.clone.tip(&project.paperwork).ok().flatten();
        if self
            .last_report
            .as_ref()
            .is_some_and(|(last, at)| *last == tip && at.elapsed() < AT_LEAST_EVERY)
        {
            return true;
        }
        self.last_report = Some((tip, Instant::now()));
        Papers::read(project)
            .and_then(|papers| self.source.report(project, &papers))
            .unwrap_or_else(|error| {
                let error = format!("{error:#}");
                if error != self.last_error {
                    tracing::warn!("{error}");
                }
                self.last_error = error;
                true
            })
    }

    pub fn finish(self, project: &Project) -> Result<()> {
        self.source.report(project, &Papers::read(project)?).map(drop)
    }
}

/// The owner's settings, which a batch's are laid over. With no file they are the defaults.
pub(crate) struct Settings {
    text: String,
    pub config: Config,
}

impl Settings {
    /// `file` stands in for `relay.yaml`.
    pub fn read(checkout: &Path, file: Option<&Path>) -> Result<Self> {
        let text = match file {
            Some(file) => std::fs::read_to_string(file)
                .with_context(|| format!("cannot read {}", file.display()))?,
            None => owners_settings(&Git::at(checkout))?.unwrap_or_default(),
        };
        Ok(Self { config: read_settings(&text)?, text })
    }

    /// Whether the owner has written any.
    pub fn exist(&self) -> bool {
        !self.text.trim().is_empty()
    }

    /// The project as the owner has set it, with a throwaway home in `scratch`.
    pub fn in_scratch(&self, checkout: &Path, scratch: &Path) -> Result<Project> {
        let file = scratch.join(relay_config::FILE_NAME);
        relay_home::write_file(&file, self.text.as_bytes())?;
        Project::open_with(checkout, Some(&file))?.in_scratch_home(&scratch.join("home"))
    }

    /// The project of the batch `name`, with `changes` to the settings. They are kept in its home,
    /// or else in `scratch`.
    pub fn open(
        &self,
        checkout: &Path,
        name: &[&str],
        mut changes: Value,
        scratch: Option<&Path>,
    ) -> Result<Project> {
        let prefix = format!(
            "relay/{}/",
            name.iter().map(|part| branch_word(part)).collect::<Vec<_>>().join("/")
        );
        let paperwork = format!("{prefix}paperwork");
        let home = Home::of(checkout, Some(&paperwork));
        let prefix = changes["branch_prefix"].as_str().map_or(prefix, Into::into);
        changes["paperwork"] = paperwork.into();
        changes["branch_prefix"] = prefix.into();
        changes["drops"] = json!(false);
        for key in ["board", "stages", "security_scan", "memory", "issues"] {
            changes[key] = Value::Null;
        }
        let text = relay_config::overlay(&self.text, changes)?;
        // The file is named by its content, so that a second run, which will be refused, cannot
        // change the first run's settings.
        let file =
            scratch.unwrap_or(home.root()).join(format!("{}.yaml", relay_home::digest(&text)));
        relay_home::write_file(&file, text.as_bytes())?;
        Project::open_with(checkout, Some(&file))
    }
}

/// Makes a part of a branch name from the text. Different texts give different parts.
fn branch_word(text: &str) -> String {
    let slug = relay_protocol::slug(text);
    if slug == text {
        slug
    } else {
        format!("{slug}-{}", &relay_home::digest(text)[..6]).trim_start_matches('-').into()
    }
}

/// Text for a setting in which `${` would start a variable.
pub(crate) fn literal(text: &str) -> String {
    text.replace("${", "$${")
}

/// The brief with this identity and its path, in the queue or done.
pub(crate) fn find<'a>(papers: &'a Papers, id: &BriefId) -> Option<(&'a str, &'a Brief)> {
    papers.find_anywhere(id).ok().flatten()
}

/// Makes `wanted` the batch's open briefs. One that had ended gets fresh attempts; one that is DONE
/// is built again only if that was reported, and so is known to its source; one that is no longer
/// wanted waits. Running the batch again also lifts its halts.
pub(crate) fn hand_in(project: &Project, wanted: &[Brief]) -> Result<()> {
    relay_watch::forget_setbacks(&project.home)?;
    update(project, &|| false, |papers| {
        let mut revision = Revision::new("take in the batch");
        // A change in the slot may have landed already, so its brief stays as it is.
        let in_slot = |id: &BriefId| papers.slot.holder() == Some(id);
        for (new, id) in wanted
            .iter()
            .filter_map(|brief| Some((brief, brief.id.as_ref()?)))
            .filter(|(_, id)| !in_slot(id))
        {
            let mut brief = new.clone();
            if let Some((path, old)) = find(papers, id) {
                let done = matches!(old.status, Status::Done(_));
                if done && old.record.get(REPORTED).is_none() {
                    continue;
                } else if done
                    || old.reason() == Some(Reason::Exhausted)
                        && project.config.retry.from == RetryFrom::Fresh
                {
                    // A branch of another name starts without the old one's work.
                    let branch = format!(
                        "{}{}-{}",
                        project.config.branch_prefix,
                        id.key(),
                        Utc::now().timestamp_millis()
                    );
                    brief.ledger = Ledger { branch: Some(branch), ..brief.ledger };
                } else {
                    // A blocker that has landed since does not count as an edit, so it causes no
                    // new build.
                    let left = old.blocked_by.iter().filter(|id| !papers.is_done(id));
                    if left.eq(&new.blocked_by) && content(old) == content(new) {
                        brief = old.clone();
                    }
                    brief.keep_history_of(old);
                    brief.reopen();
                }
                revision.files.insert(path.into(), None);
            }
            revision = revision.brief(&format!("{QUEUE}/{}.md", id.key()), &brief);
        }
        for (path, old) in papers.briefs().filter(|(_, old)| old.status == Status::Open) {
            if !old.id.as_ref().is_some_and(in_slot)
                && wanted.iter().all(|brief| brief.id != old.id)
            {
                let mut brief = old.clone();
                brief.withdraw();
                revision = revision.brief(path, &brief);
            }
        }
        if !papers.slot.halts.is_empty() {
            revision = revision.slot(&relay_protocol::Slot {
                halts: Vec::new(),
                exhausted: 0,
                ..papers.slot.clone()
            });
        }
        Ok(Some(revision).filter(|revision| !revision.files.is_empty()))
    })?;
    Ok(())
}

/// Records that a DONE brief's source knows. Under `.stop` that fails, and the source's own record
/// has to do.
pub(crate) fn mark_reported(project: &Project, id: &BriefId) {
    let recorded = update(project, &|| false, |papers| {
        let Some((path, brief)) = find(papers, id) else { return Ok(None) };
        let mut brief = brief.clone();
        brief.record.set(REPORTED, "Its source has it as done.");
        Ok(Some(Revision::new(format!("brief {id} is reported")).brief(path, &brief)))
    });
    if let Err(error) = recorded {
        tracing::debug!("cannot record that #{id} was reported: {error:#}");
    }
}

/// All that a brief says but its status and its blockers.
fn content(brief: &Brief) -> Vec<String> {
    brief
        .text()
        .lines()
        .skip(1)
        .filter(|line| !line.starts_with("Blocked-by: "))
        .map(Into::into)
        .collect()
}

/// A brief with a header of Relay's making. `body` starts with a heading, and has other people's
/// text only in fences.
pub(crate) fn brief(
    source: &str,
    id: &BriefId,
    title: &str,
    header: &[String],
    body: &str,
) -> Result<Brief> {
    let text = format!("Brief: #{id}\n{}\n\n{body}", header.join("\n"));
    let mut brief = Brief::parse(source, text.as_bytes())?;
    brief.title = relay_protocol::one_line(title, 200);
    brief.ledger.source = Some(relay_protocol::Source { path: source.into(), blobs: Vec::new() });
    Ok(brief)
}

/// Each build's log of a brief, oldest first, with the number of its attempt.
pub(crate) fn build_logs(home: &Home, id: &BriefId) -> Vec<(u32, std::path::PathBuf)> {
    let files = std::fs::read_dir(home.brief_logs(&id.key())).into_iter().flatten().flatten();
    let numbered = |file: std::path::PathBuf| {
        Some((file.file_stem()?.to_str()?.split_once("-attempt-")?.1.parse().ok()?, file))
    };
    let mut logs: Vec<_> = files.filter_map(|file| numbered(file.path())).collect();
    logs.sort_by(|(_, a), (_, b)| a.cmp(b));
    logs
}

/// A build's log as a person would read it, a line at a time.
pub(crate) fn readable(log: &Path) -> Result<Vec<String>> {
    Ok(String::from_utf8_lossy(&std::fs::read(log)?)
        .lines()
        .filter_map(relay_agent::render_log_line)
        .collect())
}
