//! Fills the digest from one repository's paperwork and home.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use relay_home::Home;
use relay_paperwork::{Finished, Papers};
use relay_project::Project;
use relay_protocol::{Brief, BriefId, Halt, Reason, Status, one_line, section};

use crate::{Digest, Item, Moment, Shots};

/// The most screenshots that are shown for one brief.
const MAX_SCREENSHOTS: usize = 3;

impl Digest {
    /// Adds a repository, as of its last fetch.
    pub fn add_project(&mut self, project: &Project) -> Result<()> {
        let source =
            project.checkout.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let papers = Papers::read(project)?;
        self.add_source(&source);
        let line = |text: &str| one_line(&project.redact(text), 500);
        let need = |kind, title: &str, detail: &str| Item {
            source: source.clone(),
            kind,
            title: title.into(),
            detail: line(detail),
            ..Item::default()
        };
        self.needs_you.extend(
            papers.halted(project).map(|cause| {
                need("halt", "Relay has halted; `relay resume` lets it go on", &cause)
            }),
        );
        // Alerts that repeat what the paperwork shows are left out.
        let unreadable = |file: &str| {
            papers.queue.iter().any(|filed| filed.path == file && filed.brief.is_err())
        };
        let is_in_paperwork = |cause: &str| {
            let has_red_target_halt = papers.slot.halts.iter().any(Halt::is_for_red_target);
            match cause.split_once(':') {
                Some(("halt", _)) => true,
                Some(("target", "red")) => has_red_target_halt,
                Some(("brief", key)) => !key.ends_with(" builds"),
                Some(("unreadable", file)) => unreadable(file),
                _ => false,
            }
        };
        self.needs_you.extend(
            project
                .alerts
                .open()
                .iter()
                .filter(|open| !is_in_paperwork(&open.cause))
                .map(|open| need("alert", "An alert is open", &open.text)),
        );
        let problems = papers.queue.iter().filter_map(|filed| filed.brief.as_ref().err());
        self.needs_you.extend(
            problems.map(|problem| need("unread", "A brief cannot be read", &problem.to_string())),
        );
        let events: Vec<_> =
            project.home.events().into_iter().filter(|event| event.time >= self.since).collect();
        let reverted = events.iter().filter(|event| event.kind == "reverted");
        let reverted: Vec<_> =
            reverted.filter_map(|event| BriefId::parse(event.brief.as_ref()?)).collect();
        let is_relevant = |file: &Finished| {
            file.ended >= Some(self.since)
                || file.reopened
                || file.id.as_ref().is_some_and(|id| reverted.contains(id))
        };
        let briefs: Vec<_> = papers
            .briefs()
            .chain(papers.done.briefs(is_relevant)?)
            .map(|(_, brief)| brief)
            .collect();
        for brief in &briefs {
            let id = brief.id.as_ref().map(ToString::to_string);
            let reason = brief.reason();
            let sentence = brief.status.reason();
            let is_recent = brief.ledger.ended.is_some_and(|ended| ended >= self.since);
            let item = |kind, detail: &str| Item {
                brief: id.clone(),
                usd: brief.ledger.spent.map(|spent| spent.usd),
                screenshots: if matches!(kind, "shipped" | "reverted" | "held" | "merge") {
                    screenshots(&project.home, brief)
                } else {
                    Vec::new()
                },
                ..need(kind, &line(&brief.title), detail)
            };
            let revert = events.iter().rfind(|event| event.kind == "reverted" && event.brief == id);
            if revert.is_some() || is_recent && reason == Some(Reason::Reverted) {
                self.reverted.push(item("reverted", revert.map_or(sentence, |event| &event.text)));
            }
            if let Some(note) = brief
                .record
                .get(section::FLAKY)
                .filter(|_| is_recent || brief.ledger.ended.is_none())
            {
                self.needs_you
                    .push(Item { usd: None, ..item("flaky", &relay_build::flaky_summary(note)) });
            }
            if is_recent || brief.ledger.ended.is_none() {
                self.needs_you.extend(
                    refusals(brief).map(|text| Item { usd: None, ..item("refused", &text) }),
                );
            }
            match &brief.status {
                Status::Open => self.open += 1,
                Status::Blocked(_) | Status::Waiting(_) => {
                    let kind = match reason {
                        Some(Reason::Question) => "question",
                        Some(Reason::Delivered) => "merge",
                        _ if matches!(brief.status, Status::Blocked(_)) => "blocked",
                        _ => "held",
                    };
                    self.needs_you.push(item(kind, &brief.with_proof(sentence)));
                }
                Status::Done(_) if is_recent => {
                    let is_doubtful = reason.is_some_and(Reason::is_doubtful);
                    if is_doubtful {
                        self.needs_you.push(item("flagged", sentence));
                    }
                    if brief.ledger.merged.is_some() {
                        let detail = brief.with_proof(if is_doubtful { "" } else { sentence });
                        self.shipped.push(item("shipped", &detail));
                    }
                }
                Status::Done(_) | Status::Draft => {}
            }
            self.estimated |= (is_recent || brief.status == Status::Open)
                && brief.ledger.spent.is_some_and(|spent| spent.estimated);
        }
        // With the home lost or on another machine, the briefs' own ledgers are all that is known.
        let ended = briefs.iter().filter(|brief| brief.ledger.ended >= Some(self.since));
        self.usd += project.home.spent_since(self.since).unwrap_or_else(|| {
            ended.filter_map(|brief| brief.ledger.spent).fold(0.0, |sum, spent| sum + spent.usd)
        });
        let moments = events.into_iter().filter(|event| event.role != "backup");
        self.timeline.extend(moments.map(|event| Moment {
            time: event.time,
            source: source.clone(),
            brief: event.brief,
            kind: event.kind,
            text: line(&event.text),
        }));
        self.timeline.sort_by_key(|moment| moment.time);
        Ok(())
    }
}

/// The hosts that the sandbox refused in the brief's last attempt, and how to allow them.
fn refusals(brief: &Brief) -> Option<String> {
    let sections = [section::REPORT, section::FEEDBACK, section::REVIEW];
    let text: String = sections.into_iter().filter_map(|name| brief.record.get(name)).collect();
    let hosts = relay_sandbox::refused_hosts(&text);
    let quoted: Vec<String> = hosts.iter().map(|host| format!("\"{host}\"")).collect();
    (!quoted.is_empty()).then(|| {
        format!(
            "The sandbox refused it a host. If you trust that, add to relay.yaml: sandbox: {{allow: [{}]}}",
            quoted.join(", ")
        )
    })
}

/// The screenshots of the brief's last review. Those of checks come first, and within each check
/// the phone's.
fn screenshots(home: &Home, brief: &Brief) -> Vec<Shots> {
    let files =
        |dir: PathBuf| fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    let reviews = brief.id.iter().flat_map(|id| files(home.evidence(&id.key())));
    let newest = reviews.max_by_key(|dir| dir.metadata().and_then(|dir| dir.modified()).ok());
    let pair = |candidate: PathBuf| {
        let name = candidate.file_name()?.to_str()?.strip_suffix("-candidate.png")?.to_owned();
        let control = Some(candidate.with_file_name(format!("{name}-control.png")))
            .filter(|file| file.exists());
        Some(Shots { name, control, candidate })
    };
    let mut shots: Vec<Shots> = newest.into_iter().flat_map(files).filter_map(pair).collect();
    shots.sort_by_key(|shots| {
        (
            shots.name.split('-').next().map(String::from),
            !shots.name.contains("-phone"),
            shots.name.clone(),
        )
    });
    shots.truncate(MAX_SCREENSHOTS);
    for shots in &mut shots {
        shots.name = shots.name.split_once('-').map_or("", |(_, name)| name).replace('-', " ");
    }
    shots
}
