//! The stages that check the target as a whole: its tests, and QA.

use anyhow::Result;
use relay_build::{FailedCommand, SetupAndTest, plain_transcript};
use relay_git::Oid;
use relay_paperwork::{CHANGE_TRAILER, product};
use relay_project::{Alarm, Project};
use relay_protocol::fence;
use relay_role::PassContext;

use crate::state::RoutineState;
use crate::workspace::{Assessment, CommitRange, Opinion, RoutineWorkspace};

pub(crate) const QA: &str = "QA";

/// What has landed on the target since the last QA.
#[derive(Clone, Debug, Default)]
struct Unchecked {
    target: String,
    since: Oid,
    tip: Oid,
    /// The product's tree at `tip`.
    product: Oid,
    landings: usize,
}

/// What the owner is told of one run of QA.
#[derive(Debug)]
struct QaReport {
    text: String,
    alarm: Option<Alarm>,
}

/// The end of what `setup` or `test` printed on the commit, if one failed.
pub(crate) fn test_failure(context: &PassContext, commit: &str) -> Result<Option<String>> {
    let config = &context.project.config;
    if config.test.is_none() {
        return Ok(None);
    }
    context.doing(&format!("testing {}", context.project.target()));
    let mut workspace = RoutineWorkspace::at(context, commit, &config.copy)?;
    let failure = match workspace.setup_and_test()? {
        SetupAndTest::SetupFailed(FailedCommand { command, run }) => {
            Some(plain_transcript(&command, &run))
        }
        SetupAndTest::Tested(result) if !result.last.ok() => {
            Some(plain_transcript(&result.command, &result.last))
        }
        SetupAndTest::Tested(_) | SetupAndTest::NoTest => None,
    };
    workspace.release()?;
    Ok(failure.map(|failure| context.project.redact(&failure)))
}

/// Runs QA if anything has landed since the last, and says whether it did.
pub(crate) fn run_if_due(context: &PassContext, state: &mut RoutineState) -> Result<bool> {
    let unchecked = read_unchecked(context.project, state.checked.as_deref())?;
    if !unchecked.is_due(state) {
        return Ok(false);
    }
    let opinion = examine(context, &unchecked)?;
    let report = conclude(state, &unchecked, &opinion.assessment);
    context.project.set_alarms("qa", report.alarm.as_slice())?;
    state.note(context, QA, report.text, opinion.usd);
    state.save(context, QA, None)?;
    Ok(true)
}

fn read_unchecked(project: &Project, last_checked: Option<&str>) -> Result<Unchecked> {
    let git = project.git();
    let tip = project.target_tip()?;
    let last_checked = last_checked.map(|commit| git.commit_id(commit)).transpose()?.flatten();
    let since = last_checked.map_or_else(|| project.base_tip(), Ok)?;
    let landings =
        git.log(&[&format!("--grep=^{CHANGE_TRAILER}: "), &format!("{since}..{tip}")])?;
    Ok(Unchecked {
        target: project.target().to_owned(),
        product: product(git, &tip)?,
        landings: landings.len(),
        since,
        tip,
    })
}

impl Unchecked {
    /// QA is tried once a night on any one product, whatever comes of it.
    fn is_due(&self, state: &RoutineState) -> bool {
        self.landings > 0 && state.night.qa_tried.as_ref() != Some(&self.product)
    }
}

/// Failing tests are a failed QA, and no agent is then paid for.
fn examine(context: &PassContext, unchecked: &Unchecked) -> Result<Opinion> {
    if let Some(findings) = test_failure(context, &unchecked.tip)? {
        return Ok(Opinion { assessment: Ok(Assessment { passes: false, findings }), usd: 0.0 });
    }
    context.doing(QA);
    let stages = context.project.config.routine.stages.as_ref();
    let model = stages.and_then(|stages| stages.qa.as_ref());
    let workspace = RoutineWorkspace::at(context, &unchecked.tip, &[])?;
    let range = CommitRange { from: &unchecked.since, to: &unchecked.tip };
    let opinion = workspace.ask("test-engineer", model, range)?;
    workspace.release()?;
    Ok(opinion)
}

/// Records the result in the state. No I/O.
fn conclude(
    state: &mut RoutineState,
    unchecked: &Unchecked,
    assessment: &Result<Assessment>,
) -> QaReport {
    state.night.qa_tried = Some(unchecked.product.clone());
    // The key says whether QA ran, so that a failure after an outage is an alert of its own.
    let alarm = |text: &str| Alarm::normal(assessment.is_ok().to_string(), format!("QA: {text}"));
    let Assessment { passes, findings } = match assessment {
        Ok(assessment) => assessment,
        Err(error) => {
            let text = format!("Not run, and tried again next night: {error:#}");
            return QaReport { alarm: Some(alarm(&text)), text };
        }
    };
    state.checked = Some(unchecked.tip.clone());
    state.qa_failure = (!passes).then(|| (state.night.began, findings.clone()));
    let result = if *passes { "PASS" } else { "FAIL, so triage goes first next night" };
    let Unchecked { landings, target, .. } = unchecked;
    let text = format!(
        "{result}. It covered {landings} of the changes on {target}.\n\n{}",
        fence(findings)
    );
    QaReport { alarm: (!passes).then(|| alarm(&text)), text }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn one_landing() -> Unchecked {
        Unchecked { tip: "tip".into(), product: "tree".into(), landings: 1, ..Unchecked::default() }
    }

    #[test]
    fn a_failure_is_kept_for_triage_until_qa_passes() {
        let mut state = RoutineState::default();
        let failure = Assessment { passes: false, findings: "off by one".into() };
        let report = conclude(&mut state, &one_landing(), &Ok(failure));
        assert!(report.alarm.unwrap().text.starts_with("QA: FAIL"));
        assert_eq!(state.qa_failure, Some((state.night.began, "off by one".into())));
        let pass = Assessment { passes: true, findings: String::new() };
        assert!(conclude(&mut state, &one_landing(), &Ok(pass)).alarm.is_none());
        assert_eq!(state.qa_failure, None);
        assert_eq!(state.checked.as_deref(), Some("tip"));
    }

    #[test]
    fn qa_that_could_not_run_checks_nothing_and_waits_for_the_next_night() {
        let mut state = RoutineState::default();
        assert!(!Unchecked::default().is_due(&state), "nothing has landed");
        assert!(one_landing().is_due(&state));
        let report = conclude(&mut state, &one_landing(), &Err(anyhow::anyhow!("no budget")));
        assert!(report.alarm.unwrap().text.ends_with("next night: no budget"));
        assert_eq!(state.checked, None);
        assert!(!one_landing().is_due(&state));
        state.night = Default::default();
        assert!(one_landing().is_due(&state));
    }
}
