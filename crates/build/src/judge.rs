//! Judges an attempt by what happened, never by the agent's prose. No I/O.

use relay_agent::Ending;
use relay_protocol::{BlockCause, Report, Verification, one_line, question_in};

use crate::BuildOutcome;

/// What an attempt left, before `test` is run.
#[derive(Clone, Debug)]
pub(crate) struct AttemptFacts<'a> {
    pub ending: &'a Ending,
    pub denied: &'a [String],
    /// Whether the product differs from the target's.
    pub changed: bool,
    pub edited_submodules: &'a [String],
    /// Where the change adds a credential.
    pub leaks: &'a [String],
    pub report: Option<&'a Report>,
    /// The agent's last message, if it wrote no report and changed nothing in this attempt.
    pub only_words: Option<&'a str>,
    pub signal: &'a [String],
    /// With no `test`, the report is the only evidence, and the settings want some.
    pub must_vouch: bool,
    pub no_change_is_done: bool,
}

/// How the reason for a failure starts, if the agent was ended at a limit.
pub(crate) fn cut_short(ending: &Ending) -> String {
    if matches!(ending, Ending::TimedOut | Ending::Silent) {
        format!("{ending}, and ")
    } else {
        String::new()
    }
}

/// The verdict, unless only `test` stands between the attempt and a pass.
pub(crate) fn before_test(left: &AttemptFacts) -> Option<BuildOutcome> {
    let failed = |reason: String| Some(BuildOutcome::Failed { reason, target_fails: false });
    let cut_short = match left.ending {
        Ending::Cancelled | Ending::OverBudget => return Some(BuildOutcome::Interrupted),
        Ending::Finished | Ending::Failed(_) | Ending::TimedOut | Ending::Silent => {
            cut_short(left.ending)
        }
        unavailable => return Some(BuildOutcome::Unavailable(unavailable.clone())),
    };
    if let Some(question) = left.report.and_then(|report| report.whole_question()) {
        return Some(BuildOutcome::Blocked(BlockCause::Question(question).to_string()));
    }
    if !left.edited_submodules.is_empty() {
        let names = left.edited_submodules.join(", ");
        return Some(BuildOutcome::Blocked(format!(
            "the agent edited the submodule {names}, which Relay cannot push to"
        )));
    }
    if !left.changed && !left.denied.is_empty() {
        let tools = left.denied.join(", ");
        return Some(BuildOutcome::Blocked(format!(
            "the agent changed nothing after it was denied {tools}; see `relay logs`"
        )));
    }
    let last_message = left.only_words.filter(|_| *left.ending == Ending::Finished);
    if let Some(question) = last_message.and_then(question_in) {
        return Some(BuildOutcome::Blocked(BlockCause::Question(&question).to_string()));
    }
    if !left.leaks.is_empty() {
        return failed(format!(
            "it adds a credential, so it is not pushed: {}. Read it from the environment instead; a key that is only \
             for tests needs its file in `scope.test_keys`",
            one_line(&left.leaks.join("; "), 300)
        ));
    }
    if let Ending::Failed(message) = left.ending {
        return failed(message.clone());
    }
    let verdict = left.report.and_then(|report| report.verdict.as_ref());
    if let Some(Verification::Fail(reason)) = verdict {
        return failed(
            format!("the agent reports FAIL: {reason}").trim_end_matches([':', ' ']).into(),
        );
    }
    if !(left.changed || left.no_change_is_done && *left.ending == Ending::Finished) {
        return failed(format!("{cut_short}no product file was changed"));
    }
    match (left.signal, left.report.map(|report| report.unticked(left.signal)).as_deref()) {
        ([], _) | (_, Some([])) => {}
        (_, None) => return failed(format!("{cut_short}no report ticks the Completion Signal")),
        (_, Some(boxes)) => {
            let boxes: Vec<String> =
                boxes.iter().map(|text| format!("\"{}\"", one_line(text, 80))).collect();
            return failed(format!(
                "{cut_short}the report leaves the Completion Signal unticked: {}",
                boxes.join(", ")
            ));
        }
    }
    let vouched =
        verdict == Some(&Verification::Pass) && left.report.is_some_and(|report| report.evidence);
    if left.changed && left.must_vouch && !vouched {
        return failed(format!(
            "{cut_short}there is no evidence: no `test` is set, and no report says PASS with pasted output"
        ));
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOOD: AttemptFacts = AttemptFacts {
        ending: &Ending::Finished,
        denied: &[],
        changed: true,
        edited_submodules: &[],
        leaks: &[],
        report: None,
        only_words: None,
        signal: &[],
        must_vouch: false,
        no_change_is_done: false,
    };

    #[track_caller]
    fn fails(left: AttemptFacts, wanted: &str) {
        match before_test(&left) {
            Some(BuildOutcome::Failed { reason, .. }) => {
                assert!(reason.contains(wanted), "{reason}")
            }
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn an_agent_at_its_time_limit_is_judged_by_its_work() {
        assert_eq!(before_test(&AttemptFacts { ending: &Ending::TimedOut, ..GOOD }), None);
        fails(
            AttemptFacts {
                ending: &Ending::TimedOut,
                changed: false,
                no_change_is_done: true,
                ..GOOD
            },
            "time limit",
        );
        assert_eq!(
            before_test(&AttemptFacts { changed: false, no_change_is_done: true, ..GOOD }),
            None
        );
        fails(AttemptFacts { changed: false, ..GOOD }, "no product file");
    }

    #[test]
    fn a_pass_needs_evidence_and_every_box() {
        let report = |text| Report::parse(text);
        let bare = report("Verification: PASS");
        let unfilled = report("Verification: PASS | FAIL\n```\nok\n```");
        let whole = report("Verification: PASS\n\n- [x] the page loads\n\n```\nok\n```");
        assert_eq!(
            before_test(&AttemptFacts { must_vouch: true, report: Some(&whole), ..GOOD }),
            None
        );
        fails(AttemptFacts { must_vouch: true, report: Some(&bare), ..GOOD }, "no evidence");
        fails(AttemptFacts { must_vouch: true, report: Some(&unfilled), ..GOOD }, "no evidence");
        let signal = ["the page loads".to_owned(), "nothing overflows".to_owned()];
        assert_eq!(
            before_test(&AttemptFacts { signal: &signal[..1], report: Some(&whole), ..GOOD }),
            None
        );
        fails(
            AttemptFacts { signal: &signal, report: Some(&whole), ..GOOD },
            "\"nothing overflows\"",
        );
        fails(AttemptFacts { signal: &signal, ..GOOD }, "no report");
        fails(
            AttemptFacts {
                report: Some(&report("Verification: FAIL — the bar is dead")), ..GOOD
            },
            "the bar is dead",
        );
    }

    #[test]
    fn a_question_keeps_its_options_and_may_come_with_no_report() {
        let asks =
            |question: &str| Some(BuildOutcome::Blocked(format!("the agent asks: {question}")));
        let report = "Verification: FAIL\nQuestion: Which?\n\n- Blue\n- Green\n\n## What changed\n\nNothing.";
        let facts = AttemptFacts { report: Some(&Report::parse(report)), ..GOOD };
        assert_eq!(before_test(&facts), asks("Which?\n\n- Blue\n- Green"));
        let idle = AttemptFacts { changed: false, no_change_is_done: true, ..GOOD };
        let said = |words| before_test(&AttemptFacts { only_words: Some(words), ..idle.clone() });
        assert_eq!(said("Blue or green?"), asks("Blue or green?"));
        assert_eq!(said("It is blue already."), None);
    }

    #[test]
    fn waiting_and_asking_are_not_failing() {
        let outage = Ending::Outage("529".into());
        assert_eq!(
            before_test(&AttemptFacts { ending: &outage, ..GOOD }),
            Some(BuildOutcome::Unavailable(outage.clone()))
        );
        let asks = Report::parse("Verification: FAIL\nQuestion: which colour?");
        let blocked = before_test(&AttemptFacts { report: Some(&asks), ..GOOD });
        assert_eq!(blocked, Some(BuildOutcome::Blocked("the agent asks: which colour?".into())));
        let blocked =
            before_test(&AttemptFacts { edited_submodules: &["vendor/lib".into()], ..GOOD });
        assert!(
            matches!(blocked, Some(BuildOutcome::Blocked(reason)) if reason.contains("submodule vendor/lib"))
        );
        let denied = ["Bash".to_owned()];
        assert_eq!(before_test(&AttemptFacts { denied: &denied, ..GOOD }), None);
        let blocked = before_test(&AttemptFacts { denied: &denied, changed: false, ..GOOD });
        assert!(
            matches!(blocked, Some(BuildOutcome::Blocked(reason)) if reason.contains("denied Bash"))
        );
    }
}
