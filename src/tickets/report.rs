//! Hands tickets to the engine, and writes back what became of them.

use std::fs;

use anyhow::{Context, Result, ensure};
use relay_build::{SAVED, SET_ASIDE};
use relay_paperwork::{Papers, landing_lock};
use relay_process::Lock;
use relay_project::Project;
use relay_protocol::{Brief, Status, Turn};
use relay_tickets::{Feature, Step, Ticket, TicketOutlook};

use super::TicketsArgs;
use super::{logs, show};
use crate::batch::{self, Source};

/// When in a run its progress is committed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RunMoment {
    During,
    End,
}

pub(super) struct Tickets {
    pub feature: Feature,
    pub steps: Vec<Step>,
    briefs: Vec<Brief>,
    stop_on_conflict: bool,
    logs: logs::Copies,
    /// Whether a ticket has been completed since `progress.md` was last committed.
    uncommitted: bool,
    /// The refs that the owner's repository has been given.
    shared: Vec<(String, String)>,
}

impl Tickets {
    pub fn new(feature: Feature, steps: Vec<Step>, briefs: Vec<Brief>, args: &TicketsArgs) -> Self {
        Self {
            feature,
            steps,
            briefs,
            stop_on_conflict: args.stop_on_conflict,
            logs: logs::Copies::default(),
            uncommitted: false,
            shared: Vec::new(),
        }
    }

    /// Each ticket that was handed in, with its brief and that brief's path.
    fn running<'a>(
        &'a self,
        papers: &'a Papers,
    ) -> impl Iterator<Item = (&'a Ticket, &'a str, &'a Brief)> {
        let running =
            self.steps.iter().filter(|step| matches!(step.verdict, TicketOutlook::Runs { .. }));
        running.filter_map(|step| {
            batch::find(papers, &step.ticket.id).map(|(path, brief)| (&step.ticket, path, brief))
        })
    }

    /// The file is read again, since a person may have written in it meanwhile.
    fn mark_done(&self, ticket: &Ticket) -> Result<()> {
        let file = self.feature.file(&ticket.stem);
        let mark = || -> Result<()> {
            let now = Ticket::read(&ticket.stem, &fs::read_to_string(&file)?)
                .filter(|now| !now.is_done());
            let Some(now) = now else { return Ok(()) };
            let real = file.canonicalize()?;
            let text = now.marked_done().context("its status line is gone")?;
            let draft = tempfile::NamedTempFile::new_in(real.parent().unwrap_or(&real))?;
            fs::write(&draft, text)
                .and_then(|()| fs::set_permissions(&draft, real.metadata()?.permissions()))?;
            Ok(draft.persist(real).map(drop)?)
        };
        mark().with_context(|| {
            format!(
                "ticket {} has landed, but {} cannot be marked done; mark it yourself",
                ticket.id,
                file.display()
            )
        })
    }

    /// Commits `progress.md`. While the run lasts, that waits for a free slot: it would make a
    /// review start again.
    pub fn commit_progress(
        &mut self,
        project: &Project,
        papers: &Papers,
        moment: RunMoment,
    ) -> Result<()> {
        let git = project.owners_git();
        let file = self.feature.dir.join("progress.md");
        let due = moment == RunMoment::End && !self.briefs.is_empty()
            || self.uncommitted && papers.slot.turn() == Turn::Free;
        let _lock = match Lock::try_take(landing_lock(project))? {
            Some(lock)
                if due
                    && project.switch().is_none()
                    && git.current_branch()?.as_ref() == Some(&project.base) =>
            {
                lock
            }
            _ => return Ok(()),
        };
        let path = format!(":(literal){}", file.display());
        let message = format!("Record the progress of {}", self.feature.name);
        self.uncommitted = false;
        if git.attempt(&["add", "--force", "--", &path], &[])?.ok()
            && git.ask(&["diff", "--cached", "--quiet", "--", &path])?.is_none()
        {
            let who = project
                .git()
                .run(&["config", "user.name"])
                .and_then(|name| Ok((name, project.git().run(&["config", "user.email"])?)))?;
            let name = format!("user.name={}", who.0);
            let email = format!("user.email={}", who.1);
            let made = git.attempt(
                &[
                    "-c",
                    &name,
                    "-c",
                    &email,
                    "commit",
                    "--quiet",
                    "--no-verify",
                    "--no-gpg-sign",
                    "--only",
                    "-m",
                    &message,
                    "--",
                    &path,
                ],
                &[],
            )?;
            ensure!(
                made.ok(),
                "{} is written, but git does not commit it: {}",
                file.display(),
                made.complaint()
            );
            project.fetch(&|| false)?;
        }
        Ok(())
    }

    /// Gives the owner's repository a ref for each failed attempt.
    fn share_attempts(&mut self, project: &Project, papers: &Papers) -> Result<()> {
        let set_aside =
            project.git().refs(SET_ASIDE)?.into_keys().map(|name| format!("{SET_ASIDE}{name}"));
        let failed =
            self.running(papers).filter(|(.., brief)| matches!(brief.status, Status::Blocked(_)));
        let last = failed.filter_map(|(.., brief)| {
            let branch = brief.ledger.branch.as_ref()?;
            let attempt = brief.ledger.attempts.max(1);
            Some((format!("{SAVED}{branch}"), format!("{SET_ASIDE}{branch}/{attempt}")))
        });
        for pair in set_aside.map(|name| (name.clone(), name)).chain(last).collect::<Vec<_>>() {
            if !self.shared.contains(&pair) {
                project.clone.share(&pair.0, &pair.1)?;
                self.shared.push(pair);
            }
        }
        Ok(())
    }
}

impl Source for Tickets {
    fn hand_in(&mut self, project: &Project) -> Result<()> {
        batch::hand_in(project, &self.briefs)
    }

    fn report(&mut self, project: &Project, papers: &Papers) -> Result<bool> {
        let is_new = |brief: &Brief| {
            matches!(brief.status, Status::Done(_)) && brief.record.get(batch::REPORTED).is_none()
        };
        let mut completed = false;
        let mut failure = Ok(());
        for (ticket, ..) in self.running(papers).filter(|(.., brief)| is_new(brief)) {
            if let Err(error) = self.mark_done(ticket) {
                failure = Err(error);
                continue;
            }
            completed = true;
            batch::mark_reported(project, &ticket.id);
        }
        self.uncommitted |= completed;
        for ticket in self.running(papers).map(|(ticket, ..)| ticket.clone()).collect::<Vec<_>>() {
            self.logs.copy(project, &self.feature, &ticket)?;
        }
        let file = self.feature.dir.join("progress.md");
        let progress = project.redact(&show::progress(papers, self));
        if fs::read_to_string(&file).ok().as_ref() != Some(&progress) && !self.briefs.is_empty() {
            relay_home::write_file(&file, progress.as_bytes())?;
        }
        self.commit_progress(project, papers, RunMoment::During)?;
        self.share_attempts(project, papers)?;
        let conflicts = |(.., brief): (&Ticket, &str, &Brief)| {
            brief.reason() == Some(relay_protocol::Reason::Conflict)
        };
        failure.map(|()| !(self.stop_on_conflict && self.running(papers).any(conflicts)))
    }
}
