//! What a review comes to, and how it reads. No I/O.

use std::path::Path;

use relay_browser::Check;
use relay_config::OnHold;
use relay_forge::Queue;
use relay_pr_gate::GateDecision;
use relay_proof::{Judgement, TestRun};
use relay_protocol::{Proof, Review, fence};
use serde::{Deserialize, Serialize};

/// The most holds or failures that are listed one by one.
const LISTED: usize = 30;

/// What examining a candidate showed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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
    /// `test` failed on the candidate.
    pub test_failed: bool,
    /// The green run of `test` on the candidate.
    pub test_run: Option<TestRun>,
    /// The browser checks that pass with the change and fail without it.
    pub proved_checks: Vec<String>,
    #[serde(skip)]
    pub proof: Option<Proof>,
}

/// What follows when a change has no proof.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ProofRule {
    /// Nothing does, and nothing is held for the existing tests either.
    Show,
    SendBack,
    Hold,
}

impl ReviewFindings {
    /// Takes in what the proof's runs showed.
    pub fn add_proof(&mut self, judgement: Judgement, rule: ProofRule) {
        let Judgement { mut proof, missing, holds, notes, .. } = judgement;
        match (rule, missing) {
            (ProofRule::Show, _) => proof = holds.iter().fold(proof, |proof, hold| proof.and(hold)),
            (ProofRule::SendBack, Some(missing)) => {
                self.failures.push(format!("{proof}; {missing}"));
            }
            _ if proof.is_unproved() => self.holds.push(proof.to_string()),
            _ => {}
        }
        if rule != ProofRule::Show {
            self.holds.extend(holds);
        }
        self.notes.push(format!("Proof: {proof}"));
        self.notes.extend(notes);
        self.proof = Some(proof);
    }

    /// The candidate cannot be served, though the target can.
    pub fn fail_for_serving(&mut self, why: &str) {
        let first_line = why.lines().next().unwrap_or_default();
        self.failures
            .push(format!("the candidate cannot be served, though the target can: {first_line}"));
        self.notes.push(format!("The candidate could not be served:\n\n{}", fence(why)));
    }

    /// Takes in what the browser saw. Its screenshots are in `evidence`.
    pub fn add_browser(&mut self, seen: &relay_browser::Findings, evidence: &Path) {
        self.failures.extend(seen.failures());
        self.holds.extend(seen.holds());
        self.proved_checks = seen.proved_checks();
        let folder = evidence.display();
        self.notes.push(format!("In the browser:\n\n{}\nScreenshots: {folder}", seen.markdown()));
    }

    /// The target cannot be served, so no check is known to fail without the change.
    pub fn hold_for_missing_control(&mut self, checks: &[Check], why: &str) {
        for check in checks.iter().filter(|check| !check.regression) {
            let name = &check.name;
            self.holds.push(format!("check {name:?} is unproven: the target could not be served"));
        }
        self.notes.push(format!(
            "There was no control, so every fault counted. On the target:\n\n{}",
            fence(why)
        ));
    }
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

/// What was true when a pull request left the merge queue.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct QueueFacts {
    /// A person objects on the pull request.
    pub objected: bool,
    /// Relay was halted, or the paperwork no longer wants this change.
    pub stopped: bool,
    pub timed_out: bool,
}

/// What follows when a pull request has left the merge queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum AfterQueue {
    Merged,
    Stopped,
    /// A person objected. The next pass holds the change for that, and lists its other holds too.
    ReviewAgain,
    Verdict(Review),
}

pub(crate) fn after_queue(end: &Queue, facts: QueueFacts) -> AfterQueue {
    match end {
        Queue::Merged(_) => AfterQueue::Merged,
        // GitHub itself takes a pull request out when it becomes a draft. That is no fault of the
        // change.
        Queue::Dropped if facts.objected => AfterQueue::ReviewAgain,
        Queue::Dropped => AfterQueue::Verdict(Review::Fail(
            "the merge queue dropped it: its checks failed there, or a person took it out".into(),
        )),
        Queue::Withdrawn if facts.stopped => AfterQueue::Stopped,
        Queue::Withdrawn if facts.timed_out => AfterQueue::Verdict(Review::Hold(
            "it was still in the merge queue after `ci.timeout`, and was taken out".into(),
        )),
        Queue::Withdrawn => AfterQueue::ReviewAgain,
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
