//! Runs browser checks in Chromium, on a change (the candidate) and on the target without it (the
//! control).
//!
//! [`review`] only observes; [`Findings`] judges what it saw. Trouble with the browser is
//! [`Unavailable`] and never a verdict, while trouble with a page, such as a hang, is always a
//! verdict and never a wait.
//!
//! It never writes to a repository. Start at `run.rs`, which plans the visits; `visit.rs` makes
//! one.

mod driver;
mod findings;
mod install;
mod logs;
mod page;
mod pictures;
mod probe;
mod run;
mod scene;
mod session;
mod sign_in;
mod site;
mod steps;
mod visit;

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

pub use findings::{Findings, Screenshot, Side};
pub use probe::probe_page;
pub use relay_checks::{Check, Viewport};
pub use relay_config::Scheme;
pub use run::{preflight, review, review_with};
pub use sign_in::SignIn;
pub use site::{ServeError, Site};

/// Which browser to use, and how long to wait for a page.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The `http://` address of a running ChromeDriver. With none, one is started and ended.
    pub webdriver: Option<String>,
    /// Chromium or Chrome; looked for on `PATH` by default.
    pub browser: Option<PathBuf>,
    /// ChromeDriver; looked for on `PATH` by default.
    pub driver: Option<PathBuf>,
    /// How long an expectation polls. A page that is silent for six times this, and at least 10 s,
    /// hangs.
    pub patience: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self { webdriver: None, browser: None, driver: None, patience: Duration::from_secs(5) }
    }
}

impl From<&relay_config::Review> for Settings {
    fn from(review: &relay_config::Review) -> Self {
        let relay_config::Review { webdriver, browser, driver, patience, .. } = review.clone();
        Self { webdriver, browser, driver, patience }
    }
}

/// What to look at.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The base URL of the site with the change.
    pub candidate: String,
    /// The base URL of the site without it. With none, every fault counts and nothing is held.
    pub control: Option<String>,
    /// Paths to examine besides the checks' own pages.
    pub pages: Vec<String>,
    pub checks: Vec<Check>,
    /// The folder for screenshots; it is made if it is missing.
    pub evidence: PathBuf,
    /// Every visit is made in each of these.
    pub schemes: Vec<Scheme>,
    /// What each side's visitor arrives with: the candidate's, then the control's.
    pub sign_ins: [SignIn; 2],
}

/// What a review may be given besides its [`Plan`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Failed loads and console errors that are expected on any page.
    pub allow: Vec<String>,
    /// The control is production, so a check stops there before a step that may change data.
    pub control_is_live: bool,
    /// The content of the files that `upload` steps name.
    pub uploads: HashMap<String, Vec<u8>>,
}

/// Why nothing could be judged. It says nothing about the change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unavailable {
    Cancelled,
    Broken { cause: String, fix: String },
}

impl Unavailable {
    pub fn is_cancelled(&self) -> bool {
        *self == Self::Cancelled
    }

    fn new(cause: impl Into<String>, fix: &str) -> Self {
        Self::Broken { cause: cause.into(), fix: fix.into() }
    }
}

impl fmt::Display for Unavailable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cancelled => f.write_str("the browser checks were cancelled"),
            Self::Broken { cause, fix } => write!(f, "{cause}; {fix}"),
        }
    }
}

impl std::error::Error for Unavailable {}

/// Text from a page or a program as one line of at most `limit` characters.
fn one_line(text: &str, limit: usize) -> String {
    let words =
        text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let line = words.collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}
