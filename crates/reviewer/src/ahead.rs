//! Checks the changes that wait for the slot, each on top of those in front of it.
//!
//! Nothing here gives a verdict. The review takes these findings only if they are about the very
//! trees, brief and settings that it has before it, so a wrong guess at the future costs only time.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use chrono::Utc;
use relay_config::{Config, Deliver, OnHold};
use relay_git::Oid;
use relay_paperwork::{Papers, product};
use relay_pr_gate::Candidate;
use relay_project::Project;
use relay_protocol::{Brief, Status, Turn, natural_order};
use relay_role::{PassContext, Task};

use crate::cache::evidence_key;
use crate::submission::Submission;
use crate::verdict::{Decision, ReviewFindings, decide};
use crate::workspace::ReviewWorkspace;
use crate::{examine, worker};

/// The scope of the processes of these checks. Unlike the review's own, they outlast a pass.
pub const AHEAD_SCOPE: &str = "ahead";
/// The checks look this many times `review.ahead` changes into the future, finished ones included.
const DEPTH: usize = 2;
const LOOK_EVERY: Duration = Duration::from_millis(25);

/// The check of one candidate.
#[derive(Debug)]
struct Check {
    key: String,
    candidate: Candidate,
    is_held_by_gate: bool,
    /// It has no findings if it could not be finished. The review then meets the cause itself.
    task: Task<Option<ReviewFindings>>,
    /// Set once the checks in front have ended, and this one still rests on what will land.
    is_foremost: Arc<AtomicBool>,
}

impl Check {
    fn findings(&self) -> Option<&ReviewFindings> {
        self.task.result()?.as_ref()
    }

    /// Whether the changes behind this one should count on it, as far as is known by now.
    fn is_likely_to_land(&self, config: &Config, submission: &Submission) -> bool {
        let approved = submission.slot.approved;
        let waits_for_person =
            self.is_held_by_gate && config.on_hold() == OnHold::Wait && !approved;
        let passes = |findings: &ReviewFindings| {
            let findings = ReviewFindings { approved, ..findings.clone() };
            matches!(decide(&findings, config.on_hold()), Decision::Pass(_))
        };
        config.deliver != Deliver::Pr && !waits_for_person && self.findings().is_none_or(passes)
    }
}

/// The checks, in the order in which their changes will take the slot.
#[derive(Debug, Default)]
pub(crate) struct ChecksAhead {
    checks: Vec<Check>,
    has_cleared_up: bool,
}

impl ChecksAhead {
    /// Stops the checks of futures that will not come, and starts those that there is room for.
    pub fn follow_queue(&mut self, context: &PassContext) {
        if let Err(error) = self.plan(context) {
            tracing::debug!("nothing more is checked ahead for now: {error:#}");
        }
    }

    /// The findings under this key, once its check has ended. `None` if the review must run its
    /// own.
    pub fn wait_for(&mut self, context: &PassContext, key: &str) -> Option<ReviewFindings> {
        let mut planned_for: Option<(BTreeMap<String, Oid>, usize)> = None;
        loop {
            if context.project.config.review_ahead > 1 {
                let branches = context.project.clone.branches().ok()?;
                if planned_for != Some((branches.clone(), self.at_work())) {
                    let before = self.at_work();
                    self.follow_queue(context);
                    planned_for = Some((branches, before));
                }
            }
            let check = self.checks.iter().find(|check| check.key == key)?;
            if !check.task.is_at_work() {
                // A browser that shared the machine with others may fail a sound change. `test`
                // has had its rerun alone already.
                let counts =
                    |found: &&ReviewFindings| found.failures.is_empty() || found.test_failed;
                return check.findings().filter(counts).cloned();
            }
            context.doing(&check.task.doing());
            if !context.sleep(LOOK_EVERY, &|| context.interrupted()) {
                return None;
            }
        }
    }

    fn at_work(&self) -> usize {
        self.checks.iter().filter(|check| check.task.is_at_work()).count()
    }

    fn plan(&mut self, context: &PassContext) -> Result<()> {
        let project = context.project;
        let config = &project.config;
        let mut earlier = Abandoned(mem::take(&mut self.checks));
        // A preview is built from the change's branch alone, so it cannot show a future target.
        if config.review_ahead < 2 || config.review.preview.is_some() || context.interrupted() {
            return Ok(());
        }
        if !mem::replace(&mut self.has_cleared_up, true) {
            project.marker(AHEAD_SCOPE).sweep(relay_build::GRACE);
            project.home.forget_tasks("reviewer");
            if worker::is_used(config) {
                relay_build::end_errands(project)?;
            }
        }
        let papers = Papers::read(project)?;
        if papers.halted(project).is_some() || config.budget.closed_until(Utc::now()).is_some() {
            return Ok(());
        }
        let tip = project.target_tip()?;
        let mut before = product(project.git(), &tip)?;
        let mut have_all_ended = true;
        for submission in line_for_slot(&papers).take(DEPTH * config.review_ahead) {
            let check = match earlier.take(project, &submission, &before) {
                Some(check) => check,
                None if self.at_work() >= config.review_ahead => break,
                None => {
                    let Some(foreseen) = foresee(project, &submission, &tip, &before)? else {
                        continue;
                    };
                    // All that are left rest on another future. One may be of this very change, and
                    // would write into the same folder.
                    earlier.end();
                    start(context, &submission, foreseen)
                }
            };
            check.is_foremost.store(have_all_ended, Ordering::SeqCst);
            have_all_ended &= !check.task.is_at_work();
            if check.is_likely_to_land(config, &submission) {
                before.clone_from(&check.candidate.tree);
            }
            self.checks.push(check);
        }
        Ok(())
    }
}

/// The checks of an earlier plan. Those that the new one does not take over end together.
struct Abandoned(Vec<Check>);

impl Abandoned {
    fn take(&mut self, project: &Project, submission: &Submission, before: &str) -> Option<Check> {
        let position = self.0.iter().position(|check| {
            check.candidate.before == before
                && submission.slot.commit.as_ref() == Some(&check.candidate.change)
                && check.key == evidence_key(project, submission, &check.candidate)
        });
        position.map(|position| self.0.remove(position))
    }

    fn end(&mut self) {
        self.0.iter().for_each(|check| check.task.cancel());
        self.0.clear();
    }
}

impl Drop for Abandoned {
    fn drop(&mut self) {
        self.end();
    }
}

/// The change that the reviewer has before it, and then the others as watch will hand them over.
fn line_for_slot(papers: &Papers) -> impl Iterator<Item = Submission> {
    let holder = papers.slot.holder();
    let in_review = Submission::of(papers).ok().flatten();
    let in_review = in_review.filter(|_| papers.slot.turn() == Turn::Reviewer);
    let waits = |(_, brief): &(&str, &Brief)| {
        brief.status == Status::Open
            && brief.ledger.verified.is_some()
            && brief.id.as_ref() != holder
            // It may be for another branch than the target.
            && brief.target_pr.is_none()
            && brief.blocked_by.iter().all(|blocker| papers.is_done(blocker))
    };
    let mut waiting: Vec<_> = papers.briefs().filter(waits).collect();
    waiting.sort_by(|(a_path, a), (b_path, b)| {
        let rank = |brief: &Brief| {
            let passed = brief.ledger.verified.as_ref().map(|verified| verified.at);
            (!brief.is_approved(), !brief.is_first(), passed, brief.priority())
        };
        rank(a).cmp(&rank(b)).then_with(|| natural_order(a_path, b_path))
    });
    let is_for_target = |submission: &Submission| {
        submission.brief.as_ref().is_some_and(|it| it.target_pr.is_none())
    };
    let waiting = waiting.into_iter().filter_map(|(_, brief)| Submission::foreseen(brief));
    in_review.filter(is_for_target).into_iter().chain(waiting)
}

/// The candidate that the change would be once the target's product is `before`. `None` if it
/// would conflict or change nothing.
fn foresee(
    project: &Project,
    submission: &Submission,
    tip: &str,
    before: &str,
) -> Result<Option<(Candidate, bool)>> {
    let Some(change) = &submission.slot.commit else { return Ok(None) };
    let target = project.git().as_relay().commit(before, &[tip], "The changes in front")?;
    let foreseen = relay_pr_gate::foresee(project, &target, change)?;
    Ok(foreseen.filter(|(candidate, _)| candidate.tree != candidate.before))
}

fn start(
    context: &PassContext,
    submission: &Submission,
    (candidate, is_held_by_gate): (Candidate, bool),
) -> Check {
    let key = evidence_key(context.project, submission, &candidate);
    let subject = (submission.clone(), candidate.clone());
    let is_foremost = Arc::new(AtomicBool::new(false));
    let has_its_turn = Arc::clone(&is_foremost);
    let task = Task::start(context, &submission.id.key(), move |context| {
        // A failure may be the fault of a change in front, and then this check is given up.
        let wait_for_those_in_front = &|| {
            let is_over = || has_its_turn.load(Ordering::SeqCst) || context.interrupted();
            while context.sleep(LOOK_EVERY, &is_over) {}
        };
        let (submission, candidate) = &subject;
        let project = context.project;
        let workspace = ReviewWorkspace {
            marker: project.marker(AHEAD_SCOPE).child(&submission.id.key()),
            wait_for_those_in_front,
            ..ReviewWorkspace::new(context, &submission.id)
        };
        workspace.doing("preparing the candidate");
        let findings = match worker::is_used(&project.config) {
            true => ask_worker(&workspace, submission, candidate),
            false => examine::run_ahead(&workspace, submission, candidate).ok(),
        };
        workspace.doing(match &findings {
            Some(findings) if findings.failures.is_empty() => "passed",
            Some(_) => "failed",
            None => "left for its review",
        });
        findings
    });
    Check { key, candidate, is_held_by_gate, task, is_foremost }
}

fn ask_worker(
    workspace: &ReviewWorkspace,
    submission: &Submission,
    candidate: &Candidate,
) -> Option<ReviewFindings> {
    let context = workspace.context;
    let asked = worker::ask(workspace, submission, candidate);
    if let Some(error) = asked.as_ref().err().filter(|_| !context.interrupted()) {
        let cause = context.project.redact(&format!("{error:#}"));
        tracing::warn!(
            "#{} is checked here in its turn, and not on a worker: {cause}",
            workspace.id
        );
    }
    asked.ok()
}
