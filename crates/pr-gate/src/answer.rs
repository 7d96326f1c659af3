//! What the gate says.

use std::fmt;

use relay_git::Oid;

/// Whether the change may merge.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GateDecision {
    Pass,
    /// Something is still running.
    Wait(String),
    /// The executor can fix it.
    Refuse(String),
    /// A person must decide.
    Hold(Vec<String>),
}

/// The target with the change merged in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Candidate {
    /// The head of the change's branch.
    pub change: Oid,
    /// The tip of the target.
    pub target: Oid,
    /// The target's product.
    pub before: Oid,
    /// The product that would land.
    pub tree: Oid,
}

/// The gate's answer about one change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answer {
    pub verdict: GateDecision,
    pub warnings: Vec<String>,
    /// The change in a few words, such as `relay/62-split at 1a2b3c4d`.
    pub subject: String,
    /// What was judged; set with a pass and a hold.
    pub candidate: Option<Candidate>,
    /// Whether CI ran on it and passed.
    pub green: bool,
    /// What CI showed, in markdown, with the end of each failing log.
    pub ci: String,
}

/// An answer, and which of its holds only the forge can lift.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Ruling {
    pub answer: Answer,
    /// What people say against the pull request. Neither `on_hold` nor an approval lets it through.
    pub objections: Vec<String>,
}

impl Answer {
    /// 0 for a pass, 1 for a refusal or a hold, 3 for a wait.
    pub fn exit_code(&self) -> u8 {
        match self.verdict {
            GateDecision::Pass => 0,
            GateDecision::Refuse(_) | GateDecision::Hold(_) => 1,
            GateDecision::Wait(_) => 3,
        }
    }
}

impl fmt::Display for Answer {
    /// A line with the verdict and its reason, then a line for each warning.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (word, reason) = match &self.verdict {
            GateDecision::Pass if self.green => (
                "PASS",
                format!("{} is verified, has evidence, merges cleanly and is green", self.subject),
            ),
            GateDecision::Pass => {
                ("PASS", format!("{} is verified, has evidence and merges cleanly", self.subject))
            }
            GateDecision::Wait(reason) => ("WAIT", reason.clone()),
            GateDecision::Refuse(reason) => ("REFUSE", reason.clone()),
            GateDecision::Hold(reasons) => ("HOLD", reasons.join("; ")),
        };
        write!(f, "{word} — {}", relay_protocol::one_line(&reason, 4000))?;
        self.warnings.iter().try_for_each(|warning| {
            write!(f, "\nwarning: {}", relay_protocol::one_line(warning, 1000))
        })
    }
}
