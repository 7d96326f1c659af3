//! Remembers the checks of a change that has to wait, so that the next pass does not repeat them.

use relay_paperwork::Papers;
use relay_pr_gate::Candidate;
use relay_project::Project;
use relay_protocol::section;
use relay_role::{Deadline, NextWake, PassContext};

use crate::ahead::ChecksAhead;
use crate::opinion::{self, AgentWait};
use crate::submission::Submission;
use crate::verdict::ReviewFindings;
use crate::workspace::ReviewWorkspace;
use crate::{NoResult, ReviewResult, browse, examine, preview, proof};

/// The last examination.
#[derive(Clone, Debug)]
struct Examined {
    /// The change and the settings that it rested on.
    key: String,
    findings: ReviewFindings,
    agent_has_answered: bool,
}

/// All that the findings about a candidate rest on. They count only where this is the same.
pub(crate) fn evidence_key(
    project: &Project,
    submission: &Submission,
    candidate: &Candidate,
) -> String {
    let config = &project.config;
    let holds = submission.brief.as_ref().and_then(|brief| brief.record.get(section::HOLDS));
    let brief = (&submission.id, submission.edition(), holds);
    let change = (&candidate.change, &candidate.before, &candidate.tree);
    let settings =
        (&config.setup, &config.test, &config.copy, &config.review, &config.canary.probes);
    let limits = (config.setup_timeout, config.test_timeout);
    let proof = (&config.proof, proof::rule(config, submission), &config.sandbox);
    format!("{brief:?} {change:?} {settings:?} {limits:?} {proof:?} {}", project.target())
}

#[derive(Debug, Default)]
pub(crate) struct ReviewCache {
    pub ahead: ChecksAhead,
    examined: Option<Examined>,
    browser_works: bool,
    /// Why the reviewing agent cannot work, and when it is tried again.
    setback: Option<(Deadline, AgentWait)>,
}

impl ReviewCache {
    pub fn forget_change(&mut self) {
        self.examined = None;
    }

    /// Runs the tests, the browser and the reviewing agent, as far as they have not been run.
    pub fn examine(
        &mut self,
        context: &PassContext,
        papers: &Papers,
        submission: &Submission,
        candidate: &Candidate,
    ) -> ReviewResult<ReviewFindings> {
        let config = &context.project.config;
        let key = evidence_key(context.project, submission, candidate);
        let workspace = ReviewWorkspace::new(context, &submission.id);
        let examined = match self.examined.clone().filter(|examined| examined.key == key) {
            Some(examined) => examined,
            None => {
                let findings = self.check(&workspace, papers, submission, candidate, &key)?;
                Examined { key, findings, agent_has_answered: false }
            }
        };
        self.examined = Some(examined.clone());
        let Examined { key, mut findings, agent_has_answered } = examined;
        // The agent can veto a change, but is never asked to overrule a failure.
        if let Some(agent) = &config.review.agent
            && !agent_has_answered
            && findings.failures.is_empty()
        {
            if self.setback.as_ref().is_none_or(|(until, _)| until.left().is_zero()) {
                let setback =
                    opinion::ask(&workspace, agent, submission, candidate, &mut findings)?;
                self.setback = setback.map(|(until, setback)| (Deadline::at(until), setback));
            }
            match self.setback.clone() {
                Some((until, AgentWait::Quiet(what))) => {
                    return Err(NoResult::NextWake(NextWake::Until(until.time(), what)));
                }
                Some((_, AgentWait::WithAlert(alarm))) => return Err(NoResult::Stalled(alarm)),
                None => {
                    let findings = findings.clone();
                    self.examined = Some(Examined { key, findings, agent_has_answered: true });
                }
            }
        }
        Ok(findings)
    }

    fn check(
        &mut self,
        workspace: &ReviewWorkspace,
        papers: &Papers,
        submission: &Submission,
        candidate: &Candidate,
        key: &str,
    ) -> ReviewResult<ReviewFindings> {
        let preview = preview::find(workspace, papers, candidate)?;
        if workspace.context.project.config.review.has_site() && !self.browser_works {
            browse::preflight(workspace)?;
        }
        let mut findings = match self.ahead.wait_for(workspace.context, key) {
            Some(findings) => examine::relate_to_target(workspace, candidate, findings),
            None if workspace.context.interrupted() => return Err(NoResult::Interrupted),
            None => examine::examine(workspace, submission, candidate, preview),
        };
        if workspace.context.project.config.sandbox.is_on()
            && let Ok(findings) = &mut findings
        {
            findings.notes.extend(relay_sandbox::refusals_note(&workspace.log));
        }
        self.browser_works =
            !matches!(&findings, Err(NoResult::Stalled(alarm)) if alarm.key == browse::BROWSER);
        if workspace.context.interrupted() { Err(NoResult::Interrupted) } else { findings }
    }
}
