//! What the routine has finished, and the agent log. Both are on the log branch, so they outlive
//! the home.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use chrono::{DateTime, NaiveDate, Utc};
use relay_git::Oid;
use relay_paperwork::Revision;
use relay_project::Project;
use relay_role::PassContext;
use serde::{Deserialize, Serialize};

const STATE: &str = "routine.json";
const LOG: &str = "docs/agent/agent-log.md";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RoutineState {
    #[serde(skip)]
    tip: Option<Oid>,
    /// When the routine first ran. Briefs that ended earlier are not logged.
    pub since: Option<DateTime<Utc>>,
    pub night: Night,
    /// The target at the last QA.
    pub checked: Option<Oid>,
    /// The night of the last QA and what it found, if it failed.
    pub qa_failure: Option<(DateTime<Utc>, String)>,
    /// Each branch that the code review has seen, and its commit then.
    pub reviewed: BTreeMap<String, Oid>,
    /// For each lockfile, the findings that have been reported.
    pub findings: BTreeMap<String, BTreeSet<String>>,
    /// For each recent brief, a key for how it stood when it was last logged, and its cost by then.
    pub logged: BTreeMap<String, (String, f64)>,
    /// Events up to this time have been written to the vault.
    #[serde(rename = "heard")]
    pub events_until: DateTime<Utc>,
    /// What the next wrap-up writes.
    pub entries: Vec<LogEntry>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Night {
    pub began: DateTime<Utc>,
    pub date: NaiveDate,
    pub scanned: bool,
    pub tested: bool,
    /// The end of the output of the target's tests, if they failed.
    pub red: Option<String>,
    pub reviewed: bool,
    /// The target that QA was last tried on.
    pub qa_tried: Option<Oid>,
}

/// A part of the agent log.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct LogEntry {
    pub stage: String,
    /// Its first line sums it up.
    pub text: String,
    pub usd: f64,
}

pub(crate) fn check_log_branch(project: &Project) -> Result<()> {
    let routine = &project.config.routine;
    let others = [&project.base, &project.paperwork, &project.config.integration_branch];
    let branch = &routine.log_branch;
    ensure!(
        !routine.is_on() || !others.contains(&branch),
        "log_branch is {branch}, which has another use\nhint: give it a name of its own"
    );
    Ok(())
}

impl RoutineState {
    pub fn read(project: &Project) -> Result<Self> {
        let branch = &project.config.routine.log_branch;
        let Some(tip) = project.clone.tip(branch)? else { return Ok(Self::default()) };
        let state = serde_json::from_slice(&project.git().file(&tip, STATE)?.unwrap_or_default());
        let state = state.with_context(|| {
            format!("{branch} has no readable {STATE}; restore it, or set another `log_branch`")
        })?;
        Ok(Self { tip: Some(tip), ..state })
    }

    /// Keeps an entry for the agent log, and records it as an event now.
    pub fn note(&mut self, context: &PassContext, stage: &str, text: String, usd: f64) {
        let text = context.project.redact(&text);
        let headline = relay_protocol::one_line(text.lines().next().unwrap_or_default(), 600);
        context.record_event("stage", None, &format!("{stage}: {headline}"));
        self.entries.push(LogEntry { stage: stage.into(), text, usd });
    }

    /// Pushes the state, and in the same commit any addition to the log.
    pub fn save(
        &mut self,
        context: &PassContext,
        what: &str,
        addition: Option<&str>,
    ) -> Result<()> {
        let project = context.project;
        let branch = &project.config.routine.log_branch;
        let mut revision = Revision::new(what);
        revision.files.insert(STATE.into(), Some(serde_json::to_string_pretty(self)?));
        if let Some(addition) = addition {
            let old =
                self.tip.as_ref().map(|tip| project.git().file(tip, LOG)).transpose()?.flatten();
            let old = String::from_utf8_lossy(old.as_deref().unwrap_or(b"# Agent log\n"));
            revision.files.insert(LOG.into(), Some(format!("{old}\n{addition}\n")));
        }
        let pushed =
            revision.commit_to(project, branch, self.tip.as_deref(), &|| context.ending())?;
        ensure!(pushed, "{branch} moved while Relay wrote to it");
        self.tip = project.clone.tip(branch)?;
        Ok(())
    }
}
