//! Decides the routine's next step from what a pass has read. No I/O.

use chrono::{DateTime, Utc};
use relay_protocol::Brief;

use crate::board::Offer;
use crate::state::{Night, RoutineState};

/// What a pass knows before it chooses a step.
#[derive(Clone, Debug)]
pub(crate) struct NightFacts {
    /// When the present night began.
    pub night_began: DateTime<Utc>,
    /// When the working window opens, if it is closed.
    pub closed_until: Option<DateTime<Utc>>,
    /// Whether watch has builds whose results it has not recorded yet.
    pub has_builds: bool,
    /// The cause of a halt.
    pub halt: Option<String>,
    pub wants_scan: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum NightStep {
    /// The window has closed, but the cost of the builds that it cut short is not recorded yet.
    WaitForBuilds,
    /// Wrap up, and wait until the window opens at this time.
    EndNight(DateTime<Utc>),
    /// Wrap up, and wait until this halt is lifted.
    Halted(String),
    /// Wrap up the last night, and start a new one.
    BeginNight,
    Scan,
    RunStages,
}

/// `night` is the last one that the routine recorded.
pub(crate) fn next_step(facts: NightFacts, night: &Night) -> NightStep {
    match (facts.closed_until, facts.halt) {
        (Some(_), _) if facts.has_builds => NightStep::WaitForBuilds,
        (Some(opens), _) => NightStep::EndNight(opens),
        (None, Some(cause)) => NightStep::Halted(cause),
        _ if night.began != facts.night_began => NightStep::BeginNight,
        _ if facts.wants_scan && !night.scanned => NightStep::Scan,
        _ => NightStep::RunStages,
    }
}

/// What a pass knows before it chooses a stage.
#[derive(Clone, Debug, Default)]
pub(crate) struct StageFacts {
    /// Whether `stages.per_night` allows another brief tonight.
    pub has_room: bool,
    /// The cards that may be taken, in the board's order.
    pub offers: Vec<Offer>,
    /// The source of every brief, whether it is queued or done.
    pub sources: Vec<String>,
}

/// Something wrong on the target, for which triage writes a brief.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fault {
    /// Identifies the fault, so that it gets one brief.
    pub source: String,
    pub title: &'static str,
    pub evidence: String,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Stage<'a> {
    TestTarget,
    TriageFault(Fault),
    /// What QA found has had its brief, so the failure can be forgotten.
    CloseQaFailure,
    TriageBug(&'a Brief),
    CodeReview,
    Feature(&'a Brief),
    Qa,
}

/// The stage that is due while the queue is idle.
pub(crate) fn next_stage<'a>(facts: &'a StageFacts, state: &RoutineState) -> Stage<'a> {
    if facts.has_room && !state.night.tested {
        return Stage::TestTarget;
    }
    if let Some(fault) = first_fault(state)
        && facts.has_room
        && !facts.sources.contains(&fault.source)
    {
        return Stage::TriageFault(fault);
    }
    if let Some((night, _)) = &state.qa_failure
        && facts.sources.contains(&qa_source(*night))
    {
        return Stage::CloseQaFailure;
    }
    if let Some(bug) = facts.offers.iter().find(|offer| offer.is_bug) {
        return Stage::TriageBug(&bug.brief);
    }
    if !state.night.reviewed {
        return Stage::CodeReview;
    }
    facts.offers.first().map_or(Stage::Qa, |offer| Stage::Feature(&offer.brief))
}

/// What QA found on an earlier night goes first, because its fix also fixes the tests.
fn first_fault(state: &RoutineState) -> Option<Fault> {
    if let Some((night, found)) = &state.qa_failure
        && *night < state.night.began
    {
        let source = qa_source(*night);
        return Some(Fault { source, title: "Fix what QA found", evidence: found.clone() });
    }
    let evidence = state.night.red.clone()?;
    let source = format!("tests {}", state.night.began.timestamp());
    Some(Fault { source, title: "Fix the failing tests", evidence })
}

fn qa_source(night: DateTime<Utc>) -> String {
    format!("qa {}", night.timestamp())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: i64) -> DateTime<Utc> {
        DateTime::from_timestamp(seconds, 0).unwrap()
    }

    fn tested_night() -> RoutineState {
        let mut state = RoutineState::default();
        state.night = Night { began: at(200), tested: true, ..Night::default() };
        state
    }

    #[test]
    fn a_closed_window_goes_before_a_halt_and_a_halt_before_any_work() {
        let mut night = Night { began: at(100), ..Night::default() };
        let mut facts = NightFacts {
            night_began: at(200),
            closed_until: Some(at(300)),
            has_builds: true,
            halt: Some("disk".into()),
            wants_scan: true,
        };
        assert_eq!(next_step(facts.clone(), &night), NightStep::WaitForBuilds);
        facts.has_builds = false;
        assert_eq!(next_step(facts.clone(), &night), NightStep::EndNight(at(300)));
        facts.closed_until = None;
        assert_eq!(next_step(facts.clone(), &night), NightStep::Halted("disk".into()));
        facts.halt = None;
        assert_eq!(next_step(facts.clone(), &night), NightStep::BeginNight);
        night.began = at(200);
        assert_eq!(next_step(facts.clone(), &night), NightStep::Scan);
        night.scanned = true;
        assert_eq!(next_step(facts, &night), NightStep::RunStages);
    }

    #[test]
    fn the_order_is_tests_bugs_review_features_and_qa() {
        let brief = |name| Brief::parse(name, b"Do it.").unwrap();
        let feature = brief("queue/feature.md");
        let bug = brief("queue/bug.md");
        let offers = vec![
            Offer { brief: feature.clone(), is_bug: false },
            Offer { brief: bug.clone(), is_bug: true },
        ];
        let mut facts = StageFacts { has_room: true, offers, sources: Vec::new() };
        assert_eq!(next_stage(&facts, &RoutineState::default()), Stage::TestTarget);
        let mut state = tested_night();
        assert_eq!(next_stage(&facts, &state), Stage::TriageBug(&bug));
        facts.offers.pop();
        assert_eq!(next_stage(&facts, &state), Stage::CodeReview);
        state.night.reviewed = true;
        assert_eq!(next_stage(&facts, &state), Stage::Feature(&feature));
        facts.offers.pop();
        assert_eq!(next_stage(&facts, &state), Stage::Qa);
    }

    #[test]
    fn a_fault_gets_one_brief_and_what_qa_found_waits_for_the_next_night() {
        let mut facts = StageFacts { has_room: true, ..StageFacts::default() };
        let mut state = tested_night();
        let triaged = |facts: &StageFacts, state: &RoutineState| match next_stage(facts, state) {
            Stage::TriageFault(fault) => Some(fault.source),
            _ => None,
        };
        state.night.red = Some("not ok".into());
        state.qa_failure = Some((at(200), "off by one".into()));
        assert_eq!(triaged(&facts, &state).as_deref(), Some("tests 200"));
        state.qa_failure = Some((at(100), "off by one".into()));
        assert_eq!(triaged(&facts, &state).as_deref(), Some("qa 100"));
        assert_eq!(triaged(&StageFacts::default(), &state), None, "the night has no room");
        facts.sources.push("qa 100".into());
        assert_eq!(next_stage(&facts, &state), Stage::CloseQaFailure);
    }
}
