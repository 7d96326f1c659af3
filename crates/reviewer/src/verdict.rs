//! What a review comes to, and how it reads. No I/O.

use relay_config::OnHold;
use relay_pr_gate::GateDecision;
use relay_protocol::Review;

/// The most holds or failures that are listed one by one.
const LISTED: usize = 30;

/// What examining a candidate showed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct ReviewFindings {
    /// One line each.
    pub failures: Vec<String>,
    pub holds: Vec<String>,
    /// What ran and what it showed, in paragraphs of markdown.
    pub notes: Vec<String>,
    /// The browser has looked at it.
    pub browsed: bool,
    /// CI ran on it and passed.
    pub ci_passed: bool,
    /// A person has approved this commit in Relay.
    pub approved: bool,
    /// A hold that `on_hold: flag` does not let through.
    pub must_wait: bool,
    /// A person objects on the pull request, which no approval in Relay overrides.
    pub objected: bool,
    /// The reviewing agent found each line of the Completion Signal met.
    pub confirmed: bool,
}

/// The reviewer's decision.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Decision {
    /// It goes on, with these holds as flags.
    Pass(Vec<String>),
    Fail(String),
    Hold(Vec<String>),
}

/// What follows from the gate's answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum AfterGate {
    /// The gate itself refused it, so the review also shows what CI said.
    RefusedByGate(String),
    /// It cannot be merged, whatever its checks say.
    Unmergeable(String),
    Wait(String),
    /// Examine the candidate, starting with these holds.
    Examine(Vec<String>),
}

/// `commit` is the one that the slot names. `pull_refusal` is why the forge would open no pull
/// request.
pub(crate) fn after_gate(
    gate: &GateDecision,
    commit: Option<&str>,
    pull_refusal: Option<&str>,
) -> AfterGate {
    match (gate, pull_refusal) {
        (GateDecision::Refuse(why), _) => AfterGate::RefusedByGate(why.clone()),
        (_, Some(why)) => AfterGate::Unmergeable(format!("{}{why}", Review::OUTSIDE)),
        (GateDecision::Wait(why), None) => AfterGate::Wait(why.clone()),
        _ if commit.is_none() => AfterGate::Unmergeable(
            "the verdict names no commit, and only a named commit is merged".into(),
        ),
        (GateDecision::Pass, None) => AfterGate::Examine(Vec::new()),
        (GateDecision::Hold(holds), None) => AfterGate::Examine(holds.clone()),
    }
}

/// A failure wins over any hold, and no approval lifts it.
pub(crate) fn decide(findings: &ReviewFindings, on_hold: OnHold) -> Decision {
    match (&findings.failures[..], on_hold) {
        ([only], _) => Decision::Fail(only.clone()),
        ([first, rest @ ..], _) => Decision::Fail(format!("{first} (and {} more)", rest.len())),
        _ if findings.objected => Decision::Hold(capped(&findings.holds)),
        _ if findings.approved || findings.holds.is_empty() => Decision::Pass(Vec::new()),
        (_, OnHold::Flag) if !findings.must_wait => Decision::Pass(capped(&findings.holds)),
        _ => Decision::Hold(capped(&findings.holds)),
    }
}

/// The Review section. `signal` is the brief's Completion Signal.
pub(crate) fn section(findings: &ReviewFindings, decision: &Decision, signal: &[String]) -> String {
    let held = match decision {
        Decision::Fail(_) => "Besides the failure, a person would have to decide on:",
        Decision::Hold(_) => "Held, for a person to decide:",
        Decision::Pass(flags) if flags.is_empty() => "A person approved it in spite of:",
        Decision::Pass(_) => "Flagged, for a person to look at:",
    };
    let unproved = match decision {
        Decision::Fail(_) => &[],
        _ if findings.confirmed => &[],
        _ => signal,
    };
    let word = "These boxes of the Completion Signal rest on the executor's word alone, unless a check above shows them:";
    let lists = [list(held, &findings.holds), list(word, unproved)];
    findings
        .notes
        .iter()
        .cloned()
        .chain(lists.into_iter().flatten())
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn list(heading: &str, lines: &[String]) -> Option<String> {
    let items: String = capped(lines).iter().map(|line| format!("\n- {line}")).collect();
    (!lines.is_empty()).then(|| format!("{heading}\n{items}"))
}

fn capped(lines: &[String]) -> Vec<String> {
    let more = (lines.len() > LISTED).then(|| format!("and {} more", lines.len() - LISTED));
    lines.iter().take(LISTED).map(|line| relay_protocol::one_line(line, 600)).chain(more).collect()
}
