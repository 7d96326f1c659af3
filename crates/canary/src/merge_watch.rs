//! Watches production after one merge, until there is a verdict.

use std::time::Duration;

use anyhow::Result;
use relay_git::{Commit, short};
use relay_paperwork::{MENDS_TRAILER, Papers};
use relay_process::awake_clock;
use relay_project::{Alarm, Cancel};
use relay_protocol::{BriefId, Canary, Slot, fence, one_line};
use relay_role::PassContext;

use crate::judgement::{Before, Judgement, LiveBuild, MergeJudge, rounds, settle};
use crate::observe::{Observer, ProbeReport};
use crate::record::{Finding, still_waits};
use crate::revert::{Revert, manual_revert_command, revert};
use crate::undone::undone_by;

/// The longest wait between two tries of a revert that the remote does not take.
const LONGEST_RETRY: Duration = Duration::from_secs(30);
const NO_REVISION_NOTE: &str =
    "Relay could not prove which build it saw, since `canary.revision` is not set.";

/// The canary's work on one merge. Where a method gives `None`, it was stopped or the slot has
/// moved on.
pub(crate) struct MergeWatch<'a> {
    pub context: &'a PassContext<'a>,
    pub id: &'a BriefId,
    pub slot: &'a Slot,
    pub merge: &'a Commit,
    pub cancel: Cancel<'a>,
}

/// How one watch over production ends.
enum WatchEnd {
    Ended(Option<Finding>),
    /// The merge is to blame, and must be reverted.
    Broken {
        why: String,
        report: ProbeReport,
    },
}

impl MergeWatch<'_> {
    /// Watches until there is a verdict. While a revert cannot be pushed, production is judged
    /// afresh before each further try, since someone may have fixed it meanwhile.
    pub fn run(&self) -> Result<Option<Finding>> {
        let mut delay = Duration::from_secs(1);
        loop {
            let (why, report) = match self.watch()? {
                WatchEnd::Ended(finding) => return Ok(finding),
                WatchEnd::Broken { why, report } => (why, report),
            };
            let obstacle = match self.try_revert() {
                Ok(Some(Revert::By(commit))) => {
                    let what = format!("broke production ({why}) and was reverted");
                    return self.after_revert(&commit, &what, self.details_of(&report));
                }
                Ok(Some(Revert::Impossible(obstacle))) => {
                    return Ok(Some(self.unknown(&format!("{why}, but {obstacle}"), &report)));
                }
                Ok(None) => return Ok(None),
                Err(_) if (self.cancel)() => return Ok(None),
                Ok(Some(Revert::Refused(reason))) => reason,
                Err(error) => format!("{error:#}"),
            };
            self.raise_alarm(&why, &obstacle)?;
            if !self.context.sleep(delay, self.cancel) {
                return Ok(None);
            }
            delay = (delay * 2).min(LONGEST_RETRY);
        }
    }

    fn watch(&self) -> Result<WatchEnd> {
        let project = self.context.project;
        let settings = &self.context.project.config.canary;
        let mends = self.slot.mends || self.merge.trailers(MENDS_TRAILER).next().is_some();
        let before = if mends { Before::Failing } else { Before::Healthy };
        let mut judge = MergeJudge::new(settings, before);
        let mut observer = Observer::new(project, &self.merge.id, self.cancel);
        let started = awake_clock();
        let mut last_bad = None;
        loop {
            if !still_waits(&Papers::read(project)?.slot, self.slot) {
                return Ok(WatchEnd::Ended(None));
            }
            if let Some(revert) = undone_by(project.git(), &project.base_tip()?, self.merge)? {
                return self
                    .after_revert(&revert, "was found already reverted", String::new())
                    .map(WatchEnd::Ended);
            }
            let Some(report) = observer.look()? else { return Ok(WatchEnd::Ended(None)) };
            let elapsed = awake_clock().saturating_sub(started);
            let bad_before = judge.bad_rounds;
            let judgement = judge.step(report.seen, elapsed);
            if judge.bad_rounds > bad_before {
                last_bad = Some(report.clone());
            }
            if matches!(judgement, Some(Judgement::Healthy | Judgement::Unknown(_))) {
                // A person may have reverted it during the last round. Recording the verdict looks
                // for that.
                self.fetch_briefly();
            }
            match judgement {
                Some(Judgement::Healthy) => {
                    return Ok(WatchEnd::Ended(Some(self.healthy(
                        &judge,
                        &report,
                        last_bad.as_ref(),
                    ))));
                }
                Some(Judgement::Unknown(why)) => {
                    return Ok(WatchEnd::Ended(Some(
                        self.unknown(&with_failure(&why, &report), &report),
                    )));
                }
                Some(Judgement::Broken(why)) => {
                    return Ok(WatchEnd::Broken { why: with_failure(&why, &report), report });
                }
                None if report.seen.offline => self.doing("waiting for this machine's network"),
                None if judge.has_arrived() => self.doing("watching production"),
                None => self.doing("waiting for the deploy"),
            }
            if !self.pause() {
                return Ok(WatchEnd::Ended(None));
            }
        }
    }

    fn healthy(
        &self,
        judge: &MergeJudge,
        report: &ProbeReport,
        last_bad: Option<&ProbeReport>,
    ) -> Finding {
        let settings = &self.context.project.config.canary;
        let mut summary =
            format!("is healthy in production after {} of probes", rounds(judge.rounds));
        let mut details = self.details_of(report);
        if let Some(bad) = last_bad {
            summary += &format!(
                ", of which {} failed, never {} in a row",
                judge.bad_rounds, settings.failures
            );
            details += &format!(
                "\n\nThe last round that failed:\n\n{}",
                fence(&bad.round.lines().join("\n"))
            );
        }
        if settings.revision.is_none() {
            details += &format!("\n\nIt gave the deploy {:?} before it judged.", settle(settings));
        }
        Finding::new(Canary::Healthy, summary + ".", details)
    }

    fn unknown(&self, why: &str, report: &ProbeReport) -> Finding {
        let command = manual_revert_command(self.context.project, self.merge);
        let summary = format!(
            "was not reverted, and is not verified: {why}. Look at production. To revert: `{command}`"
        );
        Finding::new(Canary::Unknown(why.into()), summary, self.details_of(report))
    }

    fn try_revert(&self) -> Result<Option<Revert>> {
        let project = self.context.project;
        self.doing("reverting");
        project.fetch(self.cancel)?;
        let waits = still_waits(&Papers::read(project)?.slot, self.slot) && !(self.cancel)();
        waits.then(|| revert(self.context, self.slot, self.merge, self.cancel)).transpose()
    }

    fn raise_alarm(&self, why: &str, obstacle: &str) -> Result<()> {
        let project = self.context.project;
        let text = format!(
            "#{} broke production ({why}), and Relay has not managed to revert it: {obstacle}\n\
             It keeps trying. To revert it yourself: `{}`",
            self.id,
            manual_revert_command(project, self.merge)
        );
        tracing::warn!("{text}");
        let text = text + &relay_paperwork::about_slot(project, self.slot);
        project.set_alarms("canary", &[Alarm::urgent("unfinished", text)])
    }

    /// Waits, for as long as a deploy may take, until the revert is live and the probes pass.
    fn after_revert(&self, revert: &str, what: &str, before: String) -> Result<Option<Finding>> {
        let project = self.context.project;
        let settings = &self.context.project.config.canary;
        self.doing("reverted; waiting for production to recover");
        let mut observer = Observer::new(project, revert, self.cancel);
        let started = awake_clock();
        let limit = settings
            .deploy_timeout
            .max(settings.revision.as_ref().map_or(settle(settings), |_| Duration::ZERO));
        let (outcome, report) = loop {
            let Some(report) = observer.look()? else { return Ok(None) };
            let live = settings.revision.is_none()
                || matches!(report.seen.live, LiveBuild::Ours | LiveBuild::Later);
            let late = awake_clock().saturating_sub(started) >= limit;
            match (report.seen.passed, live) {
                _ if settings.probes.is_empty() => {
                    break ("There are no probes to show whether it recovered", report);
                }
                (true, true) => break ("Production has recovered", report),
                (true, false) if late => {
                    break ("The probes pass, but the revert was not seen live", report);
                }
                (false, _) if late && report.seen.blind => {
                    break ("There is no browser to show whether it recovered", report);
                }
                (false, _) if late => {
                    break ("Production has NOT recovered, so look at it now", report);
                }
                _ if !self.pause() => return Ok(None),
                _ => {}
            }
        };
        let id = self.id;
        let by = short(revert);
        let summary =
            format!("{what} by {by}. {outcome}. To have it fixed, run `relay retry {id}`.");
        let details = format!("{before}\n\nAfter the revert:\n\n{}", self.details_of(&report))
            .trim()
            .to_owned();
        let is_still_failing =
            !settings.probes.is_empty() && !report.seen.passed && !report.seen.blind;
        let verdict = Canary::Reverted(revert.into());
        Ok(Some(Finding { verdict, is_still_failing, summary, details }))
    }

    /// Waits for the next round. Nothing else may be fetching, and a `.stop` can come by a push.
    fn pause(&self) -> bool {
        let project = self.context.project;
        if project.clone.age().is_none_or(|age| age >= project.config.poll) {
            self.fetch_briefly();
        }
        self.context.sleep(project.config.canary.interval, self.cancel)
    }

    fn fetch_briefly(&self) {
        let project = self.context.project;
        let started = awake_clock();
        let patience = project.config.canary.interval.max(Duration::from_secs(10));
        // An unreachable remote must not delay the probes. The other roles report it.
        let _ =
            project.fetch(&|| (self.cancel)() || awake_clock().saturating_sub(started) > patience);
    }

    fn details_of(&self, report: &ProbeReport) -> String {
        let revision = match self.context.project.config.canary.revision {
            Some(_) => format!("Live revision: {}", one_line(&report.revision, 400)),
            None => NO_REVISION_NOTE.into(),
        };
        format!("{revision}\n\n{}", fence(&report.round.lines().join("\n")))
    }

    fn doing(&self, what: &str) {
        self.context.doing(&format!("#{}: {what}", self.id));
    }
}

fn with_failure(why: &str, report: &ProbeReport) -> String {
    match report.round.failures().first() {
        Some(failure) => format!("{why}; {failure}"),
        None => why.into(),
    }
}
