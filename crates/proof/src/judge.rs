//! What the runs of `test` show. The caller makes each run when it is asked for.

mod existing_tests;
mod new_tests;
#[cfg(test)]
mod tests;

use relay_protocol::{Kind, Proof};

use crate::run::{TestRun, name_some};
use crate::split::Split;
use existing_tests::Existing;

/// A tree that `test` is run on, besides the candidate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Target,
    /// The change's tests on the target's code, which must be red.
    NewTestsOnTarget,
    /// The target's tests on the change's code, which must be green.
    OldTestsOnChange,
}

/// What is known of a change before any further run.
#[derive(Clone, Copy, Debug)]
pub struct Question<'a> {
    pub kind: Kind,
    pub split: &'a Split,
    /// The green run of the candidate. `None` when the settings name no `test`.
    pub candidate: Option<&'a TestRun>,
    /// Whether the settings name a `test_report`.
    pub expects_report: bool,
    /// The browser checks that pass with the change and fail without it.
    pub proved_checks: &'a [String],
}

/// The answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Judgement {
    pub proof: Proof,
    /// What the agent should add. `None` if nothing is missing, or nothing that it could add.
    pub missing: Option<String>,
    /// What a person must decide on, one line each.
    pub holds: Vec<String>,
    /// The target's tests fail on the change, so the diff of the edited tests is worth reading.
    pub changes_expectations: bool,
    /// What the runs showed, in paragraphs of markdown.
    pub notes: Vec<String>,
}

/// Makes one run, or gives its known result.
type Run<'a, E> = &'a mut dyn FnMut(Subject) -> Result<TestRun, E>;

pub fn judge<E>(question: &Question, run: Run<E>) -> Result<Judgement, E> {
    let Question { kind, split, .. } = *question;
    if !split.changes_code && !split.changes_tests() {
        return Ok(Judgement::new(Proof::NotNeeded("it changes only docs or comments".into())));
    }
    let by_browser = (!question.proved_checks.is_empty()).then(|| {
        let names: Vec<&str> = question.proved_checks.iter().map(String::as_str).collect();
        Proof::Proved(format!("in the browser, by {}", name_some(&names)))
    });
    let tests_alone =
        (!split.changes_code).then(|| Proof::NotNeeded("it changes only tests".into()));
    let Some(candidate) = question.candidate else {
        let no_test = "there is no `test` to run, and no browser check proves it".into();
        return Ok(Judgement::new(tests_alone.or(by_browser).unwrap_or(Proof::Unproved(no_test))));
    };
    let existing = Existing::find(question, candidate, run)?;
    let mut judgement = match (tests_alone, by_browser) {
        (Some(proof), _) => Judgement::new(proof),
        (None, _) if kind.keeps_behaviour() => existing.as_proof(question),
        (None, Some(proof)) => Judgement::new(proof),
        (None, None) => new_tests::judge(question, candidate, run)?,
    };
    judgement.holds.extend(existing.holds);
    judgement.notes.extend(existing.notes);
    judgement.changes_expectations = existing.state == existing_tests::State::Fail;
    Ok(judgement)
}

impl Judgement {
    fn new(proof: Proof) -> Self {
        let (holds, notes) = (Vec::new(), Vec::new());
        Self { proof, missing: None, holds, changes_expectations: false, notes }
    }

    fn unproved(reason: impl Into<String>, missing: impl Into<String>) -> Self {
        Self { missing: Some(missing.into()), ..Self::new(Proof::Unproved(reason.into())) }
    }

    fn noting(mut self, note: String) -> Self {
        self.notes.push(note);
        self
    }
}

impl Question<'_> {
    /// What a verdict adds when no report stands behind it.
    fn by_exit_code(&self) -> &'static str {
        match (self.candidate.is_some_and(|run| run.report.is_some()), self.expects_report) {
            (true, _) => "",
            (false, true) => " (by exit code alone: `test` wrote no readable `test_report`)",
            (false, false) => " (by exit code alone: `test_report` is not set)",
        }
    }
}

/// A paragraph with the end of a run's output.
fn output_note(heading: &str, run: &TestRun) -> String {
    format!("{heading}:\n\n{}", relay_protocol::fence(&run.output))
}
