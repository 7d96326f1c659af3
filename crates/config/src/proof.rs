//! What a change must prove, and where the project's tests and their results are.

use crate::error::Result;
use crate::field::{Field, Section};

/// The keys `proof`, `test_report` and `scope.tests`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProofSettings {
    /// `None` when the key is absent, which is the same as `off` but for `doctor`'s advice.
    pub chosen_mode: Option<ProofMode>,
    /// The JUnit XML that `test` writes, from the top of the worktree: a file, or a folder of them.
    pub test_report: Option<String>,
    /// Globs of the files that are tests. When there are none, each ecosystem's conventions say.
    pub tests: Vec<String>,
    pub browser: BrowserProof,
}

/// The keys `review.allow`, `review.reset` and `review.act_on_production`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct BrowserProof {
    /// Failed loads and console errors that are expected on any page.
    pub allow: Vec<String>,
    /// A command that is run before each run of a check.
    pub reset: Option<String>,
    /// Steps that may change data can run on production when it is the control.
    pub acts_on_production: bool,
}

/// What becomes of a change that has no proof.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ProofMode {
    /// It goes back to the agent once, and is then held.
    Require,
    /// The finding is shown, and the change goes on.
    Report,
    /// No proof is sought.
    #[default]
    Off,
}

impl ProofSettings {
    pub fn mode(&self) -> ProofMode {
        self.chosen_mode.unwrap_or_default()
    }
}

pub(crate) fn read(top: &Section) -> Result<ProofSettings> {
    let modes =
        [("require", ProofMode::Require), ("report", ProofMode::Report), ("off", ProofMode::Off)];
    let scope = top.get("scope", |field| field.section(crate::read::SCOPE_KEYS))?;
    Ok(ProofSettings {
        chosen_mode: top.get("proof", |field| field.choice(&modes))?,
        test_report: top.get("test_report", Field::inner_path)?,
        tests: match scope {
            Some(scope) => scope.list("tests", Field::glob)?,
            None => Vec::new(),
        },
        browser: top.or("review", browser, BrowserProof::default())?,
    })
}

fn browser(review: &Field) -> Result<BrowserProof> {
    let section = review.section(crate::review::KEYS)?;
    Ok(BrowserProof {
        allow: section.list("allow", Field::text)?,
        reset: section.or("reset", Field::optional_shell, None)?,
        acts_on_production: section.or("act_on_production", Field::flag, false)?,
    })
}
