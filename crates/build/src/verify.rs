//! What becomes of the work that an agent has left: it is saved, judged, shown to the hooks, tested
//! and published.

use anyhow::{Result, bail};
use relay_config::NoChange;
use relay_git::Oid;
use relay_paperwork::Stamps;
use relay_protocol::{Report, one_line};
use relay_worktree::{Saved, Worktree};

use crate::commands::test_report;
use crate::hooks::{Refusal, TargetHooks};
use crate::job::Job;
use crate::judge::{self, AttemptFacts};
use crate::transcript::{listing, transcript};
use crate::work::{self, Work};
use crate::{BuildOutcome, leaks, steps, uncommitted};

/// The most paths that a report lists.
const LISTED: usize = 20;

/// An attempt whose agent has ended.
pub(crate) struct Verifier<'a> {
    pub job: &'a Job<'a>,
    pub worktree: &'a mut Worktree,
    pub hooks: Option<&'a TargetHooks<'a>>,
    /// The commit of the target that the work is built on.
    pub base: &'a str,
    /// The tree of the work that the attempt started from, if there was any.
    pub earlier_tree: Option<&'a str>,
    pub agent: &'a relay_agent::Outcome,
    pub report: Option<Report>,
}

/// The work as it was last saved.
struct Change {
    saved: Saved,
    /// The product, with its stamps blank.
    tree: Oid,
}

impl Verifier<'_> {
    pub fn verdict(&mut self) -> Result<BuildOutcome> {
        let job = self.job;
        let (mut change, caches) = self.save()?;
        if !caches.is_empty() {
            let note = "Relay left out these caches, which the target neither tracks nor ignores:";
            job.add_to_report(&format!("{note}\n\n{}", listing(&caches, LISTED)));
        }
        if let Some(verdict) = self.judge(&change)? {
            return Ok(verdict);
        }
        let before = self.stamps().blank(self.base)?;
        if let Some(hooks) = self.hooks.filter(|_| change.tree != before)
            && let Some(verdict) = self.pass_hooks(hooks, &mut change)?
        {
            return Ok(verdict);
        }
        let reason_prefix = judge::cut_short(&self.agent.ending);
        if let Some(result) = job.commands().test(self.worktree)?
            && let Some(failure) = steps::judge_test(job, self.worktree, &result, &reason_prefix)?
        {
            return Ok(failure);
        }
        // The search for credentials may have been skipped.
        if job.cancelled() {
            return Ok(BuildOutcome::Interrupted);
        }
        if change.tree == before {
            return Ok(BuildOutcome::Unchanged);
        }
        let mut history = vec![change.saved.commit.as_str()];
        history.extend(job.order.pushed.as_deref());
        history.extend(["--not", self.base]);
        let hold = uncommitted::hold(job.project.git(), &before, &change.tree, &history)?;
        job.observe(|observed| observed.holds.extend(hold));
        Ok(BuildOutcome::Passed(work::publish(
            self.stamps(),
            job.order,
            &job.brief.title,
            self.base,
            &change.tree,
        )?))
    }

    fn stamps(&self) -> Stamps<'_> {
        Stamps::of(self.job.project)
    }

    /// Saves the files as the brief's work. Also returns the caches that were left out.
    fn save(&mut self) -> Result<(Change, Vec<String>)> {
        let job = self.job;
        job.allow_git();
        self.worktree.claim(&work::claim(job.order, self.base, job.order.pushed.as_deref()))?;
        // The agent's own run of `test` left it, and it is no part of the change.
        if let Some(report) = &job.project.config.proof.test_report
            && job.project.git().entries(self.base, &[report])?.is_empty()
        {
            test_report::remove(self.worktree.path(), report);
        }
        let (saved, caches) = self.worktree.save_and_list_caches()?;
        job.worker.iter().try_for_each(|worker| worker.export(job))?;
        steps::claim_as_scrap(job, self.worktree)?;
        Ok((Change { tree: self.stamps().blank(&saved.tree)?, saved }, caches))
    }

    /// The verdict, unless only the hooks and `test` stand between the change and a pass.
    fn judge(&self, change: &Change) -> Result<Option<BuildOutcome>> {
        let job = self.job;
        let config = &job.project.config;
        let before = self.stamps().blank(self.base)?;
        let leaks = if job.cancelled() {
            Vec::new()
        } else {
            leaks::added(job.project, &before, &change.tree)?
        };
        let is_untouched = change.tree == before || self.earlier_tree == Some(&change.tree);
        let only_spoke = is_untouched && self.report.is_none();
        let left = AttemptFacts {
            only_words: only_spoke.then_some(&self.agent.last_words),
            ending: &self.agent.ending,
            denied: &self.agent.denied,
            changed: change.tree != before,
            edited_submodules: &change.saved.edited_submodules,
            leaks: &leaks,
            report: self.report.as_ref(),
            signal: &job.brief.signal,
            must_vouch: config.test.is_none() && config.needs_evidence,
            no_change_is_done: config.no_change == NoChange::Done,
        };
        Ok(match judge::before_test(&left) {
            // A halt may have killed the agent before the build saw the switch.
            Some(BuildOutcome::Failed { .. }) if job.cancelled() => Some(BuildOutcome::Interrupted),
            Some(BuildOutcome::Failed { reason, .. }) if !config.retry.agent_failures => {
                Some(BuildOutcome::Blocked(reason))
            }
            verdict => verdict,
        })
    }

    /// Runs the hooks, and takes their edits into the change. Returns the verdict if the change
    /// gets no further.
    fn pass_hooks(
        &mut self,
        hooks: &TargetHooks,
        change: &mut Change,
    ) -> Result<Option<BuildOutcome>> {
        // A formatter may refuse a commit just to have its edits looked at, so it gets a second run
        // with those staged.
        const RUNS: usize = 2;
        let job = self.job;
        job.stage("hooks");
        let head = work::start(self.stamps(), None, self.base)?.head;
        let mut refusal = None;
        for _ in 0..RUNS {
            self.stage(hooks, &head, &change.tree)?;
            let outcome = hooks.run(self.worktree, &head, &change.tree)?;
            refusal = outcome.refusal;
            if outcome.edited.is_empty() {
                break;
            }
            job.add_to_report(&format!(
                "The repository's hooks edited these files:\n\n{}",
                listing(&outcome.edited, LISTED)
            ));
            (*change, _) = self.save()?;
            if let Some(verdict) = self.judge(change)? {
                return Ok(Some(verdict));
            }
            if refusal.is_none() {
                break;
            }
        }
        if refusal.is_none() {
            job.add_to_report("The repository's hooks accepted the change.");
        }
        Ok(refusal.map(|refusal| refused(job, &refusal)))
    }

    /// Stages the change. Where the agent has broken the worktree's repository, it is checked out
    /// anew.
    fn stage(&mut self, hooks: &TargetHooks, head: &str, tree: &str) -> Result<()> {
        let job = self.job;
        job.allow_git();
        let Err(error) = hooks.stage(self.worktree, head, tree) else { return Ok(()) };
        job.note(&format!("== the work is checked out again for the hooks: {error:#}"));
        let work = Work { base: self.base.into(), tree: tree.into(), conflicts: Vec::new() };
        steps::check_out(job, self.worktree, Some(&work))?;
        steps::claim_as_scrap(job, self.worktree)?;
        if let Some(failure) = job.commands().setup(self.worktree)? {
            bail!("`setup` {} before the hooks", failure.run.end);
        }
        hooks.stage(self.worktree, head, tree)
    }
}

fn refused(job: &Job, refusal: &Refusal) -> BuildOutcome {
    let Refusal { hook, source, run } = refusal;
    let name = format!("the {hook} hook from {source}");
    job.add_to_report(&format!(
        "Relay ran {name}, which refused the change:\n\n{}",
        transcript(hook, run)
    ));
    if !refusal.lacks_a_program() {
        return BuildOutcome::Failed { reason: format!("{name} {}", run.end), target_fails: false };
    }
    let complaint =
        run.tail.lines().find(|line| line.contains("not found") || line.contains("No such file"));
    let complaint = job.project.redact(&one_line(complaint.unwrap_or("see `relay logs`"), 200));
    BuildOutcome::Blocked(format!(
        "{name} needs a program that is not installed ({complaint}); install it, or have `setup` do so, and run \
         `relay retry {}`",
        job.order.id
    ))
}
