//! Hands the prompts that are left to the engine, and keeps the state as they end.

use anyhow::{Result, bail};
use chrono::Utc;
use relay_git::short;
use relay_home::{Home, write_file};
use relay_overnight::{BatchState, Completion, Event, Prompt, Resume};
use relay_paperwork::{Papers, Stamps};
use relay_project::Project;
use relay_protocol::{Brief, Status, one_line, section};
use serde_json::json;

use super::branch::Adoption;
use super::journal::{Halt, Journal};
use super::plan::Plan;
use super::{PromptsArgs, branch, tree};
use crate::batch::{self, Source};

pub(super) struct Prompts<'a> {
    plan: &'a Plan,
    args: &'a PromptsArgs,
    pub journal: Journal<'a>,
    pub state: BatchState,
    /// What kept the batch from starting.
    pub refusal: Option<Halt>,
    /// An earlier run went through to the end, and nothing has been added.
    pub was_complete: bool,
    /// How many of the engine's events are older than this run, or have been passed on.
    events_seen: usize,
}

impl<'a> Prompts<'a> {
    pub fn new(plan: &'a Plan, args: &'a PromptsArgs, journal: Journal<'a>) -> Self {
        let mut state =
            plan.state.clone().filter(|_| plan.resume == Resume::Continue).unwrap_or_default();
        state.branch_name = plan.batch.branch_name.clone();
        state.prompts_file = plan.file.display().to_string();
        Self { plan, args, journal, state, refusal: None, was_complete: false, events_seen: 0 }
    }

    pub fn save(&mut self, status: &str) -> Result<()> {
        self.state.refresh(&self.plan.batch.prompts, status);
        self.plan
            .state_file
            .as_ref()
            .map_or(Ok(()), |file| write_file(file, &serde_json::to_vec_pretty(&self.state)?))
    }

    /// Each prompt that is not completed: its place in the file, and its brief.
    fn unfinished<'b>(&self, papers: &'b Papers) -> Vec<(usize, Option<&'b Brief>)> {
        let left = self
            .plan
            .batch
            .prompts
            .iter()
            .enumerate()
            .filter(|(_, prompt)| self.state.completed(&prompt.id).is_none());
        left.map(|(at, prompt)| {
            (at, batch::find(papers, &self.plan.brief_id(prompt)).map(|(_, brief)| brief))
        })
        .collect()
    }

    fn name(&self, at: usize) -> String {
        format!(
            "[{}/{}] {}",
            at + 1,
            self.plan.batch.prompts.len(),
            one_line(&self.plan.batch.prompts[at].label, 100)
        )
    }

    /// Writes the prompt's log, and gives the agent's last line.
    fn copy_log(&self, project: &Project, prompt: &Prompt) -> Result<String> {
        let logs = batch::build_logs(&project.home, &self.plan.brief_id(prompt));
        let lines = logs
            .iter()
            .map(|(_, file)| batch::readable(file))
            .collect::<Result<Vec<_>>>()?
            .concat();
        write_file(
            &self.journal.dir.join(format!("prompt-{}.log", prompt.id)),
            self.journal.clean(&(lines.join("\n") + "\n")).as_bytes(),
        )?;
        let agents = lines
            .rsplit(|line| line == "── agent")
            .next()
            .unwrap_or_default()
            .iter()
            .take_while(|line| !line.starts_with("── "));
        let said = agents
            .flat_map(|text| text.lines())
            .filter(|line| !line.starts_with("== ") && !line.trim().is_empty());
        Ok(one_line(said.last().unwrap_or_default(), 300))
    }

    fn complete(&mut self, project: &Project, at: usize, brief: &Brief) -> Result<()> {
        let prompt = &self.plan.batch.prompts[at];
        let merged = &brief.ledger.merged;
        let remark = brief.status.reason();
        let sha = short(&merged.clone().map_or_else(|| project.base_tip(), Ok)?).to_owned();
        let kind = if merged.is_some() { "commit" } else { "noop" };
        let last_words = self.copy_log(project, prompt)?;
        let green = brief
            .record
            .get(section::REVIEW)
            .is_some_and(|review| review.lines().any(|line| line.starts_with("CI is green")));
        let ci = [(remark.contains("`ci.timeout`"), "timeout"), (green, "passed")]
            .into_iter()
            .find(|(is, _)| *is && merged.is_some());
        let mut completion = Completion {
            id: prompt.id.clone(),
            index: at,
            status: "completed".into(),
            sha: Some(sha.clone()),
            kind: kind.into(),
            ..Completion::default()
        };
        if let Some((_, status)) = ci {
            completion.more.extend([
                ("ci_status".into(), json!(status)),
                ("ci_fix_attempts".into(), json!(brief.ledger.attempts)),
            ]);
            self.journal.event(Event {
                sha: Some(sha.clone()),
                ..self.journal.about(&format!("ci.{status}"), at)
            });
        }
        let is_flagged = brief.reason() == Some(relay_protocol::Reason::Flagged);
        if is_flagged {
            let flags = remark.strip_prefix("flagged: ").unwrap_or(remark);
            completion.more.insert("flagged".into(), json!(flags));
        }
        self.state.record(completion);
        self.save("in_progress")?;
        batch::mark_reported(project, &self.plan.brief_id(prompt));
        let what = match merged {
            Some(merged) => format!(
                "✅ {} is committed as {sha}:\n{}",
                self.name(at),
                project.git().run(&["show", "--shortstat", "--format=%s", merged, "--"])?
            ),
            None => format!("ℹ️ {} needed no change.", self.name(at)),
        };
        let flagged = if is_flagged { remark } else { "" };
        let text = [what.as_str(), &last_words, flagged]
            .into_iter()
            .flat_map(str::lines)
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .collect::<Vec<_>>()
            .join("\n");
        write_file(
            &self.journal.recovery("last-success.md"),
            self.journal.clean(&format!("{text}\n")).as_bytes(),
        )?;
        let event = self.journal.about(&format!("prompt.{kind}"), at);
        self.journal.event(Event {
            sha: Some(sha),
            outcome: Some(kind.into()),
            message: Some(text.clone()),
            ..event
        });
        self.journal.notify(&text);
        Ok(())
    }

    /// Passes on what the engine has said of CI.
    fn forward_ci_events(&mut self, home: &Home) {
        let events = home.events();
        for event in events.iter().skip(std::mem::replace(&mut self.events_seen, events.len())) {
            let about =
                |prompt: &Prompt| event.brief == Some(self.plan.brief_id(prompt).to_string());
            let kind = match event.kind.as_str() {
                "passed" if self.plan.batch.wait_for_ci => "ci.wait",
                "refused" if event.text.contains("CI is red") => "ci.failed",
                "refused" if event.text.contains("`ci.timeout`") => "ci.timeout",
                "failed" => "ci.fix_attempt",
                _ => continue,
            };
            if let Some(at) = self.plan.batch.prompts.iter().position(about) {
                self.journal.event(Event {
                    message: Some(event.text.clone()),
                    ..self.journal.about(kind, at)
                });
            }
        }
    }

    /// Why a run that has come to rest is not at the end, if it is not.
    pub fn obstacle(
        &mut self,
        project: &Project,
        papers: &Papers,
        stalls: &[String],
    ) -> Result<Option<Halt>> {
        let Some((at, brief)) = self.unfinished(papers).into_iter().next() else { return Ok(None) };
        let prompt = &self.plan.batch.prompts[at];
        let mut next = vec![("run it again", "--resume")];
        let failure = brief.map(|brief| brief.status.reason()).filter(|reason| !reason.is_empty());
        let why = failure
            .map(String::from)
            .or(papers.halted(project))
            .unwrap_or_else(|| stalls.join("; "));
        self.copy_log(project, prompt)?;
        if failure.is_some() {
            let sha = Some(short(&project.base_tip()?).to_owned());
            self.state.record(Completion {
                id: prompt.id.clone(),
                index: at,
                status: "failed".into(),
                sha,
                ..Completion::default()
            });
            self.journal.event(Event {
                outcome: Some("failure".into()),
                reason: Some(why.clone()),
                ..self.journal.about("prompt.failed", at)
            });
            next.push(("go on without its work", "--skip-current"));
        }
        self.save("halted")?;
        let next = if self.args.here { vec![("run every prompt again", "")] } else { next };
        let said = [section::REPORT, section::REVIEW]
            .into_iter()
            .filter_map(|name| brief?.record.get(name));
        Ok(Some(Halt {
            why,
            next,
            at: Some(at),
            report: said.collect::<Vec<_>>().join("\n\n"),
            diff: unlanded(project, brief)?,
        }))
    }
}

/// The work that is saved for a brief, as a patch on the branch.
fn unlanded(project: &Project, brief: Option<&Brief>) -> Result<Vec<u8>> {
    let git = project.git();
    let stamps = Stamps::of(project);
    let saved = brief
        .and_then(|brief| brief.ledger.branch.as_ref())
        .map(|branch| git.commit_id(&format!("{}{branch}", relay_build::SAVED)));
    let Some(saved) = saved.transpose()?.flatten() else { return Ok(Vec::new()) };
    Ok(git
        .feed(
            &[
                "diff-tree",
                "-p",
                "--binary",
                &stamps.blank(&project.base_tip()?)?,
                &stamps.blank(&saved)?,
                "--",
            ],
            &[],
        )?
        .stdout)
}

impl Source for Prompts<'_> {
    fn hand_in(&mut self, project: &Project) -> Result<()> {
        let plan = self.plan;
        let git = project.git();
        let adopted = match tree::prepare(plan, self.args)? {
            None => match branch::adopt(project, plan)? {
                Adoption::At(tip) => Ok(tip),
                Adoption::Diverged(why) => {
                    Err(Halt { why, next: vec![("try again", "")], ..Halt::default() })
                }
            },
            Some(halt) => Err(halt),
        };
        let tip = match adopted {
            Ok(tip) => tip,
            Err(halt) => {
                self.refusal = Some(halt);
                bail!("the batch cannot start");
            }
        };
        if let Some(file) = plan.state_file.as_ref().filter(|_| plan.resume == Resume::Archive) {
            std::fs::rename(
                file,
                file.with_extension(format!(
                    "json.replaced-{}",
                    Utc::now().format("%Y%m%dT%H%M%S%3f")
                )),
            )?;
        }
        for failed in self
            .state
            .completions
            .iter_mut()
            .filter(|prompt| self.args.skip_current && !prompt.is_completed())
        {
            failed.status = "completed".into();
            failed.kind = "skip-current".into();
        }
        // What is no longer on the branch is not completed.
        let is_there = |sha: &str| {
            git.commit_id(sha)
                .is_ok_and(|id| id.is_some_and(|id| git.is_ancestor(&id, &tip).unwrap_or(false)))
        };
        let lost = |done: &Completion| {
            done.kind != "skip-current"
                && done.sha.as_deref().is_some_and(|sha| !sha.is_empty() && !is_there(sha))
        };
        self.state.completions.retain(|done| done.is_completed() && !lost(done));
        let briefs = plan.briefs(&|prompt| self.state.completed(&prompt.id).is_none())?;
        self.was_complete = briefs.is_empty() && self.state.status == "completed";
        self.events_seen = project.home.events().len();
        self.save("in_progress")?;
        self.journal.event(Event {
            data: Some(json!({"prompts": plan.batch.prompts.len()})),
            ..Event::new("batch.start")
        });
        let mut skipped = Vec::new();
        for (at, prompt) in plan.batch.prompts.iter().enumerate() {
            if let Some(sha) = self.state.completed(&prompt.id).map(|done| done.sha.clone()) {
                self.journal.event(Event { sha, ..self.journal.about("prompt.skip", at) });
                skipped.push(format!("⏭ {} is skipped, as it is completed.", self.name(at)));
            }
        }
        if !skipped.is_empty() && !self.was_complete {
            self.journal.notify(&skipped.join("\n"));
        }
        batch::hand_in(project, &briefs)
    }

    fn report(&mut self, project: &Project, papers: &Papers) -> Result<bool> {
        self.forward_ci_events(&project.home);
        for (at, brief) in self.unfinished(papers) {
            match brief.filter(|brief| matches!(brief.status, Status::Done(_))) {
                Some(brief) => self.complete(project, at, brief)?,
                None => break,
            }
        }
        Ok(true)
    }
}
