//! Sums up the checks of one commit. No I/O.

use std::time::Duration;

use globset::Glob;
use relay_config::{Ci, OnTimeout, WhenAbsent};
use relay_forge::{Check, CheckState};
use relay_protocol::{Review, one_line};

use crate::answer::GateDecision;
use crate::judge::listed;

/// What the forge and its CI add to the gate's answer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct ForgeFindings {
    /// A wait or a refusal.
    pub stop: Option<GateDecision>,
    pub holds: Vec<String>,
    /// What people on the forge say against the merge. No approval in Relay lifts these.
    pub objections: Vec<String>,
    pub warnings: Vec<String>,
    pub green: bool,
    /// Markdown for the review.
    pub shown: String,
}

impl ForgeFindings {
    pub fn stop(verdict: GateDecision) -> Self {
        Self { stop: Some(verdict), ..Self::default() }
    }

    /// For a commit that no CI has run on.
    pub fn absent(settings: &Ci) -> Self {
        let hold = (settings.when_absent == WhenAbsent::Hold)
            .then(|| "no CI has run on it, and `ci.when_absent` is `hold`".into());
        Self { holds: hold.into_iter().collect(), ..Self::default() }
    }
}

/// `waited` is the time since the commit was pushed, or a check was last started.
pub(crate) fn judge(
    checks: &[Check],
    required: &[String],
    waited: Duration,
    settings: &Ci,
) -> ForgeFindings {
    let having = |state| checks.iter().filter(move |check| check.state == state);
    let names = |state| having(state).map(|check| one_line(&check.name, 80)).collect::<Vec<_>>();
    let failed = names(CheckState::Failed);
    let pending = names(CheckState::Pending);
    let mut missing = required.to_vec();
    missing.retain(|wanted| !checks.iter().any(|check| is_named(check, wanted)));
    let passed: Vec<String> = having(CheckState::Passed)
        .filter(|check| !check.by_host)
        .map(|check| one_line(&check.name, 80))
        .collect();
    let awaited = match (&pending[..], having(CheckState::Broken).next(), &missing[..]) {
        _ if !failed.is_empty() => {
            return ForgeFindings::stop(GateDecision::Refuse(format!(
                "CI is red: {}",
                listed(&failed)
            )));
        }
        ([_, ..], ..) => format!("CI is running: {}", listed(&pending)),
        (_, Some(check), _) => {
            let name = one_line(&check.name, 80);
            let said = one_line(&check.summary, 200);
            let why = format!(
                "the check {name} ended with no verdict ({said}); fix that and run it again: {}",
                check.url
            );
            return ForgeFindings::stop(GateDecision::Refuse(format!("{}{why}", Review::OUTSIDE)));
        }
        (.., [_, ..]) => format!("a required check has not started: {}", listed(&missing)),
        _ if passed.is_empty() && waited < settings.appear => {
            return ForgeFindings::stop(GateDecision::Wait("no check has run yet".into()));
        }
        _ if passed.is_empty() => {
            return ForgeFindings {
                shown: "No CI ran on it.".into(),
                ..ForgeFindings::absent(settings)
            };
        }
        // A quick check can be over before a slow service has reported that it has started.
        _ if waited < settings.appear / 8 => {
            return ForgeFindings::stop(GateDecision::Wait("further checks may yet appear".into()));
        }
        _ => {
            return ForgeFindings {
                green: true,
                shown: format!("CI is green: {}.", listed(&passed)),
                ..ForgeFindings::default()
            };
        }
    };
    let late = format!("`ci.timeout` has passed, and {awaited}");
    match settings.on_timeout {
        _ if waited < settings.timeout => ForgeFindings::stop(GateDecision::Wait(awaited)),
        OnTimeout::Hold => ForgeFindings { holds: vec![late], ..ForgeFindings::default() },
        OnTimeout::Block => {
            ForgeFindings::stop(GateDecision::Refuse(format!("{}{late}", Review::OUTSIDE)))
        }
        OnTimeout::Proceed => ForgeFindings { warnings: vec![late], ..ForgeFindings::default() },
    }
}

pub(crate) fn is_named(check: &Check, wanted: &str) -> bool {
    check.name == wanted
        || Glob::new(wanted).is_ok_and(|glob| glob.compile_matcher().is_match(&check.name))
}

#[cfg(test)]
mod tests {
    use relay_forge::CheckState::*;

    use super::*;

    fn said(states: &[CheckState], required: &[&str], seconds: u64, settings: Ci) -> String {
        let check = |(at, state): (usize, &CheckState)| Check {
            name: format!("job {at}"),
            state: *state,
            ..Check::default()
        };
        let checks: Vec<Check> = states.iter().enumerate().map(check).collect();
        let required: Vec<String> = required.iter().map(ToString::to_string).collect();
        let word = judge(&checks, &required, Duration::from_secs(seconds), &settings);
        format!(
            "{:?} holds {:?} warns {:?} green {}",
            word.stop, word.holds, word.warnings, word.green
        )
    }

    #[test]
    fn only_checks_that_ran_and_passed_are_green() {
        let cases: [(&[CheckState], &[&str], u64, &str); 12] = [
            (&[Passed, Skipped], &["job 0", "job *"], 60, "None holds [] warns [] green true"),
            (&[Passed], &[], 5, "Wait(\"further checks may yet appear"),
            (&[], &[], 60, "Wait(\"no check has run yet"),
            (&[Skipped], &[], 60, "Wait(\"no check has run yet"),
            (&[], &[], 121, "None holds [] warns [] green false"),
            (&[Passed, Pending], &[], 600, "Wait(\"CI is running: job 1"),
            (&[Pending, Broken, Failed], &[], 0, "Refuse(\"CI is red: job 2"),
            (&[Pending, Broken], &[], 0, "Wait(\"CI is running: job 0"),
            (
                &[Passed, Broken],
                &[],
                60,
                "Refuse(\"outside the code: the check job 1 ended with no verdict",
            ),
            (&[Passed], &["lint"], 600, "Wait(\"a required check has not started: lint"),
            (
                &[Passed],
                &["lint"],
                1801,
                "holds [\"`ci.timeout` has passed, and a required check has not started",
            ),
            (&[Failed], &[], 1801, "Refuse(\"CI is red"),
        ];
        for (states, required, seconds, wanted) in cases {
            let said = said(states, required, seconds, Ci::default());
            assert!(said.contains(wanted), "{states:?} at {seconds} s: {said}");
        }
    }

    #[test]
    fn the_settings_say_what_follows_a_wait() {
        let settings =
            Ci { when_absent: WhenAbsent::Hold, on_timeout: OnTimeout::Proceed, ..Ci::default() };
        assert!(said(&[], &[], 121, settings).contains("holds [\"no CI has run on it"));
        assert!(
            said(&[Pending], &[], 1801, settings)
                .contains("None holds [] warns [\"`ci.timeout` has passed")
        );
    }

    #[test]
    fn a_green_deploy_is_no_test() {
        let deploy = Check { state: Passed, by_host: true, ..Check::default() };
        assert!(!judge(&[deploy], &[], Duration::from_secs(600), &Ci::default()).green);
    }
}
